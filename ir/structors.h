// Turns llvm.global_ctors and llvm.global_dtors into entries of .init_array and .fini_array.
#pragma once

#include "plan.h"

// For the worker that summarizes the module.
void summarize_structors(LLVMModuleRef module, const Graph *graph, Summary *summary);
// On one module, before its decisions are applied. Only the evaluable constructors stay in the
// list. `discarded_comdats` is keyed by address.
void lower_structors(const Lto *lto, Module *input, LLVMModuleRef module,
                     const Map *discarded_comdats);
// On the optimized unit: lowers those that the optimizer has not evaluated.
void lower_unevaluated_constructors(const Lto *lto, LLVMModuleRef module);
