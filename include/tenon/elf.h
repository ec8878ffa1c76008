// The ELF back end, as the driver and the reports see it.
#pragma once

#include "tenon/layout.h"

// A reference that cannot be carried out; src/report words the message.
typedef enum {
  PROBLEM_UNDEFINED,    // also when its only definition lost with its comdat or LTO removed it
  PROBLEM_DISCARDED,    // the target's section is not in the output
  PROBLEM_OUT_OF_RANGE, // `value` is not within [minimum, maximum]
  PROBLEM_MISALIGNED,   // `value` is not a multiple of `maximum`
  PROBLEM_NEEDS_PIC,    // it cannot be resolved now, and the loader has no such relocation
  PROBLEM_READ_ONLY,    // it needs the loader to write to a read-only section
  PROBLEM_OTHER,        // `text` gives the cause and the fix
  PROBLEM_LINK_WARNING, // `text` is that of the target's .gnu.warning section
  // These have a `symbol`, and neither section nor relocation.
  PROBLEM_UNDEFINED_IN_LIBRARY, // the reference is `library`'s
  PROBLEM_NO_ENTRY,             // the program starts at `value` instead
} ProblemKind;

typedef struct {
  ProblemKind kind;
  bool is_warning;
  const InputSection *section;
  const Relocation *relocation;
  int64_t value, minimum, maximum;
  const char *text;
  const Symbol *symbol;
  const InputFile *library;
} Problem;

// Why garbage collection kept a section: another refers to it, or `reason` makes it a root.
typedef struct {
  const InputSection *referrer;
  const char *reason;
} Liveness;

// Each field is set by one pass and read by those after it.
typedef struct ElfLink {
  const Options *options;
  Resolver *resolver;
  Script *script;
  Layout *layout;
  ObjectFile *internal;         // holds the synthetic sections
  ObjectFileList objects;       // in file_order, lowered ones included
  InputFileList libraries;      // the shared ones that the output needs, in file_order
  StringList skipped_libraries; // found by -l, but for another architecture
  bool is_dynamic;              // the output has a dynamic section
  const char *output_path;
  uint64_t output_size; // 0 until written
  Symbol *entry;
  struct ProblemLog *problems;
  struct LivenessLog *liveness;
  struct LibrarySearch *library_search;
  struct LinkerSymbols *linker_symbols;
  struct EhFrame *eh_frame;
  struct Synthetics *synthetics;
  struct Thunks *thunks;
  struct Erratum *erratum;
  struct Folding *folding;
} ElfLink;

// What a relocation's symbol index stands for.
typedef struct {
  Symbol *symbol;        // null for a local symbol
  InputSection *section; // null if absolute, undefined, shared or discarded with its comdat
  uint64_t value;
  uint8_t type;
  bool is_lost; // a local whose section lost with its comdat
} Referent;

static inline Referent referent_of(const ObjectFile *file, uint32_t index) {
  if (index >= file->first_global) {
    Symbol *symbol = file->input->symbols[index - file->first_global].symbol;
    return (Referent){symbol, symbol->section, symbol->value, symbol->type, false};
  }
  const uint32_t header = symbol_section_index(file, index);
  InputSection *section = file->sections[header];
  const ElfSymbol *local = &file->symbols[index];
  return (Referent){nullptr, section, local->value, local->type, header && !section};
}

// The address of an offset in an input section, wherever merging moved it.
uint64_t elf_offset_address(const InputSection *section, uint64_t offset);
uint64_t elf_symbol_address(const Symbol *symbol);
uint64_t elf_symbol_size(const Symbol *symbol);
// The name of a symbol of an object; for a section symbol, the section's.
const char *elf_symbol_name(const ObjectFile *file, uint32_t index);
const char *elf_relocation_name(uint32_t type);

// Visits each thunk and erratum patch, once addresses are final.
typedef void StubVisitor(void *context, const char *name, const InputSection *section,
                         uint64_t offset, uint64_t size);
void elf_for_each_stub(const ElfLink *link, StubVisitor *visit, void *context);

typedef VECTOR(Problem) ProblemList;
// The problems found since the last call, in input order.
ProblemList elf_take_problems(const ElfLink *link);
// Recorded only under --explain and --why-live. Both fields are null for a dead section.
Liveness elf_why_live(const ElfLink *link, const InputSection *section);
