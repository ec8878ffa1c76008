// --explain: the story of a symbol, from its candidates to its address. It reads the decisions that
// the resolver, LTO, garbage collection and the layout recorded, and works none of them out again.
#include "map.h"
#include "message.h"
#include "places.h"
#include "results.h"
#include "tenon/gcc_ir.h"
#include "tenon/ir.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/map.h"

#include <inttypes.h>

enum { MAX_USERS_SHOWN = 8 };

typedef VECTOR(const LayoutStatement *) StatementPointers;

typedef struct {
  const ElfLink *link;
  ReportStage reached;
  Map homes;       // from a name to the HomeList of the definitions that no story has claimed yet
  Map assignments; // from a name to its StatementPointers
  StringList explained;
} Explainer;

[[gnu::format(printf, 2, 3)]] static void say(const char *topic, const char *format, ...) {
  va_list values;
  va_start(values, format);
  printf("  %-10s %s\n", topic, format_string_list(format, values));
  va_end(values);
}

static void print_heading(const char *name) {
  const char *shown = display_name(name);
  if (shown == name)
    printf("%s:\n", name);
  else
    printf("%s [%s]:\n", shown, name);
}

static const char *describe_linkage(Mention mention) {
  static const char *const bindings[] = {
      [USE_WEAK] = "weak", [USE_COMMON] = "common", [USE_STRONG] = "strong"};
  static const char *const visibilities[] = {"", " internal", " hidden", " protected"};
  const FileSymbol *entry = mentioned(mention);
  const char *linkage = bindings[entry->use];
  if (mention.file->kind == FILE_BITCODE)
    linkage = ir_linkage_name(mention.file, mention.index);
  if (mention.file->kind == FILE_SHARED)
    linkage = "shared";
  return format_string("%s%s%s", linkage, visibilities[entry->visibility],
                       entry->comdat ? ", in a comdat" : "");
}

static bool has_linkage(Mention mention, const char *linkage) {
  return mention.file->kind == FILE_BITCODE &&
         strings_equal(ir_linkage_name(mention.file, mention.index), linkage);
}

static const char *describe_victory(Mention winner, MentionList mentions) {
  size_t rivals = 0;
  bool has_equal = false;
  FOR_EACH (mention, &mentions) {
    const Verdict verdict = mentioned(*mention)->verdict;
    rivals += verdict != VERDICT_REFERENCE && verdict != VERDICT_WON;
    has_equal |= verdict == VERDICT_DUPLICATE;
  }
  const FileSymbol *entry = mentioned(winner);
  if (!rivals)
    return "won: it is the only definition";
  if (has_equal)
    return "came first, but two strong definitions are an error";
  if (winner.file->kind == FILE_SHARED)
    return "won: no object defines it, and this is the first library that does";
  if (entry->is_unique)
    return "won: it is the first STB_GNU_UNIQUE definition, and none is strong";
  if (entry->comdat)
    return "won: its comdat came first";
  if (entry->use == USE_STRONG)
    return "won: a strong definition beats weak, common and shared ones";
  if (entry->use == USE_COMMON)
    return "won: the largest common definition beats the others, and weak ones";
  return "won: it is the first weak definition, and none is strong";
}

static const char *describe_verdict(Mention mention, MentionList mentions) {
  static const char *const losses[] = {
      [VERDICT_REFERENCE] = "counts as a reference: its body may be inlined, but is never emitted",
      [VERDICT_LOST_TO_STRONG] = "lost to a strong definition",
      [VERDICT_LOST_TO_COMMON] = "lost to a common definition",
      [VERDICT_LOST_TO_EARLIER] = "lost to an earlier definition",
      [VERDICT_EXCLUDED] = "discarded with its section, which has SHF_EXCLUDE",
      [VERDICT_LOST_WITH_COMDAT] = "lost with its comdat, of which an earlier file has a copy",
      [VERDICT_LOST_TO_OBJECT] = "lost: an object's definition beats a shared library's",
      [VERDICT_LOST_TO_ASSIGNMENT] = "lost to an assignment",
      [VERDICT_DUPLICATE] = "is a duplicate"};
  const FileSymbol *entry = mentioned(mention);
  if (has_linkage(mention, "appending"))
    return "is joined with the others, in input order";
  if (entry->verdict == VERDICT_LOST_TO_COMMON && entry->use == USE_COMMON)
    return "merged into a common definition that is at least as large";
  return entry->verdict == VERDICT_WON ? describe_victory(mention, mentions)
                                       : losses[entry->verdict];
}

