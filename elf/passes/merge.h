// Mergeable sections: strings and constants, of which the output keeps one copy each.
#pragma once

#include "tenon/elf.h"

// Splits a section that has SHF_MERGE into pieces, if it can be merged. Returns any fault in it.
const char *split_mergeable_section(const ElfLink *link, InputSection *section);

// Under --gc-sections only marked pieces are kept. Thread-safe.
void mark_piece(const InputSection *section, uint64_t offset);
void mark_all_pieces(const InputSection *section);
bool is_piece_live(const InputSection *section, uint64_t offset);

// 0 for a piece that was not kept.
uint64_t merged_address(const InputSection *section, uint64_t offset);

// Takes every mergeable section that has been placed, in output order.
void merge_pieces(const Options *options, InputSectionList sections);

// Writes bytes [from, to) of the section that holds a merged group, into a zeroed buffer.
void write_merged(const InputSection *holder, uint64_t from, uint64_t to, uint8_t *buffer);
