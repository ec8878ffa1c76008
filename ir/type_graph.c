// Two structures are identical if their members are, through pointers too. Types form cycles, so
// this is solved by partition refinement: named structures start in one class per name, and each
// round hashes every type with the previous round's classes, until no class splits.
//
// A declaration is identical to the definitions of its name if those are all in one class, since
// that is what a debugger resolves it to. Most files only declare some of the structures that
// they point to, so without this rule almost nothing would merge.

#include "type_graph.h"
#include "debug_walk.h"

// Each round propagates a difference through one more structure. Beyond this, nothing is merged.
enum { MAX_ROUND_COUNT = 100 };

typedef struct TypeNode TypeNode;

typedef struct {
  const void *key[3]; // the name, the scope and the tag
  const TypeNode *first_definition;
  bool has_several_classes;
  bool has_several_layouts; // its definitions differ even without following pointers
} TypeName;

struct TypeNode {
  LLVMValueRef value;
  TypeName *name; // of a named structure
  uint64_t field_hash;
  uint64_t hash, previous_hash; // 0 for a declaration
  TypeNode **operands;
  uint32_t operand_count;
};

typedef VECTOR(TypeNode *) TypeNodeList;

struct TypeGraph {
  Map nodes, names, representatives;
  TypeNodeList pending; // named definitions whose operands are not added yet
  TypeNodeList order;   // each node follows its operands, except those that are named structures
  TypeNodeList definitions; // of named structures
  bool has_converged;
};

TypeGraph *create_type_graph() { return NEW(TypeGraph); }

static TypeName *intern_type_name(TypeGraph *graph, LLVMValueRef structure) {
  const TypeName name = {
      .key = {LLVMGetOperand(structure, NODE_NAME), LLVMGetOperand(structure, NODE_SCOPE),
              (const void *)(uintptr_t)LLVMGetDINodeTag(LLVMValueAsMetadata(structure))}};
  TypeName *interned = map_find(&graph->names, (const void *)name.key, sizeof name.key);
  if (!interned) {
    *(interned = NEW(TypeName)) = name;
    *map_slot(&graph->names, (const void *)interned->key, sizeof name.key) = interned;
  }
  return interned;
}

// LLVM uniques all other operands (strings, constants, basic types, enumerators, array bounds), so
// their addresses stand for their contents.
static bool may_refer_to_structures(LLVMValueRef operand) {
  if (!operand || !LLVMIsAMDNode(operand))
    return false;
  const LLVMMetadataKind kind = kind_of_node(operand);
  return kind == LLVMDIDerivedTypeMetadataKind || kind == LLVMDICompositeTypeMetadataKind ||
         kind == LLVMDISubroutineTypeMetadataKind || kind == LLVMMDTupleMetadataKind;
}

static TypeNode *add_node(TypeGraph *graph, LLVMValueRef value);

static void add_operands(TypeGraph *graph, TypeNode *node) {
  const bool is_tuple = kind_of_node(node->value) == LLVMMDTupleMetadataKind;
  const unsigned count = LLVMGetMDNodeNumOperands(node->value);
  if (!is_tuple) {
    LLVMMetadataRef type = LLVMValueAsMetadata(node->value);
    const uint32_t fields[] = {LLVMGetDINodeTag(type), LLVMDITypeGetLine(type),
                               LLVMDITypeGetFlags(type), LLVMDITypeGetAlignInBits(type)};
    node->field_hash = hash_bytes(fields, sizeof fields);
  }
  node->operands = NEW_ARRAY(TypeNode *, count);
  // A type's first operand is its file, whose path depends on where the compiler ran.
  for (unsigned i = is_tuple ? 0 : NODE_SCOPE; i < count; i++) {
    LLVMValueRef operand = LLVMGetOperand(node->value, i);
    const bool is_type = may_refer_to_structures(operand);
    node->field_hash = combine_hashes(node->field_hash, is_type ? 1 : (uintptr_t)operand);
    if (is_type && (is_tuple || i != NODE_SCOPE))
      node->operands[node->operand_count++] = add_node(graph, operand);
  }
  vector_push(&graph->order, node);
}

static TypeNode *add_node(TypeGraph *graph, LLVMValueRef value) {
  TypeNode *node = find_by_address(&graph->nodes, value);
  if (node)
    return node;
  node = NEW(TypeNode);
  node->value = value;
  *map_slot(&graph->nodes, (const void *)&node->value, sizeof(LLVMValueRef)) = node;
  if (!is_structure(value) || !LLVMGetOperand(value, NODE_NAME)) {
    add_operands(graph, node);
    return node;
  }
  node->name = intern_type_name(graph, value);
  if (!is_type_declaration(value)) {
    vector_push(&graph->pending, node);
    vector_push(&graph->definitions, node);
    if (!node->name->first_definition)
      node->name->first_definition = node;
  }
  return node;
}

void add_structure(TypeGraph *graph, LLVMValueRef structure) {
  add_node(graph, structure);
  while (graph->pending.count)
    add_operands(graph, graph->pending.items[--graph->pending.count]);
}

static uint64_t get_operand_hash(const TypeNode *operand) {
  if (!operand->name)
    return operand->hash;
  return operand->name->has_several_classes
             ? combine_hashes((uintptr_t)operand->name, operand->previous_hash)
             : (uintptr_t)operand->name;
}

// Returns the number of classes beyond one for each name.
static size_t refine_classes(TypeGraph *graph) {
  FOR_EACH (node, &graph->order) {
    uint64_t hash = (*node)->field_hash;
    for (uint32_t i = 0; i < (*node)->operand_count; i++)
      hash = combine_hashes(hash, get_operand_hash((*node)->operands[i]));
    (*node)->hash = hash;
  }
  Map classes = {};
  FOR_EACH (node, &graph->definitions) {
    (*node)->previous_hash = (*node)->hash;
    if ((*node)->hash == (*node)->name->first_definition->hash)
      continue;
    (*node)->name->has_several_classes = true;
    *map_slot(&classes, &(*node)->hash, sizeof(uint64_t)) = *node;
  }
  free(classes.entries);
  return classes.count;
}

void compute_type_classes(TypeGraph *graph) {
  size_t class_count = 0;
  for (unsigned round = 0; round < MAX_ROUND_COUNT && !graph->has_converged; round++) {
    const size_t previous_count = class_count;
    class_count = refine_classes(graph);
    graph->has_converged = class_count == previous_count;
    for (size_t i = 0; !round && i < graph->definitions.count; i++) {
      TypeName *name = graph->definitions.items[i]->name;
      name->has_several_layouts = name->has_several_classes;
    }
  }
}

LLVMValueRef get_canonical_structure(TypeGraph *graph, LLVMValueRef structure) {
  const TypeNode *node = find_by_address(&graph->nodes, structure);
  // A debugger looks a name up in the current compile unit first, so if the name has several
  // meanings, each unit keeps its own description.
  if (!node || !graph->has_converged || (node->name && node->name->has_several_layouts))
    return structure;
  if (node->name && is_type_declaration(structure)) {
    if (node->name->has_several_classes || !node->name->first_definition)
      return structure;
    node = node->name->first_definition;
  }
  void **representative = map_slot(&graph->representatives, &node->hash, sizeof node->hash);
  if (!*representative)
    *representative = node->value;
  return *representative;
}
