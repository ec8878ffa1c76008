// Output sections: finding them by name, their place among the steps, and their members.
#include "state.h"

void init_output(OutputRule *output, const OutputDescription *description) {
  output->description = description;
  output->section.name = description->name;
  output->section.rule = output;
  output->section.start.name = description->name;
  output->section.start.output = &output->section;
  output->section.start.kind = SECTION_SYNTHETIC;
  output->section.start.is_live = true;
}

OutputRule *new_output(const char *name) {
  static const OutputDescription BLANK = {};
  OutputRule *output = NEW(OutputRule);
  init_output(output, &BLANK);
  output->section.name = output->section.start.name = name;
  return output;
}

void register_output(LayoutState *state, OutputRule *output) {
  void **slot = map_string_slot(&state->outputs_by_name, output->section.name);
  OutputRule *first = *slot;
  if (first)
    first->last_namesake->next_namesake = output;
  else
    *slot = first = output;
  first->last_namesake = output;
}

OutputRule *find_output(const LayoutState *state, const char *name) {
  OutputRule *output = map_find_string(&state->outputs_by_name, name);
  while (output && output->is_disabled)
    output = output->next_namesake;
  return output;
}

Step *insert_step(Step *before, const Statement *statement, OutputRule *output) {
  Step *step = NEW(Step);
  *step = (Step){statement, output, nullptr, before->previous, before};
  before->previous->next = step;
  before->previous = step;
  if (output)
    output->step = step;
  return step;
}

// Symbols set after a section are taken to mark its end, and an assignment to the location counter
// to prepare for the next one. So a new section goes between the two. At the very start of the
// script, the first such assignment sets the base address and stays first.
Step *place_after(LayoutState *state, Step *step) {
  bool skips_first = step == &state->steps;
  Step *preparation = nullptr;
  for (step = step->next; step != &state->steps && !step->output; step = step->next) {
    if (preparation || step->statement->kind != STATEMENT_ASSIGNMENT || step->statement->target)
      continue;
    preparation = skips_first ? nullptr : step;
    skips_first = false;
  }
  const OutputRule *next = step->output;
  return preparation && next && (!next->summary.count || has_traits(next, TRAIT_ALLOCATED))
             ? preparation
             : step;
}

static uint64_t entry_size_of(const InputSection *section) {
  return section->index ? section->file->headers[section->index].entry_size : 1;
}

void add_member(OutputRule *output, Run *run, InputSection *section) {
  MemberSummary *summary = &output->summary;
  if (!summary->count++) {
    summary->type = section->type;
    summary->all_flags = section->flags;
    summary->entry_size = section->flags & SHF_MERGE ? entry_size_of(section) : 0;
  }
  if (summary->type != section->type)
    summary->type = SHT_NULL;
  if (summary->entry_size && summary->entry_size != entry_size_of(section))
    summary->entry_size = 0;
  summary->any_flags |= section->flags;
  summary->all_flags &= section->flags;
  summary->any_traits |= traits_of_input(section);
  summary->alignment_log2 = MAX(summary->alignment_log2, section->alignment_log2);
  summary->has_synthetic |= section->kind == SECTION_SYNTHETIC;
  summary->has_kept |= section->is_kept;
  summary->has_bytes |= section->size != 0;
  section->output = &output->section;
  if (!run->count++)
    run->first = section;
}

void visit_runs(const LayoutState *state, OutputRule *output, RunVisitor *visit, void *context) {
  InputSection **members = output->section.members.items;
  FOR_EACH_STATEMENT(statement, output) {
    Run *run = run_of(state, statement);
    const size_t count = run ? run->count : 0;
    if (count) {
      visit(context, statement->rule, run, members);
      members += count;
    }
  }
  if (output->orphans.count)
    visit(context, nullptr, &output->orphans, members);
}
