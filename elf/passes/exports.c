// Symbols and the dynamic loader: which are exported, which it may preempt, and their versions.

#include "input/image.h"
#include "input/shared_file.h"
#include "passes/libraries.h"
#include "passes/passes.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/files.h"

// The version that a definition's own name gives it ("f@V" or "f@@V"), or null.
static const char *version_in_name(const Symbol *symbol) {
  if (symbol->has_version)
    return strchr(symbol->name, '@') + 1;
  const InputFile *file = symbol->file;
  if (!file || !file->symbols[symbol->file_index].has_default_version)
    return nullptr;
  if (file->kind == FILE_BITCODE)
    return "";
  return strrchr(file->object->symbol_names + defining_record(symbol)->name, '@') + 1;
}

static bool is_from_excluded_library(const Options *options, const Symbol *symbol) {
  const InputFile *file = symbol->file;
  if (!options->dynamic.exclude_libs.count || !file)
    return false;
  // GCC's objects have no origins, so the decision made for the IR stands.
  if (file->is_gcc_lto_output)
    return symbol->version == VER_NDX_LOCAL;
  if (file->kind == FILE_LOWERED) {
    const ObjectFile *object = file->object;
    const uint32_t header = symbol_section_index(object, object->first_global + symbol->file_index);
    // Without a section there is no origin, so the decision made for the bitcode stands.
    if (!header)
      return symbol->version == VER_NDX_LOCAL;
    file = object->origins[header].file;
  }
  if (!file->member)
    return false;
  const char *archive = file_name_of(file->path);
  FOR_EACH (name, &options->dynamic.exclude_libs)
    if (strings_equal(*name, "ALL") || strings_equal(*name, archive) ||
        (starts_with(archive, *name) && strings_equal(archive + strlen(*name), ".a")))
      return true;
  return false;
}

static uint16_t version_of(const ElfLink *link, const Symbol *symbol) {
  if (is_from_excluded_library(link->options, symbol))
    return VER_NDX_LOCAL;
  const char *name = version_in_name(symbol);
  if (!name)
    return script_symbol_version(link->script, symbol->name);
  const ScriptSettings *settings = script_settings(link->script);
  for (size_t i = 0; i < settings->versions.count; i++) {
    if (!strings_equal(settings->versions.items[i].name, name))
      continue;
    // Only the patterns of its own version apply to it.
    const uint16_t version = (uint16_t)(i + VER_NDX_GLOBAL + 1);
    if (!link->options->dynamic.export_dynamic &&
        script_version_hides(link->script, version, get_unversioned_name(symbol)))
      return VER_NDX_LOCAL;
    return version | (symbol->has_version ? VERSION_HIDDEN : 0);
  }
  return VER_NDX_GLOBAL | (symbol->has_version ? VERSION_HIDDEN : 0);
}

static bool binds_locally(const ElfLink *link, const Symbol *symbol) {
  // As for GNU ld, a label of assembly code counts as a function.
  const bool is_function = symbol->type != TYPE_OBJECT && symbol->type != TYPE_TLS;
  const bool is_weak = symbol->state == SYMBOL_WEAK;
  // The loader keeps one copy of a unique symbol in the whole process.
  const ElfSymbol *record =
      is_weak && symbol->type != TYPE_FUNCTION ? defining_record(symbol) : nullptr;
  if (record && record->binding == STB_GNU_UNIQUE)
    return false;
  if (script_settings(link->script)->has_dynamic_list)
    return true;
  switch (link->options->dynamic.symbolic) {
  case SYMBOLIC_ALL:
    return true;
  case SYMBOLIC_NON_WEAK:
    return !is_weak;
  case SYMBOLIC_FUNCTIONS:
    return is_function;
  case SYMBOLIC_NON_WEAK_FUNCTIONS:
    return is_function && !is_weak;
  default:
    return false;
  }
}

// GCC's IR gives a type only to functions.
static bool is_variable(const Symbol *symbol) {
  return symbol->type == TYPE_OBJECT ||
         (symbol->type == TYPE_NONE && symbol->file && symbol->file->kind == FILE_GCC_IR);
}

