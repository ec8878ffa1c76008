// Reads a script's text piece by piece. What makes a token depends on the place: "a-b" is one file
// name but three tokens of an expression. So there is no token stream; the parser says what it
// wants.
#pragma once

#include "syntax.h"
#include "tenon/support/diagnostics.h"

// Between calls, `at` is at the start of a token or at the end. Copy a lexer to look ahead.
typedef struct {
  const char *at;
  const char *token_end; // of the last token taken
  const char *path, *line_start;
  uint32_t line;
} Lexer;

typedef enum {
  NAME_SYMBOL,  // in an expression
  NAME_SECTION, // also of a region or a header, and the target of an assignment
  NAME_FILE,
  NAME_PATTERN,         // of files
  NAME_SECTION_PATTERN, // likewise, but "/*" opens a comment
  NAME_VERSIONED,       // a pattern in a version script
} NameKind;

// A name in the text, without any quotes.
typedef struct {
  const char *start; // null if there was none
  size_t length;
  bool is_quoted;
  Location location;
} Word;

Lexer lexer_start(const char *path, const char *text);
Location lexer_location(const Lexer *lexer);
void lexer_advance(Lexer *lexer, size_t length);

// Fails with "expected WHAT", what stands there, and the likely cause.
[[noreturn]] void fail_expecting(const Lexer *lexer, const char *what);

bool accept_mark(Lexer *lexer, char mark);
void expect_mark(Lexer *lexer, char mark);
// Takes the keyword if it stands next, as a whole word.
bool accept_keyword(Lexer *lexer, const char *keyword);
// Takes the keyword, in either case, if an opening parenthesis follows; and takes that too.
bool accept_call(Lexer *lexer, const char *keyword);

// Whether a pattern such as "lib/*.o" is next, which elsewhere would open a comment.
bool is_at_folder_pattern(const Lexer *lexer);
Word accept_word(Lexer *lexer, NameKind kind);
Word expect_word(Lexer *lexer, NameKind kind, const char *what);
const char *expect_name(Lexer *lexer, NameKind kind, const char *what);
NameUse expect_name_use(Lexer *lexer, const char *what);

static inline const char *word_text(Word word) { return copy_string(word.start, word.length); }
// Keywords are never quoted.
bool word_is(Word word, const char *keyword);
bool word_is_in_any_case(Word word, const char *keyword);

typedef struct {
  uint64_t value;
  const char *hex_digits; // null unless it is 0x and digits alone
  bool overflows;
} Number;

bool accept_number(Lexer *lexer, Number *number);
