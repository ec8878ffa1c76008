// Interprets the --lto-*, --thinlto-*, -plugin-opt and -mllvm options.
//
// The options that Clang's driver passes come from addLTOOptions in its CommonArgs.cpp. The
// spellings are those of lld and of LLVM's plugin for GNU linkers.

#include "settings.h"
#include "build_id.h"
#include "llvm_options.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/files.h"
#include "vector_library.h"

#include <ctype.h>
#include <errno.h>
#include <stdckdint.h>

enum { DEFAULT_IMPORT_LIMIT = 100 };
constexpr uint64_t DEFAULT_CACHE_SIZE = UINT64_C(2) << 30;

typedef enum {
  SET_NOTHING, // it asks for what Tenon does anyway, or tunes a mechanism that Tenon lacks
  SET_TEXT,    // at Spelling.offset
  SET_FLAG,    // likewise
  CLEAR_FLAG,
  FORWARD, // to LLVM, as the option Spelling.text
  REJECT,  // Spelling.text is the compiler option that gives it, if there is one
  SET_LEVEL,
  SET_CODEGEN_LEVEL,
  SET_IMPORT_LIMIT,
  SET_JOBS,
  ADD_FEATURES,
  SET_VECTOR_LIBRARY,
  SET_EMULATED_TLS,
  SET_BLOCK_SECTIONS,
  SET_HOTNESS_THRESHOLD,
  SET_FUNCTION_SECTIONS,
  SET_DATA_SECTIONS,
  SET_CACHE_SIZE,
  SET_CACHE_POLICY,
} Action;

// A name that ends in '=' or 'O' takes the rest as its value. Any other takes "=value" or nothing.
typedef struct {
  const char *name;
  Action action;
  size_t offset; // in Settings
  const char *text;
} Spelling;

#define ACTION(name, action) {name, action, 0, nullptr}
#define TEXT(name, field) {name, SET_TEXT, offsetof(Settings, field), nullptr}
#define FLAG(name, field) {name, SET_FLAG, offsetof(Settings, field), nullptr}
#define NEGATED_FLAG(name, field) {name, CLEAR_FLAG, offsetof(Settings, field), nullptr}
#define FORWARDED(name, llvm_option) {name, FORWARD, 0, llvm_option}
#define REJECTED(name, compiler_option) {name, REJECT, 0, compiler_option}

static const Spelling linker_options[] = {
    ACTION("lto-O", SET_LEVEL),
    ACTION("lto-CGO", SET_CODEGEN_LEVEL),
    ACTION("lto-partitions=", SET_NOTHING),
    TEXT("lto-sample-profile=", sample_profile),
    TEXT("lto-cs-profile-file=", cs_profile_path),
    FLAG("lto-cs-profile-generate", generates_cs_profile),
    FORWARDED("lto-pgo-warn-mismatch", "-no-pgo-warn-mismatch=false"),
    FORWARDED("no-lto-pgo-warn-mismatch", "-no-pgo-warn-mismatch"),
    FLAG("lto-whole-program-visibility", sees_every_class),
    NEGATED_FLAG("no-lto-whole-program-visibility", sees_every_class),
    TEXT("lto-aa-pipeline=", alias_analysis_pipeline),
    FLAG("lto-debug-pass-manager", logs_passes),
    ACTION("lto-basic-block-sections=", SET_BLOCK_SECTIONS),
    FORWARDED("lto-basic-block-address-map", "-basic-block-address-map"),
    FORWARDED("no-lto-basic-block-address-map", "-basic-block-address-map=false"),
    FORWARDED("lto-unique-basic-block-section-names", "-unique-basic-block-section-names"),
    FORWARDED("no-lto-unique-basic-block-section-names", "-unique-basic-block-section-names=false"),
    FLAG("lto-cut-everywhere", cuts_everywhere),
    ACTION("lto-cache-size=", SET_CACHE_SIZE),
    ACTION("thinlto-cache-policy=", SET_CACHE_POLICY),
    ACTION("thinlto-jobs=", SET_JOBS),
    REJECTED("load-pass-plugin=", "-fpass-plugin"),
    REJECTED("thinlto-distributor=", "-fthinlto-distributor"),
};

