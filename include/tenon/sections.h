// ELF objects, their sections, and the output sections and segments that these go into.
// Readers check every index and offset, so the passes trust them.
#pragma once

#include "tenon/symbols.h"

#include <elf.h>

// The passes' view of the ELF records. These are ELF64's layouts, so they point into the mapped
// file, at any alignment; a reader of another class would convert to them.
typedef struct [[gnu::packed]] {
  uint64_t offset;
  uint32_t type, symbol;
  int64_t addend;
} Relocation;

typedef struct [[gnu::packed]] {
  uint32_t name;
  uint8_t type : 4, binding : 4;
  uint8_t other;
  uint16_t section;
  uint64_t value, size;
} ElfSymbol;

typedef struct [[gnu::packed]] {
  uint32_t name, type;
  uint64_t flags, address, offset, size;
  uint32_t link, info;
  uint64_t alignment, entry_size;
} SectionHeader;

typedef struct ObjectFile ObjectFile;
typedef struct InputSection InputSection;
typedef struct OutputSection OutputSection;
typedef VECTOR(InputSection *) InputSectionList;
typedef VECTOR(ObjectFile *) ObjectFileList;
typedef VECTOR(OutputSection *) OutputSectionList;

typedef enum : uint8_t {
  SECTION_REGULAR,
  SECTION_COMMON,    // one COMMON symbol; named "COMMON"
  SECTION_MERGEABLE, // strings or constants; `size` becomes 0, but for the one that holds them all
  SECTION_EH_FRAME,  // `size` shrinks as records are dropped
  SECTION_SFRAME,    // until the tables are merged
  SECTION_SYNTHETIC, // made by the linker; written by `writer`
} SectionKind;

typedef struct {
  void (*write)(const void *context, const InputSection *section, uint8_t *buffer); // zeroed
  // In place of `write`, for a section that threads may share: bytes [from, to). Unless the range
  // starts or ends with the section, it may be overrun by less than a table entry.
  void (*write_part)(const void *context, uint64_t from, uint64_t to, uint8_t *buffer);
  const void *context;
} SectionWriter;

// What a relocation needs of its target comes first, so that it is seldom in two cache lines.
struct InputSection {
  OutputSection *output; // layout: null if it is not in the output
  uint64_t offset;       // layout: within the output section
  SectionKind kind;
  uint8_t alignment_log2;
  _Atomic bool is_live;             // false once collected, folded or discarded
  bool is_kept : 1;                 // layout: by KEEP
  bool is_discarded : 1;            // layout: by /DISCARD/
  bool is_in_group : 1;             // in a section group that counts for -r and garbage collection
  bool is_compressed : 1;           // `data` is, though `size` is not; never so if allocated
  bool has_checked_relocations : 1; // true of a live, allocated one from the scan onwards
  bool has_unsorted_relocations : 1;
  bool has_dependents : 1; // unwind records, link-order sections or group members live with it
  uint32_t flags;
  uint64_t size;
  const uint8_t *data; // null for SHT_NOBITS
  const Relocation *relocations;
  ObjectFile *file;
  const char *name;
  union {
    struct MergeableSection *mergeable;
    struct EhFrameSection *eh_frame;
    struct SFrameSection *sframe;
    SectionWriter *writer;
    Symbol *common_symbol;
    InputSection *folded_into; // SECTION_REGULAR: the identical section that stands for it
  };
  uint32_t relocation_count;
  uint32_t index; // in file->headers; 0 if it has no header
  uint32_t type;
  uint32_t rule; // layout: the script's input section description that takes it; 0 for an orphan
};

// Where a section lowered from bitcode came from.
typedef struct {
  InputFile *file;
  uint64_t order;    // among that file's sections
  const char *name;  // what it would be called without LTO
  bool leaves_group; // its group served only to give it a section of its own
} SectionOrigin;

// What a file's program properties and build attributes say of all its code.
typedef struct {
  uint32_t features; // GNU_PROPERTY_AARCH64_FEATURE_1_* bits
  bool has_pauth;    // PAuth ABI core information: the two fields below
  uint64_t pauth_platform, pauth_version;
} TargetProperties;

