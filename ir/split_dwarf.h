// -gsplit-dwarf under LTO: one .dwo file for each LTO object that has debug information.
#pragma once

#include "plan.h"

#include <llvm-c/TargetMachine.h>

// For a worker. Sets Module.dwo_group: files of different groups must not share an object. Returns
// whether the unit has several groups.
bool assign_dwo_groups(const Settings *settings, const Unit *unit);
// For a worker, before it generates code for `module`.
void configure_split_dwarf(const Settings *settings, LLVMModuleRef module,
                           LLVMTargetMachineRef machine);
// For the linker. Copies the .dwo sections of each object to the file that the object names.
void write_dwo_files(const Settings *settings, LtoProductList objects);
