// The parts of the survey that have files of their own.
#pragma once

#include "plan.h"

// Fills in all that the summary says about assembly. Its globals are otherwise complete.
void survey_assembly(const Lto *lto, const InputFile *file, LLVMModuleRef module,
                     const Graph *graph, Summary *summary);

// Chooses the importable definitions and cuts the module down to them.
void make_pack(const Lto *lto, const Module *input, LLVMModuleRef module, const Graph *graph,
               Summary *summary);
