// Small edits to a module's globals. All of them work on lazily loaded modules too.

#include "globals.h"

#include <llvm-c/Comdat.h>

void *find_by_address(const Map *map, const void *address) {
  return map_find(map, (const void *)&address, sizeof address);
}

void **slot_by_address(Map *map, const void *address) {
  const void **key = NEW(const void *);
  *key = address;
  return map_slot(map, (const void *)key, sizeof address);
}

LLVMValueRef first_instruction(LLVMValueRef function) {
  LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function);
  return block ? LLVMGetFirstInstruction(block) : nullptr;
}

LLVMValueRef next_instruction(LLVMValueRef instruction) {
  LLVMValueRef next = LLVMGetNextInstruction(instruction);
  LLVMBasicBlockRef block =
      next ? nullptr : LLVMGetNextBasicBlock(LLVMGetInstructionParent(instruction));
  return block ? LLVMGetFirstInstruction(block) : next;
}

bool is_call(LLVMValueRef instruction) {
  const LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
  return opcode == LLVMCall || opcode == LLVMInvoke || opcode == LLVMCallBr;
}

bool is_element_address(LLVMValueRef value) {
  return LLVMIsAGetElementPtrInst(value) ||
         (LLVMIsAConstantExpr(value) && LLVMGetConstOpcode(value) == LLVMGetElementPtr);
}

ValueList list_globals(LLVMModuleRef module) {
  static const struct {
    LLVMValueRef (*first)(LLVMModuleRef module);
    LLVMValueRef (*next)(LLVMValueRef global);
  } lists[KIND_COUNT] = {
      {LLVMGetFirstFunction, LLVMGetNextFunction},
      {LLVMGetFirstGlobal, LLVMGetNextGlobal},
      {LLVMGetFirstGlobalAlias, LLVMGetNextGlobalAlias},
      {LLVMGetFirstGlobalIFunc, LLVMGetNextGlobalIFunc},
  };
  ValueList globals = {};
  for (size_t kind = 0; kind < KIND_COUNT; kind++)
    for (LLVMValueRef global = lists[kind].first(module); global; global = lists[kind].next(global))
      if (kind != KIND_FUNCTION || !starts_with(name_of(global), "llvm."))
        vector_push(&globals, global);
  return globals;
}

GlobalKind kind_of(LLVMValueRef global) {
  switch (LLVMGetValueKind(global)) {
  case LLVMFunctionValueKind:
    return KIND_FUNCTION;
  case LLVMGlobalVariableValueKind:
    return KIND_VARIABLE;
  case LLVMGlobalAliasValueKind:
    return KIND_ALIAS;
  default:
    return KIND_IFUNC;
  }
}

LLVMValueRef find_global(LLVMModuleRef module, const char *name) {
  const size_t length = strlen(name);
  LLVMValueRef global = LLVMGetNamedFunctionWithLength(module, name, length);
  global = global ? global : LLVMGetNamedGlobalWithLength(module, name, length);
  global = global ? global : LLVMGetNamedGlobalAlias(module, name, length);
  return global ? global : LLVMGetNamedGlobalIFunc(module, name, length);
}

const char *name_of(LLVMValueRef value) {
  size_t length = 0;
  const char *name = LLVMGetValueName2(value, &length);
  return length ? name : "";
}

const char *copy_name(LLVMValueRef value) {
  return copy_string(name_of(value), strlen(name_of(value)));
}

void set_name(LLVMValueRef value, const char *name) {
  LLVMSetValueName2(value, name, strlen(name));
}

void rename_declaration(LLVMValueRef declaration, const char *name) {
  LLVMValueRef duplicate = find_global(LLVMGetGlobalParent(declaration), name);
  if (duplicate)
    LLVMReplaceAllUsesWith(declaration, duplicate);
  else
    set_name(declaration, name);
}

const char *section_of(LLVMValueRef global) {
  const char *section = kind_of(global) <= KIND_VARIABLE ? LLVMGetSection(global) : nullptr;
  return section ? section : "";
}

unsigned get_attribute_kind(const char *name) {
  return LLVMGetEnumAttributeKindForName(name, strlen(name));
}

const char *get_string_attribute(LLVMValueRef function, const char *key) {
  LLVMAttributeRef attribute = LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                                                             key, (unsigned)strlen(key));
  unsigned length = 0;
  const char *value = attribute ? LLVMGetStringAttributeValue(attribute, &length) : nullptr;
  return attribute && !length ? "" : value;
}

