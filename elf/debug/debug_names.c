// Encodes one .debug_names index for the whole output (DWARF 5, section 6.1.1).
//
// The index is a hash table from names in .debug_str to lists of entries, each a tag, a unit and a
// DIE offset. The standard lists unqualified names under their DIEs' own tags, which lldb expects.
// gdb 13 matches only qualified names, and only under the tags of variables, functions, typedefs
// and structures, so a symbol that it would miss gets a second entry in that form.
//
// With any .debug_names, gdb 13.1 aborts at a reference from one unit to another, as LTO makes. It
// ignores an index that lists a foreign type unit, so an output with such references lists one that
// no entry uses. Its index needs no entries for gdb.
#include "debug/debug_names.h"

#include "tenon/support/diagnostics.h"
#include "tenon/support/leb128.h"

#include <ctype.h>

enum { IDX_COMPILE_UNIT = 1, IDX_TYPE_UNIT, IDX_DIE_OFFSET }; // DW_IDX_*, newer than <dwarf.h>

// An abbreviation's code is twice its tag, plus 1 for an entry in a type unit.
enum { ABBREVIATION_CODE_COUNT = 2 * (DW_TAG_hi_user + 1) };

typedef struct {
  size_t compile_unit_count;
  atomic_bool is_code_used[ABBREVIATION_CODE_COUNT];
} EntryEncoder;

static uint16_t get_gdb_tag(const DwarfSymbol *symbol) {
  if (symbol->gdb_kind == GDB_KIND_VARIABLE)
    return DW_TAG_variable;
  return symbol->gdb_kind != GDB_KIND_TYPE || symbol->tag == DW_TAG_typedef ? symbol->tag
                                                                            : DW_TAG_structure_type;
}

void add_debug_names_symbol(const IndexInput *input, NameTable *table, uint32_t unit_index,
                            const DwarfSymbol *symbol) {
  NameEntry entry = {unit_index, symbol->die_offset, symbol->tag};
  if (symbol->is_standard && symbol->name)
    add_name(table, symbol->name, entry);
  if (symbol->is_standard && symbol->linkage_name)
    add_name(table, symbol->linkage_name, entry);
  if (input->has_unit_references)
    return;
  entry.kind = get_gdb_tag(symbol);
  // gdb 13 has the base types built in, and indexes no inlined calls.
  if (symbol->gdb_name && symbol->tag != DW_TAG_inlined_subroutine &&
      symbol->tag != DW_TAG_base_type)
    add_name(table, symbol->gdb_name, entry);
}

// The DJB hash of the name after case folding, which here covers ASCII only.
static uint32_t hash_name(const char *text) {
  uint32_t hash = 5381;
  for (; *text; text++)
    hash = hash * 33 + (uint32_t)tolower((unsigned char)*text);
  return hash;
}

static void encode_entries(void *context, const NameEntry *entries, size_t count,
                           ByteBuffer *pool) {
  EntryEncoder *encoder = context;
  for (const NameEntry *entry = entries; entry != entries + count; entry++) {
    const bool is_type_unit = entry->unit_index >= encoder->compile_unit_count;
    const uint32_t code = 2 * entry->kind + is_type_unit;
    if (!atomic_load_explicit(&encoder->is_code_used[code], memory_order_relaxed))
      encoder->is_code_used[code] = true;
    append_uleb128(pool, code);
    append_uleb128(pool, entry->unit_index - (is_type_unit ? encoder->compile_unit_count : 0));
    append_unsigned(pool, entry->die_offset, 4);
  }
  vector_push(pool, 0);
}

// gdb 13 reads a unit index only as DW_FORM_udata.
static ByteBuffer encode_abbreviations(const EntryEncoder *encoder) {
  ByteBuffer table = {};
  for (uint32_t code = 0; code < ABBREVIATION_CODE_COUNT; code++) {
    if (!encoder->is_code_used[code])
      continue;
    const uint8_t attributes[] = {code % 2 ? IDX_TYPE_UNIT : IDX_COMPILE_UNIT,
                                  DW_FORM_udata,
                                  IDX_DIE_OFFSET,
                                  DW_FORM_ref4,
                                  0,
                                  0};
    append_uleb128(&table, code);
    append_uleb128(&table, code / 2);
    vector_append(&table, attributes, sizeof attributes);
  }
  vector_push(&table, 0);
  return table;
}

static uint32_t check_offset(uint64_t offset, const char *section) {
  if (offset >= 0xfffffff0)
    report_fatal("--debug-names: section %s is over the limit of 4 GiB; use --gdb-index", section);
  return (uint32_t)offset;
}

