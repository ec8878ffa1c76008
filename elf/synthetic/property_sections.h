// The output's program properties and build attributes.
#pragma once

#include "tenon/elf.h"

// Also sets Synthetics.features, and runs the checks of -z bti-report and its like.
void create_property_sections(const ElfLink *link);
