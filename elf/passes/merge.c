// Merging strings and constants.
//
// Sections that one script rule takes, and that agree in entry size and alignment, form a group;
// its first section holds the result. A piece's hash picks one of a fixed number of shards, each
// filled by one thread in input order, so the output does not depend on the thread count.
// At -O2 a group of strings is then rebuilt as one shard, without the suffixes of other strings.

#include "passes/merge.h"
#include "passes/merge_in_place.h"
#include "passes/mergeable_section.h"
#include "passes/tail_merge.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/map.h"
#include "tenon/support/parallel.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { SHARD_BITS = 5, SHARD_COUNT = 1 << SHARD_BITS, PARALLEL_PIECES = 1 << 13, BATCH = 128 };

typedef struct {
  uint32_t hash, number; // 1 + an index into `pieces`
} ShardSlot;

typedef struct {
  VECTOR(UniquePiece) pieces; // their offsets are within the shard
  ShardSlot *slots;
  size_t capacity;
  uint64_t start, size;
} Shard;

typedef struct MergeGroup {
  InputSectionList members;
  size_t piece_count;
  bool merges_tails;
  Shard shards[SHARD_COUNT];
} MergeGroup;

static unsigned shard_of(uint32_t hash) { return hash >> (32 - SHARD_BITS); }

// The end of the string at `start`, past its terminator; 0 if it has none.
static size_t string_end(const InputSection *section, size_t start, size_t width) {
  const uint8_t *data = section->data;
  if (width == 1) {
    const uint8_t *zero = memchr(data + start, 0, section->size - start);
    return zero ? (size_t)(zero - data) + 1 : 0;
  }
  for (size_t at = start; at < section->size; at += width)
    if (!data[at] && memcmp(data + at, data + at + 1, width - 1) == 0)
      return at + width;
  return 0;
}

const char *split_mergeable_section(const ElfLink *link, InputSection *section) {
  const uint64_t width = section->index ? section->file->headers[section->index].entry_size : 1;
  if (!width || !section->size || section->size % width || section->size >> 32 ||
      section->relocation_count || section->flags & (SHF_WRITE | SHF_EXECINSTR))
    return nullptr;
  const bool is_in_place = is_merged_in_place(link, section);
  if (is_in_place && !can_merge_in_place(section, width))
    return nullptr;
  static thread_local VECTOR(uint32_t) starts, hashes;
  starts.count = hashes.count = 0;
  for (size_t start = 0, end; start < section->size; start = end) {
    end = section->flags & SHF_STRINGS ? string_end(section, start, width) : start + width;
    if (!end)
      return "its last string has no terminator";
    vector_push(&starts, (uint32_t)start);
    vector_push(&hashes, (uint32_t)XXH3_64bits(section->data + start, end - start));
  }
  vector_push(&starts, (uint32_t)section->size);

  MergeableSection *mergeable = section->mergeable = NEW(MergeableSection);
  const size_t count = mergeable->count = (uint32_t)hashes.count;
  section->kind = SECTION_MERGEABLE;
  mergeable->entry_size = (uint32_t)width;
  mergeable->starts = NEW_ARRAY(uint32_t, 3 * count + 1);
  mergeable->hashes = mergeable->starts + count + 1;
  mergeable->offsets = mergeable->hashes + count;
  memcpy(mergeable->starts, starts.items, starts.count * sizeof(uint32_t));
  memcpy(mergeable->hashes, hashes.items, count * sizeof(uint32_t));
  if (is_in_place)
    mergeable->holders = NEW_ARRAY(const InputSection *, count);
  else if (link->options->gc_sections && section->flags & SHF_ALLOC)
    mergeable->is_kept = NEW_ARRAY(_Atomic bool, count);
  return nullptr;
}

// An offset past the end belongs to the last piece.
static uint32_t find_piece(const MergeableSection *mergeable, uint64_t offset) {
  // Debug information mostly refers to its strings in order.
  static thread_local uint32_t latest;
  const uint32_t *starts = mergeable->starts;
  if (latest + 1 < mergeable->count && starts[latest + 1] == offset)
    return ++latest;
  uint32_t first = 0;
  for (uint32_t left = mergeable->count; left > 1; left -= left / 2)
    first += starts[first + left / 2] <= offset ? left / 2 : 0;
  return latest = first;
}