void decide_export(const ElfLink *link, Symbol *symbol) {
  const Options *options = link->options;
  const bool is_default = symbol->visibility == VISIBILITY_DEFAULT;
  if (!is_defined_here(symbol)) {
    symbol->is_exported = false;
    symbol->is_preemptible = link->is_dynamic && is_default && !symbol->is_removed_by_lto &&
                             (symbol->state == SYMBOL_SHARED || symbol->is_referenced_strongly ||
                              options->dynamic.dynamic_undefined_weak);
    return;
  }
  symbol->is_exported = symbol->is_preemptible = false;
  if (!link->is_dynamic || symbol->is_file_local ||
      (!is_default && symbol->visibility != VISIBILITY_PROTECTED))
    return;
  const bool is_shared = options->output_kind == OUTPUT_SHARED;
  const bool is_listed = script_lists_as_dynamic(link->script, symbol->name) ||
                         (options->dynamic.list_data && is_variable(symbol));
  symbol->version = version_of(link, symbol);
  symbol->is_exported =
      symbol->version != VER_NDX_LOCAL &&
      (is_shared || options->dynamic.export_dynamic || symbol->is_in_shared || is_listed);
  symbol->is_preemptible =
      symbol->is_exported && is_shared && is_default && (is_listed || !binds_locally(link, symbol));
}

static void visit_symbol(void *link, Symbol *symbol) {
  if (!is_defined_here(symbol))
    symbol->version = VER_NDX_GLOBAL;
  decide_export(link, symbol);
}

// A COMMON symbol takes the place of a library's variable, all of which the library goes on using.
static void grow_commons(const InputFile *library) {
  for (uint32_t i = 0; i < library->symbol_count; i++) {
    Symbol *symbol = library->symbols[i].symbol;
    if (symbol->state != SYMBOL_COMMON || library->symbols[i].use < USE_WEAK ||
        library->symbols[i].type != TYPE_OBJECT)
      continue;
    const ElfSymbol *record = shared_symbol(library, i);
    if (!(record->size >> MAX_SECTION_SIZE_LOG2))
      symbol->value = MAX(symbol->value, record->size);
  }
}

// A library's reference to "f@V" also binds to a program's definition of f. Unless something
// defines "f@V" itself, it counts as a reference to f from here on.
static void mark_unversioned_names(const ElfLink *link, const InputFile *library) {
  for (uint32_t i = 0; i < library->symbol_count; i++) {
    if (library->symbols[i].use >= USE_WEAK || !library->symbols[i].symbol->has_version)
      continue;
    Symbol *symbol = symbol_table_find(link->resolver->table, get_shared_symbol_name(library, i));
    if (!symbol)
      continue;
    symbol->is_in_shared = true;
    if (library->symbols[i].symbol->state == SYMBOL_UNDEFINED)
      library->symbols[i].symbol = symbol;
  }
}

void elf_decide_exports(ElfLink *link) {
  link->is_dynamic = is_position_independent(link->options);
  FOR_EACH (file, &link->resolver->shared_libraries) {
    link->is_dynamic |= (*file)->is_loaded;
    if ((*file)->is_loaded && link->resolver->files_with_commons.count)
      grow_commons(*file);
    if ((*file)->is_loaded)
      mark_unversioned_names(link, *file);
  }
  if (!link->is_dynamic)
    return;
  const InputFileList indirect = indirect_libraries(link);
  FOR_EACH (file, &indirect) {
    for (uint32_t i = 0; i < (*file)->symbol_count; i++)
      (*file)->symbols[i].symbol->is_in_shared = true;
    mark_unversioned_names(link, *file);
  }
  symbol_table_for_each(visit_symbol, link);
}

// A strong "f@V" replaces a weak "f@@V" under its plain name, and becomes a reference to that.
static void override_default_version(const ElfLink *link, Symbol *strong) {
  Symbol *plain = symbol_table_find(link->resolver->table, get_unversioned_name(strong));
  const char *version = plain && plain->state == SYMBOL_WEAK ? version_in_name(plain) : nullptr;
  if (!version || !strings_equal(version, version_in_name(strong)))
    return;
  plain->file->symbols[plain->file_index].verdict = VERDICT_LOST_TO_STRONG;
  plain->state = SYMBOL_STRONG;
  plain->type = strong->type;
  plain->file = strong->file;
  plain->file_index = strong->file_index;
  plain->section = strong->section;
  plain->value = strong->value;
  plain->file->symbols[plain->file_index].has_default_version = true;
  strong->state = SYMBOL_UNDEFINED;
  strong->section = nullptr;
  strong->is_exported = false;
}

