// Module flags, and the lists that hang on a module's debug information.
#pragma once

#include "globals.h"

#include <llvm-c/TargetMachine.h>

ValueList named_metadata(LLVMModuleRef module, const char *name);

// The tuple may be null.
ValueList elements_of(LLVMValueRef tuple);
// null if there are no elements.
LLVMMetadataRef tuple_of(ValueList elements);

// `flag` is an element of llvm.module.flags.
const char *flag_name(LLVMValueRef flag);
// An integer among the module's flags.
uint64_t module_flag(LLVMModuleRef module, const char *name, uint64_t if_absent);
LLVMCodeModel code_model_of(LLVMModuleRef module);

// Carries nodes, of which there must be some, to whoever loads the module's bitcode.
void put_hidden_list(LLVMModuleRef module, const char *name, ValueList nodes);
// Removes and concatenates all lists of that name.
ValueList take_hidden_list(LLVMModuleRef module, const char *name);

// The operands of a compile unit. Every object that has the unit describes all that they list.
typedef enum {
  LIST_ENUMERATIONS = 4,
  LIST_TYPES,
  LIST_VARIABLES,
  LIST_IMPORTS,
  LIST_MACROS
} DebugList;

// null if the function has no debug information.
LLVMValueRef compile_unit_of(LLVMValueRef function);
ValueList debug_list(LLVMValueRef compile_unit, DebugList list);
void set_debug_list(LLVMValueRef compile_unit, DebugList list, ValueList nodes);
void clear_debug_lists(LLVMValueRef compile_unit);
// A checksum changes with every edit to the source file, and with it each cache key that covers it.
void drop_source_checksum(LLVMDIBuilderRef builder, LLVMValueRef compile_unit);
