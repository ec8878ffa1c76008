// Adds thunks and patches to output sections that are already built.
#include "state.h"

typedef struct {
  const Insertion *insertion;
  size_t index; // among those given, which orders the ones at one place
} Entry;

typedef struct {
  const Entry *entries; // of one output section, by their neighbours' offsets
  size_t count;
  InputSectionList members;
} Merge;

static int compare_entries(const void *first, const void *second) {
  const Entry *a = first;
  const Entry *b = second;
  const InputSection *x = a->insertion->neighbour;
  const InputSection *y = b->insertion->neighbour;
  if (x->output != y->output)
    return COMPARE(x->output->rule->order, y->output->rule->order);
  return x->offset != y->offset ? COMPARE(x->offset, y->offset) : COMPARE(a->index, b->index);
}

// Empty sections share offsets, so each entry at the member's offset has to be looked at.
static void add_beside(Merge *merge, const InputSection *member, bool is_before) {
  for (size_t i = 0;
       i < merge->count && merge->entries[i].insertion->neighbour->offset == member->offset; i++) {
    const Insertion *insertion = merge->entries[i].insertion;
    if (insertion->neighbour != member || insertion->is_before != is_before)
      continue;
    InputSection *section = insertion->section;
    section->output = member->output;
    section->rule = member->rule;
    section->offset = member->offset + (is_before ? 0 : member->size);
    OutputRule *output = member->output->rule;
    output->member_alignment = MAX(output->member_alignment, section_alignment(section));
    vector_push(&merge->members, section);
  }
}

static void merge_run(void *context, const InputRule *, Run *run, InputSection **members) {
  Merge *merge = context;
  const size_t start = merge->members.count;
  for (size_t i = 0; i < run->count; i++) {
    while (merge->count && merge->entries->insertion->neighbour->offset < members[i]->offset) {
      merge->entries++;
      merge->count--;
    }
    add_beside(merge, members[i], true);
    vector_push(&merge->members, members[i]);
    add_beside(merge, members[i], false);
  }
  run->count = merge->members.count - start;
}

void layout_insert(Layout *layout, const Insertion *insertions, size_t count) {
  layout->state->has_insertions |= count > 0;
  VECTOR(Entry) entries = {};
  for (size_t i = 0; i < count; i++)
    vector_push(&entries, (Entry){&insertions[i], i});
  vector_sort(&entries, compare_entries);
  for (size_t first = 0, end = 0; first < count; first = end) {
    OutputSection *output = entries.items[first].insertion->neighbour->output;
    while (end < count && entries.items[end].insertion->neighbour->output == output)
      end++;
    Merge merge = {.entries = &entries.items[first], .count = end - first};
    merge.members.capacity = output->members.count + merge.count;
    merge.members.items = NEW_ARRAY(InputSection *, merge.members.capacity);
    visit_runs(layout->state, output->rule, merge_run, &merge);
    output->members = merge.members;
  }
  vector_free(&entries);
}
