// The resolver's part in GCC's LTO.
#pragma once

#include "tenon/resolver.h"

// Adds the references that leave `objects`, without their definitions, and appends the referenced
// symbols to `references`. Call resolver_settle afterwards.
void resolver_add_gcc_references(Resolver *resolver, InputFileList objects, SymbolList *references);

// Loads the final objects in place of every FILE_GCC_IR.
void resolver_replace_gcc_ir(Resolver *resolver, InputFileList objects);
