// Shares a unit's debug information among its pieces, so that each describes only its own part.
#pragma once

#include "cut.h"

// Fills in where the compile units' lists and the classes go, once the globals have their pieces.
// Sets Placement.is_described_elsewhere.
void place_debug_information(const Unit *unit, LLVMModuleRef module, ValueList globals, Cut *cut);

typedef struct DebugShares DebugShares;

// For the unit's module, loaded from Cut.bitcode.
DebugShares *read_debug_shares(const Lto *lto, const Unit *unit, LLVMModuleRef module,
                               ValueList globals, const Cut *cut);
// Call it once the module holds only the piece's own definitions.
void keep_debug_share(const DebugShares *shares, uint32_t piece);
