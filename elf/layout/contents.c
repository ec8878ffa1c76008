// Runs the inside of an output section: places its members, moves the location counter, assigns
// symbols, and in the final pass records the bytes of data commands and fills.
#include "spill.h"
#include "state.h"

#include <inttypes.h>
#include <stdckdint.h>

constexpr uint64_t LARGEST_ALIGNMENT = UINT64_C(1) << 48;

typedef struct {
  Pass *pass;
  OutputRule *output;
  size_t next_member;
  uint64_t subalignment; // 0 for none
  Bytes fill;            // empty until the final pass
  bool is_full;          // a section has spilled from it
} Cursor;

uint64_t evaluate_alignment(Pass *pass, const Expression *expression) {
  const uint64_t value = expression ? evaluate_attribute(pass, expression) : 1;
  if (value <= LARGEST_ALIGNMENT)
    return value <= 1 ? 1 : UINT64_C(1) << (64 - __builtin_clzll(value - 1));
  if (pass->is_final)
    fail_at(expression->location, "the alignment 0x%" PRIx64 " is above the limit of 2^48", value);
  return 1;
}

LayoutStatement *list_statement(const Pass *pass, LayoutStatementKind kind,
                                const Statement *source) {
  LayoutStatement statement = {.kind = kind};
  if (pass->section && !pass->section->is_dropped)
    statement.section = &pass->section->section;
  if (source) {
    statement.text = source->length ? statement_text(source) : source->target->name;
    statement.place = location_text(source->location);
  }
  vector_push(pass->statements, statement);
  return &pass->statements->items[pass->statements->count - 1];
}

// GNU ld calls many addresses absolute, such as that of "a = b + 4". In an output that may be
// loaded anywhere, those have to move with their section all the same, and a distance must not.
static OutputRule *section_shown(const Pass *pass, Value value) {
  if (value.kind == VALUE_RELATIVE || is_position_independent(pass->state->options))
    return value.section;
  return pass->is_from_dot ? current_home(pass) : nullptr;
}

static uint64_t assign_symbol(Pass *pass, const Statement *assignment) {
  SymbolValue *symbol = &pass->state->symbols[assignment->target->index];
  pass->assigning = assignment->target;
  pass->symbols_read = 0;
  pass->is_from_dot = false;
  Value value = evaluate(pass, assignment->expression);
  pass->assigning = nullptr;
  if (value.kind == VALUE_NUMBER && pass->section)
    value = (Value){VALUE_RELATIVE, value.number, pass->section};
  symbol->value = value;
  symbol->shown_in = section_shown(pass, value);
  symbol->type = pass->symbols_read == 1 ? pass->type_read : TYPE_NONE;
  symbol->pass = pass->state->pass;
  return address_of(value);
}

static uint64_t assign_dot(Pass *pass, const Statement *assignment) {
  const Value value = evaluate(pass, assignment->expression);
  const OutputRule *output = pass->section;
  uint64_t dot = address_of(value);
  if (output && value.kind == VALUE_NUMBER)
    dot += output->section.address;
  if (!output || (dot >= pass->dot && !output->is_ignored))
    pass->dot = dot;
  else if (pass->is_final && dot < pass->dot)
    error_at(assignment->location,
             "the location counter cannot move backwards inside %s, from 0x%" PRIx64
             " to 0x%" PRIx64,
             output->section.name, pass->dot, dot);
  return pass->dot;
}

void run_assignment(Pass *pass, const Statement *assignment, size_t members_before) {
  if (assignment->kind == STATEMENT_ASSERTION) {
    evaluate(pass, assignment->expression);
    return;
  }
  const bool is_used = takes_effect(assignment);
  uint64_t value = 0;
  if (is_used)
    value = assignment->target ? assign_symbol(pass, assignment) : assign_dot(pass, assignment);
  if (pass->statements) {
    LayoutStatement *listed = list_statement(pass, LAYOUT_ASSIGNMENT, assignment);
    listed->symbol = assignment->target ? assignment->target->symbol : nullptr;
    listed->is_unused = !is_used;
    listed->value = value;
    listed->first_member = members_before;
  }
}

static bool writes_bytes(const Cursor *cursor) {
  return cursor->pass->is_final && has_traits(cursor->output, TRAIT_CONTENTS);
}

static void add_fill(const Cursor *cursor, uint64_t start, uint64_t end, Bytes pattern) {
  OutputSection *section = &cursor->output->section;
  if (pattern.size && end > start)
    vector_push(&section->fills, (Fill){start - section->address, end - start, pattern});
}

static void set_fill(Cursor *cursor, FillValue fill) {
  if (!writes_bytes(cursor))
    return;
  cursor->fill = fill.bytes;
  if (fill.expression) {
    uint8_t *bytes = NEW_ARRAY(uint8_t, sizeof(uint32_t));
    write32(bytes, __builtin_bswap32((uint32_t)evaluate_attribute(cursor->pass, fill.expression)));
    cursor->fill = (Bytes){bytes, sizeof(uint32_t)};
  }
}

