// -fveclib under LTO: tells the vectorizers which math functions have vector variants.
#pragma once

#include <llvm-c/Types.h>

// `library` is the value of LLVM's -vector-library option.
bool is_supported_vector_library(const char *library);
// Call it before the passes that vectorize.
void add_vector_variants(LLVMModuleRef module, const char *library);
