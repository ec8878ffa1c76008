// Joins ir/ to elf/, which do not know each other: it tells LTO what the script means for it, and
// hands LTO's objects to the resolver.
//
// Generated code may call functions that no input named (memcpy, __multi3). These can extract more
// archive members, bitcode among them, or reach a definition that LTO has deleted. So compiling is
// a loop, in which each round compiles only the units that have changed.

#include "lto.h"
#include "tenon/elf_lowered.h"
#include "tenon/elf_passes.h"
#include "tenon/ir.h"
#include "tenon/lowered.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/map.h"
#include "tenon/support/parallel.h"
#include "tenon/support/timing.h"

typedef struct {
  ElfLink *link;
  Lto *lto;
  LtoProductList products;
  InputFileList lowered;
  LoweredSurroundings surroundings;
} Round;

static uint32_t file_class(const void *script, const InputFile *file) {
  return script_file_class(script, file);
}

static SectionRule match_section(const void *script, const InputFile *file, const char *name,
                                 uint64_t flags) {
  return script_match_section(script, file, name, flags);
}

static const char *get_rule_location(const void *script, uint32_t rule_id) {
  return script_get_rule_location(script, rule_id);
}

static bool is_absolute(const Symbol *symbol) {
  if (symbol->file->kind != FILE_OBJECT)
    return false;
  const ObjectFile *object = symbol->file->object;
  return object->symbols[object->first_global + symbol->file_index].section == SHN_ABS;
}

static bool uses_split_name(const void *context, const InputFile *file, const char *plain_name,
                            const char *split_name, uint64_t flags, bool is_for_function) {
  return ir_uses_split_name(((const Round *)context)->lto, file, plain_name, split_name, flags,
                            is_for_function);
}

static InputFile *file_with_tag(const void *context, uint64_t tag) {
  return ir_file_with_tag(((const Round *)context)->lto, tag);
}

static SectionOrigin origin_of_global(const void *context, const char *name) {
  const Resolver *resolver = ((const Round *)context)->link->resolver;
  Symbol *symbol = symbol_table_find(resolver->table, name);
  symbol = symbol ? resolver_file_definition(resolver, symbol) : nullptr;
  if (!symbol || !is_defined_here(symbol) || symbol->file->kind != FILE_BITCODE)
    return (SectionOrigin){};
  return (SectionOrigin){.file = symbol->file,
                         .order = ir_definition_order(symbol->file, symbol->file_index)};
}

// Modules that cannot be merged give several products: OUTPUT, OUTPUT.1 and so on.
static void write_products(const Round *round) {
  const char *path = round->link->output_path;
  for (size_t i = 0; i < round->products.count; i++)
    write_whole_file(i && !strings_equal(path, "-") ? format_string("%s.%zu", path, i) : path,
                     round->products.items[i].bytes);
}

static void read_lowered(void *context, size_t index) {
  const Round *round = context;
  const LtoProduct *product = &round->products.items[index];
  InputFile *file = round->lowered.items[index] = NEW(InputFile);
  file->name = file->path = product->first_file->name;
  file->bytes = product->bytes;
  file->kind = FILE_LOWERED;
  elf_read_object(file);
  if (file->problem)
    report_fatal("%s: the object that LLVM made of it is unusable: %s", file->name, file->problem);
  const InputFile *first =
      elf_trace_lowered_object(file, product->first_file, &round->surroundings);
  file->name = first->name;
  file->path = first->path;
  file->member = first->member;
  file->position = first->position;
}

// Returns whether the references of the new objects leave them valid.
static bool resolve_late_references(Round *round) {
  Resolver *resolver = round->link->resolver;
  const size_t file_count = resolver->files.count, assigned_count = resolver->assigned.count;
  resolver_add_late_references(resolver, round->lowered);
  while (script_provide_symbols(round->link->script, resolver))
    resolver_settle(resolver);
  exit_on_errors();
  if (resolver->files.count != file_count || resolver->assigned.count != assigned_count)
    elf_decide_exports(round->link);
  FOR_EACH (file, &round->lowered)
    for (uint32_t i = 0; i < (*file)->symbol_count; i++)
      if ((*file)->symbols[i].use <= USE_WEAK_UNDEFINED)
        ir_note_reference(round->lto, (*file)->symbols[i].symbol);
  return !ir_is_outdated(round->lto);
}

// The next round may cut elsewhere, and never define these.
static void forget_promoted_references(InputFileList lowered) {
  FOR_EACH (file, &lowered)
    for (uint32_t i = 0; i < (*file)->symbol_count; i++) {
      Symbol *symbol = (*file)->symbols[i].symbol;
      if (first_mark(symbol->name).start) {
        symbol->is_referenced = symbol->is_referenced_strongly = symbol->is_wanted = false;
        symbol->file = nullptr;
      }
    }
}

