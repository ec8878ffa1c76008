// Turns the resolver's verdicts into a decision for every global of every module: whether anything
// reaches it, and whether anything outside its unit can see it.

#include "placement.h"
#include "tenon/support/diagnostics.h"

#include <ctype.h>

// The optimiser may turn other calls into these. LLVM's symbol table marks those of the code
// generator itself. Any name missing here only costs a second round.
static const char *const invented_calls[] = {
    "bcmp",   "calloc", "exp2",   "exp2f",  "fputc",   "fputs",  "fwrite",  "ldexp",
    "ldexpf", "memchr", "memcmp", "memcpy", "memmove", "memset", "putchar", "puts",
    "sqrt",   "sqrtf",  "stpcpy", "strchr", "strcmp",  "strcpy", "strlen",
};

GlobalId winner_of(const Lto *lto, Symbol *symbol) {
  const Symbol *definition = resolver_file_definition(lto->resolver, symbol);
  if (!is_defined_here(definition) || definition->file->kind != FILE_BITCODE)
    return (GlobalId){};
  Module *module = definition->file->bitcode->module;
  const uint32_t index = module->global_of_symbol[definition->file_index];
  return index == NO_GLOBAL ? (GlobalId){} : (GlobalId){module, index};
}

GlobalId resolve_global(const Lto *lto, GlobalId id) {
  const FileSymbol *symbol = file_symbol_of(id);
  if (!symbol)
    return summary_of(id)->is_definition ? id : (GlobalId){};
  return symbol->symbol->is_redefined ? (GlobalId){} : winner_of(lto, symbol->symbol);
}

static BitcodeSymbol *details_of(GlobalId id) {
  return &id.module->file->bitcode->symbols[summary_of(id)->symbol - 1];
}

static Fate fate_of_loser(const Lto *lto, GlobalId id) {
  const FileSymbol *entry = file_symbol_of(id);
  const GlobalSummary *global = summary_of(id);
  const bool is_equivalent =
      is_odr_linkage(global->linkage) || global->linkage == LLVMAvailableExternallyLinkage;
  // In a comdat that lost, a body may use statics that are gone.
  bool is_self_contained = !global->node.has_label_addresses;
  FOR_EACH_REFERENCE (edge, id) {
    const GlobalSummary *target = summary_of((GlobalId){id.module, edge->target});
    is_self_contained &= edge->kind != EDGE_TIE || target->symbol;
  }
  return is_equivalent && is_self_contained && global->kind <= KIND_VARIABLE &&
                 !global->is_pinned && !global->has_pinned_assembly && !entry->is_redirected &&
                 !entry->symbol->is_redefined && !winner_of(lto, entry->symbol).module
             ? FATE_INLINE_ONLY
             : FATE_LOST;
}

// Winners start as internalised.
static Fate initial_fate(const Lto *lto, GlobalId id) {
  const GlobalSummary *global = summary_of(id);
  const FileSymbol *entry = file_symbol_of(id);
  if (!global->is_definition)
    return FATE_REFERENCE;
  if (!entry)
    return is_local_linkage(global->linkage)                   ? FATE_STATIC
           : global->linkage == LLVMAvailableExternallyLinkage ? FATE_LOST
                                                               : FATE_LIST;
  if (entry->verdict == VERDICT_WON && global->linkage != LLVMAvailableExternallyLinkage) {
    if (!entry->symbol->is_redefined)
      return FATE_INTERNALIZED;
    return entry->symbol->is_required ? FATE_REDEFINED : FATE_LOST;
  }
  const GlobalId winner = winner_of(lto, entry->symbol);
  const bool is_appending = global->linkage == LLVMAppendingLinkage;
  if (is_appending && winner.module && summary_of(winner)->linkage == LLVMAppendingLinkage)
    return FATE_APPENDED;
  return fate_of_loser(lto, id);
}

static bool may_be_absolute(const Lto *lto, const Symbol *symbol) {
  if (symbol->file->kind == FILE_BITCODE)
    return symbol->file->symbols[symbol->file_index].is_from_assembly;
  return lto->surroundings.is_absolute(symbol);
}

// The assembler has to see a definition that a directive applies to, or that changes its state,
// even if it does not prevail. Without LTO, global symbols in it would go with its comdat.
static bool is_needed_by_assembly(GlobalId id) {
  const GlobalSummary *global = summary_of(id);
  if (file_symbol_of(id)->verdict == VERDICT_LOST_WITH_COMDAT)
    return global->is_pinned && global->has_assembly_state && !global->has_assembly_globals;
  return global->is_pinned && (global->is_assembly_subject || global->has_assembly_state);
}

