// Decides which problems share a message, and which messages would only repeat others.
#include "problems.h"
#include "tenon/report.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/map.h"

enum { MAX_SHOWN_OF_FAMILY = 3 };

typedef struct {
  const void *subject, *detail;
  uint32_t number, kind;
} Key;

// Problems with the same key share a message.
static Key *group_key(const Problem *problem) {
  const Symbol *symbol = problem->section ? target_of(problem).symbol : problem->symbol;
  Key *key = NEW(Key);
  *key = (Key){symbol, problem->text, 0, (problem->kind * 2) + problem->is_warning};
  if (problem->kind == PROBLEM_OUT_OF_RANGE || problem->kind == PROBLEM_MISALIGNED) {
    key->subject = problem; // each has figures of its own
  } else if (!symbol) {
    key->subject = problem->section->file;
    key->number = problem->relocation->symbol;
  }
  // The advice names the file to recompile.
  if (problem->kind == PROBLEM_NEEDS_PIC || problem->kind == PROBLEM_READ_ONLY)
    key->detail = section_origin(problem->section);
  return key;
}

// One mistake can break thousands of relocations. Messages with the same key have the same fix,
// and a few of them say it all. null for a message that stands alone.
static Key *family_key(const Problem *problem) {
  Key *key = NEW(Key);
  key->kind = (problem->kind * 2) + problem->is_warning;
  if (problem->kind == PROBLEM_NEEDS_PIC || problem->kind == PROBLEM_READ_ONLY) {
    key->subject = section_origin(problem->section);
  } else if (problem->kind == PROBLEM_OUT_OF_RANGE && target_of(problem).section) {
    key->subject = problem->section->output;
    key->detail = target_of(problem).section->output;
    key->number = problem->relocation->type;
  }
  return key->subject ? key : nullptr;
}

typedef struct {
  size_t size, reported;
} Family;

typedef struct {
  Group problems;
  Family *family; // null for none
} Complaint;

typedef VECTOR(Complaint *) ComplaintList;

static ComplaintList group_problems(ProblemList problems) {
  ComplaintList complaints = {};
  Map groups = {};
  Map families = {};
  FOR_EACH (problem, &problems) {
    void **slot = map_slot(&groups, group_key(problem), sizeof(Key));
    if (!*slot) {
      Complaint *complaint = *slot = NEW(Complaint);
      vector_push(&complaints, complaint);
      const Key *key = error_limit() ? family_key(problem) : nullptr;
      if (key) {
        void **family = map_slot(&families, key, sizeof *key);
        complaint->family = *family = *family ? *family : NEW(Family);
        complaint->family->size++;
      }
    }
    vector_push(&((Complaint *)*slot)->problems, problem);
  }
  return complaints;
}

void report_problems(const ElfLink *link) {
  const ComplaintList complaints = group_problems(elf_take_problems(link));
  FOR_EACH (complaint, &complaints) {
    Family *family = (*complaint)->family;
    if (family && ++family->reported > MAX_SHOWN_OF_FAMILY)
      continue;
    Message message = {.is_warning = (*complaint)->problems.items[0]->is_warning};
    if (is_next_message_shown(message.is_warning))
      word_problems(&message, link, &(*complaint)->problems);
    if (family && family->reported == MAX_SHOWN_OF_FAMILY && family->size > family->reported)
      message_add(&message, "the same goes for %zu more; --error-limit=0 shows them",
                  family->size - family->reported);
    message_report(&message);
  }
}
