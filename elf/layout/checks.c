// Checks a finished layout: overlaps, the order of thread-local sections, and NOCROSSREFS.
#include "state.h"
#include "tenon/elf.h"

#include <inttypes.h>

enum { MOST_PADDING_IN_GIB = 4 };

const char *count_padding(LayoutState *state, uint64_t size) {
  if (range_fits(state->padding, size, (uint64_t)MOST_PADDING_IN_GIB << 30)) {
    state->padding += size;
    return nullptr;
  }
  return format_string("would add %" PRIu64 " bytes of padding to the file, which may have %d GiB",
                       size, MOST_PADDING_IN_GIB);
}

static int compare_by_address(const void *first, const void *second) {
  const OutputRule *a = *(OutputRule *const *)first;
  const OutputRule *b = *(OutputRule *const *)second;
  return a->section.address != b->section.address ? COMPARE(a->section.address, b->section.address)
                                                  : COMPARE(a->order, b->order);
}

static uint64_t start_of(const OutputSection *section, bool is_load) {
  return is_load ? section->load_address : section->address;
}

// The sections are sorted by the kind of address that is checked. Returns whether any overlap.
static bool report_overlaps(const OutputRuleList *sorted, bool is_load) {
  const OutputSection *furthest = nullptr;
  uint64_t furthest_byte = 0;
  bool has_overlap = false;
  FOR_EACH (item, sorted) {
    const OutputSection *section = &(*item)->section;
    if (is_load && !has_traits(*item, TRAIT_LOADED))
      continue;
    const uint64_t start = start_of(section, is_load);
    const uint64_t last_byte = start + section->size - 1;
    if (furthest && start <= furthest_byte) {
      has_overlap = true;
      report_error("section %s overlaps section %s %s\n"
                   ">>> %s is at [0x%" PRIx64 ", 0x%" PRIx64 "]\n"
                   ">>> %s is at [0x%" PRIx64 ", 0x%" PRIx64 "]",
                   section->name, furthest->name, is_load ? "in load addresses" : "in memory",
                   furthest->name, start_of(furthest, is_load), furthest_byte, section->name, start,
                   last_byte);
    }
    if (!furthest || last_byte > furthest_byte) {
      furthest = section;
      furthest_byte = last_byte;
    }
  }
  return has_overlap;
}

// Like GNU ld, this takes two sections at one address as a sign of overlays, made by hand or not.
static bool has_overlays(const OutputRuleList *by_address) {
  for (size_t i = 1; i < by_address->count; i++)
    if (by_address->items[i - 1]->section.address == by_address->items[i]->section.address)
      return true;
  return false;
}

static void check_overlaps(const Layout *layout) {
  OutputRuleList sorted = {};
  FOR_EACH (item, &layout->sections) {
    const OutputSection *section = *item;
    if (!(section->flags & SHF_ALLOC) || !size_in_memory(section->rule))
      continue;
    const uint64_t start = MAX(section->address, section->load_address);
    if (section->size - 1 > UINT64_MAX - start)
      report_error("section %s, of 0x%" PRIx64 " bytes at 0x%" PRIx64
                   ", runs past the end of the address space",
                   section->name, section->size, start);
    else if (layout->state->options->layout.check_sections)
      vector_push(&sorted, section->rule);
  }
  vector_sort(&sorted, compare_by_load_address);
  if (!report_overlaps(&sorted, true)) {
    vector_sort(&sorted, compare_by_address);
    if (!has_overlays(&sorted))
      report_overlaps(&sorted, false);
  }
  vector_free(&sorted);
}

// One PT_TLS describes them all: bytes to copy, and then zeros.
static void check_thread_local_order(const Layout *layout) {
  const OutputSection *last = nullptr;
  const OutputSection *intruder = nullptr;
  FOR_EACH (item, &layout->sections) {
    const OutputSection *section = *item;
    if (!(section->flags & SHF_ALLOC) || !section->size)
      continue;
    if (!(section->flags & SHF_TLS)) {
      intruder = last && !intruder ? section : intruder;
      continue;
    }
    if (intruder)
      report_error("thread-local sections must be adjacent, but %s lies between %s and %s",
                   intruder->name, last->name, section->name);
    else if (last && section->address < last->address + last->size)
      report_error("thread-local section %s overlaps %s; thread-local zeros must come last",
                   section->name, last->name);
    intruder = nullptr;
    last = section;
  }
}

static void check_references(const CrossReferenceBan *ban, const InputSection *section,
                             const bool *is_protected) {
  for (uint32_t i = 0; i < section->relocation_count; i++) {
    const Relocation *relocation = &section->relocations[i];
    const InputSection *target = referent_of(section->file, relocation->symbol).section;
    if (target && target->output && target->output != section->output &&
        is_protected[target->output->rule->order])
      report_error("%s:(%s+0x%" PRIx64 "): prohibited cross reference from %s to %s in %s\n"
                   ">>> NOCROSSREFS at %s forbids it",
                   section_origin(section)->name, section->name, relocation->offset,
                   section->output->name,
                   display_name(elf_symbol_name(section->file, relocation->symbol)),
                   target->output->name, location_text(ban->location));
  }
}

static void check_ban(const LayoutState *state, const CrossReferenceBan *ban, bool *is_protected) {
  OutputRuleList outputs = {};
  FOR_EACH (name, &ban->sections) {
    for (OutputRule *output = find_output(state, *name); output; output = output->next_namesake) {
      if (!output->exists)
        continue;
      vector_push(&outputs, output);
      is_protected[output->order] |= !ban->protects_first_only || name == ban->sections.items;
    }
  }
  FOR_EACH (output, &outputs)
    FOR_EACH (member, &(*output)->section.members)
      check_references(ban, *member, is_protected);
  FOR_EACH (output, &outputs)
    is_protected[(*output)->order] = false;
  vector_free(&outputs);
}

static void check_header_symbol(const Layout *layout) {
  const LayoutState *state = layout->state;
  const Symbol *symbol = symbol_table_find(state->resolver->table, "__ehdr_start");
  if (!layout->has_loaded_header && symbol && symbol->state == SYMBOL_ASSIGNED &&
      symbol->is_referenced_strongly &&
      !map_find_string(&state->script->symbols_by_name, symbol->name))
    report_error("__ehdr_start is used, but the layout does not load the ELF header; leave "
                 "SIZEOF_HEADERS free before the first section");
}

void check_layout(Layout *layout) {
  const LayoutState *state = layout->state;
  if (!is_relocatable(state->options)) {
    check_overlaps(layout);
    check_thread_local_order(layout);
    check_header_symbol(layout);
  }
  if (state->plans.count >= PN_XNUM)
    report_error("the layout needs %zu segments, and ELF allows %d", state->plans.count,
                 PN_XNUM - 1);
  bool *is_protected = state->script->bans.count ? NEW_ARRAY(bool, state->outputs.count) : nullptr;
  FOR_EACH (ban, &state->script->bans)
    check_ban(state, ban, is_protected);
}
