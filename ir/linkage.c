// The resolver has picked every winner, so each module is edited until LLVM's linker has nothing
// left to decide: losers become declarations, and winners get a linkage that the linker keeps.

#include "linkage.h"
#include "debug_names.h"
#include "inline_assembly.h"
#include "llvm.h"
#include "metadata.h"
#include "sections.h"
#include "structors.h"
#include "tenon/lowered.h"
#include "workers.h"

#include <llvm-c/Comdat.h>
#include <llvm-c/DebugInfo.h>

const char *get_linking_name(const Module *module, const Summary *summary,
                             const GlobalSummary *global) {
  const char *name = text_of(summary, global->name);
  if (!is_local_linkage(global->linkage) && !global->is_assembly_local)
    return name;
  // The assembly's own symbol stands for an assembly-local one in the symbol table.
  const bool is_private = global->linkage == LLVMPrivateLinkage || global->is_assembly_local;
  return add_mark(name, module->tag, global->order, is_private ? MARK_PRIVATE : MARK_INTERNAL);
}

void name_for_linking(LLVMValueRef value, const Module *module, const Summary *summary,
                      const GlobalSummary *global) {
  const char *name = get_linking_name(module, summary, global);
  if (global->is_weak_in_assembly)
    LLVMSetLinkage(value, LLVMExternalWeakLinkage);
  if (strings_equal(name, name_of(value)))
    return;
  // Two declarations may be renamed to the same version of a symbol.
  if (global->is_global_in_assembly)
    rename_declaration(value, name);
  else
    set_name(value, name);
}

const char *merged_name(const Lto *lto, GlobalId id) {
  const Decision *decision = decision_of(id);
  const GlobalSummary *global = summary_of(id);
  if (!uses_marks(lto))
    return global_name(id);
  if (decision->fate == FATE_INTERNALIZED || decision->is_alias_base)
    return add_mark(global_name(id), id.module->tag, global->order, MARK_INTERNAL);
  if (decision->is_interposable)
    return add_mark(global_name(id), 0, 0, MARK_ESCAPED);
  return decision->is_wrapped ? add_mark(global_name(id), 0, 0, MARK_WRAPPED)
                              : get_linking_name(id.module, &id.module->summary, global);
}

static void apply_resolution(LLVMValueRef value, const Decision *decision) {
  static const LLVMVisibility visibilities[] = {LLVMDefaultVisibility, LLVMHiddenVisibility,
                                                LLVMHiddenVisibility, LLVMProtectedVisibility};
  LLVMSetVisibility(value, visibilities[decision->visibility]);
  LLVMSetUnnamedAddress(value, decision->unnamed_address);
  if (decision->is_dso_local)
    set_dso_local(value);
}

static void keep_in_list(LLVMModuleRef module, const char *name, unsigned key_operand,
                         const Map *lost_comdats) {
  ValueList elements = take_list(module, name), kept = {};
  FOR_EACH (element, &elements) {
    LLVMValueRef key = key_operand ? LLVMGetOperand(*element, key_operand) : *element;
    LLVMComdatRef comdat = LLVMIsAGlobalObject(key) ? LLVMGetComdat(key) : nullptr;
    if (!map_find(lost_comdats, (const void *)&comdat, sizeof(void *)))
      vector_push(&kept, *element);
  }
  extend_list(module, name, kept);
  vector_free(&elements);
  vector_free(&kept);
}

static Map find_discarded_comdats(const Module *input, LLVMModuleRef module) {
  const InputFile *file = input->file;
  LLVMComdatRef *comdats = NEW_ARRAY(LLVMComdatRef, file->comdat_count);
  Map lost = {};
  for (uint32_t i = 0; i < file->comdat_count; i++) {
    comdats[i] = LLVMGetOrInsertComdat(module, file->bitcode->comdat_names[i]);
    // ELF has only this way of choosing.
    LLVMSetComdatSelectionKind(comdats[i], LLVMAnyComdatSelectionKind);
    if (!file->comdats[i].is_kept)
      *map_slot(&lost, (const void *)&comdats[i], sizeof(void *)) = &lost;
  }
  return lost;
}

