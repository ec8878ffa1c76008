// Decides which segments there are, and which sections each holds: as PHDRS says, or else by GNU
// ld's rules. file_offsets.c then works out their extents.
#include "execute_only.h"
#include "state.h"

int compare_by_load_address(const void *first, const void *second) {
  const OutputRule *a = *(OutputRule *const *)first;
  const OutputRule *b = *(OutputRule *const *)second;
  if (a->section.load_address != b->section.load_address)
    return COMPARE(a->section.load_address, b->section.load_address);
  if (a->section.address != b->section.address)
    return COMPARE(a->section.address, b->section.address);
  const bool a_is_empty = !size_in_memory(a);
  const bool b_is_empty = !size_in_memory(b);
  return a_is_empty != b_is_empty ? COMPARE(b_is_empty, a_is_empty) : COMPARE(a->order, b->order);
}

static SegmentPlan *add_plan(LayoutState *state, uint32_t type) {
  vector_push(&state->plans, (SegmentPlan){.header.type = type});
  return &state->plans.items[state->plans.count - 1];
}

static void join_headers(LayoutState *state, OutputRule *output, const Map *indices,
                         const NameUseList *names) {
  FOR_EACH (name, names) {
    const HeaderDescription *header = map_find_string(indices, name->name);
    if (!header && !strings_equal(name->name, "NONE"))
      fail_at(name->location, "PHDRS declares no program header %s", name->name);
    SegmentPlan *plan =
        header ? &state->plans.items[header - state->script->headers.items] : nullptr;
    const bool is_inherited = names != &output->description->placement.headers;
    if (plan && is_in_memory(output) && !(is_inherited && plan->header.type == PT_INTERP))
      vector_push(&plan->sections, output);
  }
}

// A section that names no header is in those of the section before it.
static void plan_declared_segments(LayoutState *state) {
  Pass pass = {.state = state, .is_in_memory_command = true};
  Map indices = {};
  FOR_EACH (header, &state->script->headers) {
    SegmentPlan *plan = add_plan(state, (uint32_t)evaluate_address(&pass, header->type));
    plan->has_file_header = header->has_file_header;
    plan->has_program_headers = header->has_program_headers || plan->header.type == PT_PHDR;
    plan->description = header;
    *map_string_slot(&indices, header->name) = header;
  }
  const NameUseList *last = nullptr;
  FOR_EACH_STEP(step, state)
  if (!last && step->output)
    last = step->output->headers;
  if (!last)
    fail_at(state->script->headers.items->location,
            "no output section names a program header; write :%s after the first one's '}'",
            state->script->headers.items->name);
  FOR_EACH_STEP(step, state) {
    OutputRule *output = step->output;
    if (!output || output->is_disabled)
      continue;
    last = output->headers ? output->headers : last;
    if (last && output->exists && (output->headers || !output->description->is_noload))
      join_headers(state, output, &indices, last);
  }
  FOR_EACH (plan, &state->plans)
    vector_sort(&plan->sections, compare_by_load_address);
}

static bool crosses(uint64_t boundary, const OutputRule *last, const OutputRule *next) {
  return last->section.address < boundary && next->section.address >= boundary;
}

// As in GNU ld, sections of one name all count as in the region of the first, and a section that
// only --section-start names is in no region.
static bool is_same_region(const LayoutState *state, const OutputRule *a, const OutputRule *b) {
  if (!state->script->regions.count && !a->given_address && !b->given_address)
    return true;
  const OutputRule *first_a = find_output(state, a->section.name);
  const OutputRule *first_b = find_output(state, b->section.name);
  return !first_a || !first_b ||
         (first_a->region == first_b->region &&
          is_command_line_only(first_a) == is_command_line_only(first_b));
}

