// Words the cases where two files disagree about a symbol, with the usual cause of each.
#include "message.h"
#include "places.h"
#include "tenon/report.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/map.h"

enum { MAX_DEFINITIONS_SHOWN = 4 };

static Mention side_of(const Clash *clash, int side) {
  return (Mention){clash->files[side], clash->indices[side]};
}

static bool is_function(Mention mention) {
  return mentioned(mention)->type == TYPE_FUNCTION || mentioned(mention)->type == TYPE_IFUNC;
}

static bool is_source_file(const char *path) {
  static const char *const suffixes[] = {".c", ".cc", ".cpp", ".cxx", ".s", ".S"};
  const char *suffix = strrchr(path, '.');
  for (size_t i = 0; suffix && i < COUNT_OF(suffixes); i++)
    if (strings_equal(suffix, suffixes[i]))
      return true;
  return false;
}

static void add_duplicate_cause(Message *message, Mention one, Mention other) {
  const Definition first = definition_of(one);
  const Definition second = definition_of(other);
  const bool has_lines = first.source.file && second.source.file;
  const bool is_one_line = has_lines && first.source.line == second.source.line &&
                           strings_equal(first.source.file, second.source.file);
  const bool is_cxx = starts_with(mentioned(one)->symbol->name, "_Z");
  const char *header_fix = !is_function(one) ? "declare it extern there, and define it in one file"
                           : is_cxx          ? "make it inline"
                                             : "make it static inline";
  if (first.file != second.file && strings_equal(first.file->name, second.file->name)) {
    message_add(message, "%s is in the link twice", shown_name(first.file));
    return;
  }
  if (is_one_line && is_source_file(first.source.file)) {
    message_add(message, "%s is compiled into both files: is it built twice, or #included?",
                first.source.file);
    return;
  }
  if (is_one_line)
    message_add(message, "both files include the definition in %s: %s", first.source.file,
                header_fix);
  else if (!has_lines && mentioned(one)->type != TYPE_NONE)
    message_add(message, "if a header defines it, %s", header_fix);
  else
    message_add(message, "rename or remove one, or make it static");
  if (!is_cxx && (first.is_zero || second.is_zero))
    message_add(message, "a C variable with no initializer is a definition under -fno-common, the "
                         "default since GCC 10 and Clang 11; older code may need -fcommon");
}

static void report_duplicate(const Resolver *resolver, const MentionList *definitions) {
  Message message = {};
  message_add(&message, "duplicate symbol: %s",
              display_name(mentioned(definitions->items[0])->symbol->name));
  if (!is_next_message_shown(false)) {
    message_report(&message);
    return;
  }
  const size_t shown = MIN(definitions->count, MAX_DEFINITIONS_SHOWN);
  for (size_t i = 0; i < shown; i++) {
    const Definition definition = definition_of(definitions->items[i]);
    message_add(&message, "defined in %s", describe_file_line(definition.file, definition.source));
    const char *extraction = describe_extraction(resolver, definition.file);
    if (extraction)
      message_add(&message, "  extracted because %s", extraction);
  }
  if (shown < definitions->count)
    message_add(&message, "and in %zu more", definitions->count - shown);
  add_duplicate_cause(&message, definitions->items[0], definitions->items[1]);
  message_report(&message);
}

static const char *describe_type(const Resolver *resolver, ClashKind kind, Mention mention) {
  if (kind == CLASH_SIGNATURE)
    return format_string("as %s", ir_signature(mention.file, mention.index));
  if (kind == CLASH_SIZE)
    return format_string(
        "with %s", describe_size(resolver_extent(resolver, mention.file, mention.index).size));
  return mentioned(mention)->type == TYPE_TLS ? "as a thread-local variable"
         : is_function(mention)               ? "as a function"
         : kind == CLASH_TLS                  ? "as an ordinary symbol"
                                              : "as a variable";
}

static void report_mismatch(const Resolver *resolver, const Clash *clash,
                            const MentionList *sides) {
  static const char *const headlines[] = {
      [CLASH_TLS] = "is thread-local in one file and not in another",
      [CLASH_FUNCTION_AND_VARIABLE] = "is a function in one file and a variable in another",
      [CLASH_SIZE] = "is declared and defined with different sizes",
      [CLASH_SIGNATURE] = "is declared and defined with different signatures"};
  Message message = {.is_warning = clash->kind != CLASH_TLS};
  message_add(&message, "%s%s %s",
              message.is_warning ? "" : "TLS mismatch: ", display_name(clash->symbol->name),
              headlines[clash->kind]);
  const size_t shown =
      is_next_message_shown(message.is_warning) ? MIN(sides->count, MAX_DEFINITIONS_SHOWN) : 0;
  for (size_t i = 0; i < shown; i++) {
    const Mention mention = sides->items[i];
    message_add(&message, "%s %s in %s", is_definition(mention) ? "defined" : "used",
                describe_type(resolver, clash->kind, mention), describe_mention(mention));
  }
  if (shown < sides->count)
    message_add(&message, "and in %zu more", sides->count - shown);
  message_add(&message, "declare it once, in a header that these files include");
  message_report(&message);
}

// The clashes of one kind over one symbol share a message.
void report_clashes(const ElfLink *link) {
  Resolver *resolver = link->resolver;
  Map sides_by_kind[CLASH_SIGNATURE + 1] = {};
  FOR_EACH (clash, &resolver->clashes) {
    void **slot = map_string_slot(&sides_by_kind[clash->kind], clash->symbol->name);
    if (!*slot) {
      *slot = NEW(MentionList);
      vector_push((MentionList *)*slot, side_of(clash, 0));
    }
    vector_push((MentionList *)*slot, side_of(clash, 1));
  }

  FOR_EACH (clash, &resolver->clashes) {
    MentionList *sides = map_find_string(&sides_by_kind[clash->kind], clash->symbol->name);
    if (sides->count && clash->kind == CLASH_DUPLICATE)
      report_duplicate(resolver, sides);
    else if (sides->count)
      report_mismatch(resolver, clash, sides);
    vector_free(sides);
  }
  resolver->clashes.count = 0;
}
