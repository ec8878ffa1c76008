// Filling each run in turn would move every later border when one item grows, and so miss the cache
// everywhere. Instead a stretch that is too heavy splits at the border of highest priority near its
// middle. That choice changes only if the edit pushes the border out of the middle.

#include "borders.h"

typedef struct {
  Item *items;
  const uint64_t *weight_before;
  uint64_t limit;
  uint32_t run_count;
} Division;

static size_t choose_border(const Division *division, size_t start, size_t end) {
  const uint64_t base = division->weight_before[start];
  const uint64_t total = division->weight_before[end] - base;
  size_t best = 0, nearest = start + 1;
  for (size_t border = start + 1; border < end; border++) {
    const uint64_t before = division->weight_before[border] - base;
    if (before <= total / 2)
      nearest = border;
    if (before >= total / 4 && before <= total - total / 4 &&
        (!best || division->items[border].priority > division->items[best].priority))
      best = border;
  }
  return best ? best : nearest;
}

static void divide(Division *division, size_t start, size_t end) {
  if (end - start > 1 &&
      division->weight_before[end] - division->weight_before[start] > division->limit) {
    const size_t border = choose_border(division, start, end);
    divide(division, start, border);
    divide(division, border, end);
    return;
  }
  for (size_t i = start; i < end; i++) {
    division->run_count += i > start && division->items[i].group != division->items[i - 1].group;
    division->items[i].run = division->run_count;
  }
  division->run_count++;
}

uint64_t stable_limit(uint64_t total, uint64_t count, uint64_t least) {
  while (least * count < total)
    least *= 2;
  return least;
}

uint32_t divide_into_runs(ItemList items, uint64_t limit) {
  uint64_t *weight_before = NEW_ARRAY(uint64_t, items.count + 1);
  for (size_t i = 0; i < items.count; i++)
    weight_before[i + 1] = weight_before[i] + MAX(items.items[i].weight, 1);
  Division division = {items.items, weight_before, limit, 0};
  if (items.count)
    divide(&division, 0, items.count);
  return division.run_count;
}
