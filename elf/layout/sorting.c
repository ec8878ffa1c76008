// Orders the sections that one rule took. They arrive in input order, and every sort is stable.
// The script's SORT keywords come first, then --sort-common, the call graph,
// --symbol-ordering-file, and lastly SHF_LINK_ORDER, which ties a section's place to that of the
// section it describes.
#include "sorting.h"
#include "mixed_sorting.h"
#include "state.h"
#include "tenon/elf.h"
#include "tenon/support/files.h"

#include <ctype.h>

typedef struct {
  const LayoutState *state;
  SortItemList items;
  SortItemList *mixed_matches; // by InputRule.id
  Map ranks; // from a section's address to the first line of the ordering file that names it
  Map call_graph_ranks; // likewise, to its index in SpecialSections.call_graph_order
} Sorter;

// The number that ends a name such as .init_array.101, or -1. .ctors and .dtors count downwards.
static long init_priority(const char *name) {
  const char *dot = strrchr(name, '.');
  char *end = nullptr;
  if (!dot || !isdigit((unsigned char)dot[1]))
    return -1;
  const long priority = strtol(dot + 1, &end, 10);
  const bool is_old = dot == name + strlen(".ctors") &&
                      (starts_with(name, ".ctors") || starts_with(name, ".dtors"));
  return *end ? -1 : is_old ? 65535 - priority : priority;
}

static int compare_by_key(const InputSection *a, const InputSection *b, SortKey key) {
  if (key == SORT_ALIGNMENT)
    return COMPARE(b->alignment_log2, a->alignment_log2);
  if (key == SORT_PRIORITY) {
    const long first = init_priority(a->name);
    const long second = init_priority(b->name);
    if (first != second && first >= 0 && second >= 0)
      return COMPARE(first, second);
  }
  return key == SORT_NAME || key == SORT_PRIORITY ? strcmp(a->name, b->name) : 0;
}

static int compare_files(const InputFile *a, const InputFile *b) {
  const int order = strcmp(a->path ? a->path : "", b->path ? b->path : "");
  return order ? order : strcmp(a->member ? a->member : "", b->member ? b->member : "");
}

int compare_in_order(const InputSection *a, const InputSection *b, const SortItem *how) {
  int order =
      how->file_order ? how->file_order * compare_files(section_origin(a), section_origin(b)) : 0;
  for (size_t i = 0; how->order && !order && i < COUNT_OF(how->order->keys); i++)
    order = (how->order->is_reversed ? -1 : 1) * compare_by_key(a, b, how->order->keys[i]);
  return order;
}

// The later of two items says how they compare, as it is the one that is sorted in.
int compare_sort_items(const void *first, const void *second) {
  const SortItem *a = first;
  const SortItem *b = second;
  if (a->rank != b->rank)
    return COMPARE(a->rank, b->rank);
  const int order = compare_in_order(a->section, b->section, a->index > b->index ? a : b);
  return order ? order : COMPARE(a->index, b->index);
}

// Sorts the items into the places that they came from, and empties the list.
static void sort_items(Sorter *sorter, InputSection **members) {
  VECTOR(uint32_t) places = {};
  FOR_EACH (item, &sorter->items)
    vector_push(&places, item->index);
  vector_sort(&sorter->items, compare_sort_items);
  for (size_t i = 0; i < places.count; i++)
    members[places.items[i]] = sorter->items.items[i].section;
  vector_free(&places);
  sorter->items.count = 0;
}

static void add_ranked(Sorter *sorter, InputSection **members, size_t index, uint64_t rank) {
  vector_push(&sorter->items,
              (SortItem){.section = members[index], .rank = rank, .index = (uint32_t)index});
}

