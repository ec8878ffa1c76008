// Tells the resolver which symbols the script defines and which it needs.
//
// Most of that is known before any input is read. What depends on the inputs waits until they are
// resolved: PROVIDE, the branches of "DEFINED(x) ? a : b", and assignments that build on a file's
// own definition, such as "size = DEFINED(size) ? size : 0x400".
#include "syntax.h"

typedef struct {
  Script *script;
  Resolver *resolver;
  VECTOR(ScriptSymbol *) candidates; // symbols whose PROVIDE may now take effect
} Declarer;

static Symbol *symbol_of(const Declarer *declarer, ScriptSymbol *symbol) {
  if (!symbol->symbol)
    symbol->symbol = symbol_table_intern(declarer->resolver->table, symbol->name);
  return symbol->symbol;
}

static void assign(const Declarer *declarer, ScriptSymbol *symbol) {
  resolver_assign(declarer->resolver, symbol_of(declarer, symbol));
  if (symbol->is_hidden)
    symbol->symbol->visibility = VISIBILITY_HIDDEN;
}

static bool tests_definitions(const Expression *expression) {
  for (size_t i = 0; i < COUNT_OF(expression->operands) && expression->operands[i]; i++)
    if (tests_definitions(expression->operands[i]))
      return true;
  return expression->operation == OP_DEFINED;
}

// The branch that a conditional takes, if the inputs alone decide it; else null.
static const Expression *known_branch(const Expression *conditional) {
  const Expression *test = conditional->operands[0];
  const bool is_negated = test->operation == OP_NOT;
  if (is_negated)
    test = test->operands[0];
  if (test->operation != OP_DEFINED || test->symbol->assignment || test->symbol->provision)
    return nullptr;
  return conditional->operands[test->symbol->is_defined_by_file != is_negated ? 1 : 2];
}

static void require_operands(Declarer *declarer, const Expression *expression) {
  Script *script = declarer->script;
  if (expression->operation == OP_SYMBOL) {
    ScriptSymbol *symbol = expression->symbol;
    Symbol *needed = symbol_of(declarer, symbol);
    if (!is_assigned_by_script(symbol) && !needed->is_required)
      resolver_require(declarer->resolver, needed, location_text(expression->location));
    // If an archive offers the symbol, the resolver has the first try.
    if (script->inputs_are_resolved && symbol->provision && !needed->first_offer)
      vector_push(&declarer->candidates, symbol);
    return;
  }
  if (expression->operation == OP_CONDITIONAL) {
    if (!script->inputs_are_resolved && tests_definitions(expression->operands[0])) {
      vector_push(&script->awaiting_inputs, expression);
      return;
    }
    const Expression *branch = known_branch(expression);
    if (branch) {
      require_operands(declarer, branch);
      return;
    }
  }
  for (size_t i = 0; i < COUNT_OF(expression->operands) && expression->operands[i]; i++)
    require_operands(declarer, expression->operands[i]);
}

void script_declare_symbols(Script *script, Resolver *resolver) {
  Declarer declarer = {.script = script, .resolver = resolver};
  FOR_EACH (symbol, &script->symbols)
    if ((*symbol)->assignment)
      assign(&declarer, *symbol);
  FOR_EACH (name, &script->externs)
    resolver_require(resolver, symbol_table_intern(resolver->table, name->name),
                     location_text(name->location));
  FOR_EACH (expression, &script->expressions)
    require_operands(&declarer, *expression);
}

// Returns whether anything had been waiting.
static bool declare_what_awaited_inputs(Declarer *declarer) {
  Script *script = declarer->script;
  script->inputs_are_resolved = true;
  FOR_EACH (item, &script->symbols) {
    ScriptSymbol *symbol = *item;
    Symbol *found = symbol_table_find(declarer->resolver->table, symbol->name);
    if (!symbol->uses_earlier_definition || !found)
      continue;
    const Symbol *definition = resolver_file_definition(declarer->resolver, found);
    symbol->is_defined_by_file = symbol->assignment || symbol->provision
                                     ? is_defined_here(definition)
                                     : definition->state != SYMBOL_UNDEFINED;
    if (symbol->assignment && symbol->is_defined_by_file)
      resolver_require(declarer->resolver, found, location_text(symbol->assignment->location));
  }
  FOR_EACH (conditional, &script->awaiting_inputs)
    require_operands(declarer, *conditional);
  return script->awaiting_inputs.count > 0;
}

static bool needs_provision(const ScriptSymbol *symbol, const Symbol *found) {
  if (!is_defined_here(found))
    return found->is_referenced || found->is_in_shared;
  // The _end and __bss_start of a --just-symbols file describe another image.
  return found->file && found->file->is_symbols_only &&
         strings_equal(symbol->provision->location.path, BUILTIN_SCRIPT_PATH);
}

static bool provide_if_needed(Declarer *declarer, ScriptSymbol *symbol) {
  if (!symbol->provision || is_assigned_by_script(symbol))
    return false;
  const Symbol *found = symbol_table_find(declarer->resolver->table, symbol->name);
  if (!found || !needs_provision(symbol, found))
    return false;
  symbol->is_provided = true;
  assign(declarer, symbol);
  require_operands(declarer, symbol->provision->expression);
  return true;
}

bool script_provide_symbols(Script *script, Resolver *resolver) {
  Declarer declarer = {.script = script, .resolver = resolver};
  if (!script->inputs_are_resolved && declare_what_awaited_inputs(&declarer)) {
    vector_free(&declarer.candidates);
    return true;
  }
  bool has_provided = false;
  FOR_EACH (symbol, &script->symbols)
    has_provided |= provide_if_needed(&declarer, *symbol);
  while (declarer.candidates.count)
    has_provided |=
        provide_if_needed(&declarer, declarer.candidates.items[--declarer.candidates.count]);
  vector_free(&declarer.candidates);
  return has_provided;
}
