// Finds the output section that an orphan follows, by GNU ld's rules.
#pragma once

#include "state.h"

typedef enum {
  KIND_CODE,
  KIND_CONSTANTS,
  KIND_THREAD_LOCAL,
  KIND_DATA,
  KIND_BSS,
  KIND_RELOCATIONS,
  KIND_NOTE,
  KIND_UNALLOCATED,
  KIND_COUNT,
} OrphanKind;

OrphanKind get_orphan_kind(unsigned traits, uint32_t type);
// .text for code, .data for variables and so on; null if the script has none.
OutputRule *find_usual_section(const LayoutState *state, OrphanKind kind);
// The last section with exactly these traits and this type, or null.
OutputRule *find_alike(LayoutState *state, unsigned traits, uint32_t type);
// The last section with the traits that matter most for this kind of orphan, or null.
OutputRule *find_similar(LayoutState *state, unsigned traits, uint32_t type);
// Relocation tables follow the last such table before .rela.plt, or else the last read-only
// section.
OutputRule *find_relocation_model(LayoutState *state);
// Notes of one alignment share a PT_NOTE, so they are kept together, the most aligned first.
// Returns the step that the note follows, or null if there are no notes yet.
Step *find_place_among_notes(LayoutState *state, const InputSection *note);
// Once it has grouped notes, GNU ld puts an orphan that would precede a note after the last note.
// Returns the step of that note, or null if no note comes next after `anchor`.
Step *find_last_following_note(LayoutState *state, const Step *anchor);
