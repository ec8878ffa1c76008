// Inlining and partitioning move inline assembly into objects that hold other files' assembly, in
// another order. That is sound only for a fragment that is self-contained: it ends in the section
// that it started in, purges the macros that it defines, and uses only temporary names, each of
// which it defines itself. Linux's exception tables and alternatives are like that.
//
// What such a fragment adds to another section still belongs at its own file's position. So the
// section gets a name that is unique to the function, which the linker restores.

#include "inline_assembly.h"
#include "tenon/lowered.h"

#include <ctype.h>

static Bytes get_assembly_text(LLVMValueRef assembly) {
  Bytes text = {};
  text.data = (const uint8_t *)LLVMGetInlineAsmAsmString(assembly, &text.size);
  return text;
}

static bool is_numeric(AssemblyName name) {
  return name.length && isdigit((unsigned char)*name.text);
}

bool is_temporary_name(AssemblyName name) {
  return is_numeric(name) ||
         bytes_start_with((Bytes){(const uint8_t *)name.text, name.length}, ".L");
}

// The definitions in one fragment, as far as the scan has come.
typedef struct {
  Map names;                 // -> the last AssemblyName that defines it
  AssemblyNameList prefixes; // of computed names
} Definitions;

static void add_definition(Definitions *definitions, const AssemblyName *name) {
  if (name->is_computed)
    vector_push(&definitions->prefixes, *name);
  else
    *map_slot(&definitions->names, name->text, name->length) = (void *)name;
}

// A computed name is taken to match any name with its prefix.
static bool has_definition(const Definitions *definitions, AssemblyName name) {
  FOR_EACH (prefix, &definitions->prefixes)
    if ((name.is_computed || name.length >= prefix->length) &&
        memcmp(name.text, prefix->text, MIN(name.length, prefix->length)) == 0)
      return true;
  return !name.is_computed && map_find(&definitions->names, name.text, name.length);
}

static bool is_defined_in_fragment(const Definitions *labels, const Definitions *earlier,
                                   const AssemblyName *use) {
  if (!is_numeric(*use))
    return has_definition(labels, *use) || has_definition(earlier, *use);
  const size_t length = use->length - 1;
  if (use->text[length] == 'b')
    return map_find(&earlier->names, use->text, length);
  const AssemblyName *last = map_find(&labels->names, use->text, length);
  return last && last > use;
}

static bool reads_outer_temporary(AssemblyNameList names) {
  Definitions labels = {}, earlier = {};
  FOR_EACH (name, &names)
    if (name->role == ROLE_LABEL)
      add_definition(&labels, name);
  bool is_found = false;
  // An assignment takes effect after its expression, as in ".set .Ln, .Ln + 1".
  const AssemblyName *assigned = nullptr;
  FOR_EACH (name, &names) {
    if (assigned && name->role != ROLE_ALIASEE) {
      add_definition(&earlier, assigned);
      assigned = nullptr;
    }
    if (name->role == ROLE_VARIABLE)
      assigned = name;
    else if (name->role == ROLE_LABEL)
      add_definition(&earlier, name);
    else if ((name->role == ROLE_OPERAND || name->role == ROLE_ALIASEE) && is_temporary_name(*name))
      is_found |= !is_defined_in_fragment(&labels, &earlier, name);
  }
  free(labels.names.entries);
  free(earlier.names.entries);
  vector_free(&labels.prefixes);
  vector_free(&earlier.prefixes);
  return is_found;
}

// A macro that the fragment defines and purges again becomes ROLE_NONE, with its uses.
static void remove_purged_macros(AssemblyNameList names) {
  Map pending = {};
  for (size_t i = names.count; i-- > 0;) {
    AssemblyName *name = &names.items[i];
    if (name->role == ROLE_PURGED) {
      *map_slot(&pending, name->text, name->length) = name;
      continue;
    }
    AssemblyName *purge = map_find(&pending, name->text, name->length);
    if (purge && purge->role == ROLE_PURGED && name->role == ROLE_MACRO)
      name->role = purge->role = ROLE_NONE;
  }
  free(pending.entries);
}

