// Decides whether a fragment of inline assembly means the same in any object.
#pragma once

#include "assembly_names.h"
#include "plan.h"

typedef struct {
  AssemblyScan scan;
  // It changes what other assembly of its file sees, or has content that must exist exactly once.
  bool has_state;
  // It may depend on any other fragment of its file.
  bool reads_unknown_state;
  bool has_sections, has_global_symbols;
  bool has_operand_alias; // as in ".set name, %c0", whose operand may be any global
} InlineFragment;

InlineFragment analyze_inline_assembly(LLVMValueRef assembly);

// Gives each section that the function's inline assembly enters a name with the function's mark.
void mark_inline_sections(LLVMValueRef function, const Module *owner, const GlobalSummary *global);

// ".Lname" and numeric labels, which cannot refer to a symbol of another file.
bool is_temporary_name(AssemblyName name);
