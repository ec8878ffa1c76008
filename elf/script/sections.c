// Parses the SECTIONS command: output section descriptions and overlays.
#include "parser.h"

#include <ctype.h>
#include <elf.h>

static const NamedConstant DATA_COMMANDS[] = {
    {"BYTE", 1}, {"SHORT", 2}, {"LONG", 4}, {"QUAD", 8}, {"SQUAD", 8},
};

static const NamedConstant SECTION_TYPES[] = {
    {"SHT_PROGBITS", SHT_PROGBITS},
    {"SHT_STRTAB", SHT_STRTAB},
    {"SHT_NOTE", SHT_NOTE},
    {"SHT_NOBITS", SHT_NOBITS},
    {"SHT_INIT_ARRAY", SHT_INIT_ARRAY},
    {"SHT_FINI_ARRAY", SHT_FINI_ARRAY},
    {"SHT_PREINIT_ARRAY", SHT_PREINIT_ARRAY},
};

Statement *add_statement(const Parser *parser, StatementList *list, StatementKind kind,
                         Location start) {
  Statement *statement = NEW(Statement);
  statement->kind = kind;
  statement->location = start;
  statement->length = (uint32_t)(parser->lexer.token_end - start.at);
  *(list->last ? &list->last->next : &list->first) = statement;
  list->last = statement;
  return statement;
}

static Statement *add_data(const Parser *parser, OutputDescription *output, Location start) {
  output->has_data = true;
  return add_statement(parser, &output->body, STATEMENT_DATA, start);
}

// The string of an ASCIZ command, with \n, \r, \t and octal escapes decoded.
static void parse_string_data(Parser *parser, OutputDescription *output, Location start) {
  const Word word = expect_word(&parser->lexer, NAME_FILE, "a string");
  const char *text = word_text(word);
  char *bytes = NEW_ARRAY(char, word.length + 1);
  uint32_t size = 0;
  while (*text) {
    int byte = (unsigned char)*text++;
    const char *named = byte == '\\' && *text ? strchr("n\nr\rt\t", *text) : nullptr;
    if (named && isalpha((unsigned char)*text)) {
      byte = (unsigned char)named[1];
      text++;
    } else if (byte == '\\' && *text >= '0' && *text <= '7') {
      byte = 0;
      for (int digits = 0; digits < 3 && *text >= '0' && *text <= '7'; digits++)
        byte = byte * 8 + (*text++ - '0');
    }
    bytes[size++] = (char)byte;
  }
  Statement *statement = add_data(parser, output, start);
  statement->data_string = bytes;
  statement->data_size = size + 1;
}

static void parse_output_item(Parser *parser, void *context) {
  OutputDescription *output = context;
  Lexer *lexer = &parser->lexer;
  const Location start = lexer_location(lexer);
  if (is_at_folder_pattern(lexer)) {
    parse_input_rule(parser, output);
    return;
  }
  if (parse_assignment(parser, &output->body))
    return;
  for (size_t i = 0; i < COUNT_OF(DATA_COMMANDS); i++) {
    if (accept_call(lexer, DATA_COMMANDS[i].name)) {
      const Expression *value = parse_last_argument(parser);
      Statement *statement = add_data(parser, output, start);
      statement->expression = value;
      statement->data_size = (uint32_t)DATA_COMMANDS[i].value;
      return;
    }
  }
  if (accept_call(lexer, "FILL")) {
    const FillValue fill = parse_fill(parser);
    expect_mark(lexer, ')');
    add_statement(parser, &output->body, STATEMENT_FILL, start)->fill = fill;
  } else if (accept_keyword(lexer, "ASCIZ")) {
    parse_string_data(parser, output, start);
  } else if (accept_keyword(lexer, "CREATE_OBJECT_SYMBOLS") ||
             accept_keyword(lexer, "LINKER_VERSION")) {
    // The first has a meaning only for a.out, the second only with an option of GNU ld.
  } else if (accept_call(lexer, "ALIGN")) {
    fail_at(start, "ALIGN only computes a value; to align here, write '. = ALIGN(...);'");
  } else {
    parse_input_rule(parser, output);
  }
}

