// What the passes of the back end share.
#pragma once

#include "tenon/elf_passes.h"

// Loops over a file's sections, skipping the headers that have none. `break` acts as `continue`.
#define FOR_EACH_SECTION(section, file)                                                            \
  for (uint32_t section##_index = 0; section##_index < (file)->section_count; section##_index++)   \
    for (InputSection *section = (file)->sections[section##_index]; section; section = nullptr)

// Threads share the writing of a section of this size or more.
enum { DIVISIBLE_SECTION_SIZE = 1 << 20 };

// A parallel loop over the objects.
void for_each_object(ElfLink *link, void (*visit)(ElfLink *link, ObjectFile *file));

// Whether -r keeps section groups in its output.
bool keeps_groups(const ElfLink *link);
bool is_debug_section(const char *name);

// Writes the plain form of a compressed section, or reports why it cannot.
void expand_section(const InputSection *section, uint8_t *plain);

// Reports any relocation that is not valid, and then leaves the section with none.
void check_relocations(InputSection *section);
// For the passes that come before the scan.
void check_live_relocations(ElfLink *link, ObjectFile *file);

void report_section_error(const InputSection *section, const char *problem);
// Thread-safe.
void add_problem(const ElfLink *link, Problem problem);

// Gives __start_ symbols and their like their values, after each pass over the addresses.
void place_linker_symbols(const ElfLink *link);

void decide_export(const ElfLink *link, Symbol *symbol);
// The ELF record behind a symbol that an object or a shared library defines, or null.
const ElfSymbol *defining_record(const Symbol *symbol);
