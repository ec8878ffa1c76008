// Parses the top level of a linker script: every command but SECTIONS and VERSION.
#include "parser.h"
#include "tenon/sections.h"

#include <ctype.h>
#include <elf.h>
#include <errno.h>

// The second limit stops files that each include the next one twice.
enum { DEEPEST_INCLUDE = 32, MOST_INCLUDES = 10000 };

static const NamedConstant HEADER_TYPES[] = {
    {"PT_NULL", PT_NULL},
    {"PT_LOAD", PT_LOAD},
    {"PT_DYNAMIC", PT_DYNAMIC},
    {"PT_INTERP", PT_INTERP},
    {"PT_NOTE", PT_NOTE},
    {"PT_SHLIB", PT_SHLIB},
    {"PT_PHDR", PT_PHDR},
    {"PT_TLS", PT_TLS},
    {"PT_GNU_EH_FRAME", PT_GNU_EH_FRAME},
    {"PT_GNU_STACK", PT_GNU_STACK},
    {"PT_GNU_RELRO", PT_GNU_RELRO},
    {"PT_GNU_PROPERTY", PT_GNU_PROPERTY},
    {"PT_GNU_SFRAME", SEGMENT_TYPE_GNU_SFRAME},
};

const char *find_script_file(const Script *script, const char *name) {
  if (file_exists(name))
    return name;
  const StringList *lists[] = {&script->options->library_paths,
                               &script->settings.search_directories};
  for (size_t i = 0; *name != '/' && i < COUNT_OF(lists); i++) {
    FOR_EACH (directory, lists[i]) {
      const char *path = format_string("%s/%s", expand_sysroot(script->options, *directory), name);
      if (file_exists(path))
        return path;
    }
  }
  return nullptr;
}

static Parser open_included_file(Parser *parser) {
  const Word word = expect_word(&parser->lexer, NAME_FILE, "a file name");
  const char *name = expand_sysroot(parser->script->options, word_text(word));
  const char *path = find_script_file(parser->script, name);
  if (!path)
    path = find_script_file(parser->script, path_beside(parser->lexer.path, name));
  if (!path)
    fail_at(word.location, "cannot find %s to include; name its folder with -L", name);
  const MappedFile *file = map_file(path);
  if (!file)
    fail_at(word.location, "cannot read %s: %s", path, strerror(errno));
  int depth = 0;
  for (const Parser *outer = parser; outer; outer = outer->includer, depth++)
    if (outer->file && outer->file->device == file->device && outer->file->inode == file->inode)
      fail_at(word.location, "%s includes itself", path);
  if (depth > DEEPEST_INCLUDE)
    fail_at(word.location, "INCLUDE is nested more than %d deep", DEEPEST_INCLUDE);
  if (++parser->script->include_count > MOST_INCLUDES)
    fail_at(word.location, "the scripts use INCLUDE more than %d times", MOST_INCLUDES);
  return (Parser){.lexer = lexer_start(path, decode_text(path, file->bytes)),
                  .script = parser->script,
                  .reading = parser->reading,
                  .includer = parser,
                  .file = file};
}

// Stops before `end`, which is '}' or the NUL that ends the file.
static void parse_items(Parser *parser, ItemParser *parse_item, void *context, char end) {
  Lexer *lexer = &parser->lexer;
  while (*lexer->at && *lexer->at != end) {
    if (accept_keyword(lexer, "INCLUDE")) {
      Parser included = open_included_file(parser);
      parse_items(&included, parse_item, context, '\0');
    } else if (!accept_mark(lexer, ';') && !accept_mark(lexer, ',')) {
      parse_item(parser, context);
    }
  }
}

void parse_block(Parser *parser, ItemParser *parse_item, void *context) {
  const Location opening = lexer_location(&parser->lexer);
  expect_mark(&parser->lexer, '{');
  parse_items(parser, parse_item, context, '}');
  if (!accept_mark(&parser->lexer, '}'))
    fail_at(opening, "this '{' has no closing '}'");
}

static unsigned trait_of_attribute(char letter) {
  switch (tolower((unsigned char)letter)) {
  case 'r':
    return TRAIT_READ_ONLY;
  case 'w':
    return TRAIT_DATA;
  case 'x':
    return TRAIT_CODE;
  case 'a':
    return TRAIT_ALLOCATED;
  case 'i':
  case 'l':
    return TRAIT_LOADED;
  default:
    return 0;
  }
}

