// Parses expressions and assignments. The operators and their precedence are C's.
#include "parser.h"

#include <ctype.h>

// Expressions are parsed and evaluated by recursion, so this bounds the stack.
enum { DEEPEST_EXPRESSION = 2000 };

typedef struct {
  const char *text;
  Operation operation;
  int precedence;
  bool can_assign; // as in +=
} BinaryOperator;

// An operator stands before any that is its prefix.
static const BinaryOperator BINARY_OPERATORS[] = {
    {"||", OP_LOGICAL_OR, 1, false},
    {"&&", OP_LOGICAL_AND, 2, false},
    {"|", OP_OR, 3, true},
    {"^", OP_XOR, 4, true},
    {"&", OP_AND, 5, true},
    {"==", OP_EQUAL, 6, false},
    {"!=", OP_NOT_EQUAL, 6, false},
    {"<<", OP_SHIFT_LEFT, 8, true},
    {">>", OP_SHIFT_RIGHT, 8, true},
    {"<=", OP_LESS_OR_EQUAL, 7, false},
    {">=", OP_GREATER_OR_EQUAL, 7, false},
    {"<", OP_LESS, 7, false},
    {">", OP_GREATER, 7, false},
    {"+", OP_ADD, 9, true},
    {"-", OP_SUBTRACT, 9, true},
    {"*", OP_MULTIPLY, 10, true},
    {"/", OP_DIVIDE, 10, true},
    {"%", OP_REMAINDER, 10, true},
};

typedef struct {
  const char *name;
  Operation operation;
  // A letter an argument: Expression, Symbol, Output section, Name, Message or Page size.
  const char *arguments;
} Function;

static const Function FUNCTIONS[] = {
    {"ABSOLUTE", OP_ABSOLUTE, "E"},
    {"ADDR", OP_ADDR, "O"},
    {"ALIGN", OP_ALIGN_DOT, "E"},
    {"ALIGNOF", OP_ALIGNOF, "O"},
    {"ASSERT", OP_ASSERT, "EM"},
    {"BLOCK", OP_ALIGN_DOT, "E"},
    {"CONSTANT", OP_CONSTANT, "P"},
    {"DATA_SEGMENT_ALIGN", OP_DATA_SEGMENT_ALIGN, "EE"},
    {"DATA_SEGMENT_END", OP_DATA_SEGMENT_END, "E"},
    {"DATA_SEGMENT_RELRO_END", OP_DATA_SEGMENT_RELRO_END, "EE"},
    {"DEFINED", OP_DEFINED, "S"},
    {"LENGTH", OP_LENGTH, "N"},
    {"LOADADDR", OP_LOADADDR, "O"},
    {"LOG2CEIL", OP_LOG2CEIL, "E"},
    {"MAX", OP_MAX, "EE"},
    {"MIN", OP_MIN, "EE"},
    {"NEXT", OP_NEXT, "E"},
    {"ORIGIN", OP_ORIGIN, "N"},
    {"SEGMENT_START", OP_SEGMENT_START, "NE"},
    {"SIZEOF", OP_SIZEOF, "O"},
};

static const Expression *parse_conditional(Parser *parser);

static ScriptSymbol *intern_symbol(Script *script, const char *name) {
  void **slot = map_string_slot(&script->symbols_by_name, name);
  if (!*slot) {
    ScriptSymbol *symbol = NEW(ScriptSymbol);
    symbol->name = name;
    symbol->index = (uint32_t)script->symbols.count;
    vector_push(&script->symbols, symbol);
    *slot = symbol;
  }
  return *slot;
}

// An expression reads a symbol as an undefined reference does, so --wrap applies.
static ScriptSymbol *intern_reference(Script *script, const char *name) {
  static const char REAL_PREFIX[] = "__real_";
  FOR_EACH (wrapped, &script->options->resolve.wrap) {
    if (strings_equal(name, *wrapped))
      return intern_symbol(script, format_string("__wrap_%s", name));
    if (starts_with(name, REAL_PREFIX) && strings_equal(name + strlen(REAL_PREFIX), *wrapped))
      return intern_symbol(script, *wrapped);
  }
  return intern_symbol(script, name);
}

static void check_depth(unsigned depth, Location location) {
  if (depth > DEEPEST_EXPRESSION)
    fail_at(location, "this expression is nested more than %d deep", DEEPEST_EXPRESSION);
}

static bool is_arithmetic(Operation operation) {
  return (operation >= OP_NEGATE && operation <= OP_NOT) || operation == OP_LOG2CEIL ||
         (operation >= OP_MULTIPLY && operation <= OP_MIN) || operation == OP_CONDITIONAL;
}

