// Adds the sections of --gdb-index and --debug-names to the output.
#pragma once

#include "tenon/elf.h"

// Call it after add_relocation_tables and before compress_debug_sections.
void add_debug_indexes(const ElfLink *link);
