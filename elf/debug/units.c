// Parses unit headers, abbreviation tables and DIEs. Every offset is checked before it is used.
#include "debug/units.h"

#include "tenon/support/diagnostics.h"
#include "tenon/support/parallel.h"

#include <inttypes.h>

enum { ADDRESS_SIZE = 8 };

typedef struct {
  uint64_t implicit_value;
  uint32_t form;
  DwarfAttribute attribute;
} AttributeSpecification;

typedef struct {
  uint64_t code;
  uint32_t first_specification, specification_count, attribute_mask;
  uint16_t tag;
  bool has_children;
} Abbreviation;

typedef struct AbbreviationTable {
  DwarfUnit *first_user;
  bool has_unit_references;
  VECTOR(Abbreviation) abbreviations; // by code
  VECTOR(AttributeSpecification) specifications;
} AbbreviationTable;

void report_malformed_unit(DwarfUnit *unit, uint64_t offset, const char *cause) {
  if (!atomic_exchange(&unit->is_malformed, true))
    report_error("%s: section %s: cannot index the DWARF at offset %#" PRIx64 ": %s",
                 unit->file_name, unit->section->name, offset - unit->input_offset, cause);
}

uint8_t read_initial_length(ByteReader *reader) {
  uint64_t length = read_unsigned(reader, 4);
  const uint8_t offset_size = length == UINT32_MAX ? 8 : 4;
  if (offset_size == 8)
    length = read_unsigned(reader, 8);
  reader->has_failed |= !range_fits(reader->offset, length, reader->bytes.size);
  if (!reader->has_failed)
    reader->bytes.size = reader->offset + length;
  return offset_size;
}

static const char *read_unit_header(DwarfUnit *unit, ByteReader *reader) {
  const uint64_t version = read_unsigned(reader, 2);
  uint64_t type = starts_with(unit->section->name, ".debug_types") ? DW_UT_type : DW_UT_compile;
  uint64_t address_size = 0;
  if (version >= 5) {
    type = read_unsigned(reader, 1);
    address_size = read_unsigned(reader, 1);
  }
  unit->abbreviations_offset = read_unsigned(reader, unit->offset_size);
  if (version < 5)
    address_size = read_unsigned(reader, 1);
  unit->version = (uint8_t)version;
  unit->is_type_unit = type == DW_UT_type || type == DW_UT_split_type;
  if (unit->is_type_unit || type == DW_UT_skeleton || type == DW_UT_split_compile)
    unit->signature = read_unsigned(reader, 8);
  if (unit->is_type_unit)
    unit->type_offset = read_unsigned(reader, unit->offset_size);
  unit->root_offset = reader->offset;
  if (reader->has_failed)
    return "the unit is truncated";
  if (version < 2 || version > 5)
    return format_string("DWARF version %" PRIu64 " is not supported", version);
  return address_size == ADDRESS_SIZE ? nullptr : "the unit's address size is not 8";
}

void read_unit_headers(DwarfSection *section, uint64_t start, uint64_t end, const char *file_name) {
  for (uint64_t offset = start; offset < end;) {
    ByteReader reader = {.bytes = {section->info.data, end}, .offset = offset};
    const uint8_t offset_size = read_initial_length(&reader);
    DwarfUnit *unit = NEW(DwarfUnit);
    *unit = (DwarfUnit){.section = section,
                        .file_name = file_name,
                        .input_offset = start,
                        .offset = offset,
                        .end = reader.bytes.size,
                        .offset_size = offset_size};
    const char *problem = read_unit_header(unit, &reader);
    if (problem) {
      report_malformed_unit(unit, offset, problem);
      return;
    }
    vector_push(&section->units, unit);
    if (unit->is_type_unit)
      *map_slot(section->type_units, &unit->signature, sizeof unit->signature) = unit;
    offset = unit->end;
  }
}

