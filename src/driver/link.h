// The link, from the parsed options to the output file.
#pragma once

#include "tenon/options.h"

// Returns only on success.
void run_link(const Options *options);
