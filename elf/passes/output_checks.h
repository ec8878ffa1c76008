// Reports properties of the output that are legal but often unintended.
#pragma once

#include "tenon/elf.h"

// Call it once the segments and the dynamic relocations are final.
void check_output_properties(const ElfLink *link);
