// What happens when names meet: the precedence of strong, COMMON, weak and shared definitions,
// comdats and visibility. Each decision is left in the file's FileSymbol as a verdict.

#include "internal.h"
#include "tenon/support/diagnostics.h"

enum { PREFETCH_DISTANCE = 12 };

Symbol *resolver_file_definition(const Resolver *resolver, Symbol *symbol) {
  if (symbol->state != SYMBOL_ASSIGNED)
    return symbol;
  return map_find(&resolver->state->file_definitions, symbol->name, symbol->name_length);
}

Extent resolver_extent(const Resolver *resolver, const InputFile *file, uint32_t index) {
  return resolver->state->reader.extent(file, index);
}

static void record_clash(Resolver *resolver, ClashKind kind, const Symbol *definition,
                         const InputFile *file, uint32_t index) {
  vector_push(&resolver->clashes, (Clash){.kind = kind,
                                          .symbol = file->symbols[index].symbol,
                                          .files = {definition->file, file},
                                          .indices = {definition->file_index, index}});
}

static bool is_code(uint8_t type) { return type == TYPE_FUNCTION || type == TYPE_IFUNC; }

static void check_types(Resolver *resolver, const Symbol *symbol, const InputFile *file,
                        uint32_t index) {
  const FileSymbol *incoming = &file->symbols[index];
  if (!symbol->type || !incoming->type || !symbol->file || file->kind == FILE_LOWERED)
    return;
  const FileKind other = symbol->file->kind;
  if (file->kind == FILE_SHARED && (other == FILE_SHARED || is_defined_here(symbol)))
    return;
  // Declaring a label of assembly code as an array is an idiom, so only IR's references count.
  const bool are_comparable = (is_defined_here(symbol) && incoming->use >= USE_WEAK) ||
                              (file->kind == FILE_BITCODE && other == FILE_BITCODE);
  if ((symbol->type == TYPE_TLS) != (incoming->type == TYPE_TLS))
    record_clash(resolver, CLASH_TLS, symbol, file, index);
  else if (is_code(symbol->type) != is_code(incoming->type) && are_comparable)
    record_clash(resolver, CLASH_FUNCTION_AND_VARIABLE, symbol, file, index);
}

static void want(const Resolver *resolver, Symbol *symbol) {
  if (!symbol->is_wanted && symbol->state == SYMBOL_UNDEFINED)
    queue_offers(resolver, symbol);
  symbol->is_wanted = true;
}

static void constrain_visibility(const Resolver *resolver, Symbol *symbol, InputFile *file,
                                 uint32_t index) {
  const uint8_t visibility = file->symbols[index].visibility;
  if (symbol->visibility == VISIBILITY_DEFAULT || visibility < symbol->visibility)
    symbol->visibility = visibility & 3;
  // Another component's definition cannot satisfy a reference that must stay within this one.
  if (symbol->state == SYMBOL_SHARED) {
    symbol->file->symbols[symbol->file_index].verdict = VERDICT_LOST_TO_OBJECT;
    symbol->state = SYMBOL_UNDEFINED;
    symbol->file = file;
    symbol->file_index = index;
    if (symbol->is_wanted)
      queue_offers(resolver, symbol);
  }
}

static void add_reference(Resolver *resolver, InputFile *file, uint32_t index, bool is_strong) {
  Symbol *symbol = file->symbols[index].symbol;
  if (symbol->state == SYMBOL_UNDEFINED && (!symbol->file || (is_strong && !symbol->is_wanted))) {
    symbol->file = file;
    symbol->file_index = index;
    symbol->type = file->symbols[index].type & 15;
  }
  if (file->kind != FILE_SHARED) {
    symbol->is_referenced = true;
    symbol->is_referenced_strongly |= is_strong;
  }
  if (is_strong)
    want(resolver, symbol);
}

static Verdict verdict_of_loser(SymbolState loser, SymbolState winner) {
  if (loser == winner)
    return loser == SYMBOL_COMMON ? VERDICT_LOST_TO_COMMON : VERDICT_LOST_TO_EARLIER;
  if (loser == SYMBOL_SHARED)
    return VERDICT_LOST_TO_OBJECT;
  return winner == SYMBOL_COMMON ? VERDICT_LOST_TO_COMMON : VERDICT_LOST_TO_STRONG;
}

