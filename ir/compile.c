// A round of LTO, as the linker's own process sees it: survey, plan, look in the cache, and start a
// worker for each unit that is left.

#include "constructor_plan.h"
#include "cs_profile.h"
#include "debug_names.h"
#include "huge_pages.h"
#include "plan.h"
#include "progress.h"
#include "read_only.h"
#include "remarks.h"
#include "split_dwarf.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/parallel.h"
#include "tenon/support/timing.h"
#include "tokens.h"
#include "workers.h"

// Enough to make clashes rare, and short because every static's name carries one.
constexpr uint64_t TAG_MASK = (UINT64_C(1) << 32) - 1;

// In instructions; several seconds of processor time.
enum { MIN_WORK_FOR_HUGE_PAGES = 150000 };

typedef struct {
  Lto *lto;
  BytesList *objects;       // by unit
  VECTOR(uint32_t) pending; // the units to compile
} Round;

Lto *ir_create(Resolver *resolver, LtoSurroundings surroundings, const char *output_path) {
  Lto *lto = NEW(Lto);
  lto->resolver = resolver;
  lto->surroundings = surroundings;
  lto->settings = read_settings(resolver->options);
  lto->settings.output_path = output_path;
  load_cs_profile(&lto->settings);
  lto->settings_key = settings_key(&lto->settings);
  // These options are for looking at the stages, so the stages must run.
  if (resolver->options->lto.save_temps || resolver->options->lto.emit != EMIT_NOTHING)
    lto->settings.cache.directory = nullptr;
  cache_open(&lto->settings.cache);
  open_tokens(lto->settings.jobs, resolver->options->threads);
  return lto;
}

InputFile *ir_file_with_tag(const Lto *lto, uint64_t tag) {
  const Module *module = map_find(&lto->modules_by_tag, &tag, sizeof tag);
  return module ? module->file : nullptr;
}

// The tag comes from the source's name, because an object's own is often a temporary one.
static Module *create_module(Lto *lto, InputFile *file, Map *last_tags) {
  Module *module = file->bitcode->module = NEW(Module);
  module->file = file;
  module->round = lto->round;
  module->file_class = lto->surroundings.file_class(lto->surroundings.context, file);
  const char *source = file->bitcode->source_name;
  const uint64_t **last = (const uint64_t **)map_string_slot(last_tags, source);
  module->tag = *last ? **last : hash_bytes(source, strlen(source)) & TAG_MASK;
  while (!module->tag || ir_file_with_tag(lto, module->tag))
    module->tag = (hash_bytes(&module->tag, sizeof module->tag) + lto->modules.count) & TAG_MASK;
  *last = &module->tag;
  *map_slot(&lto->modules_by_tag, &module->tag, sizeof module->tag) = module;
  return module;
}

static int compare_modules(const void *left, const void *right) {
  return COMPARE(file_order((*(Module *const *)left)->file),
                 file_order((*(Module *const *)right)->file));
}

static void add_new_modules(Lto *lto) {
  ModuleList added = {};
  Map last_tags = {};
  FOR_EACH (file, &lto->resolver->files)
    if ((*file)->kind == FILE_BITCODE && !(*file)->bitcode->module) {
      vector_push(&added, create_module(lto, *file, &last_tags));
      vector_push(&lto->modules, added.items[added.count - 1]);
    }
  vector_sort(&lto->modules, compare_modules);
  survey_modules(lto, added);
  find_ambiguous_debug_names(lto);
  free(last_tags.entries);
}

static void choose_imports_of(void *context, size_t index) {
  const Lto *lto = context;
  choose_imports(lto, lto->units.items[index]);
}

static void make_plan(Lto *lto) {
  decide_liveness(lto);
  form_units(lto);
  find_read_only_variables(lto);
  parallel_for(lto->units.count, choose_imports_of, lto);
  choose_evaluable_constructors(lto);
  decide_exposure(lto);
  compute_unit_keys(lto);
  exit_on_errors();
}

// A unit's entry holds its one object, or the keys of its pieces. Empty unless all are there.
static BytesList load_unit(const Cache *cache, Key key) {
  const ResultList entry = cache_load(cache, key);
  BytesList objects = results_of_kind(entry, RESULT_DATA);
  FOR_EACH (result, &entry) {
    if (result->kind != RESULT_KEY)
      continue;
    const ResultList piece = cache_load(cache, *(const Key *)result->bytes.data);
    if (!piece.count)
      return (BytesList){};
    vector_push(&objects, piece.items[0].bytes);
  }
  return objects;
}

static void store_unit(const Cache *cache, Key key, ResultList results) {
  ResultList keys = {};
  FOR_EACH (result, &results)
    if (result->kind == RESULT_KEY && memcmp(result->bytes.data, &key, sizeof key) != 0)
      vector_push(&keys, *result);
  if (keys.count && !has_result(results, RESULT_WARNING))
    cache_store(cache, key, keys);
  vector_free(&keys);
}

