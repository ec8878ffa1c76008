// Gives symbols the GOT entries, PLT entries and copies that the scan found them to need.

#include "input/shared_file.h"
#include "passes/passes.h"
#include "synthetic/gnu_table_sizes.h"
#include "synthetic/synthetics.h"

SymbolSlots *slots_of(Symbol *symbol) {
  if (!symbol->slots)
    symbol->slots = NEW(SymbolSlots);
  return symbol->slots;
}

bool moves_with_output(const ElfLink *link, const Symbol *symbol) {
  // Until the script has run, its symbols are taken to be addresses, as most are.
  return is_position_independent(link->options) &&
         (symbol->section ||
          (symbol->state == SYMBOL_ASSIGNED && !link->synthetics->are_addresses_assigned));
}

Symbol *get_symbol_or_proxy(const ObjectFile *file, uint32_t index) {
  const Referent referent = referent_of(file, index);
  if (referent.symbol)
    return referent.symbol;
  FileScan *scan = file->scan;
  if (!scan->stand_ins)
    scan->stand_ins = NEW_ARRAY(Symbol *, file->first_global);
  if (scan->stand_ins[index])
    return scan->stand_ins[index];
  Symbol *symbol = scan->stand_ins[index] = NEW(Symbol);
  symbol->name = elf_symbol_name(file, index);
  symbol->section = referent.section;
  symbol->value = referent.value;
  symbol->state = SYMBOL_STRONG;
  symbol->type = referent.type & 15;
  return symbol;
}

static void add_needs(SymbolList *needy, Symbol *symbol, uint8_t needs) {
  if (!symbol->needs)
    vector_push(needy, symbol);
  symbol->needs |= needs;
}

static uint64_t alignment_in_library(const InputFile *library, const ElfSymbol *record) {
  const SharedFile *shared = library->shared;
  const uint64_t of_section =
      record->section < shared->header_count ? shared->headers[record->section].alignment : 16;
  const uint64_t bits = record->value | MAX(of_section, 1);
  return bits & -bits;
}

// The library's other names for the variable (environ, __environ) must move with it.
static void copy_variable(const ElfLink *link, SymbolList *needy, Symbol *symbol) {
  const InputFile *library = symbol->file;
  const ElfSymbol *record = defining_record(symbol);
  const bool is_read_only =
      link->options->layout.relro && is_read_only_in_library(library, record->value);
  InputSection *copy =
      add_section(link, (SectionRecipe){.name = is_read_only ? ".data.rel.ro" : ".dynbss",
                                        .type = is_read_only ? SHT_PROGBITS : SHT_NOBITS,
                                        .flags = SHF_ALLOC | SHF_WRITE,
                                        .alignment = alignment_in_library(library, record),
                                        .size = record->size});
  Symbol *largest = symbol; // the loader copies as much as the relocation's symbol covers
  symbol->section = copy;
  symbol->value = 0;
  FOR_EACH (index, shared_symbol_aliases(library, symbol->file_index)) {
    const ElfSymbol *other = shared_symbol(library, *index);
    if (other->section != record->section || !is_winner(library, *index) || other->type == STT_TLS)
      continue;
    Symbol *alias = library->symbols[*index].symbol;
    if (alias->state != SYMBOL_SHARED)
      continue;
    alias->section = copy;
    alias->value = 0;
    if (other->size > copy->size) {
      copy->size = other->size;
      largest = alias;
    }
    add_needs(needy, alias, NEEDS_LISTING);
  }
  vector_push(&link->synthetics->copies, largest);
}

// -fpic code reaches only the first 32 KiB of the GOT, so its files' entries go first.
static void gather_needs(const ElfLink *link, bool of_small_got_users, SymbolList *needy) {
  FOR_EACH (item, &link->objects) {
    const ObjectFile *file = *item;
    if (file->scan->uses_small_got == of_small_got_users)
      FOR_EACH (index, &file->scan->needy)
        add_needs(needy, get_symbol_or_proxy(file, *index), file->scan->needs[*index]);
  }
}

static void add_required_symbols(const ElfLink *link, SymbolList *needy) {
  const Options *options = link->options;
  FOR_EACH (requirement, &link->resolver->requirements) {
    Symbol *symbol = requirement->symbol;
    if (is_relocatable(options) ? symbol->state == SYMBOL_UNDEFINED && symbol != link->entry
                                : symbol->state == SYMBOL_SHARED)
      add_needs(needy, symbol, NEEDS_LISTING);
    // A script's alias of an ifunc has to be the function, not its resolver.
    if (symbol->type == TYPE_IFUNC && symbol->section && !symbol->is_preemptible &&
        !is_relocatable(options))
      add_needs(needy, symbol, NEEDS_PLT | NEEDS_FIXED_ADDRESS);
  }
}

static void add_displaced_entries(const ElfLink *link, const ObjectFile *file) {
  FOR_EACH (use, &file->scan->displaced) {
    const GotEntry entry = {placed_referent(file, use->relocation->symbol).symbol, use->kind,
                            use->relocation->addend};
    if (!has_got_entry(link, entry))
      add_got_entry(link, entry);
  }
}

void allocate_slots(ElfLink *link) {
  Synthetics *synthetics = link->synthetics;
  SymbolList needy = {}, ifuncs = {};
  gather_needs(link, true, &needy);
  gather_needs(link, false, &needy);
  add_required_symbols(link, &needy);
  for (size_t i = 0; i < needy.count; i++) {
    Symbol *symbol = needy.items[i];
    for (GotKind kind = GOT_ADDRESS; kind < GOT_TLS_MODULE; kind++)
      if (symbol->needs & 1 << kind)
        add_got_entry(link, (GotEntry){symbol, kind, 0});
    if (symbol->needs & NEEDS_PLT)
      vector_push(symbol->is_preemptible ? &synthetics->plt_symbols : &ifuncs, symbol);
    else if (symbol->needs & NEEDS_FIXED_ADDRESS && !symbol->section)
      copy_variable(link, &needy, symbol);
    if (!is_defined_here(symbol))
      vector_push(&synthetics->undefined, symbol);
  }
  vector_append(&synthetics->plt_symbols, ifuncs.items, ifuncs.count);
  FOR_EACH (file, &link->objects) {
    synthetics->has_branch_outside_code |= (*file)->scan->has_branch_outside_code;
    synthetics->has_signed_pointers |= (*file)->scan->signed_pointers.count != 0;
    const PointerSiteList results = (*file)->scan->function_results;
    vector_append(&synthetics->function_results, results.items, results.count);
    add_displaced_entries(link, *file);
  }
  create_got(link);
  add_reserved_plt_slots(link);
  create_plt(link);
}