static void parse_region_attributes(Lexer *lexer, RegionDescription *region) {
  const char *start = lexer->at;
  for (bool is_inverted = false; *lexer->at != ')'; lexer_advance(lexer, 1)) {
    const unsigned trait = trait_of_attribute(*lexer->at);
    if (*lexer->at == '!')
      is_inverted = !is_inverted;
    else if (!trait)
      fail_expecting(lexer, "one of the attributes r, w, x, a, i, l and !");
    *(is_inverted ? &region->refused_traits : &region->accepted_traits) |= trait;
  }
  region->attributes = copy_string(start, (size_t)(MAX(lexer->token_end, start) - start));
  expect_mark(lexer, ')');
}

// "ORIGIN = 0", where a short form or the first letter may stand for the keyword.
static const Expression *parse_region_value(Parser *parser, const char *keyword,
                                            const char *short_form) {
  Lexer ahead = parser->lexer;
  const Word word = accept_word(&ahead, NAME_SYMBOL);
  if (!word_is_in_any_case(word, keyword) && !word_is_in_any_case(word, short_form) &&
      !word_is_in_any_case(word, (const char[]){*keyword, '\0'}))
    fail_expecting(&parser->lexer, keyword);
  parser->lexer = ahead;
  expect_mark(&parser->lexer, '=');
  return parse_expression(parser);
}

static void parse_region(Parser *parser, void *) {
  Lexer *lexer = &parser->lexer;
  Script *script = parser->script;
  const NameUse name = expect_name_use(lexer, "a memory region or '}'");
  RegionDescription *region = NEW(RegionDescription);
  region->name = name.name;
  region->attributes = "";
  if (accept_mark(lexer, '('))
    parse_region_attributes(lexer, region);
  expect_mark(lexer, ':');
  region->origin = parse_region_value(parser, "ORIGIN", "org");
  accept_mark(lexer, ',');
  region->length = parse_region_value(parser, "LENGTH", "len");

  void **slot = map_string_slot(&script->regions_by_name, name.name);
  if (*slot) {
    warn_at(name.location, "memory region %s is declared again; this declaration counts",
            name.name);
    region->index = ((const RegionDescription *)*slot)->index;
    script->regions.items[region->index] = region;
  } else {
    region->index = (uint32_t)script->regions.count;
    vector_push(&script->regions, region);
  }
  *slot = region;
}

static void parse_header(Parser *parser, void *) {
  Lexer *lexer = &parser->lexer;
  const NameUse name = expect_name_use(lexer, "a program header's name or '}'");
  HeaderDescription header = {.name = name.name, .location = name.location};
  header.type = parse_constant_or_expression(parser, HEADER_TYPES, COUNT_OF(HEADER_TYPES));
  if (header.type->operation == OP_SYMBOL)
    fail_at(header.type->location, "unknown program header type %s; give its number",
            header.type->symbol->name);
  while (!accept_mark(lexer, ';') && *lexer->at != '}') {
    if (accept_keyword(lexer, "FILEHDR"))
      header.has_file_header = true;
    else if (accept_keyword(lexer, "PHDRS"))
      header.has_program_headers = true;
    else if (accept_call(lexer, "AT"))
      header.load_address = parse_last_argument(parser);
    else if (accept_call(lexer, "FLAGS"))
      header.flags = parse_last_argument(parser);
    else
      fail_expecting(lexer, "FILEHDR, PHDRS, AT, FLAGS or ';'");
  }
  const bool is_load = header.type->number == PT_LOAD;
  const bool has_headers = header.has_file_header || header.has_program_headers;
  if (is_load && has_headers && parser->script->has_plain_load)
    fail_at(name.location, "the headers come first in the file, so FILEHDR and PHDRS belong on the "
                           "first PT_LOAD");
  parser->script->has_plain_load |= is_load && !has_headers;
  vector_push(&parser->script->headers, header);
}

static void parse_memory(Parser *parser) { parse_block(parser, parse_region, nullptr); }
static void parse_headers(Parser *parser) { parse_block(parser, parse_header, nullptr); }

// The commands below start after "(" and stop before ")".

