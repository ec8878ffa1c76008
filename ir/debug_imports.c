// The object that defines a file's code describes its variables and classes. An importer only needs
// declarations of the classes, and the names that debug_scopes.c may add to inlined functions.

#include "debug_imports.h"
#include "debug_scopes.h"
#include "llvm_setters.h"
#include "metadata.h"

static LLVMValueRef declare_if_possible(DebugWalk *walk, LLVMValueRef type) {
  return is_nameable_class(type) ? declare_class(walk, walk->context, type) : type;
}

static bool is_static(LLVMValueRef expression) {
  LLVMValueRef variable = LLVMGetOperand(expression, EXPRESSION_VARIABLE);
  return LLVMGetOperand(variable, VARIABLE_NAME) &&
         (llvm_is_local_to_unit(variable) ||
          get_enclosing_subprogram(LLVMGetOperand(variable, VARIABLE_SCOPE)));
}

// Keeps the statics that the importable functions refer to, the constants at file scope and
// the using directives.
static ForeignNodeList list_foreign_nodes(LLVMModuleRef module) {
  Map referenced = {};
  FOR_EACH_VARIABLE (global, module) {
    ValueList expressions = get_debug_expressions(global);
    if (expressions.count && !is_static(expressions.items[0]))
      LLVMGlobalClearMetadata(global);
    else
      FOR_EACH (expression, &expressions)
        *slot_by_address(&referenced, LLVMGetOperand(*expression, EXPRESSION_VARIABLE)) = global;
    vector_free(&expressions);
  }
  ForeignNodeList nodes = {};
  ValueList compile_units = named_metadata(module, "llvm.dbg.cu");
  FOR_EACH (compile_unit, &compile_units) {
    ValueList expressions = debug_list(*compile_unit, LIST_VARIABLES);
    FOR_EACH (expression, &expressions) {
      LLVMValueRef variable = LLVMGetOperand(*expression, EXPRESSION_VARIABLE);
      if (find_by_address(&referenced, variable) ||
          (llvm_has_constant_value(*expression) && is_file_scope_variable(variable)))
        vector_push(&nodes, (ForeignNode){*compile_unit, *expression});
    }
    vector_free(&expressions);
    list_using_directives(*compile_unit, &nodes);
    clear_debug_lists(*compile_unit);
  }
  vector_free(&compile_units);
  free(referenced.entries);
  return nodes;
}

void prepare_debug_information_for_import(LLVMModuleRef module) {
  ForeignNodeList nodes = list_foreign_nodes(module);
  add_foreign_nodes(module, nodes);
  if (may_describe_classes(module)) {
    DebugWalk walk = {.meet_structure = declare_if_possible,
                      .context = LLVMCreateDIBuilder(module)};
    walk_module(&walk, module);
    FOR_EACH (foreign, &nodes)
      walk_node(&walk, foreign->compile_unit, foreign->node);
    LLVMDisposeDIBuilder(walk.context);
    free_debug_walk(&walk);
  }
  vector_free(&nodes);
}
