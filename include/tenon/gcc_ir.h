// GCC's LTO objects as linker inputs. They are ELF files whose .gnu.lto_* sections hold GCC's IR. A
// fat object also holds machine code; a slim object does not.
#pragma once

#include "tenon/resolver.h"
#include "tenon/sections.h"

typedef struct GccIrFile {
  // Has the IR's symbols in place of the ELF symbols, so InputFile.object is valid too. The link
  // uses none of its sections.
  ObjectFile object;
  bool has_toplevel_assembly;
  bool is_compiled_alone; // in a run of the plugin that sees no other file
  // By index in InputFile.symbols: why GCC must keep a prevailing definition global, as a clause.
  const char **preserve_reasons;
} GccIrFile;

// Whether the section header is that of the IR's symbol table.
bool is_gcc_symbol_table(const ObjectFile *object, const SectionHeader *header);

// Turns an object that has ObjectFile.has_gcc_ir into a FILE_GCC_IR. Without a plugin, a fat object
// stays a FILE_OBJECT. Follows the contract of FileReader.read.
void read_gcc_ir(InputFile *file, bool has_plugin);
Extent get_gcc_ir_extent(const InputFile *file, uint32_t index);
