// Warnings that inputs carry in sections called .gnu.warning and .gnu.warning.SYMBOL.
#pragma once

#include "tenon/elf.h"

// This runs on every input section, so two characters reject nearly all names.
static inline bool is_link_warning_section(const char *name) {
  return name[0] && name[1] == 'g' && name[2] == 'n' &&
         (strings_equal(name, ".gnu.warning") || starts_with(name, ".gnu.warning."));
}

// Notes such a section of an object, and discards it unless a later link needs it.
void add_link_warning_section(const Options *options, InputSection *section);

// Call it after the relocation scan.
void report_link_warnings(ElfLink *link);
