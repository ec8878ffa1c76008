// A debugger resolves a name in the current compile unit first, so two files may use one name for
// different things. LTO moves code and types between compile units, which is only harmless for
// names that have one meaning in the whole link. Three kinds of name are tracked:
//
// - A variable or function at file scope, which is ambiguous if one of its definitions is static.
// - A C tag or typedef name, which is ambiguous if two files define it differently.
// - The identifier of a C++ type, which is ambiguous if the program violates the one definition
//   rule. Such programs usually work, and often by accident: two files each have a `struct Node`.

#include "debug_names.h"
#include "debug_walk.h"
#include "llvm_setters.h"
#include "metadata.h"

static uint64_t hash_string_operand(LLVMValueRef node, unsigned index) {
  LLVMValueRef operand = LLVMGetOperand(node, index);
  unsigned length = 0;
  const char *text = operand ? LLVMGetMDString(operand, &length) : nullptr;
  return text ? hash_bytes(text, length) : 0;
}

static void add_variable(const Module *input, LLVMValueRef expression, Summary *summary) {
  LLVMValueRef variable = LLVMGetOperand(expression, EXPRESSION_VARIABLE);
  if (!is_file_scope_variable(variable))
    return;
  // A header's constant is the same in every file that includes it.
  const uint64_t definition = !llvm_is_local_to_unit(variable) ? 0
                              : llvm_has_constant_value(expression)
                                  ? llvm_get_constant_value(expression) + 1
                                  : input->tag;
  vector_push(&summary->debug_names, (DebugName){hash_string_operand(variable, VARIABLE_NAME),
                                                 definition, DEBUG_NAME_SYMBOL});
}

// null unless the function is defined at file scope.
static LLVMValueRef get_file_scope_subprogram(LLVMValueRef function) {
  LLVMMetadataRef metadata = LLVMIsDeclaration(function) ? nullptr : LLVMGetSubprogram(function);
  LLVMValueRef subprogram =
      metadata ? LLVMMetadataAsValue(LLVMGetValueContext(function), metadata) : nullptr;
  return subprogram && is_file_scope(LLVMGetOperand(subprogram, NODE_SCOPE)) ? subprogram : nullptr;
}

static void add_function(const Module *input, LLVMValueRef function, Summary *summary) {
  LLVMValueRef subprogram = get_file_scope_subprogram(function);
  LLVMValueRef file = subprogram ? LLVMGetOperand(subprogram, NODE_FILE) : nullptr;
  if (!file)
    return;
  // A header's function does the same in every file that includes it.
  unsigned length = 0;
  const char *path = LLVMDIFileGetFilename(LLVMValueAsMetadata(file), &length);
  const char *extension = strrchr(copy_string(path, length), '.');
  const uint64_t definition = !is_local_linkage(LLVMGetLinkage(function)) ? 0
                              : extension && starts_with(extension, ".h") ? hash_bytes(path, length)
                                                                          : input->tag;
  vector_push(&summary->debug_names, (DebugName){hash_string_operand(subprogram, NODE_NAME),
                                                 definition, DEBUG_NAME_SYMBOL});
}

// Follows a member's type up to a structure or an enumeration, which has its own entry.
static uint64_t hash_member(LLVMValueRef member) {
  uint64_t hash = LLVMDITypeGetOffsetInBits(LLVMValueAsMetadata(member));
  for (LLVMValueRef type = member; type; type = LLVMGetOperand(type, TYPE_BASE)) {
    const LLVMMetadataKind kind = kind_of_node(type);
    hash = combine_hashes(hash + LLVMGetDINodeTag(LLVMValueAsMetadata(type)),
                          hash_string_operand(type, NODE_NAME));
    if (kind != LLVMDIDerivedTypeMetadataKind &&
        (kind != LLVMDICompositeTypeMetadataKind || LLVMGetOperand(type, NODE_NAME)))
      break;
  }
  return hash;
}

