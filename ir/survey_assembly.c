// What a file's assembly means for optimizing and partitioning it.
//
// An assembler has state: macros, symbols, the current section, each section's flags and alignment.
// So no two files' module assembly ever shares an object, and neither does inline assembly that is
// not self-contained (see inline_assembly.c). Assembly also refers to IR by name, which the
// optimizer cannot see. A definition is "pinned" if it must be in the object that holds its file's
// assembly:
//
// - a function whose inline assembly has state, or uses a name that is local to the file;
// - a local symbol that assembly names;
// - a definition that a directive such as .set, .weak or .symver applies to.
//
// Most files pin nothing, and their module assembly is assembled alone; see module_assembly.c.

#include "inline_assembly.h"
#include "llvm_setters.h"
#include "survey.h"

// All that a file's assembly does with one name.
typedef struct {
  AssemblyName name;
  GlobalSummary *global;    // of that name in the IR, or null
  const char *version_name; // from .symver
  uint32_t roles;           // a bit for each NameRole
  bool is_defined;          // as a symbol that outlives its fragment
  bool is_unlisted;         // defined in a way that the bitcode's symbol table does not show
  bool is_local;            // it has a meaning that only the file's own object knows
} NameUsage;

typedef struct {
  const Lto *lto;
  const InputFile *file;
  const Graph *graph;
  Summary *summary;
  Map globals_by_name, symbols_by_name, usages_by_name;
  VECTOR(NameUsage *) usages;
  bool pins_all_inline_assembly, pins_all_local_symbols;
} Analysis;

static bool has_role(const NameUsage *usage, NameRole role) { return usage->roles >> role & 1; }

static NameUsage *get_usage(Analysis *analysis, AssemblyName name) {
  NameUsage **usage = (NameUsage **)map_slot(&analysis->usages_by_name, name.text, name.length);
  if (!*usage) {
    *usage = NEW(NameUsage);
    (*usage)->name = name;
    (*usage)->global = map_find(&analysis->globals_by_name, name.text, name.length);
    vector_push(&analysis->usages, *usage);
  }
  return *usage;
}

static void record_version(Analysis *analysis, NameUsage *versioned, AssemblyName name) {
  const char *text = copy_string(name.text, name.length);
  const bool has_same_base =
      starts_with(text, format_string("%.*s@", (int)versioned->name.length, versioned->name.text));
  // By the keyword "remove", by "f@V" for f itself, or by "g@@@V".
  const bool is_renamed =
      !strchr(text, '@') || (has_same_base ? !strstr(text, "@@") : strstr(text, "@@@") != nullptr);
  // The symbol loses its plain name, which changes what each reference to that means.
  if (is_renamed && versioned->global && versioned->global->is_definition)
    analysis->summary->traits.is_wholly_pinned = true;
  // Of several versions, the default one matters: it may take over the definition's own name.
  if (strchr(text, '@') && (!versioned->version_name || strstr(text, "@@")))
    versioned->version_name = text;
}

static void record_computed_name(Analysis *analysis, AssemblyName name) {
  const bool is_definition =
      name.role == ROLE_LABEL || name.role == ROLE_VARIABLE || name.role == ROLE_MACRO;
  analysis->pins_all_inline_assembly |= is_definition && !name.is_unique;
  analysis->pins_all_local_symbols |= !is_temporary_name(name);
  analysis->summary->traits.is_wholly_pinned |=
      name.role == ROLE_VERSIONED || name.role == ROLE_ALIASEE || name.role == ROLE_WEAK;
}

static void record_names(Analysis *analysis, const AssemblyScan *scan, bool is_inline) {
  Summary *summary = analysis->summary;
  // The IR shows an ordinary function where the symbol stands for that function's result.
  summary->traits.is_wholly_pinned |= scan->has_ifunc_directive;
  NameUsage *versioned = nullptr;
  FOR_EACH (name, &scan->names) {
    if (name->role == ROLE_BINARY_FILE) {
      vector_push(&summary->binary_files, store_text(summary, name->text, name->length));
    } else if (name->role == ROLE_UNKNOWN_FILE) {
      summary->traits.reads_unknown_files = summary->traits.is_wholly_pinned = true;
    } else if (name->is_computed) {
      if (!is_inline)
        record_computed_name(analysis, *name);
    } else if (name->role == ROLE_VERSION_NAME) {
      if (versioned)
        record_version(analysis, versioned, *name);
    } else if (name->role != ROLE_NONE && name->role != ROLE_MNEMONIC &&
               name->role != ROLE_PARAMETER && name->role != ROLE_SECTION) {
      NameUsage *usage = get_usage(analysis, *name);
      usage->roles |= 1U << name->role;
      // inline_assembly.c accounts for the temporary names of inline assembly.
      const bool is_definition = (name->role == ROLE_LABEL || name->role == ROLE_VARIABLE ||
                                  name->role == ROLE_LOCAL_COMMON) &&
                                 !(is_temporary_name(*name) && (is_inline || *name->text != '.'));
      usage->is_defined |= is_definition;
      usage->is_unlisted |= is_definition && (is_inline || name->role != ROLE_LABEL);
      // The assembler can subtract only a symbol that it sees defined.
      summary->traits.is_wholly_pinned |=
          name->is_subtracted && usage->global && usage->global->order;
      versioned = name->role == ROLE_VERSIONED ? usage : versioned;
    }
  }
}