static bool is_kept(const MergeableSection *mergeable, uint32_t piece) {
  return !mergeable->is_kept ||
         atomic_load_explicit(&mergeable->is_kept[piece], memory_order_relaxed);
}

void mark_piece(const InputSection *section, uint64_t offset) {
  const MergeableSection *mergeable = section->mergeable;
  if (mergeable->is_kept)
    atomic_store_explicit(&mergeable->is_kept[find_piece(mergeable, offset)], true,
                          memory_order_relaxed);
}

void mark_all_pieces(const InputSection *section) {
  const MergeableSection *mergeable = section->mergeable;
  for (uint32_t i = 0; mergeable->is_kept && i < mergeable->count; i++)
    atomic_store_explicit(&mergeable->is_kept[i], true, memory_order_relaxed);
}

bool is_piece_live(const InputSection *section, uint64_t offset) {
  return !section->mergeable->is_kept ||
         is_kept(section->mergeable, find_piece(section->mergeable, offset));
}

uint64_t merged_address(const InputSection *section, uint64_t offset) {
  const MergeableSection *mergeable = section->mergeable;
  const MergeGroup *group = mergeable->group;
  const uint32_t piece = find_piece(mergeable, offset);
  if (!group || !is_kept(mergeable, piece)) {
    const InputSection *holder = mergeable->holders ? mergeable->holders[piece] : nullptr;
    return holder ? section_address(holder) + mergeable->offsets[piece] +
                        (offset - mergeable->starts[piece])
                  : 0;
  }
  return section_address(group->members.items[0]) +
         group->shards[shard_of(mergeable->hashes[piece])].start + mergeable->offsets[piece] +
         (offset - mergeable->starts[piece]);
}

static void grow_shard(Shard *shard) {
  const size_t capacity = MAX(shard->capacity * 4, 32);
  ShardSlot *slots = heap_resize(nullptr, capacity, sizeof *slots);
  memset(slots, 0, capacity * sizeof *slots);
  for (size_t old = 0; old < shard->capacity; old++) {
    if (!shard->slots[old].number)
      continue;
    size_t i = shard->slots[old].hash;
    while (slots[i & (capacity - 1)].number)
      i++;
    slots[i & (capacity - 1)] = shard->slots[old];
  }
  free(shard->slots);
  shard->slots = slots;
  shard->capacity = capacity;
}

// Returns the piece's index in the shard.
static uint32_t add_piece(Shard *shard, const InputSection *section, uint32_t piece) {
  const MergeableSection *mergeable = section->mergeable;
  const uint8_t *data = section->data + mergeable->starts[piece];
  const uint32_t size = mergeable->starts[piece + 1] - mergeable->starts[piece];
  const uint32_t hash = mergeable->hashes[piece];
  if (shard->pieces.count * 2 >= shard->capacity)
    grow_shard(shard);
  for (size_t i = hash;; i++) {
    ShardSlot *slot = &shard->slots[i & (shard->capacity - 1)];
    if (!slot->number) {
      const uint64_t offset = align_up(shard->size, section_alignment(section));
      shard->size = offset + size;
      if (shard->size >> 32)
        report_fatal("%s: too much to merge: the limit is %d GiB", section->name, 4 * SHARD_COUNT);
      vector_push(&shard->pieces, (UniquePiece){data, size, (uint32_t)offset});
      *slot = (ShardSlot){hash, (uint32_t)shard->pieces.count};
      return slot->number - 1;
    }
    const UniquePiece *known = &shard->pieces.items[slot->number - 1];
    if (slot->hash == hash && known->size == size && memcmp(known->data, data, size) == 0)
      return slot->number - 1;
  }
}

typedef struct {
  MergeGroup *group;
  unsigned first_shard, end_shard;
} MergeTask;

