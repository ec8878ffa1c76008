// What lives or dies with a section though no relocation of the section says so: its unwind
// records, the link-order sections that describe it, and the other members of its group.
#pragma once

#include "tenon/elf.h"

typedef struct {
  InputSection *section;
  const struct EhRecord *record; // an FDE of `section`, or null for all of it
  uint32_t next;
} Dependent;

typedef struct Dependents {
  uint32_t *first; // by section index; 0 ends a list
  VECTOR(Dependent) items;
} Dependents;

void find_dependents(const Options *options, ObjectFile *file);

// Only for a section with has_dependents.
#define FOR_EACH_DEPENDENT(dependent, owner)                                                       \
  for (const Dependent *dependents = (owner)->file->dependents->items.items,                       \
                       *dependent = dependents + (owner)->file->dependents->first[(owner)->index]; \
       dependent != dependents; dependent = dependents + dependent->next)
