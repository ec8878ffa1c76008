// The C API has few accessors for metadata, so most of this goes by operand number.

#include "metadata.h"

#include <llvm-c/DebugInfo.h>

enum { FLAG_NAME = 1 };
enum { SUBPROGRAM_UNIT = 5 };
enum { UNIT_FILE };

ValueList named_metadata(LLVMModuleRef module, const char *name) {
  ValueList operands = {};
  const size_t count = LLVMGetNamedMetadataNumOperands(module, name);
  vector_reserve(&operands, count);
  if (count)
    LLVMGetNamedMetadataOperands(module, name, operands.items);
  operands.count = count;
  return operands;
}

const char *flag_name(LLVMValueRef flag) {
  unsigned length = 0;
  const char *name = LLVMGetMDString(LLVMGetOperand(flag, FLAG_NAME), &length);
  return copy_string(name, length);
}

uint64_t module_flag(LLVMModuleRef module, const char *name, uint64_t if_absent) {
  LLVMMetadataRef flag = LLVMGetModuleFlag(module, name, strlen(name));
  if (!flag || LLVMGetMetadataKind(flag) != LLVMConstantAsMetadataMetadataKind)
    return if_absent;
  LLVMValueRef value = LLVMGetOperand(LLVMMetadataAsValue(LLVMGetModuleContext(module), flag), 0);
  return LLVMIsAConstantInt(value) ? LLVMConstIntGetZExtValue(value) : if_absent;
}

LLVMCodeModel code_model_of(LLVMModuleRef module) {
  // The flag counts from the tiny model, as the C API's enumeration does from its third value on.
  const uint64_t flag = module_flag(module, "Code Model", UINT64_MAX);
  return flag <= LLVMCodeModelLarge - LLVMCodeModelTiny ? (LLVMCodeModel)(LLVMCodeModelTiny + flag)
                                                        : LLVMCodeModelSmall;
}

LLVMValueRef compile_unit_of(LLVMValueRef function) {
  LLVMMetadataRef subprogram = LLVMGetSubprogram(function);
  if (!subprogram)
    return nullptr;
  return LLVMGetOperand(LLVMMetadataAsValue(LLVMGetValueContext(function), subprogram),
                        SUBPROGRAM_UNIT);
}

ValueList elements_of(LLVMValueRef tuple) {
  ValueList elements = {};
  for (int i = 0; tuple && i < LLVMGetNumOperands(tuple); i++)
    vector_push(&elements, LLVMGetOperand(tuple, (unsigned)i));
  return elements;
}

LLVMMetadataRef tuple_of(ValueList elements) {
  VECTOR(LLVMMetadataRef) nodes = {};
  FOR_EACH (element, &elements)
    vector_push(&nodes, LLVMValueAsMetadata(*element));
  LLVMMetadataRef tuple = nodes.count ? LLVMMDNodeInContext2(LLVMGetValueContext(*elements.items),
                                                             nodes.items, nodes.count)
                                      : nullptr;
  vector_free(&nodes);
  return tuple;
}

// Named metadata cannot be deleted, so it holds the list by way of a node that can let go.
void put_hidden_list(LLVMModuleRef module, const char *name, ValueList nodes) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  LLVMMetadataRef list = tuple_of(nodes);
  LLVMAddNamedMetadataOperand(
      module, name, LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, &list, 1)));
}

ValueList take_hidden_list(LLVMModuleRef module, const char *name) {
  const ValueList holders = named_metadata(module, name);
  ValueList nodes = {};
  FOR_EACH (holder, &holders) {
    // The C API presents a holder that has let go as an empty tuple.
    if (!LLVMGetNumOperands(*holder))
      continue;
    ValueList elements = elements_of(LLVMGetOperand(*holder, 0));
    vector_append(&nodes, elements.items, elements.count);
    vector_free(&elements);
    LLVMReplaceMDNodeOperandWith(*holder, 0, nullptr);
  }
  return nodes;
}

ValueList debug_list(LLVMValueRef compile_unit, DebugList list) {
  return elements_of(LLVMGetOperand(compile_unit, list));
}

void set_debug_list(LLVMValueRef compile_unit, DebugList list, ValueList nodes) {
  LLVMReplaceMDNodeOperandWith(compile_unit, list, tuple_of(nodes));
}

void clear_debug_lists(LLVMValueRef compile_unit) {
  for (DebugList list = LIST_ENUMERATIONS; list <= LIST_MACROS; list++)
    set_debug_list(compile_unit, list, (ValueList){});
}

void drop_source_checksum(LLVMDIBuilderRef builder, LLVMValueRef compile_unit) {
  LLVMMetadataRef file = LLVMDIScopeGetFile(LLVMValueAsMetadata(compile_unit));
  unsigned name_length = 0, folder_length = 0;
  const char *name = LLVMDIFileGetFilename(file, &name_length);
  const char *folder = LLVMDIFileGetDirectory(file, &folder_length);
  LLVMReplaceMDNodeOperandWith(
      compile_unit, UNIT_FILE,
      LLVMDIBuilderCreateFile(builder, name, name_length, folder, folder_length));
}
