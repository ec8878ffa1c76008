// The sizes that GNU ld gives the linker's own sections, for an image that a user's script
// describes.
#pragma once

#include "tenon/elf.h"

typedef VECTOR(Elf64_Dyn) TagList;

bool uses_gnu_table_sizes(const ElfLink *link);
// Whether to make the section `name` although nothing uses it.
bool needs_unused_section(const ElfLink *link, const char *name);
// Adds a .got.plt section of reserved words, unless the PLT has one.
void add_reserved_plt_slots(const ElfLink *link);
// Puts Synthetics.sections in GNU ld's order, which decides the order of orphans.
void sort_synthetic_sections(const ElfLink *link);

uint32_t get_gnu_bucket_count(size_t symbol_count);
uint32_t get_gnu_filter_word_count(size_t symbol_count);

// .dynsym starts with this many section symbols.
size_t count_dynamic_section_symbols(const ElfLink *link);
ElfSymbol get_dynamic_section_symbol(const ElfLink *link, size_t index);

// Puts `tags`, which end with DT_NULL, in GNU ld's order, and adds its spare entries.
void arrange_gnu_tags(TagList *tags);
