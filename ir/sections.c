// The code generator gives each definition a section of its own, so that the linker can put it at
// its file's position. Where that is not enough, a definition gets an explicit section name with a
// mark, or a section group; lowered.h describes both, and the linker removes them.

#include "sections.h"
#include "linkage.h"
#include "llvm_setters.h"
#include "placement.h"
#include "tenon/lowered.h"
#include "unescaped_variables.h"

#include <llvm-c/Comdat.h>
#include <llvm-c/Target.h>

static const char not_cold_attribute[] = "tenon-not-cold";

Origin origin_of(const Lto *lto, const Unit *unit, LLVMValueRef global) {
  const char *name = name_of(global);
  const Mark mark = get_origin_mark(name);
  Origin origin = {};
  if (mark.tag) {
    origin = (Origin){map_find(&lto->modules_by_tag, &mark.tag, sizeof mark.tag), mark.order};
  } else if (!is_local_linkage(LLVMGetLinkage(global))) {
    if (kind_of(global) == KIND_VARIABLE && LLVMIsThreadLocal(global))
      name = get_tls_symbol_name(&lto->settings, name);
    Symbol *symbol = symbol_table_find(lto->resolver->table, without_marks(name));
    const GlobalId winner = symbol ? winner_of(lto, symbol) : (GlobalId){};
    if (winner.module)
      origin = (Origin){winner.module, summary_of(winner)->order};
  }
  return origin.module && origin.module->unit == unit ? origin : (Origin){};
}

static LLVMComdatRef create_group(LLVMValueRef member, uint64_t tag, uint32_t order) {
  LLVMComdatRef group = LLVMGetOrInsertComdat(LLVMGetGlobalParent(member),
                                              add_mark(name_of(member), tag, order, MARK_GROUP));
  LLVMSetComdatSelectionKind(group, LLVMNoDeduplicateComdatSelectionKind);
  return group;
}

void apply_section_decision(GlobalId id, LLVMValueRef global, Map *groups) {
  const Decision *decision = decision_of(id);
  const GlobalSummary *summary = summary_of(id);
  if (decision->has_fixed_section)
    LLVMSetSection(global, add_mark(get_default_section_name(id, decision->has_split_name),
                                    id.module->tag, summary->order, MARK_SECTION));
  if (decision->must_not_become_cold)
    add_string_attribute(global, not_cold_attribute, "");
  if (decision->is_externally_accessed)
    LLVMSetExternallyInitialized(global, true);
  if (!is_variable_in_named_section(id) || LLVMGetComdat(global))
    return;
  // As without LTO, a file's variables in one named section are one input section.
  void **group = map_string_slot(groups, text_of(&id.module->summary, summary->section));
  if (!*group)
    *group = create_group(global, id.module->tag, summary->order);
  LLVMSetComdat(global, *group);
}

void order_named_sections(const Lto *lto, const Unit *unit, LLVMModuleRef module) {
  FOR_EACH (input, &unit->modules)
    FOR_EACH_GLOBAL (id, *input) {
      if (!is_variable_in_named_section(id) || !decision_of(id)->is_live ||
          !is_emitted(decision_of(id)))
        continue;
      LLVMValueRef variable = LLVMGetNamedGlobal(module, merged_name(lto, id));
      if (variable)
        llvm_move_variable_to_end(variable);
    }
}

static bool has_marked_section(LLVMValueRef global) {
  return final_mark(section_of(global)).kind == MARK_SECTION;
}

// LLVM merges the variables that such functions use.
static bool has_merging_user(const Settings *settings, LLVMValueRef value) {
  for (LLVMUseRef use = LLVMGetFirstUse(value); use; use = LLVMGetNextUse(use)) {
    LLVMValueRef user = LLVMGetUser(use);
    if (LLVMIsAConstantExpr(user) && has_merging_user(settings, user))
      return true;
    if (LLVMIsAInstruction(user) &&
        (settings->codegen_level == 3 ||
         has_attribute(LLVMGetBasicBlockParent(LLVMGetInstructionParent(user)), "minsize")))
      return true;
  }
  return false;
}

static bool is_merge_candidate(const Settings *settings, LLVMValueRef variable) {
  enum { MAX_MERGED_BYTES = 4095 };
  LLVMTargetDataRef layout = LLVMGetModuleDataLayout(LLVMGetGlobalParent(variable));
  return !LLVMIsDeclaration(variable) && !LLVMIsGlobalConstant(variable) &&
         !LLVMIsThreadLocal(variable) && !LLVMGetComdat(variable) &&
         !LLVMIsExternallyInitialized(variable) &&
         (is_local_linkage(LLVMGetLinkage(variable)) ||
          (LLVMGetLinkage(variable) == LLVMExternalLinkage && settings->codegen_level < 3)) &&
         (!*section_of(variable) || has_marked_section(variable)) &&
         LLVMABISizeOfType(layout, LLVMGlobalGetValueType(variable)) < MAX_MERGED_BYTES &&
         has_merging_user(settings, variable);
}

// GlobalMerge combines variables that have the same section name, so each file gets its own name.
// Variables whose position neither the program nor a script can observe share one.
void restrict_global_merge(const Lto *lto, const Unit *unit, LLVMModuleRef module) {
  Map sections = {}, retained = {};
  for (size_t i = 0; i < 2; i++) {
    ValueList list = read_list(module, i ? "llvm.used" : "llvm.compiler.used");
    FOR_EACH (global, &list)
      *slot_by_address(&retained, *global) = &retained;
    vector_free(&list);
  }
  FOR_EACH_VARIABLE (variable, module) {
    if (!is_merge_candidate(&lto->settings, variable) || find_by_address(&retained, variable))
      continue;
    const Origin origin = origin_of(lto, unit, variable);
    if (!origin.module)
      continue;
    const bool has_section = *section_of(variable);
    const bool is_bss = has_section ? starts_with(section_of(variable), ".bss")
                                    : is_zero_or_undefined(LLVMGetInitializer(variable));
    const char *name = is_bss ? ".bss" : ".data";
    const bool is_unobservable = !has_section && is_unescaped_variable(variable);
    const char **section = (const char **)map_string_slot(
        &sections, add_mark(name, is_unobservable ? 0 : origin.module->tag, 0, MARK_SECTION));
    if (lto->settings.split_names.data == SPLIT_ENABLED)
      name = format_string("%s.%s", name, without_marks(name_of(variable)));
    if (!*section)
      *section = add_mark(has_section ? without_marks(section_of(variable)) : name,
                          origin.module->tag, origin.order, MARK_SECTION);
    LLVMSetSection(variable, *section);
  }
  free(sections.entries);
  free(retained.entries);
}

void finalize_sections(LLVMModuleRef module, bool splits_named_sections) {
  // The code generator derives a section's flags from what the optimizer has found out.
  FOR_EACH_VARIABLE (variable, module) {
    if (LLVMIsDeclaration(variable) || !has_marked_section(variable))
      continue;
    LLVMSetUnnamedAddress(variable, LLVMNoUnnamedAddr);
    if (!starts_with(section_of(variable), ".rodata"))
      LLVMSetGlobalConstant(variable, false);
  }
  FOR_EACH_FUNCTION (function, module) {
    if (get_string_attribute(function, not_cold_attribute))
      remove_attribute(function, "cold");
    if (splits_named_sections && !LLVMIsDeclaration(function) && *section_of(function) &&
        !has_marked_section(function) && !LLVMGetComdat(function))
      LLVMSetComdat(function, create_group(function, 0, 0));
  }
}
