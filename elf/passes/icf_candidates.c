// Decides which sections may fold.
//
// Folding gives two things one address, which a program can notice only if the address is
// significant: compared, or stored to be compared. Clang lists such symbols in .llvm_addrsig. In
// an object without that table, every reference but a call counts as significant. --icf=safe keeps
// significant sections apart; --icf=all does so only for data.
#include "aarch64/instructions.h"
#include "passes/icf_parts.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/map.h"
#include "tenon/support/parallel.h"

#include <ctype.h>

enum { IS_SIGNIFICANT = 1, IS_PINNED = 2 };

typedef struct {
  const ElfLink *link;
  _Atomic uint8_t **marks; // by file id, then by section index
  InputSectionList *found; // by object
  bool folds_all, has_tables;
  Map unique_names; // from each name of --keep-unique to an atomic_bool: whether it is defined
} Search;

static void mark(const Search *search, const InputSection *section, uint8_t bit) {
  if (!section || section->kind != SECTION_REGULAR || !section->index ||
      section->flags & SHF_LINK_ORDER)
    return;
  _Atomic uint8_t *marks = &search->marks[section->file->input->id][section->index];
  if (!(atomic_load_explicit(marks, memory_order_relaxed) & bit))
    atomic_fetch_or_explicit(marks, bit, memory_order_relaxed);
}

static void mark_listed_symbols(const Search *search, const ObjectFile *file) {
  const Bytes table = file->address_significance;
  uint64_t index = 0;
  unsigned shift = 0;
  for (size_t i = 0; i < table.size; i++) {
    index |= shift < 64 ? (uint64_t)(table.data[i] & 0x7f) << shift : 0;
    shift += 7;
    if (table.data[i] & 0x80)
      continue;
    if (index < file->symbol_count)
      mark(search, referent_of(file, (uint32_t)index).section, IS_SIGNIFICANT);
    index = shift = 0;
  }
}

static void mark_references(const Search *search, const InputSection *section) {
  for (uint32_t i = 0; i < section->relocation_count; i++) {
    const Relocation *relocation = &section->relocations[i];
    if (!is_long_branch(relocation->type))
      mark(search, referent_of(section->file, relocation->symbol).section, IS_SIGNIFICANT);
  }
  // An ADR within one section has no relocation.
  if (section->flags & SHF_EXECINSTR && section->data)
    for (uint64_t i = 0; i + INSTRUCTION_SIZE <= section->size; i += INSTRUCTION_SIZE)
      if (is_adr(read32(section->data + i)))
        mark(search, section, IS_SIGNIFICANT);
}

// Only data matters to --icf=all, and that of a file without a table never folds. This leaves the
// other files' variables that it names, which is far less to look at than its relocations.
static void mark_named_variables(const Search *search, const InputFile *input) {
  for (uint32_t i = 0; search->has_tables && i < input->symbol_count; i++) {
    const FileSymbol *own = &input->symbols[i];
    if (own->type != TYPE_FUNCTION && !is_winner(input, i) && own->symbol->type != TYPE_FUNCTION)
      mark(search, own->symbol->section, IS_SIGNIFICANT);
  }
}

// Local symbols count too, since LTO may have internalized the symbol.
static void mark_unique_symbols(const Search *search, const ObjectFile *file) {
  for (uint32_t i = 1; i < file->symbol_count; i++) {
    const Referent target = referent_of(file, i);
    atomic_bool *is_defined = map_find_string(
        &search->unique_names, target.symbol ? target.symbol->name : elf_symbol_name(file, i));
    if (is_defined && target.section) {
      *is_defined = true;
      mark(search, target.section, IS_PINNED);
    }
  }
}

static void report_missing_unique_symbols(const Search *search) {
  FOR_EACH (name, &search->link->options->keep_unique) {
    const Symbol *symbol = symbol_table_find(search->link->resolver->table, *name);
    if (!*(atomic_bool *)map_find_string(&search->unique_names, *name) &&
        !(symbol && (symbol->state != SYMBOL_UNDEFINED || symbol->is_removed_by_lto)))
      report_warning("--keep-unique: no input defines %s", display_name(*name));
  }
}

