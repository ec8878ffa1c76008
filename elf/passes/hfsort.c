// Call-chain clustering, the hfsort heuristic of Ottoni and Maher (CGO 2017).
//
// Each section starts as a cluster. In order of decreasing density (calls received per byte), a
// section's cluster is appended to that of its most frequent caller. The clusters are then laid out
// by decreasing density, so hot code occupies few pages and cache lines.
#include "passes/hfsort.h"

// A merge is skipped if the caller makes at most 1/10 of the callee's calls, if the cluster would
// exceed 1 MiB, or if it would divide the density of the caller's cluster by more than 8.
enum { MIN_CALL_SHARE = 10, MAX_CLUSTER_SIZE = 1 << 20, MAX_DENSITY_LOSS = 8 };

typedef struct CallNode CallNode;
struct CallNode {
  CallNode *best_caller;
  double best_count, received_count;
  CallNode *leader; // a union-find link towards the cluster's first node
  CallNode *next;
  // Of a leader, for its whole cluster.
  CallNode *last;
  double weight;
  uint64_t size;
};

static CallNode *build_nodes(const CallGraph *graph) {
  CallNode *nodes = NEW_ARRAY(CallNode, graph->sections.count);
  for (size_t i = 0; i < graph->sections.count; i++)
    nodes[i] =
        (CallNode){.leader = &nodes[i], .last = &nodes[i], .size = graph->sections.items[i]->size};
  FOR_EACH (edge, &graph->edges) {
    CallNode *callee = &nodes[edge->callee];
    callee->weight = callee->received_count += edge->count;
    if (edge->caller != edge->callee && edge->count > callee->best_count) {
      callee->best_caller = &nodes[edge->caller];
      callee->best_count = edge->count;
    }
  }
  return nodes;
}

static double compute_density(double weight, uint64_t size) {
  return size ? weight / (double)size : 0;
}

static int compare_densities(const void *left, const void *right) {
  const CallNode *a = *(CallNode *const *)left, *b = *(CallNode *const *)right;
  const int order =
      COMPARE(compute_density(b->weight, b->size), compute_density(a->weight, a->size));
  return order ? order : COMPARE(a, b);
}

static CallNode *find_leader(CallNode *node) {
  for (; node->leader != node; node = node->leader)
    node->leader = node->leader->leader;
  return node;
}

// `callee` is still a leader: only this call appends its cluster to another.
static void append_to_caller(CallNode *callee) {
  if (callee->best_count * MIN_CALL_SHARE <= callee->received_count)
    return;
  CallNode *caller = find_leader(callee->best_caller);
  const uint64_t size = caller->size + callee->size;
  const double weight = caller->weight + callee->weight;
  if (caller == callee || size > MAX_CLUSTER_SIZE ||
      compute_density(weight, size) * MAX_DENSITY_LOSS <
          compute_density(caller->weight, caller->size))
    return;
  callee->leader = caller;
  caller->last->next = callee;
  caller->last = callee->last;
  caller->size = size;
  caller->weight = weight;
}

InputSectionList order_by_hfsort(const CallGraph *graph) {
  CallNode *nodes = build_nodes(graph);
  VECTOR(CallNode *) sorted = {};
  for (size_t i = 0; i < graph->sections.count; i++)
    vector_push(&sorted, &nodes[i]);
  vector_sort(&sorted, compare_densities);
  FOR_EACH (node, &sorted)
    append_to_caller(*node);
  vector_sort(&sorted, compare_densities);
  InputSectionList order = {};
  FOR_EACH (leader, &sorted)
    for (const CallNode *node = *leader; (*leader)->leader == *leader && node; node = node->next)
      vector_push(&order, graph->sections.items[node - nodes]);
  vector_free(&sorted);
  return order;
}
