// A linker script as the parser leaves it. elf/layout runs it and never changes it.
#pragma once

#include "patterns.h"
#include "tenon/script.h"
#include "tenon/support/map.h"

typedef struct Statement Statement;
typedef struct OutputDescription OutputDescription;

#define BUILTIN_SCRIPT_PATH "<built-in script>"

typedef struct {
  const char *path;
  const char *at;        // in the script's text
  uint32_t line, column; // the column counts bytes from 0
} Location;

// A name that the script assigns or reads.
typedef struct {
  const char *name;
  uint32_t index; // in Script.symbols
  // The first of each kind. A PROVIDE counts only if nothing else defines the symbol.
  const Statement *assignment, *provision;
  // DEFINED tests it before its first assignment, or that assignment reads it.
  bool uses_earlier_definition;
  bool is_hidden;

  // Set while symbols are resolved.
  Symbol *symbol;   // null unless the script assigns or needs it
  bool is_provided; // `provision` takes effect
  bool is_defined_by_file;
} ScriptSymbol;

typedef enum {
  OP_NUMBER,
  OP_DOT,
  OP_SIZEOF_HEADERS,
  // These have a symbol.
  OP_SYMBOL,
  OP_DEFINED,
  // These have a name.
  OP_ADDR,
  OP_LOADADDR,
  OP_SIZEOF,
  OP_ALIGNOF,
  OP_ORIGIN,
  OP_LENGTH,
  // These have one operand; the last two also have a name.
  OP_NEGATE,
  OP_COMPLEMENT,
  OP_NOT,
  OP_ABSOLUTE,
  OP_ALIGN_DOT,
  OP_NEXT,
  OP_LOG2CEIL,
  OP_DATA_SEGMENT_END,
  OP_SEGMENT_START,
  OP_ASSERT,
  // These have two.
  OP_MULTIPLY,
  OP_DIVIDE,
  OP_REMAINDER,
  OP_ADD,
  OP_SUBTRACT,
  OP_SHIFT_LEFT,
  OP_SHIFT_RIGHT,
  OP_AND,
  OP_XOR,
  OP_OR,
  OP_LESS,
  OP_LESS_OR_EQUAL,
  OP_GREATER,
  OP_GREATER_OR_EQUAL,
  OP_EQUAL,
  OP_NOT_EQUAL,
  OP_LOGICAL_AND,
  OP_LOGICAL_OR,
  OP_MAX,
  OP_MIN,
  OP_ALIGN,
  OP_DATA_SEGMENT_ALIGN,
  OP_DATA_SEGMENT_RELRO_END,
  // This has three.
  OP_CONDITIONAL,
  // CONSTANT(MAXPAGESIZE) and CONSTANT(COMMONPAGESIZE): unlike a literal, never an address.
  OP_CONSTANT,
} Operation;

typedef struct Expression {
  Operation operation;
  uint16_t depth;
  bool is_literal; // arithmetic on literals alone, which counts as one
  Location location;
  const struct Expression *operands[3]; // null after the last
  uint64_t number;
  union {
    ScriptSymbol *symbol;
    const char *name; // for OP_NUMBER, its digits if it is plain hexadecimal
  };
} Expression;

typedef struct {
  const char *text;
  uint32_t id; // in Script.file_patterns; patterns with the same text are one object
  // For "archive:member", the two parts; either may be "". Both are null without a colon.
  const char *archive, *member;
  PatternSet sections; // the SectionPatterns of the rules that have this file pattern
  bool is_from_user;
} FilePattern;

typedef struct Exclusion {
  const FilePattern *pattern;
  const struct Exclusion *next;
} Exclusion;

typedef enum { SORT_UNSET, SORT_NEVER, SORT_NAME, SORT_ALIGNMENT, SORT_PRIORITY } SortKey;
enum { SORT_KEY_COUNT = SORT_PRIORITY + 1 };

typedef struct {
  SortKey keys[2];
  bool is_reversed;
} SortOrder;

typedef struct SectionPattern {
  const char *text;
  uint32_t index; // within its rule
  SortOrder order;
  const Exclusion *exclusions;
  const struct InputRule *rule;
  struct SectionPattern *next;
} SectionPattern;

// An input section description, such as KEEP(*crt0.o(.text .text.*)).
typedef struct InputRule {
  uint32_t id; // in Script.rules; the lowest that matches a section takes it
  const Statement *statement;
  const OutputDescription *output;
  FilePattern *file;
  const Exclusion *exclusions;
  SectionPattern *patterns;
  uint64_t required_flags, forbidden_flags;
  int file_order; // 1 to sort files by name, -1 to sort them in reverse, else 0
  bool keeps, is_from_user;
} InputRule;

// A pattern of bytes, or an expression that gives four. Both are empty for none.
typedef struct {
  Bytes bytes;
  const Expression *expression;
} FillValue;

typedef enum {
  STATEMENT_ASSIGNMENT,
  STATEMENT_ASSERTION,
  STATEMENT_OUTPUT,
  STATEMENT_INSERT,
  STATEMENT_INPUT,
  STATEMENT_DATA,
  STATEMENT_FILL,
} StatementKind;

