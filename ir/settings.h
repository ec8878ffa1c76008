// What the command line asks of LTO.
#pragma once

#include "cache.h"
#include "tenon/ir.h"

// The hotness threshold that the profile summary gives.
constexpr uint64_t AUTOMATIC_THRESHOLD = UINT64_MAX;

typedef struct {
  const char *path, *format, *passes; // of the optimization record; `path` is null if there is none
  uint64_t hotness_threshold;
  bool with_hotness;
  bool prints; // -Rpass or one of its variants is given
} RemarkSettings;

typedef struct {
  const Options *options;
  const char *output_path;
  unsigned level, codegen_level; // 0 to 3
  unsigned import_limit;         // in instructions
  unsigned jobs;                 // 0: as --threads says
  const char *cpu, *features;
  const char *code_model, *relocation_model; // null: as each module says
  const char *vector_library, *alias_analysis_pipeline, *dwo_directory;
  const char *sample_profile, *cs_profile_path;
  Bytes cs_profile; // see load_cs_profile
  bool generates_cs_profile;
  bool emulates_tls;
  RemarkSettings remarks;
  bool sees_every_class;   // no code outside the link derives from a class that it does not export
  StringList llvm_options; // for LLVM's own parser
  StringList llvm_option_arguments; // parallel: the linker options that they came from
  bool llvm_prints, logs_passes;
  bool needs_standard_pipeline; // an option selects passes of LLVM's own pipelines
  SplitNames split_names;
  bool cuts_everywhere; // for tests: as many units and pieces as possible
  Cache cache;
} Settings;

// Reports the options that it refuses.
Settings read_settings(const Options *options);
// Covers every setting that can change the generated code, and the linker itself. Disables the
// cache if the linker cannot be identified.
Key settings_key(Settings *settings);
// Where to write a file that an option names. A replayed link writes to the current directory.
const char *get_side_output_path(const Settings *settings, const char *path);
// With emulated TLS, the symbol of a thread-local variable is that of its control variable.
static inline const char *get_tls_symbol_name(const Settings *settings, const char *name) {
  return settings->emulates_tls ? format_string("__emutls_v.%s", name) : name;
}
