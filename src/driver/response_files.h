// Response files: "@file" on a command line stands for the words in that file.
#pragma once

#include "tenon/support/vector.h"

typedef struct {
  const char *text;
  const char *path; // of the response file that has it, or null
  unsigned line;
} Word;

typedef VECTOR(Word) WordList;

// An "@name" that names no file stays as it is: it may be an option's value. Errors are fatal.
WordList expand_response_files(char *const *words, size_t count);
