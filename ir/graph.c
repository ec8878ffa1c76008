// Builds the graph by following each global's uses up to the function or variable that holds them,
// which touches far less than looking at every operand would.

#include "graph.h"

#include <llvm-c/Comdat.h>
#include <llvm-c/Target.h>

enum { DATA_BYTES_PER_INSTRUCTION = 128 };

typedef struct {
  uint32_t source;
  Edge edge;
} Link;

typedef struct {
  Graph graph;
  VECTOR(Link) links;
  Edge *last_edges; // by source, with the target counted from 1; to leave out repeats
  ValueList pending;
} Builder;

uint32_t graph_index(const Graph *graph, LLVMValueRef global) {
  const LLVMValueRef *entry = map_find(&graph->indices, (const void *)&global, sizeof(void *));
  return entry ? (uint32_t)(entry - graph->globals.items) : NO_GLOBAL;
}

static void add_link(Builder *builder, uint32_t source, uint32_t target, EdgeKind kind) {
  if (source == NO_GLOBAL || target == NO_GLOBAL)
    return;
  Edge *last = &builder->last_edges[source];
  if (last->target == target + 1 && last->kind == kind)
    return;
  *last = (Edge){target + 1, kind};
  vector_push(&builder->links, (Link){source, {target, kind}});
}

// `root` is the target itself, or the address of one of its labels.
static void link_users(Builder *builder, LLVMValueRef root, uint32_t target, EdgeKind kind) {
  vector_push(&builder->pending, root);
  while (builder->pending.count) {
    LLVMValueRef value = builder->pending.items[--builder->pending.count];
    for (LLVMUseRef use = LLVMGetFirstUse(value); use; use = LLVMGetNextUse(use)) {
      LLVMValueRef user = LLVMGetUser(use);
      EdgeKind use_kind = kind;
      if (LLVMIsAInstruction(user)) {
        if (value == root && is_call(user) && LLVMGetCalledValue(user) == root)
          use_kind = MAX(kind, EDGE_CALL);
        user = LLVMGetBasicBlockParent(LLVMGetInstructionParent(user));
      } else if (!LLVMIsAGlobalValue(user)) {
        vector_push(&builder->pending, user);
        continue;
      } else if (kind_of(user) >= KIND_ALIAS) {
        use_kind = EDGE_TIE;
      }
      add_link(builder, graph_index(&builder->graph, user), target, use_kind);
    }
  }
}

static void scan_function(Builder *builder, uint32_t index) {
  Graph *graph = &builder->graph;
  for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(graph->globals.items[index]); block;
       block = LLVMGetNextBasicBlock(block)) {
    for (LLVMUseRef use = LLVMGetFirstUse(LLVMBasicBlockAsValue(block)); use;
         use = LLVMGetNextUse(use))
      if (LLVMIsABlockAddress(LLVMGetUser(use))) {
        graph->nodes[index].has_label_addresses = true;
        link_users(builder, LLVMGetUser(use), index, EDGE_TIE);
      }
    for (LLVMValueRef instruction = LLVMGetFirstInstruction(block); instruction;
         instruction = LLVMGetNextInstruction(instruction)) {
      graph->nodes[index].size++;
      if (is_call(instruction) && LLVMIsAInlineAsm(LLVMGetCalledValue(instruction)))
        vector_push(&graph->inline_assembly,
                    (InlineAssembly){index, LLVMGetCalledValue(instruction)});
    }
  }
}

static void scan_variable(Builder *builder, uint32_t index, LLVMTargetDataRef layout) {
  LLVMValueRef initializer = LLVMGetInitializer(builder->graph.globals.items[index]);
  if (!initializer)
    return;
  const uint64_t bytes =
      LLVMIsNull(initializer) ? 0 : LLVMABISizeOfType(layout, LLVMTypeOf(initializer));
  builder->graph.nodes[index].size =
      (uint32_t)MIN(1 + bytes / DATA_BYTES_PER_INSTRUCTION, INT32_MAX);
}

// !associated makes a section describe another global's, which must be in the same object.
static void link_associate(Builder *builder, uint32_t index) {
  LLVMValueRef associate = associate_of(builder->graph.globals.items[index]);
  if (associate)
    add_link(builder, index, graph_index(&builder->graph, associate), EDGE_TIE);
}

// Every member is tied both ways to the first.
static void link_comdats(Builder *builder) {
  const ValueList globals = builder->graph.globals;
  LLVMComdatRef *comdats = NEW_ARRAY(LLVMComdatRef, globals.count);
  Map first_members = {};
  for (uint32_t i = 0; i < globals.count && kind_of(globals.items[i]) <= KIND_VARIABLE; i++) {
    if (!(comdats[i] = LLVMGetComdat(globals.items[i])))
      continue;
    void **first = map_slot(&first_members, (const void *)&comdats[i], sizeof(void *));
    if (!*first) {
      *first = (void *)&comdats[i];
      continue;
    }
    const uint32_t leader = (uint32_t)((LLVMComdatRef *)*first - comdats);
    add_link(builder, i, leader, EDGE_TIE);
    add_link(builder, leader, i, EDGE_TIE);
  }
  free(first_members.entries);
}

static void sort_links(Builder *builder) {
  Graph *graph = &builder->graph;
  FOR_EACH (link, &builder->links)
    graph->nodes[link->source].edge_count++;
  uint32_t next = 0;
  for (Node *node = graph->nodes; node < graph->nodes + graph->globals.count; node++) {
    node->first_edge = next;
    next += node->edge_count;
    node->edge_count = 0;
  }
  vector_reserve(&graph->edges, (size_t)next + 1);
  graph->edges.count = next;
  FOR_EACH (link, &builder->links) {
    Node *node = &graph->nodes[link->source];
    graph->edges.items[node->first_edge + node->edge_count++] = link->edge;
  }
}

Graph build_graph(LLVMModuleRef module) {
  Builder builder = {.graph.globals = list_globals(module)};
  const ValueList globals = builder.graph.globals;
  builder.graph.nodes = NEW_ARRAY(Node, globals.count);
  builder.last_edges = NEW_ARRAY(Edge, globals.count);
  FOR_EACH (global, &globals)
    *map_slot(&builder.graph.indices, (const void *)global, sizeof(void *)) = (void *)global;

  for (uint32_t i = 0; i < globals.count; i++) {
    link_users(&builder, globals.items[i], i, EDGE_ADDRESS);
    if (kind_of(globals.items[i]) == KIND_FUNCTION)
      scan_function(&builder, i);
    else if (kind_of(globals.items[i]) == KIND_VARIABLE)
      scan_variable(&builder, i, LLVMGetModuleDataLayout(module));
    link_associate(&builder, i);
  }
  link_comdats(&builder);
  sort_links(&builder);
  vector_free(&builder.links);
  vector_free(&builder.pending);
  return builder.graph;
}

void free_graph(Graph *graph) {
  vector_free(&graph->globals);
  vector_free(&graph->edges);
  vector_free(&graph->inline_assembly);
  free(graph->indices.entries);
}
