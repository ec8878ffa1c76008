// Finds the output section that an orphan follows, by GNU ld's rules.
#include "orphan_anchors.h"

constexpr uint32_t ANY_TYPE = UINT32_MAX;

enum { STORED = TRAIT_ALLOCATED | TRAIT_LOADED | TRAIT_CONTENTS };

// A usual section is taken to have these traits, even while nothing is in it.
static const struct {
  const char *name;
  unsigned traits;
} USUAL[KIND_COUNT] = {
    [KIND_CODE] = {".text", STORED | TRAIT_READ_ONLY | TRAIT_CODE},
    [KIND_CONSTANTS] = {".rodata", STORED | TRAIT_READ_ONLY},
    [KIND_THREAD_LOCAL] = {".tdata", STORED | TRAIT_THREAD_LOCAL},
    [KIND_DATA] = {".data", STORED},
    [KIND_BSS] = {".bss", TRAIT_ALLOCATED},
    [KIND_RELOCATIONS] = {".rela.dyn", 0},
    [KIND_NOTE] = {".interp", STORED | TRAIT_READ_ONLY},
    [KIND_UNALLOCATED] = {".comment", TRAIT_CONTENTS},
};

OrphanKind get_orphan_kind(unsigned traits, uint32_t type) {
  if (!(traits & TRAIT_ALLOCATED))
    return KIND_UNALLOCATED;
  if (type == SHT_NOTE)
    return KIND_NOTE;
  if (traits & TRAIT_THREAD_LOCAL)
    return KIND_THREAD_LOCAL;
  if (!(traits & TRAIT_CONTENTS))
    return KIND_BSS;
  if (!(traits & TRAIT_READ_ONLY))
    return KIND_DATA;
  if (type == SHT_RELA)
    return KIND_RELOCATIONS;
  return traits & TRAIT_CODE ? KIND_CODE : KIND_CONSTANTS;
}

static unsigned apparent_traits(const OutputRule *output) {
  const bool is_blank = !output->exists && !output->is_disabled && !output->description->is_noload;
  for (size_t kind = 0; is_blank && kind < KIND_COUNT; kind++)
    if (strings_equal(output->section.name, USUAL[kind].name))
      return USUAL[kind].traits;
  return output->traits;
}

// The last section that agrees with `traits` on those in `mask`, and has the type if one is given.
static OutputRule *find_last(LayoutState *state, unsigned traits, unsigned mask, uint32_t type) {
  for (Step *step = state->steps.previous; step != &state->steps; step = step->previous) {
    OutputRule *output = step->output;
    if (output && !((apparent_traits(output) ^ traits) & mask) &&
        (type == ANY_TYPE || !output->exists || output->nominal_type == type))
      return output;
  }
  return nullptr;
}

// Thread-local sections must be adjacent, those with contents first.
static OutputRule *find_thread_local_neighbour(LayoutState *state, unsigned traits) {
  OutputRule *found = nullptr;
  FOR_EACH_STEP(step, state) {
    const unsigned other = step->output ? apparent_traits(step->output) : 0;
    if ((other & TRAIT_THREAD_LOCAL) && (other & TRAIT_ALLOCATED)) {
      if (traits & ~other & TRAIT_LOADED)
        break;
      found = step->output;
    } else if (step->output && found && (apparent_traits(found) & TRAIT_THREAD_LOCAL)) {
      break;
    } else if ((other & STORED) == STORED) {
      found = step->output;
    }
  }
  return found;
}

static unsigned traits_that_matter(unsigned traits) {
  if (traits & TRAIT_CODE)
    return STORED | TRAIT_CODE | TRAIT_THREAD_LOCAL;
  if (traits & TRAIT_READ_ONLY)
    return STORED | TRAIT_READ_ONLY;
  return traits & TRAIT_CONTENTS ? STORED | TRAIT_THREAD_LOCAL : TRAIT_ALLOCATED;
}

OutputRule *find_alike(LayoutState *state, unsigned traits, uint32_t type) {
  return find_last(state, traits, STORED | TRAIT_READ_ONLY | TRAIT_CODE | TRAIT_THREAD_LOCAL, type);
}

OutputRule *find_similar(LayoutState *state, unsigned traits, uint32_t type) {
  if (traits & TRAIT_THREAD_LOCAL)
    return find_thread_local_neighbour(state, traits);
  if (!(traits & TRAIT_ALLOCATED))
    return find_last(state, traits, TRAIT_DEBUG, ANY_TYPE);
  OutputRule *found = find_last(state, traits, traits_that_matter(traits), type);
  found = found ? found : find_alike(state, traits, ANY_TYPE);
  return found ? found : find_last(state, traits, traits_that_matter(traits), ANY_TYPE);
}

Step *find_place_among_notes(LayoutState *state, const InputSection *note) {
  Step *after = nullptr;
  FOR_EACH_STEP(step, state) {
    const OutputRule *output = step->output;
    if (!output || !output->exists)
      continue;
    if (output->nominal_type != SHT_NOTE || !has_traits(output, TRAIT_LOADED)) {
      if (after)
        break;
    } else if (output->summary.alignment_log2 >= note->alignment_log2) {
      after = step;
    } else if (!after) {
      for (after = step->previous; after != &state->steps && !after->output;)
        after = after->previous;
    }
  }
  return after;
}

OutputRule *find_relocation_model(LayoutState *state) {
  enum { ANY, ALLOCATED, READ_ONLY, TABLE, ALLOCATED_TABLE };
  OutputRule *best = nullptr;
  int best_rank = ANY;
  FOR_EACH_STEP(step, state) {
    OutputRule *output = step->output;
    if (!output || output->is_disabled)
      continue;
    if (strings_equal(output->section.name, ".rela.plt"))
      break;
    const bool is_allocated = has_traits(output, TRAIT_ALLOCATED);
    int rank = !is_allocated ? ANY : has_traits(output, TRAIT_READ_ONLY) ? READ_ONLY : ALLOCATED;
    if (starts_with(output->section.name, ".rela"))
      rank = is_allocated ? ALLOCATED_TABLE : TABLE;
    if (rank >= best_rank) {
      best = output;
      best_rank = rank;
    }
  }
  return best;
}

Step *find_last_following_note(LayoutState *state, const Step *anchor) {
  Step *last_note = nullptr;
  for (Step *step = anchor->next; step != &state->steps; step = step->next) {
    const OutputRule *output = step->output;
    if (output && output->nominal_type == SHT_NOTE && has_traits(output, TRAIT_LOADED))
      last_note = step;
    else if (output && output->exists && !last_note)
      break;
  }
  return last_note;
}

OutputRule *find_usual_section(const LayoutState *state, OrphanKind kind) {
  return find_output(state, USUAL[kind].name);
}
