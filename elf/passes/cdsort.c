// Cache-directed sort, lld's default heuristic, with its parameters.
//
// Each section starts as a chain. The two chains whose concatenation gains most are joined, until
// none gains. The gain has two terms: calls between the chains become shorter, and a model of a
// small cache of pages misses less often. The chains are then laid out by decreasing density.
#include "passes/cdsort.h"

#include <math.h>

enum { MAX_CHAIN_LENGTH = 128, CACHE_PAGE_SIZE = 2048, CACHE_PAGE_COUNT_LOG2 = 4 };
constexpr double MISS_WEIGHT = 0.25;
constexpr double MIN_GAIN = 1e-8;

typedef struct Chain Chain;

// The calls in either direction between two chains.
typedef struct {
  Chain *chains[2];
  VECTOR(const CallEdge *) calls; // empty once the link is dissolved
  uint32_t version;               // invalidates its older merges in the heap
} ChainLink;

struct Chain {
  VECTOR(uint32_t) nodes; // empty once merged into another
  VECTOR(ChainLink *) links;
  double size, count;
  ChainLink *link_to_current; // while another chain's links are combined
};

typedef struct {
  double gain;
  ChainLink *link;
  Chain *first, *second;
  uint32_t version;
} Merge;

typedef struct {
  Chain *chain;
  double offset, size;
} Node;

typedef struct {
  Node *nodes;
  double total_size, total_count;
  VECTOR(Merge) heap;
} ChainSorter;

// count / distance^(1/4). Unlike pow, sqrt gives the same result on every host.
static double score_calls(double count, double distance) {
  return count / sqrt(sqrt(MAX(fabs(distance), 0.1)));
}

static double estimate_misses(const ChainSorter *sorter, double count, double size) {
  double probability = MAX(1 - count / size * CACHE_PAGE_SIZE / sorter->total_count, 0);
  for (unsigned i = 0; i < CACHE_PAGE_COUNT_LOG2; i++)
    probability *= probability;
  return count * probability;
}

// A call is assumed to be in the middle of its caller.
static Merge evaluate_merge(const ChainSorter *sorter, ChainLink *link, Chain *first,
                            Chain *second) {
  double gain = MISS_WEIGHT *
                (estimate_misses(sorter, first->count, first->size) +
                 estimate_misses(sorter, second->count, second->size) -
                 estimate_misses(sorter, first->count + second->count, first->size + second->size));
  FOR_EACH (call, &link->calls) {
    const Node *caller = &sorter->nodes[(*call)->caller], *callee = &sorter->nodes[(*call)->callee];
    const double distance = callee->offset - (caller->offset + caller->size / 2) +
                            (caller->chain == first ? first->size : -first->size);
    gain += score_calls((*call)->count, distance) - score_calls((*call)->count, sorter->total_size);
  }
  // Short chains merge first.
  return (Merge){gain / MIN(first->size, second->size), link, first, second, link->version};
}

static bool is_better(const Merge *a, const Merge *b) {
  if (a->gain != b->gain)
    return a->gain > b->gain;
  return a->first != b->first ? a->first < b->first : a->second < b->second;
}

static void queue_merge(ChainSorter *sorter, ChainLink *link) {
  Chain *a = link->chains[0], *b = link->chains[1];
  link->version++;
  if (a->nodes.count + b->nodes.count > MAX_CHAIN_LENGTH)
    return;
  const Merge forward = evaluate_merge(sorter, link, a, b),
              backward = evaluate_merge(sorter, link, b, a);
  const Merge merge = is_better(&forward, &backward) ? forward : backward;
  if (merge.gain <= MIN_GAIN)
    return;
  size_t index = sorter->heap.count;
  vector_push(&sorter->heap, merge);
  for (; index && is_better(&merge, &sorter->heap.items[(index - 1) / 2]); index = (index - 1) / 2)
    sorter->heap.items[index] = sorter->heap.items[(index - 1) / 2];
  sorter->heap.items[index] = merge;
}

static Merge pop_best_merge(ChainSorter *sorter) {
  Merge *heap = sorter->heap.items;
  const size_t count = --sorter->heap.count;
  const Merge best = heap[0], last = heap[count];
  size_t index = 0;
  for (size_t child = 1; child < count; index = child, child = 2 * child + 1) {
    child += child + 1 < count && is_better(&heap[child + 1], &heap[child]);
    if (!is_better(&heap[child], &last))
      break;
    heap[index] = heap[child];
  }
  heap[index] = last;
  return best;
}

