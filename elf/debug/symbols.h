// Finds the DIEs of a unit that have a name worth indexing.
#pragma once

#include "debug/units.h"

typedef enum {
  GDB_KIND_NONE,
  GDB_KIND_TYPE,
  GDB_KIND_VARIABLE,
  GDB_KIND_FUNCTION,
  GDB_KIND_OTHER
} GdbSymbolKind;

typedef struct {
  uint32_t die_offset; // from the unit's start
  uint16_t tag;
  const char *name, *linkage_name; // either may be null
  bool is_standard;                // DWARF 5 lists it in .debug_names

  // What gdb looks it up by. gdb_name is null if gdb does not, and is valid during the visit only.
  const char *gdb_name;
  GdbSymbolKind gdb_kind;
  bool is_static, is_cplusplus;
} DwarfSymbol;

typedef void SymbolVisitor(void *context, const DwarfSymbol *symbol);

// The first pass over a unit. It has to precede visit_unit_symbols on any unit that refers to it.
void outline_unit(DwarfUnit *unit);
void visit_unit_symbols(DwarfUnit *unit, SymbolVisitor *visit, void *context);
