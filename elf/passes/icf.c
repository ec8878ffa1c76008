// Identical code folding keeps one of each set of sections that would behave alike. Templates
// make many: vector<int *>::size and vector<char *>::size are the same instructions.
//
// Most code has bytes that no other has, and is dismissed without a look at its relocations. A
// shared hash table puts those of the other candidates that look equal in one class, in parallel.
// Refinement then splits the classes by what their members refer to. Threads race to name a class,
// but not over who is in it, and the first member in input order survives.
#include "passes/icf.h"

#include "passes/icf_parts.h"
#include "tenon/support/parallel.h"

#include <stdio.h>

enum { BATCH_SIZE = 512, PREFETCH_DISTANCE = 4, FILTER_SPREAD = 4, SEEN_ONCE = 1, SEEN_TWICE = 2 };

typedef struct Folding {
  InputSectionList folded;
} Folding;

typedef struct {
  InputSectionList candidates;
  FoldNode *nodes;
  uint64_t *hashes;          // of each candidate's contents
  _Atomic uint8_t *filter;   // by those hashes: SEEN_ bits
  _Atomic bool *has_company; // by class
  _Atomic uint64_t *table;   // half of a hash, and 1 + the number of the class's first member
  uint64_t table_mask;
} Classifier;

static _Atomic uint8_t *filter_entry(const Classifier *classifier, size_t number) {
  return &classifier->filter[classifier->hashes[number] &
                             ((classifier->table_mask + 1) * FILTER_SPREAD - 1)];
}

static uint32_t find_class(const Classifier *classifier, uint32_t number) {
  const InputSection *section = classifier->candidates.items[number];
  const uint64_t hash = hash_section(section, classifier->hashes[number]);
  const uint64_t own_entry = (hash & ~(uint64_t)UINT32_MAX) | (number + 1);
  for (uint64_t i = hash;; i++) {
    uint64_t entry = 0;
    if (atomic_compare_exchange_strong(&classifier->table[i & classifier->table_mask], &entry,
                                       own_entry))
      return number;
    const uint32_t other = (uint32_t)entry - 1;
    if (entry >> 32 == hash >> 32 &&
        sections_look_equal(section, classifier->candidates.items[other])) {
      atomic_store_explicit(&classifier->has_company[other], true, memory_order_relaxed);
      return other;
    }
  }
}

static size_t batch_end(const Classifier *classifier, size_t batch) {
  return MIN((batch + 1) * BATCH_SIZE, classifier->candidates.count);
}

static void hash_batch(void *context, size_t batch) {
  const Classifier *classifier = context;
  InputSection *const *sections = classifier->candidates.items;
  const size_t end = batch_end(classifier, batch);
  for (size_t i = batch * BATCH_SIZE; i < end; i++) {
    if (i + 2 * (size_t)PREFETCH_DISTANCE < end) {
      prefetch(sections[i + 2 * (size_t)PREFETCH_DISTANCE]);
      prefetch(sections[i + PREFETCH_DISTANCE]->data);
    }
    classifier->hashes[i] = hash_contents(sections[i]);
    prefetch((const void *)filter_entry(classifier, i));
  }
  for (size_t i = batch * BATCH_SIZE; i < end; i++) {
    _Atomic uint8_t *entry = filter_entry(classifier, i);
    if (!(atomic_load_explicit(entry, memory_order_relaxed) & SEEN_TWICE) &&
        atomic_fetch_or_explicit(entry, SEEN_ONCE, memory_order_relaxed))
      atomic_fetch_or_explicit(entry, SEEN_TWICE, memory_order_relaxed);
  }
}

static void classify_batch(void *context, size_t batch) {
  const Classifier *classifier = context;
  for (size_t i = batch * BATCH_SIZE; i < batch_end(classifier, batch); i++)
    classifier->nodes[i].class = *filter_entry(classifier, i) & SEEN_TWICE
                                     ? find_class(classifier, (uint32_t)i)
                                     : (uint32_t)i;
}

static void find_batch_edges(void *context, size_t batch) {
  const Classifier *classifier = context;
  for (size_t i = batch * BATCH_SIZE; i < batch_end(classifier, batch); i++) {
    FoldNode *node = &classifier->nodes[i];
    if (!classifier->has_company[node->class])
      continue;
    static thread_local NumberList targets;
    targets.count = 0;
    list_referenced_candidates(classifier->candidates.items[i], &targets);
    const size_t size = targets.count * sizeof *targets.items;
    node->edge_count = (uint32_t)targets.count;
    node->targets = size ? memcpy(arena_allocate(1, size), targets.items, size) : nullptr;
  }
}

static const FoldNode *classify(InputSectionList candidates) {
  uint64_t table_size = 1;
  while (table_size < 2 * candidates.count)
    table_size *= 2;
  Classifier classifier = {candidates,
                           NEW_ARRAY(FoldNode, candidates.count),
                           NEW_ARRAY(uint64_t, candidates.count),
                           NEW_ARRAY(_Atomic uint8_t, table_size *FILTER_SPREAD),
                           NEW_ARRAY(_Atomic bool, candidates.count),
                           NEW_ARRAY(_Atomic uint64_t, table_size),
                           table_size - 1};
  const size_t batch_count = (candidates.count + BATCH_SIZE - 1) / BATCH_SIZE;
  parallel_for(batch_count, hash_batch, &classifier);
  parallel_for(batch_count, classify_batch, &classifier);
  parallel_for(batch_count, find_batch_edges, &classifier);
  refine_classes(classifier.nodes, (uint32_t)candidates.count);
  return classifier.nodes;
}

static bool is_folded(const InputSection *section) {
  return section && section->kind == SECTION_REGULAR && section->folded_into;
}

// Such as .stack_sizes, which describes a function and has no meaning without it. An LSDA may
// stand for those of other functions.
static void drop_descriptions_of_folded(void *context, size_t index) {
  const ElfLink *link = context;
  const ObjectFile *file = link->objects.items[index];
  for (uint32_t i = 0; i < file->header_count; i++)
    if (file->sections[i] && is_folded(linked_section(file->sections[i])) &&
        !is_lsda_section(file->sections[i]))
      file->sections[i]->is_live = false;
}

void fold_identical_sections(ElfLink *link) {
  link->folding = NEW(Folding);
  link->folding->folded = redirect_macro_imports(link);
  if (link->options->icf == ICF_NONE)
    return;
  InputSectionList candidates = find_fold_candidates(link);
  const FoldNode *nodes = classify(candidates);
  InputSection **survivors = NEW_ARRAY(InputSection *, candidates.count); // by class
  for (size_t i = 0; i < candidates.count; i++) {
    InputSection *section = candidates.items[i];
    InputSection *survivor = survivors[nodes[i].class];
    section->offset = 0;
    if (!survivor) {
      survivors[nodes[i].class] = section;
      continue;
    }
    survivor->alignment_log2 = MAX(survivor->alignment_log2, section->alignment_log2);
    section->folded_into = survivor;
    atomic_store_explicit(&section->is_live, false, memory_order_relaxed);
    vector_push(&link->folding->folded, section);
    if (link->options->report.print_icf_sections)
      printf("folding %s:(%s) into %s:(%s)\n", section_origin(section)->name, section->name,
             section_origin(survivor)->name, survivor->name);
  }
  vector_free(&candidates);
  parallel_for(link->objects.count, drop_descriptions_of_folded, link);
}

void place_folded_sections(const ElfLink *link) {
  if (!link->folding)
    return;
  FOR_EACH (section, &link->folding->folded) {
    (*section)->output = (*section)->folded_into->output;
    (*section)->offset = (*section)->folded_into->offset;
  }
}
