// No pointer can refer to a local variable whose address is never taken. LLVM's GlobalsAA knows
// that, and it is what lets a loop over such a variable be vectorized. A variable that two
// partitions use is a hidden global in both, about which LLVM assumes nothing.
//
// So the variable is local for the duration of the passes on functions. That is sound because those
// never fold a load from a mutable variable, and because GlobalsAA assumes that a call to another
// partition may access every variable that the callee's attributes allow.

#include "unescaped_variables.h"
#include "llvm.h"

static const char metadata_kind[] = "tenon.unescaped";

static bool is_only_dereferenced(LLVMValueRef pointer) {
  for (LLVMUseRef use = LLVMGetFirstUse(pointer); use; use = LLVMGetNextUse(use)) {
    LLVMValueRef user = LLVMGetUser(use);
    const bool is_access = LLVMIsALoadInst(user) || LLVMIsAMemIntrinsic(user) ||
                           (LLVMIsAStoreInst(user) && LLVMGetOperand(user, 0) != pointer);
    if (is_element_address(user)
            ? !is_only_dereferenced(user)
            : !is_access || (!LLVMIsAMemIntrinsic(user) && LLVMGetVolatile(user)))
      return false;
  }
  return true;
}

bool is_unescaped_variable(LLVMValueRef global) {
  return kind_of(global) == KIND_VARIABLE && is_local_linkage(LLVMGetLinkage(global)) &&
         !LLVMIsGlobalConstant(global) && LLVMGetAlignment(global) && is_only_dereferenced(global);
}

static unsigned get_metadata_kind(LLVMValueRef variable) {
  return LLVMGetMDKindIDInContext(LLVMGetValueContext(variable), metadata_kind,
                                  strlen(metadata_kind));
}

void mark_unescaped_variable(LLVMValueRef variable) {
  LLVMGlobalSetMetadata(variable, get_metadata_kind(variable),
                        LLVMMDNodeInContext2(LLVMGetValueContext(variable), nullptr, 0));
}

void run_passes_with_unescaped_variables(LLVMModuleRef module, const char *pipeline,
                                         LLVMTargetMachineRef machine) {
  typedef struct {
    LLVMValueRef variable, initializer;
    const char *section;
  } SavedVariable;
  VECTOR(SavedVariable) saved = {};
  FOR_EACH_VARIABLE (variable, module) {
    if (!attachment_of(variable, metadata_kind))
      continue;
    LLVMValueRef initializer = LLVMGetInitializer(variable);
    vector_push(&saved,
                (SavedVariable){variable, initializer, format_string("%s", section_of(variable))});
    // From a null initializer GlobalsAA would infer that it sees every pointer stored there.
    if (!initializer || LLVMIsNull(initializer))
      LLVMSetInitializer(variable, LLVMGetUndef(LLVMGlobalGetValueType(variable)));
    // Passes raise the alignment of a definition unless it has an explicit section.
    if (!initializer)
      LLVMSetSection(variable, "in another partition");
    LLVMSetLinkage(variable, LLVMInternalLinkage);
  }
  run_passes(module, pipeline, machine);
  FOR_EACH (entry, &saved) {
    LLVMSetInitializer(entry->variable, entry->initializer);
    LLVMSetSection(entry->variable, entry->section);
    promote(entry->variable);
  }
  vector_free(&saved);
}
