// Makes the output sections: hands each input section to its rule's output, applies constraints
// and INSERT, places orphans, and drops the output sections that are empty.
#include "execute_only.h"
#include "instantiate.h"
#include "relro.h"
#include "sorting.h"
#include "spill.h"
#include "state.h"

#include <stdatomic.h>

static bool constraint_holds(const LayoutState *state, const OutputRule *output, bool *has_match) {
  bool has_writable = false;
  FOR_EACH_STATEMENT(statement, output) {
    if (statement->kind == STATEMENT_INPUT) {
      *has_match |= state->rules[statement->rule->id].has_match;
      has_writable |= state->rules[statement->rule->id].has_writable_match;
    }
  }
  return has_writable == (output->description->constraint == CONSTRAINT_WRITABLE);
}

static void note_candidate(const LayoutState *state, InputSectionList *candidates,
                           InputSection *section) {
  const OutputRule *output = state->rules[section->rule].output;
  if (output && output->description->constraint != CONSTRAINT_NONE)
    vector_push(&candidates[output->description->index], section);
}

// Matching took no notice of ONLY_IF_RO and ONLY_IF_RW. Where one fails, later rules get a turn.
static void apply_constraints(LayoutState *state, InputSectionList sections) {
  const size_t count = state->script->outputs.count;
  InputSectionList *candidates = nullptr; // by output; seldom needed, and listing them takes time
  for (size_t i = 0; i < count; i++) {
    OutputRule *output = &state->described[i];
    bool has_match = false;
    output->is_disabled = output->description->constraint != CONSTRAINT_NONE &&
                          !constraint_holds(state, output, &has_match);
    if (!output->is_disabled || !has_match)
      continue;
    if (!candidates) {
      candidates = NEW_ARRAY(InputSectionList, count);
      FOR_EACH (section, &sections)
        note_candidate(state, candidates, *section);
    }
    FOR_EACH (section, &candidates[i]) {
      while (state->rules[(*section)->rule].output == output)
        match_after_rule(state, *section, (*section)->rule);
      note_candidate(state, candidates, *section);
    }
  }
}

// Notes each section's rule in `rules`, which spares a second look at it. Returns the orphans.
static InputSectionList distribute(LayoutState *state, InputSectionList sections, uint32_t *rules) {
  enum { PREFETCH_DISTANCE = 16 };
  InputSectionList orphans = {};
  for (size_t i = 0; i < sections.count; i++) {
    InputSection *section = sections.items[i];
    if (i + PREFETCH_DISTANCE < sections.count) {
      __builtin_prefetch(&sections.items[i + PREFETCH_DISTANCE]->output, 1);
      __builtin_prefetch(&sections.items[i + PREFETCH_DISTANCE]->rule);
    }
    if (section->is_discarded || !atomic_load_explicit(&section->is_live, memory_order_relaxed)) {
      section->is_live = false;
    } else if (section->rule) {
      RuleState *rule = &state->rules[rules[i] = section->rule];
      add_member(rule->output, &rule->run, section);
    } else {
      vector_push(&orphans, section);
    }
  }
  return orphans;
}

// INSERT moves everything before it, back to the start or to the INSERT before.
static void apply_insert(LayoutState *state, Step *insert) {
  const Statement *statement = insert->statement;
  Step *first = state->steps.next;
  state->steps.next = insert->next;
  insert->next->previous = &state->steps;

  Step *target = state->steps.next;
  while (target != &state->steps &&
         (!target->output || target->output->is_disabled ||
          !strings_equal(target->output->section.name, statement->insert_at)))
    target = target->next;
  if (!target->output)
    fail_at(statement->location, "there is no output section %s to insert %s", statement->insert_at,
            statement->inserts_before ? "before" : "after");
  if (statement->inserts_before) {
    do
      target = target->previous;
    while (target != &state->steps && (!target->output || target->output->is_disabled));
  }
  if (first == insert)
    return;
  Step *before = place_after(state, target);
  first->previous = before->previous;
  before->previous->next = first;
  insert->previous->next = before;
  before->previous = insert->previous;
}

static void apply_inserts(LayoutState *state) {
  VECTOR(Step *) inserts = {};
  FOR_EACH_STEP(step, state)
  if (!step->output && step->statement->kind == STATEMENT_INSERT)
    vector_push(&inserts, step);
  FOR_EACH (insert, &inserts)
    apply_insert(state, *insert);
  vector_free(&inserts);
}

