// Decides which output sections exist, and applies -Ttext and --section-start.
//
// GNU ld reads the script in order, and creates an output section at its first member, data
// command or assignment, or earlier if ADDR, LOADADDR or --section-start names it. The order is
// visible in the output: a section that a data command creates is read-only, and a section that
// exists is no longer assumed to have the usual flags of its name when orphans are placed.
#include "instantiate.h"

bool uses_operation(const Expression *expression, Operation operation) {
  if (!expression)
    return false;
  for (size_t i = 0; i < COUNT_OF(expression->operands); i++)
    if (uses_operation(expression->operands[i], operation))
      return true;
  return expression->operation == operation;
}

static void dry_run_statement(Pass *pass, const Statement *statement) {
  if (statement->kind == STATEMENT_ASSIGNMENT || statement->kind == STATEMENT_ASSERTION)
    run_assignment(pass, statement, 0);
  else if (statement->kind == STATEMENT_DATA && statement->expression)
    evaluate(pass, statement->expression);
}

// As in GNU ld, a section's address does not count as a read, nor does a branch that is not taken.
void find_read_segments(LayoutState *state) {
  if (!state->options->layout.segment_starts.count)
    return;
  Pass pass = {.state = state};
  state->pass++;
  FOR_EACH (region, &state->script->regions) {
    evaluate(&pass, (*region)->origin);
    evaluate(&pass, (*region)->length);
  }
  FOR_EACH_STEP(step, state) {
    dry_run_statement(&pass, step->statement);
    if (step->output)
      FOR_EACH_STATEMENT(statement, step->output)
    dry_run_statement(&pass, statement);
  }
  FOR_EACH (symbol, &state->script->symbols)
    state->symbols[(*symbol)->index] = (SymbolValue){};
}

static void list_located_outputs(const LayoutState *state, const Expression *expression,
                                 OutputRuleList *outputs) {
  if (!expression)
    return;
  for (size_t i = 0; i < COUNT_OF(expression->operands); i++)
    list_located_outputs(state, expression->operands[i], outputs);
  if (expression->operation == OP_ADDR || expression->operation == OP_LOADADDR)
    vector_push(outputs, find_output(state, expression->name));
}

// Frees `pending`. Iterative, since a chain of references may be as long as the script.
static void instantiate_pending(const LayoutState *state, OutputRuleList *pending) {
  while (pending->count) {
    OutputRule *output = pending->items[--pending->count];
    if (!output || output->exists)
      continue;
    output->exists = true;
    if (!output->given_address)
      list_located_outputs(state, output->description->address, pending);
    list_located_outputs(state, output->description->load_address, pending);
  }
  vector_free(pending);
}

void instantiate_output(LayoutState *state, OutputRule *output) {
  if (output->exists)
    return;
  OutputRuleList pending = {};
  vector_push(&pending, output);
  instantiate_pending(state, &pending);
}

static void instantiate_operands(const LayoutState *state, const Expression *expression) {
  OutputRuleList pending = {};
  list_located_outputs(state, expression, &pending);
  instantiate_pending(state, &pending);
}

static void instantiate_from_body(LayoutState *state, OutputRule *output) {
  FOR_EACH_STATEMENT(statement, output) {
    const Run *run = run_of(state, statement);
    instantiate_operands(state, statement->expression);
    output->opens_with_data |= statement->kind == STATEMENT_DATA && !output->exists;
    if (!run || run->count)
      instantiate_output(state, output);
  }
}

// -Ttext places .text only if the script does not read SEGMENT_START("text").
static bool is_superseded(const LayoutState *state, const NamedAddress *start) {
  const NamedAddressList *segments = &state->options->layout.segment_starts;
  for (size_t i = 0; start->is_segment && i < segments->count; i++)
    if (state->is_segment_read[i] && strings_equal(segments->items[i].name, start->name + 1))
      return true;
  return false;
}

// A section that only the command line names goes last, where it moves no other.
static void apply_section_starts(LayoutState *state, bool follows_script) {
  FOR_EACH (start, &state->options->layout.section_starts) {
    if (start->follows_script != follows_script || is_superseded(state, start))
      continue;
    OutputRule *output = find_output(state, start->name);
    if (!output) {
      output = new_output(start->name);
      register_output(state, output);
      insert_step(&state->steps, nullptr, output);
    }
    output->given_address = start;
    instantiate_output(state, output);
  }
}

void instantiate_described_outputs(LayoutState *state) {
  apply_section_starts(state, false);
  FOR_EACH_STEP(step, state) {
    if (!step->output)
      instantiate_operands(state, step->statement->expression);
    else if (!step->output->is_disabled)
      instantiate_from_body(state, step->output);
  }
  apply_section_starts(state, true);
  for (size_t i = 0; i < state->script->outputs.count; i++)
    if (!state->described[i].is_disabled)
      read_body(state, &state->described[i]);
}

void instantiate_located_outputs(LayoutState *state) {
  FOR_EACH (name, &state->script->located_sections) {
    OutputRule *output = find_output(state, name->name);
    if (output && !output->exists)
      output->exists = output->is_only_located = true;
  }
}