static void take_over(Symbol *symbol, SymbolState state, InputFile *file, uint32_t index) {
  symbol->state = state & 7;
  symbol->file = file;
  symbol->file_index = index;
  symbol->type = file->symbols[index].type & 15;
  file->symbols[index].verdict = VERDICT_WON;
}

static void displace(Symbol *symbol, SymbolState state, InputFile *file, uint32_t index) {
  if (symbol->state != SYMBOL_UNDEFINED)
    symbol->file->symbols[symbol->file_index].verdict = verdict_of_loser(symbol->state, state);
  take_over(symbol, state, file, index);
}

// The size and the alignment are each the largest seen, whichever file they come from.
static void add_common(Resolver *resolver, Symbol *symbol, InputFile *file, uint32_t index) {
  const Extent extent = resolver_extent(resolver, file, index);
  const unsigned alignment_log2 = (unsigned)__builtin_ctzll(MAX(extent.alignment, 1));
  const bool is_first = symbol->state != SYMBOL_COMMON;
  if (is_first && resolver->options->resolve.fortran_common)
    queue_offers(resolver, symbol);
  if (is_first || alignment_log2 > symbol->common_alignment_log2)
    symbol->common_alignment_log2 = alignment_log2 & 63;
  if (is_first || extent.size > symbol->value) {
    displace(symbol, SYMBOL_COMMON, file, index);
    symbol->value = extent.size;
  } else {
    file->symbols[index].verdict = VERDICT_LOST_TO_COMMON;
  }
}

// Whether a second strong definition is harmless. Assembly files often share their constants.
static bool may_repeat(const Resolver *resolver, const Symbol *symbol, const InputFile *file,
                       uint32_t index) {
  if (resolver->options->resolve.allow_multiple_definition || file->is_symbols_only ||
      symbol->file->is_symbols_only || file->symbols[index].is_from_assembly ||
      (file->symbols[index].is_appending && symbol->file->symbols[symbol->file_index].is_appending))
    return true;
  const Extent first = resolver_extent(resolver, symbol->file, symbol->file_index);
  const Extent second = resolver_extent(resolver, file, index);
  return first.is_absolute && second.is_absolute && first.value == second.value;
}

static bool is_unique(const Symbol *symbol) {
  return symbol->state == SYMBOL_WEAK && symbol->file->symbols[symbol->file_index].is_unique;
}

static void add_definition(Resolver *resolver, InputFile *file, uint32_t index) {
  static const SymbolState states[] = {
      [USE_WEAK] = SYMBOL_WEAK, [USE_COMMON] = SYMBOL_COMMON, [USE_STRONG] = SYMBOL_STRONG};
  FileSymbol *incoming = &file->symbols[index];
  Symbol *symbol = resolver_file_definition(resolver, incoming->symbol);
  const SymbolState state = file->kind == FILE_SHARED ? SYMBOL_SHARED : states[incoming->use];

  if (symbol->is_removed_by_lto && file->kind == FILE_LOWERED && !incoming->is_non_prevailing) {
    // The decision was made for the bitcode, and stands whatever linkage LTO gave the code.
    symbol->is_removed_by_lto = false;
    const bool keeps_state = symbol->state != SYMBOL_COMMON && state != SYMBOL_COMMON;
    take_over(symbol, keeps_state ? (SymbolState)symbol->state : state, file, index);
  } else if (state == SYMBOL_SHARED && symbol->visibility != VISIBILITY_DEFAULT) {
    incoming->verdict = VERDICT_LOST_TO_OBJECT;
  } else if (state == SYMBOL_COMMON && is_unique(symbol)) {
    incoming->verdict = VERDICT_LOST_TO_STRONG;
  } else if (incoming->is_unique && state == SYMBOL_WEAK && symbol->state <= SYMBOL_COMMON &&
             !is_unique(symbol)) {
    displace(symbol, SYMBOL_STRONG, file, index);
    symbol->state = SYMBOL_WEAK; // a second unique definition is no duplicate symbol
  } else if (state == SYMBOL_COMMON && symbol->state <= SYMBOL_COMMON) {
    add_common(resolver, symbol, file, index);
  } else if (state > symbol->state) {
    displace(symbol, state, file, index);
  } else if (symbol->file == file && incoming->has_default_version !=
                                         file->symbols[symbol->file_index].has_default_version) {
    // ".symver f, f@@V" leaves both names in the object, for one definition.
    incoming->verdict = VERDICT_LOST_TO_EARLIER;
    if (incoming->has_default_version)
      displace(symbol, state, file, index);
  } else if (state == SYMBOL_STRONG && !may_repeat(resolver, symbol, file, index)) {
    // Module assembly is always assembled, and its object is checked for duplicates then.
    if (symbol->file->symbols[symbol->file_index].is_from_assembly && file->kind != FILE_LOWERED) {
      displace(symbol, state, file, index);
      return;
    }
    incoming->verdict = VERDICT_DUPLICATE;
    record_clash(resolver, CLASH_DUPLICATE, symbol, file, index);
  } else {
    incoming->verdict = verdict_of_loser(state, symbol->state);
  }
}

