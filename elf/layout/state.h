// What the files of the layout engine share.
//
// The engine keeps the script's top level as a list of steps, into which it splices orphans and
// INSERTed statements. A pass runs the steps in order and gives everything an address. Passes
// repeat until nothing changes, which is how forward references get their values.
#pragma once

#include "script/syntax.h"
#include "tenon/layout.h"
#include "tenon/support/diagnostics.h"

typedef struct OutputRule OutputRule;
typedef VECTOR(OutputRule *) OutputRuleList;

// Consecutive members of an output section: those that one rule took, or its orphans.
typedef struct {
  uint32_t count;
  // While sections are handed out: the first of them, and then the next free slot in the list.
  union {
    const InputSection *first;
    InputSection **next_slot;
  };
  // Placing members is the slow part of a pass, so it is redone only if these three have changed.
  uint32_t generation;
  uint64_t start, misalignment;
  uint64_t size, alignment, content_size;
} Run;

typedef struct {
  Run run;
  OutputRule *output;
  _Atomic bool has_match, has_writable_match; // for ONLY_IF_RO and ONLY_IF_RW
  bool is_mixed;                              // its patterns do not all sort alike
  InputSectionList candidates; // spill.c: its members, and the sections that may spill to it
} RuleState;

typedef struct {
  MemoryRegion public;
  const RegionDescription *description; // null for the default region, which is all of memory
  uint64_t next_address;
  const OutputRule *last;       // later sections are loaded at the same offset as this one
  const OutputRule *overflowed; // the first that did not fit
} Region;

typedef struct Step {
  const Statement *statement; // null for a section that the script does not describe
  OutputRule *output;         // null unless it is an output section
  OutputRule *home;           // the section that a symbol set to "." here belongs to
  struct Step *previous, *next;
} Step;

// What the members of an output section have in common.
typedef struct {
  uint32_t count, type; // SHT_NULL if they differ
  uint32_t any_flags, all_flags;
  uint64_t entry_size; // 0 if they differ
  unsigned any_traits;
  uint8_t alignment_log2;
  bool has_synthetic, has_kept, has_bytes;
} MemberSummary;

struct OutputRule {
  OutputSection section;
  const OutputDescription *description; // a blank one if the script has none
  Step *step;
  MemberSummary summary;
  Run orphans;                               // after the members that rules took
  OutputRule *next_namesake, *last_namesake; // the second only in the first of a name
  OutputRule *first_annex;           // under -r: the link-order sections that describe this one
  const NamedAddress *given_address; // by --section-start
  Region *region, *load_region;
  const NameUseList *headers;
  unsigned traits;
  uint32_t nominal_type; // by its name or first member: the type of the orphans it goes with
  uint32_t given_type;   // by TYPE, or SHT_NULL
  uint32_t order;        // among the output sections, dropped ones included
  uint64_t member_alignment, alignment;
  uint64_t settled[4];      // the address, load address, size and alignment after the round before
  bool is_disabled;         // its ONLY_IF constraint failed
  bool exists;              // something gives it an address, though it may yet be dropped
  bool is_dropped;          // it is empty, and not in the output
  bool is_ignored;          // it is dropped, and leaves the location counter alone
  bool opens_with_data;     // a data command made it exist
  bool is_only_located;     // it exists only for an ADDR or LOADADDR that GNU ld does not evaluate
  bool is_made_for_commons; // a .bss that only COMMON symbols need; it inherits no load region
  bool is_in_relro;
  bool has_spill_candidates; // sections may spill from it or to it
  bool has_file_offset;
};

// GNU ld's three kinds of value. A number takes its meaning from where it is used.
typedef enum { VALUE_NUMBER, VALUE_ABSOLUTE, VALUE_RELATIVE } ValueKind;

typedef struct {
  ValueKind kind;
  uint64_t number;
  // What a relative value is relative to. An absolute one may have a section too: the one it was
  // worked out from, and moves with if the output is loaded elsewhere.
  OutputRule *section;
} Value;

typedef struct {
  Value value;
  OutputRule *shown_in; // the section that the symbol table gives; null for absolute
  uint64_t settled;     // the address after the pass before
  uint32_t pass;        // that assigned it last
  uint8_t type;
} SymbolValue;

typedef enum {
  DATA_UNSEEN,
  DATA_STARTED,
  DATA_ENDED,
  DATA_KEPT,         // it stays where the first pass put it
  DATA_SAVES_PAGE,   // it starts on a page boundary, and so takes one page fewer
  DATA_ALIGNS_RELRO, // it starts late, so that its protected part ends on a page boundary
} DataSegmentPhase;

