// Decides whether the layout has a RELRO region, and pads the built-in scripts' one.
//
// RELRO is the data that the loader makes read-only after relocation. The loader rounds the end of
// PT_GNU_RELRO down to the kernel's page size, so that end must be a multiple of max_page_size.
// With DATA_SEGMENT_ALIGN, the region is moved up to such a boundary, which pads the file. Without
// it, as in the built-in scripts, the region is a separate segment, and the SHT_NOBITS section
// .padding.relro extends it. The padding is a section so that strip and objcopy preserve it.
// lld calls it .relro_padding, which elfutils takes for a relocation section.
#include "relro.h"
#include "instantiate.h"
#include "script/matching.h"

// The first top-level assignment that has `operation`, or the list's head.
static Step *find_assignment(LayoutState *state, Operation operation) {
  Step *step = state->steps.next;
  while (step != &state->steps &&
         (step->output || !uses_operation(step->statement->expression, operation)))
    step = step->next;
  return step;
}

static bool uses_data_segment_align(const Script *script) {
  FOR_EACH (expression, &script->expressions)
    if (uses_operation(*expression, OP_DATA_SEGMENT_ALIGN))
      return true;
  return false;
}

void add_relro_padding(LayoutState *state) {
  Step *end = find_assignment(state, OP_DATA_SEGMENT_RELRO_END);
  if (end == &state->steps || state->script->regions.count ||
      uses_data_segment_align(state->script))
    return;
  OutputRule *padding = state->relro_padding = new_output(".padding.relro");
  padding->exists = true;
  padding->traits = TRAIT_ALLOCATED;
  // Linux before 6.7 maps zero-filled memory only for the last segment of a program interpreter.
  if (state->special.may_be_interpreter)
    padding->traits |= TRAIT_LOADED | TRAIT_CONTENTS;
  insert_step(end, nullptr, padding);
}

uint64_t compute_relro_padding(const LayoutState *state, uint64_t address) {
  const LayoutOptions *options = &state->options->layout;
  uint64_t end = align_up(address, options->max_page_size);
  FOR_EACH (start, &options->section_starts)
    if (start->address >= address)
      end = MIN(end, MAX(address, start->address & -options->common_page_size));
  return end - address;
}

static bool is_relro_content(const InputSection *section) {
  const bool is_tbss = section->flags & SHF_TLS && section->type == SHT_NOBITS;
  return (section->size || section->kind == SECTION_SYNTHETIC) && section->flags & SHF_ALLOC &&
         !is_tbss && section->output && !section->output->rule->is_dropped;
}

// Gaps, data commands and orphans do not count.
static bool has_relro_member(const OutputRule *output) {
  const InputSectionList *members = &output->section.members;
  for (size_t i = 0; i < members->count - output->orphans.count; i++)
    if (is_relro_content(members->items[i]))
      return true;
  return false;
}

// GNU ld also counts a section that a pattern in the region matches, but that went elsewhere.
static bool matches_relro_pattern(const LayoutState *state, const InputSection *section) {
  SectionQuery query = {
      .file = section_origin(section), .name = section->name, .ignores_flags = true};
  for (const SectionPattern *pattern; (pattern = match_next_pattern(state->script, &query));)
    if (state->rules[pattern->rule->id].output->is_in_relro)
      return true;
  return false;
}

static bool assigns_dot(const Step *step) {
  return !step->output && step->statement->kind == STATEMENT_ASSIGNMENT && !step->statement->target;
}

static bool has_relro_content(LayoutState *state, InputSectionList sections) {
  const Step *end = find_assignment(state, OP_DATA_SEGMENT_RELRO_END);
  Step *start = find_assignment(state, OP_DATA_SEGMENT_ALIGN);
  if (state->relro_padding)
    for (start = end->previous; start != &state->steps && !assigns_dot(start);)
      start = start->previous;
  else if (start == &state->steps)
    return false;
  for (const Step *step = start->next; step != end && step != &state->steps; step = step->next) {
    if (!step->output)
      continue;
    step->output->is_in_relro = true;
    if (has_relro_member(step->output))
      return true;
  }
  for (size_t i = 0; !state->relro_padding && i < sections.count; i++)
    if (is_relro_content(sections.items[i]) && matches_relro_pattern(state, sections.items[i]))
      return true;
  return false;
}

void detect_relro_content(LayoutState *state, InputSectionList sections) {
  state->has_relro = state->options->layout.relro && has_relro_content(state, sections);
  if (state->relro_padding)
    state->relro_padding->is_dropped = state->relro_padding->is_ignored = !state->has_relro;
}