static Chain *get_other_chain(const ChainLink *link, const Chain *chain) {
  return link->chains[link->chains[0] == chain];
}

// Leaves the chain one link to each neighbor, and queues a merge for each.
static void combine_links(ChainSorter *sorter, Chain *chain) {
  size_t count = 0;
  FOR_EACH (item, &chain->links) {
    ChainLink *link = *item;
    Chain *other = get_other_chain(link, chain);
    if (link->calls.count && other != chain && !other->link_to_current) {
      chain->links.items[count++] = other->link_to_current = link;
      continue;
    }
    if (link->calls.count && other != chain)
      vector_append(&other->link_to_current->calls, link->calls.items, link->calls.count);
    vector_free(&link->calls);
    link->version++;
  }
  chain->links.count = count;
  FOR_EACH (link, &chain->links) {
    get_other_chain(*link, chain)->link_to_current = nullptr;
    queue_merge(sorter, *link);
  }
}

static void concatenate_chains(ChainSorter *sorter, Chain *first, Chain *second) {
  FOR_EACH (index, &second->nodes) {
    sorter->nodes[*index].chain = first;
    sorter->nodes[*index].offset += first->size;
  }
  FOR_EACH (link, &second->links)
    (*link)->chains[(*link)->chains[1] == second] = first;
  vector_append(&first->nodes, second->nodes.items, second->nodes.count);
  vector_append(&first->links, second->links.items, second->links.count);
  vector_free(&second->nodes);
  vector_free(&second->links);
  first->size += second->size;
  first->count += second->count;
  combine_links(sorter, first);
}

static Chain *create_chains(ChainSorter *sorter, const CallGraph *graph) {
  Chain *chains = NEW_ARRAY(Chain, graph->sections.count);
  FOR_EACH (call, &graph->edges) {
    if (call->caller == call->callee)
      continue;
    ChainLink *link = NEW(ChainLink);
    *link = (ChainLink){.chains = {&chains[call->caller], &chains[call->callee]}};
    vector_push(&link->calls, call);
    vector_push(&chains[call->caller].links, link);
    vector_push(&chains[call->callee].links, link);
    chains[call->callee].count += call->count;
  }
  for (uint32_t i = 0; i < graph->sections.count; i++) {
    Chain *chain = &chains[i];
    sorter->total_count += chain->count;
    sorter->total_size += chain->size = (double)MAX(graph->sections.items[i]->size, 1);
    sorter->nodes[i] = (Node){.chain = chain, .size = chain->size};
    vector_push(&chain->nodes, i);
    // A function that nothing in the graph calls still runs.
    FOR_EACH (link, &chain->links)
      chain->count = MAX(chain->count, (*link)->calls.items[0]->count);
  }
  sorter->total_count = MAX(sorter->total_count, 1);
  return chains;
}

static int compare_densities(const void *left, const void *right) {
  const Chain *a = *(Chain *const *)left, *b = *(Chain *const *)right;
  const int order = COMPARE(b->count / b->size, a->count / a->size);
  return order ? order : COMPARE(a, b);
}

InputSectionList order_by_cdsort(const CallGraph *graph) {
  const size_t count = graph->sections.count;
  ChainSorter sorter = {.nodes = NEW_ARRAY(Node, count)};
  Chain *chains = create_chains(&sorter, graph);
  for (size_t i = 0; i < count; i++)
    combine_links(&sorter, &chains[i]);
  while (sorter.heap.count) {
    const Merge merge = pop_best_merge(&sorter);
    if (merge.version == merge.link->version)
      concatenate_chains(&sorter, merge.first, merge.second);
  }
  VECTOR(Chain *) sorted = {};
  for (size_t i = 0; i < count; i++)
    vector_push(&sorted, &chains[i]);
  vector_sort(&sorted, compare_densities);
  InputSectionList order = {};
  FOR_EACH (chain, &sorted)
    FOR_EACH (index, &(*chain)->nodes)
      vector_push(&order, graph->sections.items[*index]);
  vector_free(&sorted);
  vector_free(&sorter.heap);
  return order;
}