// A discarded comdat takes its constructors and its claims to be kept with it.
static void dissolve_comdats(const Module *input, LLVMModuleRef module, ValueList globals,
                             Map lost) {
  enum { STRUCTOR_KEY = 2 };
  if (!lost.count)
    return;
  keep_in_list(module, "llvm.global_ctors", STRUCTOR_KEY, &lost);
  keep_in_list(module, "llvm.global_dtors", STRUCTOR_KEY, &lost);
  keep_in_list(module, "llvm.used", 0, &lost);
  keep_in_list(module, "llvm.compiler.used", 0, &lost);
  FOR_EACH_GLOBAL (id, (Module *)input) {
    if (decision_of(id)->fate != FATE_STATIC || summary_of(id)->kind > KIND_VARIABLE)
      continue;
    LLVMComdatRef comdat = LLVMGetComdat(globals.items[id.index]);
    if (map_find(&lost, (const void *)&comdat, sizeof(void *)))
      leave_comdat(globals.items[id.index]);
  }
  free(lost.entries);
}

// LLVM's linker matches comdats by name, even those that are never deduplicated. It refuses two of
// different kinds, and a function in one that another file has too. So each gets a unique name.
static void separate_plain_groups(const Lto *lto, Module *input, LLVMModuleRef module,
                                  ValueList globals) {
  Map renamed = {};
  FOR_EACH_GLOBAL (id, input) {
    LLVMValueRef member = globals.items[id.index];
    LLVMComdatRef old = summary_of(id)->kind <= KIND_VARIABLE ? LLVMGetComdat(member) : nullptr;
    if (!old)
      continue;
    LLVMComdatRef group = find_by_address(&renamed, old);
    if (!group && LLVMGetComdatSelectionKind(old) == LLVMNoDeduplicateComdatSelectionKind) {
      const uint32_t order = summary_of(id)->order;
      group = LLVMGetOrInsertComdat(
          module, uses_marks(lto)
                      ? add_mark(global_name(id), input->tag, order, MARK_INTERNAL)
                      : format_string("%s.%" PRIx64 ".%u", global_name(id), input->tag, order));
      LLVMSetComdatSelectionKind(group, LLVMNoDeduplicateComdatSelectionKind);
      // The old one cannot be deleted, and is matched although it is empty.
      LLVMSetComdatSelectionKind(old, LLVMAnyComdatSelectionKind);
      *slot_by_address(&renamed, old) = group;
    }
    if (group)
      LLVMSetComdat(member, group);
  }
  free(renamed.entries);
}

static LLVMValueRef rebase(LLVMValueRef address, LLVMValueRef from, LLVMValueRef to) {
  if (address == from)
    return to;
  if (!LLVMIsAConstantExpr(address) || LLVMGetConstOpcode(address) != LLVMGetElementPtr)
    return address;
  ValueList indices = {};
  for (int i = 1; i < LLVMGetNumOperands(address); i++)
    vector_push(&indices, LLVMGetOperand(address, (unsigned)i));
  return LLVMConstGEP2(LLVMGetGEPSourceElementType(address),
                       rebase(LLVMGetOperand(address, 0), from, to), indices.items,
                       (unsigned)indices.count);
}

// An alias names a body, not a symbol. It keeps the body that lost, which becomes a static.
static LLVMValueRef keep_for_aliases(const Lto *lto, GlobalId id, ValueList globals) {
  LLVMValueRef body = globals.items[id.index];
  // A body that was read later would look for its own labels in the declaration.
  if (kind_of(body) == KIND_FUNCTION)
    read_bodies(LLVMGetGlobalParent(body), (ValueList){.items = &body, .count = 1});
  LLVMValueRef declaration = replace_with_declaration(body);
  LLVMSetLinkage(body, LLVMInternalLinkage);
  set_name(body, merged_name(lto, id));
  for (size_t i = globals.count;
       i-- > 0 && id.module->summary.globals.items[i].kind >= KIND_ALIAS;) {
    LLVMValueRef alias = globals.items[i];
    LLVMSetOperand(alias, 0, rebase(LLVMGetOperand(alias, 0), declaration, body));
  }
  return declaration;
}

