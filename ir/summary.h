// What the survey finds out about one module. It depends on that file alone, so the cache keeps it,
// and it lets the linker plan the whole of LTO without LLVM.
#pragma once

#include "graph.h"
#include "results.h"

// An offset in Summary.strings. 0 is the empty string.
typedef uint32_t Text;

// The section that the code generator gives a definition whose source names none.
typedef enum : uint8_t {
  DEFAULT_TEXT,
  DEFAULT_HOT_TEXT,
  DEFAULT_UNLIKELY_TEXT,
  DEFAULT_PROFILED_TEXT, // any of the three, as the profile says
  DEFAULT_RODATA,
  DEFAULT_STRING,
  DEFAULT_MERGEABLE,
  DEFAULT_RELRO, // under the PIC relocation model; otherwise .rodata
  DEFAULT_DATA,
  DEFAULT_BSS,
  DEFAULT_TDATA,
  DEFAULT_TBSS,
} DefaultSection;

typedef struct {
  Node node;
  Text name;
  Text section;
  Text signature;  // of a function under --warn-type-mismatch; an appending array's element type
  uint32_t symbol; // 1 + its index in InputFile.symbols; 0 if no other file can see it
  uint32_t order;  // among the file's definitions
  uint32_t bytes;  // a variable's size, if known
  uint8_t alignment_log2; // of a variable
  GlobalKind kind;
  DefaultSection section_kind;
  uint8_t linkage;         // LLVMLinkage
  uint8_t unnamed_address; // LLVMUnnamedAddr
  bool is_definition : 1;
  bool is_constant : 1;
  bool is_only_read : 1;       // a variable that this module only loads from
  bool may_be_interposed : 1;  // a function or constant that its compiler did not bind locally
  bool is_uninitialized : 1;   // its initializer is undef
  bool has_unique_section : 1; // its section has the split name under any options
  bool is_string : 1;          // see is_mergeable_string
  bool has_pragma_section : 1; // see GlobalRecord
  bool is_hot : 1;             // by a profile
  bool has_type_metadata : 1;
  bool is_importable : 1; // the pack holds it
  // survey_assembly.c explains the rest.
  bool is_pinned : 1;
  bool is_assembly_local : 1;     // a static that assembly names, or a declaration of a local label
  bool is_assembly_subject : 1;   // a directive applies to this definition
  bool is_weak_in_assembly : 1;   // a declaration that .weak names
  bool is_global_in_assembly : 1; // a declaration that .comm defines, or .symver renames to `name`
  bool has_pinned_assembly : 1;   // its inline assembly must not leave the function
  bool has_assembly_state : 1;    // and must be assembled even if nothing calls the function
  bool has_assembly_globals : 1;  // it has .globl or .weak, so it cannot be assembled twice
  bool has_inline_sections : 1;   // its self-contained inline assembly enters other sections
} GlobalSummary;

// What counts against the limit on imports. The inliner takes far more where a profile says it
// pays.
static inline uint32_t import_size(const GlobalSummary *function) {
  enum { HOT_FACTOR = 10 };
  return function->is_hot ? function->node.size / HOT_FACTOR : function->node.size;
}

// Modules whose flags have the same name and different values cannot be merged.
typedef struct {
  uint64_t name, value; // hashes
} FlagSummary;

// An entry of llvm.global_ctors or llvm.global_dtors.
typedef struct {
  uint32_t priority;
  uint32_t function, key; // indices in Summary.globals, or NO_GLOBAL
  bool is_destructor;
} StructorSummary;

typedef struct {
  Text assembly;      // unless it is in Summary.assembly_object
  Text features;      // of the module's functions, for its assembly
  uint8_t code_model; // LLVMCodeModel
  bool is_position_independent;
  bool is_from_compiler;     // as opposed to handwritten IR
  bool has_pinned_partition; // its assembly is compiled together with IR
  bool is_wholly_pinned;     // all of its definitions are pinned
  bool has_assembly_scope;   // its assembly has names that other files' assembly must not see
  bool leaves_section;       // its inline assembly does
  bool has_invalid_debug_information;
  bool has_non_c_unit; // in its debug information
  bool reads_unknown_files;
  bool needs_standard_pipeline;
  bool has_type_metadata;
  bool has_type_tests;  // for devirtualisation or CFI
  bool has_type_checks; // type tests that cannot simply be dropped
} ModuleTraits;

typedef enum : uint8_t { DEBUG_NAME_SYMBOL, DEBUG_NAME_ODR_TYPE, DEBUG_NAME_C_TYPE } DebugNameKind;

// A name in the debug information; see debug_names.c.
typedef struct {
  uint64_t hash, definition_hash;
  DebugNameKind kind;
} DebugName;

typedef VECTOR(Text) TextList;

typedef struct {
  ModuleTraits traits;
  VECTOR(GlobalSummary) globals; // parallel to list_globals
  VECTOR(Edge) edges;
  VECTOR(FlagSummary) flags;
  VECTOR(StructorSummary) structors; // the constructors, then the destructors
  TextList assembly_operands;        // names that may be other files' symbols
  TextList assembly_locals;          // names of symbols that are local to the file's object
  TextList inline_globals;           // global symbols that inline assembly defines
  TextList binary_files;             // read by .incbin
  VECTOR(DebugName) debug_names;
  VECTOR(char) strings;
  Bytes pack;            // bitcode with the definitions that other units may import
  Bytes assembly_object; // the module assembly, if it is assembled alone
} Summary;

static inline const char *text_of(const Summary *summary, Text text) {
  return summary->strings.items + text;
}

Text store_text(Summary *summary, const char *text, size_t length);
ByteBuffer encode_summary(const Summary *summary);
// The summary points into the bytes.
Summary decode_summary(Bytes bytes);
void free_summary(Summary *summary);
