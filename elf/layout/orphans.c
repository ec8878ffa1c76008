// Places orphans: the sections that no rule takes.
//
// An orphan joins an output section of its own name, or gets a new one. As in GNU ld, a new one
// follows the usual section of its kind (.text for code, .data for variables), or failing that the
// last one that resembles it, and takes over that section's regions and program headers.
#include "aarch64/ifunc_tables.h"
#include "instantiate.h"
#include "orphan_anchors.h"
#include "script/matching.h"
#include "state.h"

typedef struct {
  LayoutState *state;
  Map writable_names;             // of orphans
  OutputRule *models[KIND_COUNT]; // the usual section of each kind, or one just like its orphans
  OutputRule *last[KIND_COUNT];   // the orphan of each kind that was placed last
  Step *last_notes[64];           // by the logarithm of their alignment
  OutputRuleList thread_locals;   // the new sections of that kind
  OutputRule *commons;            // where COMMON orphans go
  const InputFile *ifunc_table_owner; // null once its tables are placed, or if there are none
  bool has_grouped_notes;             // the last orphan note found other notes
} Placer;

// The section whose regions and program headers an orphan takes over, or null.
static OutputRule *find_model(Placer *placer, OrphanKind kind, unsigned traits, uint32_t type) {
  OutputRule **model = &placer->models[kind];
  if (!*model)
    *model = find_usual_section(placer->state, kind);
  if (!*model && kind == KIND_RELOCATIONS)
    *model = find_relocation_model(placer->state);
  if (!*model)
    *model = find_alike(placer->state, traits, type);
  return *model ? *model : find_similar(placer->state, traits, type);
}

static OutputRule *create_at_end(LayoutState *state, const char *name) {
  OutputRule *output = new_output(name);
  insert_step(&state->steps, nullptr, output);
  return output;
}

static OutputRule *create_beside_its_kind(Placer *placer, const char *name,
                                          const InputSection *section) {
  LayoutState *state = placer->state;
  unsigned traits = traits_of_input(section);
  if ((is_relocatable(state->options) && !state->script->replaces_default) ||
      (traits & TRAIT_DEBUG))
    return create_at_end(state, name);
  if (map_find_string(&placer->writable_names, name))
    traits &= ~(unsigned)TRAIT_READ_ONLY;
  const OrphanKind kind = get_orphan_kind(traits, section->type);
  const OutputRule *model = find_model(placer, kind, traits, section->type);
  const OutputRule *last = placer->last[kind];
  Step **last_note = kind == KIND_NOTE ? &placer->last_notes[section->alignment_log2] : nullptr;
  Step *after = nullptr;
  if (last_note)
    after = *last_note ? *last_note : find_place_among_notes(state, section);
  if (last_note)
    placer->has_grouped_notes = after != nullptr;
  if (!after && !last)
    after = model ? model->step : &state->steps;
  if (!last_note && placer->has_grouped_notes) {
    Step *note = find_last_following_note(state, after ? after : last->step);
    after = note ? note : after;
    model = note ? note->output : model;
  }

  OutputRule *output = placer->last[kind] = new_output(name);
  insert_step(after ? place_after(state, after) : last->step->next, nullptr, output);
  if (model && (traits & TRAIT_ALLOCATED)) {
    output->region = model->region ? model->region : model->load_region;
    output->load_region = model->load_region;
    output->headers = model->headers;
  }
  if (last_note)
    *last_note = output->step;
  if (kind == KIND_THREAD_LOCAL)
    vector_push(&placer->thread_locals, output);
  return output;
}

static bool can_join(const LayoutState *state, const OutputRule *output,
                     const InputSection *section) {
  // It is blank so far, or holds only zeros that INFO or COPY made unallocated.
  if (!output->traits)
    return true;
  if ((output->traits ^ traits_of_input(section)) & (TRAIT_ALLOCATED | TRAIT_LOADED))
    return false;
  if (!is_relocatable(state->options))
    return output->nominal_type == section->type || section->kind == SECTION_SYNTHETIC;
  const uint32_t significant = SHF_MASKOS | SHF_EXCLUDE | SHF_TLS;
  return !output->summary.count || (output->summary.type == section->type &&
                                    !((output->summary.any_flags ^ section->flags) & significant));
}

