// Evaluates expressions by GNU ld's rules.
//
// A value is a plain number, an absolute address, or an offset in an output section. Inside a
// section, literals and absolute symbols are numbers, and a number assigned there is an offset.
// Outside, they are absolute addresses. An operator works on offsets if it can, and otherwise makes
// both operands absolute.
#include "state.h"
#include "tenon/elf.h"

#define complain(pass, expression, ...)                                                            \
  ((pass)->is_final ? error_at((expression)->location, __VA_ARGS__) : (void)0)

static Value number(uint64_t value) { return (Value){VALUE_NUMBER, value, nullptr}; }

static bool numbers_are_addresses(const Pass *pass) {
  return !pass->section && !pass->state->script->has_sane_expressions;
}

static Value literal(const Pass *pass, uint64_t value) {
  return (Value){numbers_are_addresses(pass) ? VALUE_ABSOLUTE : VALUE_NUMBER, value, nullptr};
}

// An address, in the form that the location counter has here.
static Value like_dot(Pass *pass, uint64_t address) {
  pass->is_from_dot = true;
  if (!pass->section)
    return (Value){VALUE_ABSOLUTE, address, current_home(pass)};
  return (Value){VALUE_RELATIVE, address - pass->section->section.address, pass->section};
}

static Value make_absolute(Pass *pass, Value value) {
  pass->is_from_dot = false;
  return (Value){VALUE_ABSOLUTE, address_of(value), value.section};
}

// Scripts may align to any number, not only to a power of two.
static uint64_t round_up(uint64_t value, uint64_t multiple) {
  return multiple <= 1 ? value : (value + multiple - 1) / multiple * multiple;
}

Region *find_region(const LayoutState *state, NameUse name) {
  if (!name.name)
    return nullptr;
  const RegionDescription *found = map_find_string(&state->script->regions_by_name, name.name);
  if (found)
    return &state->regions[found->index];
  FOR_EACH (region, &state->script->regions)
    if (edit_distance(name.name, (*region)->name, 2) <= 2 ||
        !strcasecmp(name.name, (*region)->name))
      fail_at(name.location, "MEMORY declares no region %s; did you mean %s?", name.name,
              (*region)->name);
  fail_at(name.location, "MEMORY declares no region %s", name.name);
}

static Value read_definition(Pass *pass, const Expression *use, const Symbol *symbol) {
  const InputSection *section = symbol->section;
  pass->type_read = symbol->type;
  pass->state->reads_linker_symbols |= symbol->state == SYMBOL_ASSIGNED;
  if (symbol->state == SYMBOL_SHARED)
    complain(pass, use, "%s is in a shared library, so its address is not known", symbol->name);
  else if (!is_defined_here(symbol))
    complain(pass, use, "undefined symbol %s in an expression%s", symbol->name,
             strpbrk(symbol->name, "abcdefghijklmnopqrstuvwxyz")
                 ? ""
                 : "; if it is a macro, run the script through the C preprocessor first");
  else if (section && !section->output)
    complain(pass, use, "%s is in the discarded section %s", symbol->name, section->name);
  else if (section)
    return (Value){VALUE_RELATIVE, elf_symbol_address(symbol) - section->output->address,
                   section->output->rule};
  else
    return literal(pass, symbol->value);
  return literal(pass, 0);
}

static bool is_assigned_yet(const Pass *pass, const ScriptSymbol *symbol) {
  return pass->is_in_memory_command ? is_assigned_by_script(symbol)
                                    : pass->state->symbols[symbol->index].pass == pass->state->pass;
}

static Value read_symbol(Pass *pass, const Expression *use) {
  const LayoutState *state = pass->state;
  const ScriptSymbol *symbol = use->symbol;
  pass->symbols_read++;
  pass->state->needs_another_round = true;
  if (!is_assigned_by_script(symbol))
    return read_definition(pass, use, symbol_table_intern(state->resolver->table, symbol->name));
  if (!is_assigned_yet(pass, symbol) && (symbol->is_defined_by_file || symbol == pass->assigning))
    return read_definition(pass, use, resolver_file_definition(state->resolver, symbol->symbol));
  // For a forward reference, this is the value from the pass before.
  const SymbolValue *assigned = &state->symbols[symbol->index];
  pass->type_read = assigned->type;
  if (assigned->value.kind == VALUE_RELATIVE)
    return assigned->value;
  Value value = literal(pass, assigned->value.number);
  value.section = assigned->value.section;
  return value;
}