static void place_members(const Cursor *cursor, Run *run) {
  enum { PREFETCH_DISTANCE = 16 };
  const OutputSection *output = &cursor->output->section;
  InputSection *const *members = output->members.items + cursor->next_member;
  const size_t count = run->count;
  uint64_t offset = run->start;
  uint64_t alignments = 0;
  uint64_t content_size = 0;
  for (size_t i = 0; i < count; i++) {
    if (i + PREFETCH_DISTANCE < count) {
      __builtin_prefetch(&members[i + PREFETCH_DISTANCE]->offset, 1);
      __builtin_prefetch(&members[i + PREFETCH_DISTANCE]->alignment_log2);
    }
    InputSection *member = members[i];
    const uint64_t alignment =
        cursor->subalignment ? cursor->subalignment : section_alignment(member);
    const uint64_t gap =
        cursor->output->is_dropped ? 0 : -(output->address + offset) & (alignment - 1);
    if (gap)
      add_fill(cursor, output->address + offset, output->address + offset + gap, cursor->fill);
    if (ckd_add(&member->offset, offset, gap) || ckd_add(&offset, member->offset, member->size))
      report_fatal("%s: section %s makes %s larger than the address space",
                   section_origin(member)->name, member->name, output->name);
    alignments |= alignment;
    content_size += member->type == SHT_NOBITS ? 0 : member->size;
  }
  run->size = offset - run->start;
  run->alignment = UINT64_C(1) << (63 - __builtin_clzll(alignments));
  run->content_size = content_size;
}

static void run_members(Cursor *cursor, Run *run) {
  Pass *pass = cursor->pass;
  const OutputSection *output = &cursor->output->section;
  if (!run->count)
    return;
  const uint64_t start = pass->dot - output->address;
  if (run->generation != pass->state->generation || run->start != start || cursor->fill.size ||
      run->misalignment != (output->address & (run->alignment - 1)) ||
      (cursor->subalignment && cursor->subalignment != run->alignment)) {
    run->generation = pass->state->generation;
    run->start = start;
    place_members(cursor, run);
    run->misalignment = output->address & (run->alignment - 1);
  }
  const char *excess =
      writes_bytes(cursor) ? count_padding(pass->state, run->size - run->content_size) : nullptr;
  if (excess) {
    const InputSection *first = output->members.items[cursor->next_member];
    report_fatal("the alignment and zero-filled data of the sections in %s, from %s of %s on, %s",
                 output->name, first->name, section_origin(first)->name, excess);
  }
  pass->dot += run->size;
  cursor->next_member += run->count;
}

static void run_rule(Cursor *cursor, const Statement *statement) {
  Pass *pass = cursor->pass;
  Run *run = run_of(pass->state, statement);
  if (pass->statements && !cursor->output->is_dropped)
    list_statement(pass, LAYOUT_RULE, statement)->first_member = cursor->next_member;
  if (pass->state->is_spilling && cursor->output->has_spill_candidates) {
    select_fitting_members(pass, statement->rule, cursor->subalignment, &cursor->is_full);
    cursor->next_member += run->count;
  } else {
    run_members(cursor, run);
  }
}

static void run_data(const Cursor *cursor, const Statement *data) {
  Pass *pass = cursor->pass;
  if (pass->statements) {
    LayoutStatement *listed = list_statement(pass, LAYOUT_DATA, data);
    listed->value = pass->dot;
    listed->size = data->data_size;
    listed->first_member = cursor->next_member;
  }
  if (writes_bytes(cursor)) {
    Bytes bytes = {(const uint8_t *)data->data_string, data->data_size};
    if (data->expression) {
      uint8_t *value = NEW_ARRAY(uint8_t, sizeof(uint64_t));
      write64(value, evaluate_address(pass, data->expression));
      bytes.data = value;
    }
    add_fill(cursor, pass->dot, pass->dot + data->data_size, bytes);
  }
  pass->dot += data->data_size;
}

static void run_inner_assignment(const Cursor *cursor, const Statement *assignment) {
  Pass *pass = cursor->pass;
  OutputRule *output = cursor->output;
  const uint64_t before = pass->dot;
  run_assignment(pass, assignment, cursor->next_member);
  if (pass->dot == before)
    return;
  add_fill(cursor, before, pass->dot, cursor->fill);
  // Room made in a section is memory, even if it has no members to say so.
  if (!has_traits(output, TRAIT_ALLOCATED) && !output->description->is_unallocated &&
      !has_traits(output, TRAIT_DEBUG)) {
    output->traits |= TRAIT_ALLOCATED | (has_traits(output, TRAIT_CONTENTS) ? TRAIT_LOADED : 0);
    publish_attributes(pass->state, output);
    pass->state->needs_another_round = true;
  }
  const char *excess =
      writes_bytes(cursor) ? count_padding(pass->state, pass->dot - before) : nullptr;
  if (excess)
    fail_at(assignment->location,
            "the gap in %s from 0x%" PRIx64 " to 0x%" PRIx64
            " %s; inside a section, a plain number "
            "is an offset and not an address",
            output->section.name, before, pass->dot, excess);
}

void run_contents(Pass *pass, OutputRule *output) {
  const OutputDescription *description = output->description;
  Cursor cursor = {.pass = pass, .output = output};
  if (description->subalignment)
    cursor.subalignment = evaluate_alignment(pass, description->subalignment);
  set_fill(&cursor, description->placement.fill);
  pass->dot = output->section.address;
  FOR_EACH_STATEMENT(statement, output) {
    switch (statement->kind) {
    case STATEMENT_INPUT:
      run_rule(&cursor, statement);
      break;
    case STATEMENT_DATA:
      run_data(&cursor, statement);
      break;
    case STATEMENT_FILL:
      set_fill(&cursor, statement->fill);
      break;
    default:
      run_inner_assignment(&cursor, statement);
    }
  }
  run_members(&cursor, &output->orphans);
  output->section.size = pass->dot - output->section.address;
}
