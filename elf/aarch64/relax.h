// Cheaper instruction sequences that the linker may put in place of the compiler's.
#pragma once

#include "aarch64/relocations.h"

// An instruction, and the relocation that completes it.
typedef struct {
  uint32_t instruction, type;
} Rewrite;

// For a program's own access to a thread-local variable. A variable of the program is at a known
// offset from the thread pointer; a library's has its offset in the GOT.
Rewrite relax_tls_access(uint32_t type, uint32_t instruction, bool is_offset_known);

// relocations[index] is the second of an ADRP and LDR, or an ADRP and ADD, that yield `target`. If
// it is near enough, overwrites both with a form that needs no load, or no ADRP.
bool relax_address_pair(const InputSection *section, size_t index, uint64_t target, uint8_t *place);
