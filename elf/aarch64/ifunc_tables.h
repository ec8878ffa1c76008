// Predicts where GNU ld creates its empty IFUNC tables, which affect the placement of orphans.
#pragma once

#include "tenon/sections.h"

// The file to which GNU ld adds .iplt, .rela.iplt and .igot.plt, or null if it creates none.
const InputFile *find_ifunc_table_owner(InputFileList files);