// These are linker options, and also values of -plugin-opt.
static const Spelling remark_options[] = {
    TEXT("opt-remarks-filename=", remarks.path),
    TEXT("opt-remarks-format=", remarks.format),
    TEXT("opt-remarks-passes=", remarks.passes),
    FLAG("opt-remarks-with-hotness", remarks.with_hotness),
    ACTION("opt-remarks-hotness-threshold=", SET_HOTNESS_THRESHOLD),
};

static const Spelling plugin_options[] = {
    ACTION("O", SET_LEVEL),
    TEXT("mcpu=", cpu),
    ACTION("thinlto", SET_NOTHING),
    ACTION("jobs=", SET_JOBS),
    ACTION("lto-partitions=", SET_NOTHING),
    TEXT("sample-profile=", sample_profile),
    TEXT("cs-profile-path=", cs_profile_path),
    FLAG("cs-profile-generate", generates_cs_profile),
    TEXT("dwo_dir=", dwo_directory),
    FLAG("whole-program-visibility", sees_every_class),
    FLAG("debug-pass-manager", logs_passes),
    ACTION("new-pass-manager", SET_NOTHING),
    ACTION("disable-verify", SET_NOTHING),
    ACTION("cache-policy=", SET_CACHE_POLICY),
    // GCC names the libraries that generated code may need, all of which Tenon searches again.
    ACTION("-pass-through=", SET_NOTHING),
    REJECTED("stats-file=", "-save-stats"),
    REJECTED("load-pass-plugin=", "-fpass-plugin"),
};

// These come through -mllvm, or through -plugin-opt with a leading dash. LLVM registers them for
// its own tools to read. Any other option goes to LLVM.
static const Spelling llvm_options[] = {
    ACTION("function-sections", SET_FUNCTION_SECTIONS),
    ACTION("data-sections", SET_DATA_SECTIONS),
    ACTION("import-instr-limit=", SET_IMPORT_LIMIT),
    TEXT("mcpu=", cpu),
    ACTION("mattr=", ADD_FEATURES),
    TEXT("code-model=", code_model),
    TEXT("relocation-model=", relocation_model),
    ACTION("vector-library=", SET_VECTOR_LIBRARY),
    ACTION("emulated-tls", SET_EMULATED_TLS),
    ACTION("basic-block-sections=", SET_BLOCK_SECTIONS),
    REJECTED("filetype=", nullptr),
    REJECTED("march=", nullptr),
    REJECTED("stats", nullptr),
    REJECTED("use-ctors", nullptr),
};

static bool parse_number(const char *text, uint64_t limit, uint64_t *number, const char **end) {
  char *rest = nullptr;
  errno = 0;
  *number = strtoull(text, &rest, 10);
  *end = rest;
  return isdigit((unsigned char)*text) && !errno && *number <= limit;
}

static bool parse_unsigned(const char *text, unsigned limit, unsigned *number) {
  uint64_t value = 0;
  const bool is_valid = parse_number(text, limit, &value, &text) && !*text;
  *number = (unsigned)value;
  return is_valid;
}

static bool parse_flag(const char *text, bool *flag) {
  *flag = !*text || strings_equal(text, "1") || strings_equal(text, "true");
  return *flag || strings_equal(text, "0") || strings_equal(text, "false");
}

// A number of bytes, with k, m or g for powers of 1,024.
static bool parse_size(const char *text, uint64_t *size) {
  static const char units[] = "kmg";
  if (!parse_number(text, UINT64_MAX, size, &text))
    return false;
  const char *unit = *text ? strchr(units, tolower((unsigned char)*text)) : nullptr;
  if (!unit)
    return !*text;
  return !text[1] && !ckd_mul(size, *size, UINT64_C(1) << (10 * (unit - units + 1)));
}

// Of lld's policy, "name=value:...", only the size in bytes applies.
static bool parse_cache_policy(const char *text, uint64_t *size) {
  static const char name[] = "cache_size_bytes=";
  const char *value = strstr(text, name);
  if (!value)
    return true;
  value += strlen(name);
  const bool is_valid = parse_size(copy_string(value, strcspn(value, ":")), size);
  if (!*size)
    *size = UINT64_MAX;
  return is_valid;
}

