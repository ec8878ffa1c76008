// Recognizes the instruction sequence of Cortex-A53 erratum 835769.
#pragma once

#include "tenon/sections.h"

// The offset of the first affected multiply-accumulate at or after `offset`, or the section's size.
uint64_t find_erratum_835769(const InputSection *section, uint64_t offset);
