// The C API has few accessors for debug information, so the walk goes by operand number. A node
// that it misses only keeps a type that it need not have.

#include "debug_walk.h"
#include "metadata.h"

enum { VARIABLE_DECLARATION = 6, VARIABLE_PARAMETERS };
enum { PARAMETER_TYPE = 1, PARAMETER_VALUE };
enum { TAG_CLASS = 0x02, TAG_STRUCT = 0x13, TAG_TYPEDEF = 0x16, TAG_UNION = 0x17 };

#define BIT(operand) (1U << (operand))

// The operands that may lead to a scope, and those that may lead to a class.
static const struct {
  uint16_t scopes, types;
} operands_to_follow[] = {
    [LLVMDIDerivedTypeMetadataKind] = {0, BIT(NODE_SCOPE) | BIT(TYPE_BASE) | BIT(TYPE_MEMBERS)},
    [LLVMDICompositeTypeMetadataKind] = {0, BIT(NODE_SCOPE) | BIT(TYPE_BASE) | BIT(TYPE_MEMBERS) |
                                                BIT(TYPE_VTABLE_HOLDER) | BIT(TYPE_PARAMETERS)},
    [LLVMDISubroutineTypeMetadataKind] = {0, BIT(TYPE_BASE)},
    [LLVMDISubprogramMetadataKind] = {BIT(FUNCTION_UNIT),
                                      BIT(NODE_SCOPE) | BIT(FUNCTION_TYPE) |
                                          BIT(FUNCTION_DECLARATION) | BIT(FUNCTION_LOCALS) |
                                          BIT(FUNCTION_CLASS) | BIT(FUNCTION_PARAMETERS)},
    [LLVMDILexicalBlockMetadataKind] = {BIT(NODE_SCOPE), 0},
    [LLVMDILexicalBlockFileMetadataKind] = {BIT(NODE_SCOPE), 0},
    [LLVMDITemplateTypeParameterMetadataKind] = {0, BIT(PARAMETER_TYPE)},
    [LLVMDITemplateValueParameterMetadataKind] = {0, BIT(PARAMETER_TYPE) | BIT(PARAMETER_VALUE)},
    [LLVMDIGlobalVariableExpressionMetadataKind] = {BIT(EXPRESSION_VARIABLE), 0},
    [LLVMDIGlobalVariableMetadataKind] = {BIT(VARIABLE_SCOPE), BIT(VARIABLE_TYPE) |
                                                                   BIT(VARIABLE_DECLARATION) |
                                                                   BIT(VARIABLE_PARAMETERS)},
    [LLVMDILocalVariableMetadataKind] = {0, BIT(VARIABLE_SCOPE) | BIT(VARIABLE_TYPE)},
    [LLVMDIImportedEntityMetadataKind] = {0, BIT(IMPORT_SCOPE) | BIT(IMPORT_ENTITY)},
};

LLVMMetadataKind kind_of_node(LLVMValueRef node) {
  return LLVMGetMetadataKind(LLVMValueAsMetadata(node));
}

bool is_structure(LLVMValueRef node) {
  if (kind_of_node(node) != LLVMDICompositeTypeMetadataKind)
    return false;
  const uint16_t tag = LLVMGetDINodeTag(LLVMValueAsMetadata(node));
  return tag == TAG_CLASS || tag == TAG_STRUCT || tag == TAG_UNION;
}

bool is_type_declaration(LLVMValueRef type) {
  return LLVMDITypeGetFlags(LLVMValueAsMetadata(type)) & LLVMDIFlagFwdDecl;
}

LLVMValueRef get_enclosing_subprogram(LLVMValueRef scope) {
  while (scope && (kind_of_node(scope) == LLVMDILexicalBlockMetadataKind ||
                   kind_of_node(scope) == LLVMDILexicalBlockFileMetadataKind))
    scope = LLVMGetOperand(scope, NODE_SCOPE);
  return scope && kind_of_node(scope) == LLVMDISubprogramMetadataKind ? scope : nullptr;
}

bool is_file_scope(LLVMValueRef scope) {
  while (scope && kind_of_node(scope) == LLVMDINamespaceMetadataKind &&
         !LLVMGetOperand(scope, NODE_NAME))
    scope = LLVMGetOperand(scope, NODE_SCOPE);
  return !scope || kind_of_node(scope) == LLVMDICompileUnitMetadataKind ||
         kind_of_node(scope) == LLVMDIFileMetadataKind;
}

