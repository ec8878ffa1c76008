// Asking for memory before a pass needs it.
#pragma once

#include "tenon/elf.h"

typedef enum {
  FOR_COLLECTING, // symbols and their sections
  FOR_SCANNING,   // symbols, and the instructions that load from the GOT
  FOR_RELOCATING, // symbols, their sections, and all the bytes
} PrefetchPurpose;

// Starts loading what the relocations of the first sections of a list lead to. Returns how many it
// has done, at least one: work on those, then call it with the rest.
size_t prefetch_sections(InputSection *const *sections, size_t count, PrefetchPurpose purpose);

static inline void prefetch_section(const InputSection *section) {
  prefetch(section);
  prefetch((const char *)(section + 1) - 1);
}
