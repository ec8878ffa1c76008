// Identical code folding: --icf.
#pragma once

#include "tenon/elf.h"

// Clears is_live and sets folded_into on each section that another stands for.
void fold_identical_sections(ElfLink *link);

// Gives folded sections the places of those that stand for them. Call it after each address pass.
void place_folded_sections(const ElfLink *link);
