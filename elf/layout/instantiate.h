// Decides which output sections exist, and applies -Ttext and --section-start.
#pragma once

#include "state.h"

// Returns whether `expression` or any of its operands has `operation`. `expression` may be null.
bool uses_operation(const Expression *expression, Operation operation);

// Sets state->is_segment_read. Must run before any input section has an output section.
void find_read_segments(LayoutState *state);

// Sets `exists` on `output` and on the sections that its address and load address name.
void instantiate_output(LayoutState *state, OutputRule *output);

// Runs once the rules have their members, and before INSERT reorders the steps.
void instantiate_described_outputs(LayoutState *state);

// After orphans are placed: gives an address to every section that ADDR or LOADADDR names.
void instantiate_located_outputs(LayoutState *state);
