// White space, comments, names and numbers of linker scripts, and messages that point into them.
#include "lexer.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

enum { LONGEST_EXCERPT = 160 };

// Text pasted from a web page has these.
static const char NO_BREAK_SPACE[] = "\xc2\xa0";

const char *location_text(Location location) {
  return format_string("%s:%u", location.path, location.line);
}

static bool continues_character(char byte) { return ((unsigned char)byte & 0xc0) == 0x80; }

const char *message_at(Location location, const char *format, ...) {
  va_list values;
  va_start(values, format);
  const char *message = format_string_list(format, values);
  va_end(values);

  unsigned column = 1;
  for (const char *byte = location.at - location.column; byte < location.at; byte++)
    column += !continues_character(*byte);
  const char *start = location.at - MIN(location.column, LONGEST_EXCERPT / 2);
  while (start < location.at && continues_character(*start))
    start++;
  size_t length = MIN(strcspn(start, "\r\n"), LONGEST_EXCERPT);
  while (length && continues_character(start[length]))
    length--;
  char *excerpt = copy_string(start, length);
  for (char *byte = excerpt; *byte; byte++)
    if (iscntrl((unsigned char)*byte))
      *byte = ' ';
  int indent = 0;
  for (const char *byte = start; byte < location.at; byte++)
    indent += !continues_character(*byte);
  return format_string("%s:%u:%u: %s\n>>> %s\n>>> %*s^", location.path, location.line, column,
                       message, excerpt, indent, "");
}

const char *statement_text(const Statement *statement) {
  char *text = NEW_ARRAY(char, statement->length + 1);
  size_t length = 0;
  for (uint32_t i = 0; i < statement->length; i++) {
    const char byte = statement->location.at[i];
    if (!isspace((unsigned char)byte))
      text[length++] = byte;
    else if (length && text[length - 1] != ' ')
      text[length++] = ' ';
  }
  return text;
}

Location lexer_location(const Lexer *lexer) {
  return (Location){lexer->path, lexer->at, lexer->line, (uint32_t)(lexer->at - lexer->line_start)};
}

static void move_to(Lexer *lexer, const char *end) {
  for (; lexer->at < end; lexer->at++) {
    if (*lexer->at == '\n') {
      lexer->line++;
      lexer->line_start = lexer->at + 1;
    }
  }
}