// What the DATA_SEGMENT_* functions have recorded.
typedef struct {
  DataSegmentPhase phase;
  uint64_t start, end, relro_end, relro_offset, max_page_size, common_page_size;
} DataSegment;

typedef struct {
  Segment header;
  OutputRuleList sections;
  const InputSection *only;             // if it covers just this member of its section
  const HeaderDescription *description; // null without PHDRS
  bool has_file_header, has_program_headers;
} SegmentPlan;

typedef VECTOR(SegmentPlan) SegmentPlanList;

typedef struct LayoutState {
  const Options *options;
  const Script *script;
  Resolver *resolver;
  SpecialSections special;
  Step steps;            // the head of a circular list
  OutputRule *described; // by OutputDescription.index
  RuleState *rules;      // by InputRule.id
  SymbolValue *symbols;  // by ScriptSymbol.index
  Region *regions;       // by RegionDescription.index
  Region default_region;
  Map outputs_by_name;    // the first of each name
  OutputRuleList outputs; // those that exist, in order
  SegmentPlanList plans;
  size_t spare_headers; // room beyond the plans', so that SIZEOF_HEADERS is as with GNU ld
  Map spillable;        // spill.c: by section address, the sections that have a later rule
  bool is_spilling;     // the pass selects their rules
  bool has_insertions;  // thunks or patches, after which no section moves
  DataSegment data;
  OutputRule *relro_padding; // null unless the RELRO region is a separate segment
  bool has_relro, has_mixed_rule;
  bool has_constrained_flag_rule; // INPUT_SECTION_FLAGS under ONLY_IF_RO or ONLY_IF_RW
  bool *is_segment_read;          // by index in LayoutOptions.segment_starts
  uint64_t header_size;           // SIZEOF_HEADERS
  bool needs_another_round;       // a pass read or changed what an earlier step may depend on
  bool is_probing;                // the pass decides which empty sections to keep
  bool reads_linker_symbols;      // such as __stop_x, which get their values after each layout
  uint64_t padding;               // in the file, so far
  uint32_t pass, generation;      // counts of passes, and of the times that sizes may have changed
} LayoutState;

// One run through the steps.
typedef struct {
  LayoutState *state;
  uint64_t dot;
  uint64_t last_assigned_dot;      // at the top level
  OutputRule *section;             // being laid out; null at the top level
  const Step *step;                // being run; null outside SECTIONS
  const ScriptSymbol *assigning;   // the target of the assignment being evaluated
  LayoutStatementList *statements; // where to list what ran, or null
  uint32_t symbols_read;           // by the current expression
  uint8_t type_read;               // the type of the last of them
  bool is_from_dot;                // the current expression's value began as the location counter
  bool is_in_memory_command;
  bool is_final; // values have settled, so problems are real and are reported
} Pass;

#define FOR_EACH_STEP(step, state)                                                                 \
  for (Step *step = (state)->steps.next; step != &(state)->steps; step = step->next)
#define FOR_EACH_STATEMENT(statement, output)                                                      \
  for (const Statement *statement = (output)->description->body.first; statement;                  \
       statement = statement->next)

// null unless the statement is a rule.
static inline Run *run_of(const LayoutState *state, const Statement *statement) {
  return statement->kind == STATEMENT_INPUT ? &state->rules[statement->rule->id].run : nullptr;
}

static inline bool has_traits(const OutputRule *output, unsigned traits) {
  return (output->traits & traits) == traits;
}

static inline bool is_in_memory(const OutputRule *output) {
  return !output->is_dropped && has_traits(output, TRAIT_ALLOCATED);
}

// A .tbss section takes no room in the image: it only describes each thread's copy.
static inline bool is_thread_bss(const OutputRule *output) {
  return (output->traits & (TRAIT_THREAD_LOCAL | TRAIT_LOADED)) == TRAIT_THREAD_LOCAL;
}

static inline uint64_t size_in_memory(const OutputRule *output) {
  return is_thread_bss(output) ? 0 : output->section.size;
}

static inline bool is_later_overlay(const OutputRule *output) {
  return output->description->overlay && output->description->overlay != output->description;
}

static inline bool has_explicit_address(const OutputRule *output) {
  return output->given_address || output->description->address || is_later_overlay(output);
}

// --section-start names it, and the script does not.
static inline bool is_command_line_only(const OutputRule *output) {
  return output->given_address && !output->step->statement;
}

