// The .gdb_index section.
#pragma once

#include "debug/index_input.h"
#include "debug/symbols.h"

// These two are thread-safe.
void add_gdb_index_symbol(NameTable *table, uint32_t unit_index, const DwarfSymbol *symbol);
// `attributes` is a name's flag byte in .debug_gnu_pubnames, which has the index's encoding.
void add_gdb_index_name(NameTable *table, uint32_t unit_index, const char *name,
                        uint8_t attributes);

Bytes build_gdb_index(const IndexInput *input, NameTable *table);
