// LLVM's options are global variables that register themselves with its parser, so only LLVM can
// validate them. This file classifies the few whose effect Tenon has to provide for.

#include "llvm_options.h"
#include "globals.h"
#include "llvm.h"
#include "llvm_setters.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/files.h"
#include "workers.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// These print while passes run, so a cache hit would lose their output.
static const char *const printing_prefixes[] = {
    "print-", "debug-pass", "time-passes", "opt-bisect-", "opt-disable", "view-", "pgo-view-"};

// These select the passes of LLVM's standard pipelines (see its PassBuilderPipelines.cpp), and
// would have no effect on a pipeline that is given as a list of passes.
static const char *const pipeline_prefixes[] = {
    "attributor-enable",      "enable-constraint-elimination",
    "enable-global-analyses", "enable-loop-flatten",
    "enable-loopinterchange", "enable-loop-header-duplication",
    "enable-merge-functions", "enable-ml-inliner",
    "enable-module-inliner",  "enable-newgvn",
    "enable-unroll-and-jam",  "extra-vectorizer-passes",
    "hot-cold-split",         "mandatory-inlining-first",
};

static bool has_any_prefix(const char *name, const char *const *prefixes, size_t prefix_count) {
  for (size_t i = 0; i < prefix_count; i++)
    if (starts_with(name, prefixes[i]))
      return true;
  return false;
}

void add_llvm_option(Settings *settings, const char *option, const char *argument) {
  const char *name = option + strspn(option, "-");
  vector_push(&settings->llvm_options, option);
  vector_push(&settings->llvm_option_arguments, argument);
  settings->remarks.prints |= starts_with(name, "pass-remarks");
  settings->llvm_prints |= has_any_prefix(name, printing_prefixes, COUNT_OF(printing_prefixes));
  settings->needs_standard_pipeline |=
      has_any_prefix(name, pipeline_prefixes, COUNT_OF(pipeline_prefixes));
}

// LLVM prints some errors to standard error, whatever stream it is given.
static const char *parse_options(size_t count, const char *const *options) {
  StringList arguments = {};
  vector_push(&arguments, "ld.tenon");
  vector_append(&arguments, options, count);
  const char *message = llvm_set_options((int)arguments.count, arguments.items);
  vector_free(&arguments);
  if (!message)
    return nullptr;
  if (strstr(message, "Unknown command line argument")) {
    const char *suggestion = strstr(message, "Did you mean");
    return format_string("LLVM has no such option%s%s", suggestion ? "\n>>> " : "",
                         suggestion ? suggestion : "");
  }
  enum { MAX_MESSAGE_SIZE = 1024 };
  char *printed = NEW_ARRAY(char, MAX_MESSAGE_SIZE + 1);
  const char *cause = pread(STDERR_FILENO, printed, MAX_MESSAGE_SIZE, 0) > 0
                          ? strstr(printed, " option: ")
                          : nullptr;
  return cause ? cause + strlen(" option: ") : "LLVM does not accept it";
}

// An option's value may be the next argument.
static void check_in_worker(void *context, size_t) {
  const Settings *settings = context;
  const StringList options = settings->llvm_options;
  const int captured_output = memfd_create("tenon", 0);
  dup2(captured_output, STDOUT_FILENO);
  dup2(captured_output, STDERR_FILENO);
  initialize_llvm();
  for (size_t start = 0, end; start < options.count; start = end) {
    for (end = start + 1; end < options.count && *options.items[end] != '-';)
      end++;
    const char *argument = format_string("--%s", settings->llvm_option_arguments.items[start]);
    set_activity(argument, "parsing the option");
    post_result(RESULT_DATA, text_bytes(argument));
    const char *error = parse_options(end - start, options.items + start);
    if (error)
      worker_fail("%s", error);
  }
  post_result(RESULT_DATA, text_bytes(""));
}

void check_llvm_options(const Settings *settings) {
  if (!settings->llvm_options.count)
    return;
  const ResultList results = *run_workers(1, check_in_worker, (void *)settings);
  print_messages(results);
  const BytesList parsed = results_of_kind(results, RESULT_DATA);
  // An option such as -help exits from within the parser.
  if (!has_result(results, RESULT_ERROR) && parsed.items[parsed.count - 1].size)
    report_error("%s is not supported: it makes LLVM exit",
                 (const char *)parsed.items[parsed.count - 1].data);
}

// Which options name input files is not known, so this returns any value that is a file's name.
static const char *find_input_path(const Settings *settings, const char *option) {
  const char *value = *option != '-' ? option : strchr(option, '=');
  value = value ? value + (*option == '-') : "";
  struct stat status;
  const bool is_input = settings->output_path && !strings_equal(value, settings->output_path) &&
                        stat(resolve_input_path(value), &status) == 0 && S_ISREG(status.st_mode);
  return is_input ? value : nullptr;
}

void hash_llvm_options(const Settings *settings, Key *key) {
  FOR_EACH (option, &settings->llvm_options) {
    key_add(key, text_bytes(*option));
    const char *path = find_input_path(settings, *option);
    const MappedFile *file = path ? map_file(path) : nullptr;
    if (file)
      key_add(key, file->bytes);
  }
}

const char *resolve_llvm_option(const Settings *settings, const char *option) {
  const char *path = find_input_path(settings, option);
  return path ? format_string("%.*s%s", (int)(path - option), option, resolve_input_path(path))
              : option;
}

void apply_ir_options(const Settings *settings, LLVMModuleRef module) {
  if (settings->llvm_options.count)
    llvm_set_function_attributes_from_command_line(module);
  // The compiler leaves the intrinsics of -fenable-matrix to the link, for thin bitcode.
  bool has_matrix_intrinsics = false;
  FOR_EACH_FUNCTION (function, module)
    has_matrix_intrinsics |=
        LLVMGetIntrinsicID(function) && starts_with(name_of(function), "llvm.matrix.");
  if (has_matrix_intrinsics)
    run_passes(module, "function(lower-matrix-intrinsics<minimal>)", nullptr);
}
