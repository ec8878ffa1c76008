// In the merged IR every local name has a unique suffix (see lowered.h), but assembly uses the
// names as written. So the assembly gets a prologue of .set directives, in both directions: a
// plain name for each static that it uses, and a hidden global for each of its local labels that
// the IR uses. survey_assembly.c explains which definitions are pinned.

#include "module_assembly.h"
#include "linkage.h"
#include "llvm_setters.h"
#include "machine.h"
#include "metadata.h"
#include "tenon/lowered.h"

#include <llvm-c/Target.h>

static void append_line(LLVMModuleRef module, const char *line) {
  LLVMAppendModuleInlineAsm(module, line, strlen(line));
}

static const char *quote_name(const char *name) {
  VECTOR(char) escaped = {};
  for (; *name; name++) {
    if (*name == '"' || *name == '\\')
      vector_push(&escaped, '\\');
    vector_push(&escaped, *name);
  }
  const char *quoted = format_string("\"%.*s\"", (int)escaped.count, escaped.items);
  vector_free(&escaped);
  return quoted;
}

static void append_alias(LLVMModuleRef module, const char *alias, const char *target) {
  append_line(module, format_string(".set %s, %s", quote_name(alias), quote_name(target)));
}

// It comes first, because the file's assembly may stop at .end.
static void append_prologue(LLVMModuleRef module, const Module *input, const Summary *summary) {
  append_line(module, format_string("%s = 0", add_mark("assembly", input->tag, 0, MARK_ASSEMBLY)));
  FOR_EACH (global, &summary->globals) {
    if (!global->is_assembly_local)
      continue;
    const char *name = text_of(summary, global->name);
    const char *unique_name = get_linking_name(input, summary, global);
    if (global->is_definition) {
      if (find_global(module, unique_name))
        append_alias(module, name, unique_name);
      continue;
    }
    LLVMValueRef declaration = find_global(module, unique_name);
    if (summary->traits.is_wholly_pinned) {
      if (declaration)
        rename_declaration(declaration, name);
      continue;
    }
    const char *quoted = quote_name(unique_name);
    append_line(module, format_string(".globl %s\n.hidden %s", quoted, quoted));
    append_alias(module, unique_name, name);
  }
}

// The flags decide the object's property notes and build attributes.
static void copy_integer_flags(LLVMModuleRef source, LLVMModuleRef destination) {
  ValueList flags = named_metadata(source, "llvm.module.flags");
  FOR_EACH (flag, &flags)
    if (module_flag(source, flag_name(*flag), UINT64_MAX) != UINT64_MAX)
      LLVMAddNamedMetadataOperand(destination, "llvm.module.flags", *flag);
  vector_free(&flags);
}

void store_module_assembly(const Lto *lto, const Module *input, LLVMModuleRef module,
                           Summary *summary) {
  size_t length = 0;
  const char *text = LLVMGetModuleInlineAsm(module, &length);
  if (!length)
    return;
  if (summary->traits.has_pinned_partition || lto->settings.options->lto.emit != EMIT_NOTHING) {
    summary->traits.assembly = store_text(summary, text, length);
    return;
  }
  LLVMModuleRef empty = LLVMModuleCreateWithNameInContext("", LLVMGetModuleContext(module));
  LLVMSetTarget(empty, LLVMGetTarget(module));
  copy_integer_flags(module, empty);
  append_prologue(empty, input, summary);
  LLVMAppendModuleInlineAsm(empty, text, length);
  LLVMTargetMachineRef machine =
      create_module_machine(lto, input, text_of(summary, summary->traits.features));
  summary->assembly_object = generate_code(lto, empty, machine);
  LLVMDisposeTargetMachine(machine);
  LLVMDisposeModule(empty);
}

// The machine gets the assembly's features, and a function without its own would inherit them.
static void set_default_features(const Lto *lto, LLVMModuleRef module) {
  static const char key[] = "target-features";
  FOR_EACH_FUNCTION (function, module)
    if (!LLVMIsDeclaration(function) && !get_string_attribute(function, key))
      add_string_attribute(function, key, lto->settings.features);
}

// Constant propagation can bring in another file's global that has a name which is local here.
static void escape_global_name(LLVMModuleRef module, const char *name) {
  LLVMValueRef global = find_global(module, name);
  if (global && !llvm_is_runtime_function(name, strlen(name)))
    set_name(global, add_mark(name, 0, 0, MARK_ESCAPED));
}

static void prepare_pinned_definition(const Lto *lto, GlobalId id, LLVMModuleRef module) {
  const char *name = merged_name(lto, id);
  LLVMValueRef global = find_global(module, name);
  if (!global || LLVMIsDeclaration(global))
    return;
  if (decision_of(id)->is_alias_base) {
    escape_global_name(module, global_name(id));
    append_alias(module, global_name(id), name);
  }
  if (kind_of(global) != KIND_FUNCTION)
    return;
  // Each fragment of inline assembly sees the state that the file's earlier ones left.
  llvm_move_function_to_end(global);
  // Inline assembly may return to the function's section by its name.
  if (*section_of(global) && id.module->summary.traits.leaves_section)
    LLVMSetSection(global, without_marks(section_of(global)));
}

void prepare_pinned_partition(const Lto *lto, Module *input, LLVMModuleRef module) {
  const Summary *summary = &input->summary;
  FOR_EACH (name, &summary->assembly_locals)
    escape_global_name(module, text_of(summary, *name));
  append_prologue(module, input, summary);
  FOR_EACH_GLOBAL (id, input)
    if (summary_of(id)->is_pinned)
      prepare_pinned_definition(lto, id, module);
  append_line(module, text_of(summary, summary->traits.assembly));
  set_default_features(lto, module);
}

static const char *list_non_prevailing_names(const InputFile *file) {
  VECTOR(char) list = {};
  for (uint32_t i = 0; i < file->symbol_count; i++) {
    const BitcodeSymbol *symbol = &file->bitcode->symbols[i];
    if (!symbol->is_assembly || file->symbols[i].use < USE_WEAK || is_winner(file, i))
      continue;
    const char *item = format_string("%s%s", list.count ? ", " : "", quote_name(symbol->name));
    vector_append(&list, item, strlen(item));
  }
  vector_push(&list, '\0');
  return list.items;
}

const char *append_unit_assembly(const Lto *lto, const Unit *unit, LLVMModuleRef module) {
  const char *features = "";
  bool has_assembly = false;
  FOR_EACH (input, &unit->modules) {
    const Summary *summary = &(*input)->summary;
    if (!summary->traits.assembly)
      continue;
    has_assembly = true;
    append_line(module, format_string(".text\n.p2align 2\n.lto_discard %s",
                                      list_non_prevailing_names((*input)->file)));
    append_line(module, text_of(summary, summary->traits.assembly));
    const char *own_features = text_of(summary, summary->traits.features);
    if (!strstr(features, own_features))
      features = format_string("%s%s%s", features, *features ? "," : "", own_features);
  }
  // The list of definitions to skip would otherwise apply to inline assembly too.
  if (has_assembly)
    append_line(module, ".lto_discard");
  if (has_assembly && lto->settings.options->lto.emit == EMIT_ASSEMBLY)
    set_default_features(lto, module);
  return features;
}
