// Applies the plan's decisions to the IR, and merges a unit's modules.
#pragma once

#include "plan.h"

// The name that a global has while it is being linked: a local one has a mark.
const char *get_linking_name(const Module *module, const Summary *summary,
                             const GlobalSummary *global);
void name_for_linking(LLVMValueRef value, const Module *module, const Summary *summary,
                      const GlobalSummary *global);

// The name that a global has once its unit is internalised.
const char *merged_name(const Lto *lto, GlobalId id);

// Loads a module lazily, ready to be merged with the rest of its unit.
LLVMModuleRef load_for_merging(const Lto *lto, LLVMContextRef context, Module *module);
// Likewise for a pack. `imports` all belong to it.
LLVMModuleRef load_imports(LLVMContextRef context, const GlobalId *imports, size_t count);

// Gives the merged module the linkage that the rules prescribe, for showing it.
void restore_linkage(const Unit *unit, LLVMModuleRef merged);
// Makes the merged module ready to be optimised.
void internalize(const Lto *lto, const Unit *unit, LLVMModuleRef merged);

// merge.c
LLVMModuleRef merge_unit(const Lto *lto, const Unit *unit, LLVMContextRef context);
