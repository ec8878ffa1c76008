// Sets the layout engine up, and matches input sections to the script's rules.
#include "instantiate.h"
#include "mixed_sorting.h"
#include "script/matching.h"
#include "state.h"

#include <stdatomic.h>

static void create_regions(Layout *layout) {
  LayoutState *state = layout->state;
  state->regions = NEW_ARRAY(Region, state->script->regions.count);
  FOR_EACH (item, &state->script->regions) {
    Region *region = &state->regions[(*item)->index];
    region->description = *item;
    region->public = (MemoryRegion){.name = (*item)->name, .attributes = (*item)->attributes};
    vector_push(&layout->regions, &region->public);
  }
}

static void warn_if_reads_dot(const Expression *expression, const char *attribute) {
  if (uses_operation(expression, OP_DOT) || uses_operation(expression, OP_ALIGN_DOT) ||
      uses_operation(expression, OP_NEXT))
    warn_at(
        expression->location,
        "the location counter is 0 in %s; assign it to a symbol before the section, and use that",
        attribute);
}

static void create_described_output(LayoutState *state, const Statement *statement) {
  const OutputDescription *description = statement->output;
  const OutputPlacement *placement = &description->placement;
  OutputRule *output = &state->described[description->index];
  warn_if_reads_dot(description->load_address, "AT");
  warn_if_reads_dot(description->alignment, "a section's ALIGN");
  warn_if_reads_dot(description->subalignment, "SUBALIGN");
  warn_if_reads_dot(placement->fill.expression, "a fill");
  init_output(output, description);
  register_output(state, output);
  insert_step(&state->steps, statement, output);
  output->region = find_region(state, placement->region);
  output->load_region = find_region(state, placement->load_region);
  if (!output->region && !description->address)
    output->region = output->load_region;
  FOR_EACH (name, &placement->headers)
    if (!state->script->headers.count && !strings_equal(name->name, "NONE"))
      fail_at(name->location, "there is no PHDRS command to declare %s", name->name);
  output->headers = placement->headers.count ? &placement->headers : nullptr;
}

// "a = b" gives a the type of b. Relocations are scanned before any pass, and need to know.
static void copy_types_of_aliases(const Script *script) {
  FOR_EACH (item, &script->symbols) {
    const ScriptSymbol *symbol = *item;
    const Statement *first = symbol->is_provided ? symbol->provision : symbol->assignment;
    if (first && first->expression->operation == OP_SYMBOL)
      symbol->symbol->type = first->expression->symbol->symbol->type;
  }
}

Layout *layout_create(const Options *options, Script *script, Resolver *resolver) {
  Layout *layout = NEW(Layout);
  LayoutState *state = NEW(LayoutState);
  layout->state = state;
  state->options = options;
  state->script = script;
  state->resolver = resolver;
  state->steps.next = state->steps.previous = &state->steps;
  state->described = NEW_ARRAY(OutputRule, script->outputs.count);
  state->rules = NEW_ARRAY(RuleState, script->rules.count);
  state->symbols = NEW_ARRAY(SymbolValue, script->symbols.count);
  state->is_segment_read = NEW_ARRAY(bool, options->layout.segment_starts.count);
  create_regions(layout);
  check_unfound_files(script, resolver->files);
  for (const Statement *statement = script->statements.first; statement;
       statement = statement->next) {
    if (statement->kind == STATEMENT_OUTPUT)
      create_described_output(state, statement);
    else
      insert_step(&state->steps, statement, nullptr);
  }
  for (size_t id = 1; id < script->rules.count; id++) {
    const InputRule *rule = script->rules.items[id];
    state->rules[id].output = &state->described[rule->output->index];
    state->rules[id].is_mixed = has_mixed_sorting(rule);
    state->has_mixed_rule |= state->rules[id].is_mixed;
    state->has_constrained_flag_rule |= rule->output->constraint != CONSTRAINT_NONE &&
                                        (rule->required_flags || rule->forbidden_flags);
  }
  copy_types_of_aliases(script);
  return layout;
}

static void raise_flag(_Atomic bool *flag) {
  if (!atomic_load_explicit(flag, memory_order_relaxed))
    atomic_store_explicit(flag, true, memory_order_relaxed);
}

static bool is_old_function_table(const char *name, const char *output) {
  if (strings_equal(output, ".init_array"))
    return strings_equal(name, ".ctors") || starts_with(name, ".ctors.");
  return strings_equal(output, ".fini_array") &&
         (strings_equal(name, ".dtors") || starts_with(name, ".dtors."));
}

// As in GNU ld, ONLY_IF_RO and ONLY_IF_RW also see the sections that INPUT_SECTION_FLAGS rejects.
static void mark_writable_matches(const LayoutState *state, SectionQuery query,
                                  uint32_t taking_rule) {
  query.ignores_flags = true;
  for (const SectionPattern *pattern;
       (pattern = match_next_pattern(state->script, &query)) && pattern->rule->id != taking_rule;)
    raise_flag(&state->rules[pattern->rule->id].has_writable_match);
}

void match_after_rule(const LayoutState *state, InputSection *section, uint32_t after_rule) {
  const Options *options = state->options;
  const SectionQuery query = {.file = section_origin(section),
                              .name = section->name,
                              .flags = section->flags,
                              .only_discards = keeps_own_output(state, section),
                              .after_rule = after_rule};
  const SectionMatch match = match_section(state->script, &query);
  const InputRule *rule = match.pattern ? match.pattern->rule : nullptr;
  section->rule = rule ? rule->id : 0;
  section->is_kept |= match.is_kept;
  section->is_discarded =
      rule ? rule->output->is_discard
           : options->layout.orphans == ORPHANS_DISCARD && section->kind != SECTION_COMMON;
  // A catch-all rule must not put it in the image.
  if (rule && !section->index && is_signature(section))
    section->is_discarded |= !strings_equal(rule->output->name, section->name);
  if (state->has_constrained_flag_rule && section->flags & SHF_WRITE)
    mark_writable_matches(state, query, section->rule);
  if (rule && rule->output->constraint != CONSTRAINT_NONE) {
    raise_flag(&state->rules[rule->id].has_match);
    if (section->flags & SHF_WRITE)
      raise_flag(&state->rules[rule->id].has_writable_match);
  }
}

void layout_match_section(const Layout *layout, InputSection *section) {
  const LayoutState *state = layout->state;
  match_after_rule(state, section, 0);
  // This has to happen before relocations are scanned. Nearly every name fails the first test.
  if (section->rule && section->name[0] && (section->name[1] == 'c' || section->name[1] == 'd') &&
      is_old_function_table(section->name, state->rules[section->rule].output->section.name))
    reverse_function_table(section);
}

bool layout_keeps_section_name(const Layout *layout, const InputSection *section) {
  const InputRule *rule = layout->state->script->rules.items[section->rule];
  // If the constraint fails, the section may yet become an orphan.
  return !rule || rule->output->constraint != CONSTRAINT_NONE ||
         strings_equal(rule->output->name, section->name);
}

const char *layout_rule_place(const Layout *layout, const InputSection *section) {
  const InputRule *rule = layout->state->script->rules.items[section->rule];
  return rule ? location_text(rule->statement->location) : nullptr;
}

const char *layout_rule_text(const Layout *layout, const InputSection *section) {
  const InputRule *rule = layout->state->script->rules.items[section->rule];
  return rule ? statement_text(rule->statement) : nullptr;
}
