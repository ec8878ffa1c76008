// Decodes and checks the JSON of --package-metadata. Compiler drivers split -Wl, at commas and
// build systems remove quotes, so distributions write those characters as "%2C" or "%[comma]".

#include "package_metadata.h"

#include <ctype.h>
#include <jansson.h>

// Decodes one character and advances `text`. A "%" that starts no escape stands for itself.
static char decode_character(const char **text) {
  static const struct {
    const char *escape;
    char character;
  } named_escapes[] = {{"%[comma]", ','},
                       {"%[lbrace]", '{'},
                       {"%[quot]", '"'},
                       {"%[rbrace]", '}'},
                       {"%[space]", ' '}};
  const char *start = *text;
  for (size_t i = 0; i < COUNT_OF(named_escapes); i++) {
    if (starts_with(start, named_escapes[i].escape)) {
      *text += strlen(named_escapes[i].escape);
      return named_escapes[i].character;
    }
  }
  if (start[0] == '%' && isxdigit((unsigned char)start[1]) && isxdigit((unsigned char)start[2])) {
    *text += strlen("%00");
    return (char)strtoul((const char[]){start[1], start[2], 0}, nullptr, 16);
  }
  return *(*text)++;
}

void set_package_metadata(OptionParser *parser, OptionUse use) {
  parser->options.package_metadata = nullptr;
  if (!use.value || !*use.value)
    return;
  char *json = NEW_ARRAY(char, strlen(use.value) + 1);
  size_t length = 0;
  for (const char *text = use.value; *text;)
    json[length++] = decode_character(&text);
  json_error_t error;
  if (!json_loadb(json, length, JSON_DECODE_ANY, &error))
    report_error("%s: '%s' is not valid JSON: %s\n"
                 ">>> if a shell or -Wl, removed quotes or commas, write them as %%22 and %%2C",
                 use.name, json, error.text);
  parser->options.package_metadata = json;
}