// Member functions are left out: a file lists only the implicit ones and the templates that it
// uses.
static uint64_t hash_definition(LLVMValueRef type) {
  uint64_t hash = LLVMDITypeGetSizeInBits(LLVMValueAsMetadata(type));
  ValueList elements = elements_of(LLVMGetOperand(type, TYPE_MEMBERS));
  FOR_EACH (element, &elements)
    if (kind_of_node(*element) == LLVMDIEnumeratorMetadataKind)
      hash = combine_hashes(hash + llvm_get_enumerator_value(*element),
                            hash_string_operand(*element, 0));
    else if (kind_of_node(*element) == LLVMDIDerivedTypeMetadataKind)
      hash = combine_hashes(hash, hash_member(*element));
  vector_free(&elements);
  return hash;
}

static LLVMValueRef walk_structure(DebugWalk *, LLVMValueRef type) { return type; }

// 0 unless the node defines a tag or a typedef name of C at file scope.
static uint64_t hash_c_type_name(LLVMValueRef node) {
  const bool is_composite = kind_of_node(node) == LLVMDICompositeTypeMetadataKind;
  if (!(is_composite ? !is_type_declaration(node) && LLVMGetOperand(node, NODE_NAME)
                     : is_file_scope_type(node)) ||
      LLVMGetOperand(node, NODE_SCOPE))
    return 0;
  return combine_hashes(is_composite, hash_string_operand(node, NODE_NAME));
}

static uint64_t hash_c_type(LLVMValueRef type) {
  if (kind_of_node(type) == LLVMDICompositeTypeMetadataKind)
    return hash_definition(type);
  LLVMValueRef base = LLVMGetOperand(type, TYPE_BASE);
  const bool has_untagged_base = base && kind_of_node(base) == LLVMDICompositeTypeMetadataKind &&
                                 !LLVMGetOperand(base, NODE_NAME);
  return combine_hashes(hash_member(type), has_untagged_base ? hash_definition(base) : 0);
}

static void add_types(LLVMModuleRef module, Summary *summary) {
  DebugWalk walk = {.meet_structure = walk_structure};
  walk_module(&walk, module);
  FOR_EACH (node, &walk.walked) {
    const uint64_t c_name = summary->traits.has_non_c_unit ? 0 : hash_c_type_name(*node);
    if (c_name)
      vector_push(&summary->debug_names,
                  (DebugName){c_name, hash_c_type(*node), DEBUG_NAME_C_TYPE});
    else if (kind_of_node(*node) == LLVMDICompositeTypeMetadataKind &&
             !is_type_declaration(*node) && LLVMGetOperand(*node, TYPE_IDENTIFIER))
      vector_push(&summary->debug_names, (DebugName){hash_string_operand(*node, TYPE_IDENTIFIER),
                                                     hash_definition(*node), DEBUG_NAME_ODR_TYPE});
  }
  free_debug_walk(&walk);
}

void summarize_debug_names(const Module *input, LLVMModuleRef module, Summary *summary) {
  ValueList compile_units = named_metadata(module, "llvm.dbg.cu");
  FOR_EACH (compile_unit, &compile_units) {
    ValueList expressions = debug_list(*compile_unit, LIST_VARIABLES);
    FOR_EACH (expression, &expressions)
      add_variable(input, *expression, summary);
    vector_free(&expressions);
    summary->traits.has_non_c_unit |= !llvm_is_c_unit(*compile_unit);
  }
  FOR_EACH_FUNCTION (function, module)
    add_function(input, function, summary);
  if (compile_units.count)
    add_types(module, summary);
  vector_free(&compile_units);
}

