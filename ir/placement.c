// The optimizer knows nothing of linker scripts. It inlines a function that runs from RAM into one
// in flash, and turns a variable that is never written into a constant. So the script is asked for
// each definition's output section before optimizing, and the answer becomes constraints:
//
// - Functions in different output sections get different code classes; see inline_barriers.c.
// - A definition gets an explicit section where LLVM might otherwise choose another; see
// sections.c.
// - A variable that the script selects by name may be accessed by hardware or by another program.
//
// Bitcode does not record -ffunction-sections or -fdata-sections, so a section has two possible
// names: the plain one (.text) and the split one (.text.main).

#include "placement.h"
#include "tenon/support/diagnostics.h"

#include <elf.h>
#include <inttypes.h>

// Stands for any name that the script does not single out.
#define GENERIC_SYMBOL "_generic_"

static const struct {
  const char *name;
  uint64_t flags;
} section_kinds[] = {
    [DEFAULT_TEXT] = {".text", SHF_EXECINSTR},
    [DEFAULT_HOT_TEXT] = {".text.hot.", SHF_EXECINSTR},
    [DEFAULT_UNLIKELY_TEXT] = {".text.unlikely.", SHF_EXECINSTR},
    [DEFAULT_PROFILED_TEXT] = {".text", SHF_EXECINSTR},
    [DEFAULT_RODATA] = {".rodata", 0},
    [DEFAULT_STRING] = {".rodata.str1.1", SHF_MERGE | SHF_STRINGS},
    [DEFAULT_MERGEABLE] = {".rodata.cst", SHF_MERGE},
    [DEFAULT_RELRO] = {".data.rel.ro", SHF_WRITE},
    [DEFAULT_DATA] = {".data", SHF_WRITE},
    [DEFAULT_BSS] = {".bss", SHF_WRITE},
    [DEFAULT_TDATA] = {".tdata", SHF_WRITE | SHF_TLS},
    [DEFAULT_TBSS] = {".tbss", SHF_WRITE | SHF_TLS},
};

typedef struct {
  const Lto *lto;
  const InputFile *file;
  const char *plain_name, *split_name;
  uint64_t flags;
  bool is_for_function; // -ffunction-sections applies, rather than -fdata-sections
} SectionQuery;

typedef struct {
  SectionRule rule;
  bool is_split, is_ambiguous;
} NameChoice;

static SectionRule match_name(const SectionQuery *query, const char *name) {
  const LtoSurroundings *callbacks = &query->lto->surroundings;
  return callbacks->match_section(callbacks->context, query->file, name, query->flags | SHF_ALLOC);
}

static const char *join_name(const char *plain_name, const char *symbol) {
  const bool has_dot = plain_name[strlen(plain_name) - 1] == '.';
  return format_string("%s%s%s", plain_name, has_dot ? "" : ".", symbol);
}

static SectionRule match_generic_name(const SectionQuery *query) {
  return match_name(query, join_name(query->plain_name, GENERIC_SYMBOL));
}

// Orphans of one kind are placed side by side, so they count as one output section.
static bool have_same_output(SectionRule first, SectionRule second) {
  return first.id && second.id ? strings_equal(first.output_name, second.output_name)
                               : first.id == second.id;
}

static NameChoice choose_name(const SectionQuery *query) {
  const SplitOption option = query->is_for_function ? query->lto->settings.split_names.functions
                                                    : query->lto->settings.split_names.data;
  if (option != SPLIT_UNSTATED) {
    const bool is_split = option == SPLIT_ENABLED;
    return (NameChoice){match_name(query, is_split ? query->split_name : query->plain_name),
                        is_split, false};
  }
  const NameChoice plain = {match_name(query, query->plain_name), false, false};
  NameChoice split = {match_name(query, query->split_name), true, false};
  if (split.rule.id == plain.rule.id && split.rule.is_kept == plain.rule.is_kept)
    return plain;
  if (!split.rule.id || !plain.rule.id)
    return split.rule.id ? split : plain;
  const SectionRule generic = match_generic_name(query);
  const bool is_selected = split.rule.id != generic.id || split.rule.is_kept != generic.is_kept;
  if (have_same_output(plain.rule, split.rule))
    return is_selected ? split : plain;
  // A script that discards whatever it does not list was written for the other name.
  if (plain.rule.is_discarded || (split.rule.is_discarded && !is_selected))
    return plain.rule.is_discarded ? split : plain;
  split.is_ambiguous = true;
  split.rule.is_kept |= plain.rule.is_kept;
  return split;
}

