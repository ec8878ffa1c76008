// Merges the .sframe sections of the inputs into one table.
#pragma once

#include "tenon/elf.h"

// The input section that is to hold the merged table, or null.
InputSection *find_sframe_holder(const ElfLink *link);

// Call it once sections are placed. It sets their sizes, and leaves none a SECTION_SFRAME.
void merge_sframes(const ElfLink *link);
