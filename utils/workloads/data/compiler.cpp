// The large workload of utils/bench: `clang -cc1`, made from Debian's static libraries.

#include "clang/Frontend/CompilerInstance.h"
#include "clang/Frontend/CompilerInvocation.h"
#include "clang/FrontendTool/Utils.h"
#include "llvm/Support/TargetSelect.h"

int main(int count, const char **arguments) {
  llvm::InitializeAllTargets();
  llvm::InitializeAllTargetMCs();
  llvm::InitializeAllAsmPrinters();
  llvm::InitializeAllAsmParsers();

  clang::CompilerInstance compiler;
  compiler.createVirtualFileSystem();
  compiler.createDiagnostics();
  if (!clang::CompilerInvocation::CreateFromArgs(
          compiler.getInvocation(), {arguments + 1, arguments + count}, compiler.getDiagnostics()))
    return 1;
  return clang::ExecuteCompilerInvocation(&compiler) ? 0 : 1;
}