static DwarfAttribute classify_attribute(uint64_t name) {
  switch (name) {
    // clang-format off
  case DW_AT_name: return ATTRIBUTE_NAME;
  case DW_AT_linkage_name: case DW_AT_MIPS_linkage_name: return ATTRIBUTE_LINKAGE_NAME;
  case DW_AT_specification: case DW_AT_abstract_origin:
  case DW_AT_extension: case DW_AT_signature: return ATTRIBUTE_ORIGIN;
  case DW_AT_declaration: return ATTRIBUTE_DECLARATION;
  case DW_AT_external: return ATTRIBUTE_EXTERNAL;
  case DW_AT_enum_class: return ATTRIBUTE_ENUM_CLASS;
  case DW_AT_location: return ATTRIBUTE_LOCATION;
  case DW_AT_low_pc: return ATTRIBUTE_LOW_PC;
  case DW_AT_high_pc: return ATTRIBUTE_HIGH_PC;
  case DW_AT_ranges: return ATTRIBUTE_RANGES;
  case DW_AT_language: return ATTRIBUTE_LANGUAGE;
  case DW_AT_comp_dir: return ATTRIBUTE_DIRECTORY;
  case DW_AT_dwo_name: case DW_AT_GNU_dwo_name: return ATTRIBUTE_DWO_NAME;
  case DW_AT_GNU_dwo_id: return ATTRIBUTE_DWO_ID;
  case DW_AT_str_offsets_base: return ATTRIBUTE_STRING_OFFSETS_BASE;
  case DW_AT_addr_base: case DW_AT_GNU_addr_base: return ATTRIBUTE_ADDRESSES_BASE;
  case DW_AT_rnglists_base: return ATTRIBUTE_RANGE_LISTS_BASE;
  default: return ATTRIBUTE_IGNORED;
    // clang-format on
  }
}

static int compare_codes(const void *left, const void *right) {
  return COMPARE(((const Abbreviation *)left)->code, ((const Abbreviation *)right)->code);
}

static void read_abbreviation_table(void *context, size_t index) {
  AbbreviationTable *table = ((AbbreviationTable **)context)[index];
  DwarfUnit *unit = table->first_user;
  ByteReader reader = {.bytes = unit->section->abbreviations, .offset = unit->abbreviations_offset};
  for (uint64_t code; (code = read_uleb128(&reader));) {
    const uint64_t tag = read_uleb128(&reader);
    reader.has_failed |= !tag || tag > DW_TAG_hi_user;
    Abbreviation abbreviation = {.code = code,
                                 .first_specification = (uint32_t)table->specifications.count,
                                 .tag = (uint16_t)tag,
                                 .has_children = read_unsigned(&reader, 1)};
    for (;; abbreviation.specification_count++) {
      const uint64_t name = read_uleb128(&reader), form = read_uleb128(&reader);
      if (!name && !form)
        break;
      const DwarfAttribute attribute = classify_attribute(name);
      const uint64_t value = form == DW_FORM_implicit_const ? read_sleb128(&reader) : 0;
      table->has_unit_references |= form == DW_FORM_ref_addr;
      abbreviation.attribute_mask |= 1U << attribute;
      vector_push(&table->specifications,
                  (AttributeSpecification){value, (uint32_t)form, attribute});
    }
    vector_push(&table->abbreviations, abbreviation);
  }
  vector_sort(&table->abbreviations, compare_codes);
  if (reader.has_failed)
    report_malformed_unit(unit, unit->offset, "the unit's abbreviation table is malformed");
}

static void read_root_die(void *context, size_t index) {
  DwarfUnit *unit = ((DwarfUnit **)context)[index];
  DwarfDie root;
  if (!read_die(unit, unit->root_offset, &root))
    return;
  unit->language = (uint32_t)get_number(&root, ATTRIBUTE_LANGUAGE);
  if (has_attribute(&root, ATTRIBUTE_DWO_ID))
    unit->signature = get_number(&root, ATTRIBUTE_DWO_ID);
  // A split unit's table starts its section, after a header in DWARF 5.
  unit->string_offsets_base = unit->section->is_split && unit->version >= 5
                                  ? UINT64_C(2) * unit->offset_size
                                  : get_number(&root, ATTRIBUTE_STRING_OFFSETS_BASE);
}

