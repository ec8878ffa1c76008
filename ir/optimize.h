// LLVM's link-time pipeline, split where the work on whole programs ends.
#pragma once

#include "plan.h"

#include <llvm-c/TargetMachine.h>

// For the worker that summarizes the module.
bool needs_standard_pipeline(LLVMModuleRef module);
// Whether optimize_unit runs one of LLVM's own pipelines to its end.
bool uses_standard_pipeline(const Lto *lto, const Unit *unit);

// The passes that need the whole unit, up to and including inlining.
void optimize_unit(const Lto *lto, const Unit *unit, LLVMModuleRef module);
// Before partitioning: records in each function's attributes what its callers may assume.
void infer_function_attributes(const Lto *lto, const Unit *unit, LLVMModuleRef module);
// The remaining passes, which are right on any part of a unit.
void optimize_piece(const Lto *lto, const Unit *unit, LLVMModuleRef module,
                    LLVMTargetMachineRef machine);
