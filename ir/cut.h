// Cutting an optimised unit into pieces, which workers finish and lower side by side.
#pragma once

#include "plan.h"

typedef struct {
  uint32_t piece;
  bool is_copied;    // a constant that other pieces may read, though only its own emits it
  bool is_unescaped; // a promoted variable; see unescaped_variables.c
  bool is_described_elsewhere; // the debug information of another piece has its address
  bool is_used;                // llvm.used listed it
  bool is_retained;            // llvm.compiler.used did
} Placement;

constexpr uint32_t NO_PIECE = UINT32_MAX;

typedef struct {
  Bytes bitcode;                  // the whole unit, with the statics that cross pieces promoted
  VECTOR(Placement) globals;      // parallel to list_globals
  VECTOR(uint32_t) modules;       // each module's pinned partition, or NO_PIECE
  VECTOR(uint32_t) compile_units; // the piece that has each one's lists
  VECTOR(uint32_t) classes;       // the piece that describes each C++ class
  VECTOR(uint64_t) sizes;         // of the pieces
} Cut;

// The size up to which a part of this unit is lowered in one piece.
uint64_t piece_limit(const Lto *lto, const Unit *unit);
// Posts the cut as results, which read_cut takes.
void post_cut(const Lto *lto, const Unit *unit, LLVMModuleRef module);
Cut read_cut(ResultList results);

// pieces.c: posts an object for each piece.
void lower_pieces(const Lto *lto, const Unit *unit, const Cut *cut);

// lower.c
// Runs the late passes and the code generator. `pinned` is the module whose pinned partition this
// is, or null. `features` are for the module assembly.
Bytes lower_module(const Lto *lto, const Unit *unit, LLVMModuleRef module, const Module *pinned,
                   const char *features);