static bool parse_hotness_threshold(const char *text, uint64_t *threshold) {
  *threshold = AUTOMATIC_THRESHOLD;
  return strings_equal(text, "auto") || (parse_number(text, INT64_MAX, threshold, &text) && !*text);
}

static void reject_option(const char *argument, const char *compiler_option) {
  if (compiler_option)
    report_error("%s is not supported with LTO\n>>> the compiler passes it as --%s",
                 compiler_option, argument);
  else
    report_error("--%s is not supported", argument);
}

// Returns whether `value` is valid.
static bool apply(Settings *settings, const Spelling *spelling, const char *argument,
                  const char *value) {
  void *field = (char *)settings + spelling->offset;
  const Action action = spelling->action;
  switch (action) {
  case SET_NOTHING:
    return true;
  case SET_TEXT:
    *(const char **)field = value;
    return *value;
  case SET_FLAG:
    return parse_flag(value, field);
  case CLEAR_FLAG:
    *(bool *)field = false;
    return !*value;
  case FORWARD:
    add_llvm_option(settings, spelling->text, argument);
    return !*value;
  case REJECT:
    reject_option(argument, spelling->text);
    return true;
  case SET_LEVEL:
    return parse_unsigned(value, 3, &settings->level);
  case SET_CODEGEN_LEVEL:
    return parse_unsigned(value, 3, &settings->codegen_level);
  case SET_IMPORT_LIMIT:
    return parse_unsigned(value, INT32_MAX, &settings->import_limit);
  case SET_JOBS:
    return strings_equal(value, "all") || parse_unsigned(value, INT32_MAX, &settings->jobs);
  case ADD_FEATURES:
    settings->features =
        *settings->features ? format_string("%s,%s", settings->features, value) : value;
    return *value;
  case SET_VECTOR_LIBRARY:
    settings->vector_library = value;
    if (is_supported_vector_library(value))
      add_llvm_option(settings, format_string("-vector-library=%s", value), argument);
    else
      reject_option(argument, format_string("-fveclib=%s", value));
    return true;
  case SET_EMULATED_TLS:
    return parse_flag(value, &settings->emulates_tls);
  case SET_BLOCK_SECTIONS:
    // Any other value is a file of function names, which would not match the names under LTO.
    if (strings_equal(value, "all") || strings_equal(value, "none"))
      add_llvm_option(settings, format_string("-basic-block-sections=%s", value), argument);
    else
      reject_option(argument, nullptr);
    return true;
  case SET_HOTNESS_THRESHOLD:
    return parse_hotness_threshold(value, &settings->remarks.hotness_threshold);
  case SET_FUNCTION_SECTIONS:
  case SET_DATA_SECTIONS: {
    bool is_enabled = false;
    const bool is_valid = parse_flag(value, &is_enabled);
    *(action == SET_DATA_SECTIONS ? &settings->split_names.data
                                  : &settings->split_names.functions) =
        is_enabled ? SPLIT_ENABLED : SPLIT_DISABLED;
    return is_valid;
  }
  case SET_CACHE_SIZE:
    return parse_size(value, &settings->cache.size_limit);
  case SET_CACHE_POLICY:
    return parse_cache_policy(value, &settings->cache.size_limit);
  }
  return false;
}

// Returns whether the table has the option.
static bool apply_from(Settings *settings, const Spelling *table, size_t count, const char *option,
                       const char *argument) {
  for (const Spelling *spelling = table; spelling < table + count; spelling++) {
    if (!starts_with(option, spelling->name))
      continue;
    const char *value = option + strlen(spelling->name);
    if (!strchr("=O", value[-1]) && *value && *value++ != '=')
      continue;
    if (!apply(settings, spelling, argument, value))
      report_error("--%s: '%s' is not a valid value", argument, value);
    return true;
  }
  return false;
}

#define APPLY_FROM(table, option) apply_from(settings, table, COUNT_OF(table), option, argument)

