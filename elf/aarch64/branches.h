// What thunks and erratum patches need from the rest of the back end, and it from them.
#pragma once

#include "tenon/elf.h"

// Where a branch relocation leads: its symbol plus addend, or a PLT entry.
typedef struct {
  const InputSection *section; // null for an absolute address
  uint64_t offset;
  bool is_next_instruction; // an undefined weak symbol: the branch needs no thunk
} BranchTarget;

// For R_AARCH64_PLT32 it leaves out the addend, which says what the offset is relative to.
BranchTarget branch_target(const ElfLink *link, const InputSection *section,
                           const Relocation *relocation);

static inline uint64_t branch_target_address(BranchTarget target) {
  return target.section ? elf_offset_address(target.section, target.offset) : target.offset;
}

// Whether the relocation scan saw a branch to anywhere but an executable section or the PLT.
bool has_branch_outside_code(const ElfLink *link);

// Whether the output is marked as using BTI.
bool output_has_bti(const ElfLink *link);

// A new section of linker-made code, for layout_insert.
InputSection *create_code_section(const ElfLink *link, const char *name, SectionWriter writer);

// Adds a local symbol to the output's symbol table. Call it only once addresses are final.
void add_synthetic_local(const ElfLink *link, const char *name, uint8_t type,
                         const InputSection *section, uint64_t offset, uint64_t size);

// Copies a section to `buffer` and relocates it, without erratum patches or reporting problems.
void relocate_quietly(const ElfLink *link, const InputSection *section, uint8_t *buffer);

// One round of the address loop. Each returns whether it changed any section's size.
bool thunks_update(ElfLink *link);
bool erratum_update(ElfLink *link);

// Addresses are final: add symbols.
void thunks_finish(ElfLink *link);
void erratum_finish(ElfLink *link);

// The address of the thunk for an out-of-range branch or R_AARCH64_PLT32, or 0. Thread-safe.
uint64_t thunks_find(const ElfLink *link, const InputSection *section, const Relocation *relocation,
                     BranchTarget target);

// Patches a relocated executable section. Called only if link->erratum is set. Thread-safe.
void erratum_apply(const ElfLink *link, const InputSection *section, uint8_t *buffer);