struct ObjectFile {
  InputFile *input;
  const SectionHeader *headers;
  const char *section_names;
  // By header index; COMMON and synthetic sections follow the headers' count. null for tables,
  // and for sections that lost with their comdat.
  InputSection **sections;
  uint32_t header_count, section_count;
  const ElfSymbol *symbols; // symbols[first_global + i] is input->symbols[i]
  const uint8_t *extended_indices;
  const char *symbol_names;
  uint32_t symbol_count, first_global;
  uint32_t call_graph_profile; // the header index of .llvm.call-graph-profile, or 0
  Bytes address_significance;  // .llvm_addrsig: ULEB128 symbol indices; null data if absent
  TargetProperties properties;
  uint32_t attribute_features; // get_object_features combines these with properties.features
  bool has_build_attributes, has_feature_attributes;
  bool has_tagged_globals; // it has an SHT_AARCH64_MEMTAG_GLOBALS_STATIC section
  bool has_gcc_ir;
  bool has_stack_note, wants_executable_stack; // by .note.GNU-stack

  // Only for FILE_LOWERED.
  SectionOrigin *origins;   // by header index, and then for COMMON by index in input->symbols
  InputFile *assembly_file; // the file whose assembly it holds, or null
  const char **local_names; // by symbol index: a name in place of the local's own; "" drops it

  InputSectionList eh_frames, sframes, link_warnings;
  InputSectionList named_sections; // those whose names are C identifiers, for __start_ and __stop_
  struct Dependents *dependents;   // what lives with each section
  struct FileScan *scan;           // what its relocations need
  uint32_t *output_indices;        // -r, --emit-relocs: of each local in the output's symbol table
};

static inline uint64_t section_alignment(const InputSection *section) {
  return UINT64_C(1) << section->alignment_log2;
}

// Only for the sections of a FILE_LOWERED.
static inline const SectionOrigin *lowered_origin(const InputSection *section) {
  const ObjectFile *file = section->file;
  return &file->origins[section->kind == SECTION_COMMON
                            ? file->header_count + section->common_symbol->file_index
                            : section->index];
}

// The file that the user knows the section by. Script file patterns match this one.
static inline InputFile *section_origin(const InputSection *section) {
  return section->file->origins ? lowered_origin(section)->file : section->file->input;
}

// A symbol's section header index; 0 for undefined, absolute and COMMON symbols.
static inline uint32_t symbol_section_index(const ObjectFile *file, uint32_t index) {
  const uint16_t section = file->symbols[index].section;
  if (section < SHN_LORESERVE)
    return section;
  return section == SHN_XINDEX ? read32(file->extended_indices + (size_t)index * 4) : 0;
}

// The section that an SHF_LINK_ORDER section describes, or null.
static inline InputSection *linked_section(const InputSection *section) {
  if (!(section->flags & SHF_LINK_ORDER) || !section->index)
    return nullptr;
  return section->file->sections[section->file->headers[section->index].link];
}

// Bytes that a script puts in a section: a data command, or a gap's fill. The pattern repeats from
// `offset`. Gaps with no fill are zero.
typedef struct {
  uint64_t offset, size;
  Bytes pattern;
} Fill;

struct OutputSection {
  const char *name;
  uint32_t type;
  uint64_t flags, alignment;
  uint64_t address, load_address, file_offset, size;
  uint64_t entry_size;      // the writer's, once compression has replaced the members
  InputSectionList members; // by increasing offset; layout's are in the arena, so cannot grow
  VECTOR(Fill) fills;       // by increasing offset
  InputSection start;       // an empty section at offset 0, for symbols relative to this one
  uint32_t index;           // in the section header table; the first is 1
  struct OutputRule *rule;  // layout's own
};

static inline uint64_t section_address(const InputSection *section) {
  return section->output->address + section->offset;
}

enum { SEGMENT_TYPE_GNU_SFRAME = 0x6474e554 }; // PT_GNU_SFRAME, which older <elf.h> lacks

typedef struct {
  uint32_t type, flags;
  uint64_t file_offset, address, load_address, file_size, memory_size, alignment;
} Segment;
