// An object's relocation sections, in any of ELF's three encodings.
#pragma once

#include "tenon/sections.h"

enum { SECTION_TYPE_CREL = 0x40000014 }; // SHT_CREL, which <elf.h> lacks

typedef struct {
  const Relocation *items;
  uint32_t count;
  bool has_addends;  // otherwise they are in the relocated bytes, and 0 here
  bool is_malformed; // and so empty
} RelocationTable;

static inline bool is_relocation_section(const SectionHeader *header) {
  return header->type == SHT_RELA || header->type == SECTION_TYPE_CREL || header->type == SHT_REL;
}

// A view of an SHT_RELA section, or a decoded copy of another kind. The entries are not checked.
RelocationTable elf_read_relocations(const ObjectFile *file, const SectionHeader *header);
