// What a linker script does with an input section. elf/ computes it, and LTO asks for it before the
// section exists.
#pragma once

#include <stdint.h>

typedef struct {
  uint32_t id;             // of the input section description that matches; 0 for an orphan
  const char *output_name; // null for an orphan
  bool is_kept;            // by KEEP
  bool is_discarded;
  bool is_conditional; // ONLY_IF_RO or ONLY_IF_RW may yet make the section an orphan
} SectionRule;
