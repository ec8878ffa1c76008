// Reduces the debug information of an import module to what its functions need.
#pragma once

#include <llvm-c/Types.h>

// Call it once the module holds only what may be imported.
void prepare_debug_information_for_import(LLVMModuleRef module);
