// One pass over the script: gives each output section its address and its load address.
//
// A section without an address of its own goes at the next free address of its memory region.
// Without MEMORY there is one region, whose next free address follows the location counter.
#include "execute_only.h"
#include "relro.h"
#include "state.h"

#include <inttypes.h>

typedef struct {
  Pass pass;
  // The address of an absent section, as in ".stab 0 : { *(.stab) }", moves the location counter
  // for the sections after it. GNU ld does not let symbols see that, so this is their counter.
  uint64_t dot_for_symbols;
  const OutputRule *last_allocated;
  const OutputRule *thread_bss; // the section before, if it is one of thread-local zeros
} TopLevel;

static Region *region_of(LayoutState *state, const OutputRule *output) {
  return output->region ? output->region : &state->default_region;
}

static void choose_region_by_attributes(const LayoutState *state, OutputRule *output) {
  unsigned traits = output->traits;
  if ((traits & (TRAIT_ALLOCATED | TRAIT_READ_ONLY | TRAIT_CODE)) == TRAIT_ALLOCATED)
    traits |= TRAIT_DATA;
  for (size_t i = 0; !output->region && i < state->script->regions.count; i++) {
    const RegionDescription *region = state->regions[i].description;
    if ((region->accepted_traits & traits) && !(region->refused_traits & traits))
      output->region = &state->regions[i];
  }
}

static void report_missing_region(const LayoutState *state, const OutputRule *output) {
  const char *message = format_string("no memory region suits section %s; name one with '> REGION'",
                                      output->section.name);
  if (output->step->statement)
    message = message_at(output->description->location, "%s", message);
  else
    message = format_string("%s: %s in a rule for it",
                            section_origin(output->section.members.items[0])->name, message);
  if (state->options->layout.check_sections)
    report_error("%s", message);
  else
    report_warning("%s", message);
}

// GNU ld counts an INFO or COPY section too, if its members would have been loaded.
static bool takes_room_when_loaded(const OutputRule *output) {
  return has_traits(output, TRAIT_LOADED) ||
         (output->description->is_unallocated && (output->summary.any_traits & TRAIT_LOADED));
}

static bool takes_room_in_region(const OutputRule *output) {
  return has_traits(output, TRAIT_ALLOCATED) || takes_room_when_loaded(output);
}

static uint64_t next_free_address(const Pass *pass, OutputRule *output) {
  LayoutState *state = pass->state;
  if (takes_room_in_region(output))
    choose_region_by_attributes(state, output);
  if (pass->is_final && !output->region && state->script->regions.count && !output->is_dropped &&
      has_traits(output, TRAIT_ALLOCATED) && !is_thread_bss(output))
    report_missing_region(state, output);
  return region_of(state, output)->next_address;
}

static uint64_t explicit_address(Pass *pass, const OutputRule *output) {
  if (output->given_address)
    return output->given_address->address;
  if (is_later_overlay(output))
    return pass->state->described[output->description->overlay->index].section.address;
  return evaluate_address(pass, output->description->address);
}

// How a section's address came about, which its load address imitates.
typedef struct {
  uint64_t requested; // by ALIGN after the colon
  uint64_t applied;   // to the address
  uint64_t padding;   // that this took
} Alignment;

static uint64_t load_address_of(Pass *pass, const OutputRule *output, Alignment alignment) {
  const OutputDescription *description = output->description;
  const OutputSection *section = &output->section;
  if (description->load_address)
    return evaluate_attribute(pass, description->load_address);
  if (output->load_region) {
    const uint64_t next = output->load_region->next_address;
    if (description->aligns_with_input)
      return next + alignment.padding;
    return align_up(next, output->load_region == output->region ? alignment.applied
                                                                : alignment.requested);
  }
  const OutputRule *last_rule = region_of(pass->state, output)->last;
  if (!last_rule || !has_traits(output, TRAIT_ALLOCATED))
    return section->address;
  const OutputSection *last = &last_rule->section;
  if (section->size && section->address < last->address &&
      section->address + section->size <= last->address)
    return section->address;
  return align_up(is_later_overlay(output) ? last->load_address + last->size
                                           : section->address + last->load_address - last->address,
                  alignment.applied);
}

