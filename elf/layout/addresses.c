// Repeats the script until its values settle, and hands the results to the rest of the link.
#include "spill.h"
#include "state.h"

#include <inttypes.h>

enum {
  MOST_ROUNDS = 200,
  // The number of segments depends on addresses, and they on it. After these rounds the room for
  // program headers only grows, so that it cannot alternate.
  ROUNDS_OF_FREE_HEADERS = 4,
  MAX_SPILL_ROUNDS = 8,
};

static bool can_be_home(const OutputRule *output) {
  return output && is_in_memory(output) && !has_traits(output, TRAIT_THREAD_LOCAL);
}

// A symbol set to the location counter between sections belongs to the section before it; or, if
// the counter has been assigned since, to the one after.
static void find_homes(LayoutState *state) {
  OutputRule *neighbour = nullptr;
  for (Step *step = state->steps.previous; step != &state->steps; step = step->previous) {
    neighbour = can_be_home(step->output) ? step->output : neighbour;
    step->home = neighbour;
  }
  neighbour = nullptr;
  bool prefers_next = true;
  FOR_EACH_STEP(step, state) {
    if (can_be_home(step->output)) {
      neighbour = step->output;
      prefers_next = false;
    } else if (!step->output && step->statement->kind == STATEMENT_ASSIGNMENT) {
      prefers_next |= !step->statement->target;
    }
    if (!prefers_next || !step->home)
      step->home = neighbour;
  }
}

// GNU ld makes such a symbol absolute if neither the next section nor one before it can have it.
// In a position-independent output that would leave references to it unrelocated.
static void clear_leading_homes(LayoutState *state) {
  Step *last_kept = nullptr;
  for (Step *step = state->steps.next; step != &state->steps && !can_be_home(step->output);
       step = step->next)
    if (step->output && step->output->exists && !step->output->is_dropped)
      last_kept = step;
  for (Step *step = last_kept; step && step != &state->steps; step = step->previous)
    step->home = nullptr;
}

// What changed in a round. Both are null if nothing did.
typedef struct {
  const OutputRule *output;
  const ScriptSymbol *symbol;
} Change;

static Change record_values(const LayoutState *state) {
  Change change = {};
  FOR_EACH (item, &state->outputs) {
    OutputRule *output = *item;
    const OutputSection *section = &output->section;
    const uint64_t values[] = {section->address, section->load_address, section->size,
                               output->alignment};
    static_assert(sizeof values == sizeof output->settled, "every value is compared");
    if (!change.output && memcmp(values, output->settled, sizeof values) != 0)
      change.output = output;
    memcpy(output->settled, values, sizeof values);
  }
  FOR_EACH (item, &state->script->symbols) {
    SymbolValue *symbol = &state->symbols[(*item)->index];
    if (!change.symbol && symbol->settled != address_of(symbol->value))
      change.symbol = *item;
    symbol->settled = address_of(symbol->value);
  }
  return change;
}

[[noreturn]] static void report_unsettled(Change change) {
  const char *tail = format_string("still changes after %d passes over the script; it depends on "
                                   "itself",
                                   MOST_ROUNDS);
  if (change.output && change.output->step->statement)
    fail_at(change.output->description->location, "the layout does not settle: section %s %s",
            change.output->section.name, tail);
  if (!change.symbol)
    report_fatal("the layout does not settle: section %s %s", change.output->section.name, tail);
  const Statement *assignment =
      change.symbol->assignment ? change.symbol->assignment : change.symbol->provision;
  fail_at(assignment->location, "the layout does not settle: %s %s", change.symbol->name, tail);
}

// Returns whether the room changed.
static bool reserve_headers(LayoutState *state, bool may_shrink) {
  plan_segments(state);
  const size_t count = state->plans.count + state->spare_headers;
  const uint64_t size = sizeof(Elf64_Ehdr) + count * sizeof(Elf64_Phdr);
  if (size == state->header_size || (size < state->header_size && !may_shrink))
    return false;
  state->header_size = size;
  return true;
}

static void publish_symbols(const LayoutState *state) {
  FOR_EACH (item, &state->script->symbols) {
    if (!is_assigned_by_script(*item))
      continue;
    const SymbolValue *assigned = &state->symbols[(*item)->index];
    OutputSection *section = assigned->shown_in ? &assigned->shown_in->section : nullptr;
    if (section && !section->index) // there is no section at all
      section = nullptr;
    Symbol *symbol = (*item)->symbol;
    symbol->section = section ? &section->start : nullptr;
    symbol->value = address_of(assigned->value) - (section ? section->address : 0);
    // An offset in the thread-local block makes sense only in a thread-local section.
    const bool has_lost_block =
        assigned->type == TYPE_TLS && !(section && section->flags & SHF_TLS);
    symbol->type = has_lost_block ? TYPE_NONE : assigned->type;
  }
}

