// Link-time optimization of GCC's IR. LLVM's LTO runs between the two calls.
#pragma once

#include "tenon/elf.h"

typedef struct GccLto GccLto;

// Compiles the GCC IR that the link has loaded, if any, and resolves the new objects' references.
GccLto *start_gcc_lto(ElfLink *link);
// Compiles again if LLVM's LTO has changed a resolution, then replaces the IR with the objects.
void finish_gcc_lto(GccLto *lto);