bool is_file_scope_type(LLVMValueRef node) {
  const bool is_typedef = kind_of_node(node) == LLVMDIDerivedTypeMetadataKind &&
                          LLVMGetDINodeTag(LLVMValueAsMetadata(node)) == TAG_TYPEDEF;
  return (is_typedef || (is_structure(node) && !is_type_declaration(node))) &&
         LLVMGetOperand(node, NODE_NAME) && is_file_scope(LLVMGetOperand(node, NODE_SCOPE));
}

bool is_file_scope_variable(LLVMValueRef variable) {
  return LLVMGetOperand(variable, VARIABLE_NAME) &&
         is_file_scope(LLVMGetOperand(variable, VARIABLE_SCOPE));
}

// A debugger finds the definition of a declared class by its qualified name, so it must have one.
bool is_nameable_class(LLVMValueRef node) {
  if (!is_structure(node) || !LLVMGetOperand(node, TYPE_IDENTIFIER))
    return false;
  size_t length = 0;
  const char *name = LLVMDITypeGetName(LLVMValueAsMetadata(node), &length);
  if (!length || (LLVMGetOperand(node, TYPE_PARAMETERS) && !memchr(name, '<', length)))
    return false;
  LLVMValueRef scope = LLVMGetOperand(node, NODE_SCOPE);
  return !scope || kind_of_node(scope) == LLVMDINamespaceMetadataKind || is_nameable_class(scope);
}

// Returns what stands for the node.
static LLVMValueRef reach(DebugWalk *walk, LLVMValueRef node) {
  LLVMValueRef known = find_by_address(&walk->seen, node);
  if (known)
    return known;
  const bool is_met = walk->meet_structure && is_structure(node) &&
                      (walk->meets_declarations || !is_type_declaration(node));
  LLVMValueRef replacement = is_met ? walk->meet_structure(walk, node) : node;
  *slot_by_address(&walk->seen, node) = replacement ? replacement : node;
  if (replacement == node) {
    vector_push(&walk->pending, node);
    vector_push(&walk->walked, node);
  } else if (replacement && walk->meets_declarations) {
    reach(walk, replacement);
  }
  return replacement ? replacement : node;
}

static void follow(DebugWalk *walk, LLVMValueRef node, unsigned index) {
  LLVMValueRef operand = LLVMGetOperand(node, index);
  if (!operand || !LLVMIsAMDNode(operand))
    return;
  LLVMValueRef stand_in = reach(walk, operand);
  if (stand_in != operand)
    LLVMReplaceMDNodeOperandWith(node, index, LLVMValueAsMetadata(stand_in));
}

static void walk_pending(DebugWalk *walk) {
  while (walk->pending.count) {
    LLVMValueRef node = walk->pending.items[--walk->pending.count];
    const LLVMMetadataKind kind = kind_of_node(node);
    const unsigned count = LLVMGetMDNodeNumOperands(node);
    if (kind == LLVMMDTupleMetadataKind) {
      for (unsigned i = 0; i < count; i++)
        follow(walk, node, i);
    } else if (kind < COUNT_OF(operands_to_follow)) {
      // C++ that was inlined into C takes its classes from its own unit.
      if (kind == LLVMDISubprogramMetadataKind && LLVMGetOperand(node, FUNCTION_SYMBOL) &&
          LLVMGetOperand(node, FUNCTION_UNIT))
        walk->compile_unit = LLVMGetOperand(node, FUNCTION_UNIT);
      const unsigned wanted = operands_to_follow[kind].scopes |
                              (walk->meet_structure ? operands_to_follow[kind].types : 0);
      for (unsigned i = 0; i < count && wanted >> i; i++)
        if (wanted & BIT(i))
          follow(walk, node, i);
    }
  }
}

LLVMValueRef walk_node(DebugWalk *walk, LLVMValueRef compile_unit, LLVMValueRef node) {
  walk->compile_unit = compile_unit;
  reach(walk, compile_unit);
  LLVMValueRef stand_in = reach(walk, node);
  walk_pending(walk);
  return stand_in;
}