// A section that says nothing of its addresses is loaded into the same region as the one before.
static void inherit_load_regions(LayoutState *state) {
  const OutputRule *previous = nullptr;
  FOR_EACH_STEP(step, state) {
    OutputRule *output = step->output;
    // GNU ld has no section for the signature alone, so that must not come between two others.
    if (!output ||
        (!step->statement && output->orphans.count == 1 && is_signature(output->orphans.first)))
      continue;
    if (previous && !output->is_made_for_commons && !output->load_region &&
        !output->description->load_address && !has_explicit_address(output) &&
        output->region == previous->region)
      output->load_region = previous->load_region;
    previous = output;
  }
}

static void make_member_list(const LayoutState *state, OutputRule *output) {
  const size_t count = output->summary.count;
  InputSection **slot = NEW_ARRAY(InputSection *, count);
  output->section.members = (InputSectionList){slot, count, count};
  FOR_EACH_STATEMENT(statement, output) {
    Run *run = run_of(state, statement);
    if (run) {
      run->next_slot = slot;
      slot += run->count;
    }
  }
  output->orphans.next_slot = slot;
}

static void fill_member_lists(const LayoutState *state, InputSectionList sections,
                              const uint32_t *rules, InputSectionList orphans) {
  for (size_t i = 0; i < sections.count; i++)
    if (rules[i])
      *state->rules[rules[i]].run.next_slot++ = sections.items[i];
  FOR_EACH (orphan, &orphans)
    *(*orphan)->output->rule->orphans.next_slot++ = *orphan;
}

static void complete_output(LayoutState *state, OutputRule *output) {
  make_member_list(state, output);
  output->member_alignment = UINT64_C(1) << output->summary.alignment_log2;
  output->order = (uint32_t)state->outputs.count;
  vector_push(&state->outputs, output);

  // TYPE is for the bytes of data commands, which have no type of their own. The type that the
  // section's name or first member implies takes precedence.
  if (output->description->type && output->description->has_data &&
      output->nominal_type == SHT_NULL) {
    Pass pass = {.state = state, .is_final = true};
    output->given_type = (uint32_t)evaluate_address(&pass, output->description->type);
    if (output->given_type == SHT_NOBITS)
      output->traits &= ~(unsigned)(TRAIT_CONTENTS | TRAIT_LOADED);
  }
}

// .text is read-only whatever a script puts in it, unless -N makes it writable.
static void protect_text(const LayoutState *state) {
  OutputRule *text = find_output(state, ".text");
  if (!text || is_relocatable(state->options))
    return;
  if (state->options->layout.paging == PAGING_OMAGIC)
    text->traits &= ~(unsigned)TRAIT_READ_ONLY;
  else
    text->traits |= TRAIT_READ_ONLY;
}

static bool is_literal(const Expression *expression, uint64_t value) {
  return expression->operation == OP_NUMBER && expression->number == value;
}

static bool is_zero(const Expression *expression) {
  const Statement *assignment =
      expression->operation == OP_SYMBOL ? expression->symbol->assignment : nullptr;
  return is_literal(assignment ? assignment->expression : expression, 0);
}

// The assignments to the location counter that, by the GNU ld manual, do not keep a section:
// ". = 0", ". = . + 0" and ". = ALIGN(. != 0 ? x : 1)", where a symbol may stand for a 0.
static bool leaves_section_empty(const Expression *value) {
  if (value->operation == OP_ADD)
    return value->operands[0]->operation == OP_DOT && is_zero(value->operands[1]);
  if (value->operation != OP_ALIGN_DOT || value->operands[0]->operation != OP_CONDITIONAL)
    return is_zero(value);
  const Expression *test = value->operands[0]->operands[0];
  return test->operation == OP_NOT_EQUAL && test->operands[0]->operation == OP_DOT &&
         is_literal(test->operands[1], 0) && is_literal(value->operands[0]->operands[2], 1);
}

// Like KEEP, a root of garbage collection holds even an empty section.
static void note_required_sections(const LayoutState *state) {
  FOR_EACH (requirement, &state->resolver->requirements) {
    const InputSection *section = requirement->symbol->section;
    if (section && section->output)
      section->output->rule->summary.has_kept = true;
  }
}

