// Which of a module's globals refer to which.
#pragma once

#include "globals.h"
#include "tenon/support/map.h"

typedef enum {
  EDGE_ADDRESS,
  EDGE_CALL,
  // The two must be lowered into one object: an alias and its target, the members of a comdat, a
  // user of a label's address and the label's function.
  EDGE_TIE,
} EdgeKind;

typedef struct {
  uint32_t target : 30, kind : 2;
} Edge;

typedef struct {
  uint32_t first_edge, edge_count;
  bool has_label_addresses; // a copy of such a function would jump to the original's labels
  uint32_t size;            // instructions, or for data the number that take as long to lower
} Node;

typedef struct {
  uint32_t function;
  LLVMValueRef assembly;
} InlineAssembly;

typedef struct {
  ValueList globals; // as list_globals gives them
  Node *nodes;
  VECTOR(Edge) edges;
  VECTOR(InlineAssembly) inline_assembly;
  Map indices;
} Graph;

constexpr uint32_t NO_GLOBAL = UINT32_MAX;

// The module must be wholly loaded.
Graph build_graph(LLVMModuleRef module);
// NO_GLOBAL for null, or for a value that is not in the graph.
uint32_t graph_index(const Graph *graph, LLVMValueRef global);
void free_graph(Graph *graph);

#define FOR_EACH_EDGE(edge, edges, node)                                                           \
  for (const Edge *edge = (edges) + (node).first_edge, *edge##_end = edge + (node).edge_count;     \
       edge != edge##_end; edge++)
