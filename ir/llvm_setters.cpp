// The only use of LLVM's C++ API. It contains no logic: loading, linking, optimizing and emitting
// go through llvm-c, from C. It must have no global constructor, which would run in every link.

#include "llvm_setters.h"

#include <llvm-c/Core.h>
#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/CodeGen/CommandFlags.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/LLVMRemarkStreamer.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/RuntimeLibcalls.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Target/TargetMachine.h>

using namespace llvm;

static TargetMachine &get_machine(LLVMTargetMachineRef machine) {
  return *reinterpret_cast<TargetMachine *>(machine);
}

void llvm_register_codegen_options() { static const codegen::RegisterCodeGenFlags options; }

char *llvm_set_options(int argument_count, const char *const *arguments) {
  std::string message;
  raw_string_ostream stream(message);
  const bool is_valid = cl::ParseCommandLineOptions(argument_count, arguments, "", &stream);
  return is_valid ? nullptr : LLVMCreateMessage(message.c_str());
}

// A target's constructor adjusts the options, so they are copied from a second machine.
void llvm_set_target_options_from_command_line(LLVMTargetMachineRef machine) {
  TargetMachine &destination = get_machine(machine);
  const Triple &triple = destination.getTargetTriple();
  const std::unique_ptr<TargetMachine> source(destination.getTarget().createTargetMachine(
      triple, "", "", codegen::InitTargetOptionsFromCodeGenFlags(triple),
      destination.getRelocationModel(), destination.getCodeModel(), destination.getOptLevel()));
  destination.Options = source->Options;
}

void llvm_set_function_attributes_from_command_line(LLVMModuleRef module) {
  codegen::setFunctionAttributes("", "", *unwrap(module));
}

void llvm_set_use_init_array(LLVMTargetMachineRef machine, bool is_enabled) {
  get_machine(machine).Options.UseInitArray = is_enabled;
}

void llvm_set_function_sections(LLVMTargetMachineRef machine, bool is_enabled) {
  get_machine(machine).Options.FunctionSections = is_enabled;
}

void llvm_set_data_sections(LLVMTargetMachineRef machine, bool is_enabled) {
  get_machine(machine).Options.DataSections = is_enabled;
}

void llvm_set_unique_section_names(LLVMTargetMachineRef machine, bool is_enabled) {
  get_machine(machine).Options.UniqueSectionNames = is_enabled;
}

void llvm_set_emit_addrsig(LLVMTargetMachineRef machine, bool is_enabled) {
  get_machine(machine).Options.EmitAddrsig = is_enabled;
}

void llvm_set_split_dwarf_file(LLVMTargetMachineRef machine, const char *path) {
  get_machine(machine).Options.MCOptions.SplitDwarfFile = path;
}

static std::string &get_remark_buffer() {
  static std::string buffer;
  return buffer;
}

char *llvm_set_remark_streamer(LLVMContextRef context, const char *pass_regex, const char *format,
                               bool with_hotness, const uint64_t *hotness_threshold) {
  Error error = setupLLVMOptimizationRemarks(
      *unwrap(context), *new raw_string_ostream(get_remark_buffer()), pass_regex, format,
      with_hotness, hotness_threshold ? std::optional(*hotness_threshold) : std::nullopt);
  get_remark_buffer().clear();
  return error ? LLVMGetErrorMessage(wrap(std::move(error))) : nullptr;
}

const char *llvm_get_serialized_remarks(LLVMContextRef context, size_t *size) {
  finalizeLLVMOptimizationRemarks(*unwrap(context));
  *size = get_remark_buffer().size();
  return get_remark_buffer().data();
}

void llvm_set_odr_type_uniquing(LLVMContextRef context, bool is_enabled) {
  is_enabled ? unwrap(context)->enableDebugTypeODRUniquing()
             : unwrap(context)->disableDebugTypeODRUniquing();
}

void llvm_enable_diagnostic_filters(LLVMContextRef context) {
  unwrap(context)->setDiagnosticHandlerCallBack(unwrap(context)->getDiagnosticHandlerCallBack(),
                                                unwrap(context)->getDiagnosticContext(), true);
}

void llvm_move_function_to_end(LLVMValueRef function) {
  Module::FunctionListType &list = unwrap<Function>(function)->getParent()->getFunctionList();
  list.splice(list.end(), list, unwrap<Function>(function)->getIterator());
}

void llvm_move_variable_to_end(LLVMValueRef variable) {
  Module *module = unwrap<GlobalVariable>(variable)->getParent();
  module->removeGlobalVariable(unwrap<GlobalVariable>(variable));
  module->insertGlobalVariable(unwrap<GlobalVariable>(variable));
}

bool llvm_is_dso_local(LLVMValueRef global) { return unwrap<GlobalValue>(global)->isDSOLocal(); }

bool llvm_needs_dynamic_relocation(LLVMValueRef constant) {
  return unwrap<Constant>(constant)->needsDynamicRelocation();
}

bool llvm_is_runtime_function(const char *name, size_t length) {
  return !RTLIB::RuntimeLibcallsInfo::lookupLibcallImplName({name, length}).empty();
}

template <class Node> static const Node &get_node(LLVMValueRef value) {
  return *unwrap<Node>(LLVMValueAsMetadata(value));
}

bool llvm_is_c_unit(LLVMValueRef compile_unit) {
  const DISourceLanguageName language = get_node<DICompileUnit>(compile_unit).getSourceLanguage();
  return language.hasVersionedName() ? language.getName() == dwarf::DW_LNAME_C
                                     : dwarf::isC(dwarf::SourceLanguage(language.getName()));
}

bool llvm_is_local_to_unit(LLVMValueRef global_variable) {
  return get_node<DIGlobalVariable>(global_variable).isLocalToUnit();
}

bool llvm_is_local_subprogram(LLVMValueRef subprogram) {
  return get_node<DISubprogram>(subprogram).isLocalToUnit();
}

bool llvm_has_constant_value(LLVMValueRef global_variable_expression) {
  return get_node<DIGlobalVariableExpression>(global_variable_expression)
      .getExpression()
      ->isConstant()
      .has_value();
}

uint64_t llvm_get_constant_value(LLVMValueRef global_variable_expression) {
  return get_node<DIGlobalVariableExpression>(global_variable_expression)
      .getExpression()
      ->getElement(1);
}

uint64_t llvm_get_enumerator_value(LLVMValueRef enumerator) {
  return get_node<DIEnumerator>(enumerator).getValue().getRawData()[0];
}