// Fetches each piece and its slot, then the piece that the slot names, then that one's bytes.
static void prefetch_pieces(const Shard *shards, const InputSection *section, const uint32_t *own,
                            uint32_t count) {
  enum { MOST_BYTES = 512 };
  const MergeableSection *mergeable = section->mergeable;
  const ShardSlot *slots[BATCH];
  const UniquePiece *twins[BATCH];
  static const ShardSlot no_slot;
  for (uint32_t i = 0; i < count; i++) {
    const uint32_t hash = mergeable->hashes[own[i]], *start = &mergeable->starts[own[i]];
    const Shard *shard = &shards[shard_of(hash)];
    slots[i] = shard->capacity ? &shard->slots[hash & (shard->capacity - 1)] : &no_slot;
    prefetch(slots[i]);
    prefetch_bytes(section->data + start[0], MIN(start[1] - start[0], MOST_BYTES));
  }
  uint32_t twin_count = 0;
  for (uint32_t i = 0; i < count; i++) {
    const uint32_t hash = mergeable->hashes[own[i]];
    if (slots[i]->hash == hash && slots[i]->number)
      prefetch(twins[twin_count++] = &shards[shard_of(hash)].pieces.items[slots[i]->number - 1]);
  }
  for (uint32_t i = 0; i < twin_count; i++)
    prefetch_bytes(twins[i]->data, MIN(twins[i]->size, MOST_BYTES));
}

static void fill_shards(void *context, size_t index) {
  const MergeTask task = ((const MergeTask *)context)[index];
  Shard *shards = task.group->shards;
  const bool merges_tails = task.group->merges_tails;
  FOR_EACH (member, &task.group->members) {
    const MergeableSection *mergeable = (*member)->mergeable;
    for (uint32_t first = 0; first < mergeable->count; first += BATCH) {
      // Picking this task's pieces first keeps the loop below free of unpredictable branches.
      uint32_t own[BATCH], count = 0;
      for (uint32_t piece = first; piece < MIN(first + BATCH, mergeable->count); piece++) {
        own[count] = piece;
        const unsigned shard = shard_of(mergeable->hashes[piece]);
        count += (uint32_t)(shard - task.first_shard < task.end_shard - task.first_shard) &
                 (uint32_t)is_kept(mergeable, piece);
      }
      prefetch_pieces(shards, *member, own, count);
      for (uint32_t i = 0; i < count; i++) {
        Shard *shard = &shards[shard_of(mergeable->hashes[own[i]])];
        const uint32_t number = add_piece(shard, *member, own[i]);
        mergeable->offsets[own[i]] = merges_tails ? number : shard->pieces.items[number].offset;
      }
    }
  }
  for (unsigned i = task.first_shard; i < task.end_shard; i++)
    free(shards[i].slots);
}

typedef VECTOR(MergeGroup *) MergeGroupList;

static void join_group(Map *groups_by_key, MergeGroupList *groups, InputSection *section) {
  const struct {
    const OutputSection *output;
    uint32_t rule, entry_size, alignment_log2, has_strings;
  } key = {section->output, section->rule, section->mergeable->entry_size, section->alignment_log2,
           section->flags & SHF_STRINGS};
  MergeGroup *group = map_find(groups_by_key, &key, sizeof key);
  if (!group) {
    group = NEW(MergeGroup);
    *map_slot(groups_by_key, copy_string((const char *)&key, sizeof key), sizeof key) = group;
    vector_push(groups, group);
  }
  vector_push(&group->members, section);
  group->piece_count += section->mergeable->count;
  section->mergeable->group = group;
  section->size = 0;
}

static void place_shards(MergeGroup *group) {
  InputSection *holder = group->members.items[0];
  for (Shard *shard = group->shards; shard != group->shards + SHARD_COUNT; shard++) {
    shard->start = shard->size ? align_up(holder->size, section_alignment(holder)) : holder->size;
    holder->size = shard->start + shard->size;
  }
}

typedef struct {
  InputSection **members;
  VECTOR(UniquePiece) strings;
  size_t first_strings[SHARD_COUNT]; // of each shard
} TailMerger;

