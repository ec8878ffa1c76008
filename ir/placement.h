// Holds LTO to the output section that the script gives each definition without LTO.
#pragma once

#include "plan.h"

// Fills in the section fields of each Decision. Call it once the resolutions are known.
void decide_sections(const Lto *lto, Module *module);
// Reports the live definitions whose output section depends on an option that the link omits.
void report_ambiguous_sections(const Lto *lto);

// The name of the definition's input section, with or without -ffunction-sections or
// -fdata-sections, if the source names none.
const char *get_default_section_name(GlobalId id, bool is_split);
