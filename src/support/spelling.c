// Edit distance, for suggesting what a misspelt name meant. Swapping two neighbours is one edit.

#include "tenon/support/diagnostics.h"

size_t edit_distance(const char *a, const char *b, size_t limit) {
  while (*a && *a == *b) {
    a++;
    b++;
  }
  if (!*a || !*b)
    return MIN(strlen(a) + strlen(b), limit + 1);
  if (limit == 0)
    return 1;
  // Limits are small, so trying each edit in turn beats filling a table.
  size_t best = edit_distance(a + 1, b + 1, limit - 1);
  const size_t deleted = edit_distance(a + 1, b, limit - 1);
  const size_t inserted = edit_distance(a, b + 1, limit - 1);
  best = MIN(best, MIN(deleted, inserted));
  if (a[0] == b[1] && a[1] == b[0]) {
    const size_t swapped = edit_distance(a + 2, b + 2, limit - 1);
    best = MIN(best, swapped);
  }
  return best + 1;
}
