// The calls into LLVM that every stage shares, with their error handling.

#include "llvm.h"
#include "bitcode_file.h"
#include "globals.h"
#include "llvm_options.h"
#include "llvm_setters.h"
#include "remarks.h"
#include "tenon/support/files.h"
#include "vector_library.h"
#include "workers.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/DebugInfo.h>
#include <llvm-c/ErrorHandling.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Support.h>
#include <llvm-c/Transforms/PassBuilder.h>

static const Settings *worker_settings; // null until LLVM is started

static void handle_fatal_error(const char *reason) { worker_fail("%s", reason); }

// Some calls report success after an error, so callers must also use stop_on_posted_errors.
static void handle_diagnostic(LLVMDiagnosticInfoRef diagnostic, void *) {
  const LLVMDiagnosticSeverity severity = LLVMGetDiagInfoSeverity(diagnostic);
  if (severity == LLVMDSError || severity == LLVMDSWarning)
    post_message(severity == LLVMDSError ? RESULT_ERROR : RESULT_WARNING, "%s",
                 LLVMGetDiagInfoDescription(diagnostic));
  else if (severity == LLVMDSRemark && worker_settings->remarks.prints)
    post_result(RESULT_REMARK, text_bytes(LLVMGetDiagInfoDescription(diagnostic)));
}

void initialize_llvm() {
  LLVMInstallFatalErrorHandler(handle_fatal_error);
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
  LLVMInitializeAArch64AsmParser();
  llvm_register_codegen_options();
}

static void start_llvm(const Settings *settings) {
  worker_settings = settings;
  initialize_llvm();
  // The first option stops LLVM from verifying a module each time that it loads one. The second
  // lets it find the profiles of functions that LTO has internalised.
  static const char *const own[] = {"ld.tenon", "-disable-auto-upgrade-debug-info", "-icp-lto"};
  StringList arguments = {};
  vector_append(&arguments, own, COUNT_OF(own));
  // LLVM's default depends on the triple, but symbols are resolved by what the option says.
  vector_push(&arguments, settings->emulates_tls ? "-emulated-tls=1" : "-emulated-tls=0");
  // Outside LLVM's own pipelines, the inliner does not know the level.
  static const char *const for_level_3[] = {"-inlinedefault-threshold=250",
                                            "-locally-hot-callsite-threshold=525"};
  if (settings->level == 3)
    vector_append(&arguments, for_level_3, COUNT_OF(for_level_3));
  FOR_EACH (option, &settings->llvm_options)
    vector_push(&arguments, resolve_llvm_option(settings, *option));
  if (settings->sample_profile)
    vector_push(&arguments, format_string("-sample-profile-file=%s",
                                          resolve_input_path(settings->sample_profile)));
  LLVMParseCommandLineOptions((int)arguments.count, arguments.items, nullptr);
  vector_free(&arguments);
}

void set_llvm_option(const char *option) {
  LLVMParseCommandLineOptions(2, (const char *[]){"ld.tenon", option}, nullptr);
}

LLVMContextRef create_context(const Settings *settings) {
  if (!worker_settings)
    start_llvm(settings);
  LLVMContextRef context = LLVMContextCreate();
  LLVMContextSetDiagnosticHandler(context, handle_diagnostic, nullptr);
  llvm_enable_diagnostic_filters(context);
  LLVMContextSetDiscardValueNames(context, settings->options->lto.emit == EMIT_NOTHING);
  // Bitcode lists the kinds that its context knows, so the first use of one would change every key.
  static const char *const kinds[] = {"srcloc", "heapallocsite"};
  for (size_t i = 0; i < COUNT_OF(kinds); i++)
    LLVMGetMDKindIDInContext(context, kinds[i], (unsigned)strlen(kinds[i]));
  return context;
}

LLVMModuleRef open_bitcode(LLVMContextRef context, Bytes bytes, Loading loading) {
  LLVMMemoryBufferRef buffer =
      LLVMCreateMemoryBufferWithMemoryRange((const char *)bytes.data, bytes.size, "", false);
  LLVMModuleRef module = nullptr;
  const bool has_failed = loading == LOAD_LAZILY
                              ? LLVMGetBitcodeModuleInContext2(context, buffer, &module)
                              : LLVMParseBitcodeInContext2(context, buffer, &module);
  stop_on_posted_errors();
  if (has_failed)
    worker_fail("LLVM cannot read the bitcode");
  return module;
}

