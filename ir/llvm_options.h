// Options that are forwarded to LLVM's own parser: -mllvm OPTION and -plugin-opt=-OPTION.
#pragma once

#include "settings.h"

#include <llvm-c/Types.h>

// `argument` is the linker option that `option` came from, for error messages.
void add_llvm_option(Settings *settings, const char *option, const char *argument);
// Reports each option that LLVM does not register or whose value it rejects. Starts a worker if
// there are options.
void check_llvm_options(const Settings *settings);
// Adds the options, and the contents of the files that they name, to a cache key.
void hash_llvm_options(const Settings *settings, Key *key);
// The option as LLVM must see it, which differs if it names a file in a --reproduce archive.
const char *resolve_llvm_option(const Settings *settings, const char *option);
// For a worker, before it optimizes `module`. Applies the options that stand for changes to the IR.
void apply_ir_options(const Settings *settings, LLVMModuleRef module);
