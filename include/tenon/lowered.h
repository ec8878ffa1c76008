// The names by which ir/ tells elf/ where lowered code came from. LLVM offers no other channel into
// an object file.
//
// A mark is a suffix on a name, "helper.llvm.tenon_<file>_<order><kind>". It makes a static's name
// unique in the link, so that it can cross between objects as a hidden global, and it survives in
// the names that the optimizer derives ("switch.table.helper..."). Profile readers ignore what
// follows ".llvm.".
//
// Objects are generated with -ffunction-sections and -fdata-sections, and elf/ restores the plain
// section names. It leaves alone a section that has a mark of its own or is in a group, and every
// section of an object that holds a file's assembly.
#pragma once

#include "tenon/support/memory.h"

#include <inttypes.h>
#include <stdlib.h>

#define MARK_PREFIX ".llvm.tenon_"

typedef enum {
  MARK_INTERNAL = 'i',
  MARK_PRIVATE = 'p',  // the symbol gets no entry in the output's symbol table
  MARK_WRAPPED = 'w',  // the real definition of a --wrap name, as opposed to a reference to wrap
  MARK_ESCAPED = 'e',  // a global whose plain name LLVM must treat as another symbol
  MARK_SECTION = 's',  // on a section name that is final without the mark
  MARK_GROUP = 'g',    // on the signature of a group that only keeps its sections separate
  MARK_ASSEMBLY = 'a', // on a symbol that says whose assembly the object holds
} MarkKind;

typedef struct {
  uint64_t tag; // identifies the input file; 0 for none
  uint32_t order;
  MarkKind kind;
  const char *start, *end; // within the name; null if it has no mark
} Mark;

static inline const char *add_mark(const char *name, uint64_t tag, uint32_t order, MarkKind kind) {
  return format_string("%s" MARK_PREFIX "%" PRIx64 "_%" PRIu32 "%c", name, tag, order, kind);
}

static inline Mark first_mark(const char *name) {
  const char *start = strstr(name, MARK_PREFIX);
  if (!start)
    return (Mark){};
  char *end = nullptr;
  const uint64_t tag = strtoull(start + strlen(MARK_PREFIX), &end, 16);
  if (*end != '_')
    return (Mark){};
  const uint32_t order = (uint32_t)strtoul(end + 1, &end, 10);
  return *end ? (Mark){tag, order, (MarkKind)*end, start, end + 1} : (Mark){};
}

// The mark that ends the name, which alone says what kind of symbol it is.
static inline Mark final_mark(const char *name) {
  Mark mark = first_mark(name);
  while (mark.start && *mark.end)
    mark = first_mark(mark.end);
  return mark;
}

// The mark that says where a definition or a section came from. Its tag is 0 if none does.
static inline Mark get_origin_mark(const char *name) {
  const Mark mark = final_mark(name);
  return mark.tag ? mark : first_mark(name);
}

// Also for text that holds several names.
static inline const char *without_marks(const char *text) {
  Mark mark = first_mark(text);
  if (!mark.start)
    return text;
  char *const result = NEW_ARRAY(char, strlen(text));
  char *next = result;
  for (; mark.start; text = mark.end, mark = first_mark(text))
    next = mempcpy(next, text, (size_t)(mark.start - text));
  memcpy(next, text, strlen(text) + 1);
  return result;
}