void walk_compile_unit(DebugWalk *walk, LLVMValueRef compile_unit) {
  for (DebugList list = LIST_ENUMERATIONS; list <= LIST_IMPORTS; list++)
    if (LLVMGetOperand(compile_unit, list))
      walk_node(walk, compile_unit, LLVMGetOperand(compile_unit, list));
}

static void walk_metadata(DebugWalk *walk, LLVMContextRef context, LLVMMetadataRef node) {
  reach(walk, LLVMMetadataAsValue(context, node));
  walk_pending(walk);
}

static void walk_location(DebugWalk *walk, LLVMContextRef context, LLVMMetadataRef location,
                          LLVMMetadataRef *last_scope) {
  if (!location || LLVMDILocationGetScope(location) == *last_scope)
    return;
  *last_scope = LLVMDILocationGetScope(location);
  for (; location; location = LLVMDILocationGetInlinedAt(location))
    walk_metadata(walk, context, LLVMDILocationGetScope(location));
}

void walk_function(DebugWalk *walk, LLVMValueRef function) {
  LLVMContextRef context = LLVMGetValueContext(function);
  LLVMMetadataRef last_scope = LLVMGetSubprogram(function);
  if (!last_scope)
    return;
  walk->compile_unit = compile_unit_of(function);
  walk_metadata(walk, context, last_scope);
  FOR_EACH_INSTRUCTION (instruction, function) {
    walk_location(walk, context, LLVMInstructionGetDebugLoc(instruction), &last_scope);
    // Optimised functions list their variables.
    if (!walk->meet_structure || !has_attribute(function, "optnone"))
      continue;
    for (LLVMDbgRecordRef record = LLVMGetFirstDbgRecord(instruction); record;
         record = LLVMGetNextDbgRecord(record))
      if (LLVMDbgRecordGetKind(record) != LLVMDbgRecordLabel)
        walk_metadata(walk, context, LLVMDbgVariableRecordGetVariable(record));
  }
}

void walk_module(DebugWalk *walk, LLVMModuleRef module) {
  FOR_EACH_FUNCTION (function, module)
    walk_function(walk, function);
  ValueList compile_units = named_metadata(module, "llvm.dbg.cu");
  FOR_EACH (compile_unit, &compile_units)
    walk_compile_unit(walk, *compile_unit);
  vector_free(&compile_units);
}

bool has_walked(const DebugWalk *walk, LLVMValueRef node) {
  return find_by_address(&walk->seen, node) != nullptr;
}

void free_debug_walk(DebugWalk *walk) {
  free(walk->seen.entries);
  vector_free(&walk->pending);
  vector_free(&walk->walked);
}

LLVMValueRef declare_class(DebugWalk *walk, LLVMDIBuilderRef builder, LLVMValueRef type) {
  LLVMMetadataRef definition = LLVMValueAsMetadata(type);
  LLVMValueRef scope = LLVMGetOperand(type, NODE_SCOPE);
  size_t name_length = 0;
  unsigned identifier_length = 0;
  const char *name = LLVMDITypeGetName(definition, &name_length);
  const char *identifier =
      LLVMGetMDString(LLVMGetOperand(type, TYPE_IDENTIFIER), &identifier_length);
  return LLVMMetadataAsValue(
      LLVMGetValueContext(type),
      LLVMDIBuilderCreateForwardDecl(builder, LLVMGetDINodeTag(definition), name, name_length,
                                     scope ? LLVMValueAsMetadata(reach(walk, scope)) : nullptr,
                                     nullptr, 0, 0, LLVMDITypeGetSizeInBits(definition), 0,
                                     identifier, identifier_length));
}

bool may_describe_classes(LLVMModuleRef module) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  FOR_EACH_FUNCTION (function, module) {
    LLVMMetadataRef subprogram = LLVMGetSubprogram(function);
    LLVMValueRef symbol =
        subprogram ? LLVMGetOperand(LLVMMetadataAsValue(context, subprogram), FUNCTION_SYMBOL)
                   : nullptr;
    unsigned length = 0;
    const char *text = symbol ? LLVMGetMDString(symbol, &length) : "";
    if (bytes_start_with((Bytes){(const uint8_t *)text, length}, "_Z"))
      return true;
  }
  return false;
}
