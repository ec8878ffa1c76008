// A statement is any number of labels, a mnemonic or directive, and operands. Conditionals and
// macro bodies are read like any other text.

#include "assembly_names.h"

#include <ctype.h>

typedef enum {
  EFFECT_NONE,
  EFFECT_ENTER_SECTION,
  EFFECT_ENTER_STANDARD_SECTION,
  EFFECT_ENTER_SUBSECTION,
  EFFECT_PUSH_SECTION,
  EFFECT_POP_SECTION,
  EFFECT_PREVIOUS_SECTION,
  EFFECT_OBJECT_STATE,
} DirectiveEffect;

typedef struct {
  const char *name;
  NameRole first, others;
  DirectiveEffect effect;
} Directive;

static const Directive directives[] = {
    {".ascii", ROLE_NONE, ROLE_NONE, EFFECT_NONE},
    {".asciz", ROLE_NONE, ROLE_NONE, EFFECT_NONE},
    {".string", ROLE_NONE, ROLE_NONE, EFFECT_NONE},
    {".error", ROLE_NONE, ROLE_NONE, EFFECT_NONE},
    {".warning", ROLE_NONE, ROLE_NONE, EFFECT_NONE},
    // LLVM's parser forgets these, and .req, at the end of each fragment.
    {".arch", ROLE_NONE, ROLE_NONE, EFFECT_NONE},
    {".arch_extension", ROLE_NONE, ROLE_NONE, EFFECT_NONE},
    {".cpu", ROLE_NONE, ROLE_NONE, EFFECT_NONE},
    {".file", ROLE_NONE, ROLE_NONE, EFFECT_OBJECT_STATE},
    {".loc", ROLE_NONE, ROLE_NONE, EFFECT_OBJECT_STATE},
    {".cfi_sections", ROLE_NONE, ROLE_NONE, EFFECT_OBJECT_STATE},
    {".aeabi_subsection", ROLE_NONE, ROLE_NONE, EFFECT_OBJECT_STATE},
    {".aeabi_attribute", ROLE_NONE, ROLE_NONE, EFFECT_OBJECT_STATE},
    {".section", ROLE_ALIASEE, ROLE_ALIASEE, EFFECT_ENTER_SECTION},
    {".pushsection", ROLE_ALIASEE, ROLE_ALIASEE, EFFECT_PUSH_SECTION},
    {".popsection", ROLE_NONE, ROLE_NONE, EFFECT_POP_SECTION},
    {".previous", ROLE_NONE, ROLE_NONE, EFFECT_PREVIOUS_SECTION},
    {".subsection", ROLE_OPERAND, ROLE_OPERAND, EFFECT_ENTER_SUBSECTION},
    {".text", ROLE_NONE, ROLE_NONE, EFFECT_ENTER_STANDARD_SECTION},
    {".data", ROLE_NONE, ROLE_NONE, EFFECT_ENTER_STANDARD_SECTION},
    {".bss", ROLE_NONE, ROLE_NONE, EFFECT_ENTER_STANDARD_SECTION},
    {".rodata", ROLE_NONE, ROLE_NONE, EFFECT_ENTER_STANDARD_SECTION},
    {".tdata", ROLE_NONE, ROLE_NONE, EFFECT_ENTER_STANDARD_SECTION},
    {".tbss", ROLE_NONE, ROLE_NONE, EFFECT_ENTER_STANDARD_SECTION},
    {".macro", ROLE_MACRO, ROLE_PARAMETER, EFFECT_NONE},
    {".purgem", ROLE_PURGED, ROLE_NONE, EFFECT_NONE},
    {".irp", ROLE_PARAMETER, ROLE_OPERAND, EFFECT_NONE},
    {".irpc", ROLE_PARAMETER, ROLE_NONE, EFFECT_NONE},
    {".ifdef", ROLE_TESTED, ROLE_TESTED, EFFECT_NONE},
    {".ifndef", ROLE_TESTED, ROLE_TESTED, EFFECT_NONE},
    {".ifnotdef", ROLE_TESTED, ROLE_TESTED, EFFECT_NONE},
    {".comm", ROLE_COMMON, ROLE_OPERAND, EFFECT_NONE},
    {".lcomm", ROLE_LOCAL_COMMON, ROLE_OPERAND, EFFECT_NONE},
    {".equiv", ROLE_VARIABLE, ROLE_ALIASEE, EFFECT_NONE},
    {".weakref", ROLE_VARIABLE, ROLE_ALIASEE, EFFECT_NONE},
    {".set", ROLE_VARIABLE, ROLE_ALIASEE, EFFECT_NONE},
    {".equ", ROLE_VARIABLE, ROLE_ALIASEE, EFFECT_NONE},
    {".symver", ROLE_VERSIONED, ROLE_VERSION_NAME, EFFECT_NONE},
    {".globl", ROLE_GLOBAL, ROLE_GLOBAL, EFFECT_NONE},
    {".global", ROLE_GLOBAL, ROLE_GLOBAL, EFFECT_NONE},
    {".weak", ROLE_WEAK, ROLE_WEAK, EFFECT_NONE},
    {".local", ROLE_SUBJECT, ROLE_SUBJECT, EFFECT_NONE},
    {".hidden", ROLE_SUBJECT, ROLE_SUBJECT, EFFECT_NONE},
    {".internal", ROLE_SUBJECT, ROLE_SUBJECT, EFFECT_NONE},
    {".protected", ROLE_SUBJECT, ROLE_SUBJECT, EFFECT_NONE},
    {".variant_pcs", ROLE_SUBJECT, ROLE_SUBJECT, EFFECT_NONE},
    {".memtag", ROLE_SUBJECT, ROLE_SUBJECT, EFFECT_NONE},
    {".type", ROLE_SUBJECT, ROLE_NONE, EFFECT_NONE},
    {".size", ROLE_SUBJECT, ROLE_ALIASEE, EFFECT_NONE},
    {".incbin", ROLE_BINARY_FILE, ROLE_OPERAND, EFFECT_NONE},
    {".include", ROLE_UNKNOWN_FILE, ROLE_NONE, EFFECT_NONE},
};