static void add_operand(Expression *expression, const Expression *operand) {
  size_t count = 0;
  while (expression->operands[count])
    count++;
  expression->operands[count] = operand;
  expression->depth = (uint16_t)MAX(expression->depth, operand->depth + 1);
  expression->is_literal = operand->is_literal &&
                           (count ? expression->is_literal : is_arithmetic(expression->operation));
  check_depth(expression->depth, expression->location);
}

Expression *new_expression(Operation operation, Location location, const Expression *first,
                           const Expression *second) {
  Expression *expression = NEW(Expression);
  expression->operation = operation;
  expression->location = location;
  if (first)
    add_operand(expression, first);
  if (second)
    add_operand(expression, second);
  return expression;
}

Expression *new_section_query(Script *script, Operation operation, NameUse section) {
  Expression *expression = new_expression(operation, section.location, nullptr, nullptr);
  expression->name = section.name;
  if (operation != OP_ADDR && operation != OP_LOADADDR)
    return expression;
  void **slot = map_string_slot(&script->located_by_name, section.name);
  if (!*slot)
    vector_push(&script->located_sections, section);
  *slot = expression;
  return expression;
}

static Expression *new_symbol_use(const Parser *parser, Word name) {
  if (word_is(name, "."))
    return new_expression(OP_DOT, name.location, nullptr, nullptr);
  Expression *expression = new_expression(OP_SYMBOL, name.location, nullptr, nullptr);
  ScriptSymbol *symbol = intern_reference(parser->script, word_text(name));
  symbol->uses_earlier_definition |= symbol == parser->assigning && !symbol->assignment;
  expression->symbol = symbol;
  return expression;
}

static uint64_t parse_page_size(Parser *parser) {
  const LayoutOptions *options = &parser->script->options->layout;
  if (accept_keyword(&parser->lexer, "MAXPAGESIZE"))
    return options->max_page_size;
  if (accept_keyword(&parser->lexer, "COMMONPAGESIZE"))
    return options->common_page_size;
  fail_expecting(&parser->lexer, "MAXPAGESIZE or COMMONPAGESIZE");
}

static const Expression *parse_arguments(Parser *parser, const Function *function, Location start) {
  Lexer *lexer = &parser->lexer;
  Expression *call = new_expression(function->operation, start, nullptr, nullptr);
  for (const char *argument = function->arguments; *argument; argument++) {
    if (argument != function->arguments)
      expect_mark(lexer, ',');
    switch (*argument) {
    case 'E':
      add_operand(call, parse_conditional(parser));
      break;
    case 'S':
      call->symbol = intern_reference(parser->script, expect_name(lexer, NAME_SECTION, "a symbol"));
      call->symbol->uses_earlier_definition |= !call->symbol->assignment;
      break;
    case 'O':
      call = new_section_query(parser->script, function->operation,
                               expect_name_use(lexer, "an output section's name"));
      break;
    case 'P':
      call->number = parse_page_size(parser);
      break;
    default:
      call->name = expect_name(lexer, NAME_SECTION, *argument == 'M' ? "a message" : "a name");
    }
  }
  if (call->operation == OP_ALIGN_DOT && accept_mark(lexer, ',')) {
    call->operation = OP_ALIGN;
    add_operand(call, parse_conditional(parser));
  }
  expect_mark(lexer, ')');
  return call;
}

bool is_at_section_type(const Lexer *lexer) {
  static const char *const TYPES[] = {"NOLOAD",  "DSECT",    "COPY", "INFO",
                                      "OVERLAY", "READONLY", "TYPE"};
  Lexer ahead = *lexer;
  if (!accept_mark(&ahead, '('))
    return false;
  for (size_t i = 0; i < COUNT_OF(TYPES); i++)
    if (accept_keyword(&ahead, TYPES[i]))
      return true;
  return *ahead.at == ')';
}

static const Expression *parse_call(Parser *parser, Word name) {
  expect_mark(&parser->lexer, '(');
  for (size_t i = 0; i < COUNT_OF(FUNCTIONS); i++)
    if (word_is_in_any_case(name, FUNCTIONS[i].name))
      return parse_arguments(parser, &FUNCTIONS[i], name.location);
  const char *text = word_text(name);
  for (size_t i = 0; i < COUNT_OF(FUNCTIONS); i++)
    if (edit_distance(text, FUNCTIONS[i].name, 2) <= (name.length > 4 ? 2U : 1U))
      fail_at(name.location, "unknown function %s; did you mean %s?", text, FUNCTIONS[i].name);
  fail_at(name.location,
          "unknown function %s; if it is a macro, run the script through the C "
          "preprocessor first (cpp -P)",
          text);
}

