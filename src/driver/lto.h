// Runs link-time optimisation between symbol resolution and the ELF passes.
#pragma once

#include "tenon/elf.h"

// Replaces the bitcode's definitions with lowered ones. Under --emit-ir and its kin it writes the
// output instead, and exits.
void run_lto(ElfLink *link);