void add_symbol(Resolver *resolver, InputFile *file, uint32_t index) {
  FileSymbol *incoming = &file->symbols[index];
  const bool is_reference = incoming->use <= USE_WEAK_UNDEFINED;
  if (is_reference && incoming->symbol->is_wrapped && !incoming->is_redirected &&
      file->kind != FILE_SHARED) {
    incoming->symbol = map_find_string(&resolver->state->redirections, incoming->symbol->name);
    incoming->is_redirected = true;
  }
  Symbol *symbol = incoming->symbol;
  if (file->kind == FILE_SHARED)
    symbol->is_in_shared = true;
  else if (incoming->visibility != VISIBILITY_DEFAULT)
    constrain_visibility(resolver, symbol, file, index);
  if (file->kind == FILE_OBJECT || file->kind == FILE_GCC_IR)
    symbol->is_in_native = true;
  if (incoming->is_variant_pcs)
    symbol->is_variant_pcs = true;
  if (symbol->type != incoming->type)
    check_types(resolver, symbol, file, index);

  if (is_reference) {
    add_reference(resolver, file, index, incoming->use == USE_UNDEFINED);
  } else if ((incoming->comdat && !file->comdats[incoming->comdat - 1].is_kept) ||
             (incoming->is_excluded && !is_relocatable(resolver->options))) {
    // Its section is discarded. If no other file defines it, it is undefined and keeps its binding.
    incoming->verdict = incoming->is_excluded ? VERDICT_EXCLUDED : VERDICT_LOST_WITH_COMDAT;
    add_reference(resolver, file, index, false);
    symbol->is_referenced_strongly |= incoming->use != USE_WEAK;
  } else {
    add_definition(resolver, file, index);
  }
}

static void choose_comdats(const Resolver *resolver, InputFile *file) {
  for (uint32_t i = 0; i < file->comdat_count; i++) {
    if (i + PREFETCH_DISTANCE < file->comdat_count)
      prefetch(file->comdats[i + PREFETCH_DISTANCE].signature);
    Comdat *comdat = &file->comdats[i];
    const uint32_t owner = comdat->signature->comdat_owner;
    comdat->is_kept =
        !owner || owner == file->id + 1 ||
        (file->kind == FILE_LOWERED && resolver->files.items[owner - 1]->kind == FILE_BITCODE);
    if (comdat->is_kept)
      comdat->signature->comdat_owner = file->id + 1;
  }
}

void load_file(Resolver *resolver, InputFile *file, uint32_t position) {
  finish_reading(resolver, file);
  file->is_loaded = true;
  if (file->problem) {
    report_error("%s: %s", file->name, file->problem);
    return;
  }
  file->id = (uint32_t)resolver->files.count;
  file->position = position;
  vector_push(&resolver->files, file);
  if (file->kind == FILE_SHARED) {
    *map_string_slot(&resolver->state->sonames, file->soname) = file;
    FOR_EACH (name, &file->needed)
      *map_string_slot(&resolver->state->indirectly_needed, *name) = file;
  }
  choose_comdats(resolver, file);
  bool has_commons = false;
  for (uint32_t i = 0; i < file->symbol_count; i++) {
    has_commons |= file->symbols[i].use == USE_COMMON;
    if (i + PREFETCH_DISTANCE < file->symbol_count)
      prefetch(file->symbols[i + PREFETCH_DISTANCE].symbol);
    add_symbol(resolver, file, i);
    if ((file->symbols[i].has_default_version || file->symbols[i].symbol->has_version) &&
        file->kind != FILE_SHARED && !is_ir_file(file))
      vector_push(&resolver->versioned_uses, (SymbolPlace){file, i});
  }
  if (has_commons)
    vector_push(&resolver->files_with_commons, file);
}

