// Makes an object that LTO produced look like the objects that its sources would have given.
#pragma once

#include "tenon/sections.h"

typedef struct {
  const void *context;
  // The file that a mark's tag stands for, or null.
  InputFile *(*file_with_tag)(const void *context, uint64_t tag);
  // Where bitcode defined a global symbol. No file if it did not.
  SectionOrigin (*origin_of_global)(const void *context, const char *name);
  // Whether a section has the name that -ffunction-sections or -fdata-sections gives it.
  bool (*uses_split_name)(const void *context, const InputFile *file, const char *plain_name,
                          const char *split_name, uint64_t flags, bool is_for_function);
} LoweredSurroundings;

// Call it between elf_read_object and the resolver. `fallback` is the origin of an object in which
// nothing tells. Returns the first of its origins. Thread-safe.
InputFile *elf_trace_lowered_object(InputFile *file, InputFile *fallback,
                                    const LoweredSurroundings *surroundings);

// Call it after the resolver has taken the object: turns promoted statics back into statics.
void elf_demote_lowered_symbols(const InputFile *file);
