// The identity of the running linker, for cache keys.
#pragma once

#include "cache.h"

// Adds the build ID of the linker, and that of libLLVM if it is a shared library. Returns false if
// one of them has no build ID.
bool add_build_ids(Key *key);