void link_modules(LLVMModuleRef destination, LLVMModuleRef source) {
  const bool has_failed = LLVMLinkModules2(destination, source);
  stop_on_posted_errors();
  if (has_failed)
    worker_fail("LLVM cannot merge the modules");
}

// LLVM opens only files of one module, so this makes such a file.
static Bytes single_module(const BitcodeFile *bitcode, const ModuleLayout *module) {
  ByteBuffer file = {};
  vector_append(&file, bitcode->bytes.data, BITCODE_MAGIC_SIZE);
  vector_append(&file, module->blocks.data, module->blocks.size);
  vector_append(&file, module->string_block.data, module->string_block.size);
  return VECTOR_BYTES(file);
}

// Linking drops the linkonce definitions that nothing refers to yet, but other files may need them.
static void link_keeping_everything(LLVMModuleRef destination, LLVMModuleRef source) {
  typedef struct {
    const char *name;
    LLVMLinkage linkage;
  } Weakened;
  VECTOR(Weakened) weakened = {};
  const ValueList globals = list_globals(source);
  FOR_EACH (global, &globals) {
    const LLVMLinkage linkage = LLVMGetLinkage(*global);
    if (linkage == kept_linkage(linkage))
      continue;
    vector_push(&weakened, (Weakened){copy_name(*global), linkage});
    LLVMSetLinkage(*global, kept_linkage(linkage));
  }
  link_modules(destination, source);
  FOR_EACH (entry, &weakened)
    LLVMSetLinkage(find_global(destination, entry->name), entry->linkage);
  vector_free(&weakened);
}

// "\1name" and "name" are two globals to LLVM but one symbol in ELF, so a declaration of either
// gives way to the other.
static void join_spellings(LLVMModuleRef module) {
  ValueList globals = list_globals(module), escaped = {};
  FOR_EACH (global, &globals)
    if (*name_of(*global) == '\1' && name_of(*global)[1] != '\1')
      vector_push(&escaped, *global);
  FOR_EACH (global, &escaped) {
    LLVMValueRef pair[] = {*global, find_global(module, name_of(*global) + 1)};
    if (!pair[1])
      continue;
    // A body that is only for inlining may call the real one by the other spelling.
    for (size_t i = 0; i < COUNT_OF(pair); i++)
      if (LLVMGetLinkage(pair[i]) == LLVMAvailableExternallyLinkage)
        pair[i] = drop_definition(pair[i]);
    const bool is_first_kept =
        !LLVMIsDeclaration(pair[0]) || LLVMGetLinkage(pair[1]) == LLVMExternalWeakLinkage;
    LLVMValueRef dropped = pair[is_first_kept];
    if (!LLVMIsDeclaration(dropped))
      worker_fail("%s is defined twice", name_of(pair[1]));
    LLVMReplaceAllUsesWith(dropped, pair[!is_first_kept]);
    (kind_of(dropped) == KIND_FUNCTION ? LLVMDeleteFunction : LLVMDeleteGlobal)(dropped);
  }
  vector_free(&globals);
  vector_free(&escaped);
}

static LLVMModuleRef open_parts(LLVMContextRef context, const InputFile *file, Loading loading) {
  const BitcodeFile *bitcode = file->bitcode;
  const BitcodeLayout *layout = &bitcode->layout;
  if (layout->modules.count == 1)
    return open_bitcode(context, bitcode->bytes, loading);
  LLVMModuleRef whole = nullptr;
  FOR_EACH (part, &layout->modules) {
    LLVMModuleRef module = open_bitcode(context, single_module(bitcode, part), LOAD_WHOLE);
    normalize_used_lists(module);
    if (whole)
      link_keeping_everything(whole, module);
    else
      whole = module;
  }
  return whole;
}

LLVMModuleRef open_module(LLVMContextRef context, const InputFile *file, Loading loading) {
  LLVMModuleRef module = open_parts(context, file, loading);
  if (file->bitcode->has_escaped_names)
    join_spellings(module);
  return module;
}

