// Split DWARF (-gsplit-dwarf): an object has only a skeleton unit, and a .dwo file has the DIEs.
#pragma once

#include "debug/units.h"
#include "tenon/elf.h"

bool is_skeleton_unit(DwarfUnit *unit);

// The skeleton's split compile unit, followed by the type units of its .dwo file. If they cannot be
// read, the list is empty and *problem says why. Thread-safe.
DwarfUnitList load_split_units(DwarfUnit *skeleton, const char **problem);

// Given the offset of a unit in the output's .debug_info, and one of its names. The first call for
// each table has a null name.
typedef void PubnameVisitor(void *context, uint64_t unit_offset, const char *name,
                            uint8_t attributes);

// Reads the object's .debug_gnu_pubnames and .debug_gnu_pubtypes, in which compilers list the names
// of a split unit.
void visit_pubnames(const ElfLink *link, const ObjectFile *file, PubnameVisitor *visit,
                    void *context);