static bool is_defined(const Pass *pass, const ScriptSymbol *symbol) {
  if (symbol->is_defined_by_file)
    return true;
  if (is_assigned_by_script(symbol))
    return is_assigned_yet(pass, symbol);
  const Symbol *found = symbol_table_find(pass->state->resolver->table, symbol->name);
  return found && is_defined_here(found);
}

static OutputRule *next_section(const Pass *pass) {
  for (const Step *step = pass->step; step && (step = step->next) != &pass->state->steps;)
    if (step->output && is_in_memory(step->output))
      return step->output;
  return nullptr;
}

static Value query_section(Pass *pass, const Expression *query) {
  pass->state->needs_another_round = true;
  const bool means_next =
      query->operation >= OP_SIZEOF && strings_equal(query->name, "NEXT_SECTION");
  OutputRule *output = means_next ? next_section(pass) : find_output(pass->state, query->name);
  if (!output && means_next)
    return number(0);
  if (!output) {
    complain(pass, query, "there is no output section %s", query->name);
    return number(0);
  }
  switch (query->operation) {
  case OP_ADDR:
    return (Value){VALUE_RELATIVE, 0, output};
  case OP_LOADADDR:
    pass->is_from_dot &= !output->description->load_address;
    return (Value){VALUE_ABSOLUTE, output->section.load_address, nullptr};
  case OP_SIZEOF:
    return number(output->section.size);
  default:
    return number(output->is_only_located ? 0 : output->alignment);
  }
}

static uint64_t read_segment_start(const Pass *pass, const char *name, uint64_t fallback) {
  const NamedAddressList *starts = &pass->state->options->layout.segment_starts;
  for (size_t i = 0; i < starts->count; i++) {
    if (strings_equal(starts->items[i].name, name)) {
      pass->state->is_segment_read[i] = true;
      return starts->items[i].address;
    }
  }
  return fallback;
}

static Value evaluate_unary(Pass *pass, const Expression *expression) {
  Value value = evaluate(pass, expression->operands[0]);
  switch (expression->operation) {
  case OP_ABSOLUTE:
    return (Value){VALUE_ABSOLUTE, make_absolute(pass, value).number, nullptr};
  case OP_ALIGN_DOT:
    return like_dot(pass, round_up(pass->dot, value.number));
  case OP_NEXT:
    return (Value){VALUE_ABSOLUTE, round_up(pass->dot, make_absolute(pass, value).number),
                   pass->section ? pass->section : current_home(pass)};
  case OP_SEGMENT_START:
    return like_dot(pass, read_segment_start(pass, expression->name, address_of(value)));
  case OP_DATA_SEGMENT_END:
    end_data_segment(pass, address_of(value));
    return value;
  case OP_ASSERT:
    if (!value.number)
      complain(pass, expression, "%s", expression->name);
    return value;
  case OP_LOG2CEIL:
    return number(value.number <= 1 ? 0 : 64 - (uint64_t)__builtin_clzll(value.number - 1));
  case OP_NEGATE:
    value.number = -value.number;
    break;
  case OP_COMPLEMENT:
    value.number = ~value.number;
    break;
  default:
    value.number = !value.number;
  }
  if (value.kind != VALUE_RELATIVE)
    value.section = nullptr;
  return value;
}

// Division is signed, as in GNU ld.
static uint64_t divide(const Pass *pass, const Expression *expression, uint64_t a, uint64_t b) {
  const bool wants_quotient = expression->operation == OP_DIVIDE;
  if (!b) {
    complain(pass, expression, "division by zero");
    return 0;
  }
  if (b == UINT64_MAX) // the one divisor that can overflow
    return wants_quotient ? -a : 0;
  return (uint64_t)(wants_quotient ? (int64_t)a / (int64_t)b : (int64_t)a % (int64_t)b);
}

