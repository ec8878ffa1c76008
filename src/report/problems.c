// Words the references that could not be carried out: the place, the target, the cause and the fix.
#include "problems.h"

#include "places.h"
#include "tenon/report.h"
#include "tenon/support/diagnostics.h"
#include "undefined.h"

#include <inttypes.h>

enum { MAX_PLACES_SHOWN = 3, MAX_PLACES_EXAMINED = 32 };

// Compilers refer to statics and strings as a section and an offset.
static const Label *local_target(const Problem *problem) {
  const Referent target = target_of(problem);
  if (!target.section)
    return nullptr;
  const uint64_t addend = target.type == STT_SECTION ? (uint64_t)problem->relocation->addend : 0;
  return label_at(target.section, target.value + addend);
}

static const char *target_name(const Problem *problem) {
  const Referent target = target_of(problem);
  if (target.symbol && !target.symbol->is_file_local)
    return display_name(target.symbol->name);
  const Label *label = local_target(problem);
  if (label)
    return display_name(label->name);
  if (target.section)
    return format_string("section %s", target.section->name);
  if (!problem->relocation->symbol)
    return "an absolute address";
  return display_name(elf_symbol_name(problem->section->file, problem->relocation->symbol));
}

// An address takes two instructions, and counts once.
static bool is_second_half(const Problem *problem) {
  const char *name = elf_relocation_name(problem->relocation->type);
  return strstr(name, "_LO12") || strstr(name, "TLSDESC_CALL");
}

static void add_places(Message *message, const ElfLink *link, const Group *group) {
  const char *shown[MAX_PLACES_SHOWN];
  size_t shown_count = 0;
  size_t others = 0;
  size_t ordinal = 0;
  for (size_t i = 0; i < group->count; i++) {
    const Problem *problem = group->items[i];
    if (others || i >= MAX_PLACES_EXAMINED) {
      others += !is_second_half(problem);
      continue;
    }
    const bool is_same_section = i && problem->section == group->items[i - 1]->section;
    ordinal = is_same_section ? ordinal + !is_second_half(problem) : 0;
    const StringList lines =
        describe_place(link->resolver, problem->section, problem->relocation->offset,
                       target_of(problem).symbol, ordinal);
    bool is_new = true;
    for (size_t j = 0; j < shown_count; j++)
      is_new &= !strings_equal(shown[j], lines.items[0]);
    if (is_new && shown_count == MAX_PLACES_SHOWN) {
      others++;
    } else if (is_new) {
      shown[shown_count++] = lines.items[0];
      FOR_EACH (line, &lines)
        message_add(message, "%s %s", line == lines.items ? "referenced by" : "  inlined into",
                    *line);
    }
  }
  if (others)
    message_add(message, "and %zu more reference%s", others, others == 1 ? "" : "s");
}

static void add_definition(Message *message, const ElfLink *link, const Problem *problem) {
  const Referent target = target_of(problem);
  const Mention winner =
      target.symbol ? winning_mention(mentions_of(link->resolver, target.symbol)) : (Mention){};
  if (winner.file) {
    message_add(message, "defined in %s", describe_mention(winner));
  } else if (target.symbol && target.symbol->state == SYMBOL_ASSIGNED) {
    message_add(message, "defined by a script, an option or the linker");
  } else if (target.section && target.section->file) {
    const Label *label = local_target(problem);
    const SourceLine source =
        label ? definition_line(target.section->file, label->name) : (SourceLine){};
    message_add(message, "defined in %s",
                describe_file_line(section_origin(target.section), source));
  }
}

static void word_undefined(Message *message, const ElfLink *link, const Group *group) {
  static const char *const visibilities[] = {"", "internal ", "hidden ", "protected "};
  const Symbol *symbol = target_of(group->items[0]).symbol;
  message_add(message, "undefined %ssymbol: %s", symbol ? visibilities[symbol->visibility] : "",
              target_name(group->items[0]));
  add_places(message, link, group);
  if (symbol)
    add_undefined_causes(message, link, symbol);
}

