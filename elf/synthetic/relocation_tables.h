// Dynamic relocation tables that a user's script selects by the name of the relocated section.
#pragma once

#include "tenon/elf.h"

typedef struct RelocationTables RelocationTables;

// Consecutive dynamic relocations that apply to one section.
typedef struct {
  const InputSection *section;
  size_t relative_count, other_count;
} RelocationRun;
typedef VECTOR(RelocationRun) RelocationRunList;

// What the dynamic section says of the tables. `first` is null if none is in the output.
typedef struct {
  InputSection *first;
  uint64_t size;
  size_t relative_count; // at the start of the range
} RelocationRange;

// Whether a user's script has rules, so that one unsorted .rela.dyn section does not do.
bool needs_relocation_tables(const ElfLink *link);
RelocationTables *create_relocation_tables(const ElfLink *link, RelocationRunList runs);
// Returns whether a size changed.
bool size_relocation_tables(RelocationTables *tables, RelocationRunList runs);
RelocationRange get_relocation_range(const RelocationTables *tables);
// Addresses are final. `relative` and `others` hold the relocations of `runs`, in their order.
void fill_relocation_tables(RelocationTables *tables, RelocationRunList runs,
                            const Relocation *relative, const Relocation *others);
