// Tail merging: a string that is a suffix of another shares that string's bytes.
#pragma once

#include "tenon/support/memory.h"

typedef struct {
  const uint8_t *data;
  uint32_t size; // with the terminator
  uint32_t offset;
} UniquePiece;

// For each of the distinct `strings`, returns the index of the string that holds it as a suffix at
// a multiple of `alignment`. A string that no other holds has its own index, as does every holder.
uint32_t *find_suffix_holders(const UniquePiece *strings, uint32_t count, uint32_t character_size,
                              uint64_t alignment);
