// Bounds the memory that LLVM may use while a worker loads its input.
#pragma once

#include <stdint.h>

// The exit status of a worker that exceeded the limit.
enum { EXIT_MEMORY_LIMIT = 3 };

// Limits further growth of this process to far more than `input_size` bytes of valid input need.
void set_memory_limit(uint64_t input_size);
void clear_memory_limit();