static void parse_files(Parser *parser, bool as_needed) {
  Lexer *lexer = &parser->lexer;
  while (accept_mark(lexer, ','), *lexer->at != ')') {
    if (!as_needed && accept_call(lexer, "AS_NEEDED")) {
      parse_files(parser, true);
      expect_mark(lexer, ')');
      continue;
    }
    const Word word = expect_word(lexer, NAME_FILE, "a file name or ')'");
    const char *name = word_text(word);
    const bool is_library = !word.is_quoted && starts_with(name, "-l");
    const InputItem item = {is_library ? INPUT_LIBRARY : INPUT_FILE,
                            is_library ? name + 2 : name,
                            {.as_needed = as_needed, .is_binary = parser->reading->reads_binary}};
    vector_push(&parser->reading->inputs, item);
  }
}

static void parse_input(Parser *parser) { parse_files(parser, false); }

static void parse_group(Parser *parser) {
  vector_push(&parser->reading->inputs, (InputItem){.kind = INPUT_GROUP_START});
  parse_files(parser, false);
  vector_push(&parser->reading->inputs, (InputItem){.kind = INPUT_GROUP_END});
}

static void parse_entry(Parser *parser) {
  parser->script->settings.entry = expect_name(&parser->lexer, NAME_SECTION, "a symbol");
}

static void parse_extern(Parser *parser) {
  while (accept_mark(&parser->lexer, ','), *parser->lexer.at != ')')
    vector_push(&parser->script->externs, expect_name_use(&parser->lexer, "a symbol or ')'"));
}

static void parse_output_path(Parser *parser) {
  const char *path = expect_name(&parser->lexer, NAME_FILE, "a file name");
  if (!parser->script->settings.output_path)
    parser->script->settings.output_path = path;
}

static void parse_startup(Parser *parser) {
  const Word word = expect_word(&parser->lexer, NAME_FILE, "a file name");
  if (parser->script->settings.startup)
    fail_at(word.location, "there can be only one STARTUP file");
  parser->script->settings.startup = word_text(word);
}

static void parse_search_directory(Parser *parser) {
  Script *script = parser->script;
  const char *path = expect_name(&parser->lexer, NAME_FILE, "a folder");
  vector_push(&script->settings.search_directories, expand_sysroot(script->options, path));
}

static const char *check_format(Word word) {
  const char *name = word_text(word);
  if (strings_equal(name, "elf64-littleaarch64") || strings_equal(name, "elf64-aarch64"))
    return "elf64-littleaarch64";
  if (!strings_equal(name, "binary"))
    fail_at(word.location,
            "this script is for the format %s; Tenon supports only "
            "elf64-littleaarch64 and binary",
            name);
  return name;
}

// With three formats, the last is the little-endian one.
static void parse_output_format(Parser *parser) {
  Word word = expect_word(&parser->lexer, NAME_SECTION, "a format");
  while (accept_mark(&parser->lexer, ','))
    word = expect_word(&parser->lexer, NAME_SECTION, "a format");
  ScriptSettings *settings = &parser->script->settings;
  const char *format = parser->script->options->output_format ? nullptr : check_format(word);
  if (!settings->output_format)
    settings->output_format = format;
}

static void parse_target(Parser *parser) {
  const char *format = check_format(expect_word(&parser->lexer, NAME_SECTION, "a format"));
  parser->reading->reads_binary = strings_equal(format, "binary");
}

static void parse_architecture(Parser *parser) {
  const Word word = expect_word(&parser->lexer, NAME_FILE, "an architecture");
  const char *name = word_text(word);
  if (strcasecmp(name, "aarch64") != 0 && strcasecmp(name, "aarch64:armv8-r") != 0)
    fail_at(word.location, "this script is for the architecture %s; Tenon links only for aarch64",
            name);
}

static void parse_feature(Parser *parser) {
  const Word word = expect_word(&parser->lexer, NAME_SYMBOL, "a feature");
  if (!word_is_in_any_case((Word){.start = word.start, .length = word.length}, "SANE_EXPR"))
    fail_at(word.location, "unknown feature; the only one is SANE_EXPR");
  parser->script->has_sane_expressions = true;
}

static void parse_region_alias(Parser *parser) {
  RegionAlias alias = {.alias = expect_name_use(&parser->lexer, "a name for the region")};
  expect_mark(&parser->lexer, ',');
  alias.region = expect_name_use(&parser->lexer, "a memory region");
  vector_push(&parser->script->region_aliases, alias);
}

