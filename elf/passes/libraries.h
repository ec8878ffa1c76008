// The shared libraries that the loader will bring in because other libraries need them.
#pragma once

#include "tenon/elf.h"

// Those that are not linked themselves, whether the command line gave them or a search found them.
InputFileList indirect_libraries(ElfLink *link);