// `text` follows a # that starts a line. After a space, only what prose would not say counts.
static bool is_preprocessor_directive(const char *text) {
  static const char *const CERTAIN[] = {"ifdef", "ifndef", "elif", "endif", "undef", "pragma"};
  const size_t spaces = strspn(text, " \t");
  const Word word = {.start = text + spaces,
                     .length = strspn(text + spaces, "abcdefghijklmnopqrstuvwxyz_")};
  const char *argument = word.start + word.length + strspn(word.start + word.length, " \t");
  for (size_t i = 0; i < COUNT_OF(CERTAIN); i++)
    if (word_is(word, CERTAIN[i]))
      return true;
  if (word_is(word, "include"))
    return !spaces || *argument == '"' || *argument == '<';
  if (word_is(word, "define") || word_is(word, "if"))
    return !spaces || strspn(argument, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") > 1 ||
           starts_with(argument, "defined");
  return !spaces && word_is(word, "else");
}

// Skips a # comment. One like `# 12 "kernel.lds.S"` says where the next line came from.
static void skip_hash_line(Lexer *lexer) {
  const char *text = lexer->at + 1;
  const bool starts_line = lexer->line_start + strspn(lexer->line_start, " \t") == lexer->at;
  if (starts_line && is_preprocessor_directive(text))
    fail_at(lexer_location(lexer), "a linker script cannot hold preprocessor directives; run it "
                                   "through the C preprocessor first (cpp -P)");
  lexer->at += strcspn(lexer->at, "\n");
  if (starts_with(text, "line"))
    text += strlen("line");
  if (!starts_line || text[0] != ' ' || !isdigit((unsigned char)text[1]))
    return;
  char *end = nullptr;
  const unsigned long line = strtoul(text, &end, 10);
  if (!starts_with(end, " \""))
    return;
  lexer->path = copy_string(end + 2, strcspn(end + 2, "\"\n"));
  lexer->line = (uint32_t)line - 1;
}

static void skip_space(Lexer *lexer) {
  for (;;) {
    const char *at = lexer->at;
    if (*at == ' ' || (*at >= '\t' && *at <= '\r')) {
      move_to(lexer, at + 1);
    } else if (at[0] == '/' && at[1] == '*') {
      const char *end = strstr(at + 2, "*/");
      if (!end)
        fail_at(lexer_location(lexer), "this comment has no closing */");
      move_to(lexer, end + 2);
    } else if (at[0] == '/' && at[1] == '/') {
      lexer->at += strcspn(at, "\n");
    } else if (*at == '#') {
      skip_hash_line(lexer);
    } else if (at[0] == NO_BREAK_SPACE[0] && at[1] == NO_BREAK_SPACE[1]) {
      lexer->at += 2;
    } else {
      return;
    }
  }
}

Lexer lexer_start(const char *path, const char *text) {
  Lexer lexer = {.at = text, .token_end = text, .path = path, .line_start = text, .line = 1};
  skip_space(&lexer);
  return lexer;
}

void lexer_advance(Lexer *lexer, size_t length) {
  lexer->at += length;
  lexer->token_end = lexer->at;
  skip_space(lexer);
}

static bool is_name_character(char character, NameKind kind) {
  if (isalnum((unsigned char)character))
    return true;
  switch (character) {
  case '_':
  case '.':
  case '$':
  case '\\':
    return true;
  case '-':
  case '[':
  case ']':
    return kind != NAME_SYMBOL;
  case '/':
  case '+':
  case '~':
  case '@':
    return kind != NAME_SYMBOL && kind != NAME_VERSIONED;
  case ':':
  case '=':
    return kind >= NAME_FILE && kind != NAME_VERSIONED;
  case '*':
  case '?':
  case '^':
  case '!':
    return kind >= NAME_PATTERN;
  default:
    return (unsigned char)character >= 0x80 && kind >= NAME_FILE;
  }
}

// After a section pattern, a slash and a star open a comment only if the comment closes before the
// end of the list. Otherwise they are part of the pattern, and match section names that have a
// slash.
static bool is_comment_in_list(const char *text) {
  enum { MAX_LOOKAHEAD = 4096 };
  int depth = 0;
  for (size_t i = 2; text[i] && i < MAX_LOOKAHEAD && depth >= 0; i++) {
    if (text[i] == '*' && text[i + 1] == '/')
      return true;
    depth += (text[i] == '(') - (text[i] == ')');
  }
  return depth >= 0;
}

static size_t name_length(const char *text, NameKind kind) {
  const char *end = text;
  for (;;) {
    if (kind == NAME_VERSIONED && end[0] == ':' && end[1] == ':')
      end += 2;
    else if (!is_name_character(*end, kind) ||
             (end[0] == NO_BREAK_SPACE[0] && end[1] == NO_BREAK_SPACE[1]))
      break;
    // In a file pattern, "/*" is a folder and a wildcard. "a+=1" assigns to a.
    else if (kind != NAME_PATTERN && end[0] == '/' && end[1] == '*' &&
             (kind != NAME_SECTION_PATTERN || is_comment_in_list(end)))
      break;
    else if (kind == NAME_SECTION && end[1] == '=' && strchr("+-/", *end))
      break;
    else
      end++;
  }
  return (size_t)(end - text);
}

void fail_expecting(const Lexer *lexer, const char *what) {
  const Location location = lexer_location(lexer);
  const unsigned char byte = (unsigned char)*lexer->at;
  if (!byte)
    fail_at(location, "expected %s, but the text ends here", what);
  if (byte >= 0x80)
    fail_at(location,
            "expected %s, but found a character outside ASCII; retype it, or put a name "
            "that has one in double quotes",
            what);
  if (iscntrl(byte))
    fail_at(location, "expected %s, but found the control character 0x%02x", what, byte);
  const size_t length = name_length(lexer->at, NAME_SYMBOL);
  fail_at(location, "expected %s, but found '%.*s'", what, length ? (int)MIN(length, 40) : 1,
          lexer->at);
}

bool accept_mark(Lexer *lexer, char mark) {
  if (*lexer->at != mark)
    return false;
  lexer_advance(lexer, 1);
  return true;
}

void expect_mark(Lexer *lexer, char mark) {
  if (!accept_mark(lexer, mark))
    fail_expecting(lexer, format_string("'%c'", mark));
}

bool accept_keyword(Lexer *lexer, const char *keyword) {
  if (*lexer->at != *keyword || !starts_with(lexer->at, keyword))
    return false;
  const size_t length = strlen(keyword);
  if (is_name_character(lexer->at[length], NAME_SYMBOL))
    return false;
  lexer_advance(lexer, length);
  return true;
}

bool accept_call(Lexer *lexer, const char *keyword) {
  if (toupper((unsigned char)*lexer->at) != *keyword)
    return false;
  const Word word = {.start = lexer->at, .length = name_length(lexer->at, NAME_SYMBOL)};
  if (!word_is_in_any_case(word, keyword))
    return false;
  Lexer ahead = *lexer;
  lexer_advance(&ahead, word.length);
  if (!accept_mark(&ahead, '('))
    return false;
  *lexer = ahead;
  return true;
}

bool is_at_folder_pattern(const Lexer *lexer) {
  return starts_with(lexer->at + name_length(lexer->at, NAME_SECTION), "/*");
}

Word accept_word(Lexer *lexer, NameKind kind) {
  Word word = {.location = lexer_location(lexer)};
  if (*lexer->at == '"') {
    const char *end = strchr(lexer->at + 1, '"');
    if (!end)
      fail_at(word.location, "this string has no closing quote");
    word.start = lexer->at + 1;
    word.length = (size_t)(end - word.start);
    word.is_quoted = true;
    move_to(lexer, end);
    lexer_advance(lexer, 1);
  } else if ((word.length = name_length(lexer->at, kind))) {
    word.start = lexer->at;
    lexer_advance(lexer, word.length);
  }
  return word;
}

Word expect_word(Lexer *lexer, NameKind kind, const char *what) {
  const Word word = accept_word(lexer, kind);
  if (!word.start)
    fail_expecting(lexer, what);
  return word;
}

const char *expect_name(Lexer *lexer, NameKind kind, const char *what) {
  return word_text(expect_word(lexer, kind, what));
}

NameUse expect_name_use(Lexer *lexer, const char *what) {
  const Word word = expect_word(lexer, NAME_SECTION, what);
  return (NameUse){word_text(word), word.location};
}

bool word_is(Word word, const char *keyword) {
  return word.start && !word.is_quoted && *word.start == *keyword &&
         strncmp(word.start, keyword, word.length) == 0 && !keyword[word.length];
}

bool word_is_in_any_case(Word word, const char *keyword) {
  return word.start && !word.is_quoted && (*word.start | 0x20) == (*keyword | 0x20) &&
         strncasecmp(word.start, keyword, word.length) == 0 && !keyword[word.length];
}

// The base that the last letter of a number such as 10h gives it, or 0.
static int base_of_suffix(char letter) {
  switch (tolower((unsigned char)letter)) {
  case 'h':
  case 'x':
    return 16;
  case 'd':
    return 10;
  case 'o':
    return 8;
  case 'b':
    return 2;
  default:
    return 0;
  }
}

// The power of two that a suffix such as K multiplies by, or -1.
static int shift_of_suffix(Word suffix) {
  static const struct {
    const char *text;
    int shift;
  } SUFFIXES[] = {{"K", 10},  {"M", 20},   {"G", 30},   {"KB", 10},  {"MB", 20},
                  {"GB", 30}, {"KiB", 10}, {"MiB", 20}, {"GiB", 30}, {"U", 0},
                  {"L", 0},   {"UL", 0},   {"LL", 0},   {"ULL", 0},  {"LU", 0}};
  for (size_t i = 0; suffix.length && i < COUNT_OF(SUFFIXES); i++)
    if (word_is_in_any_case(suffix, SUFFIXES[i].text))
      return SUFFIXES[i].shift;
  return suffix.length ? -1 : 0;
}

// $1F and FFh are numbers; $foo and each are symbols.
static bool starts_number(const char *text, size_t length) {
  if (isdigit((unsigned char)*text))
    return true;
  if (*text == '$') {
    const size_t digits = strspn(text + 1, "0123456789abcdefABCDEF");
    return digits &&
           shift_of_suffix((Word){.start = text + 1 + digits, .length = length - 1 - digits}) >= 0;
  }
  return length > 1 && strspn(text, "0123456789ABCDEF") == length - 1 && text[length - 1] == 'h';
}

// "4 M", unless that M begins the next region, section or assignment.
static void reject_detached_suffix(const Lexer *lexer) {
  Lexer ahead = *lexer;
  if (!*lexer->at || !strchr("KMG", *lexer->at) || lexer->token_end < lexer->line_start)
    return;
  if (shift_of_suffix(accept_word(&ahead, NAME_SYMBOL)) > 0 && !strchr(":(=", *ahead.at))
    fail_at(lexer_location(lexer), "a unit follows its number without a space, as in 4K");
}

bool accept_number(Lexer *lexer, Number *number) {
  const char *text = lexer->at;
  const size_t length = name_length(text, NAME_SYMBOL);
  if (!starts_number(text, length))
    return false;
  const char *digits = text + (*text == '$');
  const bool has_prefix = length > 2 && text[0] == '0' && tolower((unsigned char)text[1]) == 'x';
  char *end = nullptr;
  int shift = -1;
  const int base = has_prefix || *text == '$' ? 0 : base_of_suffix(text[length - 1]);
  if (base) {
    errno = 0;
    number->value = strtoull(digits, &end, base);
    shift = end == text + length - 1 ? 0 : -1;
  }
  if (shift < 0) {
    errno = 0;
    number->value = strtoull(digits, &end, *text == '$' ? 16 : 0);
    shift = shift_of_suffix((Word){.start = end, .length = (size_t)(text + length - end)});
  }
  if (shift < 0)
    fail_at(lexer_location(lexer), "'%.*s' is not a number; %s", (int)MIN(length, 40), text,
            isdigit((unsigned char)*end) ? "a leading 0 makes it octal"
                                         : "write one as 4096, 0x1000, 4K or 4M");
  number->overflows = errno == ERANGE || number->value > UINT64_MAX >> shift;
  number->value <<= shift;
  number->hex_digits =
      has_prefix && end == text + length ? copy_string(text + 2, length - 2) : nullptr;
  lexer_advance(lexer, length);
  reject_detached_suffix(lexer);
  return true;
}
