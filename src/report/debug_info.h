// Source lines from an object's DWARF. Without DWARF, or with DWARF that cannot be read, every
// answer is empty: a message then lacks its line and nothing else.
#pragma once

#include "tenon/sections.h"

typedef struct {
  const char *file; // null if unknown
  unsigned line;
} SourceLine;

// Compilers spell a header beside its source "./a.h".
static inline SourceLine source_line(const char *file, unsigned line) {
  while (file && starts_with(file, "./"))
    file += strlen("./");
  return (SourceLine){file, line};
}

// A function that is running at some instruction, and the line that it has reached.
typedef struct {
  const char *function; // as in the symbol table; null if only the line is known
  SourceLine source;
  uint64_t unit; // the same for functions that were compiled together
} Frame;

typedef VECTOR(Frame) FrameList;

// The function that holds the instruction, then each one that was inlined into the one before.
FrameList frames_at(const ObjectFile *object, uint32_t section_index, uint64_t offset);
// Where the function or variable is defined.
SourceLine definition_line(const ObjectFile *object, const char *name);