// Without LTO, a compiler may inline such a definition into its own file, but other files reach it
// through the loader. Type tests and assembly need the definition under its own name.
static bool is_interposable(const Lto *lto, GlobalId id) {
  const Symbol *symbol = file_symbol_of(id)->symbol;
  const GlobalSummary *global = summary_of(id);
  const ModuleTraits *traits = &id.module->summary.traits;
  const bool is_preemptible =
      is_relocatable(lto->settings.options)
          ? traits->is_position_independent && symbol->visibility == VISIBILITY_DEFAULT
          : symbol->is_preemptible;
  return is_preemptible && global->may_be_interposed && !symbol->is_wrapped && uses_marks(lto) &&
         !global->is_pinned && !global->has_type_metadata;
}

static void start_decisions(const Lto *lto, Module *module) {
  const InputFile *file = module->file;
  const bool is_final_link = !is_relocatable(lto->settings.options);
  for (uint32_t i = 0; i < file->symbol_count; i++)
    file->bitcode->symbols[i].preserved_because = nullptr;
  module->decisions = NEW_ARRAY(Decision, module->summary.globals.count);
  module->size = 0;
  const ReportOptions *report = &lto->settings.options->report;
  if (report->explain.count || report->why_live.count)
    module->reached_from = NEW_ARRAY(GlobalId, module->summary.globals.count);
  FOR_EACH_GLOBAL (id, module) {
    Decision *decision = decision_of(id);
    decision->fate = (uint8_t)initial_fate(lto, id);
    decision->unnamed_address = summary_of(id)->unnamed_address;
    const FileSymbol *entry = file_symbol_of(id);
    if (!entry)
      continue;
    const Symbol *symbol = entry->symbol;
    decision->visibility = symbol->visibility;
    decision->is_wrapped = symbol->is_wrapped && entry->use >= USE_WEAK;
    decision->is_retained = decision->is_alias_base =
        decision->fate == FATE_LOST && is_needed_by_assembly(id);
    decision->is_interposable = decision->fate >= FATE_INTERNALIZED && is_interposable(lto, id);
    // An absolute address may lie beyond the reach of code that assumes a symbol to be near.
    // .symver may redirect the references to a definition to one that is preemptible.
    decision->is_dso_local =
        is_final_link && is_defined_here(symbol) && !symbol->is_preemptible &&
        symbol->state != SYMBOL_ASSIGNED && !may_be_absolute(lto, symbol) &&
        !(summary_of(id)->is_assembly_subject && module->summary.traits.is_wholly_pinned);
  }
  decide_sections(lto, module);
}

static void preserve(const Lto *lto, Symbol *symbol, const char *reason) {
  const GlobalId winner = symbol ? winner_of(lto, symbol) : (GlobalId){};
  if (winner.module && !details_of(winner)->preserved_because)
    details_of(winner)->preserved_because = reason;
}

static bool is_identifier(const char *name) {
  while (isalnum((unsigned char)*name) || *name == '_')
    name++;
  return !*name;
}

static bool is_referenced(const Lto *lto, const char *prefix, const char *name) {
  const Symbol *symbol =
      symbol_table_find(lto->resolver->table, format_string("%s%s", prefix, name));
  return symbol && symbol->is_referenced;
}

// Why the definition's section keeps it, or null.
static const char *section_reason(const Lto *lto, GlobalId id) {
  static const char *const by_convention[] = {".init_array", ".fini_array", ".preinit_array",
                                              ".ctors",      ".dtors",      ".note"};
  const GlobalSummary *global = summary_of(id);
  const char *section = text_of(&id.module->summary, global->section);
  if (*section) {
    for (size_t i = 0; i < COUNT_OF(by_convention); i++)
      if (starts_with(section, by_convention[i]))
        return "the loader uses its section";
    if (is_identifier(section) &&
        (is_referenced(lto, "__start_", section) || is_referenced(lto, "__stop_", section)))
      return "__start_ or __stop_ refers to its section";
  }
  // Nothing says which section, so garbage collection has to decide.
  if (global->has_pragma_section)
    return "#pragma clang section places it";
  return decision_of(id)->is_kept_by_script ? "the script keeps its section" : nullptr;
}

static const char *symbol_reason(const Lto *lto, GlobalId id) {
  const Symbol *symbol = file_symbol_of(id)->symbol;
  if (is_relocatable(lto->settings.options))
    return "the output is relocatable";
  if (symbol->is_exported)
    return "it is exported";
  if (symbol->is_in_native)
    return "a native object refers to it";
  if (symbol->is_wrapped)
    return "--wrap names it";
  if (symbol->has_version || file_symbol_of(id)->has_default_version)
    return "it has a version";
  if (details_of(id)->is_used)
    return "llvm.used lists it, or generated code may call it";
  return nullptr;
}

