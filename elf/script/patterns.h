// Sets of shell wildcard patterns, arranged so that a name meets only those that could match it.
#pragma once

#include "tenon/support/memory.h"

// A zeroed set is empty.
typedef struct {
  struct PatternNode *prefixes, *infixes;
} PatternSet;

typedef void PatternVisitor(void *context, const void *value);

bool has_wildcard(const char *pattern);
bool pattern_matches(const char *pattern, const char *name);

// The set keeps the pattern's address. A literal pattern matches only itself.
void pattern_set_add(PatternSet *set, const char *pattern, bool is_literal, const void *value);

// Calls `visit` with the value of each pattern that matches, at least once. Thread-safe.
void pattern_set_match(const PatternSet *set, const char *name, PatternVisitor *visit,
                       void *context);