void add_string_attribute(LLVMValueRef function, const char *key, const char *value) {
  LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                          LLVMCreateStringAttribute(LLVMGetValueContext(function), key,
                                                    (unsigned)strlen(key), value,
                                                    (unsigned)strlen(value)));
}

bool has_attribute(LLVMValueRef function, const char *name) {
  return LLVMGetEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                                     get_attribute_kind(name)) != nullptr;
}

LLVMAttributeRef create_attribute(LLVMContextRef context, const char *name) {
  return LLVMCreateEnumAttribute(context, get_attribute_kind(name), 0);
}

void add_attribute(LLVMValueRef function, const char *name) {
  LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                          create_attribute(LLVMGetValueContext(function), name));
}

void remove_attribute(LLVMValueRef function, const char *name) {
  LLVMRemoveEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex, get_attribute_kind(name));
}

LLVMMetadataRef attachment_of(LLVMValueRef global, const char *kind) {
  if (kind_of(global) > KIND_VARIABLE)
    return nullptr;
  size_t count = 0;
  LLVMValueMetadataEntry *entries = LLVMGlobalCopyAllMetadata(global, &count);
  const unsigned wanted =
      count ? LLVMGetMDKindIDInContext(LLVMGetValueContext(global), kind, (unsigned)strlen(kind))
            : 0;
  LLVMMetadataRef found = nullptr;
  for (unsigned i = 0; i < count && !found; i++)
    if (LLVMValueMetadataEntriesGetKind(entries, i) == wanted)
      found = LLVMValueMetadataEntriesGetMetadata(entries, i);
  LLVMDisposeValueMetadataEntries(entries);
  return found;
}

LLVMValueRef associate_of(LLVMValueRef global) {
  LLVMMetadataRef node = attachment_of(global, "associated");
  if (!node)
    return nullptr;
  // As a value, a node whose only operand is null has none.
  LLVMValueRef value = LLVMMetadataAsValue(LLVMGetValueContext(global), node);
  return LLVMGetNumOperands(value) ? LLVMGetOperand(value, 0) : nullptr;
}

bool is_zero_or_undefined(LLVMValueRef constant) {
  if (LLVMIsNull(constant) || LLVMIsUndef(constant))
    return true;
  if (!LLVMIsAConstantStruct(constant) && !LLVMIsAConstantArray(constant) &&
      !LLVMIsAConstantVector(constant))
    return false;
  for (int i = 0; i < LLVMGetNumOperands(constant); i++)
    if (!is_zero_or_undefined(LLVMGetOperand(constant, (unsigned)i)))
      return false;
  return true;
}

bool is_c_string(LLVMValueRef constant) {
  if (LLVMIsAConstantAggregateZero(constant)) {
    LLVMTypeRef byte = LLVMInt8TypeInContext(LLVMGetValueContext(constant));
    return LLVMTypeOf(constant) == LLVMArrayType2(byte, 1);
  }
  if (!LLVMIsAConstantDataArray(constant) || !LLVMIsConstantString(constant))
    return false;
  size_t size = 0;
  const char *characters = LLVMGetAsString(constant, &size);
  return strnlen(characters, size) + 1 == size;
}

bool is_mergeable_string(LLVMValueRef global) {
  return kind_of(global) == KIND_VARIABLE && is_local_linkage(LLVMGetLinkage(global)) &&
         LLVMIsGlobalConstant(global) && LLVMGetUnnamedAddress(global) == LLVMGlobalUnnamedAddr &&
         !*section_of(global) && !LLVMGetComdat(global) && !LLVMIsThreadLocal(global) &&
         is_c_string(LLVMGetInitializer(global));
}

// Running no passes on a function is the C API's only way to make LLVM read its body.
void read_bodies(LLVMModuleRef module, ValueList functions) {
  LLVMPassManagerRef nothing = LLVMCreateFunctionPassManagerForModule(module);
  FOR_EACH (function, &functions)
    LLVMRunFunctionPassManager(nothing, *function);
  LLVMDisposePassManager(nothing);
}

void leave_comdat(LLVMValueRef global) {
  if (kind_of(global) != KIND_ALIAS)
    LLVMSetComdat(global, nullptr);
}

