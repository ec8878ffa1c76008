// Parses input section descriptions, such as KEEP(*crt0.o(SORT(.text.*))), and enters their
// patterns in the sets that matching.c searches.
#include "parser.h"

#include <elf.h>

typedef struct {
  const char *name;
  SortKey key;
} SortKeyword;

static const SortKeyword SORT_KEYWORDS[] = {
    {"SORT", SORT_NAME},
    {"SORT_BY_NAME", SORT_NAME},
    {"SORT_BY_ALIGNMENT", SORT_ALIGNMENT},
    {"SORT_BY_INIT_PRIORITY", SORT_PRIORITY},
    {"SORT_NONE", SORT_NEVER},
};

static const NamedConstant SECTION_FLAGS[] = {
    {"SHF_WRITE", SHF_WRITE},           {"SHF_ALLOC", SHF_ALLOC},
    {"SHF_EXECINSTR", SHF_EXECINSTR},   {"SHF_MERGE", SHF_MERGE},
    {"SHF_STRINGS", SHF_STRINGS},       {"SHF_INFO_LINK", SHF_INFO_LINK},
    {"SHF_LINK_ORDER", SHF_LINK_ORDER}, {"SHF_OS_NONCONFORMING", SHF_OS_NONCONFORMING},
    {"SHF_GROUP", SHF_GROUP},           {"SHF_TLS", SHF_TLS},
    {"SHF_GNU_RETAIN", SHF_GNU_RETAIN}, {"SHF_AARCH64_PURECODE", 0x20000000},
    {"SHF_EXCLUDE", SHF_EXCLUDE},
};

FilePattern *intern_file_pattern(Script *script, const char *text) {
  void **slot = map_string_slot(&script->file_patterns_by_text, text);
  if (*slot)
    return *slot;
  FilePattern *pattern = NEW(FilePattern);
  *slot = pattern;
  pattern->text = text;
  pattern->id = (uint32_t)script->file_patterns.count;
  vector_push(&script->file_patterns, pattern);
  const char *colon = strchr(text, ':');
  if (!colon) {
    pattern_set_add(&script->file_names, text, false, pattern);
    return pattern;
  }
  pattern->archive = copy_string(text, (size_t)(colon - text));
  pattern->member = colon + 1;
  // It is filed under the part that is likelier to tell files apart.
  if (*pattern->member && (!*pattern->archive || !strings_equal(pattern->member, "*")))
    pattern_set_add(&script->file_names, pattern->member, false, pattern);
  else
    pattern_set_add(&script->archive_names, pattern->archive, false, pattern);
  return pattern;
}

static FilePattern *use_file_pattern(const Parser *parser, Word word) {
  Script *script = parser->script;
  if (word_is(word, "*"))
    return script->file_patterns.items[0];
  FilePattern *pattern = intern_file_pattern(script, word_text(word));
  pattern->is_from_user |= parser->reading->is_from_user;
  return pattern;
}

static SortKey accept_sort(Lexer *lexer) {
  for (size_t i = 0; i < COUNT_OF(SORT_KEYWORDS); i++)
    if (accept_call(lexer, SORT_KEYWORDS[i].name))
      return SORT_KEYWORDS[i].key;
  return SORT_UNSET;
}

// Takes SORT keywords and REVERSE, which alone sorts by name. Returns how many ")" they need.
static size_t parse_sort_order(Lexer *lexer, SortOrder *order) {
  size_t depth = 0;
  for (size_t keys = 0;; depth++) {
    if (!order->is_reversed && accept_call(lexer, "REVERSE"))
      order->is_reversed = true;
    else if (keys == COUNT_OF(order->keys) || !(order->keys[keys++] = accept_sort(lexer)))
      break;
  }
  if (order->keys[1] == order->keys[0])
    order->keys[1] = SORT_UNSET;
  if (order->is_reversed && !order->keys[0])
    order->keys[0] = SORT_NAME;
  return depth;
}