static void note_module_ambiguities(const Lto *lto, Module *module) {
  module->debug_key = key_of(BYTES_OF(module->has_conflicting_type));
  FOR_EACH (name, &module->summary.debug_names)
    if (map_find(&lto->debug_names, &name->hash, sizeof name->hash)) {
      key_add(&module->debug_key, BYTES_OF(name->hash));
      module->has_ambiguous_type |= name->kind == DEBUG_NAME_ODR_TYPE;
      module->has_ambiguous_c_type |= name->kind == DEBUG_NAME_C_TYPE;
    }
}

void find_ambiguous_debug_names(Lto *lto) {
  Map first_definitions = {};
  FOR_EACH (module, &lto->modules)
    FOR_EACH (name, &(*module)->summary.debug_names) {
      const DebugName **first =
          (const DebugName **)map_slot(&first_definitions, &name->hash, sizeof name->hash);
      *first = *first ? *first : name;
      if ((*first)->definition_hash == name->definition_hash)
        continue;
      *map_slot(&lto->debug_names, &name->hash, sizeof name->hash) = name;
      (*module)->has_conflicting_type |= name->kind == DEBUG_NAME_ODR_TYPE;
    }
  free(first_definitions.entries);
  FOR_EACH (module, &lto->modules)
    note_module_ambiguities(lto, *module);
}

// Files that include one header would share its types' metadata, which LLVM describes in only one
// of their compile units. With its compile unit as its scope, a type is that file's alone.
void separate_ambiguous_c_types(const Lto *lto, Module *input, LLVMModuleRef module,
                                ValueList globals) {
  ValueList compile_units = named_metadata(module, "llvm.dbg.cu");
  if (input->has_ambiguous_c_type && compile_units.count == 1) {
    ValueList functions = {}, types = debug_list(*compile_units.items, LIST_TYPES);
    FOR_EACH_GLOBAL (id, input)
      if (summary_of(id)->kind == KIND_FUNCTION && decision_of(id)->is_live &&
          is_emitted(decision_of(id)))
        vector_push(&functions, globals.items[id.index]);
    read_bodies(module, functions);
    DebugWalk walk = {.meet_structure = walk_structure};
    walk_module(&walk, module);
    FOR_EACH (node, &walk.walked) {
      const uint64_t name = hash_c_type_name(*node);
      if (!name || !map_find(&lto->debug_names, &name, sizeof name))
        continue;
      LLVMReplaceMDNodeOperandWith(*node, NODE_SCOPE, LLVMValueAsMetadata(*compile_units.items));
      vector_push(&types, *node);
    }
    set_debug_list(*compile_units.items, LIST_TYPES, types);
    free_debug_walk(&walk);
    vector_free(&functions);
    vector_free(&types);
  }
  vector_free(&compile_units);
}

bool is_ambiguous_variable(const Lto *lto, LLVMValueRef variable) {
  const uint64_t hash = hash_string_operand(variable, VARIABLE_NAME);
  return map_find(&lto->debug_names, &hash, sizeof hash) && is_file_scope_variable(variable);
}

bool is_ambiguous_static_function(const Lto *lto, LLVMValueRef function) {
  LLVMValueRef subprogram = lto->debug_names.count ? get_file_scope_subprogram(function) : nullptr;
  const uint64_t hash = subprogram ? hash_string_operand(subprogram, NODE_NAME) : 0;
  return hash && llvm_is_local_subprogram(subprogram) &&
         map_find(&lto->debug_names, &hash, sizeof hash);
}

void hash_ambiguous_variables(const Lto *lto, LLVMModuleRef module, Key *key) {
  const ValueList compile_units = named_metadata(module, "llvm.dbg.cu");
  ByteBuffer flags = {};
  FOR_EACH (compile_unit, &compile_units) {
    ValueList expressions = debug_list(*compile_unit, LIST_VARIABLES);
    FOR_EACH (expression, &expressions)
      vector_push(&flags,
                  is_ambiguous_variable(lto, LLVMGetOperand(*expression, EXPRESSION_VARIABLE)));
    vector_free(&expressions);
  }
  key_add(key, VECTOR_BYTES(flags));
  vector_free(&flags);
}
