// Gives definitions the sections that the linker needs to find in the generated object.
#pragma once

#include "plan.h"

typedef struct {
  const Module *module; // null if unknown, or outside the unit
  uint32_t order;
} Origin;

// Which of the unit's modules defined the global.
Origin origin_of(const Lto *lto, const Unit *unit, LLVMValueRef global);

// Before merging: applies the section fields of the Decision to a live definition. `groups` starts
// empty for each module.
void apply_section_decision(GlobalId id, LLVMValueRef global, Map *groups);
// After merging, which reorders them: restores each file's order of variables in named sections.
void order_named_sections(const Lto *lto, const Unit *unit, LLVMModuleRef module);
// On the optimized unit: keeps GlobalMerge from changing an order that can be observed.
void restrict_global_merge(const Lto *lto, const Unit *unit, LLVMModuleRef module);
// Just before code generation.
void finalize_sections(LLVMModuleRef module, bool splits_named_sections);