static void parse_section_type(Parser *parser, OutputDescription *output) {
  Lexer *lexer = &parser->lexer;
  expect_mark(lexer, '(');
  output->is_noload = accept_keyword(lexer, "NOLOAD");
  output->is_unallocated = accept_keyword(lexer, "DSECT") || accept_keyword(lexer, "COPY") ||
                           accept_keyword(lexer, "INFO") || accept_keyword(lexer, "OVERLAY");
  output->is_read_only = accept_keyword(lexer, "READONLY");
  const bool is_nested = output->is_read_only && accept_mark(lexer, '(');
  if (accept_keyword(lexer, "TYPE")) {
    expect_mark(lexer, '=');
    output->type = parse_constant_or_expression(parser, SECTION_TYPES, COUNT_OF(SECTION_TYPES));
  }
  if (is_nested)
    expect_mark(lexer, ')');
  expect_mark(lexer, ')');
}

// What stands between the colon and the opening brace.
static void parse_attributes(Parser *parser, OutputDescription *output) {
  Lexer *lexer = &parser->lexer;
  while (*lexer->at != '{') {
    if (accept_call(lexer, "AT"))
      output->load_address = parse_last_argument(parser);
    else if (accept_call(lexer, "ALIGN"))
      output->alignment = parse_last_argument(parser);
    else if (accept_call(lexer, "SUBALIGN"))
      output->subalignment = parse_last_argument(parser);
    else if (accept_keyword(lexer, "ALIGN_WITH_INPUT"))
      output->aligns_with_input = true;
    else if (accept_keyword(lexer, "ONLY_IF_RO"))
      output->constraint = CONSTRAINT_READ_ONLY;
    else if (accept_keyword(lexer, "ONLY_IF_RW"))
      output->constraint = CONSTRAINT_WRITABLE;
    else if (is_at_section_type(lexer))
      fail_at(lexer_location(lexer), "the section's type belongs before the colon");
    else
      fail_expecting(lexer, "'{'");
  }
  if (output->aligns_with_input && output->alignment)
    fail_at(output->alignment->location, "ALIGN and ALIGN_WITH_INPUT cannot be used together");
}

static OutputPlacement parse_placement(Parser *parser, const Expression *load_address) {
  Lexer *lexer = &parser->lexer;
  OutputPlacement placement = {};
  for (;;) {
    Lexer ahead = *lexer;
    if (accept_mark(lexer, '>')) {
      placement.region = expect_name_use(lexer, "a memory region");
    } else if (accept_keyword(&ahead, "AT") && accept_mark(&ahead, '>')) {
      *lexer = ahead;
      placement.load_region = expect_name_use(lexer, "a memory region");
    } else if (accept_mark(lexer, ':')) {
      vector_push(&placement.headers, expect_name_use(lexer, "a program header's name"));
    } else if (accept_mark(lexer, '=')) {
      placement.fill = parse_fill(parser);
    } else {
      break;
    }
  }
  accept_mark(lexer, ',');
  if (load_address && placement.load_region.name)
    fail_at(placement.load_region.location, "a section cannot have both AT(...) and AT>");
  return placement;
}

static OutputDescription *add_output(Parser *parser, NameUse name) {
  Script *script = parser->script;
  OutputDescription *output = NEW(OutputDescription);
  output->name = name.name;
  output->location = name.location;
  output->is_discard = strings_equal(name.name, "/DISCARD/");
  output->index = (uint32_t)script->outputs.count;
  vector_push(&script->outputs, output);
  add_statement(parser, &script->statements, STATEMENT_OUTPUT, name.location)->output = output;
  return output;
}

