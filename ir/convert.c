// Turns an input that lacks a usable symbol table into bitcode that has one. LLVM writes the table
// whenever it knows the module's target and data layout.

#include "bitcode_file.h"
#include "llvm.h"
#include "memory_limit.h"
#include "tenon/support/files.h"
#include "workers.h"

#include <llvm-c/IRReader.h>

typedef struct {
  const InputFile *file;
  const char *text; // null for bitcode
  Settings settings;
} Conversion;

static LLVMModuleRef parse_text(LLVMContextRef context, const Conversion *conversion) {
  LLVMMemoryBufferRef text = LLVMCreateMemoryBufferWithMemoryRange(
      conversion->text, strlen(conversion->text), conversion->file->name, true);
  LLVMModuleRef module = nullptr;
  char *message = nullptr;
  LLVMContextSetDiscardValueNames(context, false);
  if (LLVMParseIRInContext2(context, text, &module, &message))
    worker_fail("invalid LLVM IR at %s", message);
  return module;
}

static void convert(void *argument, size_t) {
  const Conversion *conversion = argument;
  const InputFile *file = conversion->file;
  set_activity(file->name, "reading it; it may be damaged");
  set_memory_limit(file->bytes.size);
  LLVMContextRef context = create_context(&conversion->settings);
  LLVMModuleRef module =
      conversion->text ? parse_text(context, conversion) : open_module(context, file, LOAD_WHOLE);

  if (!*LLVMGetTarget(module))
    LLVMSetTarget(module, "aarch64-unknown-linux-gnu");
  const char *problem = foreign_triple_problem(LLVMGetTarget(module));
  if (problem)
    worker_fail("%s", problem);
  if (!*LLVMGetDataLayoutStr(module)) {
    const MachineChoice choice = {.triple = LLVMGetTarget(module), .features = ""};
    LLVMSetModuleDataLayout(
        module, LLVMCreateTargetDataLayout(create_machine(&conversion->settings, choice)));
  }
  verify_module(module);
  post_result(RESULT_DATA, bitcode_of(module));
}

const char *convert_to_bitcode(const InputFile *file, const Options *options, Bytes *bitcode) {
  Conversion conversion = {file,
                           is_bitcode(file->bytes) ? nullptr : decode_text(file->name, file->bytes),
                           read_settings(options)};
  const ResultList results = *run_workers(1, convert, &conversion);
  // The resolver puts the file's name before a problem, as the worker has.
  FOR_EACH (result, &results)
    if (result->kind == RESULT_ERROR) {
      const char *message = (const char *)result->bytes.data;
      return starts_with(message, file->name) ? message + strlen(file->name) + strlen(": ")
                                              : message;
    }
  print_messages(results);
  *bitcode = results_of_kind(results, RESULT_DATA).items[0];
  return nullptr;
}
