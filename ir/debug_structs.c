// C has no rule that types of one name are the same, so LLVM keeps each file's copy of each
// structure. Inlining one function brings all the structures of its file into a partition, and the
// copies would make up most of the output. Here those that are structurally identical become one.

#include "debug_structs.h"
#include "debug_walk.h"
#include "metadata.h"
#include "type_graph.h"

static bool is_at_file_scope(LLVMValueRef type) {
  LLVMValueRef scope = LLVMGetOperand(type, NODE_SCOPE);
  return !scope || (is_structure(scope) && is_at_file_scope(scope));
}

static LLVMValueRef collect_structure(DebugWalk *walk, LLVMValueRef type) {
  add_structure(walk->context, type);
  return nullptr;
}

static LLVMValueRef replace_structure(DebugWalk *walk, LLVMValueRef type) {
  return LLVMGetOperand(type, TYPE_IDENTIFIER) || !is_at_file_scope(type)
             ? type
             : get_canonical_structure(walk->context, type);
}

void merge_debug_structures(LLVMModuleRef module) {
  const ValueList compile_units = named_metadata(module, "llvm.dbg.cu");
  if (compile_units.count < 2 || may_describe_classes(module))
    return;
  TypeGraph *graph = create_type_graph();
  DebugWalk walk = {
      .meet_structure = collect_structure, .meets_declarations = true, .context = graph};
  walk_module(&walk, module);
  free_debug_walk(&walk);
  compute_type_classes(graph);
  walk = (DebugWalk){
      .meet_structure = replace_structure, .meets_declarations = true, .context = graph};
  walk_module(&walk, module);
  free_debug_walk(&walk);
}