static void parse_output_section(Parser *parser) {
  Lexer *lexer = &parser->lexer;
  OutputDescription *output =
      add_output(parser, expect_name_use(lexer, "an output section, an assignment or '}'"));
  if (*lexer->at != ':' && *lexer->at != '{' && !is_at_section_type(lexer))
    output->address = parse_expression(parser);
  if (is_at_section_type(lexer))
    parse_section_type(parser, output);
  if (!accept_mark(lexer, ':'))
    fail_expecting(lexer, format_string("':' after the output section %s", output->name));
  parse_attributes(parser, output);
  parse_block(parser, parse_output_item, output);
  output->placement = parse_placement(parser, output->load_address);
}

// Provides __load_start_NAME and __load_stop_NAME, for the code that copies an overlay in.
static void provide_load_bounds(Parser *parser, NameUse section) {
  char *suffix = NEW_ARRAY(char, strlen(section.name) + 1);
  size_t length = 0;
  for (const char *character = section.name; *character; character++)
    if (isalnum((unsigned char)*character) || *character == '_')
      suffix[length++] = *character;
  const Expression *start = new_section_query(parser->script, OP_LOADADDR, section);
  const Expression *size = new_section_query(parser->script, OP_SIZEOF, section);
  add_provision(parser, format_string("__load_start_%s", suffix), start);
  add_provision(parser, format_string("__load_stop_%s", suffix),
                new_expression(OP_ADD, section.location, start, size));
}

// The sections of an overlay run at one address, and are loaded one after another.
static void parse_overlay(Parser *parser, Location start) {
  Lexer *lexer = &parser->lexer;
  Script *script = parser->script;
  const Expression *address = *lexer->at == ':' ? nullptr : parse_expression(parser);
  expect_mark(lexer, ':');
  const bool bans_references = accept_keyword(lexer, "NOCROSSREFS");
  OutputDescription shared = {};
  parse_attributes(parser, &shared);
  expect_mark(lexer, '{');

  const size_t first = script->outputs.count;
  while (!accept_mark(lexer, '}')) {
    const NameUse name = expect_name_use(lexer, "an overlay's section or '}'");
    OutputDescription *output = add_output(parser, name);
    parse_block(parser, parse_output_item, output);
    output->placement = parse_placement(parser, nullptr);
    provide_load_bounds(parser, name);
  }
  shared.placement = parse_placement(parser, shared.load_address);

  CrossReferenceBan ban = {.location = start};
  for (size_t i = first; i < script->outputs.count; i++) {
    OutputDescription *output = script->outputs.items[i];
    output->overlay = script->outputs.items[first];
    output->ends_overlay = i + 1 == script->outputs.count;
    output->address = i == first ? address : nullptr;
    output->load_address = i == first ? shared.load_address : nullptr;
    output->subalignment = shared.subalignment;
    OutputPlacement *placement = &output->placement;
    placement->region = shared.placement.region;
    placement->load_region = shared.placement.load_region;
    if (!placement->headers.count)
      placement->headers = shared.placement.headers;
    if (!placement->fill.bytes.size && !placement->fill.expression)
      placement->fill = shared.placement.fill;
    if (bans_references)
      vector_push(&ban.sections, output->name);
  }
  if (bans_references)
    vector_push(&script->bans, ban);
}

static void parse_sections_item(Parser *parser, void *) {
  Lexer *lexer = &parser->lexer;
  const Location start = lexer_location(lexer);
  if (parse_assignment(parser, &parser->script->statements))
    return;
  for (size_t i = 0; i < COUNT_OF(DATA_COMMANDS); i++)
    if (starts_with(lexer->at, DATA_COMMANDS[i].name) && accept_call(lexer, DATA_COMMANDS[i].name))
      fail_at(start, "%s belongs inside an output section", DATA_COMMANDS[i].name);
  if (accept_call(lexer, "ENTRY")) {
    parser->script->settings.entry = expect_name(lexer, NAME_SECTION, "a symbol");
    expect_mark(lexer, ')');
  } else if (accept_keyword(lexer, "OVERLAY")) {
    parse_overlay(parser, start);
  } else {
    parse_output_section(parser);
  }
}

void parse_sections(Parser *parser) { parse_block(parser, parse_sections_item, nullptr); }