// Assembly is assembled as it is written, with the definitions that the resolver did not choose.
static void flag_non_prevailing_symbols(const Resolver *resolver, InputFile *object) {
  const InputFile *source = object->object->assembly_file;
  Map names = {};
  for (uint32_t i = 0; i < source->symbol_count; i++) {
    Symbol *symbol = source->symbols[i].symbol;
    if (source->symbols[i].use >= USE_WEAK &&
        resolver_file_definition(resolver, symbol)->file != source)
      *map_string_slot(&names, symbol->name) = symbol;
  }
  for (uint32_t i = 0; names.count && i < object->symbol_count; i++)
    object->symbols[i].is_non_prevailing =
        map_find_string(&names, object->symbols[i].symbol->name) != nullptr;
  free(names.entries);
}

static int compare_assembly_objects(const void *left, const void *right) {
  return COMPARE((*(InputFile *const *)left)->object->assembly_file->id,
                 (*(InputFile *const *)right)->object->assembly_file->id);
}

// The assembly objects come last and in the order of their files, which decides among duplicates.
static InputFileList order_objects(const Resolver *resolver, InputFileList objects) {
  InputFileList ordered = {}, assembly_objects = {};
  FOR_EACH (object, &objects)
    vector_push((*object)->object->assembly_file ? &assembly_objects : &ordered, *object);
  vector_sort(&assembly_objects, compare_assembly_objects);
  FOR_EACH (object, &assembly_objects) {
    flag_non_prevailing_symbols(resolver, *object);
    vector_push(&ordered, *object);
  }
  vector_free(&assembly_objects);
  return ordered;
}

// An inline function need not be exported if every file that uses it defines it, as any other
// module that uses it then does too. Hiding it lets LTO internalize it.
static void hide_omittable_symbols(const ElfLink *link) {
  const InputFileList files = link->resolver->files;
  Map required = {};
  for (int pass = 0; pass < 2; pass++)
    FOR_EACH (file, &files)
      for (uint32_t i = 0; (*file)->kind == FILE_BITCODE && i < (*file)->symbol_count; i++) {
        Symbol *symbol = (*file)->symbols[i].symbol;
        if (!symbol->is_exported || symbol->state != SYMBOL_WEAK)
          continue;
        if (pass == 0 && !ir_is_omittable(*file, i))
          *map_string_slot(&required, symbol->name) = symbol;
        if (pass == 0 || symbol->is_in_native || symbol->is_in_shared || symbol->is_required ||
            symbol->is_wrapped || symbol->version != VER_NDX_GLOBAL ||
            map_find_string(&required, symbol->name) ||
            script_lists_as_dynamic(link->script, symbol->name))
          continue;
        symbol->visibility = VISIBILITY_HIDDEN;
        symbol->is_exported = symbol->is_preemptible = false;
      }
  free(required.entries);
}

void run_lto(ElfLink *link) {
  const Options *options = link->options;
  Round round = {.link = link};
  round.surroundings =
      (LoweredSurroundings){&round, file_with_tag, origin_of_global, uses_split_name};
  round.lto =
      ir_create(link->resolver,
                (LtoSurroundings){link->script, file_class, match_section, get_rule_location,
                                  is_absolute, script_has_user_rules(link->script)},
                link->output_path);
  if (link->is_dynamic && options->lto.emit != EMIT_MERGED_IR)
    hide_omittable_symbols(link);
  for (bool is_final = false; !is_final;) {
    forget_promoted_references(round.lowered);
    round.products = ir_compile(round.lto);
    if (options->lto.emit != EMIT_NOTHING) {
      write_products(&round);
      ir_write_side_outputs(round.lto, round.products);
      return;
    }
    round.lowered =
        (InputFileList){NEW_ARRAY(InputFile *, round.products.count), round.products.count, 0};
    TIMED("Read LTO's objects", parallel_for(round.products.count, read_lowered, &round));
    TIMED("Resolve late references", is_final = resolve_late_references(&round));
  }

  ir_write_side_outputs(round.lto, round.products);
  for (size_t i = 0; options->lto.save_temps && i < round.products.count; i++)
    write_whole_file(format_string("%s.lto.%zu.o", link->output_path, i),
                     round.products.items[i].bytes);
  resolver_add_lowered(link->resolver, order_objects(link->resolver, round.lowered));
  FOR_EACH (file, &round.lowered)
    elf_demote_lowered_symbols(*file);
}