static bool is_candidate(Mention mention) {
  return is_definition(mention) || has_linkage(mention, "available_externally");
}

static void explain_candidates(const Resolver *resolver, const Symbol *symbol,
                               MentionList mentions) {
  FOR_EACH (mention, &mentions) {
    if (!is_candidate(*mention))
      continue;
    const Extent extent = mentioned(*mention)->use == USE_COMMON
                              ? resolver_extent(resolver, mention->file, mention->index)
                              : (Extent){};
    say("candidate", "%s (%s%s) %s", describe_mention(*mention), describe_linkage(*mention),
        extent.size ? format_string(", %s, aligned to %" PRIu64, describe_size(extent.size),
                                    extent.alignment)
                    : "",
        describe_verdict(*mention, mentions));
  }
  const InputFileList offers = resolver_offers(resolver, symbol);
  FOR_EACH (member, &offers)
    if (!(*member)->is_loaded)
      say("candidate", "%s was not extracted: %s", shown_name(*member),
          symbol->is_wanted ? "the symbol was not undefined when its archive was searched"
          : mentions.count  ? "nothing refers to the symbol strongly"
                            : "nothing refers to the symbol");
}

static void explain_users(const Resolver *resolver, const Symbol *symbol, MentionList mentions) {
  FOR_EACH (requirement, &resolver->requirements)
    if (requirement->symbol == symbol)
      say("required", "by %s", requirement->reason);
  size_t count = 0;
  FOR_EACH (mention, &mentions) {
    const FileSymbol *entry = mentioned(*mention);
    if (!is_definition(*mention) && count++ < MAX_USERS_SHOWN)
      say("used", "by %s%s%s", shown_name(mention->file),
          entry->use == USE_WEAK_UNDEFINED ? ", weakly" : "",
          entry->is_redirected ? ", through --wrap" : "");
  }
  if (count > MAX_USERS_SHOWN)
    say("used", "by %zu more; --cref lists them", count - MAX_USERS_SHOWN);
}

// A member is extracted by one that was loaded before it, so the chain ends.
static void explain_extraction(const Resolver *resolver, const InputFile *file) {
  if (file->member && !file->extracted_for)
    say("extracted", "%s by --whole-archive", shown_name(file));
  for (; file && file->extracted_for; file = file->extracted_by)
    say("extracted", "%s because %s", shown_name(file), describe_extraction(resolver, file));
}

static void explain_lto(const Explainer *explainer, Mention winner, Home home) {
  const char *reason = ir_preserved_because(winner.file, winner.index);
  if (reason)
    say("LTO", "did not internalise it: %s", reason);
  else if (ir_was_unreachable(winner.file, winner.index))
    say("LTO", "removed it: nothing that is kept refers to it");
  else if (home.file && !home.section)
    say("LTO", "internalised it, then removed it: %s", describe_removal(home));
  else if (home.file || explainer->link->options->lto.emit > EMIT_MERGED_IR)
    say("LTO", "internalised it: nothing outside the bitcode can see it");
}

static void explain_gcc_lto(const Explainer *explainer, Mention winner) {
  const Symbol *symbol = mentioned(winner)->symbol;
  const char *reason = winner.file->gcc_ir->preserve_reasons[winner.index];
  if (reason || symbol->is_exported)
    say("LTO", "GCC kept it global: %s", reason ? reason : "it is exported");
  else if (explainer->reached > STAGE_RESOLVED)
    say("LTO", "GCC was free to internalize or remove it: nothing outside GCC's IR refers to it");
}

static void explain_address(const InputSection *section, const Label *label) {
  const uint64_t address = elf_offset_address(section, label->offset);
  const OutputSection *output = section->output;
  const bool is_moved = output->load_address != output->address && output->type != SHT_NOBITS;
  say("address", "0x%" PRIx64 "%s, %s", address,
      is_moved ? format_string(", loaded at 0x%" PRIx64,
                               address - output->address + output->load_address)
               : "",
      describe_size(label->size));
}

