// The .debug_names section, and the .debug_aranges that goes with it.
#pragma once

#include "debug/index_input.h"
#include "debug/symbols.h"

// Thread-safe.
void add_debug_names_symbol(const IndexInput *input, NameTable *table, uint32_t unit_index,
                            const DwarfSymbol *symbol);

// `new_strings` receives the names to append to .debug_str, which has `strings_size` bytes.
Bytes build_debug_names(const IndexInput *input, NameTable *table, uint64_t strings_size,
                        ByteBuffer *new_strings);

// What to append to .debug_aranges so that it covers every compile unit.
Bytes build_missing_aranges(const IndexInput *input, Bytes aranges);
