// The addresses of the code that a compile unit describes.
#pragma once

#include "debug/units.h"
#include "tenon/layout.h"

typedef struct {
  uint64_t start, end;
} AddressRange;
typedef VECTOR(AddressRange) AddressRangeList;

// The output's executable sections, by address.
AddressRangeList list_code_ranges(const Layout *layout);

// Sorted, with adjacent ranges joined, and without those of code that is not in the output.
AddressRangeList read_unit_ranges(DwarfUnit *unit, AddressRangeList code_ranges);