// Whether the current and the previous section are the one that the fragment started in.
typedef struct {
  bool is_current_initial, is_previous_initial;
} SectionState;

typedef struct {
  const char *next, *end;
  bool is_inline;
  bool is_at_start; // of a statement, or after its labels
  bool is_after_minus;
  Directive roles; // for the operands to come
  SectionState section;
  VECTOR(SectionState) section_stack;
  AssemblyScan result;
} Scanner;

static bool is_word_character(char character) {
  return isalnum((unsigned char)character) || (unsigned char)character >= 0x80 ||
         character == '_' || character == '.' || character == '$' || character == '\\';
}

static bool is_at(const Scanner *scanner, const char *text) {
  return bytes_start_with(
      (Bytes){(const uint8_t *)scanner->next, (size_t)(scanner->end - scanner->next)}, text);
}

// Stops at the text, or at the end.
static void skip_to(Scanner *scanner, const char *text) {
  const char *found =
      memmem(scanner->next, (size_t)(scanner->end - scanner->next), text, strlen(text));
  scanner->next = found ? found : scanner->end;
}

static void skip(Scanner *scanner, size_t count) {
  scanner->next += MIN(count, (size_t)(scanner->end - scanner->next));
}

static void skip_spaces(Scanner *scanner) {
  while (is_at(scanner, " ") || is_at(scanner, "\t"))
    scanner->next++;
}

// Consumes one character of a word, or one substitution.
static void scan_word_part(Scanner *scanner, AssemblyName *word) {
  if (is_at(scanner, "\\") || (scanner->is_inline && is_at(scanner, "$"))) {
    word->is_computed = true;
    word->is_unique |= is_at(scanner, "${:uid}") || is_at(scanner, "\\@");
    if (is_at(scanner, "${"))
      skip_to(scanner, "}");
    else if (is_at(scanner, "\\()"))
      skip_to(scanner, ")");
    else if (is_at(scanner, "\\@") || is_at(scanner, "\\\"") || is_at(scanner, "\\\\"))
      skip(scanner, 1);
  }
  word->length += !word->is_computed;
  skip(scanner, 1);
}

static AssemblyName scan_word(Scanner *scanner) {
  const bool is_quoted = is_at(scanner, "\"");
  skip(scanner, is_quoted);
  AssemblyName word = {.text = scanner->next};
  const bool allows_at_sign = !scanner->is_at_start && scanner->roles.first == ROLE_VERSION_NAME;
  while (scanner->next < scanner->end &&
         (is_quoted ? *scanner->next != '"' && *scanner->next != '\n'
                    : is_word_character(*scanner->next) || (allows_at_sign && is_at(scanner, "@"))))
    scan_word_part(scanner, &word);
  skip(scanner, is_quoted && is_at(scanner, "\""));
  return word;
}

static bool is_word(AssemblyName word, const char *text) {
  return word.length == strlen(text) && memcmp(word.text, text, word.length) == 0;
}

static bool is_number(AssemblyName word, NameRole role) {
  if (!word.length || !isdigit((unsigned char)*word.text) || role == ROLE_LABEL ||
      role == ROLE_BINARY_FILE || role == ROLE_UNKNOWN_FILE)
    return false;
  size_t digit_count = 0;
  while (digit_count < word.length && isdigit((unsigned char)word.text[digit_count]))
    digit_count++;
  return word.is_computed || digit_count + 1 != word.length ||
         !strchr("bf", word.text[digit_count]);
}

static void add_name(Scanner *scanner, AssemblyName word, NameRole role) {
  word.role = role == ROLE_BINARY_FILE && word.is_computed ? ROLE_UNKNOWN_FILE : role;
  if (role != ROLE_NONE && (word.length || word.is_computed) && !is_number(word, role))
    vector_push(&scanner->result.names, word);
}