static bool is_state(AssemblyName name) {
  switch (name.role) {
  case ROLE_NONE:
  case ROLE_OPERAND:
  case ROLE_MNEMONIC:
  case ROLE_ALIASEE:
  case ROLE_PARAMETER:
  case ROLE_SECTION:
    return false;
  case ROLE_LABEL:
    return !is_numeric(name) && !name.is_unique;
  case ROLE_VARIABLE:
    return !is_temporary_name(name) && !name.is_unique;
  default:
    return !name.is_unique;
  }
}

InlineFragment analyze_inline_assembly(LLVMValueRef assembly) {
  InlineFragment fragment = {.scan = scan_assembly(get_assembly_text(assembly), true)};
  remove_purged_macros(fragment.scan.names);
  fragment.reads_unknown_state =
      fragment.scan.uses_object_state || reads_outer_temporary(fragment.scan.names);
  fragment.has_state = fragment.scan.leaves_section;
  bool refers_to_code = false;
  FOR_EACH (name, &fragment.scan.names) {
    const bool is_stateful = is_state(*name);
    fragment.has_state |= is_stateful;
    fragment.reads_unknown_state |= name->role == ROLE_TESTED || (is_stateful && name->is_computed);
    fragment.has_global_symbols |= name->role == ROLE_GLOBAL || name->role == ROLE_WEAK;
    fragment.has_operand_alias |= name->role == ROLE_ALIASEE && name->is_computed && !name->length;
    fragment.has_sections |= name->role == ROLE_SECTION;
    refers_to_code |= name->role == ROLE_LABEL || name->is_computed;
  }
  // An entry with no label and no operand describes no code, so it belongs to the file: it is in
  // its table once, whether the function is inlined many times or never called.
  fragment.has_state |= fragment.has_sections && !refers_to_code;
  return fragment;
}

static LLVMValueRef mark_sections_of_fragment(LLVMValueRef assembly, const char *mark) {
  const Bytes text = get_assembly_text(assembly);
  AssemblyScan scan = scan_assembly(text, true);
  VECTOR(char) marked = {};
  const char *copied = (const char *)text.data;
  FOR_EACH (name, &scan.names) {
    if (name->role != ROLE_SECTION)
      continue;
    vector_append(&marked, copied, (size_t)(name->text + name->length - copied));
    vector_append(&marked, mark, strlen(mark));
    copied = name->text + name->length;
  }
  vector_append(&marked, copied, (size_t)((const char *)text.data + text.size - copied));
  size_t length = 0;
  const char *constraints = LLVMGetInlineAsmConstraintString(assembly, &length);
  LLVMValueRef result = LLVMGetInlineAsm(
      LLVMGetInlineAsmFunctionType(assembly), marked.items, marked.count, constraints, length,
      LLVMGetInlineAsmHasSideEffects(assembly), LLVMGetInlineAsmNeedsAlignedStack(assembly),
      LLVMGetInlineAsmDialect(assembly), LLVMGetInlineAsmCanUnwind(assembly));
  vector_free(&marked);
  vector_free(&scan.names);
  return result;
}

void mark_inline_sections(LLVMValueRef function, const Module *owner, const GlobalSummary *global) {
  const char *mark = add_mark("", owner->tag, global->order, MARK_SECTION);
  FOR_EACH_INSTRUCTION (instruction, function) {
    LLVMValueRef callee = is_call(instruction) ? LLVMGetCalledValue(instruction) : nullptr;
    if (callee && LLVMIsAInlineAsm(callee))
      LLVMSetOperand(instruction, (unsigned)LLVMGetNumOperands(instruction) - 1,
                     mark_sections_of_fragment(callee, mark));
  }
}