static void sort_as_written(Sorter *sorter, const InputRule *rule, InputSection **members,
                            size_t count) {
  if (sorter->state->rules[rule->id].is_mixed) {
    sort_mixed_rule(&sorter->mixed_matches[rule->id], members, count);
    return;
  }
  if (rule->patterns->order.keys[0] <= SORT_NEVER && !rule->file_order)
    return;
  for (size_t i = 0; i < count; i++)
    vector_push(&sorter->items,
                (SortItem){members[i], &rule->patterns->order, 0, (uint32_t)i, rule->file_order});
  sort_items(sorter, members);
}

static void sort_commons(Sorter *sorter, InputSection **members, size_t count) {
  const bool is_ascending = sorter->state->options->layout.sort_common == SORT_COMMON_ASCENDING;
  for (size_t i = 0; i < count; i++)
    if (members[i]->kind == SECTION_COMMON)
      add_ranked(sorter, members, i,
                 is_ascending ? members[i]->alignment_log2 : 64U - members[i]->alignment_log2);
  sort_items(sorter, members);
}

// The sections that have a rank come first. The rest keep their order, and are not sorted.
static void sort_ranked_first(Sorter *sorter, const Map *ranks, InputSection **members,
                              size_t count) {
  size_t next = count;
  for (size_t i = count; i--;) {
    const uint32_t *rank = map_find(ranks, (const void *)&members[i], sizeof members[i]);
    if (rank)
      add_ranked(sorter, members, i, *rank);
    else
      members[--next] = members[i];
  }
  vector_sort(&sorter->items, compare_sort_items);
  for (size_t i = 0; i < next; i++)
    members[i] = sorter->items.items[i].section;
  sorter->items.count = 0;
}

// Makes the profiled sections contiguous. Under a user's script they start where the first of them
// was, because a script may rely on the first object's code being first.
static void sort_by_call_graph(Sorter *sorter, InputSection **members, size_t count) {
  size_t start = 0;
  while (sorter->state->script->replaces_default && start < count &&
         !map_find(&sorter->call_graph_ranks, (const void *)&members[start], sizeof *members))
    start++;
  sort_ranked_first(sorter, &sorter->call_graph_ranks, members + start, count - start);
}

static bool fixes_order(const InputRule *rule) {
  for (const SectionPattern *pattern = rule->patterns; pattern; pattern = pattern->next)
    if (pattern->order.keys[0] >= SORT_NEVER)
      return true;
  return rule->file_order;
}

static void sort_run(void *context, const InputRule *rule, Run *run, InputSection **members) {
  Sorter *sorter = context;
  const size_t count = run->count;
  if (rule && count > 1)
    sort_as_written(sorter, rule, members, count);
  if (sorter->state->options->layout.sort_common != SORT_COMMON_NONE)
    sort_commons(sorter, members, count);
  if (sorter->call_graph_ranks.count && !(rule && fixes_order(rule)))
    sort_by_call_graph(sorter, members, count);
  // Constructors run in the order of their sections, whatever the file says.
  if (sorter->ranks.count && !(rule && rule->patterns->order.keys[0] >= SORT_NEVER && rule->keeps))
    sort_ranked_first(sorter, &sorter->ranks, members, count);
}

typedef struct {
  uint32_t rank;
  bool is_found;
} OrderedName;

static void rank_sections_of(Sorter *sorter, const ObjectFile *file, const Map *names) {
  for (uint32_t i = 1; i < file->symbol_count; i++) {
    const Referent referent = referent_of(file, i);
    OrderedName *name = file->symbols[i].section == SHN_UNDEF
                            ? nullptr
                            : map_find_string(names, elf_symbol_name(file, i));
    if (!name)
      continue;
    name->is_found = true;
    InputSection **key = NEW(InputSection *);
    *key = referent.section;
    if (*key && (*key)->kind == SECTION_REGULAR && (*key)->folded_into)
      *key = (*key)->folded_into;
    void **slot = map_slot(&sorter->ranks, (const void *)key, sizeof *key);
    if (!*slot || name->rank < *(const uint32_t *)*slot)
      *slot = &name->rank;
  }
}

