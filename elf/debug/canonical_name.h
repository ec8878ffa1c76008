// gdb's spelling of C++ names.
#pragma once

#include "tenon/support/vector.h"

// Appends the name of a DIE, such as "pair<const char*, long int>", as gdb spells it:
// "pair<char const*, long>". Appends no terminator.
void append_canonical_name(ByteBuffer *output, const char *name);