static void explain_home(const Explainer *explainer, Home home) {
  const ElfLink *link = explainer->link;
  const InputSection *section = home.section;
  const StringList chain = liveness_chain(link, home);
  FOR_EACH (line, &chain)
    say(line != chain.items ? "" : section ? "alive" : "was alive", "%s", *line);
  if (!section)
    return;
  if (!section->is_live)
    say(folded_twin(section) ? "folded" : "removed", "%s", describe_absence(link, section));
  section = section->is_live ? section : folded_twin(section);
  if (!section)
    return;

  const char *place = layout_rule_place(link->layout, section);
  say("placed", "%s%s%s %s", section->name, section->output ? " in " : "",
      section->output ? section->output->name : "",
      place ? format_string("by %s at %s", layout_rule_text(link->layout, section), place)
            : "as an orphan: no rule of the script matches it");
  if (explainer->reached == STAGE_PLACED && section->output)
    explain_address(section, home.label);
}

// After LTO an internalised symbol is a local one of the same name and file.
static Home claim_home(const Explainer *explainer, const Symbol *symbol, const InputFile *winner) {
  const HomeList *homes = map_find_string(&explainer->homes, symbol->name);
  for (size_t i = 0; homes && i < homes->count; i++) {
    const Home home = homes->items[i];
    const bool is_from_gcc = winner && winner->kind == FILE_GCC_IR && symbol->is_removed_by_lto;
    if (home.file && (home.file == winner || (is_from_gcc && home.file->is_gcc_lto_output) ||
                      (home.label && home.label->global == symbol))) {
      homes->items[i].file = nullptr;
      return home;
    }
  }
  return (Home){};
}

static void explain_assignments(const Explainer *explainer, const Symbol *symbol) {
  const StatementPointers *statements = map_find_string(&explainer->assignments, symbol->name);
  for (size_t i = 0; statements && i < statements->count; i++) {
    const LayoutStatement *statement = statements->items[i];
    if (statement->is_unused)
      say("candidate", "%s at %s has no effect: %s", statement->text, statement->place,
          symbol->state == SYMBOL_UNDEFINED && !symbol->is_removed_by_lto
              ? "nothing refers to the symbol"
              : "the symbol is defined already");
    else
      say("assigned", "by %s at %s", statement->text, statement->place);
  }
  if (!statements && symbol->state == SYMBOL_ASSIGNED)
    say("assigned", "by %s",
        explainer->reached == STAGE_PLACED ? "the linker" : "a script, --defsym or the linker");
}

static void explain_symbol(Explainer *explainer, const Symbol *symbol) {
  const Resolver *resolver = explainer->link->resolver;
  const MentionList mentions = mentions_of(resolver, symbol);
  vector_push(&explainer->explained, symbol->name);
  const Mention winner = winning_mention(mentions);
  print_heading(symbol->name);
  explain_candidates(resolver, symbol, mentions);
  explain_assignments(explainer, symbol);
  explain_users(resolver, symbol, mentions);
  if (winner.file)
    explain_extraction(resolver, winner.file);

  const Home home = claim_home(explainer, symbol, winner.file);
  if (winner.file && winner.file->kind == FILE_BITCODE)
    explain_lto(explainer, winner, home);
  if (winner.file && winner.file->kind == FILE_GCC_IR)
    explain_gcc_lto(explainer, winner);
  if (symbol->is_exported)
    say("exported", "to other modules%s", symbol->is_preemptible ? ", which may replace it" : "");
  const bool has_value = is_defined_here(symbol) && !symbol->is_removed_by_lto &&
                         (!symbol->section || symbol->section->output);
  if (home.file)
    explain_home(explainer, home);
  else if (symbol->state == SYMBOL_SHARED)
    say("address", "is found by the loader");
  else if (has_value && explainer->reached == STAGE_PLACED)
    say("address", "0x%" PRIx64, elf_symbol_address(symbol));
  else if (!winner.file && symbol->state == SYMBOL_UNDEFINED && mentions.count)
    say("undefined", "%s",
        symbol->is_preemptible ? "it is left to the loader"
        : symbol->is_wanted    ? "no file in the link defines it"
                               : "every reference is weak, so its address is 0");
}

static void explain_static(const Explainer *explainer, Home home) {
  print_heading(home.name);
  const SourceLine source =
      home.section ? definition_line(home.section->file, home.name) : (SourceLine){};
  if (home.original)
    say("LTO", "made it from %s in %s", display_name(home.original), shown_name(home.file));
  else
    say("candidate", "%s (static) meets no other definition",
        home.section ? describe_file_line(home.file, source)
                     : describe_definition(home.file, home.name));
  explain_extraction(explainer->link->resolver, home.file);
  if (!home.section)
    say("LTO", "removed it: %s", describe_removal(home));
  explain_home(explainer, home);
}

