// The names of an index, each with the DIEs that have it. Threads add to it concurrently, and the
// result does not depend on their order.
#pragma once

#include "tenon/support/vector.h"

typedef struct {
  uint32_t unit_index; // compile units come first, and then type units
  uint32_t die_offset; // from the unit's start
  uint32_t kind;       // the index format's own
} NameEntry;

typedef struct {
  const char *text;
  uint32_t length, hash;
  // The first known offset of the text in .debug_str, or NO_STRING_OFFSET.
  uint64_t string_offset;
  uint64_t pool_offset; // of its encoded entries
  struct EntryNode *entries;
} IndexedName;
typedef VECTOR(IndexedName *) IndexedNameList;

constexpr uint64_t NO_STRING_OFFSET = UINT64_MAX;

typedef struct NameTable NameTable;

// What an index format supplies. Both run in parallel.
typedef struct {
  uint32_t (*hash_name)(const char *text);
  // `entries` is sorted, and has no duplicates.
  void (*encode_entries)(void *context, const NameEntry *entries, size_t count, ByteBuffer *pool);
  void *context;
} NameEncoder;

typedef struct {
  IndexedNameList names;
  ByteBuffer pool;
} EncodedNames;

NameTable *create_name_table(Bytes debug_strings);
// Thread-safe. Copies `text` unless it is in .debug_str.
void add_name(NameTable *table, const char *text, NameEntry entry);
EncodedNames encode_names(NameTable *table, NameEncoder encoder);

// Appends the low `size` bytes of `value`.
static inline void append_unsigned(ByteBuffer *buffer, uint64_t value, size_t size) {
  vector_append(buffer, (const uint8_t *)&value, size);
}
