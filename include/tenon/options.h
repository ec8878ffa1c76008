// What the command line asked for. Filled in by src/driver, read-only everywhere else.
#pragma once

#include "tenon/support/vector.h"

typedef enum { OUTPUT_EXECUTABLE, OUTPUT_PIE, OUTPUT_SHARED, OUTPUT_RELOCATABLE } OutputKind;

typedef enum {
  INPUT_FILE,
  INPUT_LIBRARY, // -l: the name without "lib", or ":file"
  INPUT_SCRIPT,  // -T
  INPUT_DEFSYM,  // "symbol=expression"
  INPUT_SYMBOLS, // --just-symbols
  INPUT_GROUP_START,
  INPUT_GROUP_END,
  INPUT_LIB_START,
  INPUT_LIB_END,
} InputKind;

// The options that apply to the inputs after them.
typedef struct {
  bool whole_archive, as_needed, is_static, is_binary;
} InputState;

typedef struct {
  InputKind kind;
  const char *name;
  InputState state;
} InputItem;

typedef VECTOR(InputItem) InputItemList;

typedef enum { POLICY_IGNORE, POLICY_WARN, POLICY_ERROR } Policy;
typedef enum { STRIP_NONE, STRIP_DEBUG, STRIP_ALL } StripLevel;
// By default, temporary (.L) symbols go only if they lie in merged sections.
typedef enum { DISCARD_DEFAULT, DISCARD_NONE, DISCARD_TEMPORARY, DISCARD_ALL } DiscardLevel;
typedef enum { ICF_NONE, ICF_SAFE, ICF_ALL } IcfLevel;
typedef enum { COMPRESS_NONE, COMPRESS_ZLIB, COMPRESS_ZSTD } Compression;
typedef enum { BUILD_ID_NONE, BUILD_ID_HASH, BUILD_ID_RANDOM, BUILD_ID_GIVEN } BuildIdKind;
typedef enum { ORPHANS_PLACE, ORPHANS_WARN, ORPHANS_ERROR, ORPHANS_DISCARD } OrphanHandling;
typedef enum { SORT_SECTION_NONE, SORT_SECTION_NAME, SORT_SECTION_ALIGNMENT } SortSection;
typedef enum { SORT_COMMON_NONE, SORT_COMMON_DESCENDING, SORT_COMMON_ASCENDING } SortCommon;
typedef enum { CALL_GRAPH_CDSORT, CALL_GRAPH_HFSORT, CALL_GRAPH_NONE } CallGraphSort;
typedef enum { PAGING_DEMAND, PAGING_NMAGIC, PAGING_OMAGIC } Paging;
typedef enum { RELAX_WITH_BUILTIN_SCRIPT, RELAX_ALWAYS, RELAX_NEVER } Relaxation;
typedef enum { STACK_FROM_INPUTS, STACK_EXECUTABLE, STACK_NOT_EXECUTABLE } StackPolicy;
typedef enum {
  SYMBOLIC_NONE,
  SYMBOLIC_NON_WEAK_FUNCTIONS,
  SYMBOLIC_FUNCTIONS,
  SYMBOLIC_NON_WEAK,
  SYMBOLIC_ALL,
} SymbolicBinding;
// What LTO writes to the output path, in place of linking.
typedef enum {
  EMIT_NOTHING,
  EMIT_MERGED_IR,
  EMIT_OPTIMIZED_IR,
  EMIT_BITCODE,
  EMIT_ASSEMBLY
} LtoEmit;

typedef struct {
  const char *name;
  uint64_t address;
  // Only in section_starts:
  bool is_segment;     // the option also sets SEGMENT_START of the name after the "."
  bool follows_script; // a -T script precedes the option
} NamedAddress;

typedef VECTOR(NamedAddress) NamedAddressList; // each name once

typedef struct {
  StringList undefined, undefined_globs, require_defined, wrap;
  Policy backward_references; // --warn-backrefs, --strict-archive-order
  bool fortran_common, warn_common, allow_multiple_definition, dependent_libraries;
  bool fat_lto_objects;
} ResolveOptions;

typedef struct {
  LtoEmit emit;
  bool save_temps, warn_type_mismatch;
  const char *cache_directory;
  // Every other LTO option, in order and without its leading dashes: "lto-O2",
  // "plugin-opt=mcpu=generic", "mllvm=-import-instr-limit=5". ir/ interprets them.
  StringList arguments;
} LtoOptions;

typedef struct {
  const char *path;       // of liblto_plugin.so; null if -plugin does not name it
  StringList arguments;   // the values of its -plugin-opt options
  StringList environment; // "NAME=VALUE"
} GccPluginOptions;

typedef struct {
  const char *default_script;               // -dT
  NamedAddressList section_starts;          // --section-start, -Ttext, -Tdata, -Tbss
  NamedAddressList segment_starts;          // for SEGMENT_START: "text", "text-segment" and so on
  uint64_t max_page_size, common_page_size; // powers of two
  Paging paging;
  OrphanHandling orphans;
  SortSection sort_section;
  SortCommon sort_common;
  StackPolicy stack;
  uint64_t stack_size;
  bool non_contiguous_regions, warn_non_contiguous_regions;
  bool is_bare_metal;      // -m aarch64elf
  bool is_relro_requested; // by -z relro, as opposed to by default
  bool relro, separate_code, check_sections;
  bool execute_only;
  bool unique_orphans;        // --unique
  StringList unique_patterns; // --unique=PATTERN
  const char *symbol_ordering_file, *call_graph_ordering_file;
  CallGraphSort call_graph_sort;
  bool warn_symbol_ordering;
  bool separate_loadable_segments, keep_text_section_prefix;
} LayoutOptions;