static const Expression *parse_primary(Parser *parser) {
  Lexer *lexer = &parser->lexer;
  const Location start = lexer_location(lexer);
  if (accept_mark(lexer, '(')) {
    const Expression *inner = parse_conditional(parser);
    expect_mark(lexer, ')');
    return inner;
  }
  Number number;
  if (accept_number(lexer, &number)) {
    if (number.overflows && !(parser->is_in_fill && number.hex_digits))
      fail_at(start, "this number does not fit in 64 bits");
    Expression *literal = new_expression(OP_NUMBER, start, nullptr, nullptr);
    literal->number = number.value;
    literal->is_literal = true;
    literal->name = number.hex_digits;
    return literal;
  }
  const Word name = expect_word(lexer, NAME_SYMBOL, "an expression");
  if (word_is(name, "SIZEOF_HEADERS") || word_is(name, "sizeof_headers")) {
    parser->script->uses_header_size = true;
    return new_expression(OP_SIZEOF_HEADERS, start, nullptr, nullptr);
  }
  if (*lexer->at == '(' && !is_at_section_type(lexer))
    return parse_call(parser, name);
  return new_symbol_use(parser, name);
}

static const Expression *parse_unary(Parser *parser) {
  const Location start = lexer_location(&parser->lexer);
  const char mark = *parser->lexer.at;
  check_depth(++parser->nesting, start);
  const Expression *result = nullptr;
  if (mark == '-' || mark == '~' || mark == '!' || mark == '+') {
    lexer_advance(&parser->lexer, 1);
    result = parse_unary(parser);
    if (mark == '-')
      result = new_expression(OP_NEGATE, start, result, nullptr);
    else if (mark != '+')
      result = new_expression(mark == '~' ? OP_COMPLEMENT : OP_NOT, start, result, nullptr);
  } else {
    result = parse_primary(parser);
  }
  parser->nesting--;
  return result;
}

static const BinaryOperator *operator_at(const char *text) {
  for (size_t i = 0; i < COUNT_OF(BINARY_OPERATORS); i++) {
    const char *spelling = BINARY_OPERATORS[i].text;
    if (text[0] == spelling[0] && (!spelling[1] || text[1] == spelling[1]))
      return &BINARY_OPERATORS[i];
  }
  return nullptr;
}

static const Expression *parse_binary(Parser *parser, int lowest_precedence) {
  Lexer *lexer = &parser->lexer;
  const Expression *left = parse_unary(parser);
  for (;;) {
    const BinaryOperator *binary = operator_at(lexer->at);
    // A fill has no terminator, so the next section's name may follow it directly.
    if (!binary || binary->precedence < lowest_precedence || starts_with(lexer->at, "/DISCARD/"))
      return left;
    const Location location = lexer_location(lexer);
    lexer_advance(lexer, strlen(binary->text));
    const Expression *right = parse_binary(parser, binary->precedence + 1);
    left = new_expression(binary->operation, location, left, right);
  }
}

static const Expression *parse_conditional(Parser *parser) {
  const Expression *condition = parse_binary(parser, 0);
  const Location location = lexer_location(&parser->lexer);
  if (!accept_mark(&parser->lexer, '?'))
    return condition;
  parser->nesting++;
  Expression *choice =
      new_expression(OP_CONDITIONAL, location, condition, parse_conditional(parser));
  expect_mark(&parser->lexer, ':');
  add_operand(choice, parse_conditional(parser));
  parser->nesting--;
  return choice;
}

const Expression *parse_expression(Parser *parser) {
  const Expression *expression = parse_conditional(parser);
  vector_push(&parser->script->expressions, expression);
  return expression;
}

const Expression *parse_last_argument(Parser *parser) {
  const Expression *expression = parse_expression(parser);
  expect_mark(&parser->lexer, ')');
  return expression;
}

const Expression *parse_constant_or_expression(Parser *parser, const NamedConstant *constants,
                                               size_t count) {
  const Location start = lexer_location(&parser->lexer);
  for (size_t i = 0; i < count; i++) {
    if (accept_keyword(&parser->lexer, constants[i].name)) {
      Expression *constant = new_expression(OP_CONSTANT, start, nullptr, nullptr);
      constant->number = constants[i].value;
      return constant;
    }
  }
  return parse_expression(parser);
}

