// Forbids the inlining that would move code to where it must not be.
#pragma once

#include "plan.h"

// Call it on the merged and internalized module, before optimizing it.
void add_inline_barriers(const Lto *lto, const Unit *unit, LLVMModuleRef module);
