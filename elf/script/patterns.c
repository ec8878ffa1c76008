// Sets of shell wildcard patterns.
//
// Nearly every pattern is a name, or a name and then "*". They hang in a radix tree under their
// literal prefix, so a long mangled section name is decided by its first few bytes, however many
// rules there are. Other patterns hang there too and are tried with fnmatch. Where too many of
// those share a prefix (such as the empty one), the rest go in a second tree under their longest
// literal part, and that tree is walked from every position of the name.
#include "patterns.h"

#include <fnmatch.h>

enum { GLOBS_PER_NODE = 8 };

typedef enum { MATCH_WHOLE, MATCH_PREFIX, MATCH_GLOB } MatchKind;

typedef struct PatternEntry {
  const char *pattern;
  const void *value;
  const struct PatternEntry *next;
} PatternEntry;

typedef struct PatternNode {
  const char *label; // the bytes that lead here from the parent
  uint32_t label_length;
  uint16_t child_count, glob_count;
  char *initials; // the first byte of each child's label
  struct PatternNode **children;
  const PatternEntry *entries[MATCH_GLOB + 1];
} PatternNode;

static const char SPECIAL[] = "*?[\\";

bool has_wildcard(const char *pattern) { return strpbrk(pattern, "*?[") != nullptr; }

bool pattern_matches(const char *pattern, const char *name) {
  return has_wildcard(pattern) ? fnmatch(pattern, name, 0) == 0 : strings_equal(pattern, name);
}

static inline PatternNode **find_child(const PatternNode *node, char initial) {
  for (uint32_t i = 0; i < node->child_count; i++)
    if (node->initials[i] == initial)
      return &node->children[i];
  return nullptr;
}

static void add_child(PatternNode *node, PatternNode *child) {
  const size_t count = node->child_count;
  if ((count & (count - 1)) == 0) { // full, since capacities are powers of two
    const size_t capacity = count ? count * 2 : 1;
    char *initials = NEW_ARRAY(char, capacity);
    PatternNode **children = NEW_ARRAY(PatternNode *, capacity);
    for (size_t i = 0; i < count; i++) {
      initials[i] = node->initials[i];
      children[i] = node->children[i];
    }
    node->initials = initials;
    node->children = children;
  }
  node->initials[count] = child->label[0];
  node->children[node->child_count++] = child;
}

static PatternNode *new_node(const char *label, size_t length) {
  PatternNode *node = NEW(PatternNode);
  node->label = label;
  node->label_length = (uint32_t)length;
  return node;
}

static PatternNode *intern_node(PatternNode **root, const char *key, size_t length) {
  if (!*root)
    *root = new_node("", 0);
  PatternNode *node = *root;
  while (length) {
    PatternNode **slot = find_child(node, *key);
    if (!slot) {
      PatternNode *leaf = new_node(key, length);
      add_child(node, leaf);
      return leaf;
    }
    PatternNode *child = *slot;
    uint32_t shared = 1;
    while (shared < child->label_length && shared < length && child->label[shared] == key[shared])
      shared++;
    if (shared < child->label_length) {
      *slot = new_node(child->label, shared);
      child->label += shared;
      child->label_length -= shared;
      add_child(*slot, child);
    }
    node = *slot;
    key += shared;
    length -= shared;
  }
  return node;
}

// The longest run of plain characters in `rest`, the part of a pattern from its first wildcard.
// Runs between the outermost brackets are passed over, which spares parsing them.
static const char *longest_literal(const char *rest, size_t *longest_length) {
  const char *last_bracket = strrchr(rest, ']');
  const char *longest = nullptr;
  *longest_length = 0;
  while (*rest) {
    rest = *rest == '[' && last_bracket && last_bracket > rest ? last_bracket + 1 : rest + 1;
    const size_t length = strcspn(rest, SPECIAL);
    if (length > *longest_length) {
      longest = rest;
      *longest_length = length;
    }
    rest += length;
  }
  return longest;
}

void pattern_set_add(PatternSet *set, const char *pattern, bool is_literal, const void *value) {
  MatchKind kind = MATCH_WHOLE;
  size_t length = strlen(pattern);
  if (!is_literal && has_wildcard(pattern)) {
    length = strcspn(pattern, SPECIAL);
    kind = strings_equal(pattern + length, "*") ? MATCH_PREFIX : MATCH_GLOB;
  }
  PatternNode *node = intern_node(&set->prefixes, pattern, length);
  if (kind == MATCH_GLOB && node->glob_count < GLOBS_PER_NODE) {
    node->glob_count++;
  } else if (kind == MATCH_GLOB) {
    const char *infix = longest_literal(pattern + length, &length);
    if (infix)
      node = intern_node(&set->infixes, infix, length);
  }
  PatternEntry *entry = NEW(PatternEntry);
  *entry = (PatternEntry){pattern, value, node->entries[kind]};
  node->entries[kind] = entry;
}

// Follows `rest`, a tail of `name`, down from the node.
static void walk(const PatternNode *node, const char *name, const char *rest, PatternVisitor *visit,
                 void *context) {
  for (;;) {
    for (const PatternEntry *entry = node->entries[MATCH_PREFIX]; entry; entry = entry->next)
      visit(context, entry->value);
    for (const PatternEntry *entry = node->entries[MATCH_GLOB]; entry; entry = entry->next)
      if (fnmatch(entry->pattern, name, 0) == 0)
        visit(context, entry->value);
    if (!*rest)
      break;
    PatternNode *const *child = find_child(node, *rest);
    if (!child)
      return;
    node = *child;
    for (uint32_t i = 1; i < node->label_length; i++)
      if (rest[i] != node->label[i])
        return;
    rest += node->label_length;
  }
  for (const PatternEntry *entry = node->entries[MATCH_WHOLE]; entry; entry = entry->next)
    visit(context, entry->value);
}

void pattern_set_match(const PatternSet *set, const char *name, PatternVisitor *visit,
                       void *context) {
  if (set->prefixes)
    walk(set->prefixes, name, name, visit, context);
  if (set->infixes)
    for (const char *rest = name; *rest; rest++)
      walk(set->infixes, name, rest, visit, context);
}