// Appends four arrays: the buckets, and the names' hashes, string offsets and entry offsets. A
// bucket holds 1 + the index of its first name, and its names are consecutive.
static void append_hash_table(ByteBuffer *index, IndexedNameList names, uint32_t bucket_count) {
  const size_t word_count = bucket_count + 3 * names.count;
  uint32_t *buckets = NEW_ARRAY(uint32_t, word_count), *hashes = buckets + bucket_count;
  uint32_t *ends = NEW_ARRAY(uint32_t, bucket_count);
  FOR_EACH (name, &names)
    ends[(*name)->hash % bucket_count]++;
  for (uint32_t i = 1; i < bucket_count; i++)
    ends[i] += ends[i - 1];
  FOR_EACH (item, &names) {
    const IndexedName *name = *item;
    const uint32_t bucket = name->hash % bucket_count, position = --ends[bucket];
    buckets[bucket] = position + 1;
    hashes[position] = name->hash;
    hashes[names.count + position] = check_offset(name->string_offset, ".debug_str");
    hashes[2 * names.count + position] = (uint32_t)name->pool_offset;
  }
  vector_append(index, (const uint8_t *)buckets, word_count * sizeof *buckets);
}

Bytes build_debug_names(const IndexInput *input, NameTable *table, uint64_t strings_size,
                        ByteBuffer *new_strings) {
  EntryEncoder *encoder = NEW(EntryEncoder);
  encoder->compile_unit_count = input->compile_unit_count;
  const EncodedNames encoded =
      encode_names(table, (NameEncoder){hash_name, encode_entries, encoder});
  FOR_EACH (name, &encoded.names) {
    if ((*name)->string_offset == NO_STRING_OFFSET) {
      (*name)->string_offset = strings_size + new_strings->count;
      vector_append(new_strings, (const uint8_t *)(*name)->text, (*name)->length + 1);
    }
  }
  const ByteBuffer abbreviations = encode_abbreviations(encoder);
  const struct {
    uint32_t length;
    uint16_t version, padding;
    uint32_t compile_unit_count, type_unit_count, foreign_type_unit_count;
    uint32_t bucket_count, name_count, abbreviations_size, augmentation_size;
  } header = {.version = 5,
              .compile_unit_count = (uint32_t)input->compile_unit_count,
              .type_unit_count = (uint32_t)(input->units.count - input->compile_unit_count),
              .foreign_type_unit_count = input->has_unit_references,
              .bucket_count = (uint32_t)(encoded.names.count / 2 + 1),
              .name_count = (uint32_t)encoded.names.count,
              .abbreviations_size = (uint32_t)abbreviations.count};
  ByteBuffer index = {};
  vector_append(&index, (const uint8_t *)&header, sizeof header);
  FOR_EACH (unit, &input->units)
    append_unsigned(&index, check_offset((*unit)->offset, (*unit)->section->name), 4);
  if (input->has_unit_references)
    append_unsigned(&index, 0, 8);
  append_hash_table(&index, encoded.names, header.bucket_count);
  vector_append(&index, abbreviations.items, abbreviations.count);
  vector_append(&index, encoded.pool.items, encoded.pool.count);
  write32(index.items, check_offset(index.count - sizeof header.length, ".debug_names"));
  return (Bytes){index.items, index.count};
}

// With .debug_names, gdb maps addresses to units by .debug_aranges alone, and Clang writes none.
Bytes build_missing_aranges(const IndexInput *input, Bytes aranges) {
  Map covered_units = {};
  for (ByteReader reader = {.bytes = aranges}; has_more_bytes(&reader);) {
    const uint8_t offset_size = read_initial_length(&reader);
    skip_bytes(&reader, 2); // the version
    uint64_t *unit_offset = NEW(uint64_t);
    *unit_offset = read_unsigned(&reader, offset_size);
    if (!reader.has_failed)
      *map_slot(&covered_units, unit_offset, sizeof *unit_offset) = unit_offset;
    reader = (ByteReader){.bytes = aranges, .offset = reader.bytes.size};
  }
  ByteBuffer sets = {};
  for (size_t i = 0; i < input->compile_unit_count; i++) {
    const AddressRangeList ranges = input->ranges[i];
    const uint64_t *unit_offset = &input->units.items[i]->offset;
    if (!ranges.count || map_find(&covered_units, unit_offset, sizeof *unit_offset))
      continue;
    const struct [[gnu::packed]] {
      uint32_t length;
      uint16_t version;
      uint32_t unit_offset;
      uint8_t address_size, segment_size, padding[4];
    } header = {(uint32_t)(12 + 16 * (ranges.count + 1)), 2, (uint32_t)*unit_offset, 8, 0, {}};
    vector_append(&sets, (const uint8_t *)&header, sizeof header);
    FOR_EACH (range, &ranges) {
      append_unsigned(&sets, range->start, 8);
      append_unsigned(&sets, range->end - range->start, 8);
    }
    vector_append(&sets, (const uint8_t[16]){}, 16);
  }
  return (Bytes){sets.items, sets.count};
}