// Whether later sections of the region keep this one's distance between address and load address.
static bool sets_load_offset(const Region *region, const OutputRule *output, uint64_t dot) {
  const OutputSection *section = &output->section;
  if (output->load_region)
    return false;
  if (output->description->overlay == output->description)
    return true;
  if (!has_traits(output, TRAIT_ALLOCATED) || is_thread_bss(output))
    return false;
  return section->size || (region->last ? dot >= region->last->section.address
                                        : section->address != section->load_address);
}

static void advance_region(const Pass *pass, Region *region, const OutputRule *output, uint64_t end,
                           bool was_placed_by_hand) {
  const MemoryRegion *bounds = &region->public;
  region->next_address = end;
  if (!pass->is_final || !region->description || end - bounds->origin <= bounds->length)
    return;
  if (was_placed_by_hand || end < bounds->origin)
    report_error("section %s, from 0x%" PRIx64 " to 0x%" PRIx64 ", is not within region %s, from "
                 "0x%" PRIx64 " to 0x%" PRIx64,
                 output->section.name, end - size_in_memory(output), end, bounds->name,
                 bounds->origin, bounds->origin + bounds->length);
  else if (!region->overflowed)
    region->overflowed = output;
}

static uint64_t end_of_overlay(const LayoutState *state, const OutputDescription *last) {
  uint64_t size = 0;
  for (uint32_t i = last->overlay->index; i <= last->index; i++)
    size = MAX(size, state->described[i].section.size);
  return state->described[last->overlay->index].section.address + size;
}

static void move_past(Pass *pass, const OutputRule *output) {
  const OutputDescription *description = output->description;
  const OutputSection *section = &output->section;
  pass->dot = description->ends_overlay ? end_of_overlay(pass->state, description)
                                        : section->address + (is_relocatable(pass->state->options)
                                                                  ? section->size
                                                                  : size_in_memory(output));
  // A section that only --section-start names is apart from the script, and moves no other.
  if (!takes_room_in_region(output) || is_command_line_only(output))
    return;
  advance_region(pass, region_of(pass->state, output), output, pass->dot,
                 has_explicit_address(output));
  if (output->load_region && output->load_region != output->region &&
      (takes_room_when_loaded(output) || description->aligns_with_input))
    advance_region(pass, output->load_region, output,
                   section->load_address + size_in_memory(output), false);
}

static void lay_out_at(Pass *pass, OutputRule *output, uint64_t address) {
  OutputSection *section = &output->section;
  section->address = address;
  // The header's alignment must be true of the address, even of one that the script chose.
  section->alignment = (output->alignment | address) & -(output->alignment | address);
  pass->section = output;
  if (pass->statements && !output->is_dropped) {
    LayoutStatement *listed = list_statement(pass, LAYOUT_SECTION, output->step->statement);
    listed->region = output->region ? &output->region->public : nullptr;
    listed->load_region = output->load_region ? &output->load_region->public : nullptr;
  }
  run_contents(pass, output);
  pass->section = nullptr;
  // Until now it was the last pass's, for a LOADADDR among the contents.
  section->load_address = address;
}

// The linker's signature must move nothing.
static bool is_signed(const OutputRule *output) {
  return output->summary.count && is_signature(output->section.members.items[0]);
}

// Offsets into debugging sections are written as addresses, so those must be 0.
static bool stays_at_zero(const LayoutState *state, const OutputRule *output) {
  if (is_relocatable(state->options) && !output->step->statement)
    return !output->given_address;
  return !has_explicit_address(output) && !has_traits(output, TRAIT_ALLOCATED) &&
         (!output->step->statement || has_traits(output, TRAIT_DEBUG) ||
          (is_signed(output) && output->summary.count == 1));
}

static void list_discards(const Pass *pass, const OutputRule *output) {
  list_statement(pass, LAYOUT_SECTION, output->step->statement);
  FOR_EACH_STATEMENT(statement, output)
  if (statement->kind == STATEMENT_INPUT)
    list_statement(pass, LAYOUT_RULE, statement);
}

