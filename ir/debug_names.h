// Finds the names in the debug information that mean different things in different files.
#pragma once

#include "plan.h"

// For a worker. Fills in Summary.debug_names.
void summarize_debug_names(const Module *input, LLVMModuleRef module, Summary *summary);
// For the linker. Fills in Lto.debug_names, and the fields of each module that depend on it.
void find_ambiguous_debug_names(Lto *lto);
// For a worker, before it loads the next module: keeps this one's ambiguous C types its own.
void separate_ambiguous_c_types(const Lto *lto, Module *input, LLVMModuleRef module,
                                ValueList globals);
// Whether `variable`, a DIGlobalVariable, is at file scope and another file has one of its name.
bool is_ambiguous_variable(const Lto *lto, LLVMValueRef variable);
// Likewise for a function definition that is static in its source.
bool is_ambiguous_static_function(const Lto *lto, LLVMValueRef function);
// Adds to a partition's cache key which of the variables that its compile units list are ambiguous.
void hash_ambiguous_variables(const Lto *lto, LLVMModuleRef module, Key *key);
