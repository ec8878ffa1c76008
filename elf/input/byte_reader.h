// A bounds-checked cursor over little-endian bytes, for formats with variable-length fields.
//
// A read past the end returns 0 and sets has_failed, which stays set. A parser can therefore read
// a whole record and check once.
#pragma once

#include "tenon/support/leb128.h"

typedef struct {
  Bytes bytes;
  uint64_t offset;
  bool has_failed;
} ByteReader;

static inline bool has_more_bytes(const ByteReader *reader) {
  return !reader->has_failed && reader->offset < reader->bytes.size;
}

static inline bool skip_bytes(ByteReader *reader, uint64_t size) {
  reader->has_failed |= !range_fits(reader->offset, size, reader->bytes.size);
  reader->offset += reader->has_failed ? 0 : size;
  return !reader->has_failed;
}

// `size` is at most 8.
static inline uint64_t read_unsigned(ByteReader *reader, unsigned size) {
  uint64_t value = 0;
  if (skip_bytes(reader, size) && size)
    memcpy(&value, reader->bytes.data + reader->offset - size, size);
  return value;
}

static inline uint64_t read_uleb128(ByteReader *reader) {
  uint64_t value = 0;
  const size_t size = has_more_bytes(reader) ? reader->bytes.size - reader->offset : 0;
  Bytes rest = {size ? reader->bytes.data + reader->offset : nullptr, size};
  reader->has_failed |= !consume_uleb128(&rest, &value);
  return skip_bytes(reader, size - rest.size) ? value : 0;
}

// The result is in two's complement.
static inline uint64_t read_sleb128(ByteReader *reader) {
  const uint64_t start = reader->offset, value = read_uleb128(reader);
  const uint64_t bit_count = 7 * (reader->offset - start);
  const bool is_negative = bit_count && bit_count < 64 && value >> (bit_count - 1);
  return is_negative ? value | UINT64_MAX << bit_count : value;
}

// A NUL-terminated string; "" on failure.
static inline const char *read_string(ByteReader *reader) {
  const char *text =
      has_more_bytes(reader) ? (const char *)reader->bytes.data + reader->offset : nullptr;
  const size_t length = text ? strnlen(text, reader->bytes.size - reader->offset) : 0;
  return skip_bytes(reader, length + 1) ? text : "";
}
