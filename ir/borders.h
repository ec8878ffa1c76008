// Divides a sequence into runs of bounded weight, in a way that an edit rarely changes.
#pragma once

#include "tenon/support/vector.h"

typedef struct {
  uint64_t weight;
  uint64_t
      priority;   // of a border just before this item; a hash of something that edits leave alone
  uint32_t group; // a run has items of one group
  uint32_t run;   // the result
} Item;

typedef VECTOR(Item) ItemList;

// A limit of at least total / count. It doubles from `least`, so that edits rarely change it.
uint64_t stable_limit(uint64_t total, uint64_t count, uint64_t least);
// Returns the number of runs. Only a run of one item can weigh more than the limit.
uint32_t divide_into_runs(ItemList items, uint64_t limit);