// 1 + the index in InputFile.symbols, or 0.
static uint32_t find_symbol(const Analysis *analysis, const char *name, size_t length) {
  const FileSymbol *symbol = map_find(&analysis->symbols_by_name, name, length);
  return symbol ? (uint32_t)(symbol - analysis->file->symbols) + 1 : 0;
}

// "name@@@V" is the default version of a definition, and a plain versioned reference.
static const char *expand_version_name(const char *name, bool is_definition) {
  const char *separator = strstr(name, "@@@");
  return separator ? format_string("%.*s%s", (int)(separator - name), name,
                                   separator + (is_definition ? 1 : 2))
                   : name;
}

static void apply_version(Analysis *analysis, NameUsage *usage) {
  GlobalSummary *global = usage->global;
  const char *plain_name = copy_string(usage->name.text, usage->name.length);
  const char *name = expand_version_name(usage->version_name, global && global->is_definition);
  const uint32_t symbol = find_symbol(analysis, name, strlen(name));
  if (global && global->is_definition) {
    // The resolver enters "f@@V" as f, and prefers it to the IR's entry for the same definition.
    if (symbol && global->symbol && starts_with(name, format_string("%s@@", plain_name)))
      global->symbol = symbol;
    return;
  }
  if (usage->is_defined)
    return;
  // The directive renames every reference in the object, so the IR's declaration is renamed too.
  usage->is_local = true;
  if (global && analysis->lto->settings.options->lto.emit == EMIT_NOTHING) {
    global->name = store_text(analysis->summary, name, strlen(name));
    global->symbol = symbol;
    global->is_global_in_assembly = true;
  }
}

// A variable called "exp" or "log" would break such a call without LTO too.
static bool is_runtime_symbol(AssemblyName name, const GlobalSummary *global) {
  return (!global || global->kind != KIND_VARIABLE || *name.text == '_') &&
         llvm_is_runtime_function(name.text, name.length);
}

static void classify_declaration(Summary *summary, NameUsage *usage, bool is_global) {
  GlobalSummary *global = usage->global;
  global->is_global_in_assembly = has_role(usage, ROLE_COMMON) && !has_role(usage, ROLE_SUBJECT);
  // The symbol table comes from parsing the module assembly, so it knows better what that defines.
  if (global->symbol && !usage->is_unlisted && !is_global)
    usage->is_defined = false;
  if (!usage->is_defined || is_global)
    return;
  global->symbol = 0;
  // Neither a temporary label nor an alias of an undefined symbol can be exported.
  summary->traits.is_wholly_pinned |=
      has_role(usage, ROLE_VARIABLE) || is_temporary_name(usage->name);
}

static void classify_name(Analysis *analysis, NameUsage *usage) {
  Summary *summary = analysis->summary;
  GlobalSummary *global = usage->global;
  const AssemblyName name = usage->name;
  const uint32_t symbol = find_symbol(analysis, name.text, name.length);
  const bool is_global = (symbol && analysis->file->symbols[symbol - 1].use >= USE_WEAK) ||
                         has_role(usage, ROLE_GLOBAL) || has_role(usage, ROLE_WEAK);
  const bool is_subject = has_role(usage, ROLE_SUBJECT) || has_role(usage, ROLE_GLOBAL) ||
                          has_role(usage, ROLE_WEAK) || has_role(usage, ROLE_VERSIONED) ||
                          has_role(usage, ROLE_ALIASEE) || has_role(usage, ROLE_TESTED);
  const bool is_used = is_subject || has_role(usage, ROLE_OPERAND) || has_role(usage, ROLE_COMMON);
  if (global && global->linkage == LLVMInternalLinkage && is_used)
    usage->is_local = global->is_assembly_local = true;
  if (global && !global->is_definition)
    classify_declaration(summary, usage, is_global);
  usage->is_local |= usage->is_defined && !is_global;
  if (usage->is_unlisted && has_role(usage, ROLE_GLOBAL) && !(global && global->is_definition))
    vector_push(&summary->inline_globals, store_text(summary, name.text, name.length));
  if (usage->version_name)
    apply_version(analysis, usage);
  if (global && global->order && is_subject)
    global->is_pinned = global->is_assembly_subject = true;
  if (global && !global->is_definition && !usage->is_defined && has_role(usage, ROLE_WEAK))
    global->is_weak_in_assembly = true;
  if (usage->is_local || is_used)
    vector_push(usage->is_local ? &summary->assembly_locals : &summary->assembly_operands,
                store_text(summary, name.text, name.length));
  // The code generator's own calls of this name must bind to the file's symbol.
  if (usage->is_local && is_runtime_symbol(name, global))
    summary->traits.is_wholly_pinned = true;
}

