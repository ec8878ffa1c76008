// Edits to a module's globals that the C API does not offer in one call.
#pragma once

#include "bitstream.h"
#include "tenon/support/map.h"

typedef VECTOR(LLVMValueRef) ValueList;

// A Map whose keys are addresses.
void **slot_by_address(Map *map, const void *address);
void *find_by_address(const Map *map, const void *address);

LLVMValueRef first_instruction(LLVMValueRef function);
// In this block or the next.
LLVMValueRef next_instruction(LLVMValueRef instruction);
// call, invoke or callbr.
bool is_call(LLVMValueRef instruction);
// getelementptr, as an instruction or a constant.
bool is_element_address(LLVMValueRef value);

#define FOR_EACH_FUNCTION(function, module)                                                        \
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function;                             \
       function = LLVMGetNextFunction(function))

#define FOR_EACH_VARIABLE(variable, module)                                                        \
  for (LLVMValueRef variable = LLVMGetFirstGlobal(module); variable;                               \
       variable = LLVMGetNextGlobal(variable))

#define FOR_EACH_INSTRUCTION(instruction, function)                                                \
  for (LLVMValueRef instruction = first_instruction(function); instruction;                        \
       instruction = next_instruction(instruction))

// Functions, variables, aliases and ifuncs, in that order. Intrinsics are left out, because loading
// old bitcode lazily or whole gives different ones.
ValueList list_globals(LLVMModuleRef module);
GlobalKind kind_of(LLVMValueRef global);
LLVMValueRef find_global(LLVMModuleRef module, const char *name);

// Valid until the value is renamed or deleted.
const char *name_of(LLVMValueRef value);
const char *copy_name(LLVMValueRef value);
void set_name(LLVMValueRef value, const char *name);
// If another global has the name, that takes over the declaration's uses.
void rename_declaration(LLVMValueRef declaration, const char *name);
// "" if it has no explicit section.
const char *section_of(LLVMValueRef global);
unsigned get_attribute_kind(const char *name);
// null if the function lacks it.
const char *get_string_attribute(LLVMValueRef function, const char *key);
void add_string_attribute(LLVMValueRef function, const char *key, const char *value);
bool has_attribute(LLVMValueRef function, const char *name);
LLVMAttributeRef create_attribute(LLVMContextRef context, const char *name);
void add_attribute(LLVMValueRef function, const char *name);
void remove_attribute(LLVMValueRef function, const char *name);
// null if the global has no such attachment.
LLVMMetadataRef attachment_of(LLVMValueRef global, const char *kind);
// What !associated names. Null without one, or if the optimiser has deleted it.
LLVMValueRef associate_of(LLVMValueRef global);

static inline bool is_local_linkage(LLVMLinkage linkage) {
  return linkage == LLVMInternalLinkage || linkage == LLVMPrivateLinkage;
}

static inline bool is_odr_linkage(LLVMLinkage linkage) {
  return linkage == LLVMLinkOnceODRLinkage || linkage == LLVMWeakODRLinkage;
}

// The linkage that means the same but keeps an unreferenced definition.
static inline LLVMLinkage kept_linkage(LLVMLinkage linkage) {
  return linkage == LLVMLinkOnceODRLinkage   ? LLVMWeakODRLinkage
         : linkage == LLVMLinkOnceAnyLinkage ? LLVMWeakAnyLinkage
                                             : linkage;
}

// Whether the constant needs no bytes in the file.
bool is_zero_or_undefined(LLVMValueRef constant);
// A constant whose only zero byte is its last.
bool is_c_string(LLVMValueRef constant);
// A static C string whose address does not matter, such as a literal.
bool is_mergeable_string(LLVMValueRef global);

// Of a lazily loaded module.
void read_bodies(LLVMModuleRef module, ValueList functions);

void leave_comdat(LLVMValueRef global);
// Tells LLVM that the symbol will be defined in the output itself.
void set_dso_local(LLVMValueRef global);
// Makes a static visible to the other objects of this link.
void promote(LLVMValueRef global);

// Gives the name and every use to a new declaration, which it returns. The old global is left
// private and nameless.
LLVMValueRef replace_with_declaration(LLVMValueRef global);
// Leaves a declaration in place of a definition, and returns it. Lazy bodies are never read.
LLVMValueRef drop_definition(LLVMValueRef global);

// The elements of an array such as llvm.used.
ValueList read_list(LLVMModuleRef module, const char *name);
// Likewise, and deletes the array.
ValueList take_list(LLVMModuleRef module, const char *name);
// Adds to such an array, or makes it.
void extend_list(LLVMModuleRef module, const char *name, ValueList elements);
// LLVM links two llvm.used arrays only if they have the same section, which is optional.
void normalize_used_lists(LLVMModuleRef module);