bool verify_module(LLVMModuleRef module) {
  bool is_stripped = LLVMGetModuleDebugMetadataVersion(module) != LLVMDebugMetadataVersion() &&
                     LLVMStripModuleDebugInfo(module);
  char *message = nullptr;
  if (LLVMVerifyModule(module, LLVMReturnStatusAction, &message)) {
    is_stripped = LLVMStripModuleDebugInfo(module);
    if (!is_stripped || LLVMVerifyModule(module, LLVMReturnStatusAction, &message))
      worker_fail("invalid LLVM IR: %s", message);
  }
  if (is_stripped)
    post_message(RESULT_WARNING, "ignoring its debug information, which is invalid");
  return is_stripped;
}

Bytes bitcode_of(LLVMModuleRef module) {
  LLVMMemoryBufferRef buffer = LLVMWriteBitcodeToMemoryBuffer(module);
  return (Bytes){(const uint8_t *)LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)};
}

LLVMTargetMachineRef create_machine(const Settings *settings, MachineChoice choice) {
  LLVMTargetRef target = nullptr;
  char *message = nullptr;
  if (LLVMGetTargetFromTriple(choice.triple, &target, &message))
    worker_fail("%s", message);
  if (settings->relocation_model)
    choice.relocation =
        strings_equal(settings->relocation_model, "pic") ? LLVMRelocPIC : LLVMRelocStatic;
  if (settings->code_model)
    choice.code_model = strings_equal(settings->code_model, "tiny")    ? LLVMCodeModelTiny
                        : strings_equal(settings->code_model, "large") ? LLVMCodeModelLarge
                                                                       : LLVMCodeModelSmall;
  const char *comma = *choice.features && *settings->features ? "," : "";
  LLVMTargetMachineRef machine = LLVMCreateTargetMachine(
      target, choice.triple, settings->cpu,
      format_string("%s%s%s", choice.features, comma, settings->features),
      (LLVMCodeGenOptLevel)settings->codegen_level, choice.relocation, choice.code_model);
  llvm_set_target_options_from_command_line(machine);
  return machine;
}

static bool is_only_called(LLVMValueRef function) {
  for (LLVMUseRef use = LLVMGetFirstUse(function); use; use = LLVMGetNextUse(use))
    if (!LLVMIsACallInst(LLVMGetUser(use)) || LLVMGetCalledValue(LLVMGetUser(use)) != function)
      return false;
  return true;
}

// LLVM replaces an ifunc whose resolver is constant by its target, while code outside the module
// still takes the address of its PLT entry. It leaves a weak one alone.
static ValueList weaken_shared_ifuncs(LLVMModuleRef module) {
  ValueList weakened = {};
  for (LLVMValueRef ifunc = LLVMGetFirstGlobalIFunc(module); ifunc;
       ifunc = LLVMGetNextGlobalIFunc(ifunc)) {
    if (LLVMGetLinkage(ifunc) != LLVMExternalLinkage || is_only_called(ifunc))
      continue;
    LLVMSetLinkage(ifunc, LLVMWeakAnyLinkage);
    vector_push(&weakened, ifunc);
  }
  return weakened;
}

// Applies the settings that concern optimization, as opposed to passes that only clean up.
static void prepare_optimization(LLVMModuleRef module, LLVMPassBuilderOptionsRef options) {
  start_recording_remarks(worker_settings, LLVMGetModuleContext(module));
  LLVMPassBuilderOptionsSetLoopVectorization(options, worker_settings->level > 1);
  LLVMPassBuilderOptionsSetSLPVectorization(options, worker_settings->level > 1);
  if (worker_settings->vector_library)
    add_vector_variants(module, worker_settings->vector_library);
  if (worker_settings->alias_analysis_pipeline)
    LLVMPassBuilderOptionsSetAAPipeline(options, worker_settings->alias_analysis_pipeline);
  LLVMPassBuilderOptionsSetDebugLogging(options, worker_settings->logs_passes);
}

void run_passes(LLVMModuleRef module, const char *pipeline, LLVMTargetMachineRef machine) {
  ValueList ifuncs = weaken_shared_ifuncs(module);
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  if (machine)
    prepare_optimization(module, options);
  // Passes on functions use a profile only if one on the module has read it.
  LLVMErrorRef error = LLVMRunPasses(module, format_string("require<profile-summary>,%s", pipeline),
                                     machine, options);
  if (error)
    worker_fail("%s", LLVMGetErrorMessage(error));
  stop_on_posted_errors();
  LLVMDisposePassBuilderOptions(options);
  FOR_EACH (ifunc, &ifuncs)
    LLVMSetLinkage(*ifunc, LLVMExternalLinkage);
  vector_free(&ifuncs);
}
