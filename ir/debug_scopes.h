// Keeps variables visible to a debugger in code that is compiled apart from their definitions.
#pragma once

#include "debug_walk.h"
#include "plan.h"

// A variable or using directive that another object describes, and that inlined code in this one
// may have in scope.
typedef struct {
  LLVMValueRef compile_unit;
  LLVMValueRef node; // a DIGlobalVariableExpression or a DIImportedEntity
} ForeignNode;

typedef VECTOR(ForeignNode) ForeignNodeList;

// The module carries the list through bitcode and merging. Merging concatenates the lists.
void add_foreign_nodes(LLVMModuleRef module, ForeignNodeList nodes);
ForeignNodeList take_foreign_nodes(LLVMModuleRef module);

bool is_using_directive(LLVMValueRef node);
// Appends the using directives at file scope in the unit's main source file.
void list_using_directives(LLVMValueRef compile_unit, ForeignNodeList *nodes);

// The DIGlobalVariableExpressions that give the locations of source variables within `global`.
ValueList get_debug_expressions(LLVMValueRef global);
// Removes all other metadata from a variable.
void set_debug_expressions(LLVMValueRef global, ValueList expressions);

// Call it after optimizing. Adds to each inlined function the names of its scope that a
// debugger would otherwise not find.
void describe_inlined_scopes(const Lto *lto, LLVMModuleRef module);