bool ir_uses_split_name(const Lto *lto, const InputFile *file, const char *plain_name,
                        const char *split_name, uint64_t flags, bool is_for_function) {
  const SplitNames options = lto->settings.split_names;
  if (!lto->surroundings.has_user_script)
    return (is_for_function ? options.functions : options.data) == SPLIT_ENABLED;
  return choose_name(&(SectionQuery){lto, file, plain_name, split_name, flags, is_for_function})
      .is_split;
}

static DefaultSection get_section_kind(GlobalId id) {
  const DefaultSection kind = summary_of(id)->section_kind;
  return kind == DEFAULT_RELRO && !id.module->is_pic ? DEFAULT_RODATA : kind;
}

const char *get_default_section_name(GlobalId id, bool is_split) {
  const GlobalSummary *global = summary_of(id);
  const DefaultSection kind = get_section_kind(id);
  const char *name = section_kinds[kind].name;
  if (kind == DEFAULT_MERGEABLE)
    return format_string("%s%u", name, global->bytes);
  if (kind == DEFAULT_STRING || !(is_split || global->has_unique_section))
    return name;
  return join_name(name, global->linkage == LLVMPrivateLinkage
                             ? format_string(".L%s", global_name(id))
                             : global_name(id));
}

static SectionQuery make_query(const Lto *lto, GlobalId id) {
  const char *section = text_of(&id.module->summary, summary_of(id)->section);
  return (SectionQuery){lto,
                        id.module->file,
                        *section ? section : get_default_section_name(id, false),
                        *section ? section : get_default_section_name(id, true),
                        section_kinds[get_section_kind(id)].flags,
                        summary_of(id)->kind == KIND_FUNCTION};
}

// The rule for a definition of this kind whose name the script does not single out.
static SectionRule match_kind(const Lto *lto, const Module *module, DefaultSection kind) {
  const char *name = section_kinds[kind].name;
  return choose_name(&(SectionQuery){lto, module->file, name, join_name(name, GENERIC_SYMBOL),
                                     section_kinds[kind].flags,
                                     section_kinds[kind].flags & SHF_EXECINSTR})
      .rule;
}

static uint32_t hash_output_name(const char *name) {
  return (uint32_t)hash_bytes(name, strlen(name)) | 1;
}

static void constrain_function(GlobalId id, const SectionQuery *query, SectionRule rule,
                               const SectionRule *generic_rules) {
  const GlobalSummary *global = summary_of(id);
  Decision *decision = decision_of(id);
  const SectionRule text = generic_rules[DEFAULT_TEXT];
  // Under -r, the final link puts hot and cold code in .text too.
  const bool has_prefix =
      global->section_kind == DEFAULT_HOT_TEXT || global->section_kind == DEFAULT_UNLIKELY_TEXT;
  const bool is_named_orphan =
      !rule.id &&
      (global->section || (has_prefix && !is_relocatable(query->lto->settings.options)));
  if (is_named_orphan || !have_same_output(rule, text))
    decision->code_class = hash_output_name(rule.id ? rule.output_name : query->plain_name);
  // The optimizer names a specialized copy differently. An explicit section also keeps the machine
  // outliner away.
  decision->has_fixed_section = !global->section && decision->code_class;
  // A function that it finds to be cold would move to .text.unlikely.
  decision->must_not_become_cold = global->section_kind == DEFAULT_TEXT &&
                                   (!rule.id || rule.is_conditional ||
                                    !have_same_output(generic_rules[DEFAULT_UNLIKELY_TEXT], text));
}