// The resolver has not seen what inline assembly defines, which may yet override a weak definition.
static void allow_override(const Lto *lto, const char *name) {
  Symbol *symbol = symbol_table_find(lto->resolver->table, name);
  if (!symbol || symbol->state != SYMBOL_WEAK)
    return;
  const GlobalId prevailing = winner_of(lto, symbol);
  if (prevailing.module)
    decision_of(prevailing)->fate = FATE_REDEFINED;
}

static void preserve_for_module(const Lto *lto, Module *module) {
  const InputFile *file = module->file;
  FOR_EACH (name, &module->summary.inline_globals)
    allow_override(lto, text_of(&module->summary, *name));
  for (uint32_t i = 0; i < file->symbol_count; i++)
    if (file->symbols[i].is_redirected)
      preserve(lto, file->symbols[i].symbol, "--wrap redirects a reference to it");
    else if (file->bitcode->symbols[i].is_named_by_assembly ||
             module->summary.traits.reads_unknown_files)
      preserve(lto, file->symbols[i].symbol, "assembly names it");
  FOR_EACH (name, &module->summary.assembly_operands)
    preserve(lto, symbol_table_find(lto->resolver->table, text_of(&module->summary, *name)),
             "assembly names it");

  FOR_EACH_GLOBAL (id, module) {
    Decision *decision = decision_of(id);
    if (decision->fate != FATE_STATIC && decision->fate < FATE_INTERNALIZED)
      continue;
    const char *reason = summary_of(id)->has_assembly_state
                             ? "other assembly may depend on its inline assembly"
                             : section_reason(lto, id);
    if (decision->fate == FATE_STATIC) {
      decision->is_retained = reason || summary_of(id)->is_assembly_local;
      continue;
    }
    reason = reason ? reason : symbol_reason(lto, id);
    if (reason)
      preserve(lto, file_symbol_of(id)->symbol, reason);
  }
}

static void preserve_symbols(const Lto *lto) {
  FOR_EACH (requirement, &lto->resolver->requirements)
    preserve(lto, requirement->symbol, format_string("it is required by %s", requirement->reason));
  FOR_EACH (module, &lto->modules)
    preserve_for_module(lto, *module);
  for (size_t i = 0; i < COUNT_OF(invented_calls); i++)
    preserve(lto, symbol_table_find(lto->resolver->table, invented_calls[i]),
             "the optimiser may add calls to it");
  FOR_EACH (symbol, &lto->late_references)
    preserve(lto, *symbol, "generated code refers to it");
}

bool is_root(const Lto *lto, GlobalId id) {
  const Decision *decision = decision_of(id);
  if (decision->fate == FATE_LIST || decision->fate == FATE_APPENDED || decision->is_retained)
    return true;
  if (decision->fate < FATE_INTERNALIZED)
    return false;
  // The merged IR shows the linkage rules alone, before anything is internalised.
  const LLVMLinkage linkage = summary_of(id)->linkage;
  return details_of(id)->preserved_because || linkage == LLVMAppendingLinkage ||
         (lto->settings.options->lto.emit == EMIT_MERGED_IR && linkage == kept_linkage(linkage));
}

static void reach(GlobalIdList *pending, GlobalId id, GlobalId from) {
  if (id.module && !decision_of(id)->is_live) {
    decision_of(id)->is_live = true;
    if (id.module->reached_from)
      id.module->reached_from[id.index] = from;
    vector_push(pending, id);
  }
}

static bool has_body(const Decision *decision) {
  return decision->fate != FATE_REFERENCE &&
         (decision->fate != FATE_LOST || decision->is_alias_base);
}

static void follow_references(GlobalIdList *pending, GlobalId id) {
  id.module->size += summary_of(id)->node.size;
  FOR_EACH_REFERENCE (edge, id) {
    const GlobalId target = {id.module, edge->target};
    Decision *decision = decision_of(target);
    const bool has_lost = decision->fate == FATE_LOST || decision->fate == FATE_INLINE_ONLY;
    if (has_lost && edge->kind == EDGE_TIE && !decision->is_alias_base) {
      if (summary_of(id)->kind <= KIND_VARIABLE)
        continue;
      decision->fate = FATE_LOST;
      decision->is_alias_base = true;
      decision->is_live = false; // so that its body is visited
    }
    reach(pending, target, id);
  }
}

void decide_liveness(Lto *lto) {
  FOR_EACH (module, &lto->modules)
    start_decisions(lto, *module);
  preserve_symbols(lto);
  GlobalIdList pending = {};
  FOR_EACH (module, &lto->modules)
    FOR_EACH_GLOBAL (id, *module)
      if (is_root(lto, id))
        reach(&pending, id, (GlobalId){});
  // Breadth first, so that the chains which reports show are short.
  for (size_t i = 0; i < pending.count; i++) {
    const GlobalId id = pending.items[i];
    reach(&pending, resolve_global(lto, id), id);
    if (has_body(decision_of(id)))
      follow_references(&pending, id);
  }
  vector_free(&pending);
  report_ambiguous_sections(lto);
}

