#pragma once

#include <stdbool.h>

// Prints a greeting, and returns whether that worked.
bool greet(const char *name);