// Under -r, a link-order section can describe only one output section.
static OutputRule *choose_annex(LayoutState *state, const InputSection *section,
                                OutputRule *linked) {
  OutputRule **slot = &linked->first_annex;
  while (*slot &&
         !(strings_equal((*slot)->section.name, section->name) && can_join(state, *slot, section)))
    slot = &(*slot)->next_namesake;
  if (!*slot)
    *slot = create_at_end(state, section->name);
  return *slot;
}

// COMMON symbols go with those that a rule takes, or else in .bss.
static OutputRule *choose_for_commons(LayoutState *state) {
  for (size_t id = 1; id < state->script->rules.count; id++) {
    OutputRule *output = state->rules[id].output;
    for (const SectionPattern *pattern = state->script->rules.items[id]->patterns; pattern;
         pattern = pattern->next)
      if (strings_equal(pattern->text, "COMMON") && !output->is_disabled &&
          !output->description->is_discard)
        return output;
  }
  OutputRule *output = find_output(state, ".bss");
  if (!output) {
    register_output(state, output = create_at_end(state, ".bss"));
    output->is_made_for_commons = true;
  }
  return output;
}

// GNU ld's built-in script for -r has a rule for each of these, so they are no orphans to --unique.
static bool is_combined_by_partial_link(const InputSection *section) {
  static const char *const NAMES[] = {
      ".bss",  ".comment", ".data", ".eh_frame", ".fini", ".gcc_except_table",
      ".init", ".rodata",  ".tbss", ".tdata",    ".text"};
  for (size_t i = 0; i < COUNT_OF(NAMES); i++)
    if (strings_equal(section->name, NAMES[i]))
      return true;
  return false;
}

// Whether --unique gives the orphan an output section of its own. The built-in scripts leave debug
// information to orphan placement, where GNU ld's have rules.
static bool is_unique_orphan(const LayoutState *state, const InputSection *section) {
  if (!section->index)
    return false;
  if (is_unique_section_name(state->script, section->name))
    return true;
  return state->options->layout.unique_orphans &&
         (state->script->replaces_default ||
          !(traits_of_input(section) & TRAIT_DEBUG ||
            (is_relocatable(state->options) && is_combined_by_partial_link(section))));
}

static OutputRule *choose_output(Placer *placer, const InputSection *section) {
  LayoutState *state = placer->state;
  if (keeps_own_output(state, section))
    return create_beside_its_kind(placer, section->name, section);
  const InputSection *linked = is_relocatable(state->options) ? linked_section(section) : nullptr;
  if (linked && linked->output)
    return choose_annex(state, section, linked->output->rule);
  if (section->kind == SECTION_COMMON && !(section->flags & SHF_TLS))
    return placer->commons = placer->commons ? placer->commons : choose_for_commons(state);

  const char *name = section->kind == SECTION_COMMON ? ".tbss" : section->name;
  if (section->kind == SECTION_SYNTHETIC && strings_equal(name, ".dynbss"))
    name = ".bss";
  OutputRule *unused = nullptr;
  OutputRule *first = is_unique_orphan(state, section) ? nullptr : find_output(state, name);
  for (OutputRule *output = first; output; output = output->next_namesake) {
    if (output->is_disabled || output->description->is_discard)
      continue;
    if (!output->exists)
      unused = output;
    else if (can_join(state, output, section))
      return output;
  }
  if (unused)
    return unused;
  OutputRule *output = create_beside_its_kind(placer, name, section);
  register_output(state, output);
  return output;
}

