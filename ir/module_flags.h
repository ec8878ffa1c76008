// Decides from their module flags and targets which files may share an LLVM module.
#pragma once

#include "plan.h"

// For the worker that summarizes the module. Fills in Summary.flags and the related traits.
void summarize_flags(const Lto *lto, LLVMModuleRef module, Summary *summary);
// Makes LLVM's linker accept the differences that summarize_flags ignores.
void prepare_flags_for_merging(LLVMModuleRef module, bool is_pic);
// Whether the code generator uses the PIC relocation model for this file.
bool is_compiled_as_pic(const Lto *lto, const Module *module);