// `traits` are those of the segment so far: code if any section is, read-only if all are.
static bool starts_segment(const LayoutState *state, const OutputRule *last, const OutputRule *next,
                           unsigned traits) {
  const LayoutOptions *options = &state->options->layout;
  const uint64_t page = options->max_page_size;
  const bool is_paged = options->paging == PAGING_DEMAND;
  const uint64_t end = last->section.load_address + size_in_memory(last);
  const uint64_t start = next->section.load_address;
  if (last->section.load_address - last->section.address != start - next->section.address ||
      start < end || !is_same_region(state, last, next))
    return true;
  if (is_paged && ((end - 1) & -page) == (start & -page))
    return false; // one page cannot be mapped twice
  if (start >= align_up(end, page) && start - align_up(end, page) >= page)
    return true;
  const DataSegment *data = &state->data;
  if (state->relro_padding && state->has_relro && next != state->relro_padding &&
      (crosses(data->start, last, next) ||
       crosses(data->relro_end + is_thread_bss(next), last, next)))
    return true;
  const unsigned stored = TRAIT_LOADED | TRAIT_THREAD_LOCAL;
  if (!(last->traits & stored) && (next->traits & stored))
    return true;
  if ((options->separate_code && ((traits ^ next->traits) & TRAIT_CODE)) ||
      is_execute_only(last) != is_execute_only(next))
    return true;
  return is_paged && (traits & ~next->traits & TRAIT_READ_ONLY);
}

static void plan_loads(LayoutState *state) {
  OutputRuleList sorted = {};
  FOR_EACH (output, &state->outputs)
    if (is_in_memory(*output))
      vector_push(&sorted, *output);
  vector_sort(&sorted, compare_by_load_address);
  SegmentPlan *load = nullptr;
  unsigned traits = 0;
  for (size_t i = 0; i < sorted.count; i++) {
    OutputRule *output = sorted.items[i];
    if (!load ||
        starts_segment(state, load->sections.items[load->sections.count - 1], output, traits)) {
      // A .tbss section needs no mapping of its own. GNU ld gives it an empty one unless it is
      // last.
      if (is_thread_bss(output) &&
          (i + 1 == sorted.count || starts_segment(state, output, sorted.items[i + 1], 0))) {
        state->spare_headers += i + 1 < sorted.count;
        load = nullptr;
        continue;
      }
      load = add_plan(state, PT_LOAD);
      traits = TRAIT_READ_ONLY;
    }
    vector_push(&load->sections, output);
    traits = (traits & output->traits & TRAIT_READ_ONLY) | ((traits | output->traits) & TRAIT_CODE);
  }
  vector_free(&sorted);
}

static OutputRule *output_of(const InputSection *section) {
  OutputRule *output = section && section->output ? section->output->rule : nullptr;
  return output && is_in_memory(output) && has_traits(output, TRAIT_LOADED) ? output : nullptr;
}

// The headers are loaded if the script or the loader asks for them, or if they fit in the first
// page.
static bool loads_headers(const LayoutState *state, const SegmentPlan *first_load) {
  const LayoutOptions *options = &state->options->layout;
  const OutputSection *first = &first_load->sections.items[0]->section;
  const uint64_t offset = offset_after_headers(state, first_load);
  if (options->paging != PAGING_DEMAND || first->address < offset || first->load_address < offset)
    return false;
  return state->script->uses_header_size || output_of(state->special.interpreter) ||
         (first->load_address & (options->max_page_size - 1)) >= state->header_size;
}

static void plan_for_section(LayoutState *state, uint32_t type, const InputSection *section) {
  OutputRule *output = output_of(section);
  if (output) {
    SegmentPlan *plan = add_plan(state, type);
    vector_push(&plan->sections, output);
    plan->only = section;
  }
}

static void plan_notes(LayoutState *state) {
  SegmentPlan *note = nullptr;
  const OutputSection *last = nullptr;
  FOR_EACH (item, &state->outputs) {
    const OutputSection *section = &(*item)->section;
    if ((*item)->is_dropped)
      continue;
    // GNU ld applies TYPE only after it has made the segments.
    if (!is_in_memory(*item) || section->type != SHT_NOTE || (*item)->given_type == SHT_NOTE) {
      last = nullptr;
      continue;
    }
    if (!last || last->alignment != section->alignment ||
        align_up(last->load_address + last->size, last->alignment) != section->load_address)
      note = add_plan(state, PT_NOTE);
    vector_push(&note->sections, *item);
    last = section;
  }
}

static bool is_thread_local(const LayoutState *, const OutputRule *output) {
  return has_traits(output, TRAIT_THREAD_LOCAL);
}

static bool is_in_relro_range(const LayoutState *state, const OutputRule *output) {
  const DataSegment *data = &state->data;
  return state->has_relro && (state->relro_padding || data->phase == DATA_ALIGNS_RELRO) &&
         output->section.address >= data->start && output->section.address < data->relro_end;
}

static bool is_protected(const LayoutState *state, const OutputRule *output) {
  return size_in_memory(output) && is_in_relro_range(state, output);
}

