// Merging strings and constants into GNU ld's layout.
//
// merge.c orders pieces by their hashes, which is fast and gives other addresses than GNU ld's to
// everything that follows. Under a user's script the allocated sections are merged here instead:
// a piece stays in the first input section that has it, unless it is the suffix of another string.
// Sections merge across the rules of an output section, and --gc-sections keeps every piece of a
// live section.
#include "passes/merge_in_place.h"

#include "passes/mergeable_section.h"
#include "passes/tail_merge.h"
#include "script/syntax.h"
#include "tenon/support/diagnostics.h"

typedef struct {
  InputSectionList members;       // in input order
  VECTOR(UniquePiece) pieces;     // in order of first occurrence; offsets are within the owner
  InputSectionList owners;        // of each piece: the member in which it first occurs
  uint64_t alignment, entry_size; // of each piece
  bool has_strings, is_padded;    // the second: each member's size is a multiple of `alignment`
} InPlaceGroup;

enum : uint32_t { PADDING_PIECE = UINT32_MAX };

bool is_merged_in_place(const ElfLink *link, const InputSection *section) {
  return link->script->replaces_default && section->flags & SHF_ALLOC;
}

bool can_merge_in_place(const InputSection *section, uint64_t entry_size) {
  const uint64_t alignment = section_alignment(section);
  return entry_size % alignment == 0 ||
         (section->flags & SHF_STRINGS && alignment % entry_size == 0);
}

// LTO's sections count as those of the files that they came from.
static int compare_input_order(const void *left, const void *right) {
  const InputSection *a = *(InputSection *const *)left, *b = *(InputSection *const *)right;
  const uint64_t file_a = file_order(section_origin(a)), file_b = file_order(section_origin(b));
  if (file_a != file_b)
    return COMPARE(file_a, file_b);
  return a->file != b->file ? COMPARE(a->file->input->id, b->file->input->id)
                            : COMPARE(a->index, b->index);
}

// Leaves in MergeableSection.offsets the index of each piece in `group->pieces`.
static void find_unique_pieces(InPlaceGroup *group) {
  Map first_occurrences = {};
  FOR_EACH (member, &group->members) {
    const MergeableSection *mergeable = (*member)->mergeable;
    for (uint32_t i = 0; i < mergeable->count; i++) {
      const uint32_t start = mergeable->starts[i], size = mergeable->starts[i + 1] - start;
      uint32_t *index = &mergeable->offsets[i];
      if (group->has_strings && size == group->entry_size && start % group->alignment) {
        *index = PADDING_PIECE;
        continue;
      }
      void **first = map_slot(&first_occurrences, (*member)->data + start, size);
      if (!*first) {
        *first = index;
        *index = (uint32_t)group->pieces.count;
        vector_push(&group->pieces, (UniquePiece){(*member)->data + start, size, 0});
        vector_push(&group->owners, *member);
      }
      *index = *(const uint32_t *)*first;
    }
  }
}

// `holders` is as from find_suffix_holders, or null for constants.
static void lay_out_pieces(InPlaceGroup *group, const uint32_t *holders) {
  UniquePiece *pieces = group->pieces.items;
  InputSection **owners = group->owners.items;
  const size_t count = group->pieces.count;
  FOR_EACH (member, &group->members)
    (*member)->size = 0;
  for (size_t i = 0; i < count; i++) {
    if (holders && holders[i] != i)
      continue;
    const uint64_t offset = align_up(owners[i]->size, group->alignment);
    owners[i]->size = offset + pieces[i].size;
    if (owners[i]->size >> 32)
      report_fatal("%s: too much to merge: the limit for one section is 4 GiB", owners[i]->name);
    pieces[i].offset = (uint32_t)offset;
  }
  if (group->is_padded)
    owners[count - 1]->size = align_up(owners[count - 1]->size, group->alignment);
  FOR_EACH (member, &group->members) {
    (*member)->mergeable->contents = NEW_ARRAY(uint8_t, (*member)->size);
    if (!(*member)->size)
      (*member)->alignment_log2 = 0;
  }
  for (size_t i = 0; i < count; i++) {
    const size_t holder = holders ? holders[i] : i;
    if (holder == i)
      memcpy(owners[i]->mergeable->contents + pieces[i].offset, pieces[i].data, pieces[i].size);
    owners[i] = owners[holder];
    pieces[i].offset = pieces[holder].offset + (pieces[holder].size - pieces[i].size);
  }
}

static void resolve_pieces(const InPlaceGroup *group, const MergeableSection *mergeable) {
  uint32_t terminator_offset = 0; // of the last string
  for (uint32_t i = 0; i < mergeable->count; i++) {
    const uint32_t index = mergeable->offsets[i];
    if (index == PADDING_PIECE) {
      mergeable->holders[i] = mergeable->holders[i - 1];
      mergeable->offsets[i] = terminator_offset;
      continue;
    }
    const UniquePiece *piece = &group->pieces.items[index];
    mergeable->holders[i] = group->owners.items[index];
    mergeable->offsets[i] = piece->offset;
    terminator_offset = piece->offset + piece->size - mergeable->entry_size;
  }
}

static void merge_group(InPlaceGroup *group) {
  vector_sort(&group->members, compare_input_order);
  find_unique_pieces(group);
  lay_out_pieces(group, group->has_strings ? find_suffix_holders(
                                                 group->pieces.items, (uint32_t)group->pieces.count,
                                                 (uint32_t)group->entry_size, group->alignment)
                                           : nullptr);
  FOR_EACH (member, &group->members)
    resolve_pieces(group, (*member)->mergeable);
  vector_free(&group->members);
  vector_free(&group->pieces);
  vector_free(&group->owners);
}

void merge_in_place(InputSectionList sections) {
  Map groups_by_key = {};
  VECTOR(InPlaceGroup *) groups = {};
  FOR_EACH (item, &sections) {
    InputSection *section = *item;
    const uint64_t alignment = section_alignment(section);
    const uint64_t key[] = {(uintptr_t)section->output, alignment, section->mergeable->entry_size,
                            section->flags & SHF_STRINGS};
    InPlaceGroup *group = map_find(&groups_by_key, key, sizeof key);
    if (!group) {
      group = NEW(InPlaceGroup);
      *group = (InPlaceGroup){.alignment = alignment,
                              .entry_size = section->mergeable->entry_size,
                              .has_strings = section->flags & SHF_STRINGS,
                              .is_padded = true};
      *map_slot(&groups_by_key, copy_string((const char *)key, sizeof key), sizeof key) = group;
      vector_push(&groups, group);
    }
    group->is_padded &= section->size % alignment == 0;
    vector_push(&group->members, section);
  }
  FOR_EACH (group, &groups)
    merge_group(*group);
  vector_free(&groups);
}
