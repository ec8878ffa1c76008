// What a bitcode file says about its own functions and variables, for messages and --explain.
// The symbol table that the link reads has no source lines, and does not say who refers to what.
#pragma once

#include "tenon/symbols.h"

// For a declaration, the line is that of its first use.
typedef struct {
  const char *source_file; // null without debug information
  unsigned line;
  bool is_zero; // a variable that starts as zeros
} IrGlobal;

// Zeros if the file has no such global or cannot be read. The first call for a file loads the
// module in a child process, so this is not for links that go well.
IrGlobal ir_inspect(const InputFile *file, const char *name);
// The names of its statics. This too loads the module, unless LTO has.
StringList ir_statics(const InputFile *file);
// The file that was compiled, as the compiler was given it.
const char *ir_source_name(const InputFile *file);

// The rest is known only of the files that LTO has taken.

typedef struct {
  const InputFile *file; // null for none
  const char *name;
} IrName;

bool ir_is_static(IrName global);
// The globals that a function names. Empty for anything else, as only functions are inlined.
StringList ir_references(IrName function);
// The type of a function, such as "i32 (ptr)", under --warn-type-mismatch.
const char *ir_signature(const InputFile *file, uint32_t index);
// Whether LTO reached the definition from what it had to keep. The others were never compiled.
bool ir_was_reached(IrName definition);
// Under --explain and --why-live: through which definition. None for one that it had to keep.
IrName ir_reached_from(IrName definition);
// Why it had to keep a definition that it reached through no other, as a clause.
const char *ir_root_reason(IrName definition);
