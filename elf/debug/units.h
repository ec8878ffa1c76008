// A reader for linked DWARF 2 to 5: its units, and the attributes of a DIE that an index needs.
//
// .debug_info is a sequence of units, each a header and a tree of debugging information entries
// (DIEs). A DIE starts with the code of an abbreviation, which gives its tag and the names and
// encodings (forms) of its attributes. libdw reads this too, but a handle serves one thread only.
#pragma once

#include "input/byte_reader.h"
#include "tenon/support/map.h"
#include "tenon/support/vector.h"

#include <dwarf.h>
#include <stdatomic.h>

typedef struct DwarfUnit DwarfUnit;
typedef VECTOR(DwarfUnit *) DwarfUnitList;

// A section of units, and the sections that they refer to.
typedef struct {
  const char *name; // of the section of units
  Bytes info, abbreviations, strings, line_strings, string_offsets, addresses, ranges, range_lists;
  DwarfUnitList units; // by increasing offset
  Map *type_units;     // by signature; shared by the sections of one file
  bool is_split;       // it is in a .dwo file
} DwarfSection;

typedef enum : uint8_t {
  ATTRIBUTE_IGNORED,
  ATTRIBUTE_NAME,
  ATTRIBUTE_LINKAGE_NAME,
  ATTRIBUTE_ORIGIN, // a specification, abstract origin, extension or signature
  ATTRIBUTE_DECLARATION,
  ATTRIBUTE_EXTERNAL,
  ATTRIBUTE_ENUM_CLASS,
  ATTRIBUTE_LOCATION,
  ATTRIBUTE_LOW_PC,
  ATTRIBUTE_HIGH_PC,
  ATTRIBUTE_RANGES,
  ATTRIBUTE_LANGUAGE,
  ATTRIBUTE_DIRECTORY,
  ATTRIBUTE_DWO_NAME,
  ATTRIBUTE_DWO_ID,
  ATTRIBUTE_STRING_OFFSETS_BASE,
  ATTRIBUTE_ADDRESSES_BASE,
  ATTRIBUTE_RANGE_LISTS_BASE,
  ATTRIBUTE_COUNT,
} DwarfAttribute;

// A string or block that is stored inline has its offset in the section as its `number`.
typedef struct {
  uint64_t number;
  uint32_t form, block_size;
} DwarfValue;

typedef struct {
  uint64_t offset; // in the section
  uint32_t attribute_mask;
  uint16_t tag; // 0 ends a list of siblings
  bool has_children;
  DwarfValue values[ATTRIBUTE_COUNT]; // valid where attribute_mask has a bit
} DwarfDie;

struct DwarfUnit {
  const DwarfSection *section;
  const char *file_name; // of the input, for messages
  uint64_t input_offset; // at which that input's part of the section starts
  uint64_t offset, root_offset, end;
  uint64_t signature;   // of a type unit; otherwise the id that ties a skeleton to its split unit
  uint64_t type_offset; // of a type unit's type, from the unit's start
  uint64_t abbreviations_offset;
  const struct AbbreviationTable *abbreviations;
  uint8_t version, offset_size;
  bool is_type_unit;
  uint32_t language;
  uint64_t string_offsets_base;
  struct UnitOutline *outline; // symbols.c's own
  _Atomic bool is_malformed;
};

// Appends the units in bytes [start, end) of the section. Malformed ones are errors.
void read_unit_headers(DwarfSection *section, uint64_t start, uint64_t end, const char *file_name);
// Reads the abbreviations and root DIEs of units of one file, in parallel.
void prepare_units(DwarfUnitList units);
// Whether it has an abbreviation with DW_FORM_ref_addr, as after LTO.
bool may_refer_to_other_units(const DwarfUnit *unit);

// Reads a length that may be DWARF64's, and narrows the reader to that many bytes.
// Returns the size of an offset: 4 or 8.
uint8_t read_initial_length(ByteReader *reader);

// Returns the offset after the DIE's attributes, or 0 after reporting an error.
uint64_t read_die(DwarfUnit *unit, uint64_t offset, DwarfDie *die);
// Reports the unit's first error only.
void report_malformed_unit(DwarfUnit *unit, uint64_t offset, const char *cause);

static inline bool has_attribute(const DwarfDie *die, DwarfAttribute attribute) {
  return die->attribute_mask >> attribute & 1;
}

// 0 if the attribute is absent.
static inline uint64_t get_number(const DwarfDie *die, DwarfAttribute attribute) {
  return has_attribute(die, attribute) ? die->values[attribute].number : 0;
}

// null if the attribute is absent or malformed.
const char *get_string(DwarfUnit *unit, const DwarfDie *die, DwarfAttribute attribute);
// Replaces *unit and *die with the DIE that its ATTRIBUTE_ORIGIN names. False if there is none.
bool follow_origin(DwarfUnit **unit, DwarfDie *die);
