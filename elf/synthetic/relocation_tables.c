// Dynamic relocation tables under a user's script.
//
// To GNU ld, the dynamic relocations of the input sections called NAME are an input section called
// .relaNAME, and those of the GOT are .rela.got. Firmware relies on that: U-Boot collects
// *(.rel*.efi_runtime) to apply those relocations a second time. So each name gets a table here.
//
// An output section called .rela.dyn is sorted as a whole, with relative relocations first, unless
// -z nocombreloc is given. Every other table has the order in which GNU ld applies relocations:
// file by file, as they first appear in the output.
#include "synthetic/relocation_tables.h"

#include "passes/passes.h"
#include "script/matching.h"
#include "synthetic/synthetics.h"
#include "tenon/support/diagnostics.h"

static const char COMBINED_NAME[] = ".rela.dyn";

typedef struct {
  InputSection *section;
  size_t count, relative_count;
  size_t sort_group; // tables with one value are sorted together
  const Relocation *contents;
} Table;

struct RelocationTables {
  const ElfLink *link;
  VECTOR(Table *) all;
  Map by_section_name; // of the relocated section
  Map by_table_name;
};

bool needs_relocation_tables(const ElfLink *link) {
  const Script *script = link->script;
  bool has_user_rule = script->replaces_default;
  for (size_t id = 1; id < script->rules.count; id++)
    has_user_rule |= script->rules.items[id]->is_from_user;
  return has_user_rule;
}

static const SectionPattern *match_table_name(const ElfLink *link, const char *name) {
  const SectionQuery query = {.file = link->internal->input, .name = name, .flags = SHF_ALLOC};
  return match_section(link->script, &query).pattern;
}

// Scripts for lld know only the name .rela.dyn. It stands in where the script has no rule for the
// specific name, or only a catch-all /DISCARD/.
static const char *choose_table_name(const ElfLink *link, const char *section_name) {
  const char *name =
      format_string(".rela%s", strings_equal(section_name, ".dynbss") ? ".bss" : section_name);
  const SectionPattern *pattern = match_table_name(link, name);
  if (pattern)
    return pattern->rule->output->is_discard && pattern_matches(pattern->text, COMBINED_NAME)
               ? COMBINED_NAME
               : name;
  return link->options->dynamic.separate_relocations && !match_table_name(link, COMBINED_NAME)
             ? name
             : COMBINED_NAME;
}

static void write_table(const void *context, const InputSection *section, uint8_t *buffer) {
  if (section->size)
    memcpy(buffer, ((const Table *)context)->contents, section->size);
}

static Table *intern_table(RelocationTables *tables, const char *name) {
  Table **slot = (Table **)map_string_slot(&tables->by_table_name, name);
  if (!*slot) {
    Table *table = *slot = NEW(Table);
    table->section = add_section(tables->link, (SectionRecipe){.name = name,
                                                               .type = SHT_RELA,
                                                               .flags = SHF_ALLOC,
                                                               .alignment = alignof(Elf64_Rela),
                                                               .write = write_table,
                                                               .context = table});
    vector_push(&tables->all, table);
  }
  return *slot;
}

static void add_table_for_section(RelocationTables *tables, const InputSection *section) {
  void **slot = map_string_slot(&tables->by_section_name, section->name);
  if (!*slot)
    *slot = intern_table(tables, choose_table_name(tables->link, section->name));
}

static Table *find_table(const RelocationTables *tables, const RelocationRun *run) {
  return map_find_string(&tables->by_section_name, run->section->name);
}

RelocationTables *create_relocation_tables(const ElfLink *link, RelocationRunList runs) {
  RelocationTables *tables = NEW(RelocationTables);
  tables->link = link;
  // GNU ld creates the tables of its own sections first.
  FOR_EACH (run, &runs)
    if (run->section->file == link->internal)
      add_table_for_section(tables, run->section);
  FOR_EACH (run, &runs)
    add_table_for_section(tables, run->section);
  size_relocation_tables(tables, runs);
  return tables;
}

bool size_relocation_tables(RelocationTables *tables, RelocationRunList runs) {
  FOR_EACH (table, &tables->all)
    (*table)->count = (*table)->relative_count = 0;
  FOR_EACH (run, &runs) {
    Table *table = find_table(tables, run);
    table->count += run->relative_count + run->other_count;
    table->relative_count += run->relative_count;
  }
  bool has_changed = false;
  FOR_EACH (table, &tables->all) {
    const uint64_t size = (*table)->count * sizeof(Relocation);
    has_changed |= (*table)->section->size != size;
    (*table)->section->size = size;
  }
  return has_changed;
}

static bool is_combined(const RelocationTables *tables, const InputSection *section) {
  return section->output && strings_equal(section->output->name, COMBINED_NAME) &&
         !tables->link->options->dynamic.separate_relocations;
}

