// --enable-non-contiguous-regions: moves sections that do not fit to a later rule that matches.
//
// A script lists the same pattern in output sections of several memory regions. A section that
// would end past its region spills to the next of them. As in GNU ld, the sections after it in the
// output section spill too, even if they would fit, so the input order is preserved. A section with
// no later rule stays, and an overflow is then reported as usual.
//
// Each rule keeps a sorted list of all its candidates. The member lists are the subsets for which
// InputSection.rule names that rule.
#include "spill.h"
#include "script/matching.h"

typedef struct {
  InputSection *section; // its key in LayoutState.spillable
  uint32_t last_rule_id;
  uint32_t selected_rule_id, selection_pass;
} SpillableSection;

static SpillableSection *find_spillable(const LayoutState *state, const InputSection *section) {
  return map_find(&state->spillable, (const void *)&section, sizeof section);
}

// The linker's own sections, unwind tables and thread-local data each form one table.
static bool can_spill(const InputSection *section) {
  return section->flags & SHF_ALLOC && !(section->flags & (SHF_TLS | SHF_LINK_ORDER)) &&
         (section->kind == SECTION_REGULAR || section->kind == SECTION_COMMON ||
          section->kind == SECTION_MERGEABLE);
}

static void warn_of_later_match(const LayoutState *state, const InputSection *section,
                                const InputRule *rule) {
  if (state->options->layout.warn_non_contiguous_regions)
    warn_at(rule->statement->location,
            "--enable-non-contiguous-regions: section %s of %s, which goes to %s, also matches %s",
            section->name, section_origin(section)->name, section->output->name,
            rule->output->name);
}

// The first matching rule of a later output section than that of `rule`, or null.
static const InputRule *find_next_rule(const LayoutState *state, const InputSection *section,
                                       const InputRule *rule) {
  SectionQuery query = {.file = section_origin(section),
                        .name = section->name,
                        .flags = section->flags,
                        .after_rule = rule->id};
  for (const SectionPattern *pattern; (pattern = match_next_pattern(state->script, &query));)
    if (pattern->rule->output != rule->output &&
        !state->rules[pattern->rule->id].output->is_disabled)
      return pattern->rule;
  return nullptr;
}

static void add_candidate(LayoutState *state, InputSection *section, const InputRule *rule) {
  SpillableSection *spillable = find_spillable(state, section);
  if (!spillable) {
    spillable = NEW(SpillableSection);
    spillable->section = section;
    *map_slot(&state->spillable, (const void *)&spillable->section, sizeof section) = spillable;
  }
  spillable->last_rule_id = rule->id;
  OutputSection *first_output = section->output;
  RuleState *target = &state->rules[rule->id];
  add_member(target->output, &target->run, section);
  section->output = first_output;
  target->output->has_spill_candidates = first_output->rule->has_spill_candidates = true;
}

static void reject_insert(LayoutState *state) {
  FOR_EACH_STEP(step, state)
  if (step->statement->kind == STATEMENT_INSERT)
    fail_at(step->statement->location,
            "INSERT cannot be used with --enable-non-contiguous-regions");
}

RuleAssignments add_spill_candidates(LayoutState *state, RuleAssignments assignments) {
  if (!state->options->layout.non_contiguous_regions)
    return assignments;
  reject_insert(state);
  InputSectionList sections = {};
  VECTOR(uint32_t) rule_ids = {};
  for (size_t i = 0; i < assignments.sections.count; i++) {
    InputSection *section = assignments.sections.items[i];
    const InputRule *rule = state->script->rules.items[assignments.rule_ids[i]];
    vector_push(&sections, section);
    vector_push(&rule_ids, assignments.rule_ids[i]);
    if (!rule || !can_spill(section) || keeps_own_output(state, section))
      continue;
    while ((rule = find_next_rule(state, section, rule))) {
      warn_of_later_match(state, section, rule);
      if (rule->output->is_discard)
        continue;
      add_candidate(state, section, rule);
      vector_push(&sections, section);
      vector_push(&rule_ids, rule->id);
    }
  }
  return (RuleAssignments){sections, rule_ids.items};
}

