// Collects the names and address ranges of every unit, in parallel, for the index formats.
//
// A debugger trusts an index to be complete: it never finds a symbol that the index lacks. Few
// objects have name tables, so the names come from the DIEs themselves. Where a unit's names cannot
// be had, no index is written.
#include "debug/indexes.h"

#include "debug/canonical_name.h"
#include "debug/debug_names.h"
#include "debug/gdb_index.h"
#include "debug/split_dwarf.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/parallel.h"
#include "tenon/support/timing.h"

typedef struct {
  bool is_skeleton, has_split_type_units;
  atomic_bool has_pubnames;
  const char *dwo_problem;
} UnitState;

typedef struct {
  const ElfLink *link;
  IndexInput input;
  UnitState *states; // by unit
  AddressRangeList code_ranges;
  NameTable *gdb_index, *debug_names; // null if not requested
} Indexer;

typedef struct {
  const Indexer *indexer;
  uint32_t unit_index;
} SymbolSink;

static void read_unit(void *context, size_t index) {
  const Indexer *indexer = context;
  DwarfUnit *unit = indexer->input.units.items[index];
  outline_unit(unit);
  indexer->states[index].is_skeleton = is_skeleton_unit(unit);
  if (!unit->is_type_unit)
    indexer->input.ranges[index] = read_unit_ranges(unit, indexer->code_ranges);
}

static int compare_with_unit_offset(const void *offset, const void *unit) {
  return COMPARE(*(const uint64_t *)offset, (*(DwarfUnit *const *)unit)->offset);
}

static void add_pubname(void *context, uint64_t unit_offset, const char *name, uint8_t attributes) {
  const Indexer *indexer = context;
  DwarfUnit *const *units = indexer->input.units.items;
  DwarfUnit *const *unit = (DwarfUnit *const *)bsearch(&unit_offset, (const void *)units,
                                                       indexer->input.compile_unit_count,
                                                       sizeof *units, compare_with_unit_offset);
  if (!unit || !indexer->states[unit - units].dwo_problem)
    return;
  if (!name) {
    indexer->states[unit - units].has_pubnames = true;
    return;
  }
  // A skeleton does not say its language. The rewriting changes only names with template arguments.
  const uint32_t unit_index = (uint32_t)(unit - units);
  add_gdb_index_name(indexer->gdb_index, unit_index, name, attributes);
  if (!strchr(name, '<'))
    return;
  static thread_local ByteBuffer canonical;
  canonical.count = 0;
  append_canonical_name(&canonical, name);
  vector_push(&canonical, 0);
  add_gdb_index_name(indexer->gdb_index, unit_index, (const char *)canonical.items, attributes);
}

static void read_object_pubnames(void *context, size_t index) {
  const ElfLink *link = ((const Indexer *)context)->link;
  visit_pubnames(link, link->objects.items[index], add_pubname, context);
}

static void add_symbol(void *context, const DwarfSymbol *symbol) {
  const SymbolSink *sink = context;
  if (sink->indexer->gdb_index)
    add_gdb_index_symbol(sink->indexer->gdb_index, sink->unit_index, symbol);
  if (sink->indexer->debug_names)
    add_debug_names_symbol(&sink->indexer->input, sink->indexer->debug_names, sink->unit_index,
                           symbol);
}

static void collect_unit_names(void *context, size_t index) {
  const Indexer *indexer = context;
  DwarfUnit *unit = indexer->input.units.items[index];
  UnitState *state = &indexer->states[index];
  SymbolSink sink = {indexer, (uint32_t)index};
  if (!state->is_skeleton) {
    visit_unit_symbols(unit, add_symbol, &sink);
  } else {
    const DwarfUnitList split_units = load_split_units(unit, &state->dwo_problem);
    FOR_EACH (split, &split_units)
      outline_unit(*split);
    FOR_EACH (split, &split_units) {
      state->has_split_type_units |= (*split)->is_type_unit;
      if (split == split_units.items || (*split)->is_type_unit)
        visit_unit_symbols(*split, add_symbol, &sink);
    }
  }
}

