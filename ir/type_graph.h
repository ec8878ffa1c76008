// Finds the C structures of a module's debug information that are structurally identical.
#pragma once

#include "globals.h"

typedef struct TypeGraph TypeGraph;

TypeGraph *create_type_graph();
// Adds a structure and every type that it refers to.
void add_structure(TypeGraph *graph, LLVMValueRef structure);
// Call it once, after adding all structures.
void compute_type_classes(TypeGraph *graph);
// Returns the definition that can replace a definition or declaration, which may be itself.
LLVMValueRef get_canonical_structure(TypeGraph *graph, LLVMValueRef structure);
