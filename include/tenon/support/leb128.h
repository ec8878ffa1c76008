// ULEB128: an unsigned number in groups of 7 bits, low group first, with bit 7 set if more follow.
#pragma once

#include "tenon/support/vector.h"

// Advances `bytes` past one number. Returns false if it is truncated or over 10 bytes long.
static inline bool consume_uleb128(Bytes *bytes, uint64_t *value) {
  *value = 0;
  for (unsigned shift = 0; bytes->size && shift < 64; shift += 7) {
    const uint8_t byte = *bytes->data++;
    bytes->size--;
    *value |= (uint64_t)(byte & 0x7f) << shift;
    if (byte < 0x80)
      return true;
  }
  return false;
}

static inline void append_uleb128(ByteBuffer *buffer, uint64_t value) {
  for (; value >= 0x80; value >>= 7)
    vector_push(buffer, (uint8_t)(value | 0x80));
  vector_push(buffer, (uint8_t)value);
}
