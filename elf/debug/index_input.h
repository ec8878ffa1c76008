// What both index formats are built from.
#pragma once

#include "debug/address_ranges.h"
#include "debug/name_table.h"

typedef struct {
  DwarfUnitList units; // compile units, and then type units
  size_t compile_unit_count;
  AddressRangeList *ranges; // by compile unit
  bool has_split_units, has_unit_references;
} IndexInput;