// A lone hexadecimal number is a pattern of as many bytes as it has pairs of digits.
FillValue parse_fill(Parser *parser) {
  parser->is_in_fill = true;
  const Expression *expression = parse_expression(parser);
  parser->is_in_fill = false;
  if (expression->operation != OP_NUMBER || !expression->name)
    return (FillValue){.expression = expression};
  const size_t count = strlen(expression->name);
  uint8_t *bytes = NEW_ARRAY(uint8_t, (count + 1) / 2);
  for (size_t i = 0; i < count; i++) {
    const int digit = tolower((unsigned char)expression->name[i]);
    uint8_t *byte = &bytes[(i + count % 2) / 2];
    *byte = (uint8_t)(*byte << 4 | (isdigit(digit) ? digit - '0' : digit - 'a' + 10));
  }
  return (FillValue){.bytes = {bytes, (count + 1) / 2}};
}

// The length of the assignment operator at `text`, or 0.
static size_t assignment_operator_length(const char *text) {
  if (text[0] == '=')
    return text[1] != '=';
  const BinaryOperator *binary = operator_at(text);
  const size_t length = binary && binary->can_assign ? strlen(binary->text) : 0;
  return length && text[length] == '=' ? length + 1 : 0;
}

static void record_assignment(Statement *statement, ScriptSymbol *target, bool is_provision) {
  statement->target = target;
  statement->is_provision = is_provision;
  if (target && is_provision && !target->provision)
    target->provision = statement;
  if (target && !is_provision && !target->assignment)
    target->assignment = statement;
}

void add_provision(Parser *parser, const char *name, const Expression *value) {
  Statement *statement =
      add_statement(parser, &parser->script->statements, STATEMENT_ASSIGNMENT, value->location);
  statement->length = 0;
  statement->expression = value;
  record_assignment(statement, intern_symbol(parser->script, name), true);
}

// Reads from the operator on. "a += b" becomes "a = a + b".
static const Expression *parse_assigned_value(Parser *parser, Word name) {
  Lexer *lexer = &parser->lexer;
  const size_t length = assignment_operator_length(lexer->at);
  if (!length)
    fail_expecting(lexer, "'='");
  const BinaryOperator *binary = length > 1 ? operator_at(lexer->at) : nullptr;
  const Location location = lexer_location(lexer);
  lexer_advance(lexer, length);
  const Expression *value = parse_conditional(parser);
  return binary ? new_expression(binary->operation, location, new_symbol_use(parser, name), value)
                : value;
}

// Only a plain assignment needs its semicolon, and not at the end of a block or of --defsym.
static void finish_assignment(Lexer *lexer, bool is_wrapped) {
  if (accept_mark(lexer, ';') || accept_mark(lexer, ',') || is_wrapped)
    return;
  if (*lexer->at && *lexer->at != '}')
    fail_expecting(lexer, "';' after the assignment");
}

bool parse_assignment(Parser *parser, StatementList *list) {
  Lexer *lexer = &parser->lexer;
  const Location start = lexer_location(lexer);
  Lexer ahead = *lexer;
  Word name = accept_word(&ahead, NAME_SECTION);
  if (!name.start)
    return false;
  if (*ahead.at == '(' && word_is_in_any_case(name, "ASSERT")) {
    const Expression *assertion = parse_primary(parser);
    vector_push(&parser->script->expressions, assertion);
    add_statement(parser, list, STATEMENT_ASSERTION, start)->expression = assertion;
    finish_assignment(lexer, true);
    return true;
  }
  const bool is_call = *ahead.at == '(';
  const bool provides_hidden = is_call && word_is_in_any_case(name, "PROVIDE_HIDDEN");
  const bool provides = provides_hidden || (is_call && word_is_in_any_case(name, "PROVIDE"));
  const bool hides = provides_hidden || (is_call && word_is_in_any_case(name, "HIDDEN"));
  if (!provides && !hides && !assignment_operator_length(ahead.at))
    return false;
  *lexer = ahead;
  if (is_call) {
    expect_mark(lexer, '(');
    name = expect_word(lexer, NAME_SECTION, "a symbol");
    if (word_is(name, "."))
      fail_at(name.location, "the location counter cannot be provided or hidden");
  }

  ScriptSymbol *target =
      word_is(name, ".") ? nullptr : intern_symbol(parser->script, word_text(name));
  parser->assigning = target;
  const Expression *value = parse_assigned_value(parser, name);
  parser->assigning = nullptr;
  if (is_call)
    expect_mark(lexer, ')');
  // A PROVIDE that cannot take effect must not hide the symbol.
  if (target && hides && (!provides || (!target->provision && !target->assignment)))
    target->is_hidden = true;
  else if (target && !provides && !target->assignment)
    target->is_hidden = false;
  if (!provides)
    vector_push(&parser->script->expressions, value);
  Statement *statement = add_statement(parser, list, STATEMENT_ASSIGNMENT, start);
  statement->expression = value;
  record_assignment(statement, target, provides);
  finish_assignment(lexer, is_call);
  return true;
}
