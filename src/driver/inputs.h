// Finding and opening the inputs, and telling the resolver how to read them.
#pragma once

#include "tenon/elf.h"

typedef struct Inputs Inputs;

Inputs *inputs_create(const Options *options, Script *script);
FileReader inputs_reader(Inputs *inputs);

// Opens every input and reads every script, in command-line order.
void open_inputs(Inputs *inputs, ElfLink *link);
// Hands the opened inputs to the resolver.
void resolve_inputs(Inputs *inputs);
