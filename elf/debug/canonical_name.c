// gdb rewrites what the user types to the demangler's spelling, and then compares it with the
// index's names as text. GCC and Clang each spell template arguments in another way. This covers
// the differences that are common: integer types, cv-qualifiers, literal suffixes and spaces.
#include "debug/canonical_name.h"

#include <ctype.h>

enum { MAX_DEPTH = 64 }; // a deeper name counts as unparsable

typedef struct {
  ByteBuffer *output;
  const char *next;
  bool is_unparsable; // by gdb, which then uses the name as it is; a lambda's type is an example
} Canonicalizer;

static const char ANONYMOUS_NAMESPACE[] = "(anonymous namespace)";

static void append_text(const Canonicalizer *state, const char *text) {
  vector_append(state->output, (const uint8_t *)text, strlen(text));
}

static bool is_identifier_character(char character) {
  return isalnum((unsigned char)character) || character == '_' || character == '$' ||
         character & 0x80;
}

static void skip_spaces(Canonicalizer *state) {
  while (*state->next == ' ')
    state->next++;
}

static bool consume_keyword(Canonicalizer *state, const char *keyword) {
  if (*state->next != *keyword || !starts_with(state->next, keyword) ||
      is_identifier_character(state->next[strlen(keyword)]))
    return false;
  state->next += strlen(keyword);
  skip_spaces(state);
  return true;
}

// Returns false if the type is not one that may take several keywords.
static bool convert_integer_type(Canonicalizer *state) {
  enum { SIGNED, UNSIGNED, SHORT, LONG, INT, CHAR, DOUBLE, INT128, KEYWORD_COUNT };
  static const char *const keywords[] = {"signed", "unsigned", "short",  "long",
                                         "int",    "char",     "double", "__int128"};
  unsigned counts[KEYWORD_COUNT] = {};
  const char *start = state->next;
  for (unsigned i = 0; i < KEYWORD_COUNT;) {
    const bool is_found = consume_keyword(state, keywords[i]);
    counts[i] += is_found;
    i = is_found ? 0 : i + 1;
  }
  if (state->next == start)
    return false;
  append_text(state, counts[UNSIGNED]                 ? "unsigned "
                     : counts[SIGNED] && counts[CHAR] ? "signed "
                                                      : "");
  append_text(state, counts[LONG] > 1 || (counts[LONG] && counts[DOUBLE]) ? "long " : "");
  unsigned last = INT;
  for (unsigned i = SHORT; i < KEYWORD_COUNT; i++)
    last = counts[i] && i != INT ? i : last;
  append_text(state, keywords[last]);
  return true;
}

static void convert_type(Canonicalizer *state, unsigned depth);

// Converts from an opening bracket up to and including `closer`.
static void convert_list(Canonicalizer *state, char closer, unsigned depth) {
  vector_push(state->output, (uint8_t)*state->next++);
  while (*state->next && *state->next != closer) {
    const char *start = state->next;
    if (*start == ',') {
      append_text(state, ", ");
      state->next++;
    } else {
      convert_type(state, depth + 1);
    }
    if (state->next == start) // a bracket that closes nothing, in an expression
      vector_push(state->output, (uint8_t)*state->next++);
  }
  if (*state->next == '>' && state->output->items[state->output->count - 1] == '>')
    append_text(state, " ");
  if (*state->next)
    vector_push(state->output, (uint8_t)*state->next++);
}

// A qualified name with any template arguments, or a number.
static void convert_name(Canonicalizer *state, unsigned depth) {
  const bool is_number = isdigit((unsigned char)state->next[*state->next == '-']);
  for (;;) {
    const char character = *state->next;
    if (character == '<' && depth < MAX_DEPTH) {
      convert_list(state, '>', depth);
    } else if (character == '(' && starts_with(state->next, ANONYMOUS_NAMESPACE)) {
      append_text(state, ANONYMOUS_NAMESPACE);
      state->next += strlen(ANONYMOUS_NAMESPACE);
    } else if (is_identifier_character(character) || character == ':' || character == '-') {
      vector_push(state->output,
                  (uint8_t)(is_number ? tolower((unsigned char)character) : character));
      state->next++;
    } else {
      return;
    }
  }
}

static void copy_through(Canonicalizer *state, char last) {
  do
    vector_push(state->output, (uint8_t)*state->next++);
  while (*state->next && *state->next != last);
  if (*state->next)
    vector_push(state->output, (uint8_t)*state->next++);
}

// What follows a type's name: pointers, qualifiers, parameters and array bounds. Or a literal.
static void convert_declarator(Canonicalizer *state, unsigned depth) {
  for (skip_spaces(state); *state->next && !strchr(",>)", *state->next); skip_spaces(state)) {
    const ByteBuffer *output = state->output;
    const char character = *state->next;
    const char previous = output->count ? (char)output->items[output->count - 1] : '(';
    const bool is_word = is_identifier_character(character) || character == '-';
    const bool follows_type = !strchr("<( ]", previous) && (previous != ')' || character == '[');
    if (follows_type && (is_word || character == '(' || character == '['))
      append_text(state, " ");
    // gdb parses a pointer to a function, but not a function type.
    state->is_unparsable |= follows_type && character == '(' && !strchr("*&", state->next[1]);
    if (is_word) {
      convert_name(state, depth);
    } else if (character == '(' && depth < MAX_DEPTH) {
      convert_list(state, ')', depth);
    } else if (character == '[' || character == '\'') {
      append_text(state, character == '[' || previous == ')' ? "" : "(char)");
      copy_through(state, character == '[' ? ']' : '\'');
    } else {
      state->is_unparsable |= character != '*' && character != '&';
      vector_push(state->output, (uint8_t)*state->next++);
    }
  }
}

static void convert_type(Canonicalizer *state, unsigned depth) {
  skip_spaces(state);
  const bool is_const = consume_keyword(state, "const");
  const bool is_volatile = consume_keyword(state, "volatile");
  if (!convert_integer_type(state))
    convert_name(state, depth);
  append_text(state, is_const ? " const" : "");
  append_text(state, is_volatile ? " volatile" : "");
  convert_declarator(state, depth);
}

void append_canonical_name(ByteBuffer *output, const char *name) {
  Canonicalizer state = {output, name, false};
  const size_t start = output->count;
  if (consume_keyword(&state, "operator")) {
    // The operator's own symbol may have angle brackets. Only a conversion has a type here.
    const bool is_conversion = is_identifier_character(*state.next) &&
                               !starts_with(state.next, "new") &&
                               !starts_with(state.next, "delete");
    const char *arguments =
        *state.next ? strchr(state.next + 1 + (state.next[1] == '<' && *state.next == '<'), '<')
                    : nullptr;
    if (!is_conversion)
      state.next = arguments ? arguments : name + strlen(name);
    vector_append(output, (const uint8_t *)name, (size_t)(state.next - name));
  }
  if (strpbrk(state.next, "< "))
    convert_type(&state, 0);
  output->count = state.is_unparsable ? start : output->count;
  append_text(&state, state.is_unparsable ? name : state.next);
}