typedef struct {
  const char *interpreter; // for a program that turns out dynamic; null for none
  const char *soname;
  StringList rpaths, rpath_links, filters, auxiliaries, exclude_libs;
  StringList version_scripts, dynamic_lists;
  StringList export_symbols, export_symbol_lists; // --export-dynamic-symbol[-list]
  SymbolicBinding symbolic;
  Policy undefined_in_objects, undefined_in_libraries;
  bool export_dynamic, allow_undefined_version, new_dtags, gnu_hash, sysv_hash, pack_relr;
  bool apply_dynamic_relocations, allow_text_relocations, copy_relocations, bind_now;
  bool android_relr_tags;
  bool separate_relocations;   // -z nocombreloc
  bool dynamic_undefined_weak; // leave undefined weak symbols to the loader
  uint64_t flags, flags_1;     // DF_* and DF_1_* bits that -z options ask for
  const char *init, *fini;
  StringList audit_libraries, dependency_audit_libraries;
  bool default_symver, list_data, list_cpp_new, list_cpp_typeinfo; // --dynamic-list-*
  bool pack_android;
  uint8_t start_stop_visibility; // VISIBILITY_*
} DynamicOptions;

typedef enum { FIX_WITH_EITHER, FIX_WITH_ADR, FIX_WITH_PATCH } Erratum843419Method;
typedef enum { GCS_IMPLICIT, GCS_NEVER, GCS_ALWAYS } GcsMarking;
typedef enum { MEMTAG_NONE, MEMTAG_ASYNC, MEMTAG_SYNC } MemtagMode; // as in Android's note

typedef struct {
  bool fix_843419, fix_835769, pic_veneer, force_bti, pac_plt;
  Relaxation relaxation;
  Policy bti_report, gcs_report, gcs_report_dynamic, pauth_report;
  GcsMarking gcs;
  Erratum843419Method method_843419;
  MemtagMode memtag_mode;
  bool memtag_heap, memtag_stack, android_memtag_note;
} TargetOptions;

typedef enum {
  EXECSTACK_WARN_NEVER,
  EXECSTACK_WARN_OBJECTS, // only if an object, not -z execstack, makes the stack executable
  EXECSTACK_WARN_ALWAYS,
} ExecstackWarning;

// Properties of the output that are legal, but that the user may want reported.
typedef struct {
  ExecstackWarning warn_execstack;
  bool warn_rwx_segments, warn_textrel, warn_section_align;
  bool error_execstack, error_rwx_segments;
  Policy execute_only_report;
} CheckOptions;

typedef struct {
  const char *map_path; // "-" for standard output
  const char *why_extract_path, *dependency_file, *reproduce_path, *time_trace_path;
  const char *reproduced_in; // the folder in which a link packed by --reproduce ran
  StringList explain, trace_symbols, why_live;
  bool trace, verbose, cref, print_gc_sections, print_icf_sections, print_memory_usage;
  bool print_map_discarded;
} ReportOptions;

typedef struct {
  StringList arguments; // the command line, response files expanded
  InputItemList inputs; // groups and libs are balanced, and groups do not nest
  bool is_probe;        // -v or --verbose with no inputs: the options are only to be checked
  StringList library_paths;
  const char *sysroot;        // "" for none; no trailing slash
  bool has_sysroot_separator; // it was given with one
  bool no_standard_paths;

  const char *output_path;   // null: the script's OUTPUT, or a.out
  const char *output_format; // --oformat; null: the script's OUTPUT_FORMAT
  OutputKind output_kind;
  const char *entry;
  unsigned threads;

  bool gc_sections, gc_keep_exported, start_stop_gc, emit_relocations, eh_frame_header;
  bool define_common, force_group_allocation, noinhibit_exec;
  IcfLevel icf;
  StringList keep_unique;
  uint32_t optimization_level; // -O
  bool gdb_index, debug_names;
  bool no_fork;
  StripLevel strip;
  DiscardLevel discard;
  const char *retain_symbols_file;
  Compression compress_debug;
  const char *package_metadata; // JSON; null for none
  BuildIdKind build_id;
  Bytes build_id_bytes; // the size for every kind; the data for BUILD_ID_GIVEN

  ResolveOptions resolve;
  LtoOptions lto;
  GccPluginOptions gcc_plugin;
  LayoutOptions layout;
  DynamicOptions dynamic;
  TargetOptions target;
  ReportOptions report;
  CheckOptions check;
} Options;

static inline bool is_position_independent(const Options *options) {
  return options->output_kind == OUTPUT_PIE || options->output_kind == OUTPUT_SHARED;
}

static inline bool is_relocatable(const Options *options) {
  return options->output_kind == OUTPUT_RELOCATABLE;
}

static inline const char *expand_sysroot(const Options *options, const char *path) {
  const size_t length = path[0] == '=' ? 1 : starts_with(path, "$SYSROOT") ? strlen("$SYSROOT") : 0;
  if (!length)
    return path;
  const bool needs_separator = options->has_sysroot_separator && path[length] != '/';
  return format_string("%s%s%s", options->sysroot, needs_separator ? "/" : "", path + length);
}
