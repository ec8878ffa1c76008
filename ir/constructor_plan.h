// Decides which constructors the optimizer may evaluate at link time.
#pragma once

#include "plan.h"

// Fills in Lto.evaluable_constructors and Module.constructor_ranks. The units must be known.
void choose_evaluable_constructors(Lto *lto);
