// Drives the layout engine: hands it the live sections, then runs it until addresses settle.

#include "aarch64/branches.h"
#include "passes/call_graph.h"
#include "passes/eh_frame.h"
#include "passes/icf.h"
#include "passes/merge.h"
#include "passes/output_checks.h"
#include "passes/passes.h"
#include "passes/sframe_merge.h"
#include "script/syntax.h"
#include "synthetic/memtag.h"
#include "synthetic/signed_pointers.h"
#include "synthetic/synthetics.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/parallel.h"

enum { MAX_ADDRESS_PASSES = 64 };

void elf_fold_sections(ElfLink *link) {
  if (link->options->icf != ICF_NONE)
    for_each_object(link, check_live_relocations);
  fold_identical_sections(link);
}

// Sections lowered from bitcode go where their files stood on the command line.
static int compare_lowered(const void *left, const void *right) {
  const InputSection *a = *(InputSection *const *)left, *b = *(InputSection *const *)right;
  const uint64_t file_a = file_order(section_origin(a)), file_b = file_order(section_origin(b));
  if (file_a != file_b)
    return COMPARE(file_a, file_b);
  const uint64_t order_a = lowered_origin(a)->order, order_b = lowered_origin(b)->order;
  if (order_a != order_b)
    return COMPARE(order_a, order_b);
  if (a->file != b->file)
    return COMPARE(a->file->input->id, b->file->input->id);
  if (!a->index)
    return COMPARE(a->common_symbol->file_index, b->common_symbol->file_index);
  return COMPARE(a->index, b->index);
}

typedef struct {
  const ElfLink *link;
  InputSectionList *lists;
  bool includes_dead;
} LiveSections;

static void list_live_sections(void *context, size_t index) {
  const LiveSections *live = context;
  InputSectionList list = {};
  const ObjectFile *file = live->link->objects.items[index];
  vector_reserve(&list, file->section_count / 2);
  FOR_EACH_SECTION (section, file)
    if (live->includes_dead || atomic_load_explicit(&section->is_live, memory_order_relaxed))
      vector_push(&list, section);
  live->lists[index] = list;
}

static InputSectionList sections_in_input_order(const ElfLink *link) {
  const size_t count = link->objects.count;
  LiveSections live = {link, NEW_ARRAY(InputSectionList, count),
                       layout_needs_dead_sections(link->layout)};
  parallel_for(count, list_live_sections, &live);
  InputSectionList all = {}, lowered = {};
  size_t total = link->synthetics->sections.count;
  for (size_t i = 0; i < count; i++) {
    total += live.lists[i].count;
    if (link->objects.items[i]->origins)
      vector_append(&lowered, live.lists[i].items, live.lists[i].count);
  }
  vector_sort(&lowered, compare_lowered);

  vector_reserve(&all, total);
  FOR_EACH (section, &link->synthetics->sections)
    if ((*section)->is_live)
      vector_push(&all, *section);
  size_t next = 0;
  for (size_t i = 0; i <= count; i++) {
    const uint64_t order = i < count ? file_order(link->objects.items[i]->input) : UINT64_MAX;
    for (; next < lowered.count && file_order(section_origin(lowered.items[next])) <= order; next++)
      vector_push(&all, lowered.items[next]);
    if (i < count && !link->objects.items[i]->origins)
      vector_append(&all, live.lists[i].items, live.lists[i].count);
    if (i < count)
      vector_free(&live.lists[i]);
  }
  return all;
}

static const InputSection *if_live(const InputSection *section) {
  return section && section->is_live ? section : nullptr;
}

// Scripts may discard the loader's tables, as kernels do, but not what the code itself uses.
static void check_needed_section(const InputSection *section) {
  if (section && section->size && !section->output)
    report_error("the script discards %s, which the program needs", section->name);
}

static bool has_stack_note(const ElfLink *link) {
  FOR_EACH (file, &link->objects)
    if ((*file)->has_stack_note)
      return true;
  return false;
}

void elf_place_sections(ElfLink *link) {
  const Synthetics *synthetics = link->synthetics;
  layout_build(link->layout, sections_in_input_order(link),
               (SpecialSections){.interpreter = if_live(synthetics->interpreter),
                                 .dynamic = if_live(synthetics->dynamic),
                                 .eh_frame_header = if_live(synthetics->eh_frame_header),
                                 .gnu_property = if_live(synthetics->property),
                                 .sframe = find_sframe_holder(link),
                                 .call_graph_order = order_by_call_graph(link),
                                 .has_stack_note = has_stack_note(link),
                                 .executable_stack = wants_executable_stack(link),
                                 .may_be_interpreter =
                                     link->entry && link->options->output_kind == OUTPUT_SHARED});
  check_needed_section(synthetics->got);
  check_needed_section(synthetics->plt);
  check_needed_section(synthetics->got_plt);
  exit_on_errors();
}