// There is no setter, but hiding a global sets the flag and nothing clears it.
void set_dso_local(LLVMValueRef global) {
  const LLVMLinkage linkage = LLVMGetLinkage(global);
  if (is_local_linkage(linkage))
    return;
  const LLVMVisibility visibility = LLVMGetVisibility(global);
  if (linkage == LLVMExternalWeakLinkage)
    LLVMSetLinkage(global, LLVMExternalLinkage);
  LLVMSetVisibility(global, LLVMHiddenVisibility);
  LLVMSetVisibility(global, visibility);
  LLVMSetLinkage(global, linkage);
}

void promote(LLVMValueRef global) {
  LLVMSetLinkage(global, LLVMExternalLinkage);
  LLVMSetVisibility(global, LLVMHiddenVisibility);
}

LLVMValueRef replace_with_declaration(LLVMValueRef global) {
  LLVMModuleRef module = LLVMGetGlobalParent(global);
  LLVMTypeRef type = LLVMGlobalGetValueType(global);
  const char *name = copy_name(global);
  set_name(global, "");
  LLVMValueRef object = global;
  while (!LLVMIsAGlobalObject(object) && LLVMGetNumOperands(object) > 0)
    object = LLVMGetOperand(object, 0);
  LLVMValueRef declaration = nullptr;
  if (LLVMGetTypeKind(type) == LLVMFunctionTypeKind) {
    declaration = LLVMAddFunction(module, name, type);
    // A call whose convention differs from its callee's is undefined, and gets deleted.
    if (LLVMIsAFunction(object))
      LLVMSetFunctionCallConv(declaration, LLVMGetFunctionCallConv(object));
  } else {
    declaration = LLVMAddGlobalInAddressSpace(module, type, name,
                                              LLVMGetPointerAddressSpace(LLVMTypeOf(global)));
    if (LLVMIsAGlobalVariable(object))
      LLVMSetThreadLocalMode(declaration, LLVMGetThreadLocalMode(object));
  }
  LLVMSetVisibility(declaration, LLVMGetVisibility(global));
  LLVMSetUnnamedAddress(declaration, LLVMGetUnnamedAddress(global));
  LLVMReplaceAllUsesWith(global, declaration);
  LLVMSetLinkage(global, LLVMPrivateLinkage);
  leave_comdat(global);
  return declaration;
}

LLVMValueRef drop_definition(LLVMValueRef global) {
  if (kind_of(global) != KIND_VARIABLE)
    return replace_with_declaration(global);
  LLVMSetInitializer(global, nullptr);
  LLVMSetLinkage(global, LLVMExternalLinkage);
  LLVMGlobalClearMetadata(global);
  leave_comdat(global);
  return global;
}

ValueList read_list(LLVMModuleRef module, const char *name) {
  ValueList elements = {};
  LLVMValueRef list = LLVMGetNamedGlobal(module, name);
  LLVMValueRef array = list ? LLVMGetInitializer(list) : nullptr;
  for (int i = 0; array && i < LLVMGetNumOperands(array); i++)
    vector_push(&elements, LLVMGetOperand(array, (unsigned)i));
  return elements;
}

ValueList take_list(LLVMModuleRef module, const char *name) {
  const ValueList elements = read_list(module, name);
  LLVMValueRef list = LLVMGetNamedGlobal(module, name);
  if (list)
    LLVMDeleteGlobal(list);
  return elements;
}

void extend_list(LLVMModuleRef module, const char *name, ValueList elements) {
  if (!elements.count)
    return;
  ValueList all = take_list(module, name);
  vector_append(&all, elements.items, elements.count);
  LLVMValueRef array = LLVMConstArray2(LLVMTypeOf(all.items[0]), all.items, all.count);
  LLVMValueRef list = LLVMAddGlobal(module, LLVMTypeOf(array), name);
  LLVMSetInitializer(list, array);
  LLVMSetLinkage(list, LLVMAppendingLinkage);
  if (LLVMIsAGlobalValue(all.items[0]))
    LLVMSetSection(list, "llvm.metadata");
  vector_free(&all);
}

void normalize_used_lists(LLVMModuleRef module) {
  static const char *const names[] = {"llvm.used", "llvm.compiler.used"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    LLVMValueRef list = LLVMGetNamedGlobal(module, names[i]);
    if (list)
      LLVMSetSection(list, "llvm.metadata");
  }
}
