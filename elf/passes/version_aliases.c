// Pairs of names that are one symbol to the loader, though the resolver keeps them apart:
//
//   f and f@V      ".symver f, f@V" leaves both on one definition, and means only f@V
//   f@V and f@@V   a version has one definition of a name, and f@@V prevails
//
// Every object's references move to the name that prevails, so that they are preempted together.
// The other name keeps its address for scripts and options, but leaves the symbol tables.

#include "passes/version_aliases.h"
#include "passes/passes.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/map.h"
#include "tenon/support/parallel.h"

typedef struct {
  const ElfLink *link;
  Map replacements; // from the address of a Symbol to the Symbol that prevails over it
} AliasMerger;

static void replace_symbol(AliasMerger *merger, Symbol *alias, Symbol *prevailing) {
  alias->version = VER_NDX_LOCAL;
  alias->is_exported = alias->is_preemptible = false;
  // Code that refers to a hidden or protected name relies on its binding locally.
  if (alias->visibility != VISIBILITY_DEFAULT && prevailing->is_preemptible)
    return;
  alias->file->symbols[alias->file_index].verdict = VERDICT_LOST_TO_EARLIER;
  prevailing->is_variant_pcs |= alias->is_variant_pcs;
  Symbol **key = NEW(Symbol *);
  *key = alias;
  *map_slot(&merger->replacements, (const void *)key, sizeof(Symbol *)) = prevailing;
}

static void find_alias(AliasMerger *merger, Symbol *versioned) {
  const Resolver *resolver = merger->link->resolver;
  Symbol *unversioned = symbol_table_find(resolver->table, get_unversioned_name(versioned));
  if (!unversioned || !unversioned->file || !is_defined_here(unversioned) ||
      !is_winner(unversioned->file, unversioned->file_index))
    return;
  const bool is_same_definition = unversioned->file == versioned->file &&
                                  unversioned->section == versioned->section &&
                                  unversioned->value == versioned->value;
  const char *default_version =
      resolver_extent(resolver, unversioned->file, unversioned->file_index).default_version;
  if (!default_version) {
    if (is_same_definition)
      replace_symbol(merger, unversioned, versioned);
  } else if (strings_equal(default_version, strchr(versioned->name, '@') + 1)) {
    if (is_same_definition || versioned->state == SYMBOL_WEAK)
      replace_symbol(merger, versioned, unversioned);
    else
      report_error(
          "duplicate symbol: %s\n>>> defined in %s\n>>> defined in %s, as the default version",
          display_name(versioned->name), versioned->file->name, unversioned->file->name);
  }
}

static void redirect_references(void *context, size_t index) {
  const AliasMerger *merger = context;
  const InputFile *file = merger->link->objects.items[index]->input;
  for (uint32_t i = 0; i < file->symbol_count; i++) {
    FileSymbol *entry = &file->symbols[i];
    Symbol *prevailing =
        map_find(&merger->replacements, (const void *)&entry->symbol, sizeof(Symbol *));
    if (prevailing)
      entry->symbol = prevailing;
  }
}

void merge_version_aliases(ElfLink *link) {
  if (is_relocatable(link->options))
    return;
  AliasMerger merger = {.link = link};
  FOR_EACH (use, &link->resolver->versioned_uses) {
    Symbol *symbol = use->file->symbols[use->index].symbol;
    if (symbol->has_version && is_winner(use->file, use->index) && is_defined_here(symbol))
      find_alias(&merger, symbol);
  }
  if (merger.replacements.count)
    parallel_for(link->objects.count, redirect_references, &merger);
  free(merger.replacements.entries);
}
