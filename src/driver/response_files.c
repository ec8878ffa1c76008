// Reads response files. Words are separated by white space; quotes of either kind group them; a
// backslash takes the next character literally, even inside quotes, as in GCC and Clang, which
// write most of these files.
#include "response_files.h"

#include "tenon/support/diagnostics.h"
#include "tenon/support/files.h"

#include <ctype.h>

// Depth alone would not do: a few files that each name the next twice expand exponentially.
enum { MAX_DEPTH = 64, MAX_FILES = 10000, MAX_MEBIBYTES = 64 };

typedef struct {
  WordList words;
  size_t files, bytes;
} Expansion;

typedef struct {
  const char *path;
  char *next;
  unsigned line;
} Reader;

static char take(Reader *reader) {
  reader->line += *reader->next == '\n';
  return *reader->next++;
}

// A backslash at the end of a line joins it to the next.
static bool skip_continuation(Reader *reader) {
  if (!starts_with(reader->next, "\\\n"))
    return false;
  reader->next++;
  take(reader);
  return true;
}

// Unquotes the next word in place. Its text is null at the end of the file.
static Word read_word(Reader *reader) {
  do {
    while (isspace((unsigned char)*reader->next))
      take(reader);
  } while (skip_continuation(reader));
  if (!*reader->next)
    return (Word){};

  char *const word = reader->next;
  char *end = word;
  const unsigned first_line = reader->line;
  char quote = 0;
  while (*reader->next && (quote || !isspace((unsigned char)*reader->next))) {
    if (skip_continuation(reader))
      continue;
    const char character = take(reader);
    if (character == '\\' && *reader->next)
      *end++ = take(reader);
    else if (character == quote)
      quote = 0;
    else if (!quote && (character == '"' || character == '\''))
      quote = character;
    else
      *end++ = character;
  }
  if (quote)
    report_fatal("%s:%u: the quote %c is never closed\n>>> write \\%c for the character itself",
                 reader->path, first_line, quote, quote);
  if (*reader->next)
    take(reader);
  *end = '\0';
  return (Word){word, reader->path, first_line};
}

static void expand(Expansion *expansion, Word word, unsigned depth) {
  if (word.text[0] != '@' || !file_exists(word.text + 1)) {
    vector_push(&expansion->words, word);
    return;
  }
  const char *path = word.text + 1;
  if (depth == MAX_DEPTH)
    report_fatal("%s: response files nest more than %d deep; does one name itself?", path,
                 MAX_DEPTH);
  Reader reader = {path, read_text_file(path, "response file"), 1};
  expansion->bytes += strlen(reader.next);
  if (++expansion->files > MAX_FILES || expansion->bytes > (size_t)MAX_MEBIBYTES << 20)
    report_fatal("%s: response files expand to more than %d files or %d MiB", path, MAX_FILES,
                 MAX_MEBIBYTES);
  for (Word inner; (inner = read_word(&reader)).text;)
    expand(expansion, inner, depth + 1);
}

WordList expand_response_files(char *const *words, size_t count) {
  Expansion expansion = {};
  for (size_t i = 0; i < count; i++)
    expand(&expansion, (Word){.text = words[i]}, 0);
  return expansion.words;
}