static void plan_for_all(LayoutState *state, uint32_t type,
                         bool (*belongs)(const LayoutState *, const OutputRule *)) {
  SegmentPlan *plan = nullptr;
  FOR_EACH (output, &state->outputs) {
    if (!is_in_memory(*output) || !belongs(state, *output))
      continue;
    plan = plan ? plan : add_plan(state, type);
    vector_push(&plan->sections, *output);
  }
}

// PT_PHDR and PT_INTERP must come before every PT_LOAD, but depend on the first of them.
static void plan_start(LayoutState *state) {
  plan_loads(state);
  SegmentPlanList loads = state->plans;
  state->plans = (SegmentPlanList){};
  const bool has_headers = loads.count && loads_headers(state, loads.items);
  if (has_headers && output_of(state->special.interpreter))
    add_plan(state, PT_PHDR)->has_program_headers = true;
  plan_for_section(state, PT_INTERP, state->special.interpreter);
  if (has_headers) {
    const OutputRule *first = loads.items->sections.items[0];
    const LayoutOptions *options = &state->options->layout;
    const bool is_code =
        (options->separate_code || is_execute_only(first)) && has_traits(first, TRAIT_CODE);
    const bool is_apart =
        is_code && offset_after_headers(state, loads.items) >= options->max_page_size;
    // If the headers share the code's page, GNU ld maps that page a second time, one page lower.
    state->spare_headers += options->separate_code && is_code && !is_apart &&
                            first->section.load_address >= options->max_page_size;
    SegmentPlan *holder = is_apart ? add_plan(state, PT_LOAD) : loads.items;
    holder->has_file_header = holder->has_program_headers = true;
  }
  vector_append(&state->plans, loads.items, loads.count);
  vector_free(&loads);
}

// On AArch64, the stack is not executable without the header either.
static bool has_stack_header(const LayoutState *state) {
  const LayoutOptions *options = &state->options->layout;
  return state->special.has_stack_note || options->stack != STACK_FROM_INPUTS ||
         options->stack_size;
}

// The loader can protect only whole pages, so a segment has to start in the RELRO region.
static bool has_relro_segment(const LayoutState *state) {
  FOR_EACH (plan, &state->plans) {
    if (plan->header.type != PT_LOAD || !plan->sections.count ||
        !is_in_relro_range(state, plan->sections.items[0]))
      continue;
    FOR_EACH (output, &plan->sections)
      if ((*output)->section.size && has_traits(*output, TRAIT_LOADED))
        return true;
  }
  return false;
}

static void plan_relro(LayoutState *state) {
  const size_t plan_count = state->plans.count;
  if (!state->relro_padding && !has_relro_segment(state))
    return;
  plan_for_all(state, PT_GNU_RELRO, is_protected);
  state->spare_headers += !state->relro_padding && state->plans.count == plan_count;
}

void plan_segments(LayoutState *state) {
  FOR_EACH (plan, &state->plans)
    vector_free(&plan->sections);
  state->plans.count = state->spare_headers = 0;
  if (is_relocatable(state->options))
    return;
  if (state->script->headers.count) {
    plan_declared_segments(state);
    return;
  }
  plan_start(state);
  plan_for_section(state, PT_DYNAMIC, state->special.dynamic);
  plan_notes(state);
  plan_for_all(state, PT_TLS, is_thread_local);
  plan_for_section(state, PT_GNU_PROPERTY, state->special.gnu_property);
  plan_for_section(state, PT_GNU_EH_FRAME, state->special.eh_frame_header);
  plan_for_section(state, SEGMENT_TYPE_GNU_SFRAME, state->special.sframe);
  if (has_stack_header(state))
    add_plan(state, PT_GNU_STACK);
  plan_relro(state);
}

size_t guess_segment_count(const LayoutState *state) {
  if (state->script->headers.count)
    return state->script->headers.count;
  const SpecialSections *special = &state->special;
  bool has_note = false;
  bool has_thread_local = false;
  FOR_EACH (output, &state->outputs) {
    has_note |= is_in_memory(*output) && (*output)->section.type == SHT_NOTE;
    has_thread_local |= is_in_memory(*output) && is_thread_local(state, *output);
  }
  enum { CODE_AND_DATA = 2 };
  return (size_t)CODE_AND_DATA + has_stack_header(state) + state->has_relro +
         (special->interpreter ? 2 : 0) + !!special->dynamic + !!special->eh_frame_header +
         !!special->sframe + !!special->gnu_property + has_note + has_thread_local;
}
