// Merging strings and constants into GNU ld's layout, for an image that a user's script describes.
#pragma once

#include "tenon/elf.h"

bool is_merged_in_place(const ElfLink *link, const InputSection *section);
// GNU ld leaves a section whole if its alignment does not suit `entry_size`.
bool can_merge_in_place(const InputSection *section, uint64_t entry_size);
// Sets the size of each of the placed `sections`, and the holder and offset of each piece.
void merge_in_place(InputSectionList sections);
