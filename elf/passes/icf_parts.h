// What the parts of identical code folding share.
#pragma once

#include "tenon/elf.h"

// The sections that may fold are the candidates, numbered from 0 in input order. Layout has not
// begun, so each keeps 1 + its number in `offset`, where other sections have 0.
static inline bool is_candidate(const InputSection *section) { return section->offset != 0; }
static inline uint32_t candidate_number(const InputSection *section) {
  return (uint32_t)section->offset - 1;
}

// Stands a folded section in the place of each .debug_macro that lost with its comdat.
InputSectionList redirect_macro_imports(const ElfLink *link);

// Numbers the candidates and lists them.
InputSectionList find_fold_candidates(const ElfLink *link);

// Sees nothing of the relocations but their number.
uint64_t hash_contents(const InputSection *section);
// These two see everything but which candidates the relocations refer to.
uint64_t hash_section(const InputSection *section, uint64_t contents_hash);
bool sections_look_equal(const InputSection *a, const InputSection *b);
typedef VECTOR(uint32_t) NumberList;
// Appends the numbers of the candidates that the section and its FDEs refer to.
void list_referenced_candidates(const InputSection *section, NumberList *targets);

// A section of LSDAs, the tables that tell a personality routine where a function's handlers are.
static inline bool is_lsda_section(const InputSection *section) {
  return !(section->flags & SHF_EXECINSTR) && starts_with(section->name, ".gcc_except_table");
}

typedef struct {
  uint32_t class;          // any number below the count of nodes
  uint32_t edge_count;     // the same throughout a class
  const uint32_t *targets; // node numbers
} FoldNode;

// Splits classes until, within each, the nodes' nth targets are of one class, for every n.
void refine_classes(FoldNode *nodes, uint32_t count);