static void constrain_variable(GlobalId id, SectionRule rule, const SectionRule *generic_rules) {
  const GlobalSummary *global = summary_of(id);
  Decision *decision = decision_of(id);
  const DefaultSection kind = get_section_kind(id);
  // The compiler's own constants have no name for a script to select, and may be merged.
  const bool is_anonymous =
      section_kinds[kind].flags & SHF_MERGE ||
      (global->is_constant && global->linkage == LLVMPrivateLinkage && !global->section);
  if (is_anonymous)
    return;
  decision->has_fixed_section = !global->section;
  decision->is_externally_accessed =
      global->section || !have_same_output(rule, generic_rules[kind]);
}

static bool has_section_of_its_own(GlobalId id) {
  const GlobalSummary *global = summary_of(id);
  return global->order && global->kind <= KIND_VARIABLE && !global->is_string &&
         !global->has_pragma_section && global->linkage != LLVMCommonLinkage &&
         global->linkage != LLVMAppendingLinkage &&
         !strings_equal(text_of(&id.module->summary, global->section), "llvm.metadata");
}

void decide_sections(const Lto *lto, Module *module) {
  // After -r, the script of the final link sees each section name.
  if (!lto->surroundings.has_user_script && !is_relocatable(lto->settings.options))
    return;
  SectionRule generic_rules[COUNT_OF(section_kinds)];
  for (size_t kind = 0; kind < COUNT_OF(section_kinds); kind++)
    generic_rules[kind] = match_kind(lto, module, (DefaultSection)kind);
  FOR_EACH_GLOBAL (id, module) {
    if (!has_section_of_its_own(id))
      continue;
    const SectionQuery query = make_query(lto, id);
    const NameChoice choice = choose_name(&query);
    Decision *decision = decision_of(id);
    decision->has_split_name = choice.is_split;
    decision->has_ambiguous_name = choice.is_ambiguous;
    decision->is_kept_by_script = choice.rule.is_kept;
    if (summary_of(id)->kind == KIND_FUNCTION)
      constrain_function(id, &query, choice.rule, generic_rules);
    else
      constrain_variable(id, choice.rule, generic_rules);
    // The sections of a pinned partition keep the names that LLVM gives them.
    decision->has_fixed_section |= module->summary.traits.has_pinned_partition && choice.is_split &&
                                   !summary_of(id)->section && choice.rule.id;
  }
}

static void report_ambiguous_section(const Lto *lto, GlobalId id, Map *reported_rules) {
  const SectionQuery query = make_query(lto, id);
  const SectionRule plain = match_name(&query, query.plain_name);
  const SectionRule split = match_name(&query, query.split_name);
  const LtoSurroundings *callbacks = &lto->surroundings;
  const char *location = callbacks->get_rule_location(callbacks->context, split.id);
  void **slot = map_string_slot(reported_rules, format_string("%" PRIu32, split.id));
  if (*slot)
    return;
  *slot = reported_rules;
  const char *kind = query.is_for_function ? "function" : "data";
  report_error("%s: the output section of %s in %s depends on -f%s-sections, which bitcode does "
               "not record\n"
               ">>> with -f%s-sections, this rule puts %s in %s\n"
               ">>> with -fno-%s-sections, %s puts %s in %s\n"
               ">>> give the compiler's option to the link too, or pass "
               "-plugin-opt=-%s-sections=1 or -plugin-opt=-%s-sections=0",
               location, display_name(global_name(id)), id.module->file->name, kind, kind,
               query.split_name, split.output_name, kind,
               callbacks->get_rule_location(callbacks->context, plain.id), query.plain_name,
               plain.output_name, kind, kind);
}

void report_ambiguous_sections(const Lto *lto) {
  Map reported_rules = {};
  FOR_EACH (module, &lto->modules)
    FOR_EACH_GLOBAL (id, *module)
      if (decision_of(id)->has_ambiguous_name && decision_of(id)->is_live &&
          is_emitted(decision_of(id)))
        report_ambiguous_section(lto, id, &reported_rules);
  free(reported_rules.entries);
}