void prepare_units(DwarfUnitList units) {
  Map by_offset = {};
  VECTOR(AbbreviationTable *) tables = {};
  FOR_EACH (item, &units) {
    DwarfUnit *unit = *item;
    void **entry = map_slot(&by_offset, &unit->abbreviations_offset, sizeof(uint64_t));
    if (!*entry) {
      AbbreviationTable *table = *entry = NEW(AbbreviationTable);
      table->first_user = unit;
      vector_push(&tables, table);
    }
    unit->abbreviations = *entry;
  }
  parallel_for(tables.count, read_abbreviation_table, (void *)tables.items);
  parallel_for(units.count, read_root_die, (void *)units.items);
  vector_free(&tables);
}

bool may_refer_to_other_units(const DwarfUnit *unit) {
  return unit->abbreviations->has_unit_references;
}

// Compilers number abbreviations from 1.
static inline const Abbreviation *find_abbreviation(const AbbreviationTable *table, uint64_t code) {
  const Abbreviation *items = table->abbreviations.items;
  const size_t count = table->abbreviations.count;
  if (code - 1 < count && items[code - 1].code == code)
    return &items[code - 1];
  return count ? bsearch(&(Abbreviation){.code = code}, items, count, sizeof *items, compare_codes)
               : nullptr;
}

static inline uint64_t read_block(ByteReader *reader, uint64_t size, DwarfValue *value) {
  value->block_size = (uint32_t)size;
  return skip_bytes(reader, size) ? reader->offset - size : 0;
}

static inline uint64_t read_offset(const DwarfUnit *unit, ByteReader *reader) {
  return unit->offset_size == 4 ? read_unsigned(reader, 4) : read_unsigned(reader, 8);
}

// Returns the value's number. An unknown form fails the reader.
[[gnu::always_inline]] static inline uint64_t
read_form(const DwarfUnit *unit, ByteReader *reader, uint64_t implicit_value, DwarfValue *value) {
  const uint64_t start = reader->offset;
  switch (value->form) {
    // clang-format off
  case DW_FORM_flag_present: return 1;
  case DW_FORM_implicit_const: return implicit_value;
  case DW_FORM_data1: case DW_FORM_ref1: case DW_FORM_flag: case DW_FORM_strx1: case DW_FORM_addrx1:
    return read_unsigned(reader, 1);
  case DW_FORM_data2: case DW_FORM_ref2: case DW_FORM_strx2: case DW_FORM_addrx2:
    return read_unsigned(reader, 2);
  case DW_FORM_strx3: case DW_FORM_addrx3:
    return read_unsigned(reader, 3);
  case DW_FORM_data4: case DW_FORM_ref4: case DW_FORM_strx4: case DW_FORM_addrx4:
  case DW_FORM_ref_sup4:
    return read_unsigned(reader, 4);
  case DW_FORM_addr: case DW_FORM_data8: case DW_FORM_ref8: case DW_FORM_ref_sig8:
  case DW_FORM_ref_sup8:
    return read_unsigned(reader, 8);
  case DW_FORM_strp: case DW_FORM_line_strp: case DW_FORM_sec_offset: case DW_FORM_strp_sup:
  case DW_FORM_GNU_ref_alt: case DW_FORM_GNU_strp_alt:
    return read_offset(unit, reader);
  case DW_FORM_ref_addr:
    return unit->version == 2 ? read_unsigned(reader, ADDRESS_SIZE) : read_offset(unit, reader);
  case DW_FORM_udata: case DW_FORM_ref_udata: case DW_FORM_strx: case DW_FORM_addrx:
  case DW_FORM_loclistx: case DW_FORM_rnglistx: case DW_FORM_GNU_str_index:
  case DW_FORM_GNU_addr_index:
    return read_uleb128(reader);
  case DW_FORM_sdata: return read_sleb128(reader);
  case DW_FORM_string: read_string(reader); return start;
  case DW_FORM_data16: return read_block(reader, 16, value);
  case DW_FORM_block1: return read_block(reader, read_unsigned(reader, 1), value);
  case DW_FORM_block2: return read_block(reader, read_unsigned(reader, 2), value);
  case DW_FORM_block4: return read_block(reader, read_unsigned(reader, 4), value);
  case DW_FORM_block: case DW_FORM_exprloc: return read_block(reader, read_uleb128(reader), value);
  default: reader->has_failed = true; return 0;
    // clang-format on
  }
}