static void mark_file(void *context, size_t index) {
  const Search *search = context;
  const ObjectFile *file = search->link->objects.items[index];
  const bool has_table = file->address_significance.data;
  mark_listed_symbols(search, file);
  if (search->unique_names.count)
    mark_unique_symbols(search, file);
  if (!has_table && search->folds_all)
    mark_named_variables(search, file->input);
  for (uint32_t i = 0; i < file->header_count; i++) {
    const InputSection *section = file->sections[i];
    if (!section || !section->is_live || !(section->flags & SHF_ALLOC))
      continue;
    // A table such as __patchable_function_entries has an entry for each copy.
    if (linked_section(section) && !is_lsda_section(section))
      mark(search, linked_section(section), IS_PINNED);
    if (!has_table && !search->folds_all && section->kind == SECTION_REGULAR)
      mark_references(search, section);
  }
  for (uint32_t i = 0; (has_table || !search->folds_all) && i < file->input->symbol_count; i++) {
    const Symbol *symbol = file->input->symbols[i].symbol;
    if (is_winner(file->input, i) && symbol->is_exported)
      mark(search, symbol->section, IS_SIGNIFICANT);
  }
}

// Such a section is one item of an array that __start_ and __stop_ symbols bound.
static bool has_identifier_name(const InputSection *section) {
  const char *name = section->name;
  while (isalnum((unsigned char)*name) || *name == '_')
    name++;
  return !*name;
}

static bool may_fold_code(const InputSection *section) {
  // The pieces of .init and .fini run on into one another.
  return !(section->flags & SHF_WRITE) && !strings_equal(section->name, ".init") &&
         !strings_equal(section->name, ".fini") && !has_identifier_name(section);
}

// Data of other names may be tables that a script gathers. A variable with a memory tag needs its
// own.
static bool may_fold_data(const InputSection *section) {
  return !section->file->has_tagged_globals &&
         starts_with(section->name, section->flags & SHF_WRITE ? ".data.rel.ro." : ".rodata.");
}

static bool may_fold(const Search *search, const InputSection *section) {
  if (!section->is_live || section->kind != SECTION_REGULAR || section->type != SHT_PROGBITS ||
      !section->size || section->is_kept || !(section->flags & SHF_ALLOC) ||
      section->flags & (SHF_TLS | SHF_GNU_RETAIN))
    return false;
  const uint8_t marks = search->marks[section->file->input->id][section->index];
  if (is_lsda_section(section))
    return !marks;
  if (section->flags & SHF_LINK_ORDER)
    return false;
  if (!(section->flags & SHF_EXECINSTR))
    return !marks && section->file->address_significance.data && may_fold_data(section);
  return !(search->folds_all ? marks & IS_PINNED : marks) && may_fold_code(section);
}

static void search_file(void *context, size_t index) {
  const Search *search = context;
  const ObjectFile *file = search->link->objects.items[index];
  for (uint32_t i = 0; i < file->header_count; i++)
    if (file->sections[i] && may_fold(search, file->sections[i]))
      vector_push(&search->found[index], file->sections[i]);
}

InputSectionList find_fold_candidates(const ElfLink *link) {
  uint32_t id_count = 0;
  bool has_tables = false;
  FOR_EACH (file, &link->objects) {
    id_count = MAX(id_count, (*file)->input->id + 1);
    has_tables |= (*file)->address_significance.data != nullptr;
  }
  Search search = {link,
                   NEW_ARRAY(_Atomic uint8_t *, id_count),
                   NEW_ARRAY(InputSectionList, link->objects.count),
                   link->options->icf == ICF_ALL,
                   has_tables,
                   {}};
  FOR_EACH (name, &link->options->keep_unique)
    *map_string_slot(&search.unique_names, *name) = (void *)NEW(atomic_bool);
  FOR_EACH (file, &link->objects)
    if ((*file)->header_count)
      search.marks[(*file)->input->id] = NEW_ARRAY(_Atomic uint8_t, (*file)->header_count);

  // Scripts compute with these symbols before folded sections have addresses.
  FOR_EACH (requirement, &link->resolver->requirements)
    mark(&search, requirement->symbol->section, IS_PINNED);
  parallel_for(link->objects.count, mark_file, &search);
  report_missing_unique_symbols(&search);
  parallel_for(link->objects.count, search_file, &search);

  InputSectionList candidates = {};
  for (size_t i = 0; i < link->objects.count; i++) {
    FOR_EACH (section, &search.found[i]) {
      vector_push(&candidates, *section);
      (*section)->offset = candidates.count;
    }
    vector_free(&search.found[i]);
  }
  return candidates;
}
