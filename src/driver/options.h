// Turns the command line into Options.
#pragma once

#include "tenon/options.h"

// Also configures diagnostics, and answers --help and --version. It does not return after those, or
// after an error.
Options *parse_options(int argc, char **argv);
