// Encodes .gdb_index, as the appendix ".gdb_index section format" of gdb's manual specifies it.
//
// gdb reads a unit's DWARF only when a lookup needs it. The index lists the units, maps addresses
// to them, and has a hash table from each qualified name to the units that define it.
#include "debug/gdb_index.h"

#include "tenon/support/diagnostics.h"

#include <ctype.h>

enum { UNIT_INDEX_BITS = 24, KIND_SHIFT = 4, STATIC_FLAG = 0x80 };
// The header has the version, and then an offset for each part.
enum {
  PART_COMPILE_UNITS = 1,
  PART_TYPE_UNITS,
  PART_ADDRESSES,
  PART_SYMBOLS,
  PART_POOL,
  HEADER_WORD_COUNT
};

void add_gdb_index_name(NameTable *table, uint32_t unit_index, const char *name,
                        uint8_t attributes) {
  add_name(table, name, (NameEntry){.unit_index = unit_index, .kind = attributes});
}

void add_gdb_index_symbol(NameTable *table, uint32_t unit_index, const DwarfSymbol *symbol) {
  if (!symbol->gdb_name)
    return;
  const uint8_t attributes =
      (uint8_t)(symbol->gdb_kind << KIND_SHIFT | (symbol->is_static ? STATIC_FLAG : 0));
  add_gdb_index_name(table, unit_index, symbol->gdb_name, attributes);
  // gdb finds mangled C++ names in the ELF symbol table.
  if (symbol->linkage_name && !symbol->is_cplusplus)
    add_gdb_index_name(table, unit_index, symbol->linkage_name, attributes);
}

static uint32_t hash_name(const char *text) {
  uint32_t hash = 0;
  for (; *text; text++)
    hash = hash * 67 + (uint32_t)tolower((unsigned char)*text) - 113;
  return hash;
}

static void encode_unit_vector(void *, const NameEntry *entries, size_t count, ByteBuffer *pool) {
  append_unsigned(pool, count, 4);
  for (size_t i = 0; i < count; i++)
    append_unsigned(pool, entries[i].kind << UNIT_INDEX_BITS | entries[i].unit_index, 4);
}

static void start_part(ByteBuffer *index, size_t part) {
  write32(index->items + 4 * part, (uint32_t)index->count);
}

static void append_units(ByteBuffer *index, const IndexInput *input) {
  DwarfUnit *const *units = input->units.items;
  start_part(index, PART_COMPILE_UNITS);
  for (size_t i = 0; i < input->compile_unit_count; i++) {
    append_unsigned(index, units[i]->offset, 8);
    append_unsigned(index, units[i]->end - units[i]->offset, 8);
  }
  start_part(index, PART_TYPE_UNITS);
  for (size_t i = input->compile_unit_count; i < input->units.count; i++) {
    append_unsigned(index, units[i]->offset, 8);
    append_unsigned(index, units[i]->type_offset, 8);
    append_unsigned(index, units[i]->signature, 8);
  }
}

// The first range that covers an address counts. One that starts at 0 may be that of a discarded
// function, even if the output has code there, so those come last.
static void append_addresses(ByteBuffer *index, const IndexInput *input, bool starts_at_zero) {
  for (size_t i = 0; i < input->compile_unit_count; i++) {
    FOR_EACH (range, &input->ranges[i]) {
      if ((range->start == 0) != starts_at_zero)
        continue;
      append_unsigned(index, range->start, 8);
      append_unsigned(index, range->end, 8);
      append_unsigned(index, i, 4);
    }
  }
}

// A bucket holds the pool offsets of a name and of its unit vector. The names follow the vectors.
static void append_symbols(ByteBuffer *index, const EncodedNames *encoded) {
  size_t bucket_count = 1;
  while (bucket_count * 3 <= encoded->names.count * 4)
    bucket_count *= 2;
  uint32_t (*buckets)[2] = arena_allocate(bucket_count, sizeof *buckets);
  size_t pool_size = encoded->pool.count;
  FOR_EACH (item, &encoded->names) {
    const IndexedName *name = *item;
    const size_t mask = bucket_count - 1, step = (name->hash * 17 & mask) | 1;
    size_t bucket = name->hash & mask;
    while (buckets[bucket][0])
      bucket = (bucket + step) & mask;
    buckets[bucket][0] = (uint32_t)pool_size;
    buckets[bucket][1] = (uint32_t)name->pool_offset;
    pool_size += name->length + 1;
  }
  if ((index->count + bucket_count * sizeof *buckets + pool_size) >> 32)
    report_fatal("section .gdb_index is over its format's limit of 4 GiB");
  vector_reserve(index, bucket_count * sizeof *buckets + pool_size);
  start_part(index, PART_SYMBOLS);
  vector_append(index, (const uint8_t *)buckets, bucket_count * sizeof *buckets);
  start_part(index, PART_POOL);
  vector_append(index, encoded->pool.items, encoded->pool.count);
  FOR_EACH (name, &encoded->names)
    vector_append(index, (const uint8_t *)(*name)->text, (*name)->length + 1);
}

Bytes build_gdb_index(const IndexInput *input, NameTable *table) {
  if (input->units.count >> UNIT_INDEX_BITS)
    report_fatal("section .gdb_index is over its format's limit of 2^%d units", UNIT_INDEX_BITS);
  ByteBuffer index = {};
  // With version 7, gdb loads the type units of a .dwo file together with its compile unit. The
  // index cannot list them, so their names lead to that unit.
  for (size_t i = 0; i < HEADER_WORD_COUNT; i++)
    append_unsigned(&index, input->has_split_units ? 7 : 8, 4);
  append_units(&index, input);
  start_part(&index, PART_ADDRESSES);
  append_addresses(&index, input, false);
  append_addresses(&index, input, true);
  const EncodedNames encoded =
      encode_names(table, (NameEncoder){hash_name, encode_unit_vector, nullptr});
  append_symbols(&index, &encoded);
  return (Bytes){index.items, index.count};
}