static void word_undefined_in_library(Message *message, const ElfLink *link, const Group *group) {
  const Symbol *symbol = group->items[0]->symbol;
  message_add(message, "undefined symbol: %s", display_name(symbol->name));
  for (size_t i = 0; i < MIN(group->count, MAX_PLACES_SHOWN); i++)
    message_add(message, "referenced by %s", shown_name(group->items[i]->library));
  if (group->count > MAX_PLACES_SHOWN)
    message_add(message, "and by %zu more", group->count - MAX_PLACES_SHOWN);
  const Mention winner = winning_mention(mentions_of(link->resolver, symbol));
  const size_t line_count = message->lines.count;
  if (winner.file || is_defined_here(symbol))
    message_add(message, "the program defines it, but as a hidden or local symbol%s%s",
                winner.file ? ", in " : "", winner.file ? describe_mention(winner) : "");
  else
    add_undefined_causes(message, link, symbol);
  if (message->lines.count == line_count)
    message_add(message, "add the library that defines it, or pass --allow-shlib-undefined");
}

static void word_missing_entry(Message *message, const ElfLink *link, const Problem *problem) {
  message_add(message, "cannot find the entry symbol %s; the program starts at %#" PRIx64,
              problem->symbol->name, (uint64_t)problem->value);
  add_undefined_causes(message, link, problem->symbol);
}

static void word_discarded(Message *message, const ElfLink *link, const Group *group) {
  const Problem *problem = group->items[0];
  const Referent target = target_of(problem);
  message_add(message, "reference to a discarded section: %s", target_name(problem));
  add_places(message, link, group);
  add_definition(message, link, problem);
  if (!target.section) {
    message_add(message,
                "it is local to a comdat group of %s, and another file's copy of the group "
                "was kept: refer to it only from within the group",
                origin_name(problem->section));
    return;
  }
  const char *place = layout_rule_place(link->layout, target.section);
  if (target.section->is_discarded && place)
    message_add(message, "its section %s is discarded by %s at %s", target.section->name,
                layout_rule_text(link->layout, target.section), place);
  else if (target.section->flags & SHF_EXCLUDE)
    message_add(message, "its section %s has the flag SHF_EXCLUDE", target.section->name);
  else
    message_add(message, "its section %s is not in the output", target.section->name);
}

#define MOVE_CLOSER "place the two closer together"

// The first entry that is part of the relocation's name applies.
static const struct {
  const char *name;
  bool is_relative;
  const char *fix;
} range_fixes[] = {
    {"TLSLE", false, "the thread-local data is too large: raise -mtls-size"},
    {"GOTPAGE_LO15", false, "the GOT is too large for -fpic: compile with -fPIC"},
    {"GOT", false, "place the GOT closer to the code"},
    {"TLS", false, "place the GOT closer to the code"},
    {"ADR_PREL_LO21", true,
     MOVE_CLOSER ", or use adrp and add (-mcmodel=small), which reach 4 GiB"},
    {"LD_PREL_LO19", true, MOVE_CLOSER ", or use adrp and ldr (-mcmodel=small), which reach 4 GiB"},
    {"ADR_PREL_PG_HI21", true, MOVE_CLOSER ", or compile with -mcmodel=large -fno-pic"},
    {"BR1", true, MOVE_CLOSER ", or branch on the opposite condition around a plain b"},
    {"26", true, MOVE_CLOSER ", or split the section so that a thunk can go within reach"},
    {"MOVW", false, "build the value from more 16-bit parts"},
    {"ABS", false, "place the target at a lower address, or store it in 64 bits (.xword)"},
    {"", true, MOVE_CLOSER ", or store the difference in 64 bits (.xword)"},
};

static const char *describe_address(const InputSection *section, uint64_t offset) {
  return format_string("0x%" PRIx64 " in %s", elf_offset_address(section, offset),
                       section->output->name);
}

static void add_addresses(Message *message, const Problem *problem) {
  const Referent target = target_of(problem);
  if (!problem->section->output || (target.section && !target.section->output))
    return;
  const uint64_t addend = target.type == STT_SECTION ? (uint64_t)problem->relocation->addend : 0;
  const uint64_t offset = problem->relocation->offset;
  message_add(message, "the reference is at %s, the target at %s",
              problem->section->kind == SECTION_EH_FRAME
                  ? problem->section->output->name
                  : describe_address(problem->section, offset),
              target.section ? describe_address(target.section, target.value + addend)
                             : format_string("0x%" PRIx64, target.value));
}

