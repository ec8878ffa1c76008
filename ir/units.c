// Sorts the modules into units, and computes each unit's cache key.
//
// A family is a set of modules that could be merged. Its full bitcode makes one unit; its thin
// bitcode makes many of bounded size.

#include "borders.h"
#include "plan.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/files.h"
#include "tenon/support/parallel.h"

// In instructions. A small unit is quick to compile again, but each has a fixed cost.
enum { MIN_THIN_UNIT = 2048, MAX_THIN_UNIT = 16384, THIN_UNITS_WANTED = 48, MODULE_OVERHEAD = 100 };
// Each pinned partition pays for a look at all of its unit, so the full unit has a limited number.
enum { MAX_PINNED_PARTITIONS = 64 };
enum { NAMED_FILES = 3 };

typedef struct {
  ModuleList modules;
  uint32_t file_class, round;
  bool is_closed, is_pic;
  Map flags;  // the hash of a flag's name -> its FlagSummary
  Map locals; // the local names in the members' assembly, if that is concatenated
} Family;

typedef VECTOR(Family) FamilyList;

const char *describe_modules(ModuleList modules) {
  const char *text = modules.items[0]->file->name;
  for (size_t i = 1; i < MIN(modules.count, NAMED_FILES); i++)
    text = format_string("%s, %s", text, modules.items[i]->file->name);
  if (modules.count <= NAMED_FILES)
    return text;
  return format_string("%s and %zu more", text, modules.count - NAMED_FILES);
}

// Whether one of the assembly's own names is also a global symbol, which the unit might mention.
static bool hides_global(const Lto *lto, const Module *module) {
  FOR_EACH (name, &module->summary.assembly_locals) {
    const Symbol *symbol =
        symbol_table_find(lto->resolver->table, text_of(&module->summary, *name));
    if (symbol && (symbol->state != SYMBOL_UNDEFINED || symbol->is_referenced))
      return true;
  }
  return false;
}

static bool can_join(const Family *family, const Module *module, uint32_t file_class,
                     uint32_t round, bool is_pic) {
  if (family->is_closed || family->file_class != file_class || family->round != round ||
      family->is_pic != is_pic)
    return false;
  FOR_EACH (flag, &module->summary.flags) {
    const FlagSummary *other = map_find(&family->flags, &flag->name, sizeof flag->name);
    if (other && other->value != flag->value)
      return false;
  }
  FOR_EACH (name, &module->summary.assembly_locals)
    if (map_find_string(&family->locals, text_of(&module->summary, *name)))
      return false;
  return true;
}

static bool has_appending_array(const Module *module) {
  FOR_EACH (global, &module->summary.globals)
    if (global->linkage == LLVMAppendingLinkage && global->symbol)
      return true;
  return false;
}

static void join_family(const Lto *lto, FamilyList *families, Module *module, bool has_type_tests) {
  const ModuleTraits *traits = &module->summary.traits;
  // The IR that --emit-ir shows is never assembled or placed.
  const LtoEmit emit = lto->settings.options->lto.emit;
  const bool is_for_show = emit == EMIT_MERGED_IR;
  // The other options that write IR or assembly concatenate the files' assembly.
  const bool shares_assembler = emit != EMIT_NOTHING && !is_for_show;
  // Nothing can be inlined into or out of a wholly pinned file, so only type tests need it merged.
  const bool is_alone = shares_assembler ? traits->reads_unknown_files || hides_global(lto, module)
                                         : !is_for_show && traits->is_wholly_pinned &&
                                               !has_type_tests && !has_appending_array(module);
  const bool is_pic = !is_for_show && module->is_pic;
  const uint32_t file_class = is_for_show ? 0 : module->file_class;
  // A file that code generation pulled in stays apart, so that the others need no second round.
  const bool must_merge =
      (has_type_tests && (traits->has_type_metadata || traits->has_type_tests)) ||
      has_appending_array(module);
  const uint32_t round = must_merge ? 0 : module->round;

  size_t index = is_alone ? families->count : 0;
  while (index < families->count &&
         !can_join(&families->items[index], module, file_class, round, is_pic))
    index++;
  if (index == families->count)
    vector_push(families, (Family){.file_class = file_class,
                                   .round = round,
                                   .is_closed = is_alone,
                                   .is_pic = is_pic});
  Family *family = &families->items[index];
  module->family = (uint32_t)index;
  vector_push(&family->modules, module);
  FOR_EACH (flag, &module->summary.flags)
    *map_slot(&family->flags, &flag->name, sizeof flag->name) = flag;
  FOR_EACH (name, &module->summary.assembly_locals)
    if (shares_assembler)
      *map_string_slot(&family->locals, text_of(&module->summary, *name)) = module;
}

static void add_to_unit(Lto *lto, Unit **unit, Module *module) {
  if (!*unit) {
    *unit = NEW(Unit);
    vector_push(&lto->units, *unit);
  }
  vector_push(&(*unit)->modules, module);
  (*unit)->size += module->size;
  (*unit)->has_thin_bitcode |= module->file->bitcode->layout.is_thin;
  (*unit)->has_pinned_partition |= module->summary.traits.has_pinned_partition;
  (*unit)->has_type_tests |= module->summary.traits.has_type_tests;
  (*unit)->needs_standard_pipeline |= module->summary.traits.needs_standard_pipeline;
  module->unit = *unit;
}

