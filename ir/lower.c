// The last stage: the late passes and the code generator, on a piece or on a whole small unit.

#include "cut.h"
#include "debug_scopes.h"
#include "debug_structs.h"
#include "llvm.h"
#include "llvm_setters.h"
#include "machine.h"
#include "optimize.h"
#include "sections.h"
#include "split_dwarf.h"
#include "tenon/support/timing.h"

// The outliner needs the machine code of all functions at once. Without it each function is written
// and freed while it is still in the processor's cache. Unless asked, it touches only -Oz code.
static void drop_idle_outliner(const Settings *settings, LLVMModuleRef module) {
  FOR_EACH (option, &settings->llvm_options)
    if (strstr(*option, "outliner"))
      return;
  FOR_EACH_FUNCTION (function, module)
    if (!LLVMIsDeclaration(function) && has_attribute(function, "minsize"))
      return;
  set_llvm_option("-enable-machine-outliner=never");
}

// A pinned partition has the sections that it has without LTO, which its assembly may rely on.
static void set_section_options(const Lto *lto, const Module *pinned,
                                LLVMTargetMachineRef machine) {
  const SplitNames options = lto->settings.split_names;
  const bool splits_all = uses_marks(lto) && !pinned;
  const bool leaves_section = pinned && pinned->summary.traits.leaves_section;
  llvm_set_function_sections(machine,
                             splits_all || (options.functions == SPLIT_ENABLED && !leaves_section));
  llvm_set_data_sections(machine, splits_all || options.data == SPLIT_ENABLED);
  llvm_set_unique_section_names(machine, true);
}

Bytes lower_module(const Lto *lto, const Unit *unit, LLVMModuleRef module, const Module *pinned,
                   const char *features) {
  LLVMTargetMachineRef machine = create_unit_machine(lto, unit, features);
  TIMED("Optimise a piece", optimize_piece(lto, unit, module, machine));

  describe_inlined_scopes(lto, module);
  TIMED("Merge debug types", merge_debug_structures(module));

  finalize_sections(module, uses_marks(lto) && !pinned);
  set_section_options(lto, pinned, machine);
  llvm_set_emit_addrsig(machine, lto->settings.options->icf != ICF_NONE);
  drop_idle_outliner(&lto->settings, module);
  configure_split_dwarf(&lto->settings, module, machine);
  Bytes object = {};
  TIMED("Generate code", object = generate_code(lto, module, machine));
  return object;
}