// A stretch of an output section's members, and those among them that are to be edited.
typedef struct {
  InputSectionList members, mergeables, eh_frames;
} Stretch;

static void sift_members(void *context, size_t index) {
  enum { PREFETCH_DISTANCE = 16 };
  Stretch *stretch = (Stretch *)context + index;
  FOR_EACH (member, &stretch->members) {
    if (member_end - member > PREFETCH_DISTANCE)
      prefetch(&member[PREFETCH_DISTANCE]->kind);
    if ((*member)->kind == SECTION_MERGEABLE)
      vector_push(&stretch->mergeables, *member);
    else if ((*member)->kind == SECTION_EH_FRAME)
      vector_push(&stretch->eh_frames, *member);
  }
}

void elf_merge_sections(ElfLink *link) {
  enum { STRETCH_LENGTH = 8192 };
  VECTOR(Stretch) stretches = {};
  FOR_EACH (output, &link->layout->sections) {
    const InputSectionList members = (*output)->members;
    for (size_t i = 0; i < members.count; i += STRETCH_LENGTH)
      vector_push(&stretches,
                  (Stretch){.members = {.items = members.items + i,
                                        .count = MIN(STRETCH_LENGTH, members.count - i)}});
  }
  parallel_for(stretches.count, sift_members, stretches.items);
  InputSectionList mergeables = {}, eh_frames = {};
  FOR_EACH (stretch, &stretches) {
    vector_append(&mergeables, stretch->mergeables.items, stretch->mergeables.count);
    vector_append(&eh_frames, stretch->eh_frames.items, stretch->eh_frames.count);
  }
  merge_pieces(link->options, mergeables);
  shrink_eh_frames(link, eh_frames);
  merge_sframes(link);
  if (link->synthetics->eh_frame_header)
    link->synthetics->eh_frame_header->size = eh_frame_header_size(link);
}

static void follow_addresses(const ElfLink *link) {
  if (link->folding)
    place_folded_sections(link);
  place_linker_symbols(link);
}

// Returns whether any size changed, and so the addresses may have to.
static bool update_sizes(ElfLink *link) {
  if (is_relocatable(link->options))
    return false;
  bool has_changed = size_signed_relr(link);
  has_changed |= size_dynamic_relocations(link);
  has_changed |= size_tag_descriptors(link);
  has_changed |= size_dynamic_section(link);
  has_changed |= thunks_update(link);
  // Where the erratum strikes depends on exact addresses, so the rest settles first.
  return has_changed || erratum_update(link);
}

// The loader finds the program's dynamic section and load address through PT_PHDR. An image whose
// script lays it out and that needs no library may have an interpreter that it never uses.
static void check_program_headers_are_loaded(const ElfLink *link) {
  const Script *script = link->script;
  if (is_placed(link->synthetics->interpreter) && !link->layout->has_loaded_header &&
      !script->headers.count && (link->libraries.count || !script->outputs.count))
    report_error("the script leaves no room for the program headers, which the loader needs; %s",
                 script->outputs.count
                     ? "start SECTIONS with . = ADDRESS + SIZEOF_HEADERS;"
                     : "a script without SECTIONS belongs among the input files, without -T");
}

void elf_settle_addresses(ElfLink *link) {
  follow_addresses(link);
  size_dynamic_section(link);
  unsigned passes = 0;
  do {
    if (++passes > MAX_ADDRESS_PASSES)
      report_fatal("addresses have not settled after %d passes", MAX_ADDRESS_PASSES);
    layout_assign_addresses(link->layout);
    link->synthetics->are_addresses_assigned = true;
    follow_addresses(link);
    exit_on_errors();
  } while (update_sizes(link));
  layout_finish(link->layout);
  follow_addresses(link);
  check_output_properties(link);
  if (is_relocatable(link->options))
    return;
  thunks_finish(link);
  erratum_finish(link);
  check_assigned_pointers(link);
  finish_dynamic_relocations(link);
  check_program_headers_are_loaded(link);
}