void drop_if_empty(const LayoutState *state, OutputRule *output) {
  const MemberSummary *summary = &output->summary;
  // The size of a synthetic section is not known yet.
  bool is_needed = is_relocatable(state->options) || summary->has_bytes || summary->has_kept ||
                   summary->has_synthetic || (summary->count && state->options->emit_relocations);
  bool sets_symbols = output->description->ends_overlay;
  FOR_EACH_STATEMENT(statement, output) {
    if (statement->kind == STATEMENT_ASSIGNMENT && statement->target)
      sets_symbols |= takes_effect(statement);
    else if (statement->kind == STATEMENT_ASSIGNMENT)
      is_needed |= !leaves_section_empty(statement->expression);
    else
      is_needed |= statement->kind == STATEMENT_DATA;
  }
  output->is_dropped = !is_needed || output->description->is_discard;
  output->is_ignored = output->is_dropped && !sets_symbols;
}

// Each thread's copy of the thread-local sections is aligned as a whole.
static void align_thread_local_start(LayoutState *state, bool counts_dropped) {
  OutputRule *first = nullptr;
  Pass pass = {.state = state};
  FOR_EACH (item, &state->outputs) {
    if (!has_traits(*item, TRAIT_THREAD_LOCAL) || ((*item)->is_dropped && !counts_dropped))
      continue;
    first = first ? first : *item;
    const uint64_t requested = evaluate_alignment(&pass, (*item)->description->alignment);
    first->member_alignment =
        MAX(first->member_alignment, MAX((*item)->member_alignment, requested));
  }
}

// Symbols of a dropped section are listed under the neighbour that is more like it.
static bool is_more_alike(const OutputRule *output, const OutputRule *a, const OutputRule *b) {
  static const unsigned BY_WEIGHT[] = {TRAIT_ALLOCATED, TRAIT_THREAD_LOCAL, TRAIT_READ_ONLY,
                                       TRAIT_CODE};
  const unsigned traits = output->summary.count ? output->traits : TRAIT_ALLOCATED;
  for (size_t i = 0; i < COUNT_OF(BY_WEIGHT); i++)
    if ((a->traits ^ b->traits) & BY_WEIGHT[i])
      return !((a->traits ^ traits) & BY_WEIGHT[i]);
  return false;
}

void list_kept_sections(Layout *layout) {
  layout->sections.count = 0;
  const OutputRuleList *outputs = &layout->state->outputs;
  FOR_EACH (item, outputs) {
    if (!(*item)->is_dropped)
      vector_push(&layout->sections, &(*item)->section);
    (*item)->section.index = (uint32_t)layout->sections.count;
  }
  FOR_EACH (item, outputs) {
    OutputSection *section = &(*item)->section;
    OutputSection *const *kept = layout->sections.items;
    if ((*item)->is_dropped && section->index < layout->sections.count &&
        (!section->index ||
         is_more_alike(*item, kept[section->index]->rule, kept[section->index - 1]->rule)))
      section->index++;
  }
}

void layout_build(Layout *layout, InputSectionList sections, SpecialSections special) {
  LayoutState *state = layout->state;
  state->special = special;
  find_read_segments(state);
  apply_constraints(state, sections);
  uint32_t *rules = NEW_ARRAY(uint32_t, sections.count);
  InputSectionList orphans = distribute(state, sections, rules);
  const RuleAssignments assignments =
      add_spill_candidates(state, (RuleAssignments){sections, rules});
  instantiate_described_outputs(state);
  apply_inserts(state);
  place_orphans(state, orphans);
  instantiate_located_outputs(state);
  inherit_load_regions(state);
  add_relro_padding(state);

  FOR_EACH_STEP(step, state)
  if (step->output && step->output->exists)
    complete_output(state, step->output);
  fill_member_lists(state, assignments.sections, assignments.rule_ids, orphans);
  vector_free(&orphans);
  sort_members(state, sections);
  separate_spill_candidates(state);
  protect_text(state);
  if (state->options->gc_sections)
    note_required_sections(state);
  FOR_EACH (output, &state->outputs) {
    drop_if_empty(state, *output);
    publish_attributes(state, *output);
  }
  mark_execute_only_sections(state);
  detect_relro_content(state, sections);
  // GNU ld counts the empty ones too, but then the first of all may be one of those.
  align_thread_local_start(state, true);
  align_thread_local_start(state, false);
  // A library that can be run brings its own.
  const OutputRule *interpreter = find_output(state, ".interp");
  if (!special.interpreter && interpreter && interpreter->summary.has_bytes)
    state->special.interpreter = interpreter->section.members.items[0];
  list_kept_sections(layout);
}