static inline OutputRule *current_home(const Pass *pass) {
  return pass->step ? pass->step->home : nullptr;
}

static inline uint64_t address_of(Value value) {
  return value.number + (value.kind == VALUE_RELATIVE ? value.section->section.address : 0);
}

// The linker's name and version, which a script that was written for GNU ld does not expect.
static inline bool is_signature(const InputSection *section) {
  return section->file->input->kind == FILE_INTERNAL && strings_equal(section->name, ".comment");
}

// Under -r, a member of a section group is never merged with others.
static inline bool keeps_own_output(const LayoutState *state, const InputSection *section) {
  return section->is_in_group && is_relocatable(state->options) &&
         !state->options->force_group_allocation && !state->script->settings.force_group_allocation;
}

// layout.c
void match_after_rule(const LayoutState *state, InputSection *section, uint32_t after_rule);

// build.c
// Sets is_dropped and is_ignored.
void drop_if_empty(const LayoutState *state, OutputRule *output);
void list_kept_sections(Layout *layout);

// outputs.c
OutputRule *new_output(const char *name);
void init_output(OutputRule *output, const OutputDescription *description);
void register_output(LayoutState *state, OutputRule *output);
// The first output section of that name whose constraint holds, or null.
OutputRule *find_output(const LayoutState *state, const char *name);
Step *insert_step(Step *before, const Statement *statement, OutputRule *output);
// The step before which to put a section that is to follow `step`.
Step *place_after(LayoutState *state, Step *step);
// Counts it in. The section's list of members is filled once all are counted.
void add_member(OutputRule *output, Run *run, InputSection *section);
// Calls `visit` with each run of the section and that run's members, in order. The rule is null
// for the orphans.
typedef void RunVisitor(void *context, const InputRule *rule, Run *run, InputSection **members);
void visit_runs(const LayoutState *state, OutputRule *output, RunVisitor *visit, void *context);

// attributes.c
unsigned traits_of_input(const InputSection *section);
// Takes in what the script says of the section, once its rules have their members.
void read_body(const LayoutState *state, OutputRule *output);
void note_first_member(OutputRule *output, const InputSection *member, bool follows_data);
void derive_traits(OutputRule *output);
// Sets the public type and flags.
void publish_attributes(LayoutState *state, OutputRule *output);

// orphans.c
void place_orphans(LayoutState *state, InputSectionList orphans);

// evaluate.c
Value evaluate(Pass *pass, const Expression *expression);
// Evaluates as at the top level, wherever the pass is.
uint64_t evaluate_address(Pass *pass, const Expression *expression);
// Likewise, but "." is 0, as GNU ld has it in AT, ALIGN, SUBALIGN and fills.
uint64_t evaluate_attribute(Pass *pass, const Expression *expression);
// Fails if MEMORY does not declare it. null for no name.
Region *find_region(const LayoutState *state, NameUse name);

// data_segment.c
uint64_t start_data_segment(Pass *pass, uint64_t max_page_size, uint64_t common_page_size);
uint64_t end_relro(Pass *pass, uint64_t offset, uint64_t address);
void end_data_segment(Pass *pass, uint64_t address);
// Runs as many passes as it takes to choose where the data segment starts.
void run_passes_for_data_segment(LayoutState *state);

// contents.c
void run_assignment(Pass *pass, const Statement *assignment, size_t members_before);
// Runs what stands between the braces, from the section's address on, and sets its size.
void run_contents(Pass *pass, OutputRule *output);
// Rounds up to a power of two.
uint64_t evaluate_alignment(Pass *pass, const Expression *expression);
// Appends to Pass.statements, which must not be null.
LayoutStatement *list_statement(const Pass *pass, LayoutStatementKind kind,
                                const Statement *source);

// pass.c
void run_pass(LayoutState *state, bool is_final, LayoutStatementList *statements);

// segments.c
void plan_segments(LayoutState *state);
// Before there are addresses. A layout may have several ways to settle, and this picks GNU ld's.
size_t guess_segment_count(const LayoutState *state);
int compare_by_load_address(const void *a, const void *b);

// file_offsets.c
void assign_file_offsets(Layout *layout, bool is_final);
// The offset of a segment's first section, if the headers come before it in the same mapping.
uint64_t offset_after_headers(const LayoutState *state, const SegmentPlan *load);

// checks.c
void check_layout(Layout *layout);
// Counts a gap in the file. Returns the end of an error message if it is the one too many.
const char *count_padding(LayoutState *state, uint64_t size);
