// Pairs of names that are one symbol to the loader.
#pragma once

#include "tenon/elf.h"

// Call it once symbols are bound to their sections.
void merge_version_aliases(ElfLink *link);