// Warns if the index would be incomplete.
static bool is_index_complete(const Indexer *indexer, bool is_gdb_index) {
  const DwarfUnitList units = indexer->input.units;
  for (size_t i = 0; i < units.count; i++) {
    const UnitState *state = &indexer->states[i];
    const char *problem = is_gdb_index && state->has_pubnames ? nullptr : state->dwo_problem;
    if (!is_gdb_index && state->has_split_type_units)
      problem = "its type units are in a .dwo file; use --gdb-index";
    if (units.items[i]->is_type_unit &&
        units.items[i]->section != units.items[units.count - 1]->section)
      problem = "it has DWARF 5 type units, and another input has DWARF 4 ones";
    if (problem) {
      report_warning("%s: %s\n>>> %s is not written, since it would hide this file's symbols",
                     units.items[i]->file_name, problem,
                     is_gdb_index ? ".gdb_index" : ".debug_names");
      return false;
    }
  }
  return true;
}

static IndexInput list_units(const LinkedDwarf *dwarf) {
  IndexInput input = {};
  FOR_EACH (unit, &dwarf->info.units)
    if (!(*unit)->is_type_unit)
      vector_push(&input.units, *unit);
  input.compile_unit_count = input.units.count;
  input.ranges = NEW_ARRAY(AddressRangeList, input.compile_unit_count);
  FOR_EACH (unit, &dwarf->info.units)
    if ((*unit)->is_type_unit)
      vector_push(&input.units, *unit);
  vector_append(&input.units, dwarf->types.units.items, dwarf->types.units.count);
  return input;
}

static void collect_names(Indexer *indexer) {
  IndexInput *input = &indexer->input;
  prepare_units(input->units);
  exit_on_errors();
  TIMED("read units", parallel_for(input->units.count, read_unit, indexer));
  exit_on_errors();
  for (size_t i = 0; i < input->compile_unit_count; i++) {
    input->has_split_units |= indexer->states[i].is_skeleton;
    input->has_unit_references |= may_refer_to_other_units(input->units.items[i]);
  }
  TIMED("collect names", parallel_for(input->units.count, collect_unit_names, indexer));
  // Name tables omit some nested types and enumerators, so they serve only in place of a .dwo file.
  bool lacks_dwo_file = false;
  for (size_t i = 0; i < input->compile_unit_count; i++)
    lacks_dwo_file |= indexer->states[i].dwo_problem != nullptr;
  if (lacks_dwo_file && indexer->gdb_index)
    parallel_for(indexer->link->objects.count, read_object_pubnames, indexer);
  exit_on_errors();
}

DebugIndexes build_debug_indexes(const ElfLink *link, const LinkedDwarf *dwarf) {
  const Bytes strings = dwarf->info.strings;
  Indexer indexer = {.link = link,
                     .input = list_units(dwarf),
                     .code_ranges = list_code_ranges(link->layout),
                     .gdb_index = link->options->gdb_index ? create_name_table(strings) : nullptr,
                     .debug_names =
                         link->options->debug_names ? create_name_table(strings) : nullptr};
  indexer.states = NEW_ARRAY(UnitState, indexer.input.units.count);
  DebugIndexes indexes = {};
  if (!indexer.input.compile_unit_count)
    return indexes;
  collect_names(&indexer);
  if (indexer.gdb_index && is_index_complete(&indexer, true))
    indexes.gdb_index = build_gdb_index(&indexer.input, indexer.gdb_index);
  if (indexer.debug_names && is_index_complete(&indexer, false)) {
    ByteBuffer new_strings = {};
    indexes.debug_names =
        build_debug_names(&indexer.input, indexer.debug_names, strings.size, &new_strings);
    indexes.new_strings = (Bytes){new_strings.items, new_strings.count};
    indexes.new_aranges = build_missing_aranges(&indexer.input, dwarf->aranges);
  }
  return indexes;
}