// The list has capacity for every candidate. The orphans are at its end.
static void rebuild_member_list(const LayoutState *state, OutputRule *output) {
  InputSectionList *members = &output->section.members;
  InputSectionList orphans = {};
  if (output->orphans.count)
    vector_append(&orphans, members->items + members->count - output->orphans.count,
                  output->orphans.count);
  members->count = 0;
  FOR_EACH_STATEMENT(statement, output) {
    if (statement->kind != STATEMENT_INPUT)
      continue;
    RuleState *rule = &state->rules[statement->rule->id];
    const size_t start = members->count;
    FOR_EACH (section, &rule->candidates)
      if ((*section)->rule == statement->rule->id)
        members->items[members->count++] = *section;
    rule->run.count = (uint32_t)(members->count - start);
  }
  FOR_EACH (section, &orphans)
    members->items[members->count++] = *section;
  vector_free(&orphans);
  output->summary.has_bytes = false;
  FOR_EACH (section, members) {
    (*section)->output = &output->section;
    output->summary.has_bytes |= (*section)->size != 0;
  }
}

static void save_candidates(void *context, const InputRule *rule, Run *run,
                            InputSection **members) {
  const LayoutState *state = context;
  if (rule)
    vector_append(&state->rules[rule->id].candidates, members, run->count);
}

void separate_spill_candidates(LayoutState *state) {
  FOR_EACH (output, &state->outputs) {
    if (!(*output)->has_spill_candidates)
      continue;
    visit_runs(state, *output, save_candidates, state);
    rebuild_member_list(state, *output);
  }
}

static bool fits_in_region(const OutputRule *output, uint64_t address, uint64_t size) {
  const MemoryRegion *region = output->region ? &output->region->public : nullptr;
  return !region || address < region->origin ||
         range_fits(address - region->origin, size, region->length);
}

void select_fitting_members(Pass *pass, const InputRule *rule, uint64_t subalignment,
                            bool *is_full) {
  LayoutState *state = pass->state;
  FOR_EACH (item, &state->rules[rule->id].candidates) {
    const InputSection *section = *item;
    SpillableSection *spillable = find_spillable(state, section);
    if (spillable && spillable->selection_pass == state->pass)
      continue;
    const uint64_t address =
        align_up(pass->dot, subalignment ? subalignment : section_alignment(section));
    // An empty section may mark the end of the output section. An empty mergeable one is in
    // another.
    const bool follows_spill = *is_full && (section->size || section->kind == SECTION_MERGEABLE);
    if (spillable && spillable->last_rule_id != rule->id &&
        (follows_spill || !fits_in_region(pass->section, address, section->size))) {
      *is_full = true;
      continue;
    }
    pass->dot = address + section->size;
    if (spillable) {
      spillable->selected_rule_id = rule->id;
      spillable->selection_pass = state->pass;
    }
  }
}

// Returns whether the rule of any section has changed.
static bool apply_selection(const LayoutState *state) {
  bool has_moved = false;
  for (size_t id = 1; id < state->script->rules.count; id++) {
    FOR_EACH (section, &state->rules[id].candidates) {
      const SpillableSection *spillable = find_spillable(state, *section);
      if (spillable && (*section)->rule != spillable->selected_rule_id) {
        (*section)->rule = spillable->selected_rule_id;
        has_moved = true;
      }
    }
  }
  return has_moved;
}

bool spill_sections(Layout *layout) {
  LayoutState *state = layout->state;
  FOR_EACH (output, &state->outputs)
    if ((*output)->has_spill_candidates)
      (*output)->is_dropped = (*output)->is_ignored = false;
  state->is_spilling = true;
  run_pass(state, false, nullptr);
  state->is_spilling = false;
  const bool has_moved = apply_selection(state);
  FOR_EACH (output, &state->outputs) {
    if ((*output)->has_spill_candidates) {
      rebuild_member_list(state, *output);
      drop_if_empty(state, *output);
    }
  }
  state->generation++;
  list_kept_sections(layout);
  return has_moved;
}
