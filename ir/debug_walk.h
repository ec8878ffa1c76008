// Walks the debug information that functions and variables lead to.
#pragma once

#include "globals.h"
#include "tenon/support/map.h"

#include <llvm-c/DebugInfo.h>

// Operands. Types, functions, blocks and namespaces all have their scope in the same place.
enum { NODE_FILE, NODE_SCOPE, NODE_NAME };
enum { TYPE_BASE = 5, TYPE_MEMBERS, TYPE_VTABLE_HOLDER, TYPE_PARAMETERS, TYPE_IDENTIFIER };
enum {
  FUNCTION_SYMBOL = 3,
  FUNCTION_TYPE,
  FUNCTION_UNIT,
  FUNCTION_DECLARATION,
  FUNCTION_LOCALS,
  FUNCTION_CLASS,
  FUNCTION_PARAMETERS
};
enum { VARIABLE_SCOPE, VARIABLE_NAME, VARIABLE_TYPE = 3 };
enum { IMPORT_SCOPE, IMPORT_ENTITY, IMPORT_FILE = 3 };
enum { EXPRESSION_VARIABLE, EXPRESSION_OPERATIONS };

static inline uint64_t combine_hashes(uint64_t first, uint64_t second) {
  return hash_bytes((const uint64_t[]){first, second}, 2 * sizeof(uint64_t));
}

LLVMMetadataKind kind_of_node(LLVMValueRef node);
// Or a class or a union.
bool is_structure(LLVMValueRef node);
bool is_type_declaration(LLVMValueRef type);
// An anonymous namespace counts as the scope that contains it. `scope` may be null.
bool is_file_scope(LLVMValueRef scope);
// Whether the node defines a structure or a typedef whose name needs no qualification.
bool is_file_scope_type(LLVMValueRef node);
// Whether a DIGlobalVariable has a name that needs no qualification.
bool is_file_scope_variable(LLVMValueRef variable);
// The function that contains `scope`, or null.
LLVMValueRef get_enclosing_subprogram(LLVMValueRef scope);

typedef struct DebugWalk DebugWalk;

struct DebugWalk {
  // Gets each structure's definition, once. Returns the same, to have it walked, or what the walked
  // nodes should refer to instead, or null to skip it. If this is null, only scopes are walked.
  LLVMValueRef (*meet_structure)(DebugWalk *walk, LLVMValueRef type);
  bool meets_declarations; // too
  void *context;
  LLVMValueRef compile_unit; // in which the current node was found

  Map seen;
  ValueList pending;
  ValueList walked; // in the order of the walk
};

void walk_function(DebugWalk *walk, LLVMValueRef function);
void walk_compile_unit(DebugWalk *walk, LLVMValueRef compile_unit);
// Walks every function and compile unit.
void walk_module(DebugWalk *walk, LLVMModuleRef module);
// Returns what stands for the node.
LLVMValueRef walk_node(DebugWalk *walk, LLVMValueRef compile_unit, LLVMValueRef node);
bool has_walked(const DebugWalk *walk, LLVMValueRef node);
void free_debug_walk(DebugWalk *walk);

// Whether a declaration could stand for the node.
bool is_nameable_class(LLVMValueRef node);
// For meet_structure: makes a declaration of the class.
LLVMValueRef declare_class(DebugWalk *walk, LLVMDIBuilderRef builder, LLVMValueRef type);
// Only functions with mangled names are taken as a sign of classes.
bool may_describe_classes(LLVMModuleRef module);
