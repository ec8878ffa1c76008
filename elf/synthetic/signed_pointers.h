// Pointers that the loader signs, by the PAuth ABI.
#pragma once

#include "synthetic/synthetics.h"

// The dynamic relocation for a signed pointer, or its value if it is null and so not signed.
// `symbolic_type` is the type to use where the result does not move with the output.
GotWord get_signed_word(const ElfLink *link, Referent target, int64_t addend,
                        uint32_t symbolic_type);
uint64_t get_got_signing_schema(bool is_function);

void create_signed_relr(const ElfLink *link);
// Returns whether its size changed. Call it before the other dynamic relocations are sized.
bool size_signed_relr(const ElfLink *link);
bool is_in_signed_relr(const ElfLink *link, PointerSite site);

// Applies R_AARCH64_AUTH_ABS64 to `location`, which holds the input's bytes.
void write_signed_pointer(const ElfLink *link, PointerSite site, uint8_t *location);
