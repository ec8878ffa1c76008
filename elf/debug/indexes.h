// --gdb-index and --debug-names: tables that let a debugger find a name or an address without first
// reading all of the DWARF.
#pragma once

#include "debug/units.h"
#include "tenon/elf.h"

static inline bool has_debug_index(const Options *options) {
  return options->gdb_index || options->debug_names;
}

static inline bool is_pubnames_section(const char *name) {
  return strings_equal(name, ".debug_gnu_pubnames") || strings_equal(name, ".debug_gnu_pubtypes");
}

// Whether an index that the link builds replaces this input section. An input's .debug_names covers
// only its own units, and gdb would prefer it to .gdb_index.
static inline bool is_replaced_by_index(const Options *options, const char *name) {
  return strings_equal(name, ".debug_names") ||
         (options->gdb_index && (is_pubnames_section(name) || strings_equal(name, ".gdb_index")));
}

// The output's debug sections, relocated, with the headers of their units read.
typedef struct {
  DwarfSection info, types;
  Bytes aranges;
} LinkedDwarf;

// Each is empty if it is not to be written.
typedef struct {
  Bytes gdb_index, debug_names;
  Bytes new_strings, new_aranges; // to append to .debug_str and .debug_aranges
} DebugIndexes;

DebugIndexes build_debug_indexes(const ElfLink *link, const LinkedDwarf *dwarf);