static bool uses_file_scope(const Analysis *analysis, const InlineFragment *fragment) {
  FOR_EACH (name, &fragment->scan.names) {
    const NameUsage *usage = map_find(&analysis->usages_by_name, name->text, name->length);
    if (!usage || name->is_computed || name->role == ROLE_PARAMETER || name->role == ROLE_SECTION)
      continue;
    const bool is_macro_use = name->role == ROLE_MNEMONIC || name->role == ROLE_NONE;
    if (is_macro_use ? has_role(usage, ROLE_MACRO)
                     : usage->is_defined || usage->is_local || has_role(usage, ROLE_WEAK))
      return true;
  }
  return false;
}

// Many calls share one fragment, which is analyzed once. Returns one for each call.
static InlineFragment **analyze_fragments(Analysis *analysis) {
  const Graph *graph = analysis->graph;
  InlineFragment **fragments = NEW_ARRAY(InlineFragment *, graph->inline_assembly.count);
  Map analyzed = {};
  for (size_t i = 0; i < graph->inline_assembly.count; i++) {
    const LLVMValueRef *assembly = &graph->inline_assembly.items[i].assembly;
    InlineFragment **fragment =
        (InlineFragment **)map_slot(&analyzed, (const void *)assembly, sizeof(void *));
    if (!*fragment) {
      *fragment = NEW(InlineFragment);
      **fragment = analyze_inline_assembly(*assembly);
      record_names(analysis, &(*fragment)->scan, true);
      analysis->pins_all_inline_assembly |= (*fragment)->reads_unknown_state;
      analysis->summary->traits.leaves_section |= (*fragment)->scan.leaves_section;
    }
    fragments[i] = *fragment;
  }
  free(analyzed.entries);
  return fragments;
}

static void pin_functions(const Analysis *analysis, InlineFragment **fragments) {
  Summary *summary = analysis->summary;
  for (size_t i = 0; i < analysis->graph->inline_assembly.count; i++) {
    InlineFragment *fragment = fragments[i];
    GlobalSummary *function =
        &summary->globals.items[analysis->graph->inline_assembly.items[i].function];
    fragment->reads_unknown_state |= uses_file_scope(analysis, fragment);
    vector_free(&fragment->scan.names);
    const bool is_pinned =
        fragment->has_state || fragment->reads_unknown_state || analysis->pins_all_inline_assembly;
    function->has_pinned_assembly |= is_pinned;
    // Any assignment may be the one that a later fragment reads.
    function->has_assembly_state |= fragment->has_state || analysis->pins_all_inline_assembly;
    function->has_assembly_globals |= fragment->has_global_symbols;
    summary->traits.is_wholly_pinned |= fragment->has_state && fragment->has_operand_alias;
    function->has_inline_sections |= fragment->has_sections;
  }
}

// Assembly may give a variable a second name, which alias analysis takes for another variable.
static bool uses_aliased_variable(const Summary *summary, const GlobalSummary *function) {
  FOR_EACH_EDGE (edge, summary->edges.items, function->node) {
    const GlobalSummary *target = &summary->globals.items[edge->target];
    if (target->kind == KIND_VARIABLE && target->is_assembly_subject && !target->is_constant)
      return true;
  }
  return false;
}