static void read_ordering_file(Sorter *sorter, const char *path, InputSectionList sections) {
  StringList lines = read_list_file(path, "symbol ordering file");
  OrderedName *entries = NEW_ARRAY(OrderedName, lines.count);
  Map names = {};
  for (size_t i = 0; i < lines.count; i++) {
    void **slot = map_string_slot(&names, lines.items[i]);
    entries[i] = (OrderedName){.rank = (uint32_t)i, .is_found = *slot != nullptr};
    if (!*slot)
      *slot = &entries[i];
  }
  Map files = {};
  for (size_t i = 0; i < sections.count; i++) {
    ObjectFile *const *file = &sections.items[i]->file;
    if (i && *file == sections.items[i - 1]->file)
      continue;
    void **slot = map_slot(&files, (const void *)file, sizeof *file);
    if (!*slot)
      rank_sections_of(sorter, *file, &names);
    *slot = *file;
  }
  for (size_t i = 0; i < lines.count; i++) {
    const Symbol *symbol = symbol_table_find(sorter->state->resolver->table, lines.items[i]);
    if (sorter->state->options->layout.warn_symbol_ordering && !entries[i].is_found &&
        !(symbol && is_defined_here(symbol)))
      report_warning("%s: cannot order %s, since no input defines it", path,
                     display_name(lines.items[i]));
  }
  vector_free(&lines);
}

// Until addresses are assigned, a member's offset holds its place in the list.
static void number_members(OutputRule *output) {
  const InputSectionList *members = &output->section.members;
  if (members->count && members->items[members->count - 1]->offset)
    return;
  for (size_t i = 0; i < members->count; i++)
    members->items[i]->offset = i;
}

static void sort_linked_run(void *context, const InputRule *, Run *run, InputSection **members) {
  for (size_t i = 0; i < run->count; i++) {
    const InputSection *linked = linked_section(members[i]);
    OutputRule *output = linked && linked->output ? linked->output->rule : nullptr;
    if (output)
      number_members(output);
    add_ranked(context, members, i,
               output ? (output->order + UINT64_C(1)) << 32 | linked->offset : 0);
  }
  sort_items(context, members);
}

void sort_members(const LayoutState *state, InputSectionList sections) {
  Sorter sorter = {.state = state, .mixed_matches = list_mixed_matches(state, sections)};
  const InputSectionList profiled = state->special.call_graph_order;
  uint32_t *ranks = NEW_ARRAY(uint32_t, profiled.count);
  for (uint32_t i = 0; i < profiled.count; i++) {
    ranks[i] = i;
    *map_slot(&sorter.call_graph_ranks, (const void *)&profiled.items[i], sizeof(void *)) =
        &ranks[i];
  }
  if (state->options->layout.symbol_ordering_file)
    read_ordering_file(&sorter, state->options->layout.symbol_ordering_file, sections);
  FOR_EACH (output, &state->outputs)
    visit_runs(state, *output, sort_run, &sorter);
  FOR_EACH (output, &state->outputs)
    if ((*output)->summary.any_flags & SHF_LINK_ORDER)
      visit_runs(state, *output, sort_linked_run, &sorter);
  vector_free(&sorter.items);
}

// .ctors runs from its end and .init_array from its start.
void reverse_function_table(InputSection *section) {
  const uint64_t entry = sizeof(uint64_t);
  if (section->size <= entry || section->size % entry || !section->data)
    return;
  const uint64_t last = section->size - entry;
  uint8_t *data = NEW_ARRAY(uint8_t, section->size);
  for (uint64_t offset = 0; offset <= last; offset += entry)
    write64(data + last - offset, read64(section->data + offset));
  Relocation *relocations = NEW_ARRAY(Relocation, section->relocation_count);
  for (uint32_t i = 0; i < section->relocation_count; i++) {
    Relocation relocation = section->relocations[i];
    if (relocation.offset % entry == 0 && relocation.offset <= last)
      relocation.offset = last - relocation.offset;
    relocations[section->relocation_count - 1 - i] = relocation;
  }
  section->data = data;
  section->relocations = relocations;
}
