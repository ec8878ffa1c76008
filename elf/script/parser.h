// What the files of the recursive-descent parser share.
#pragma once

#include "lexer.h"
#include "tenon/support/files.h"

// One for each file; INCLUDE makes another.
typedef struct Parser {
  Lexer lexer;
  Script *script;
  struct ScriptReading *reading;
  const struct Parser *includer;
  const MappedFile *file;  // null unless it is included
  ScriptSymbol *assigning; // the target of the assignment being read
  unsigned nesting;        // of the expression being read
  bool is_in_fill;         // where a number may be of any length
} Parser;

// One script, with the files that it includes.
typedef struct ScriptReading {
  InputItemList inputs;
  NameUseList literal_files; // file patterns without wildcards, which may name further inputs
  bool is_from_user, has_insert, reads_binary;
} ScriptReading;

typedef void ItemParser(Parser *parser, void *context);

// commands.c
void parse_script(Parser *parser);
// Reads "{", items and "}". INCLUDE and spare semicolons may stand among the items.
void parse_block(Parser *parser, ItemParser *parse_item, void *context);
// The path at which a file that a script names is found, or null.
const char *find_script_file(const Script *script, const char *name);

// expressions.c
const Expression *parse_expression(Parser *parser);
// The expression, and then ")".
const Expression *parse_last_argument(Parser *parser);
FillValue parse_fill(Parser *parser);
// A name from the table, as its value; or else any expression.
typedef struct {
  const char *name;
  uint64_t value;
} NamedConstant;
const Expression *parse_constant_or_expression(Parser *parser, const NamedConstant *constants,
                                               size_t count);
// Whether "(NOLOAD)" or its like is next.
bool is_at_section_type(const Lexer *lexer);
// An assignment, PROVIDE, HIDDEN or ASSERT, if one is next.
bool parse_assignment(Parser *parser, StatementList *list);
void add_provision(Parser *parser, const char *name, const Expression *value);
Expression *new_expression(Operation operation, Location location, const Expression *first,
                           const Expression *second);
Expression *new_section_query(Script *script, Operation operation, NameUse section);

// sections.c
void parse_sections(Parser *parser);
// Appends a statement whose text runs from `start` to the last token taken.
Statement *add_statement(const Parser *parser, StatementList *list, StatementKind kind,
                         Location start);

// input_rules.c
void parse_input_rule(Parser *parser, OutputDescription *output);
FilePattern *intern_file_pattern(Script *script, const char *text);

// versions.c
void parse_version_command(Parser *parser);
void read_version_options(Script *script);
