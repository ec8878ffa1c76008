// Configures LLVM's code generator for a file, and runs it.

#include "machine.h"
#include "llvm.h"
#include "llvm_setters.h"
#include "workers.h"

LLVMTargetMachineRef create_module_machine(const Lto *lto, const Module *module,
                                           const char *features) {
  LLVMTargetMachineRef machine = create_machine(
      &lto->settings, (MachineChoice){module->file->bitcode->triple, features,
                                      module->is_pic ? LLVMRelocPIC : LLVMRelocStatic,
                                      module->summary.traits.code_model});
  llvm_set_use_init_array(machine, true);
  return machine;
}

Bytes generate_code(const Lto *lto, LLVMModuleRef module, LLVMTargetMachineRef machine) {
  // An object names its source file, and this one has none.
  LLVMSetSourceFileName(module, "", 0);
  char *message = nullptr;
  LLVMMemoryBufferRef buffer = nullptr;
  const LLVMCodeGenFileType type =
      lto->settings.options->lto.emit == EMIT_ASSEMBLY ? LLVMAssemblyFile : LLVMObjectFile;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine, module, type, &message, &buffer))
    worker_fail("%s", message);
  stop_on_posted_errors();
  return (Bytes){(const uint8_t *)LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)};
}
