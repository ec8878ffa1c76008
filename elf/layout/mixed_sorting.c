// Orders the sections of a rule whose patterns do not all sort alike, as in *(.text SORT(.text.*)).
//
// GNU ld inserts each match into an unbalanced binary search tree: an unsorted one at the far
// right, and a sorted one by the order of its own pattern. The tree also holds the sections that
// earlier rules took or that were garbage-collected, and a section once for each pattern that it
// matches. All of those affect the order, so they are sorted here too.
#include "mixed_sorting.h"
#include "script/matching.h"

// Insertion into the tree takes quadratic time.
enum { MAX_TREE_SIZE = 4096, ORDER_COUNT = SORT_KEY_COUNT * SORT_KEY_COUNT * 2 };

// Below ORDER_COUNT, and 0 for unsorted.
static size_t get_order_id(const SortOrder *order) {
  if (order->keys[0] <= SORT_NEVER)
    return 0;
  return (order->keys[0] * SORT_KEY_COUNT + order->keys[1]) * 2 + order->is_reversed;
}

bool has_mixed_sorting(const InputRule *rule) {
  for (const SectionPattern *pattern = rule->patterns; pattern; pattern = pattern->next)
    if (get_order_id(&pattern->order) != get_order_id(&rule->patterns->order))
      return true;
  return false;
}

bool layout_needs_dead_sections(const Layout *layout) { return layout->state->has_mixed_rule; }

SortItemList *list_mixed_matches(const LayoutState *state, InputSectionList sections) {
  if (!state->has_mixed_rule)
    return nullptr;
  SortItemList *matches = NEW_ARRAY(SortItemList, state->script->rules.count);
  FOR_EACH (section, &sections) {
    SectionQuery query = {
        .file = section_origin(*section), .name = (*section)->name, .ignores_flags = true};
    for (const SectionPattern *pattern; (pattern = match_next_pattern(state->script, &query));) {
      const InputRule *rule = pattern->rule;
      SortItemList *list = &matches[rule->id];
      const SortItem item = {*section, &pattern->order, 0, (uint32_t)list->count, rule->file_order};
      if (state->rules[rule->id].is_mixed && state->rules[rule->id].run.count > 1)
        vector_push(list, item);
    }
  }
  return matches;
}

static bool has_several_sort_orders(const SortItemList *items) {
  size_t seen_id = 0;
  FOR_EACH (item, items) {
    const size_t id = get_order_id(item->order);
    if (id && seen_id && id != seen_id)
      return true;
    seen_id = id ? id : seen_id;
  }
  return false;
}

// A node's rank is its position in an in-order traversal.
static void rank_by_tree(SortItemList *items) {
  typedef struct {
    uint32_t children[2]; // indices into `items`; 0, the root's, for none
  } TreeNode;
  TreeNode *nodes = NEW_ARRAY(TreeNode, items->count);
  for (uint32_t i = 1; i < items->count; i++) {
    SortItem *item = &items->items[i];
    uint32_t node = 0;
    uint32_t *link;
    do {
      const SortItem *parent = &items->items[node];
      const bool is_right = compare_in_order(item->section, parent->section, item) >= 0;
      item->rank = parent->rank + is_right;
      link = &nodes[node].children[is_right];
    } while ((node = *link));
    *link = i;
    for (uint32_t j = 0; j < i; j++)
      items->items[j].rank += items->items[j].rank >= item->rank;
  }
}

// With one sort order, each left subtree of the tree's rightmost path is simply sorted. So a rank
// need only say before which node of that path an item goes, which a binary search finds.
static void rank_by_rightmost_path(SortItemList *items) {
  InputSectionList path = {};
  InputSectionList prefix_maxima[ORDER_COUNT] = {}; // of `path`, in each order
  FOR_EACH (item, items) {
    InputSectionList *maxima = &prefix_maxima[get_order_id(item->order)];
    for (size_t i = maxima->count; i < path.count; i++) {
      const bool is_new = !i || compare_in_order(path.items[i], maxima->items[i - 1], item) > 0;
      vector_push(maxima, is_new ? path.items[i] : maxima->items[i - 1]);
    }
    size_t low = 0;
    for (size_t high = path.count; low < high;) {
      const size_t middle = (low + high) / 2;
      if (compare_in_order(item->section, maxima->items[middle], item) < 0)
        high = middle;
      else
        low = middle + 1;
    }
    item->rank = 2 * low + (low == path.count);
    if (low == path.count)
      vector_push(&path, item->section);
  }
  vector_free(&path);
  for (size_t i = 0; i < ORDER_COUNT; i++)
    vector_free(&prefix_maxima[i]);
}

void sort_mixed_rule(SortItemList *matches, InputSection **members, size_t member_count) {
  if (matches->count <= MAX_TREE_SIZE && has_several_sort_orders(matches))
    rank_by_tree(matches);
  else
    rank_by_rightmost_path(matches);
  vector_sort(matches, compare_sort_items);
  InputSection **keys = NEW_ARRAY(InputSection *, member_count);
  Map unplaced = {};
  for (size_t i = 0; i < member_count; i++) {
    keys[i] = members[i];
    *map_slot(&unplaced, (const void *)&keys[i], sizeof keys[i]) = keys[i];
  }
  FOR_EACH (item, matches) {
    const void *key = (const void *)&item->section;
    if (map_find(&unplaced, key, sizeof item->section)) {
      *map_slot(&unplaced, key, sizeof item->section) = nullptr;
      *members++ = item->section;
    }
  }
  vector_free(matches);
}
