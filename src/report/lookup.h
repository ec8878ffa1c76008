// Questions that the passes never ask, and so keep no tables for: what lies in a section, and
// which files mention a symbol.
#pragma once

#include "tenon/elf.h"

// A name that an object gives to a place in one of its sections.
typedef struct {
  const char *name;
  const Symbol *global; // null for a local symbol
  uint64_t offset, size;
  uint32_t section_index;
  uint8_t type;
  bool has_lost; // the name means another file's definition
} Label;

typedef VECTOR(Label) LabelList;

// The part of that list that lies in a section.
LabelList labels_in(const InputSection *section);
// The function or variable that holds the offset, or null.
const Label *label_at(const InputSection *section, uint64_t offset);

// One file's definition of a symbol, or reference to it. Lowered objects have none: the bitcode
// that they came from speaks for them.
typedef struct {
  const InputFile *file; // null for none
  uint32_t index;
} Mention;

typedef VECTOR(Mention) MentionList;

static inline const FileSymbol *mentioned(Mention mention) {
  return &mention.file->symbols[mention.index];
}

static inline bool is_definition(Mention mention) {
  return mentioned(mention)->use > USE_WEAK_UNDEFINED;
}

// In the order in which the link took the files. Call it only once the link has them all.
MentionList mentions_of(const Resolver *resolver, const Symbol *symbol);
// The definition that won, or for a COMMON symbol the largest.
Mention winning_mention(MentionList mentions);

// The symbols whose name, mangled or not, matches one of the globs; sorted by name.
SymbolList symbols_matching(const Resolver *resolver, StringList patterns);
bool name_matches(const char *name, StringList patterns);
// Orders pointers to symbols.
int compare_symbol_names(const void *a, const void *b);
