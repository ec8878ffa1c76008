// The model behind every map: each output section cut into parts that add up to its size.
#pragma once

#include "tenon/elf.h"

#include <stdio.h>

typedef struct {
  const char *name;
  uint64_t address, size;
  uint8_t type;
  bool is_global;
} MapSymbol;

typedef enum {
  PART_INPUT,   // an input section, or one that the linker made
  PART_DATA,    // a script's BYTE, LONG and the like
  PART_PADDING, // alignment, or space that the script reserves
} PartKind;

typedef struct {
  PartKind kind;
  const char *name, *file; // null for padding; the command and its place for data
  const InputFile *origin; // null unless `file` names an input
  uint64_t address, size;
  size_t member;             // how many of the section's members come before it
  VECTOR(MapSymbol) symbols; // by address
} MapPart;

typedef struct {
  const OutputSection *output;
  const MemoryRegion *region, *load_region; // either may be null
  uint64_t file_size;
  VECTOR(MapPart) parts;
} MapSection;

// An input section that is not in the output.
typedef struct {
  const InputSection *section;
  const char *reason; // "unused", "script" or "folded"
} MapOmission;

typedef struct {
  const ElfLink *link;
  bool is_raw_binary; // the output has only the loaded bytes
  LayoutStatementList statements;
  VECTOR(MapSection) sections; // as Layout.sections
  VECTOR(MapOmission) omissions;
  // These three add up to the output file's size. All are 0 if it was not written.
  uint64_t header_bytes, section_bytes, padding_bytes;
} LinkMap;

// The first call must come before the output is written.
LayoutStatementList script_statements(const ElfLink *link);
LinkMap build_map(const ElfLink *link);
// The input's name as the link was given it, for tools to match; or "<linker>".
const char *map_file_name(const InputSection *section);
// null for a section that was dropped as empty.
MapSection *find_map_section(const LinkMap *map, const OutputSection *output);
// The section that --icf kept in this one's place, or null.
const InputSection *folded_twin(const InputSection *section);

void write_text_map(FILE *stream, const LinkMap *map);
void write_json_map(FILE *stream, const LinkMap *map);
void write_page_data(FILE *stream, const LinkMap *map);
void write_html_map(FILE *stream, const LinkMap *map);