static bool apply_argument(Settings *settings, const char *argument) {
  const bool is_for_plugin = starts_with(argument, "plugin-opt=");
  if (!is_for_plugin && !starts_with(argument, "mllvm="))
    return APPLY_FROM(linker_options, argument) || APPLY_FROM(remark_options, argument);
  const char *option = strchr(argument, '=') + 1;
  if (is_for_plugin && (APPLY_FROM(plugin_options, option) || APPLY_FROM(remark_options, option)))
    return true;
  // LLVM would read a response file, and -mllvm may give the value of the option before it.
  if (*option != '-' && (is_for_plugin || *option == '@'))
    return false;
  if (*option != '-' || !APPLY_FROM(llvm_options, option + strspn(option, "-")))
    add_llvm_option(settings, option, argument);
  return true;
}

Settings read_settings(const Options *options) {
  Settings settings = {
      .options = options,
      .level = 2,
      .codegen_level = UINT32_MAX,
      .import_limit = DEFAULT_IMPORT_LIMIT,
      .cpu = "",
      .features = "",
      .remarks = {.format = "yaml", .passes = ""},
      .cache = {options->lto.cache_directory, DEFAULT_CACHE_SIZE},
  };
  FOR_EACH (argument, &options->lto.arguments)
    if (!apply_argument(&settings, *argument))
      reject_option(*argument, nullptr);
  // Remarks and logs come from running the passes, and logs of several workers would interleave.
  settings.llvm_prints |= settings.logs_passes;
  if (settings.llvm_prints || settings.remarks.prints || settings.remarks.path)
    settings.cache.directory = nullptr;
  if (settings.llvm_prints)
    settings.jobs = 1;
  // Functions compiled at -O0 say so themselves; the others should get good code.
  if (settings.codegen_level == UINT32_MAX)
    settings.codegen_level = MAX(settings.level, 2);
  return settings;
}

static void check_choice(const char *option, const char *value, const char *choices) {
  if (value && !strstr(format_string(", %s,", choices), format_string(" %s,", value)))
    report_error("%s: '%s' is not a valid value; expected one of: %s", option, value, choices);
}

void ir_check_options(const Options *options) {
  const Settings settings = read_settings(options);
  check_choice("--opt-remarks-format", settings.remarks.format, "yaml, bitstream");
  check_choice("-code-model", settings.code_model, "tiny, small, large");
  check_choice("-relocation-model", settings.relocation_model, "static, pic");
  check_llvm_options(&settings);
}

Key settings_key(Settings *settings) {
  const Options *options = settings->options;
  const uint64_t numbers[] = {
      settings->level,           settings->codegen_level,         settings->import_limit,
      settings->cuts_everywhere, settings->sees_every_class,      options->output_kind,
      options->icf != ICF_NONE,  options->lto.warn_type_mismatch, options->lto.emit,
  };
  Key key = key_of(BYTES_OF(numbers));
  key_add(&key, BYTES_OF(settings->split_names));
  if (!add_build_ids(&key) && settings->cache.directory) {
    report_warning("cannot use %s as the LTO cache: the linker's executable has no build ID",
                   settings->cache.directory);
    settings->cache.directory = nullptr;
  }
  const char *const strings[] = {settings->cpu,
                                 settings->features,
                                 settings->code_model,
                                 settings->relocation_model,
                                 settings->alias_analysis_pipeline,
                                 settings->dwo_directory};
  for (size_t i = 0; i < COUNT_OF(strings); i++)
    key_add(&key, text_bytes(strings[i] ? strings[i] : ""));
  hash_llvm_options(settings, &key);
  key_add(&key, BYTES_OF(settings->emulates_tls));
  key_add(&key, BYTES_OF(settings->generates_cs_profile));
  key_add(&key, settings->cs_profile);
  if (settings->sample_profile) {
    const MappedFile *profile = map_file(settings->sample_profile);
    if (!profile)
      report_fatal("cannot read the sample profile %s: %m", settings->sample_profile);
    key_add(&key, profile->bytes);
  }
  return key;
}

const char *get_side_output_path(const Settings *settings, const char *path) {
  return settings->options->report.reproduced_in ? file_name_of(path) : path;
}
