// Keeps the alias analysis of the whole unit valid in each of its partitions.
#pragma once

#include "globals.h"

#include <llvm-c/TargetMachine.h>

// On the whole unit: whether the variable is local, and is only ever loaded from and stored to,
// but not as volatile.
bool is_unescaped_variable(LLVMValueRef global);
// On a partition: records that for run_passes_with_unescaped_variables.
void mark_unescaped_variable(LLVMValueRef variable);

// Like run_passes. The pipeline may hold only passes on functions and analyses.
void run_passes_with_unescaped_variables(LLVMModuleRef module, const char *pipeline,
                                         LLVMTargetMachineRef machine);
