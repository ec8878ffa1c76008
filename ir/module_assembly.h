// Gives each file's assembly an object of its own.
#pragma once

#include "plan.h"

// For the worker that summarizes the module. Stores the module assembly in the summary: as an
// object if nothing has to be compiled with it, and otherwise as text.
void store_module_assembly(const Lto *lto, const Module *input, LLVMModuleRef module,
                           Summary *summary);

// Adds the file's assembly to the partition that holds its pinned definitions.
void prepare_pinned_partition(const Lto *lto, Module *input, LLVMModuleRef module);

// For the options that write IR or assembly: adds the assembly of all the unit's files, without
// their non-prevailing definitions. Returns the target features that it needs.
const char *append_unit_assembly(const Lto *lto, const Unit *unit, LLVMModuleRef module);
