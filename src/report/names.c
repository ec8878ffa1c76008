// Works on the demangler's text, which it reads as a row of tokens: a bracketed group, an
// operator's name, or one character.
#include "names.h"

#include "tenon/support/diagnostics.h"

#include <ctype.h>

#define ANONYMOUS "(anonymous namespace)::"

static bool is_word_character(char character) {
  return isalnum((unsigned char)character) || character == '_';
}

// The brackets in an operator's name pair with nothing. 0 if no such name starts here.
static size_t operator_length(const char *text, const char *at) {
  const size_t keyword = strlen("operator");
  if (!starts_with(at, "operator") || (at != text && is_word_character(at[-1])) ||
      is_word_character(at[keyword]))
    return 0;
  const char *rest = at + keyword;
  if (starts_with(rest, "()") || starts_with(rest, "[]"))
    return keyword + 2;
  if (rest[0] == ' ')
    return keyword + strcspn(rest, "(");
  rest += strspn(rest, "+-*/%^&|~!=<>,");
  return (size_t)(rest - at) + starts_with(rest, " <");
}

static size_t token_length(const char *text, const char *start) {
  size_t depth = 0;
  const char *at = start;
  do {
    const size_t length = operator_length(text, at);
    if (strchr("<([{", *at))
      depth++;
    else if (depth && strchr(">)]}", *at) && !starts_with(at - 1, "->"))
      depth--;
    at += MAX(length, 1);
  } while (depth && *at);
  return (size_t)(at - start);
}

NameParts split_name(const char *name) {
  const char *text = demangle(name);
  NameParts parts = {"", text, "", .is_mangled = text != name};
  // Vtables, guard variables and their kin are described in words.
  if (!parts.is_mangled || name[2] == 'T' || name[2] == 'G')
    return parts;

  char *qualified = NEW_ARRAY(char, strlen(text) + 1);
  size_t length = 0;
  size_t scope_length = 0;
  for (const char *at = text; *at;) {
    size_t token = token_length(text, at);
    if (starts_with(at, ANONYMOUS)) {
      token = strlen(ANONYMOUS);
    } else if (starts_with(at, "::")) {
      token = 2;
      parts.parameters = "";
      scope_length = length;
      length = (size_t)(stpcpy(qualified + length, "::") - qualified);
    } else if (*at == '(') {
      parts.parameters = copy_string(at, token);
    } else if (*at == '<') {
      parts.is_template = true;
    } else if (*at == ' ' && !parts.parameters[0]) { // after the return type
      length = scope_length = 0;
    } else if (*at != '[' && !parts.parameters[0]) {
      memcpy(qualified + length, at, token);
      length += token;
    }
    at += token;
  }
  qualified[length] = '\0';
  parts.scope = copy_string(qualified, scope_length);
  parts.identifier = qualified + (scope_length ? scope_length + 2 : 0);
  return parts;
}

const char *brief_name(const char *name, size_t limit) {
  const char *text = display_name(name);
  if (text == name || strlen(text) <= limit)
    return text;
  char *const brief = NEW_ARRAY(char, strlen(text) + 1);
  char *end = brief;
  for (const char *at = text; *at;) {
    const size_t token = token_length(text, at);
    if (token > strlen("(void*, int)") && strchr("<(", *at) && !starts_with(at, ANONYMOUS))
      end = stpcpy(end, *at == '<' ? "<...>" : "(...)");
    else
      end = mempcpy(end, at, token);
    at += token;
  }
  return brief;
}
