// Gives allocated sections their file offsets, and segments their extents.
//
// A loader maps whole pages, so a segment's offset and address must agree within a page. Inside a
// segment, sections lie in the file as their load addresses do.
#include "execute_only.h"
#include "state.h"

#include <inttypes.h>

typedef struct {
  Layout *layout;
  LayoutState *state;
  uint64_t end; // of the file so far
  uint64_t header_load_address;
  bool is_final;
} FileCursor;

static uint64_t alignment_of(const LayoutState *state, const SegmentPlan *plan) {
  const LayoutOptions *options = &state->options->layout;
  const bool is_mapped = plan->header.type == PT_LOAD && options->paging == PAGING_DEMAND;
  uint64_t alignment = is_mapped ? options->max_page_size : plan->sections.count ? 1 : 8;
  FOR_EACH (output, &plan->sections)
    alignment = MAX(alignment, (*output)->section.alignment);
  return alignment;
}

// The first offset from `least` on that agrees with the address.
static uint64_t matching_offset(uint64_t least, uint64_t address, uint64_t alignment) {
  return least + ((address - least) & (alignment - 1));
}

uint64_t offset_after_headers(const LayoutState *state, const SegmentPlan *load) {
  return matching_offset(state->header_size, load->sections.items[0]->section.address,
                         alignment_of(state, load));
}

static bool has_headers(const SegmentPlan *plan) {
  return plan->has_file_header || plan->has_program_headers;
}

// The one with the headers first, then by load address, then those with no sections.
static int compare_loads(const void *first, const void *second) {
  const SegmentPlan *a = *(SegmentPlan *const *)first;
  const SegmentPlan *b = *(SegmentPlan *const *)second;
  if (has_headers(a) != has_headers(b))
    return COMPARE(has_headers(b), has_headers(a));
  if (!a->sections.count != !b->sections.count)
    return COMPARE(b->sections.count, a->sections.count);
  const int order = a->sections.count ? compare_by_load_address((const void *)a->sections.items,
                                                                (const void *)b->sections.items)
                                      : 0;
  return order ? order : COMPARE(a, b);
}

// `load` is the segment whose first section the headers come before.
static void place_headers(FileCursor *cursor, const SegmentPlan *load) {
  const OutputSection *first = &load->sections.items[0]->section;
  const uint64_t offset = offset_after_headers(cursor->state, load);
  if (cursor->is_final && first->address < offset)
    report_error("there is no room for the program headers before section %s at 0x%" PRIx64
                 "; add SIZEOF_HEADERS to its address, or take FILEHDR and PHDRS off the segment",
                 first->name, first->address);
  cursor->layout->has_loaded_header = true;
  cursor->layout->header_address = first->address - offset;
  cursor->header_load_address = first->load_address - offset;
}

static void store(FileCursor *cursor, OutputSection *section, uint64_t offset,
                  const OutputSection *previous) {
  section->file_offset = offset;
  if (section->type == SHT_NOBITS)
    return;
  const char *excess = cursor->is_final && offset > cursor->end
                           ? count_padding(cursor->state, offset - cursor->end)
                           : nullptr;
  if (excess && previous)
    report_fatal("the gap between sections %s, loaded at 0x%" PRIx64
                 ", and %s, loaded at 0x%" PRIx64 ", %s; put them in different segments",
                 previous->name, previous->load_address, section->name, section->load_address,
                 excess);
  if (excess)
    report_fatal("the alignment of section %s %s", section->name, excess);
  cursor->end = MAX(cursor->end, offset + section->size);
}

// elfutils finds a section's segment by file offset, even for SHT_NOBITS. So it rejects zeros that
// would start inside the offsets of the RELRO padding and end after them. Returns the offset at
// which `load` avoids that: `start`, or the same offset one page on.
static uint64_t skip_relro_padding(const LayoutState *state, const SegmentPlan *load,
                                   uint64_t start) {
  const OutputRule *padding = state->relro_padding;
  if (!padding || !padding->has_file_offset)
    return start;
  const uint64_t padding_end = padding->section.file_offset + padding->section.size;
  const uint64_t base = start - load->sections.items[0]->section.address;
  FOR_EACH (output, &load->sections) {
    const OutputSection *section = &(*output)->section;
    if (section->type == SHT_NOBITS && base + section->address < padding_end &&
        base + section->address + section->size > padding_end)
      return start + alignment_of(state, load);
  }
  return start;
}

static void place_load(FileCursor *cursor, const SegmentPlan *load) {
  const OutputSection *first = &load->sections.items[0]->section;
  const uint64_t alignment = alignment_of(cursor->state, load);
  bool has_bytes = has_headers(load);
  FOR_EACH (output, &load->sections)
    has_bytes |= (*output)->section.type != SHT_NOBITS;
  // PHDRS may put a section in two segments.
  uint64_t start = first->file_offset;
  const LayoutOptions *options = &cursor->state->options->layout;
  const bool starts_page = options->separate_loadable_segments && !has_headers(load);
  const uint64_t free_offset = align_up(cursor->end, starts_page ? options->max_page_size : 1);
  if (!first->rule->has_file_offset)
    start = has_bytes ? skip_relro_padding(cursor->state, load,
                                           matching_offset(free_offset, first->address, alignment))
                      : matching_offset(0, first->address, alignment);
  const OutputSection *previous = nullptr;
  FOR_EACH (output, &load->sections) {
    OutputSection *section = &(*output)->section;
    const uint64_t distance = section->type == SHT_NOBITS
                                  ? section->address - first->address
                                  : section->load_address - first->load_address;
    if (!(*output)->has_file_offset)
      store(cursor, section, start + distance, previous);
    if (section->type == SHT_NOBITS && previous && !is_thread_bss(*output))
      section->file_offset = MIN(section->file_offset, MAX(cursor->end, start));
    (*output)->has_file_offset = true;
    previous = section;
  }
}