static uint64_t magnitude(int64_t value) { return value < 0 ? -(uint64_t)value : (uint64_t)value; }

static void add_range_advice(Message *message, const Problem *problem, const char *relocation) {
  size_t i = 0;
  while (!strstr(relocation, range_fixes[i].name))
    i++;
  const int64_t limit = problem->value < 0 ? problem->minimum : problem->maximum;
  if (range_fixes[i].is_relative)
    message_add(message, "the distance is %s, which is %s too far",
                describe_size(magnitude(problem->value)),
                describe_size(magnitude(problem->value) - magnitude(limit)));
  message_add(message, "%s", range_fixes[i].fix);
}

static void word_relocation(Message *message, const ElfLink *link, const Group *group) {
  const Problem *problem = group->items[0];
  const char *relocation = elf_relocation_name(problem->relocation->type);
  const char *subject = format_string("relocation %s against %s", relocation, target_name(problem));
  const bool is_shared = link->options->output_kind == OUTPUT_SHARED;
  if (problem->kind == PROBLEM_OUT_OF_RANGE)
    message_add(message, "%s is out of range: %" PRId64 " is not in [%" PRId64 ", %" PRId64 "]",
                subject, problem->value, problem->minimum, problem->maximum);
  else if (problem->kind == PROBLEM_MISALIGNED)
    message_add(message, "%s is misaligned: 0x%" PRIx64 " is not a multiple of %" PRId64, subject,
                (uint64_t)problem->value, problem->maximum);
  else if (problem->kind == PROBLEM_NEEDS_PIC)
    message_add(message, "%s cannot be used in %s", subject,
                is_shared                                ? "a shared library"
                : is_position_independent(link->options) ? "a position-independent executable"
                                                         : "this executable");
  else if (problem->kind == PROBLEM_READ_ONLY)
    message_add(message, "%s needs the loader to write to the read-only section %s", subject,
                problem->section->name);
  else
    message_add(message, "%s: %s", subject, problem->text);

  add_places(message, link, group);
  add_definition(message, link, problem);
  const Symbol *symbol = target_of(problem).symbol;
  if (problem->kind == PROBLEM_OUT_OF_RANGE) {
    add_addresses(message, problem);
    add_range_advice(message, problem, relocation);
  } else if (problem->kind == PROBLEM_MISALIGNED) {
    message_add(message,
                "align the definition to %" PRId64 " bytes, or declare it as it is defined",
                problem->maximum);
  } else if (problem->kind == PROBLEM_NEEDS_PIC) {
    message_add(message, "recompile %s with -fPIC%s", origin_name(problem->section),
                is_shared && symbol && symbol->is_preemptible && is_defined_here(symbol)
                    ? ", or make the symbol hidden so that no other module can replace it"
                    : "");
  } else if (problem->kind == PROBLEM_READ_ONLY) {
    message_add(message, "recompile %s with -fPIC, or allow this with -z notext",
                origin_name(problem->section));
  }
}

static void format_link_warning(Message *message, const ElfLink *link, const Group *group) {
  message_add(message, "%s: %s", target_name(group->items[0]), group->items[0]->text);
  add_places(message, link, group);
}

void word_problems(Message *message, const ElfLink *link, const Group *group) {
  const Problem *first = group->items[0];
  if (first->kind == PROBLEM_UNDEFINED)
    word_undefined(message, link, group);
  else if (first->kind == PROBLEM_UNDEFINED_IN_LIBRARY)
    word_undefined_in_library(message, link, group);
  else if (first->kind == PROBLEM_NO_ENTRY)
    word_missing_entry(message, link, first);
  else if (first->kind == PROBLEM_DISCARDED)
    word_discarded(message, link, group);
  else if (first->kind == PROBLEM_LINK_WARNING)
    format_link_warning(message, link, group);
  else
    word_relocation(message, link, group);
}

void report_required_symbols(const ElfLink *link) {
  FOR_EACH (name, &link->options->resolve.require_defined) {
    const Symbol *symbol = symbol_table_find(link->resolver->table, *name);
    if (symbol->state != SYMBOL_UNDEFINED)
      continue;
    Message message = {};
    message_add(&message, "undefined symbol: %s", display_name(*name));
    message_add(&message, "required by --require-defined");
    add_undefined_causes(&message, link, symbol);
    message_report(&message);
  }
}