uint64_t read_die(DwarfUnit *unit, uint64_t offset, DwarfDie *die) {
  static const Abbreviation terminator;
  ByteReader reader = {.bytes = {unit->section->info.data, unit->end}, .offset = offset};
  const uint64_t code = read_uleb128(&reader);
  const Abbreviation *abbreviation =
      code ? find_abbreviation(unit->abbreviations, code) : &terminator;
  if (!abbreviation) {
    report_malformed_unit(unit, offset,
                          format_string("abbreviation %" PRIu64 " is not defined", code));
    return 0;
  }
  die->offset = offset;
  die->tag = abbreviation->tag;
  die->has_children = abbreviation->has_children;
  die->attribute_mask = abbreviation->attribute_mask;
  const AttributeSpecification *specifications = unit->abbreviations->specifications.items;
  for (uint32_t i = 0; i < abbreviation->specification_count; i++) {
    const AttributeSpecification *specification =
        &specifications[abbreviation->first_specification + i];
    DwarfValue value = {.form = specification->form};
    if (value.form == DW_FORM_indirect)
      value.form = (uint32_t)read_uleb128(&reader);
    value.number = read_form(unit, &reader, specification->implicit_value, &value);
    die->values[specification->attribute] = value;
  }
  if (!reader.has_failed)
    return reader.offset;
  report_malformed_unit(unit, offset, "the DIE is truncated, or has an attribute of unknown form");
  return 0;
}

const char *get_string(DwarfUnit *unit, const DwarfDie *die, DwarfAttribute attribute) {
  if (!has_attribute(die, attribute))
    return nullptr;
  const DwarfSection *section = unit->section;
  const DwarfValue value = die->values[attribute];
  ByteReader reader = {.bytes = section->strings, .offset = value.number};
  if (value.form == DW_FORM_string) {
    reader.bytes = section->info;
  } else if (value.form == DW_FORM_line_strp) {
    reader.bytes = section->line_strings;
  } else if (value.form == DW_FORM_strx || value.form == DW_FORM_GNU_str_index ||
             (value.form >= DW_FORM_strx1 && value.form <= DW_FORM_strx4)) {
    ByteReader offsets = {.bytes = section->string_offsets,
                          .offset = unit->string_offsets_base + value.number * unit->offset_size};
    reader.offset = read_offset(unit, &offsets);
    reader.has_failed = offsets.has_failed;
  } else if (value.form != DW_FORM_strp) {
    reader.has_failed = true;
  }
  const char *text = read_string(&reader);
  if (reader.has_failed)
    report_malformed_unit(unit, die->offset, "a name is outside its string section");
  return reader.has_failed ? nullptr : text;
}

static int compare_with_unit(const void *key, const void *item) {
  const uint64_t offset = *(const uint64_t *)key;
  const DwarfUnit *unit = *(DwarfUnit *const *)item;
  return offset < unit->root_offset ? -1 : offset >= unit->end;
}

bool follow_origin(DwarfUnit **unit, DwarfDie *die) {
  if (!has_attribute(die, ATTRIBUTE_ORIGIN))
    return false;
  const DwarfSection *section = (*unit)->section;
  const DwarfValue value = die->values[ATTRIBUTE_ORIGIN];
  DwarfUnit *target = *unit;
  uint64_t offset = value.number;
  // A reference to another unit leads nowhere if a script or a comdat discarded that unit.
  if (value.form == DW_FORM_ref_sig8) {
    target = map_find(section->type_units, &value.number, sizeof value.number);
    offset = target ? target->offset + target->type_offset : 0;
  } else if (value.form == DW_FORM_ref_addr) {
    DwarfUnit **found =
        (DwarfUnit **)bsearch(&offset, (const void *)section->units.items, section->units.count,
                              sizeof *found, compare_with_unit);
    target = found ? *found : nullptr;
  } else if (value.form >= DW_FORM_ref1 && value.form <= DW_FORM_ref_udata) {
    offset += target->offset;
  } else {
    return false;
  }
  if (target && compare_with_unit(&offset, (const void *)&target) != 0) {
    report_malformed_unit(*unit, die->offset, "a reference is outside its unit");
    return false;
  }
  DwarfDie origin;
  if (!target || !read_die(target, offset, &origin))
    return false;
  *unit = target;
  *die = origin;
  return true;
}
