// Within one unit LLVM's GlobalOpt turns a variable that is never written into a constant. Across
// units the summaries show the same: no code outside LTO can name the variable, and no module does
// anything with its address but load from it.

#include "read_only.h"

static bool is_only_loaded(LLVMValueRef pointer) {
  for (LLVMUseRef use = LLVMGetFirstUse(pointer); use; use = LLVMGetNextUse(use)) {
    LLVMValueRef user = LLVMGetUser(use);
    if (is_element_address(user) ? !is_only_loaded(user)
                                 : !LLVMIsALoadInst(user) || LLVMGetVolatile(user))
      return false;
  }
  return true;
}

bool is_only_read(LLVMValueRef variable) {
  return !LLVMIsThreadLocal(variable) && !LLVMIsExternallyInitialized(variable) &&
         is_only_loaded(variable);
}

void find_read_only_variables(const Lto *lto) {
  if (lto->units.count == 1)
    return;
  FOR_EACH (module, &lto->modules)
    FOR_EACH_GLOBAL (id, *module) {
      const GlobalSummary *global = summary_of(id);
      if (global->is_importable && global->is_only_read && !global->is_constant)
        decision_of(id)->is_read_only = decision_of(id)->fate == FATE_INTERNALIZED &&
                                        !is_root(lto, id) && !must_keep_storage(id);
    }
  FOR_EACH (module, &lto->modules)
    FOR_EACH_GLOBAL (id, *module) {
      if (!summary_of(id)->symbol || summary_of(id)->is_only_read)
        continue;
      const GlobalId definition = resolve_global(lto, id);
      if (definition.module)
        decision_of(definition)->is_read_only = false;
    }
}