// Gives "f@V" the definition of f whose default version is V.
static Symbol *find_default_version(ElfLink *link, Symbol *reference) {
  const SymbolPlace definition = resolver_find_default_version(link->resolver, reference);
  if (!definition.file)
    return reference;
  if (definition.file->kind != FILE_SHARED)
    return symbol_table_find(link->resolver->table, get_unversioned_name(reference));
  resolver_bind_to_library(link->resolver, reference, definition.file, definition.index);
  return reference;
}

// A program defines the versions of its exported symbols implicitly, as with GNU ld.
static void check_versioned_definition(const ElfLink *link, Symbol *symbol) {
  const char *version = version_in_name(symbol);
  if (!*version || !symbol->is_exported || (symbol->version & ~VERSION_HIDDEN) != VER_NDX_GLOBAL)
    return;
  if (link->options->output_kind == OUTPUT_SHARED)
    report_error("%s: %s has version %s, which no version script defines", symbol->file->name,
                 display_name(symbol->name), version);
  else
    symbol->version =
        script_define_version(link->script, version) | (symbol->version & VERSION_HIDDEN);
}

// The loader is told a version together with its library, and no library here has this one.
static void check_versioned_reference(const InputFile *file, Symbol *symbol) {
  if (symbol->is_preemptible && !symbol->is_referenced_strongly)
    report_warning("%s: no library defines the weak symbol %s, so it will always be 0", file->name,
                   display_name(symbol->name));
  symbol->is_preemptible = false;
}

// Under one Symbol, the function has one address and the variable one copy.
static Symbol *unite_with_plain_name(const ElfLink *link, Symbol *reference) {
  Symbol *plain = symbol_table_find(link->resolver->table, get_unversioned_name(reference));
  if (!plain || plain->state != SYMBOL_SHARED || plain->file != reference->file ||
      plain->file_index != reference->file_index)
    return reference;
  plain->is_referenced = true;
  plain->is_variant_pcs |= reference->is_variant_pcs;
  plain->is_referenced_strongly |= reference->is_referenced_strongly;
  return plain;
}

void elf_finish_exports(ElfLink *link) {
  if (is_relocatable(link->options))
    return;
  const Resolver *resolver = link->resolver;
  FOR_EACH (use, &resolver->versioned_uses) {
    Symbol *symbol = use->file->symbols[use->index].symbol;
    if (symbol->state == SYMBOL_STRONG && symbol->has_version)
      override_default_version(link, symbol);
  }
  FOR_EACH (use, &resolver->versioned_uses) {
    FileSymbol *entry = &use->file->symbols[use->index];
    if (entry->symbol->state == SYMBOL_UNDEFINED && entry->symbol->has_version)
      entry->symbol = find_default_version(link, entry->symbol);
    if (entry->symbol->state == SYMBOL_SHARED && entry->symbol->has_version)
      entry->symbol = unite_with_plain_name(link, entry->symbol);
    // A program's "f@V" preempts a library's "f@@V".
    if (is_defined_here(entry->symbol) && entry->symbol->has_version &&
        link->options->output_kind != OUTPUT_SHARED) {
      const InputFile *file = resolver_find_default_version(resolver, entry->symbol).file;
      entry->symbol->is_in_shared |= file && file->kind == FILE_SHARED && file->is_loaded;
    }
  }
  elf_decide_exports(link);
  FOR_EACH (use, &resolver->versioned_uses) {
    Symbol *symbol = use->file->symbols[use->index].symbol;
    if (symbol->file == use->file && is_winner(use->file, use->index) && is_defined_here(symbol))
      check_versioned_definition(link, symbol);
    else if (symbol->state == SYMBOL_UNDEFINED && symbol->has_version)
      check_versioned_reference(use->file, symbol);
  }
  if (!link->options->dynamic.allow_undefined_version)
    script_check_version_symbols(link->script, resolver);
}