static bool has_default_version(const Resolver *resolver, SymbolPlace definition,
                                const char *version) {
  const char *actual = resolver_extent(resolver, definition.file, definition.index).default_version;
  return actual && strings_equal(actual, version);
}

SymbolPlace resolver_find_default_version(const Resolver *resolver, const Symbol *versioned) {
  const char *version = strchr(versioned->name, '@') + 1;
  const Symbol *unversioned = symbol_table_find(resolver->table, get_unversioned_name(versioned));
  if (!unversioned)
    return (SymbolPlace){};
  const SymbolPlace prevailing = {unversioned->file, unversioned->file_index};
  if (unversioned->state != SYMBOL_UNDEFINED && prevailing.file &&
      has_default_version(resolver, prevailing, version))
    return prevailing;
  FOR_EACH (library, &resolver->shared_libraries) {
    InputFile *file = *library;
    for (uint32_t i = 0; i < file->symbol_count; i++)
      if (file->symbols[i].symbol == unversioned && file->symbols[i].use >= USE_WEAK &&
          has_default_version(resolver, (SymbolPlace){file, i}, version))
        return (SymbolPlace){file, i};
  }
  return (SymbolPlace){};
}

void resolver_bind_to_library(Resolver *resolver, Symbol *symbol, InputFile *file, uint32_t index) {
  if (!map_find_string(&resolver->state->sonames, file->soname))
    load_file(resolver, file, file->position);
  symbol->state = SYMBOL_SHARED;
  symbol->file = file;
  symbol->file_index = index;
  symbol->type = file->symbols[index].type & 15;
  symbol->is_variant_pcs |= file->symbols[index].is_variant_pcs;
}

void resolver_require(Resolver *resolver, Symbol *symbol, const char *reason) {
  if (!symbol->is_required)
    vector_push(&resolver->requirements, (Requirement){symbol, reason});
  symbol->is_required = symbol->is_referenced = true;
  if (symbol->state == SYMBOL_UNDEFINED && !symbol->is_wanted)
    symbol->file = nullptr;
  want(resolver, symbol);
}

void resolver_assign(Resolver *resolver, Symbol *symbol) {
  if (symbol->state == SYMBOL_ASSIGNED)
    return;
  Symbol *from_files = NEW(Symbol);
  memcpy(from_files, symbol, sizeof *symbol);
  *map_slot(&resolver->state->file_definitions, symbol->name, symbol->name_length) = from_files;
  symbol->state = SYMBOL_ASSIGNED;
  symbol->is_redefined = true;
  symbol->is_removed_by_lto = false;
  symbol->file = nullptr;
  symbol->type = TYPE_NONE;
  vector_push(&resolver->assigned, symbol);
}

void resolver_add_late_references(Resolver *resolver, InputFileList lowered) {
  FOR_EACH (item, &lowered) {
    InputFile *file = *item;
    finish_reading(resolver, file);
    if (file->problem)
      report_fatal("%s: %s", file->name, file->problem);
    for (uint32_t i = 0; i < file->symbol_count; i++)
      if (file->symbols[i].use <= USE_WEAK_UNDEFINED)
        add_symbol(resolver, file, i);
  }
  resolver_settle(resolver);
}

void resolver_add_lowered(Resolver *resolver, InputFileList lowered) {
  SymbolList replaced = {};
  FOR_EACH (item, &resolver->files) {
    const InputFile *file = *item;
    for (uint32_t i = 0; file->kind == FILE_BITCODE && i < file->symbol_count; i++) {
      if (!is_winner(file, i))
        continue;
      Symbol *symbol = resolver_file_definition(resolver, file->symbols[i].symbol);
      if (symbol != file->symbols[i].symbol)
        file->symbols[i].verdict = VERDICT_LOST_TO_ASSIGNMENT;
      symbol->is_removed_by_lto = true;
      vector_push(&replaced, symbol);
    }
  }
  FOR_EACH (file, &lowered)
    load_file(resolver, *file, (*file)->position);
  FOR_EACH (symbol, &replaced) {
    if ((*symbol)->is_removed_by_lto) {
      (*symbol)->state = SYMBOL_UNDEFINED;
      (*symbol)->value = 0;
    }
  }
  vector_free(&replaced);
}
