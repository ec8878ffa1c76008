// Execute-only code, whose segment has PF_X without PF_R.
#pragma once

#include "state.h"

enum { SECTION_FLAG_PURECODE = 0x20000000 }; // SHF_AARCH64_PURECODE

static inline bool is_execute_only(const OutputRule *output) {
  return output->section.flags & SECTION_FLAG_PURECODE && output->section.flags & SHF_EXECINSTR;
}

// Sets SHF_AARCH64_PURECODE on each output section that need not be readable.
void mark_execute_only_sections(const LayoutState *state);
// Whether the built-in script has to start `output` on a new page. `previous` is the allocated
// section before it, or null for the file's headers.
bool needs_execute_only_boundary(const LayoutState *state, const OutputRule *previous,
                                 const OutputRule *output);
// Under --execute-only, reports each PT_LOAD segment that leaves code readable.
void check_execute_only_segments(const LayoutState *state);