static void parse_ban(Parser *parser, bool protects_first_only) {
  Lexer *lexer = &parser->lexer;
  CrossReferenceBan ban = {.location = lexer_location(lexer),
                           .protects_first_only = protects_first_only};
  while (accept_mark(lexer, ','), *lexer->at != ')')
    vector_push(&ban.sections, expect_name(lexer, NAME_SECTION, "an output section or ')'"));
  vector_push(&parser->script->bans, ban);
}

static void parse_mutual_ban(Parser *parser) { parse_ban(parser, false); }
static void parse_one_way_ban(Parser *parser) { parse_ban(parser, true); }

// The commands below have no parentheses.

static void parse_insert(Parser *parser) {
  Lexer *lexer = &parser->lexer;
  const bool is_before = accept_keyword(lexer, "BEFORE");
  if (!is_before && !accept_keyword(lexer, "AFTER"))
    fail_expecting(lexer, "BEFORE or AFTER");
  const NameUse name = expect_name_use(lexer, "an output section");
  Statement *statement =
      add_statement(parser, &parser->script->statements, STATEMENT_INSERT, name.location);
  statement->insert_at = name.name;
  statement->inserts_before = is_before;
  parser->reading->has_insert = true;
}

static void force_common(Parser *parser) {
  parser->script->settings.force_common_allocation = true;
}

static void inhibit_common(Parser *parser) {
  if (!is_relocatable(parser->script->options))
    report_fatal("%s: INHIBIT_COMMON_ALLOCATION is supported only with -r; declare the variables "
                 "extern instead",
                 location_text(lexer_location(&parser->lexer)));
}

static void force_groups(Parser *parser) { parser->script->settings.force_group_allocation = true; }

static const struct {
  const char *name;
  void (*parse)(Parser *parser);
  bool has_parentheses;
} COMMANDS[] = {
    {"ENTRY", parse_entry, true},
    {"EXTERN", parse_extern, true},
    {"FORCE_COMMON_ALLOCATION", force_common, false},
    {"FORCE_GROUP_ALLOCATION", force_groups, false},
    {"GROUP", parse_group, true},
    {"INHIBIT_COMMON_ALLOCATION", inhibit_common, false},
    {"INPUT", parse_input, true},
    {"INSERT", parse_insert, false},
    {"LD_FEATURE", parse_feature, true},
    {"MEMORY", parse_memory, false},
    {"NOCROSSREFS", parse_mutual_ban, true},
    {"NOCROSSREFS_TO", parse_one_way_ban, true},
    {"OUTPUT", parse_output_path, true},
    {"OUTPUT_ARCH", parse_architecture, true},
    {"OUTPUT_FORMAT", parse_output_format, true},
    {"PHDRS", parse_headers, false},
    {"REGION_ALIAS", parse_region_alias, true},
    {"SEARCH_DIR", parse_search_directory, true},
    {"SECTIONS", parse_sections, false},
    {"STARTUP", parse_startup, true},
    {"TARGET", parse_target, true},
    {"VERSION", parse_version_command, false},
};

static void parse_command(Parser *parser, void *) {
  Lexer *lexer = &parser->lexer;
  if (parse_assignment(parser, &parser->script->statements))
    return;
  const Word word = expect_word(lexer, NAME_SYMBOL, "a linker script command");
  for (size_t i = 0; i < COUNT_OF(COMMANDS); i++) {
    if (!word_is_in_any_case(word, COMMANDS[i].name))
      continue;
    if (COMMANDS[i].has_parentheses)
      expect_mark(lexer, '(');
    COMMANDS[i].parse(parser);
    if (COMMANDS[i].has_parentheses)
      expect_mark(lexer, ')');
    return;
  }
  const char *name = copy_string(word.start, MIN(word.length, 60));
  for (size_t i = 0; i < COUNT_OF(COMMANDS); i++)
    if (edit_distance(name, COMMANDS[i].name, 2) <= 2)
      fail_at(word.location, "unknown command %s; did you mean %s?", name, COMMANDS[i].name);
  fail_at(word.location, "unknown linker script command %s%s", name,
          *lexer->at == ':' ? "; an output section belongs inside SECTIONS { ... }" : "");
}

void parse_script(Parser *parser) { parse_items(parser, parse_command, nullptr, '\0'); }
