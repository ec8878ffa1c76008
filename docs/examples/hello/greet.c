#include "greet.h"

#include <stdio.h>

bool greet(const char *name) { return printf("Hello from %s!\n", name) > 0; }
