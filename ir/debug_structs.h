// Lets the C files that are lowered together share the descriptions of their structures.
#pragma once

#include <llvm-c/Core.h>

void merge_debug_structures(LLVMModuleRef module);
