// Execute-only code: instructions that the processor may fetch but that loads may not read.
//
// A compiler sets SHF_AARCH64_PURECODE (-mexecute-only) on a section that holds no literal pool or
// jump table. --execute-only states the same of every executable section. Permissions apply to
// whole pages, so such code must share no page with anything that is read.
#include "execute_only.h"

// The first member of `output` that has to stay readable, or null. The linker's own code, such as
// the PLT, never reads itself.
static const InputSection *find_readable_member(const LayoutState *state,
                                                const OutputRule *output) {
  FOR_EACH (item, &output->section.members) {
    const InputSection *member = *item;
    const bool is_pure = state->options->layout.execute_only || member->kind == SECTION_SYNTHETIC ||
                         member->flags & SECTION_FLAG_PURECODE;
    if (member->size && !(is_pure && member->flags & SHF_EXECINSTR))
      return member;
  }
  return nullptr;
}

static void mark_output_section(const LayoutState *state, OutputRule *output) {
  OutputSection *section = &output->section;
  const InputSection *member = find_readable_member(state, output);
  section->flags &= ~(uint64_t)SECTION_FLAG_PURECODE;
  if (!member && !output->description->has_data && !(section->flags & SHF_WRITE))
    section->flags |= SECTION_FLAG_PURECODE;
  else if (state->options->layout.execute_only && member)
    report_error("--execute-only: output section %s holds both code and the data section %s of %s",
                 section->name, member->name, section_origin(member)->name);
  else if (state->options->layout.execute_only)
    report_error("--execute-only: output section %s holds code, but %s", section->name,
                 section->flags & SHF_WRITE ? "is writable" : "also a data command");
}

void mark_execute_only_sections(const LayoutState *state) {
  bool is_requested = state->options->layout.execute_only;
  FOR_EACH (output, &state->outputs)
    is_requested |= ((*output)->summary.any_flags & SECTION_FLAG_PURECODE) != 0;
  if (!is_requested || is_relocatable(state->options))
    return;
  FOR_EACH (output, &state->outputs)
    if (is_in_memory(*output) && has_traits(*output, TRAIT_CODE))
      mark_output_section(state, *output);
}

bool needs_execute_only_boundary(const LayoutState *state, const OutputRule *previous,
                                 const OutputRule *output) {
  return !state->script->replaces_default && state->options->layout.paging == PAGING_DEMAND &&
         is_in_memory(output) && is_execute_only(output) != (previous && is_execute_only(previous));
}

void check_execute_only_segments(const LayoutState *state) {
  if (!state->options->layout.execute_only)
    return;
  FOR_EACH (plan, &state->plans) {
    const bool has_explicit_flags = plan->description && plan->description->flags;
    if (plan->header.type != PT_LOAD || has_explicit_flags)
      continue;
    const char *code_name = nullptr;
    const char *data_name =
        plan->has_file_header || plan->has_program_headers ? "the ELF headers" : nullptr;
    FOR_EACH (output, &plan->sections)
      *(is_execute_only(*output) ? &code_name : &data_name) = (*output)->section.name;
    if (code_name && data_name)
      report_error(
          "--execute-only: section %s shares a segment with %s, which must be readable; %s",
          code_name, data_name,
          plan->description ? "give the code a program header of its own"
                            : "put . = ALIGN(CONSTANT(MAXPAGESIZE)); between them in the script");
  }
}