static void look_up_unit(void *context, size_t index) {
  const Round *round = context;
  const Unit *unit = round->lto->units.items[index];
  const BytesList *earlier = map_find(&round->lto->compiled, &unit->key, sizeof unit->key);
  const Cache cache = cache_for(round->lto, unit);
  round->objects[index] = earlier ? *earlier : load_unit(&cache, unit->key);
}

static void run_unit(void *context, size_t index) {
  const Round *round = context;
  compile_one_unit(round->lto, round->lto->units.items[round->pending.items[index]]);
}

static void compile_pending_units(Round *round) {
  Lto *lto = round->lto;
  uint64_t work = 0, *sizes = NEW_ARRAY(uint64_t, lto->units.count);
  for (uint32_t i = 0; i < lto->units.count; i++)
    if (!round->objects[i].count) {
      work += sizes[round->pending.count] = lto->units.items[i]->size;
      vector_push(&round->pending, i);
    }
  if (!round->pending.count)
    return;
  lto->has_stored = true;
  if (work >= MIN_WORK_FOR_HUGE_PAGES)
    TIMED("Move the linker to huge pages", move_code_to_huge_pages());
  begin_progress("optimising and generating code", work);
  const ResultList *results = run_workers_by_size(sizes, round->pending.count, run_unit, round);
  end_progress();

  for (size_t i = 0; i < round->pending.count; i++)
    print_messages(results[i]);
  exit_on_errors();
  for (size_t i = 0; i < round->pending.count; i++) {
    const Unit *unit = lto->units.items[round->pending.items[i]];
    const Cache cache = cache_for(lto, unit);
    store_unit(&cache, unit->key, results[i]);
    *map_slot(&lto->worker_results, &unit->key, sizeof unit->key) = (void *)&results[i];
    round->objects[round->pending.items[i]] = results_of_kind(results[i], RESULT_DATA);
  }
}

LtoProductList ir_compile(Lto *lto) {
  TIMED("Survey the bitcode", add_new_modules(lto));
  TIMED("Plan LTO", make_plan(lto));
  warn_of_mismatches(lto);
  Round round = {.lto = lto, .objects = NEW_ARRAY(BytesList, lto->units.count)};
  TIMED("Look up units", parallel_for(lto->units.count, look_up_unit, &round));
  compile_pending_units(&round);
  if (lto->has_stored)
    cache_prune(&lto->settings.cache);

  LtoProductList products = {};
  for (size_t i = 0; i < lto->units.count; i++) {
    const Unit *unit = lto->units.items[i];
    *map_slot(&lto->compiled, &unit->key, sizeof unit->key) = &round.objects[i];
    FOR_EACH (object, &round.objects[i])
      vector_push(&products, (LtoProduct){*object, unit->modules.items[0]->file});
  }
  FOR_EACH (module, &lto->modules)
    if ((*module)->summary.assembly_object.size)
      vector_push(&products, (LtoProduct){(*module)->summary.assembly_object, (*module)->file});
  lto->round++;
  lto->file_count = lto->resolver->files.count;
  lto->assigned_count = lto->resolver->assigned.count;
  lto->has_new_references = false;
  return products;
}

void ir_write_side_outputs(const Lto *lto, LtoProductList products) {
  ResultList results = {};
  FOR_EACH (unit, &lto->units) {
    const ResultList *unit_results = map_find(&lto->worker_results, &(*unit)->key, sizeof(Key));
    if (unit_results)
      vector_append(&results, unit_results->items, unit_results->count);
  }
  write_remarks(&lto->settings, results);
  write_dwo_files(&lto->settings, products);
  vector_free(&results);
}

void ir_note_reference(Lto *lto, Symbol *symbol) {
  const Symbol *definition = resolver_file_definition(lto->resolver, symbol);
  if (!is_defined_here(definition) || definition->file->kind != FILE_BITCODE)
    return;
  const BitcodeFile *bitcode = definition->file->bitcode;
  const BitcodeSymbol *details = &bitcode->symbols[definition->file_index];
  if (details->is_assembly || details->preserved_because || symbol->is_redefined)
    return;
  vector_push(&lto->late_references, symbol);
  lto->has_new_references = true;
}

bool ir_is_outdated(Lto *lto) {
  const InputFileList files = lto->resolver->files;
  if (!lto->has_new_references && files.count == lto->file_count &&
      lto->resolver->assigned.count == lto->assigned_count)
    return false;
  for (size_t i = lto->file_count; i < files.count; i++)
    if (files.items[i]->kind == FILE_BITCODE)
      return true;
  make_plan(lto);
  FOR_EACH (unit, &lto->units)
    if (!map_find(&lto->compiled, &(*unit)->key, sizeof(Key)))
      return true;
  return false;
}
