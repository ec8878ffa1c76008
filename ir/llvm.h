// Starting LLVM, loading modules and running passes. Only workers may call these; a failure ends
// the worker with an error.
#pragma once

#include "settings.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>

// Registers the target and the options. Only for a worker that creates no context.
void initialize_llvm();
// The first call in a process starts LLVM.
LLVMContextRef create_context(const Settings *settings);

// Sets one of LLVM's own options, for the rest of this process.
void set_llvm_option(const char *option);

// A lazy module reads a function's body only when it is linked or materialised.
typedef enum { LOAD_WHOLE, LOAD_LAZILY } Loading;

LLVMModuleRef open_bitcode(LLVMContextRef context, Bytes bytes, Loading loading);
// A file that holds several modules comes back as one.
LLVMModuleRef open_module(LLVMContextRef context, const InputFile *file, Loading loading);
// Destroys `source`.
void link_modules(LLVMModuleRef destination, LLVMModuleRef source);
// Returns whether it had to strip invalid debug information. Any other fault is an error.
bool verify_module(LLVMModuleRef module);
Bytes bitcode_of(LLVMModuleRef module);

typedef struct {
  const char *triple, *features;
  LLVMRelocMode relocation;
  LLVMCodeModel code_model;
} MachineChoice;

LLVMTargetMachineRef create_machine(const Settings *settings, MachineChoice choice);
// `machine` may be null for passes that only tidy up.
void run_passes(LLVMModuleRef module, const char *pipeline, LLVMTargetMachineRef machine);
