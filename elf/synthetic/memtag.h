// Memory tagging (MTE), by the MemtagABI.
#pragma once

#include "synthetic/synthetics.h"

// After allocate_slots: sets Symbol.is_tagged, and adds the descriptors and Android's note.
void create_memtag_sections(const ElfLink *link);
// Returns whether the section grew.
bool size_tag_descriptors(const ElfLink *link);
uint64_t get_tag_descriptors_size(const ElfLink *link);

// What the location of a relative relocation holds: the offset from the pointer to an address that
// has the right tag. 0 unless the pointer leaves a tagged variable. `symbol` may be null.
uint64_t get_tag_offset(const ElfLink *link, const Symbol *symbol, int64_t addend);

// With tagged globals, the loader reads the location of every RELA relative relocation as such an
// offset, so it cannot hold the link-time value.
static inline bool applies_relative_relocations(const ElfLink *link) {
  return link->options->dynamic.apply_dynamic_relocations && !link->synthetics->tagged_globals;
}