RelocationRange get_relocation_range(const RelocationTables *tables) {
  RelocationRange range = {};
  FOR_EACH (table, &tables->all) {
    InputSection *section = (*table)->section;
    if (!section->output || !section->size)
      continue;
    if (!range.first || section_address(section) < section_address(range.first))
      range.first = section;
    range.size += section->size;
  }
  FOR_EACH (table, &tables->all)
    if (range.first && is_combined(tables, range.first) &&
        (*table)->section->output == range.first->output)
      range.relative_count += (*table)->relative_count;
  return range;
}

// DT_RELA and DT_RELASZ describe one range. A program without a loader and without a reference to
// _DYNAMIC finds its tables through the script's symbols, so they may be anywhere.
static void check_tables_are_adjacent(const RelocationTables *tables) {
  const ElfLink *link = tables->link;
  const Synthetics *synthetics = link->synthetics;
  if (!is_placed(synthetics->dynamic) ||
      !(is_placed(synthetics->interpreter) || synthetics->dynamic_symbol ||
        link->options->output_kind == OUTPUT_SHARED))
    return;
  const RelocationRange range = get_relocation_range(tables);
  FOR_EACH (table, &tables->all) {
    const InputSection *section = (*table)->section;
    if (section->output && section->size &&
        section_address(section) + section->size > section_address(range.first) + range.size)
      report_fatal("the script puts other contents between the dynamic relocations %s (in %s) and "
                   "%s (in %s), but DT_RELA describes one range; place them together",
                   range.first->name, range.first->output->name, section->name,
                   section->output->name);
  }
}

typedef struct {
  uint32_t sort_group;
  uint64_t rank; // in .rela.dyn, 0 or 1 + the symbol's index; elsewhere, the file's position
  Relocation relocation;
} SortEntry;

static int compare_entries(const void *left, const void *right) {
  const SortEntry *a = left, *b = right;
  if (a->sort_group != b->sort_group)
    return COMPARE(a->sort_group, b->sort_group);
  return a->rank != b->rank ? COMPARE(a->rank, b->rank)
                            : COMPARE(a->relocation.offset, b->relocation.offset);
}

// In output order, after the discarded tables.
static int compare_tables(const void *left, const void *right) {
  const InputSection *a = (*(Table *const *)left)->section, *b = (*(Table *const *)right)->section;
  if (!a->output || !b->output)
    return COMPARE(a->output != nullptr, b->output != nullptr);
  return a->output != b->output ? COMPARE(a->output->index, b->output->index)
                                : COMPARE(a->offset, b->offset);
}

static void assign_sort_groups(RelocationTables *tables) {
  vector_sort(&tables->all, compare_tables);
  for (size_t i = 1; i < tables->all.count; i++) {
    Table *table = tables->all.items[i];
    const Table *previous = tables->all.items[i - 1];
    const bool joins_previous =
        is_combined(tables, table->section) && table->section->output == previous->section->output;
    table->sort_group = joins_previous ? previous->sort_group : i;
  }
}

// Orders files by their first bytes in the output.
static uint64_t get_file_position(const ObjectFile *file) {
  uint64_t position = UINT64_MAX;
  FOR_EACH_SECTION (section, file)
    if (section->output && section->size)
      position = MIN(position, (uint64_t)section->output->index << 40 | section->offset);
  return position;
}

void fill_relocation_tables(RelocationTables *tables, RelocationRunList runs,
                            const Relocation *relative, const Relocation *others) {
  check_tables_are_adjacent(tables);
  assign_sort_groups(tables);
  VECTOR(SortEntry) entries = {};
  const ObjectFile *file = nullptr;
  uint64_t file_position = 0;
  FOR_EACH (run, &runs) {
    const Table *table = find_table(tables, run);
    const uint32_t group = (uint32_t)table->sort_group;
    const bool is_by_file = !is_combined(tables, table->section);
    if (is_by_file && file != run->section->file) {
      file = run->section->file;
      file_position = get_file_position(file);
    }
    for (size_t i = 0; i < run->relative_count; i++)
      vector_push(&entries, (SortEntry){group, is_by_file ? file_position : 0, *relative++});
    for (size_t i = 0; i < run->other_count; i++, others++)
      vector_push(&entries,
                  (SortEntry){group, is_by_file ? file_position : others->symbol + 1, *others});
  }
  vector_sort(&entries, compare_entries);
  Relocation *sorted = NEW_ARRAY(Relocation, entries.count);
  for (size_t i = 0; i < entries.count; i++)
    sorted[i] = entries.items[i].relocation;
  vector_free(&entries);
  FOR_EACH (table, &tables->all) {
    (*table)->contents = sorted;
    sorted += (*table)->count;
  }
}
