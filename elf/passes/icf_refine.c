// Hopcroft's partition refinement, which finds the identical sections among those that look equal.
//
// Sections are identical if they look equal and refer to identical sections. Calls form cycles, so
// we assume that all which look equal are identical, and split a class when only some of its nodes
// have their nth edge into another class. The smaller part becomes the new class, and only that is
// examined again. The time is O(edges * log(nodes)), however deep the calls go.
#include "passes/icf_parts.h"

// A range of Partition.order, with the marked nodes first.
typedef struct {
  uint32_t start, size, marked;
} Class;

typedef struct {
  uint32_t source, position; // it is the source's nth edge
  uint32_t next_to_target;   // lists hold 1 + an edge's index, and end in 0
  uint32_t next_at_position;
} Edge;

typedef struct {
  FoldNode *nodes;
  uint32_t *order, *index_in_order;
  Class *classes;
  uint32_t class_count;
  VECTOR(Edge) edges;
  uint32_t *first_to_target;   // by node
  uint32_t *first_at_position; // among the edges into the class being examined
  NumberList positions, marked_classes;
} Partition;

// Numbers the classes densely and puts the nodes of each together.
static void sort_by_class(Partition *partition, uint32_t count) {
  uint32_t *renumbered = NEW_ARRAY(uint32_t, count);
  for (uint32_t i = 0; i < count; i++) {
    uint32_t *class = &partition->nodes[i].class;
    if (!renumbered[*class])
      renumbered[*class] = ++partition->class_count;
    *class = renumbered[*class] - 1;
    partition->classes[*class].size++;
  }
  uint32_t end = 0;
  for (uint32_t i = 0; i < partition->class_count; i++) {
    end += partition->classes[i].size;
    partition->classes[i].start = end;
  }
  for (uint32_t i = 0; i < count; i++) {
    const uint32_t index = --partition->classes[partition->nodes[i].class].start;
    partition->order[index] = i;
    partition->index_in_order[i] = index;
  }
}

static void reverse_edges(Partition *partition, uint32_t count) {
  uint32_t most_edges = 0;
  for (uint32_t i = 0; i < count; i++) {
    const FoldNode *node = &partition->nodes[i];
    most_edges = MAX(most_edges, node->edge_count);
    for (uint32_t position = 0; position < node->edge_count; position++) {
      uint32_t *first = &partition->first_to_target[node->targets[position]];
      vector_push(&partition->edges, (Edge){i, position, *first, 0});
      *first = (uint32_t)partition->edges.count;
    }
  }
  partition->first_at_position = NEW_ARRAY(uint32_t, most_edges);
}

static void mark(Partition *partition, uint32_t node) {
  Class *class = &partition->classes[partition->nodes[node].class];
  if (!class->marked)
    vector_push(&partition->marked_classes, partition->nodes[node].class);
  const uint32_t from = partition->index_in_order[node];
  const uint32_t to = class->start + class->marked++;
  const uint32_t displaced = partition->order[to];
  partition->order[from] = displaced;
  partition->index_in_order[displaced] = from;
  partition->order[to] = node;
  partition->index_in_order[node] = to;
}

static void split_off_marked(Partition *partition, Class *class) {
  const Class marked = {class->start, class->marked, 0};
  const Class rest = {class->start + class->marked, class->size - class->marked, 0};
  *class = marked.size < rest.size ? rest : marked;
  if (!rest.size)
    return;
  const Class smaller = marked.size < rest.size ? marked : rest;
  for (uint32_t i = 0; i < smaller.size; i++)
    partition->nodes[partition->order[smaller.start + i]].class = partition->class_count;
  partition->classes[partition->class_count++] = smaller;
}

static void gather_edges_into(Partition *partition, Class class) {
  for (uint32_t i = 0; i < class.size; i++) {
    uint32_t link = partition->first_to_target[partition->order[class.start + i]];
    while (link) {
      Edge *edge = &partition->edges.items[link - 1];
      uint32_t *first = &partition->first_at_position[edge->position];
      if (!*first)
        vector_push(&partition->positions, edge->position);
      edge->next_at_position = *first;
      *first = link;
      link = edge->next_to_target;
    }
  }
}

static void split_by_gathered_edges(Partition *partition) {
  FOR_EACH (position, &partition->positions) {
    uint32_t *link = &partition->first_at_position[*position];
    for (; *link; *link = partition->edges.items[*link - 1].next_at_position)
      mark(partition, partition->edges.items[*link - 1].source);
    FOR_EACH (class, &partition->marked_classes)
      split_off_marked(partition, &partition->classes[*class]);
    partition->marked_classes.count = 0;
  }
  partition->positions.count = 0;
}

void refine_classes(FoldNode *nodes, uint32_t count) {
  Partition partition = {.nodes = nodes,
                         .order = NEW_ARRAY(uint32_t, count),
                         .index_in_order = NEW_ARRAY(uint32_t, count),
                         .classes = NEW_ARRAY(Class, count),
                         .first_to_target = NEW_ARRAY(uint32_t, count)};
  sort_by_class(&partition, count);
  reverse_edges(&partition, count);
  // New classes are added at the end, so this loop comes to them too.
  for (uint32_t i = 0; partition.edges.count && i < partition.class_count; i++) {
    gather_edges_into(&partition, partition.classes[i]);
    split_by_gathered_edges(&partition);
  }
  vector_free(&partition.edges);
  vector_free(&partition.positions);
  vector_free(&partition.marked_classes);
}