// The table also holds every name of every library, those of comdats, and those that LTO made up.
typedef enum { PRESENCE_NONE, PRESENCE_OFFERED, PRESENCE_IN_PROGRAM } Presence;

static Presence presence_of(const Explainer *explainer, const Symbol *symbol) {
  if (symbol->is_file_local)
    return PRESENCE_NONE;
  const MentionList mentions = mentions_of(explainer->link->resolver, symbol);
  bool is_in_program = symbol->is_referenced || symbol->state == SYMBOL_ASSIGNED;
  FOR_EACH (mention, &mentions)
    is_in_program |= mention->file->kind != FILE_SHARED;
  if (is_in_program)
    return PRESENCE_IN_PROGRAM;
  return mentions.count || symbol->first_offer ||
                 map_find_string(&explainer->assignments, symbol->name)
             ? PRESENCE_OFFERED
             : PRESENCE_NONE;
}

static bool has_explained(const Explainer *explainer, StringList patterns) {
  FOR_EACH (name, &explainer->explained)
    if (name_matches(*name, patterns))
      return true;
  return false;
}

// A glob would match much of the C library, so what is only on offer is a last resort.
static void explain_leftovers(Explainer *explainer, const char **pattern, SymbolList symbols) {
  const StringList only = {.items = pattern, .count = 1};
  const bool is_matched = has_explained(explainer, only);
  FOR_EACH (symbol, &symbols)
    if ((is_matched ? strings_equal((*symbol)->name, *pattern)
                    : name_matches((*symbol)->name, only)) &&
        presence_of(explainer, *symbol) == PRESENCE_OFFERED)
      explain_symbol(explainer, *symbol);
  if (!has_explained(explainer, only))
    printf("%s: no input has a %s\n", *pattern,
           explainer->reached >= STAGE_COLLECTED
               ? "symbol that matches"
               : "global symbol that matches, and the link ended before statics were known");
}

// The name of a PROVIDE that has no effect may be in no table but the script's text.
static const Symbol *provided_symbol(const Explainer *explainer, const LayoutStatement *provide) {
  const char *name = provide->text + strcspn(provide->text, "(");
  name += strspn(name, "( \"");
  return symbol_table_intern(explainer->link->resolver->table,
                             copy_string(name, strcspn(name, "\" =")));
}

static void index_assignments(Explainer *explainer) {
  const LayoutStatementList statements = script_statements(explainer->link);
  FOR_EACH (statement, &statements) {
    const Symbol *symbol =
        statement->is_unused ? provided_symbol(explainer, statement) : statement->symbol;
    if (statement->kind != LAYOUT_ASSIGNMENT || !symbol)
      continue;
    void **slot = map_string_slot(&explainer->assignments, symbol->name);
    *slot = *slot ? *slot : NEW(StatementPointers);
    vector_push((StatementPointers *)*slot, statement);
  }
}

void print_explanations(const ElfLink *link, ReportStage reached) {
  const StringList patterns = link->options->report.explain;
  Explainer explainer = {.link = link, .reached = reached};
  if (reached == STAGE_PLACED)
    index_assignments(&explainer);
  const HomeList homes = reached >= STAGE_COLLECTED ? homes_matching(link, patterns) : (HomeList){};
  FOR_EACH (home, &homes) {
    void **slot = map_string_slot(&explainer.homes, home->name);
    *slot = *slot ? *slot : NEW(HomeList);
    vector_push((HomeList *)*slot, *home);
  }

  const SymbolList symbols = symbols_matching(link->resolver, patterns);
  FOR_EACH (symbol, &symbols)
    if (presence_of(&explainer, *symbol) == PRESENCE_IN_PROGRAM)
      explain_symbol(&explainer, *symbol);
  FOR_EACH (home, &homes) {
    HomeList *unclaimed = map_find_string(&explainer.homes, home->name);
    FOR_EACH (other, unclaimed)
      if (other->file)
        explain_static(&explainer, *other);
    unclaimed->count = 0;
    vector_push(&explainer.explained, home->name);
  }
  FOR_EACH (pattern, &patterns)
    explain_leftovers(&explainer, pattern, symbols);
}
