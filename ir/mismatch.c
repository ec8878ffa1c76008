// Disagreements between files that only the IR can show. src/report words them.

#include "plan.h"

// Only a call shows that the compiler knew the signature; "(...)" is C's way of not knowing it.
static bool signatures_differ(const Lto *lto, GlobalId use, bool is_called) {
  const GlobalId definition = resolve_global(lto, use);
  if (!definition.module || !(is_called || summary_of(use)->is_definition))
    return false;
  const char *declared = text_of(&use.module->summary, summary_of(use)->signature);
  const char *defined = text_of(&definition.module->summary, summary_of(definition)->signature);
  return summary_of(definition)->kind == KIND_FUNCTION && !strings_equal(declared, defined) &&
         !strstr(declared, "(...)");
}

// An incomplete type has no size, or that of one byte. C++ declares its tables with made-up types.
// COMMON definitions have warnings of their own.
static bool sizes_differ(const Lto *lto, GlobalId use, const Symbol *symbol) {
  const GlobalSummary *global = summary_of(use);
  const uint64_t defined = resolver_extent(lto->resolver, symbol->file, symbol->file_index).size;
  return symbol->type != TYPE_FUNCTION && global->bytes && defined && global->bytes != defined &&
         !starts_with(symbol->name, "_ZT") && global->linkage != LLVMAppendingLinkage &&
         global->linkage != LLVMCommonLinkage;
}

static void check_module(const Lto *lto, Module *module) {
  bool *is_called = NEW_ARRAY(bool, module->summary.globals.count);
  FOR_EACH (edge, &module->summary.edges)
    is_called[edge->target] |= edge->kind == EDGE_CALL;
  FOR_EACH_GLOBAL (use, module) {
    const GlobalSummary *global = summary_of(use);
    const Symbol *symbol = global->symbol ? file_symbol_of(use)->symbol : nullptr;
    if (!symbol || symbol->state == SYMBOL_UNDEFINED || symbol->state == SYMBOL_ASSIGNED ||
        symbol->file == module->file)
      continue;
    const bool is_function = global->kind == KIND_FUNCTION;
    if (is_function ? signatures_differ(lto, use, is_called[use.index])
                    : sizes_differ(lto, use, symbol))
      vector_push(&lto->resolver->clashes,
                  (Clash){.kind = is_function ? CLASH_SIGNATURE : CLASH_SIZE,
                          .symbol = symbol,
                          .files = {symbol->file, module->file},
                          .indices = {symbol->file_index, global->symbol - 1}});
  }
}

void warn_of_mismatches(const Lto *lto) {
  FOR_EACH (module, &lto->modules)
    if ((*module)->round == lto->round && lto->settings.options->lto.warn_type_mismatch)
      check_module(lto, *module);
}