static void run_output(TopLevel *top, OutputRule *output) {
  Pass *pass = &top->pass;
  const OutputDescription *description = output->description;
  const bool is_explicit = has_explicit_address(output);
  if (is_explicit)
    pass->dot = explicit_address(pass, output);
  if (pass->statements && description->is_discard)
    list_discards(pass, output);
  if (!output->exists)
    return;
  const uint64_t dot = pass->dot;
  Alignment alignment = {.requested = evaluate_alignment(pass, description->alignment)};
  output->alignment = MAX(output->member_alignment, alignment.requested);
  if (output->summary.count && !output->is_dropped && !pass->state->is_probing)
    output->alignment = MAX(output->alignment, evaluate_alignment(pass, description->subalignment));
  if (stays_at_zero(pass->state, output)) {
    lay_out_at(pass, output, 0);
    if (!output->step->statement && has_traits(output, TRAIT_ALLOCATED))
      move_past(pass, output);
    // To GNU ld, an orphan is a section with the address 0 like any other.
    if (output->step->statement || is_signed(output))
      pass->dot = dot;
    else if (!output->is_dropped)
      top->dot_for_symbols = pass->dot;
    return;
  }

  uint64_t start = is_explicit ? dot : next_free_address(pass, output);
  if (!is_explicit && needs_execute_only_boundary(pass->state, top->last_allocated, output))
    start = align_up(start, pass->state->options->layout.max_page_size);
  if (is_in_memory(output))
    top->last_allocated = output;
  // These take no room in the image, but must not overlap each other.
  const OutputSection *zeros = top->thread_bss ? &top->thread_bss->section : nullptr;
  if (zeros && !is_explicit && is_thread_bss(output) && output->summary.has_bytes)
    start = MAX(start, zeros->address + zeros->size);
  alignment.applied = is_explicit ? alignment.requested : output->alignment;
  alignment.padding = align_up(start, alignment.applied) - start;
  if (pass->is_final && pass->state->options->check.warn_section_align && alignment.padding &&
      !output->is_dropped && has_traits(output, TRAIT_ALLOCATED))
    report_warning("alignment moves the start of section %s by %" PRIu64 " bytes",
                   output->section.name, alignment.padding);
  lay_out_at(pass, output, start + alignment.padding);
  pass->dot = output->section.address;
  output->section.load_address = load_address_of(pass, output, alignment);
  Region *region = region_of(pass->state, output);
  if (sets_load_offset(region, output, output->is_ignored ? dot : output->section.address))
    region->last = output;
  if (output->is_ignored) {
    pass->dot = dot;
  } else if (output == pass->state->relro_padding) {
    // The next segment takes its offset in the page from the unpadded location counter.
    output->section.size = compute_relro_padding(pass->state, pass->dot);
  } else {
    move_past(pass, output);
    top->dot_for_symbols = pass->dot;
  }
  if (output->section.size)
    top->thread_bss = is_thread_bss(output) ? output : nullptr;
}

static void run_outer_assignment(TopLevel *top, const Statement *assignment) {
  Pass *pass = &top->pass;
  const bool moves_dot = assignment->kind == STATEMENT_ASSIGNMENT && !assignment->target;
  uint64_t dot = pass->dot;
  const bool counters_agree = dot == top->dot_for_symbols;
  if (moves_dot && !counters_agree) {
    Pass quiet = {.state = pass->state, .dot = dot, .last_assigned_dot = pass->last_assigned_dot};
    dot = evaluate_address(&quiet, assignment->expression);
  }
  // The data segment is measured by the sections' counter, and not by the symbols'.
  const DataSegment data = pass->state->data;
  pass->dot = top->dot_for_symbols;
  run_assignment(pass, assignment, 0);
  top->dot_for_symbols = pass->dot;
  if (!counters_agree)
    pass->dot = dot;
  if (moves_dot && !counters_agree)
    pass->state->data = data;
  if (moves_dot)
    pass->last_assigned_dot = pass->dot;
  pass->state->default_region.next_address = pass->dot;
}

static void reset_regions(Pass *pass) {
  LayoutState *state = pass->state;
  state->default_region = (Region){};
  pass->is_in_memory_command = true;
  for (size_t i = 0; i < state->script->regions.count; i++) {
    Region *region = &state->regions[i];
    region->public.origin = evaluate_address(pass, region->description->origin);
    region->public.length = evaluate_address(pass, region->description->length);
    region->next_address = region->public.origin;
    region->last = nullptr;
  }
  pass->is_in_memory_command = false;
}

void run_pass(LayoutState *state, bool is_final, LayoutStatementList *statements) {
  TopLevel top = {.pass = {.state = state, .is_final = is_final, .statements = statements}};
  state->pass++;
  reset_regions(&top.pass);
  FOR_EACH_STEP(step, state) {
    top.pass.step = step;
    if (!step->output)
      run_outer_assignment(&top, step->statement);
    else if (!step->output->is_disabled)
      run_output(&top, step->output);
  }
}