static LLVMValueRef apply_loss(const Lto *lto, GlobalId id, ValueList globals) {
  const Decision *decision = decision_of(id);
  LLVMValueRef value = globals.items[id.index];
  if (decision->fate == FATE_INLINE_ONLY && decision->is_live) {
    LLVMSetLinkage(value, LLVMAvailableExternallyLinkage);
    leave_comdat(value);
    return value;
  }
  value = decision->is_alias_base ? keep_for_aliases(lto, id, globals) : drop_definition(value);
  // The compiler would have said so of a declaration.
  if (!id.module->summary.traits.is_position_independent)
    set_dso_local(value);
  return value;
}

// The size and the alignment are the largest that any file, bitcode or not, asks for.
static LLVMValueRef grow_common(GlobalId id, LLVMValueRef value) {
  const Symbol *symbol = file_symbol_of(id)->symbol;
  const unsigned alignment = MAX(LLVMGetAlignment(value), 1U << symbol->common_alignment_log2);
  if (symbol->state == SYMBOL_COMMON && symbol->value > summary_of(id)->bytes) {
    LLVMTypeRef type =
        LLVMArrayType2(LLVMInt8TypeInContext(LLVMGetValueContext(value)), symbol->value);
    LLVMValueRef larger = LLVMAddGlobal(LLVMGetGlobalParent(value), type, "");
    LLVMSetInitializer(larger, LLVMConstNull(type));
    LLVMSetLinkage(larger, LLVMCommonLinkage);
    LLVMSetThreadLocalMode(larger, LLVMGetThreadLocalMode(value));
    LLVMReplaceAllUsesWith(value, larger);
    LLVMDeleteGlobal(value);
    set_name(value = larger, global_name(id));
  }
  LLVMSetAlignment(value, alignment);
  return value;
}

static LLVMValueRef apply_victory(GlobalId id, LLVMValueRef value) {
  const LLVMLinkage linkage = summary_of(id)->linkage;
  const Fate fate = decision_of(id)->fate;
  if (linkage == LLVMCommonLinkage)
    value = grow_common(id, value);
  if (linkage == LLVMAppendingLinkage)
    return value;
  // What is weak is never inlined, and is always reached through its symbol.
  LLVMSetLinkage(value, fate == FATE_FINAL       ? LLVMExternalLinkage
                        : fate == FATE_REDEFINED ? LLVMWeakAnyLinkage
                                                 : kept_linkage(linkage));
  return value;
}

// Returns what now stands for the global.
static LLVMValueRef apply_decision(const Lto *lto, GlobalId id, ValueList globals) {
  const Decision *decision = decision_of(id);
  const GlobalSummary *global = summary_of(id);
  LLVMValueRef value = globals.items[id.index];
  const bool is_winner = decision->fate >= FATE_INTERNALIZED;
  if (decision->fate == FATE_LIST || (!decision->is_live && !global->is_definition))
    return value;
  if (!decision->is_live && (is_winner || decision->fate == FATE_STATIC)) {
    // The linker never even reads a static that nothing refers to.
    if (is_winner)
      LLVMSetLinkage(value, LLVMInternalLinkage);
    leave_comdat(value);
    return value;
  }
  if (uses_marks(lto) || global->symbol)
    name_for_linking(value, id.module, &id.module->summary, global);
  if (decision->fate == FATE_STATIC && decision->is_exported)
    promote(value);
  if (decision->is_read_only)
    LLVMSetGlobalConstant(value, true);
  if (is_winner)
    value = apply_victory(id, value);
  else if (decision->fate == FATE_LOST || decision->fate == FATE_INLINE_ONLY)
    value = apply_loss(lto, id, globals);
  if (global->symbol)
    apply_resolution(value, decision);
  // The plain name is left to references that the resolver must redirect, or that the loader binds.
  if (decision->is_wrapped && uses_marks(lto))
    set_name(value, add_mark(global_name(id), 0, 0, MARK_WRAPPED));
  if (decision->is_interposable)
    set_name(value, merged_name(lto, id));
  return value;
}

