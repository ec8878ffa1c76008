// Finds the input section description that takes a section.
#pragma once

#include "syntax.h"

typedef struct {
  const InputFile *file;
  const char *name;
  uint64_t flags;
  bool ignores_flags;     // INPUT_SECTION_FLAGS always holds
  bool only_discards;     // the section must stay on its own, so no other rule can take it
  uint32_t after_rule;    // this rule and those before it are passed over
  uint32_t first_pattern; // in the rule after `after_rule`, the patterns before this index are too
} SectionQuery;

typedef struct {
  const SectionPattern *pattern; // of the first rule that matches; null if none does
  bool is_kept;                  // by any rule that matches, not only the first
} SectionMatch;

// Thread-safe, and fastest when the sections of a file come one after another.
SectionMatch match_section(const Script *script, const SectionQuery *query);

// Returns the first pattern that matches, or null, and advances `query` past it.
const SectionPattern *match_next_pattern(const Script *script, SectionQuery *query);

// Whether --unique=PATTERN matches the section `name`, which no rule can then take.
bool is_unique_section_name(const Script *script, const char *name);

// Reports each file pattern without wildcards that names no file, and matches none of these either.
void check_unfound_files(const Script *script, InputFileList files);