static void divide_family(Lto *lto, const Family *family, bool is_all_full) {
  Unit *full = nullptr;
  ModuleList thin = {};
  ItemList items = {};
  uint64_t total = 0;
  size_t pinned_count = 0;
  FOR_EACH (entry, &family->modules) {
    Module *module = *entry;
    const bool is_full =
        !module->file->bitcode->layout.is_thin &&
        (!module->summary.traits.has_pinned_partition || ++pinned_count <= MAX_PINNED_PARTITIONS);
    if (is_all_full || is_full || has_appending_array(module)) {
      add_to_unit(lto, &full, module);
    } else {
      vector_push(&thin, module);
      total += module->size;
      vector_push(&items,
                  (Item){.weight = module->size + MODULE_OVERHEAD, .priority = module->tag});
    }
  }
  const uint64_t limit = MIN(stable_limit(total, THIN_UNITS_WANTED, MIN_THIN_UNIT), MAX_THIN_UNIT);
  const uint32_t count = divide_into_runs(items, lto->settings.cuts_everywhere ? 0 : limit);
  Unit **units = NEW_ARRAY(Unit *, count);
  for (size_t i = 0; i < thin.count; i++)
    add_to_unit(lto, &units[items.items[i].run], thin.items[i]);
}

// Devirtualisation and CFI must see every class and function that a type test may meet.
static void check_type_tests(const Lto *lto) {
  const Module *first = nullptr, *apart = nullptr, *checker = nullptr;
  FOR_EACH (entry, &lto->modules) {
    const ModuleTraits *traits = &(*entry)->summary.traits;
    if (!traits->has_type_metadata && !traits->has_type_tests)
      continue;
    first = first ? first : *entry;
    apart = (*entry)->unit != first->unit ? *entry : apart;
    checker = traits->has_type_checks ? *entry : checker;
  }
  if (apart && checker)
    report_error("%s uses control-flow integrity or virtual function elimination, which needs all "
                 "bitcode merged\n>>> %s and %s cannot be: their compiler options conflict, or the "
                 "script places them apart",
                 checker->file->name, first->file->name, apart->file->name);
  FOR_EACH (unit, &lto->units)
    (*unit)->ignores_type_tests = apart != nullptr;
}

void form_units(Lto *lto) {
  bool has_type_tests = false;
  FOR_EACH (module, &lto->modules)
    has_type_tests |= (*module)->summary.traits.has_type_tests;
  FamilyList families = {};
  FOR_EACH (module, &lto->modules)
    join_family(lto, &families, *module, has_type_tests);
  lto->units = (UnitList){};
  FOR_EACH (family, &families)
    divide_family(lto, family, has_type_tests || lto->settings.options->lto.emit != EMIT_NOTHING);
  if (has_type_tests)
    check_type_tests(lto);
}

static void add_module_to_key(const Module *module, Unit *unit, ByteBuffer *facts) {
  const InputFile *file = module->file;
  vector_append(facts, &module->content, sizeof module->content);
  vector_append(facts, &module->tag, sizeof module->tag);
  vector_append(facts, module->decisions, module->summary.globals.count * sizeof(Decision));
  vector_append(facts, module->constructor_ranks,
                module->summary.structors.count * sizeof(uint32_t));
  vector_append(facts, &module->debug_key, sizeof(Key));
  vector_push(facts, module->is_pic);
  for (uint32_t i = 0; i < file->comdat_count; i++)
    vector_push(facts, file->comdats[i].is_kept);
  for (uint32_t i = 0; i < file->symbol_count; i++) {
    const Symbol *symbol = file->symbols[i].symbol;
    vector_push(facts, symbol->is_exported);
    if (file->symbols[i].use == USE_COMMON) {
      vector_append(facts, &symbol->value, sizeof symbol->value);
      vector_push(facts, symbol->common_alignment_log2);
    }
  }

  unit->is_cacheable &= !module->summary.traits.reads_unknown_files;
  FOR_EACH (path, &module->summary.binary_files) {
    const MappedFile *included = map_file(text_of(&module->summary, *path));
    unit->is_cacheable &= included != nullptr;
    if (included)
      key_add(&unit->files_key, included->bytes);
  }
}

// Indices change with any edit to the module, but the pack and the names in it only when they must.
static void add_import_to_key(GlobalId import, ByteBuffer *facts) {
  vector_append(facts, &import.module->pack_key, sizeof(Key));
  vector_append(facts, &import.module->debug_key, sizeof(Key));
  vector_append(facts, global_name(import), strlen(global_name(import)) + 1);
  vector_push(facts, decision_of(import)->visibility);
  vector_push(facts, decision_of(import)->unnamed_address);
  vector_push(facts, decision_of(import)->is_dso_local);
  FOR_EACH_REFERENCE (edge, import) {
    const Decision *decision = decision_of((GlobalId){import.module, edge->target});
    vector_push(facts, decision->visibility);
    vector_push(facts, decision->unnamed_address);
    vector_push(facts, decision->is_dso_local);
  }
}

static void compute_unit_key(void *context, size_t index) {
  const Lto *lto = context;
  Unit *unit = lto->units.items[index];
  unit->is_cacheable = true;
  ByteBuffer facts = {};
  vector_append(&facts, &lto->settings_key, sizeof(Key));
  vector_push(&facts, unit->ignores_type_tests);
  FOR_EACH (module, &unit->modules)
    add_module_to_key(*module, unit, &facts);
  FOR_EACH (import, &unit->imports)
    add_import_to_key(*import, &facts);
  vector_append(&facts, &unit->files_key, sizeof(Key));
  unit->key = key_of(VECTOR_BYTES(facts));
  vector_free(&facts);
}

void compute_unit_keys(Lto *lto) { parallel_for(lto->units.count, compute_unit_key, lto); }
