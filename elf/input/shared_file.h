// A shared library, as an input.
#pragma once

#include "tenon/sections.h"
#include "tenon/support/map.h"

enum { VERSION_HIDDEN = 0x8000 };

typedef struct SharedFile {
  const ElfSymbol *symbols; // by index into InputFile.symbols
  const uint8_t *versions;  // likewise, 16 bits each; null if the library has none
  const char *names, *section_names;
  const char *run_path;        // DT_RUNPATH or else DT_RPATH; may be null
  const char *audit_libraries; // DT_AUDIT; may be null
  const SectionHeader *headers;
  uint32_t header_count;
  StringList version_names; // by version index, both those it defines and those it needs
  Map aliases;              // an IndexList for each address; made on demand
} SharedFile;

static inline const ElfSymbol *shared_symbol(const InputFile *file, uint32_t index) {
  return &file->shared->symbols[index];
}

// The name of the version that a symbol has or needs, or null.
const char *shared_symbol_version(const InputFile *file, uint32_t index);

// The name without a version.
static inline const char *get_shared_symbol_name(const InputFile *file, uint32_t index) {
  return file->shared->names + shared_symbol(file, index)->name;
}

// Whether the loader binds an unversioned reference to the definition even if its version is
// hidden. It does so for the base version and the first one after it.
bool is_bound_without_version(const InputFile *file, uint32_t index);

typedef VECTOR(uint32_t) IndexList;

// The indices of the library's symbols with the value of one that is no function, itself included.
const IndexList *shared_symbol_aliases(const InputFile *file, uint32_t index);

// Whether the address is read-only once the library is loaded and relocated.
bool is_read_only_in_library(const InputFile *file, uint64_t address);