static void place_loads(FileCursor *cursor) {
  VECTOR(SegmentPlan *) loads = {};
  FOR_EACH (plan, &cursor->state->plans)
    if (plan->header.type == PT_LOAD)
      vector_push(&loads, plan);
  vector_sort(&loads, compare_loads);
  FOR_EACH (load, &loads) {
    if (!(*load)->sections.count)
      continue;
    if (has_headers(loads.items[0]) && !cursor->layout->has_loaded_header)
      place_headers(cursor, *load);
    place_load(cursor, *load);
  }
  vector_free(&loads);
}

static void cover_headers(const FileCursor *cursor, SegmentPlan *plan) {
  Segment *header = &plan->header;
  const uint64_t table_end = sizeof(Elf64_Ehdr) + cursor->state->plans.count * sizeof(Elf64_Phdr);
  header->file_offset = plan->has_file_header ? 0 : sizeof(Elf64_Ehdr);
  header->address = cursor->layout->header_address + header->file_offset;
  header->load_address = cursor->header_load_address + header->file_offset;
  header->file_size = header->memory_size =
      (plan->has_program_headers ? table_end : sizeof(Elf64_Ehdr)) - header->file_offset;
  header->flags = PF_R;
  if (cursor->is_final && header->type == PT_PHDR && !cursor->layout->has_loaded_header)
    error_at(plan->description->location,
             "no PT_LOAD covers this PT_PHDR; add PHDRS to the first PT_LOAD");
}

static void cover_sections(SegmentPlan *plan) {
  Segment *header = &plan->header;
  if (!has_headers(plan)) {
    const OutputSection *first = &plan->sections.items[0]->section;
    const uint64_t offset = plan->only ? plan->only->offset : 0;
    header->file_offset = first->file_offset + offset;
    header->address = first->address + offset;
    header->load_address = first->load_address + offset;
  }
  FOR_EACH (item, &plan->sections) {
    const OutputSection *section = &(*item)->section;
    header->flags |= (is_execute_only(*item) ? 0 : PF_R) | (section->flags & SHF_WRITE ? PF_W : 0) |
                     (section->flags & SHF_EXECINSTR ? PF_X : 0);
    if (section->type != SHT_NOBITS)
      header->file_size =
          MAX(header->file_size, section->file_offset + section->size - header->file_offset);
    if (section->address >= header->address && (header->type == PT_TLS || !is_thread_bss(*item)))
      header->memory_size =
          MAX(header->memory_size, section->address + section->size - header->address);
  }
  header->memory_size = MAX(header->memory_size, header->file_size);
  if (plan->only)
    header->file_size = header->memory_size = plan->only->size;
}

// DATA_SEGMENT_RELRO_END's offset may put the end of the region inside or after its last section.
static void extend_relro(const LayoutState *state, Segment *relro) {
  relro->alignment = 1;
  relro->memory_size = state->data.relro_end - relro->address;
  relro->file_size = MIN(relro->file_size, relro->memory_size);
}

static void measure_segment(const FileCursor *cursor, SegmentPlan *plan) {
  LayoutState *state = cursor->state;
  Segment *header = &plan->header;
  *header = (Segment){.type = header->type, .alignment = alignment_of(state, plan)};
  if (has_headers(plan))
    cover_headers(cursor, plan);
  if (plan->sections.count)
    cover_sections(plan);
  if (header->type == PT_TLS || header->type == PT_GNU_RELRO)
    header->flags = PF_R;
  if (header->type == PT_GNU_STACK) {
    header->flags = PF_R | PF_W | (state->special.executable_stack ? PF_X : 0);
    header->memory_size = state->options->layout.stack_size;
    header->alignment = 16;
  }
  if (header->type == PT_GNU_RELRO && !plan->description)
    extend_relro(state, header);

  Pass pass = {.state = state, .is_final = cursor->is_final, .is_in_memory_command = true};
  if (plan->description && plan->description->flags)
    header->flags = (uint32_t)evaluate_address(&pass, plan->description->flags);
  if (plan->description && plan->description->load_address)
    header->load_address = evaluate_address(&pass, plan->description->load_address);
}

void assign_file_offsets(Layout *layout, bool is_final) {
  LayoutState *state = layout->state;
  FileCursor cursor = {layout, state, .end = state->header_size, .is_final = is_final};
  layout->has_loaded_header = false;
  layout->header_address = 0;
  FOR_EACH (output, &state->outputs)
    (*output)->has_file_offset = false;
  place_loads(&cursor);
  FOR_EACH (item, &layout->sections) {
    OutputSection *section = *item;
    if (!(section->flags & SHF_ALLOC) || section->rule->has_file_offset)
      continue;
    store(&cursor, section, matching_offset(cursor.end, section->address, section->alignment),
          nullptr);
    if (is_final && state->plans.count && section->size && has_traits(section->rule, TRAIT_LOADED))
      report_warning("section %s is in no PT_LOAD segment, so nothing loads it", section->name);
  }
  layout->file_size = cursor.end;
  FOR_EACH (plan, &state->plans)
    measure_segment(&cursor, plan);
  if (is_final)
    check_execute_only_segments(state);
}
