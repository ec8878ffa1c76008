// The pieces of a section that has SHF_MERGE, for the two ways to merge them.
#pragma once

#include "tenon/sections.h"

typedef struct MergeableSection {
  uint32_t count, entry_size;
  uint32_t *starts;      // of each piece in the input, and then the section's end
  uint32_t *hashes;      // of each piece
  uint32_t *offsets;     // of each piece within its shard or holder; an index until tails merge
  _Atomic bool *is_kept; // null if all are
  struct MergeGroup *group;
  // Only for merge_in_place.c, which has no MergeGroup.
  const InputSection **holders; // of each piece: the section that has its bytes
  uint8_t *contents;            // the pieces that this section holds
} MergeableSection;