// Adds the files of an EXCLUDE_FILE, if one is next, to the list.
static const Exclusion *parse_exclusions(Parser *parser, const Exclusion *list) {
  Lexer *lexer = &parser->lexer;
  if (!accept_call(lexer, "EXCLUDE_FILE"))
    return list;
  while (!accept_mark(lexer, ')')) {
    Exclusion *exclusion = NEW(Exclusion);
    exclusion->pattern =
        use_file_pattern(parser, expect_word(lexer, NAME_PATTERN, "a file pattern or ')'"));
    exclusion->next = list;
    list = exclusion;
    accept_mark(lexer, ',');
  }
  return list;
}

static void parse_section_flags(Lexer *lexer, InputRule *rule) {
  do {
    uint64_t *flags = accept_mark(lexer, '!') ? &rule->forbidden_flags : &rule->required_flags;
    size_t i = 0;
    while (i < COUNT_OF(SECTION_FLAGS) && !accept_keyword(lexer, SECTION_FLAGS[i].name))
      i++;
    if (i == COUNT_OF(SECTION_FLAGS))
      fail_expecting(lexer, "a section flag such as SHF_WRITE");
    *flags |= SECTION_FLAGS[i].value;
  } while (accept_mark(lexer, '&'));
  expect_mark(lexer, ')');
}

// --sort-section sorts whatever the script does not, and breaks the ties of what it does.
static void apply_sort_option(SectionPattern *pattern, SortSection option) {
  if (option == SORT_SECTION_NONE || strings_equal(pattern->text, ".init") ||
      strings_equal(pattern->text, ".fini"))
    return;
  const SortKey key = option == SORT_SECTION_NAME ? SORT_NAME : SORT_ALIGNMENT;
  if (pattern->order.keys[0] == SORT_UNSET)
    pattern->order.keys[0] = key;
  else if (pattern->order.keys[0] != SORT_NEVER && pattern->order.keys[0] != SORT_PRIORITY &&
           pattern->order.keys[1] == SORT_UNSET)
    pattern->order.keys[1] = key;
}

static SectionPattern *parse_section_pattern(Parser *parser) {
  Lexer *lexer = &parser->lexer;
  SectionPattern *pattern = NEW(SectionPattern);
  pattern->exclusions = parse_exclusions(parser, nullptr);
  size_t depth = parse_sort_order(lexer, &pattern->order);
  pattern->exclusions = parse_exclusions(parser, pattern->exclusions);
  const Word word = expect_word(lexer, NAME_SECTION_PATTERN, "a section pattern or ')'");
  if (*lexer->at == '(')
    fail_at(word.location,
            "expected a section pattern, SORT or EXCLUDE_FILE, but found '%s('; "
            "check the spelling, and the parentheses before it",
            word_text(word));
  pattern->text = word_text(word);
  for (; depth; depth--)
    expect_mark(lexer, ')');
  return pattern;
}

// Appends a rule like `model`, with the patterns.
static void add_rule(Parser *parser, OutputDescription *output, const InputRule *model,
                     SectionPattern *patterns, Location start) {
  Script *script = parser->script;
  InputRule *rule = NEW(InputRule);
  *rule = *model;
  rule->id = (uint32_t)script->rules.count;
  vector_push(&script->rules, rule);
  rule->patterns = patterns;
  uint32_t index = 0;
  for (SectionPattern *pattern = patterns; pattern; pattern = pattern->next) {
    pattern->rule = rule;
    pattern->index = index++;
    apply_sort_option(pattern, script->options->layout.sort_section);
    pattern_set_add(&rule->file->sections, pattern->text, false, pattern);
  }
  Statement *statement = add_statement(parser, &output->body, STATEMENT_INPUT, start);
  statement->rule = rule;
  rule->statement = statement;
}

