// --just-symbols: an ELF file that lends the link its addresses.
#pragma once

#include "input/image.h"

// Reads `image` as an object without sections. Returns what is wrong with the file, or null.
const char *read_symbols_only(InputFile *input, const Image *image);
