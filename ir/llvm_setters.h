// Setters for state of LLVM that its C API does not expose. Each acts on an object that the C API
// created, or on LLVM's global options. llvm_setters.cpp is the project's only C++ file.
#pragma once

#include <llvm-c/TargetMachine.h>

#ifdef __cplusplus
extern "C" {
#endif

// Registers the options of llvm/CodeGen/CommandFlags.h, such as -emulated-tls and -debugger-tune.
void llvm_register_codegen_options(void);
// Unlike LLVMParseCommandLineOptions, returns an error message, or null on success.
char *llvm_set_options(int argument_count, const char *const *arguments);

// Sets all of the machine's TargetOptions from the registered options, so it must come first.
void llvm_set_target_options_from_command_line(LLVMTargetMachineRef machine);
// Sets the attributes that options such as -frame-pointer stand for, on each function without them.
void llvm_set_function_attributes_from_command_line(LLVMModuleRef module);
void llvm_set_use_init_array(LLVMTargetMachineRef machine, bool is_enabled);
void llvm_set_function_sections(LLVMTargetMachineRef machine, bool is_enabled);
void llvm_set_data_sections(LLVMTargetMachineRef machine, bool is_enabled);
void llvm_set_unique_section_names(LLVMTargetMachineRef machine, bool is_enabled);
void llvm_set_emit_addrsig(LLVMTargetMachineRef machine, bool is_enabled);
// The skeleton units name `path`, and the object contains the .dwo sections.
void llvm_set_split_dwarf_file(LLVMTargetMachineRef machine, const char *path);

// Whether the bitcode reader merges debug types that have the same ODR identifier. Disabling it
// forgets the types read so far.
void llvm_set_odr_type_uniquing(LLVMContextRef context, bool is_enabled);
// Passes the diagnostic handler only the remarks that -pass-remarks and its variants select.
void llvm_enable_diagnostic_filters(LLVMContextRef context);
// Serializes the context's remarks to one buffer per process. A null `hotness_threshold` stands for
// that of the profile summary. Returns an error message, or null on success.
char *llvm_set_remark_streamer(LLVMContextRef context, const char *pass_regex, const char *format,
                               bool with_hotness, const uint64_t *hotness_threshold);
// Detaches the streamer, which completes the buffer.
const char *llvm_get_serialized_remarks(LLVMContextRef context, size_t *size);

// The code generator emits functions and variables in the order of the module's lists.
void llvm_move_function_to_end(LLVMValueRef function);
void llvm_move_variable_to_end(LLVMValueRef variable);
bool llvm_is_dso_local(LLVMValueRef global);
// Whether a position-independent output needs a dynamic relocation for the constant.
bool llvm_needs_dynamic_relocation(LLVMValueRef constant);
// Whether the code generator of some target may emit calls of this name.
bool llvm_is_runtime_function(const char *name, size_t length);

// Fields of debug information nodes that are not operands.
bool llvm_is_c_unit(LLVMValueRef compile_unit);
bool llvm_is_local_to_unit(LLVMValueRef global_variable);
bool llvm_is_local_subprogram(LLVMValueRef subprogram);
bool llvm_has_constant_value(LLVMValueRef global_variable_expression);
uint64_t llvm_get_constant_value(LLVMValueRef global_variable_expression);
uint64_t llvm_get_enumerator_value(LLVMValueRef enumerator);

#ifdef __cplusplus
}
#endif
