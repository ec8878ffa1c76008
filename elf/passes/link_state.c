// The back end's state, and the questions about it that every pass asks.

#include "input/shared_file.h"
#include "passes/eh_frame.h"
#include "passes/merge.h"
#include "passes/passes.h"
#include "tenon/support/parallel.h"

#include <pthread.h>

typedef struct ProblemLog {
  pthread_mutex_t lock;
  ProblemList list;
} ProblemLog;

ElfLink *elf_create(const Options *options, Resolver *resolver, Script *script) {
  ElfLink *link = NEW(ElfLink);
  link->options = options;
  link->resolver = resolver;
  link->script = script;
  link->problems = NEW(ProblemLog);
  pthread_mutex_init(&link->problems->lock, nullptr);

  InputFile *input = NEW(InputFile);
  input->name = input->path = "<internal>";
  input->kind = FILE_INTERNAL;
  input->object = link->internal = NEW(ObjectFile);
  link->internal->input = input;
  return link;
}

typedef struct {
  ElfLink *link;
  void (*visit)(ElfLink *link, ObjectFile *file);
} ObjectLoop;

static void visit_object(void *context, size_t index) {
  const ObjectLoop *loop = context;
  loop->visit(loop->link, loop->link->objects.items[index]);
}

void for_each_object(ElfLink *link, void (*visit)(ElfLink *link, ObjectFile *file)) {
  parallel_for(link->objects.count, visit_object, &(ObjectLoop){link, visit});
}

bool keeps_groups(const ElfLink *link) {
  return is_relocatable(link->options) && !link->options->force_group_allocation &&
         !script_settings(link->script)->force_group_allocation;
}

// Whether the writer can go on: it stores a wrong value, or none.
static bool is_recoverable(ProblemKind kind) {
  return kind == PROBLEM_DISCARDED || kind == PROBLEM_OUT_OF_RANGE || kind == PROBLEM_MISALIGNED ||
         kind == PROBLEM_NEEDS_PIC || kind == PROBLEM_READ_ONLY;
}

void add_problem(const ElfLink *link, Problem problem) {
  problem.is_warning |= link->options->noinhibit_exec && is_recoverable(problem.kind);
  pthread_mutex_lock(&link->problems->lock);
  vector_push(&link->problems->list, problem);
  pthread_mutex_unlock(&link->problems->lock);
}

static int compare_problems(const void *left, const void *right) {
  const Problem *a = left, *b = right;
  if (!a->section != !b->section)
    return a->section ? -1 : 1;
  if (!a->section)
    return a->library != b->library ? COMPARE(a->library->id, b->library->id)
                                    : strcmp(a->symbol->name, b->symbol->name);
  const InputFile *origin_a = section_origin(a->section), *origin_b = section_origin(b->section);
  if (origin_a != origin_b)
    return COMPARE(file_order(origin_a), file_order(origin_b));
  if (a->section->file != b->section->file)
    return COMPARE(a->section->file->input->id, b->section->file->input->id);
  if (a->section != b->section)
    return COMPARE(a->section->index, b->section->index);
  return COMPARE(a->relocation, b->relocation);
}

ProblemList elf_take_problems(const ElfLink *link) {
  ProblemList problems = link->problems->list;
  link->problems->list = (ProblemList){};
  vector_sort(&problems, compare_problems);
  return problems;
}

uint64_t elf_offset_address(const InputSection *section, uint64_t offset) {
  if (!section->output)
    return 0;
  if (section->kind == SECTION_MERGEABLE)
    return merged_address(section, offset);
  if (section->kind == SECTION_EH_FRAME)
    offset = eh_frame_offset(section, offset);
  return section_address(section) + offset;
}

uint64_t elf_symbol_address(const Symbol *symbol) {
  if (symbol->section)
    return elf_offset_address(symbol->section, symbol->value);
  return is_defined_here(symbol) ? symbol->value : 0;
}

const ElfSymbol *defining_record(const Symbol *symbol) {
  const InputFile *file = symbol->file;
  if (!file || symbol->state == SYMBOL_UNDEFINED || file->kind == FILE_BITCODE)
    return nullptr;
  if (file->kind == FILE_SHARED)
    return shared_symbol(file, symbol->file_index);
  return &file->object->symbols[file->object->first_global + symbol->file_index];
}

uint64_t elf_symbol_size(const Symbol *symbol) {
  if (symbol->state == SYMBOL_COMMON)
    return symbol->section ? symbol->section->size : symbol->value;
  const ElfSymbol *record = defining_record(symbol);
  return record ? record->size : 0;
}
