// The likely causes of an undefined symbol.
#pragma once

#include "lookup.h"
#include "message.h"
#include "names.h"

// Adds a note for each cause found. It reads every symbol of the link, so it gives up after a few
// calls; the libraries outside the link are opened only for an error.
void add_undefined_causes(Message *message, const ElfLink *link, const Symbol *symbol);

// The rest is shared by the files that look for causes. Each returns whether it added a note.
typedef struct {
  Message *message;
  const ElfLink *link;
  const Symbol *symbol;
  NameParts parts;
  MentionList mentions;
} Inquiry;

// similar.c: the closest name that is defined. A certain one differs only in language or version.
bool note_similar_name(const Inquiry *inquiry, bool must_be_certain);

// libraries.c
bool note_unexported_definitions(const Inquiry *inquiry);
bool note_skipped_libraries(const Inquiry *inquiry);
bool note_unlinked_library(const Inquiry *inquiry);
