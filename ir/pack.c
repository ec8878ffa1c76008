// A pack is a thin module cut down to what other units may import. Loading it costs a fraction of
// loading the module, and an edit to anything else in the module leaves the importers' keys alone.

#include "debug_imports.h"
#include "debug_scopes.h"
#include "inline_assembly.h"
#include "linkage.h"
#include "llvm.h"
#include "metadata.h"
#include "survey.h"

enum { MAX_CONSTANT_BYTES = 256 };

static bool is_importable(const Lto *lto, const Summary *summary, const GlobalSummary *global,
                          LLVMValueRef value) {
  if (!global->symbol || !global->order || global->is_pinned || global->node.has_label_addresses)
    return false;
  if (global->kind == KIND_VARIABLE) {
    if (!(global->is_constant || global->is_only_read) || global->bytes > MAX_CONSTANT_BYTES ||
        LLVMIsExternallyInitialized(value) || global->linkage == LLVMAppendingLinkage ||
        global->linkage == LLVMCommonLinkage)
      return false;
  } else if (global->kind != KIND_FUNCTION || import_size(global) > lto->settings.import_limit ||
             has_attribute(value, "noinline")) {
    return false;
  }
  FOR_EACH_EDGE (edge, summary->edges.items, global->node)
    if (edge->kind == EDGE_TIE)
      return false;
  return true;
}

// The pack's own definitions and the strings that they use stay; the rest become declarations.
static void strip_module(const Module *input, LLVMModuleRef module, const Graph *graph,
                         const Summary *summary) {
  for (size_t i = 0; i < summary->globals.count; i++) {
    const GlobalSummary *global = &summary->globals.items[i];
    LLVMValueRef value = graph->globals.items[i];
    name_for_linking(value, input, summary, global);
    leave_comdat(value);
    ValueList expressions =
        global->kind == KIND_VARIABLE ? get_debug_expressions(value) : (ValueList){};
    if (global->is_importable) {
      LLVMSetLinkage(value, LLVMWeakODRLinkage);
      if (global->has_inline_sections)
        mark_inline_sections(value, input, global);
    } else if (global->is_definition && !global->is_string) {
      if (is_local_linkage(global->linkage))
        promote(value);
      if (global->kind == KIND_FUNCTION)
        LLVMSetLinkage(value, LLVMAvailableExternallyLinkage);
      else
        drop_definition(value);
    }
    if (global->kind == KIND_VARIABLE)
      set_debug_expressions(value, global->is_string ? (ValueList){} : expressions);
    vector_free(&expressions);
  }
  LLVMSetModuleInlineAsm2(module, "", 0);
  run_passes(module, "elim-avail-extern,globaldce", nullptr);
  // An importer may read a string, but only the module's own unit defines it: it has one address.
  FOR_EACH_VARIABLE (variable, module)
    if (is_mergeable_string(variable)) {
      promote(variable);
      LLVMSetLinkage(variable, LLVMAvailableExternallyLinkage);
    }
}

void make_pack(const Lto *lto, const Module *input, LLVMModuleRef module, const Graph *graph,
               Summary *summary) {
  if (!lto->settings.level || module_flag(module, "SemanticInterposition", 0))
    return;
  bool has_any = false;
  for (size_t i = 0; i < summary->globals.count; i++) {
    GlobalSummary *global = &summary->globals.items[i];
    global->is_importable = is_importable(lto, summary, global, graph->globals.items[i]);
    has_any |= global->is_importable;
  }
  if (!has_any)
    return;
  strip_module(input, module, graph, summary);
  prepare_debug_information_for_import(module);
  summary->pack = bitcode_of(module);
}
