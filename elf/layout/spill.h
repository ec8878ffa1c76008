// --enable-non-contiguous-regions: moves sections that do not fit to a later rule that matches.
#pragma once

#include "state.h"

// Input sections in input order, each with a rule that may take it; 0 for none.
typedef struct {
  InputSectionList sections;
  uint32_t *rule_ids;
} RuleAssignments;

// Counts each section as a member of the later rules that it may spill to as well. Returns
// `assignments` with an entry for each of those.
RuleAssignments add_spill_candidates(LayoutState *state, RuleAssignments assignments);

// Once members are sorted: leaves each section in the member list of its first rule alone.
void separate_spill_candidates(LayoutState *state);

// Runs a pass that gives each section to the first of its rules that has room. Returns whether any
// section moved, in which case addresses have to be assigned again.
bool spill_sections(Layout *layout);

// For that pass: selects the members of `rule`, and advances the location counter past them.
// `subalignment` is 0 for none. `is_full` is set once a section has spilled from the output
// section.
void select_fitting_members(Pass *pass, const InputRule *rule, uint64_t subalignment,
                            bool *is_full);