static void publish_thread_local_block(Layout *layout) {
  layout->tls_alignment = 0;
  FOR_EACH (item, &layout->sections) {
    if (!has_traits((*item)->rule, TRAIT_THREAD_LOCAL | TRAIT_ALLOCATED))
      continue;
    if (!layout->tls_alignment)
      layout->tls_address = (*item)->address;
    layout->tls_alignment = MAX(layout->tls_alignment, (*item)->alignment);
  }
  layout->tls_alignment = MAX(layout->tls_alignment, 1);
}

// Members may all be empty and still leave a gap, if the address is not as aligned as they are.
static bool may_be_padded(const OutputRule *output) {
  return output->is_dropped && output->summary.count && !output->description->is_discard &&
         (output->description->subalignment ||
          (has_explicit_address(output) && output->member_alignment > 1));
}

// GNU ld drops the sections whose size is 0 after a pass with all sections, and with
// SIZEOF_HEADERS as 0.
static void keep_padded_sections(Layout *layout) {
  LayoutState *state = layout->state;
  typedef struct {
    OutputRule *output;
    bool is_ignored, may_be_padded;
  } DroppedOutput;
  VECTOR(DroppedOutput) dropped = {};
  FOR_EACH (output, &state->outputs)
    state->is_probing |= may_be_padded(*output);
  if (!state->is_probing)
    return;
  FOR_EACH (item, &state->outputs) {
    OutputRule *output = *item;
    if (output->is_dropped && !output->description->is_discard) {
      vector_push(&dropped, (DroppedOutput){output, output->is_ignored, may_be_padded(output)});
      output->is_dropped = output->is_ignored = false;
    }
  }
  run_pass(state, false, nullptr);
  FOR_EACH (entry, &dropped) {
    entry->output->is_dropped = !entry->may_be_padded || !entry->output->section.size;
    entry->output->is_ignored = entry->output->is_dropped && entry->is_ignored;
  }
  vector_free(&dropped);
  state->is_probing = false;
  state->generation++;
  list_kept_sections(layout);
}

static void run_until_stable(LayoutState *state) {
  for (int round = 1;; round++) {
    state->needs_another_round = false;
    find_homes(state);
    if (!is_position_independent(state->options))
      clear_leading_homes(state);
    run_passes_for_data_segment(state);
    const Change change = record_values(state);
    const bool has_moved_headers = reserve_headers(state, round <= ROUNDS_OF_FREE_HEADERS);
    const bool has_changed = change.output || change.symbol;
    // The first round may have read the offsets that members had before it.
    if (!has_moved_headers && (!state->needs_another_round || (round > 1 && !has_changed)))
      break;
    if (round >= MOST_ROUNDS && has_changed)
      report_unsettled(change);
  }
}

void layout_assign_addresses(Layout *layout) {
  LayoutState *state = layout->state;
  state->generation++;
  if (!state->header_size) {
    keep_padded_sections(layout);
    state->header_size = sizeof(Elf64_Ehdr) + guess_segment_count(state) * sizeof(Elf64_Phdr);
  }
  run_until_stable(state);
  // Where sections fit depends on addresses, which forward references tie to where sections are.
  bool has_moved = state->spillable.count && !state->has_insertions;
  for (int round = 0; has_moved && round < MAX_SPILL_ROUNDS; round++) {
    has_moved = spill_sections(layout);
    run_until_stable(state);
  }
  publish_symbols(state);
  publish_thread_local_block(layout);
  assign_file_offsets(layout, false);
}

void layout_finish(Layout *layout) {
  LayoutState *state = layout->state;
  if (state->reads_linker_symbols)
    layout_assign_addresses(layout);
  run_pass(state, true, nullptr);
  publish_symbols(state);
  for (size_t i = 0; i < state->script->regions.count; i++) {
    Region *region = &state->regions[i];
    MemoryRegion *public = &region->public;
    public->used = region->next_address - public->origin;
    if (region->overflowed)
      vector_push(&layout->overflows, (RegionOverflow){public, &region->overflowed->section,
                                                       public->used - public->length});
  }
  check_layout(layout);
  assign_file_offsets(layout, true);
  FOR_EACH (plan, &state->plans)
    vector_push(&layout->segments, plan->header);
}

LayoutStatementList layout_statements(const Layout *layout) {
  LayoutStatementList statements = {};
  run_pass(layout->state, false, &statements);
  return statements;
}