struct Statement {
  StatementKind kind;
  uint32_t length; // of its text, which starts at the location
  Location location;
  Statement *next;
  const Expression *expression; // of an assignment, an assertion or a data command
  union {
    struct {
      ScriptSymbol *target; // null for the location counter
      bool is_provision;
    };
    OutputDescription *output;
    struct {
      const char *insert_at;
      bool inserts_before;
    };
    InputRule *rule;
    struct {
      uint32_t data_size;
      const char *data_string; // for ASCIZ, which has no expression
    };
    FillValue fill;
  };
};

typedef struct {
  Statement *first, *last;
} StatementList;

typedef enum { CONSTRAINT_NONE, CONSTRAINT_READ_ONLY, CONSTRAINT_WRITABLE } Constraint;

// A reference to a region or a program header, which may be declared later.
typedef struct {
  const char *name; // null for none
  Location location;
} NameUse;

typedef VECTOR(NameUse) NameUseList;

// What follows an output section's closing brace.
typedef struct {
  NameUse region, load_region;
  NameUseList headers;
  FillValue fill;
} OutputPlacement;

struct OutputDescription {
  const char *name;
  uint32_t index; // in Script.outputs
  Location location;
  StatementList body;
  const Expression *address, *load_address, *alignment, *subalignment, *type;
  OutputPlacement placement;
  Constraint constraint;
  bool is_discard, is_noload, is_unallocated, is_read_only, aligns_with_input;
  // Within an OVERLAY, its first section. The others follow that one in Script.outputs.
  const OutputDescription *overlay;
  bool ends_overlay;
  bool has_data; // a command such as BYTE
};

// What sections are like, for MEMORY's attributes and for choosing an orphan's neighbour.
enum {
  TRAIT_ALLOCATED = 1 << 0,
  TRAIT_LOADED = 1 << 1,
  TRAIT_CONTENTS = 1 << 2,
  TRAIT_READ_ONLY = 1 << 3,
  TRAIT_CODE = 1 << 4,
  TRAIT_DATA = 1 << 5,
  TRAIT_THREAD_LOCAL = 1 << 6,
  TRAIT_DEBUG = 1 << 7,
};

typedef struct {
  const char *name, *attributes;
  uint32_t index; // in Script.regions
  const Expression *origin, *length;
  unsigned accepted_traits, refused_traits;
} RegionDescription;

typedef struct {
  const char *name;
  Location location;
  const Expression *type, *load_address, *flags;
  bool has_file_header, has_program_headers;
} HeaderDescription;

// NOCROSSREFS; or NOCROSSREFS_TO, which protects only the first section.
typedef struct {
  Location location;
  StringList sections;
  bool protects_first_only;
} CrossReferenceBan;

typedef struct {
  NameUse alias, region;
} RegionAlias;

typedef VECTOR(const Expression *) ExpressionList;

struct Script {
  const Options *options;
  ScriptSettings settings;
  StatementList statements; // those inside SECTIONS and those outside, in order
  VECTOR(OutputDescription *) outputs;
  VECTOR(InputRule *) rules; // the first is null, so that 0 means no rule
  VECTOR(RegionDescription *) regions;
  VECTOR(RegionAlias) region_aliases;
  VECTOR(HeaderDescription) headers;
  VECTOR(CrossReferenceBan) bans;
  VECTOR(ScriptSymbol *) symbols;
  NameUseList externs;
  NameUseList unfound_files;      // patterns without wildcards that name no input and no file
  NameUseList located_sections;   // named by ADDR or LOADADDR, so they get an address even if empty
  ExpressionList expressions;     // every whole expression, but for those of PROVIDE
  ExpressionList awaiting_inputs; // conditionals that need to know what the inputs define
  Map located_by_name;
  Map symbols_by_name, regions_by_name, file_patterns_by_text, named_inputs;
  VECTOR(FilePattern *) file_patterns; // the first is "*"
  PatternSet file_names, archive_names;
  Map *file_classes;
  struct Versions *versions;
  struct DeferredStatements *deferred;
  uint32_t include_count;
  bool replaces_default, uses_header_size, has_sane_expressions;
  bool has_plain_load; // a PT_LOAD without FILEHDR or PHDRS
  bool has_noted_command_line, inputs_are_resolved;
};

static inline bool takes_effect(const Statement *assignment) {
  const ScriptSymbol *target = assignment->target;
  return !assignment->is_provision || (target->is_provided && target->provision == assignment);
}

static inline bool is_assigned_by_script(const ScriptSymbol *symbol) {
  return symbol->assignment || symbol->is_provided;
}

// "file:line".
const char *location_text(Location location);
// A message that starts with the file, line and column, and ends with the line and a caret.
[[gnu::format(printf, 2, 3)]] const char *message_at(Location location, const char *format, ...);
// The statement as written, on one line.
const char *statement_text(const Statement *statement);

#define fail_at(location, ...) report_fatal("%s", message_at((location), __VA_ARGS__))
#define error_at(location, ...) report_error("%s", message_at((location), __VA_ARGS__))
#define warn_at(location, ...) report_warning("%s", message_at((location), __VA_ARGS__))
