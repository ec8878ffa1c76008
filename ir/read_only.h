// Finds the variables that no unit writes, so that other units can import their values.
#pragma once

#include "plan.h"

// For the worker that summarizes the module: whether it only loads from the variable.
bool is_only_read(LLVMValueRef variable);
// Sets Decision.is_read_only. Call it once liveness and the units are known.
void find_read_only_variables(const Lto *lto);
