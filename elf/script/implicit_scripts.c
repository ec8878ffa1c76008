// Scripts among the input files that describe output sections.
//
// GNU ld appends such a script to the main one, so its rules get only the input sections that the
// main script leaves, and its output sections come last. Tenon has to parse it at once, for the
// files that it names, but reads the built-in script only after all inputs are open.
#include "implicit_scripts.h"

typedef struct DeferredStatements {
  StatementList statements;
  VECTOR(OutputDescription *) outputs;
  VECTOR(InputRule *) rules;
} DeferredStatements;

ScriptPosition get_script_position(const Script *script) {
  return (ScriptPosition){script->statements.last, script->outputs.count, script->rules.count};
}

static void append_statements(StatementList *list, StatementList addition) {
  *(list->last ? &list->last->next : &list->first) = addition.first;
  list->last = addition.last;
}

void defer_statements(Script *script, ScriptPosition start) {
  if (!script->deferred)
    script->deferred = NEW(DeferredStatements);
  DeferredStatements *deferred = script->deferred;
  StatementList *list = &script->statements;
  Statement **first = start.last_statement ? &start.last_statement->next : &list->first;
  append_statements(&deferred->statements, (StatementList){*first, list->last});
  *first = nullptr;
  list->last = start.last_statement;

  vector_append(&deferred->outputs, script->outputs.items + start.output_count,
                script->outputs.count - start.output_count);
  script->outputs.count = start.output_count;
  vector_append(&deferred->rules, script->rules.items + start.rule_count,
                script->rules.count - start.rule_count);
  script->rules.count = start.rule_count;
}

void append_deferred_statements(Script *script) {
  const DeferredStatements *deferred = script->deferred;
  if (!deferred)
    return;
  append_statements(&script->statements, deferred->statements);
  FOR_EACH (output, &deferred->outputs) {
    (*output)->index = (uint32_t)script->outputs.count;
    vector_push(&script->outputs, *output);
  }
  FOR_EACH (rule, &deferred->rules) {
    (*rule)->id = (uint32_t)script->rules.count;
    vector_push(&script->rules, *rule);
  }
}