static void adopt(Placer *placer, InputSection *section) {
  OutputRule *output = choose_output(placer, section);
  if (!output->summary.count)
    note_first_member(output, section, output->description->has_data);
  instantiate_output(placer->state, output);
  add_member(output, &output->orphans, section);
  derive_traits(output);
  const OrphanHandling handling = placer->state->options->layout.orphans;
  if (section->kind == SECTION_COMMON || is_signature(section) ||
      (handling != ORPHANS_WARN && handling != ORPHANS_ERROR))
    return;
  const char *message = format_string(
      "%s: orphan section %s is placed in %s, since no rule of the linker script takes it",
      section_origin(section)->name, section->name, output->section.name);
  if (handling == ORPHANS_ERROR)
    report_error("%s", message);
  else
    report_warning("%s", message);
}

// Each thread's copy is made of bytes and then zeros, in whatever order the orphans came.
static void move_thread_zeros_last(const OutputRuleList *outputs) {
  Step *end = nullptr;
  for (size_t i = outputs->count; i--;) {
    OutputRule *output = outputs->items[i];
    if (!end && !is_thread_bss(output)) {
      end = output->step;
    } else if (end && is_thread_bss(output) && output->summary.has_bytes) {
      output->step->previous->next = output->step->next;
      output->step->next->previous = output->step->previous;
      insert_step(end->next, nullptr, output);
    }
  }
}

// In a program at a fixed address, GNU ld makes orphans of its IFUNC tables even if they are empty.
// They are dropped, but not before other orphans have been placed after them. It has not given the
// first and last a type at that point.
static void place_empty_ifunc_tables(Placer *placer) {
  static const InputSection TABLES[] = {
      {.name = ".iplt", .flags = SHF_ALLOC | SHF_EXECINSTR, .alignment_log2 = 2},
      {.name = ".rela.iplt", .type = SHT_RELA, .flags = SHF_ALLOC, .alignment_log2 = 3},
      {.name = ".igot.plt", .flags = SHF_ALLOC | SHF_WRITE, .alignment_log2 = 3},
  };
  LayoutState *state = placer->state;
  for (size_t i = 0; i < COUNT_OF(TABLES); i++) {
    const InputSection *table = &TABLES[i];
    const char *name = table->type == SHT_RELA ? ".rela.dyn" : table->name;
    const SectionQuery query = {
        .file = placer->ifunc_table_owner, .name = table->name, .flags = table->flags};
    if (find_output(state, name) || match_section(state->script, &query).pattern)
      continue;
    OutputRule *output = create_beside_its_kind(placer, name, table);
    output->exists = true;
    output->traits = traits_of_input(table);
    output->nominal_type = table->type;
    output->summary.alignment_log2 = table->alignment_log2;
  }
  placer->ifunc_table_owner = nullptr;
}

void place_orphans(LayoutState *state, InputSectionList orphans) {
  Placer placer = {.state = state};
  const bool is_partial = is_relocatable(state->options);
  for (size_t i = 0; i < orphans.count && !is_partial; i++)
    if (orphans.items[i]->flags & SHF_WRITE)
      *map_string_slot(&placer.writable_names, orphans.items[i]->name) = orphans.items[i];
  if (state->script->replaces_default && state->options->output_kind == OUTPUT_EXECUTABLE &&
      state->options->layout.orphans != ORPHANS_DISCARD)
    placer.ifunc_table_owner = find_ifunc_table_owner(state->resolver->files);
  InputSection *signature = nullptr;
  FOR_EACH (item, &orphans) {
    if (placer.ifunc_table_owner && (*item)->file->input->kind != FILE_INTERNAL &&
        file_order(section_origin(*item)) > file_order(placer.ifunc_table_owner))
      place_empty_ifunc_tables(&placer);
    InputSection *linked = is_partial ? linked_section(*item) : nullptr;
    if (linked && linked->is_live && !linked->output)
      adopt(&placer, linked);
    if (!(*item)->index && is_signature(*item))
      signature = *item;
    else if (!(*item)->output)
      adopt(&placer, *item);
  }
  if (placer.ifunc_table_owner)
    place_empty_ifunc_tables(&placer);
  // It comes last, so that no other orphan's place depends on it.
  if (signature)
    adopt(&placer, signature);
  move_thread_zeros_last(&placer.thread_locals);
  vector_free(&placer.thread_locals);
}