// The linker or LLVM recognizes these by their exact names, or LLVM adds content of its own.
static bool is_special_section(AssemblyName name) {
  static const char *const prefixes[] = {".note.GNU", ".note.gnu", ".debug",   ".eh_frame", ".llvm",
                                         ".gnu",      ".comment",  ".deplibs", ".ARM"};
  for (size_t i = 0; i < COUNT_OF(prefixes); i++)
    if (bytes_start_with((Bytes){(const uint8_t *)name.text, name.length}, prefixes[i]))
      return true;
  return false;
}

// Reads `name[, "flags"[, @type]]`.
static void scan_section_operands(Scanner *scanner) {
  const bool is_quoted = is_at(scanner, "\"");
  skip(scanner, is_quoted);
  AssemblyName name = {.text = scanner->next, .role = ROLE_SECTION};
  while (scanner->next < scanner->end && !strchr(is_quoted ? "\"\n" : ", \t\r\n;", *scanner->next))
    scanner->next++;
  name.length = (uint32_t)(scanner->next - name.text);
  vector_push(&scanner->result.names, name);
  skip(scanner, is_quoted);
  skip_spaces(scanner);
  skip(scanner, is_at(scanner, ","));
  skip_spaces(scanner);
  const AssemblyName flags = is_at(scanner, "\"") ? scan_word(scanner) : (AssemblyName){};
  // A section group is matched by name, like a label.
  scanner->result.uses_object_state |= !flags.text || flags.is_computed ||
                                       memchr(flags.text, 'G', flags.length) ||
                                       is_special_section(name);
}

static void apply_effect(Scanner *scanner, DirectiveEffect effect) {
  const SectionState old = scanner->section;
  switch (effect) {
  case EFFECT_NONE:
    return;
  case EFFECT_OBJECT_STATE:
    scanner->result.uses_object_state = true;
    return;
  case EFFECT_PREVIOUS_SECTION:
    scanner->section = (SectionState){old.is_previous_initial, old.is_current_initial};
    return;
  case EFFECT_POP_SECTION:
    if (scanner->section_stack.count)
      scanner->section = scanner->section_stack.items[--scanner->section_stack.count];
    else
      scanner->result.leaves_section = true;
    return;
  case EFFECT_PUSH_SECTION:
    vector_push(&scanner->section_stack, old);
    [[fallthrough]];
  case EFFECT_ENTER_SECTION:
    scan_section_operands(scanner);
    break;
  case EFFECT_ENTER_STANDARD_SECTION:
    scanner->result.uses_object_state = true;
    break;
  case EFFECT_ENTER_SUBSECTION:
    break;
  }
  scanner->section = (SectionState){false, old.is_current_initial};
}

static void start_statement(Scanner *scanner, AssemblyName word) {
  skip_spaces(scanner);
  if (is_at(scanner, ":")) {
    add_name(scanner, word, ROLE_LABEL);
    return;
  }
  scanner->is_at_start = false;
  if (is_at(scanner, "=")) {
    add_name(scanner, word, ROLE_VARIABLE);
    scanner->roles = (Directive){nullptr, ROLE_ALIASEE, ROLE_ALIASEE, EFFECT_NONE};
    return;
  }
  scanner->roles = (Directive){nullptr, ROLE_OPERAND, ROLE_OPERAND, EFFECT_NONE};
  for (size_t i = 0; word.length > 1 && *word.text == '.' && i < COUNT_OF(directives); i++)
    if (directives[i].name[1] == tolower((unsigned char)word.text[1]) &&
        strncasecmp(directives[i].name, word.text, word.length) == 0 &&
        !directives[i].name[word.length])
      scanner->roles = directives[i];
  add_name(scanner, word, ROLE_MNEMONIC);
  apply_effect(scanner, scanner->roles.effect);
}

AssemblyScan scan_assembly(Bytes text, bool is_inline) {
  const char *start = (const char *)text.data;
  Scanner scanner = {start, start + text.size, is_inline, true, .section.is_current_initial = true};
  while (scanner.next < scanner.end) {
    const char character = *scanner.next;
    if (character == '"' || is_word_character(character)) {
      AssemblyName word = scan_word(&scanner);
      word.is_subtracted = scanner.is_after_minus;
      scanner.is_after_minus = false;
      scanner.result.has_ifunc_directive |=
          is_word(word, "gnu_indirect_function") || is_word(word, "STT_GNU_IFUNC");
      if (scanner.is_at_start) {
        start_statement(&scanner, word);
      } else {
        add_name(&scanner, word, scanner.roles.first);
        scanner.roles.first = scanner.roles.others;
      }
    } else if (character == '/' && is_at(&scanner, "/*")) {
      skip_to(&scanner, "*/");
      skip(&scanner, 2);
    } else if ((character == '/' && is_at(&scanner, "//")) ||
               (character == '#' && scanner.is_at_start)) {
      skip_to(&scanner, "\n");
    } else {
      scanner.is_at_start |= character == '\n' || character == ';';
      scanner.is_after_minus =
          character == '-' || (scanner.is_after_minus && strchr(" \t(", character));
      scanner.next++;
    }
  }
  scanner.result.leaves_section |=
      scanner.section_stack.count || !scanner.section.is_current_initial;
  vector_free(&scanner.section_stack);
  return scanner.result;
}