static void assign_tail_merged_offsets(void *context, size_t index) {
  const TailMerger *merger = context;
  const MergeableSection *mergeable = merger->members[index]->mergeable;
  for (uint32_t i = 0; i < mergeable->count; i++) {
    const size_t first = merger->first_strings[shard_of(mergeable->hashes[i])];
    if (is_kept(mergeable, i))
      mergeable->offsets[i] = merger->strings.items[first + mergeable->offsets[i]].offset;
  }
}

static void merge_tails(MergeGroup *group) {
  InputSection *section = group->members.items[0];
  TailMerger merger = {.members = group->members.items};
  for (size_t i = 0; i < SHARD_COUNT; i++) {
    Shard *shard = &group->shards[i];
    merger.first_strings[i] = merger.strings.count;
    vector_append(&merger.strings, shard->pieces.items, shard->pieces.count);
    vector_free(&shard->pieces);
    shard->size = 0;
  }
  UniquePiece *strings = merger.strings.items;
  const uint32_t count = (uint32_t)merger.strings.count;
  const uint32_t *holders = find_suffix_holders(strings, count, section->mergeable->entry_size,
                                                section_alignment(section));
  for (uint32_t i = 0; i < count; i++) {
    if (holders[i] != i)
      continue;
    const uint64_t offset = align_up(section->size, section_alignment(section));
    section->size = group->shards->size = offset + strings[i].size;
    if (section->size >> 32)
      report_fatal("%s: the limit for tail merging is 4 GiB; link with -O1", section->name);
    strings[i].offset = (uint32_t)offset;
    vector_push(&group->shards->pieces, strings[i]);
  }
  for (uint32_t i = 0; i < count; i++)
    strings[i].offset = strings[holders[i]].offset + (strings[holders[i]].size - strings[i].size);
  parallel_for(group->members.count, assign_tail_merged_offsets, &merger);
  vector_free(&merger.strings);
}

void merge_pieces(const Options *options, InputSectionList sections) {
  Map groups_by_key = {};
  MergeGroupList groups = {};
  InputSectionList in_place = {};
  FOR_EACH (section, &sections) {
    if ((*section)->mergeable->holders)
      vector_push(&in_place, *section);
    else
      join_group(&groups_by_key, &groups, *section);
  }
  merge_in_place(in_place);
  vector_free(&in_place);

  VECTOR(MergeTask) tasks = {};
  FOR_EACH (group, &groups) {
    (*group)->merges_tails =
        options->optimization_level >= 2 && (*group)->members.items[0]->flags & SHF_STRINGS;
    const unsigned count =
        (*group)->piece_count < PARALLEL_PIECES ? 1 : MIN(parallel_thread_count(), SHARD_COUNT);
    for (unsigned i = 0; i < count; i++)
      vector_push(&tasks,
                  (MergeTask){*group, SHARD_COUNT * i / count, SHARD_COUNT * (i + 1) / count});
  }
  parallel_for(tasks.count, fill_shards, tasks.items);
  FOR_EACH (group, &groups) {
    ((*group)->merges_tails ? merge_tails : place_shards)(*group);
    for (size_t i = 1; i < (*group)->members.count; i++)
      (*group)->members.items[i]->alignment_log2 = 0;
  }
}

void write_merged(const InputSection *holder, uint64_t from, uint64_t to, uint8_t *buffer) {
  if (holder->mergeable->holders) {
    copy_overlap(buffer, from, to, (Bytes){holder->mergeable->contents, holder->size}, 0);
    return;
  }
  const Shard *shards = holder->mergeable->group->shards;
  for (const Shard *shard = shards; shard != shards + SHARD_COUNT; shard++) {
    if (!shard->size || shard->start + shard->size <= from)
      continue;
    const UniquePiece *piece = shard->pieces.items, *end = piece + shard->pieces.count;
    for (size_t left = shard->pieces.count; left > 1; left -= left / 2)
      piece += shard->start + piece[left / 2].offset <= from ? left / 2 : 0;
    for (; piece != end && shard->start + piece->offset < to; piece++) {
      if (end - piece > 8)
        prefetch(piece[8].data);
      copy_overlap(buffer, from, to, (Bytes){piece->data, piece->size},
                   shard->start + piece->offset);
    }
  }
}