LLVMModuleRef load_for_merging(const Lto *lto, LLVMContextRef context, Module *input) {
  const bool has_invalid_debug_information = input->summary.traits.has_invalid_debug_information;
  LLVMModuleRef module =
      open_module(context, input->file, has_invalid_debug_information ? LOAD_WHOLE : LOAD_LAZILY);
  if (has_invalid_debug_information)
    LLVMStripModuleDebugInfo(module);
  ValueList globals = list_globals(module), retained = {};
  if (globals.count != input->summary.globals.count)
    worker_fail("%s changed during the link", input->file->name);
  separate_ambiguous_c_types(lto, input, module, globals);
  separate_plain_groups(lto, input, module, globals);
  normalize_used_lists(module);
  const Map discarded_comdats = find_discarded_comdats(input, module);
  const LtoEmit emit = lto->settings.options->lto.emit;
  if (emit != EMIT_MERGED_IR && emit != EMIT_BITCODE)
    lower_structors(lto, input, module, &discarded_comdats);
  dissolve_comdats(input, module, globals, discarded_comdats);
  Map section_groups = {};
  FOR_EACH_GLOBAL (id, input) {
    const Decision *decision = decision_of(id);
    if (decision->is_live && summary_of(id)->has_inline_sections && uses_marks(lto) &&
        (is_emitted(decision) || decision->fate == FATE_INLINE_ONLY)) {
      read_bodies(module, (ValueList){.items = &globals.items[id.index], .count = 1});
      mark_inline_sections(globals.items[id.index], input, summary_of(id));
    }
    LLVMValueRef value = apply_decision(lto, id, globals);
    LLVMValueRef definition = decision->is_alias_base ? globals.items[id.index] : value;
    if (decision->is_live && is_emitted(decision) && uses_marks(lto))
      apply_section_decision(id, definition, &section_groups);
    if (decision->is_retained)
      vector_push(&retained, definition);
  }
  free(section_groups.entries);
  extend_list(module, "llvm.compiler.used", retained);
  LLVMSetModuleInlineAsm2(module, "", 0);
  vector_free(&globals);
  vector_free(&retained);
  return module;
}

LLVMModuleRef load_imports(LLVMContextRef context, const GlobalId *imports, size_t count) {
  const Summary *summary = &imports->module->summary;
  LLVMModuleRef pack = open_bitcode(context, summary->pack, LOAD_LAZILY);
  const GlobalId *next = imports;
  FOR_EACH_GLOBAL (id, imports->module) {
    if (next < imports + count && next->index == id.index) {
      next++;
    } else if (summary_of(id)->is_importable) {
      LLVMValueRef declaration = drop_definition(find_global(pack, global_name(id)));
      if (!summary->traits.is_position_independent)
        set_dso_local(declaration);
    }
  }
  for (const GlobalId *import = imports; import < imports + count; import++) {
    LLVMValueRef imported = find_global(pack, global_name(*import));
    apply_resolution(imported, decision_of(*import));
    if (decision_of(*import)->is_read_only)
      LLVMSetGlobalConstant(imported, true);
    FOR_EACH_REFERENCE (edge, *import) {
      const GlobalId target = {import->module, edge->target};
      LLVMValueRef value =
          file_symbol_of(target) ? find_global(pack, global_name(target)) : nullptr;
      if (value)
        apply_resolution(value, decision_of(target));
    }
  }
  return pack;
}

void restore_linkage(const Unit *unit, LLVMModuleRef merged) {
  FOR_EACH (module, &unit->modules)
    FOR_EACH_GLOBAL (id, *module)
      if (decision_of(id)->is_live && decision_of(id)->fate == FATE_INTERNALIZED)
        LLVMSetLinkage(find_global(merged, global_name(id)), summary_of(id)->linkage);
}

void internalize(const Lto *lto, const Unit *unit, LLVMModuleRef merged) {
  FOR_EACH (import, &unit->imports)
    LLVMSetLinkage(find_global(merged, global_name(*import)), LLVMAvailableExternallyLinkage);
  FOR_EACH (module, &unit->modules)
    FOR_EACH_GLOBAL (id, *module) {
      const Decision *decision = decision_of(id);
      const bool is_internal = decision->is_live && decision->fate == FATE_INTERNALIZED;
      // The code generator knows only LLVM's own appending arrays.
      const bool is_appending =
          decision->fate >= FATE_INTERNALIZED && summary_of(id)->linkage == LLVMAppendingLinkage;
      if (!is_internal && !is_appending)
        continue;
      LLVMValueRef value = find_global(merged, global_name(id));
      LLVMSetLinkage(value, is_internal ? LLVMInternalLinkage : LLVMExternalLinkage);
      set_name(value, merged_name(lto, id));
    }
}
