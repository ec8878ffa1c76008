// The messages about references that could not be carried out.
#pragma once

#include "message.h"
#include "tenon/elf.h"

// Problems with one cause, such as every use of an undefined symbol.
typedef VECTOR(const Problem *) Group;

void word_problems(Message *message, const ElfLink *link, const Group *group);

static inline Referent target_of(const Problem *problem) {
  return referent_of(problem->section->file, problem->relocation->symbol);
}
