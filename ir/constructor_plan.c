// LLVM's GlobalOpt evaluates a constructor from the variables' initializers, and stores the result
// in them. That moves the constructor before all other code, which is sound only if no code that
// really runs earlier reads or writes those variables. LLVM sees neither the other units nor the
// native objects and shared libraries, and it reorders constructors of equal priority.
//
// Code outside LTO can enter it only through a root: a definition that is preserved or retained.
// So whatever a root other than main reaches counts as "accessed early", and so does whatever each
// constructor reaches that is not evaluated. A constructor is evaluable if it reaches no mutable
// variable that is accessed early, and nothing outside its unit.

#include "constructor_plan.h"

// In globals. It keeps the time linear; the evaluator gives up on large functions anyway.
enum { MAX_CLOSURE_SIZE = 64, MAX_EVALUABLE_COUNT = 65534 };

typedef struct {
  const Lto *lto;
  Map accessed_early; // by the address of the Decision
  GlobalIdList pending;
} Planner;

static void mark_accessed_early(Planner *planner, GlobalId start) {
  vector_push(&planner->pending, start);
  while (planner->pending.count) {
    const GlobalId id = planner->pending.items[--planner->pending.count];
    if (!id.module || find_by_address(&planner->accessed_early, decision_of(id)))
      continue;
    *slot_by_address(&planner->accessed_early, decision_of(id)) = planner;
    vector_push(&planner->pending, resolve_global(planner->lto, id));
    FOR_EACH_REFERENCE (edge, id)
      vector_push(&planner->pending, (GlobalId){id.module, edge->target});
  }
}

static bool is_entered_before_main(const Lto *lto, GlobalId id) {
  const char *name = global_name(id);
  if (!is_root(lto, id) || starts_with(name, "llvm.global_"))
    return false;
  return !summary_of(id)->symbol || !strings_equal(name, "main");
}

static bool contains_global(const GlobalId *globals, size_t count, GlobalId id) {
  for (size_t i = 0; i < count; i++)
    if (globals[i].module == id.module && globals[i].index == id.index)
      return true;
  return false;
}

// Appends the globals that the function reaches to `closure`. False if one is outside the unit.
static bool compute_closure(const Lto *lto, GlobalId function, GlobalIdList *closure) {
  vector_push(closure, function);
  for (size_t i = 0; i < closure->count; i++) {
    const GlobalId id = closure->items[i];
    FOR_EACH_REFERENCE (edge, id) {
      const GlobalId target = resolve_global(lto, (GlobalId){id.module, edge->target});
      if (!target.module || target.module->unit != function.module->unit ||
          closure->count > MAX_CLOSURE_SIZE)
        return false;
      if (!contains_global(closure->items, closure->count, target))
        vector_push(closure, target);
    }
  }
  return true;
}

static bool is_evaluable(const Planner *planner, GlobalIdList closure) {
  FOR_EACH (id, &closure)
    if (summary_of(*id)->kind == KIND_VARIABLE && !summary_of(*id)->is_constant &&
        find_by_address(&planner->accessed_early, decision_of(*id)))
      return false;
  return true;
}

static const StructorSummary *get_structor(ConstructorEntry entry) {
  return &entry.module->summary.structors.items[entry.index];
}

// In the order of execution.
static int compare_entries(const void *left, const void *right) {
  const ConstructorEntry *a = left, *b = right;
  if (get_structor(*a)->priority != get_structor(*b)->priority)
    return COMPARE(get_structor(*a)->priority, get_structor(*b)->priority);
  return a->module != b->module ? COMPARE(file_order(a->module->file), file_order(b->module->file))
                                : COMPARE(a->index, b->index);
}

// Appends the entry's closure. False if the entry is not a candidate for evaluation.
static bool find_closure(const Lto *lto, ConstructorEntry entry, GlobalIdList *closure) {
  const GlobalId function = {entry.module, get_structor(entry)->function};
  closure->count = 0;
  return get_structor(entry)->key == NO_GLOBAL && is_emitted(decision_of(function)) &&
         compute_closure(lto, function, closure);
}

// A script, or IR that runs the constructors itself, decides when they run and where .bss is.
static bool may_evaluate_constructors(const Lto *lto) {
  const Symbol *array = symbol_table_find(lto->resolver->table, "__init_array_start");
  FOR_EACH (module, &lto->modules)
    for (uint32_t i = 0; array && i < (*module)->file->symbol_count; i++)
      if ((*module)->file->symbols[i].symbol == array)
        return false;
  return !lto->surroundings.has_user_script && !is_relocatable(lto->settings.options);
}

static void rank_constructors(Lto *lto, ConstructorList entries) {
  Planner planner = {.lto = lto};
  GlobalIdList closure = {};
  FOR_EACH (module, &lto->modules)
    FOR_EACH_GLOBAL (id, *module)
      if (is_entered_before_main(lto, id))
        mark_accessed_early(&planner, id);
  // LLVM may fail to evaluate a candidate, and then leaves the later ones of that unit alone.
  const Unit *unit = nullptr;
  FOR_EACH (entry, &entries) {
    if ((!unit || entry->module->unit == unit) && find_closure(lto, *entry, &closure) &&
        is_evaluable(&planner, closure) &&
        lto->evaluable_constructors.count < MAX_EVALUABLE_COUNT) {
      unit = entry->module->unit;
      vector_push(&lto->evaluable_constructors, *entry);
      entry->module->constructor_ranks[entry->index] = (uint32_t)lto->evaluable_constructors.count;
    } else {
      mark_accessed_early(&planner, (GlobalId){entry->module, get_structor(*entry)->function});
    }
  }
  vector_free(&closure);
  vector_free(&planner.pending);
  free(planner.accessed_early.entries);
}

void choose_evaluable_constructors(Lto *lto) {
  ConstructorList entries = {};
  GlobalIdList closure = {};
  bool has_candidate = false, has_unknown_entry = false;
  lto->evaluable_constructors.count = 0;
  FOR_EACH (module, &lto->modules) {
    (*module)->constructor_ranks = NEW_ARRAY(uint32_t, (*module)->summary.structors.count);
    for (uint32_t i = 0; i < (*module)->summary.structors.count; i++) {
      const ConstructorEntry entry = {*module, i};
      if (get_structor(entry)->is_destructor)
        continue;
      vector_push(&entries, entry);
      if (get_structor(entry)->function == NO_GLOBAL)
        has_unknown_entry = true;
      else
        has_candidate = has_candidate || find_closure(lto, entry, &closure);
    }
  }
  vector_sort(&entries, compare_entries);
  if (has_candidate && !has_unknown_entry && may_evaluate_constructors(lto))
    rank_constructors(lto, entries);
  vector_free(&closure);
  vector_free(&entries);
}
