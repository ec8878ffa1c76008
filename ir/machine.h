// The target machine that a file is compiled with, and the call of the code generator.
#pragma once

#include "plan.h"

#include <llvm-c/TargetMachine.h>

// `features` are for module assembly.
LLVMTargetMachineRef create_module_machine(const Lto *lto, const Module *module,
                                           const char *features);
// All modules of a unit have the same target, code model and relocation model.
static inline LLVMTargetMachineRef create_unit_machine(const Lto *lto, const Unit *unit,
                                                       const char *features) {
  return create_module_machine(lto, unit->modules.items[0], features);
}

// Returns an object, or assembly under --lto-emit-asm.
Bytes generate_code(const Lto *lto, LLVMModuleRef module, LLVMTargetMachineRef machine);
