// Splits the command line into options and inputs, by GNU ld's rules. A long option takes one dash
// or two, and its value after "=" or as the next word. A letter takes its value joined or as the
// next word. So "-export-dynamic" could be "-e xport-dynamic": long names are tried first.
#include "options.h"

#include "option_table.h"
#include "response_files.h"
#include "tenon/support/map.h"

// One name of an option.
typedef struct {
  const Option *option;
  const char *text; // with its dashes; not NUL-terminated
  size_t length;
  bool is_negation;
} Spelling;

typedef struct {
  OptionParser *parser;
  Map spellings;                     // by name without dashes
  VECTOR(const Spelling *) families; // those that end in "*"
  WordList words;
  size_t next; // in `words`
} CommandLine;

static size_t count_dashes(const char *word) { return word[0] != '-' ? 0 : 1 + (word[1] == '-'); }

static void index_spellings(CommandLine *line, const Option *option, bool is_negation) {
  const char *list = is_negation ? option->negations : option->names;
  const char *text;
  for (size_t length; (length = next_spelling(&list, &text));) {
    Spelling *spelling = NEW(Spelling);
    *spelling = (Spelling){option, text, length, is_negation};
    const size_t dashes = count_dashes(text);
    if (text[length - 1] == '*')
      vector_push(&line->families, spelling);
    else
      *map_slot(&line->spellings, text + dashes, length - dashes) = spelling;
  }
}

// The option that `name` (without dashes) most likely meant, or null.
static const char *nearest_spelling(const CommandLine *line, const char *name) {
  const char *nearest = nullptr;
  size_t least = MIN(strlen(name) / 4, 3) + 1;
  for (size_t i = 0; i < line->spellings.capacity; i++) {
    const Spelling *spelling = line->spellings.entries[i].value;
    if (!spelling || spelling->option->action == refuse_option)
      continue;
    const char *text = copy_string(spelling->text, spelling->length);
    const size_t distance = edit_distance(name, text + count_dashes(text), least);
    if (distance < least || (nearest && distance == least && strcmp(text, nearest) < 0)) {
      nearest = text;
      least = distance;
    }
  }
  return nearest;
}

static const char *describe_unknown(const CommandLine *line, const char *word) {
  const char *name = word + count_dashes(word);
  const char *nearest = nearest_spelling(line, copy_string(name, strcspn(name, "=")));
  return nearest ? format_string("unknown option '%s'; did you mean '%s'?", word, nearest)
                 : format_string("unknown option '%s'", word);
}

static const char *take_word(CommandLine *line) {
  if (line->next == line->words.count)
    return nullptr;
  const Word *word = &line->words.items[line->next++];
  diagnostics_set_place(word->path, word->line);
  vector_push(&line->parser->options.arguments, word->text);
  return word->text;
}

static void apply(CommandLine *line, const Spelling *spelling, const char *name,
                  const char *value) {
  const Option *option = spelling->option;
  const char *wanted = spelling->is_negation ? nullptr : option->value;
  const bool is_required = wanted && wanted[0] != '[';
  if (is_required && !value && !starts_with(name, "-z "))
    value = take_word(line);
  if (is_required && !value)
    report_error("%s needs a value: %s", name, wanted);
  else if (!wanted && value && spelling->text[spelling->length - 1] != '*')
    report_error("%s takes no value, but was given '%s'", name, value);
  else
    option->action(line->parser, (OptionUse){option, name, value, spelling->is_negation});
}

// Handles "--name", "--name=value", "-name" and "-z name". Returns false if there is no such name.
static bool parse_long_option(CommandLine *line, const char *word) {
  const size_t dashes = count_dashes(word);
  const size_t length = strcspn(word, "=");
  const Spelling *spelling = map_find(&line->spellings, word + dashes, length - dashes);
  FOR_EACH (family, &line->families)
    if (!spelling && strncmp(word, (*family)->text, (*family)->length - 1) == 0)
      spelling = *family;
  if (spelling)
    apply(line, spelling, copy_string(word, length), word[length] ? word + length + 1 : nullptr);
  return spelling != nullptr;
}

static void parse_keyword(CommandLine *line, const char *keyword) {
  if (!keyword) {
    report_error("-z needs a value: KEYWORD");
    return;
  }
  const char *word = format_string("-z %s", keyword);
  if (!parse_long_option(line, word))
    vector_push(&line->parser->warnings, describe_unknown(line, word));
}

// Handles "-x", "-x value" and "-xvalue".
static bool parse_letter(CommandLine *line, const char *word) {
  const Spelling *spelling = map_find(&line->spellings, word + 1, 1);
  const char *value = word[2] ? word + 2 : nullptr;
  if (!spelling || (value && !spelling->option->value))
    return false;
  // "-export-dynamc" is a slip, not a strange entry point.
  if (value && strchr("efhu", word[1]) && strchr(value, '-') && nearest_spelling(line, word + 1))
    return false;
  apply(line, spelling, copy_string(word, 2), value);
  return true;
}

static void parse_word(CommandLine *line, const char *word) {
  OptionParser *parser = line->parser;
  if (word[0] == '@') {
    report_error("cannot open response file %s: no such file", word + 1);
  } else if (word[0] != '-' || !word[1]) {
    vector_push(&parser->options.inputs, (InputItem){INPUT_FILE, word, parser->state});
  } else if (word[1] == 'z') {
    parse_keyword(line, word[2] ? word + 2 : take_word(line));
  } else {
    // "-omagic" names the output "magic", and "-L=/lib" keeps its "=".
    const bool is_letter = word[1] != '-' && (word[1] == 'o' || !word[2] || word[2] == '=');
    if ((is_letter || !parse_long_option(line, word)) && !parse_letter(line, word))
      report_error("%s", describe_unknown(line, word));
  }
}

static void close_open_marks(OptionParser *parser) {
  if (parser->is_in_lib)
    report_error("--start-lib without --end-lib");
  if (parser->group_depth) {
    report_warning("--start-group without --end-group; the group runs to the last input");
    vector_push(&parser->options.inputs, (InputItem){INPUT_GROUP_END, nullptr, parser->state});
  }
}

static bool has_inputs(const Options *options) {
  FOR_EACH (input, &options->inputs)
    if (input->kind == INPUT_FILE || input->kind == INPUT_LIBRARY || input->kind == INPUT_SCRIPT)
      return true;
  return false;
}

Options *parse_options(int argc, char **argv) {
  OptionParser *parser = NEW(OptionParser);
  Options *options = &parser->options;
  set_default_options(parser);
  apply_diagnostic_options(parser);

  CommandLine line = {.parser = parser,
                      .words = expand_response_files(argv + 1, argc ? (size_t)argc - 1 : 0)};
  for (size_t i = 0; i < option_count; i++) {
    index_spellings(&line, &option_table[i], false);
    index_spellings(&line, &option_table[i], true);
  }
  for (const char *word; (word = take_word(&line));)
    parse_word(&line, word);
  diagnostics_set_place(nullptr, 0);

  apply_diagnostic_options(parser);
  FOR_EACH (warning, &parser->warnings)
    report_warning("%s", *warning);
  close_open_marks(parser);
  settle_options(parser);
  exit_on_errors();

  const bool shows_version =
      parser->wants_version || parser->wants_emulations || options->report.verbose;
  if (shows_version)
    print_version(parser->wants_emulations);
  options->is_probe = !has_inputs(options);
  if (options->is_probe && !shows_version)
    report_fatal("no input files\n>>> see ld.tenon --help");
  return options;
}