static uint64_t calculate(Pass *pass, const Expression *expression, uint64_t a, uint64_t b) {
  // clang-format off
  switch (expression->operation) {
  case OP_MULTIPLY: return a * b;
  case OP_ADD: return a + b;
  case OP_SUBTRACT: return a - b;
  case OP_SHIFT_LEFT: return a << (b % 64);
  case OP_SHIFT_RIGHT: return a >> (b % 64);
  case OP_AND: return a & b;
  case OP_XOR: return a ^ b;
  case OP_OR: return a | b;
  case OP_LESS: return a < b;
  case OP_LESS_OR_EQUAL: return a <= b;
  case OP_GREATER: return a > b;
  case OP_GREATER_OR_EQUAL: return a >= b;
  case OP_EQUAL: return a == b;
  case OP_NOT_EQUAL: return a != b;
  case OP_LOGICAL_AND: return a && b;
  case OP_LOGICAL_OR: return a || b;
  case OP_MAX: return MAX(a, b);
  case OP_MIN: return MIN(a, b);
  case OP_ALIGN: return round_up(a, b);
  case OP_DATA_SEGMENT_ALIGN: return start_data_segment(pass, a, b);
  case OP_DATA_SEGMENT_RELRO_END: return end_relro(pass, a, b);
  default: return divide(pass, expression, a, b);
  }
  // clang-format on
}

// The section that a result moves with, given those of its operands. A distance moves with none.
static OutputRule *section_of_result(Operation operation, OutputRule *left, OutputRule *right) {
  switch (operation) {
  case OP_ADD:
  case OP_AND:
  case OP_OR:
    return left && right ? nullptr : left ? left : right;
  case OP_SUBTRACT:
  case OP_ALIGN:
    return right ? nullptr : left;
  case OP_MAX:
  case OP_MIN:
    return left ? left : right;
  default:
    return nullptr;
  }
}

static Value evaluate_binary(Pass *pass, const Expression *expression) {
  const Operation operation = expression->operation;
  Value left = evaluate(pass, expression->operands[0]);
  Value right = evaluate(pass, expression->operands[1]);
  const bool has_number = left.kind == VALUE_NUMBER || right.kind == VALUE_NUMBER;
  if (!has_number &&
      (left.kind != right.kind || (left.kind == VALUE_RELATIVE && left.section != right.section))) {
    left = make_absolute(pass, left);
    right = make_absolute(pass, right);
  }
  Value result = right.kind == VALUE_NUMBER ? left : right;
  result.number = calculate(pass, expression, left.number, right.number);
  if (operation >= OP_LESS && operation <= OP_LOGICAL_OR)
    return number(result.number);
  if (operation < OP_LESS && left.kind == right.kind)
    result.kind = literal(pass, 0).kind;
  if (result.kind != VALUE_RELATIVE)
    result.section = section_of_result(operation, left.section, right.section);
  return result;
}

static Value evaluate_conditional(Pass *pass, const Expression *expression) {
  const uint32_t symbols_read = pass->symbols_read;
  const uint8_t type_read = pass->type_read;
  const bool holds = evaluate(pass, expression->operands[0]).number != 0;
  pass->symbols_read = symbols_read;
  pass->type_read = type_read;
  return evaluate(pass, expression->operands[holds ? 1 : 2]);
}

Value evaluate(Pass *pass, const Expression *expression) {
  const NameUse region = {expression->name, expression->location};
  switch (expression->operation) {
  case OP_NUMBER:
    return literal(pass, expression->number);
  case OP_CONSTANT:
    return number(expression->number);
  case OP_DOT:
    return like_dot(pass, pass->dot);
  case OP_SIZEOF_HEADERS:
    return number(pass->state->header_size);
  case OP_SYMBOL:
    return read_symbol(pass, expression);
  case OP_DEFINED:
    return number(is_defined(pass, expression->symbol));
  case OP_ADDR:
  case OP_LOADADDR:
  case OP_SIZEOF:
  case OP_ALIGNOF:
    return query_section(pass, expression);
  case OP_ORIGIN:
    return like_dot(pass, find_region(pass->state, region)->public.origin);
  case OP_LENGTH:
    return number(find_region(pass->state, region)->public.length);
  case OP_CONDITIONAL:
    return evaluate_conditional(pass, expression);
  default:
    break;
  }
  const Value value = expression->operands[1] ? evaluate_binary(pass, expression)
                                              : evaluate_unary(pass, expression);
  return expression->is_literal ? literal(pass, value.number) : value;
}

uint64_t evaluate_address(Pass *pass, const Expression *expression) {
  OutputRule *section = pass->section;
  pass->section = nullptr;
  const uint64_t address = address_of(evaluate(pass, expression));
  pass->section = section;
  return address;
}

uint64_t evaluate_attribute(Pass *pass, const Expression *expression) {
  const uint64_t dot = pass->dot;
  pass->dot = 0;
  const uint64_t value = evaluate_address(pass, expression);
  pass->dot = dot;
  return value;
}