static void export_to(const Lto *lto, const Unit *unit, GlobalId id) {
  const GlobalId definition = resolve_global(lto, id);
  if (definition.module && definition.module->unit != unit)
    decision_of(definition)->is_exported = true;
}

// Why two appending arrays cannot be joined, or null.
static const char *appending_problem(GlobalId first, GlobalId second) {
  const Summary *a = &first.module->summary, *b = &second.module->summary;
  const char *a_type = text_of(a, summary_of(first)->signature),
             *b_type = text_of(b, summary_of(second)->signature);
  // Types with different names may be alike, which LLVM finds out.
  if (!strings_equal(a_type, b_type) && !strchr(a_type, '%') && !strchr(b_type, '%'))
    return format_string("its elements are %s in one and %s in the other", a_type, b_type);
  if (summary_of(first)->is_constant != summary_of(second)->is_constant)
    return "it is constant in only one";
  if (!strings_equal(text_of(a, summary_of(first)->section),
                     text_of(b, summary_of(second)->section)))
    return "they put it in different sections";
  return first.module->unit == second.module->unit ? nullptr : "the files cannot be merged";
}

static void gather_from_copies(const Lto *lto, Module *module) {
  FOR_EACH_GLOBAL (id, module) {
    const GlobalId winner = file_symbol_of(id) ? resolve_global(lto, id) : (GlobalId){};
    if (!winner.module)
      continue;
    Decision *decision = decision_of(winner);
    decision->unnamed_address =
        file_symbol_of(id)->symbol->is_in_native
            ? LLVMNoUnnamedAddr
            : MIN(decision->unnamed_address, summary_of(id)->unnamed_address);
    if (decision_of(id)->is_live)
      export_to(lto, module->unit, id);
    const char *problem =
        decision_of(id)->fate == FATE_APPENDED ? appending_problem(winner, id) : nullptr;
    if (problem)
      report_error("%s and %s both append to %s, but %s", winner.module->file->name,
                   module->file->name, display_name(global_name(id)), problem);
  }
}

static void decide_winner(const Lto *lto, GlobalId id) {
  Decision *decision = decision_of(id);
  BitcodeSymbol *details = details_of(id);
  const Options *options = lto->settings.options;
  const bool is_common = summary_of(id)->linkage == LLVMCommonLinkage;
  details->is_unreachable = !decision->is_live;
  if (!details->preserved_because && decision->is_live) {
    if (decision->is_exported)
      details->preserved_because = "another unit of LTO refers to it";
    else if (is_common && lto->surroundings.has_user_script)
      details->preserved_because = "the script places COMMON symbols";
  }
  if (decision->fate == FATE_INTERNALIZED && details->preserved_because)
    decision->fate = decision->is_dso_local && !is_common && options->lto.emit == EMIT_NOTHING
                         ? FATE_FINAL
                         : FATE_AS_WRITTEN;
}

// Hardware or another program may use a variable that has a section name or a file pattern to
// itself. The optimizer would give an uninitialized one the value stored to it, though it is in
// .bss.
bool must_keep_storage(GlobalId id) {
  const GlobalSummary *global = summary_of(id);
  return is_variable_in_named_section(id) || decision_of(id)->is_externally_accessed ||
         (global->is_uninitialized && decision_of(id)->has_fixed_section) ||
         (id.module->file_class && global->kind == KIND_VARIABLE && !global->is_constant);
}

static void finish_decisions(const Lto *lto, Module *module) {
  FOR_EACH_GLOBAL (id, module) {
    Decision *decision = decision_of(id);
    const GlobalSummary *global = summary_of(id);
    if (decision->fate >= FATE_INTERNALIZED) {
      decide_winner(lto, id);
    } else if (global->symbol) {
      const GlobalId winner = resolve_global(lto, id);
      // An interposable definition has two names in LLVM, which must not be taken to differ.
      if (winner.module)
        decision->unnamed_address = decision_of(winner)->is_interposable
                                        ? LLVMGlobalUnnamedAddr
                                        : decision_of(winner)->unnamed_address;
    }
    if (decision->is_live && is_emitted(decision))
      decision->is_retained |= global->is_pinned || must_keep_storage(id);
  }
}

void decide_exposure(Lto *lto) {
  FOR_EACH (module, &lto->modules)
    gather_from_copies(lto, *module);
  FOR_EACH (unit, &lto->units)
    FOR_EACH (import, &(*unit)->imports)
      FOR_EACH_REFERENCE (edge, *import)
        export_to(lto, *unit, (GlobalId){import->module, edge->target});
  FOR_EACH (module, &lto->modules)
    finish_decisions(lto, *module);
}