static void finish_pinning(const Analysis *analysis) {
  Summary *summary = analysis->summary;
  ModuleTraits *traits = &summary->traits;
  traits->has_pinned_partition = traits->is_wholly_pinned || summary->binary_files.count;
  FOR_EACH (global, &summary->globals) {
    if (global->linkage == LLVMInternalLinkage && !global->is_assembly_local &&
        (traits->reads_unknown_files || analysis->pins_all_local_symbols)) {
      global->is_assembly_local = true;
      vector_push(&summary->assembly_locals, global->name);
    }
    global->has_pinned_assembly |=
        global->kind == KIND_FUNCTION && uses_aliased_variable(summary, global);
    const bool is_list = global->linkage == LLVMAppendingLinkage;
    // The symbol table omits a declaration that the file's assembly defines locally.
    if (!global->is_definition && !global->symbol && !global->is_global_in_assembly)
      global->is_assembly_local = true;
    global->is_pinned |= global->order && !is_list &&
                         (global->is_assembly_local || global->has_pinned_assembly ||
                          (traits->is_wholly_pinned && !global->is_string));
    global->has_pinned_assembly |= traits->is_wholly_pinned && global->kind == KIND_FUNCTION;
    global->has_inline_sections &= !global->has_pinned_assembly;
    traits->has_pinned_partition |= global->is_pinned;
    traits->has_assembly_scope |= global->has_pinned_assembly;
  }
  traits->has_assembly_scope |= summary->assembly_locals.count > 0;
  FOR_EACH (usage, &analysis->usages)
    traits->has_assembly_scope |= has_role(*usage, ROLE_MACRO);
}

// The assembler gets every feature that a function of the file has.
static Text collect_features(const Graph *graph, Summary *summary) {
  VECTOR(char) features = {};
  Map seen = {};
  FOR_EACH (global, &graph->globals) {
    if (kind_of(*global) != KIND_FUNCTION)
      continue;
    const char *list = get_string_attribute(*global, "target-features");
    if (!list || map_find_string(&seen, list))
      continue;
    for (const char *next = list; *next;) {
      const size_t length = strcspn(next, ",");
      void **slot = map_slot(&seen, next, length);
      if (*next == '+' && !*slot) {
        vector_append(&features, ",", features.count > 0);
        vector_append(&features, next, length);
      }
      *slot = &seen;
      next += length + (next[length] == ',');
    }
    *map_string_slot(&seen, list) = &seen;
  }
  const Text text = store_text(summary, features.items, features.count);
  vector_free(&features);
  free(seen.entries);
  return text;
}

// A static with the name of a runtime function is used by assembly in all but name.
static void record_runtime_functions(Analysis *analysis) {
  for (size_t i = 0; i < analysis->graph->globals.count; i++) {
    const GlobalSummary *global = &analysis->summary->globals.items[i];
    AssemblyName name = {};
    size_t length = 0;
    name.text = LLVMGetValueName2(analysis->graph->globals.items[i], &length);
    name.length = (uint32_t)length;
    if (global->linkage == LLVMInternalLinkage && is_runtime_symbol(name, global)) {
      NameUsage *usage = get_usage(analysis, name);
      usage->global = &analysis->summary->globals.items[i];
      usage->roles |= 1U << ROLE_OPERAND;
    }
  }
}

void survey_assembly(const Lto *lto, const InputFile *file, LLVMModuleRef module,
                     const Graph *graph, Summary *summary) {
  Bytes text = {};
  text.data = (const uint8_t *)LLVMGetModuleInlineAsm(module, &text.size);
  Analysis analysis = {.lto = lto, .file = file, .graph = graph, .summary = summary};
  record_runtime_functions(&analysis);
  if (!text.size && !graph->inline_assembly.count && !analysis.usages.count)
    return;
  summary->traits.features = text.size ? collect_features(graph, summary) : 0;
  for (size_t i = 0; i < graph->globals.count; i++) {
    const char *name = name_of(graph->globals.items[i]);
    *map_string_slot(&analysis.globals_by_name, name + (*name == '\1')) =
        &summary->globals.items[i];
  }
  for (uint32_t i = 0; i < file->symbol_count; i++)
    *map_string_slot(&analysis.symbols_by_name, file->bitcode->symbols[i].name) = &file->symbols[i];

  AssemblyScan scan = scan_assembly(text, false);
  record_names(&analysis, &scan, false);
  InlineFragment **fragments = analyze_fragments(&analysis);
  FOR_EACH (usage, &analysis.usages)
    classify_name(&analysis, *usage);
  pin_functions(&analysis, fragments);
  finish_pinning(&analysis);

  vector_free(&scan.names);
  vector_free(&analysis.usages);
  free(analysis.globals_by_name.entries);
  free(analysis.symbols_by_name.entries);
  free(analysis.usages_by_name.entries);
}
