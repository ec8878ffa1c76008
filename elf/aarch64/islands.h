// Islands: sections of linker-made code, placed among the input's code and within a branch's reach
// of it. Thunks and erratum patches each have a set.
//
// Every round of the address loop empties the islands and fills them again for the addresses of
// that round, so nothing stale remains. An island's section never shrinks, which makes the loop
// converge. The round that grows none has produced the final code.
#pragma once

#include "tenon/elf.h"

typedef struct Islands Islands;
typedef struct Island Island;

static inline bool is_code(uint64_t section_flags) {
  return (section_flags & (SHF_ALLOC | SHF_EXECINSTR)) == (SHF_ALLOC | SHF_EXECINSTR);
}

// Consecutive members of an executable output section: one item of a parallel loop.
typedef struct {
  InputSection *const *members;
  size_t count;
} CodeBatch;

typedef VECTOR(CodeBatch) CodeBatchList;

// Valid until sections are next inserted. The caller frees the list.
CodeBatchList batch_code(const Layout *layout);
// The index of the last member that starts at or before an offset in their output section, or 0.
size_t find_member(InputSection *const *members, size_t count, uint64_t offset);

// Chooses the places. A place costs nothing until code is put there.
Islands *islands_create(const ElfLink *link, const char *section_name);
void islands_begin_round(Islands *islands);
// Makes room for this round's code, and returns whether any section grew. With `keep_page_offsets`,
// it tries to move the code behind an island by whole pages only.
bool islands_end_round(Islands *islands, bool keep_page_offsets);
void islands_add_mapping_symbols(const Islands *islands);

// The island that serves an offset in a section, or null if that is not code. Thread-safe.
Island *island_near(const Islands *islands, const InputSection *section, uint64_t offset);
// The island whose neighbor is closest to the address, or null if there is no code. Thread-safe.
Island *find_closest_island(const Islands *islands, uint64_t address);
// The address that the next instruction will have.
uint64_t island_next_address(const Island *island);
void island_emit(Island *island, uint32_t instruction);
// Names code that was emitted in the last round.
void island_add_symbol(const ElfLink *link, const Island *island, const char *name,
                       uint64_t address, uint64_t size);