static void add_rule_for_one_pattern(Parser *parser, OutputDescription *output,
                                     const InputRule *model, const char *text, Location start) {
  SectionPattern *pattern = NEW(SectionPattern);
  pattern->text = text;
  add_rule(parser, output, model, pattern, start);
}

// Whether "*(" or "file.o(" is next, where a section pattern was expected.
static bool is_at_nested_rule(const Lexer *lexer) {
  Lexer ahead = *lexer;
  const Word word = accept_word(&ahead, NAME_PATTERN);
  return word.start && *ahead.at == '(' && strpbrk(word_text(word), "*.");
}

static void parse_file_and_sections(Parser *parser, OutputDescription *output, InputRule model,
                                    Location start, bool may_nest);

// Reads patterns up to ")". "*(.bss *(COMMON))" is taken as "*(.bss) *(COMMON)".
static void parse_section_list(Parser *parser, OutputDescription *output, const InputRule *model,
                               Location start, bool may_nest) {
  Lexer *lexer = &parser->lexer;
  SectionPattern *first = parse_section_pattern(parser);
  SectionPattern **tail = &first->next;
  while (accept_mark(lexer, ','), !accept_mark(lexer, ')')) {
    if (may_nest && is_at_nested_rule(lexer)) {
      if (first)
        add_rule(parser, output, model, first, start);
      first = nullptr;
      tail = &first;
      parse_file_and_sections(parser, output, *model, lexer_location(lexer), false);
    } else {
      *tail = parse_section_pattern(parser);
      tail = &(*tail)->next;
    }
  }
  if (first)
    add_rule(parser, output, model, first, start);
}

static void parse_file_and_sections(Parser *parser, OutputDescription *output, InputRule model,
                                    Location start, bool may_nest) {
  Lexer *lexer = &parser->lexer;
  model.exclusions = parse_exclusions(parser, nullptr);
  SortOrder order = {};
  size_t depth = parse_sort_order(lexer, &order);
  if (order.keys[0] > SORT_NAME || order.keys[1])
    fail_at(start, "files can be sorted only by name; to sort sections, write *(SORT...(pattern))");
  if (order.keys[0] == SORT_NAME)
    model.file_order = order.is_reversed ? -1 : 1;
  model.exclusions = parse_exclusions(parser, model.exclusions);
  const Word file = expect_word(lexer, NAME_PATTERN, "an input section description or '}'");
  for (; depth; depth--)
    expect_mark(lexer, ')');
  if (word_is(file, "CONSTRUCTORS")) // it has a meaning only for a.out and ECOFF
    return;
  if (word_is(file, "[COMMON]")) {
    model.file = parser->script->file_patterns.items[0];
    add_rule_for_one_pattern(parser, output, &model, "COMMON", start);
    return;
  }
  model.file = use_file_pattern(parser, file);
  if (!model.file->archive && !has_wildcard(model.file->text))
    vector_push(&parser->reading->literal_files, (NameUse){model.file->text, file.location});
  if (*lexer->at == '{' || (*lexer->at == ':' && !model.file->archive))
    fail_at(file.location, "an output section cannot stand inside %s; is its '}' missing?",
            output->name);
  if (accept_mark(lexer, '('))
    parse_section_list(parser, output, &model, start, may_nest);
  else
    add_rule_for_one_pattern(parser, output, &model, "*", start);
}

void parse_input_rule(Parser *parser, OutputDescription *output) {
  Lexer *lexer = &parser->lexer;
  const Location start = lexer_location(lexer);
  InputRule model = {.output = output, .is_from_user = parser->reading->is_from_user};
  model.keeps = accept_call(lexer, "KEEP");
  if (accept_call(lexer, "INPUT_SECTION_FLAGS"))
    parse_section_flags(lexer, &model);
  parse_file_and_sections(parser, output, model, start, true);
  if (!model.keeps)
    return;
  expect_mark(lexer, ')');
  Statement *last = output->body.last;
  if (last && last->location.at == start.at)
    last->length = (uint32_t)(lexer->token_end - start.at);
}
