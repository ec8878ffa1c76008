// Decides whether the layout has a RELRO region, and pads the built-in scripts' one.
#pragma once

#include "state.h"

// After orphans are placed: adds .padding.relro if the script's RELRO region is a separate segment.
void add_relro_padding(LayoutState *state);

// After empty sections are dropped: sets state->has_relro. `sections` are the live input sections.
void detect_relro_content(LayoutState *state, InputSectionList sections);

// The size of .padding.relro, if it starts at `address`.
uint64_t compute_relro_padding(const LayoutState *state, uint64_t address);
