// The DATA_SEGMENT_* functions, which let a script leave the start of the data to the linker.
//
// A first pass puts the data one page after the code, and measures it. If it has a part that the
// loader makes read-only after relocation (RELRO), a second pass starts it later, so that this part
// ends on a page boundary. If not, a second pass may start it on a page boundary to save a page.
//
// The built-in scripts use DATA_SEGMENT_RELRO_END without DATA_SEGMENT_ALIGN. The protected part is
// then what follows the last assignment to the location counter. It becomes a segment of its own,
// which relro.c pads in memory only. If that part is empty, the location counter stays.
#include "state.h"

static uint64_t power_of_two_or_one(uint64_t value) {
  return value && !(value & (value - 1)) ? value : 1;
}

uint64_t start_data_segment(Pass *pass, uint64_t max_page_size, uint64_t common_page_size) {
  DataSegment *data = &pass->state->data;
  data->max_page_size = max_page_size = power_of_two_or_one(max_page_size);
  data->common_page_size = common_page_size = power_of_two_or_one(common_page_size);
  if (data->phase == DATA_ALIGNS_RELRO)
    return data->start;
  uint64_t start = align_up(pass->dot, max_page_size);
  if (data->phase == DATA_SAVES_PAGE && common_page_size < max_page_size)
    start += (pass->dot + common_page_size - 1) & (max_page_size - common_page_size);
  else if (data->phase != DATA_SAVES_PAGE && !pass->state->has_relro)
    start += pass->dot & (max_page_size - 1);
  if (data->phase == DATA_UNSEEN)
    data->phase = DATA_STARTED;
  data->start = start;
  return start;
}

uint64_t end_relro(Pass *pass, uint64_t offset, uint64_t address) {
  DataSegment *data = &pass->state->data;
  data->relro_offset = offset;
  data->relro_end = address + offset;
  if (data->phase == DATA_ALIGNS_RELRO) {
    data->relro_end = align_up(data->relro_end, data->max_page_size);
    return data->relro_end - offset;
  }
  const OutputRule *padding = pass->state->relro_padding;
  if (!padding)
    return address;
  data->start = pass->last_assigned_dot;
  data->relro_end = pass->dot + padding->section.size;
  return padding->is_dropped ? pass->dot : MAX(address, data->relro_end);
}

void end_data_segment(Pass *pass, uint64_t address) {
  DataSegment *data = &pass->state->data;
  if (data->phase == DATA_STARTED) {
    data->phase = DATA_ENDED;
    data->end = address;
  }
}

static bool is_before_relro_end(const DataSegment *data, const OutputRule *output) {
  const uint64_t address = output->section.address;
  return is_in_memory(output) && address >= data->start &&
         address < data->relro_end - data->relro_offset;
}

// The latest start from which the protected sections, each aligned, still end at `end`.
static uint64_t latest_start(const LayoutState *state, uint64_t end) {
  for (size_t i = state->outputs.count; i--;) {
    const OutputRule *output = state->outputs.items[i];
    if (is_before_relro_end(&state->data, output))
      end = (end - size_in_memory(output)) & -output->alignment;
  }
  return end;
}

static void align_relro(LayoutState *state) {
  DataSegment *data = &state->data;
  const uint64_t first_start = data->start;
  const uint64_t end = align_up(data->relro_end, data->max_page_size);
  data->start = MAX(latest_start(state, end - data->relro_offset), first_start);
  data->phase = DATA_ALIGNS_RELRO;
  run_pass(state, false, nullptr);
  if (data->relro_end > end) { // the script's own alignments took more room than before
    data->start = first_start;
    run_pass(state, false, nullptr);
  }
}

static bool can_save_page(const DataSegment *data) {
  const uint64_t mask = data->common_page_size - 1;
  const uint64_t head = -data->start & mask;
  const uint64_t tail = data->end & mask;
  return head && tail && (data->start & ~mask) != (data->end & ~mask) && head + tail <= mask + 1;
}

void run_passes_for_data_segment(LayoutState *state) {
  DataSegment *data = &state->data;
  *data = (DataSegment){};
  run_pass(state, false, nullptr);
  if (data->phase == DATA_UNSEEN)
    return;
  if (data->phase == DATA_ENDED && state->has_relro && data->relro_end) {
    align_relro(state);
  } else if (data->phase == DATA_ENDED && can_save_page(data)) {
    data->phase = DATA_SAVES_PAGE;
    run_pass(state, false, nullptr);
  } else {
    data->phase = DATA_KEPT;
  }
}
