// Tells instructions from data in an executable section, by the mapping symbols $x and $d.
#pragma once

#include "tenon/sections.h"
#include "tenon/support/map.h"

// Reads a file's symbols when it is first asked about. A zeroed one is ready; for one thread.
typedef struct {
  Map by_file;
} MappingSymbols;

// Whether [offset, offset + size) holds nothing but instructions.
bool holds_instructions(MappingSymbols *symbols, const InputSection *section, uint64_t offset,
                        uint64_t size);
