// Chooses the small functions and constants that a unit borrows from other units, to inline or
// fold.

#include "plan.h"

// A function that an import calls must be smaller still, so that chains of calls end.
enum { DEPTH_DECAY_PERCENT = 70 };

typedef struct {
  GlobalId id;
  uint32_t limit; // on the size of what it may bring in
} Importer;

typedef struct {
  const Lto *lto;
  Unit *unit;
  VECTOR(Importer) queue;
  Map chosen;
} Chooser;

static bool can_import(const Chooser *chooser, GlobalId id) {
  const Decision *decision = decision_of(id);
  const GlobalSummary *global = summary_of(id);
  const bool may_be_replaced = !decision->is_dso_local && global->linkage != LLVMExternalLinkage &&
                               !is_odr_linkage(global->linkage);
  if (!global->is_importable || decision->fate == FATE_REDEFINED ||
      (global->kind == KIND_VARIABLE && !global->is_constant && !decision->is_read_only) ||
      may_be_replaced || decision->is_wrapped || decision->is_interposable ||
      decision->code_class || decision->is_externally_accessed ||
      id.module->family != chooser->unit->modules.items[0]->family)
    return false;
  // Whether --wrap redirects a reference depends on the file that holds it.
  FOR_EACH_REFERENCE (edge, id) {
    const FileSymbol *target = file_symbol_of((GlobalId){id.module, edge->target});
    if (target && (target->is_redirected || target->symbol->is_wrapped))
      return false;
  }
  return true;
}

static void consider_references(Chooser *chooser, Importer importer) {
  FOR_EACH_REFERENCE (edge, importer.id) {
    const GlobalId reference = {importer.id.module, edge->target};
    if (!file_symbol_of(reference) || file_symbol_of(reference)->is_redirected)
      continue;
    const GlobalId target = resolve_global(chooser->lto, reference);
    if (!target.module || target.module->unit == chooser->unit)
      continue;
    const GlobalSummary *global = summary_of(target);
    if (global->kind == KIND_FUNCTION &&
        (edge->kind != EDGE_CALL || import_size(global) > importer.limit))
      continue;
    // Most tables of pointers are only passed on. A vtable is too, but is read after inlining.
    if (global->kind == KIND_VARIABLE && global->node.edge_count &&
        !summary_of(reference)->is_only_read && global->unnamed_address != LLVMGlobalUnnamedAddr)
      continue;
    if (!can_import(chooser, target))
      continue;
    void **slot = map_string_slot(&chooser->chosen, global_name(target));
    if (*slot)
      continue;
    *slot = chooser;
    vector_push(&chooser->unit->imports, target);
    vector_push(&chooser->queue, (Importer){target, (uint32_t)((uint64_t)importer.limit *
                                                               DEPTH_DECAY_PERCENT / 100)});
  }
}

static int compare_imports(const void *left, const void *right) {
  const GlobalId *a = left, *b = right;
  return a->module != b->module ? COMPARE(file_order(a->module->file), file_order(b->module->file))
                                : COMPARE(a->index, b->index);
}

void choose_imports(const Lto *lto, Unit *unit) {
  if (lto->units.count == 1 || !lto->settings.level)
    return;
  Chooser chooser = {.lto = lto, .unit = unit};
  FOR_EACH (module, &unit->modules)
    FOR_EACH_GLOBAL (id, *module) {
      const Decision *decision = decision_of(id);
      if (decision->is_live && summary_of(id)->kind == KIND_FUNCTION &&
          (decision->fate == FATE_STATIC || decision->fate >= FATE_INTERNALIZED))
        consider_references(&chooser, (Importer){id, lto->settings.import_limit});
    }
  for (size_t i = 0; i < chooser.queue.count; i++)
    consider_references(&chooser, chooser.queue.items[i]);
  vector_sort(&unit->imports, compare_imports);
  vector_free(&chooser.queue);
  free(chooser.chosen.entries);
}
