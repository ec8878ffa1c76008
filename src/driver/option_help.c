// Prints the table of options as --help, as the man page and as docs/options.md.
#include "option_table.h"

#include <stdio.h>

enum { LINE_WIDTH = 80, HELP_COLUMN = 30 };

static const char summary[] = "link LLVM bitcode and ELF objects for AArch64";
static const char *const introduction[] = {
    "Inputs are LLVM bitcode, textual IR, ELF objects, shared libraries, archives and linker "
    "scripts. @FILE stands for the words in FILE.",
    "A long option takes one dash or two, and its value after = or as the next word. A value in "
    "brackets is optional and must follow =. Spellings after a slash undo or end the option. Of "
    "two that disagree, the last wins.",
};

// Build systems look for "GNU" or "LLD" here, and Linux for the version after "LLD".
void print_version(bool with_emulations) {
  puts("tenon-" TENON_VERSION " (compatible with GNU linkers and LLD 22.1.8)");
  if (with_emulations)
    puts("  Supported emulations:\n   aarch64linux\n   aarch64elf");
}

static const char *describe_value(const char *spelling, size_t length, const char *value) {
  if (!value)
    return "";
  if (value[0] == '[')
    return format_string("[=%s", value + 1);
  return format_string(length == 2 && spelling[1] != '-' ? " %s" : "=%s", value);
}

static void append_text(ByteBuffer *buffer, const char *text) {
  vector_append(buffer, text, strlen(text));
}

// "-o FILE, --output=FILE", with `quote` around each.
static const char *describe_names(const Option *option, const char *quote) {
  ByteBuffer text = {};
  const bool is_refused = option->action == refuse_option;
  for (int is_negation = 0; is_negation < 2; is_negation++) {
    const char *list = is_negation ? option->negations : option->names;
    const char *separator = is_negation ? " / " : "";
    const char *spelling;
    for (size_t length; (length = next_spelling(&list, &spelling)); separator = ", ") {
      const char *value =
          is_negation || is_refused ? "" : describe_value(spelling, length, option->value);
      append_text(&text, format_string("%s%s%.*s%s%s", separator, quote, (int)length, spelling,
                                       value, quote));
    }
  }
  const char *names = copy_string((const char *)text.items, text.count);
  vector_free(&text);
  return names;
}

// Fills lines from `column`, breaking after `boundary`. Returns the column reached.
static size_t print_filled(const char *text, char boundary, size_t column, size_t indent) {
  for (bool is_first = true; *text; is_first = false) {
    const char *end = strchr(text, boundary);
    const size_t length = end ? (size_t)(end - text) + (boundary != ' ') : strlen(text);
    if (!is_first && column + 1 + length > LINE_WIDTH) {
      putchar('\n');
      column = 0;
    }
    const size_t gap = column < indent ? indent - column : column > indent;
    printf("%*s%.*s", (int)gap, "", (int)length, text);
    column += gap + length;
    text += length + (text[length] == ' ');
  }
  return column;
}

// Refused options are left out: builds search this text to learn what the linker can do.
static void print_text() {
  printf("Usage: ld.tenon [OPTION | FILE]...\nTenon: %s.\n", summary);
  for (size_t i = 0; i < COUNT_OF(introduction); i++) {
    putchar('\n');
    print_filled(introduction[i], ' ', 0, 0);
    putchar('\n');
  }
  for (const Option *option = option_table; option[!option->names].action != refuse_option;
       option++) {
    if (!option->names) {
      printf("\n%s:\n", option->help);
      continue;
    }
    size_t column = print_filled(describe_names(option, ""), ',', 0, 2);
    if (column + 2 > HELP_COLUMN) {
      putchar('\n');
      column = 0;
    }
    print_filled(option->help, ' ', column, HELP_COLUMN);
    putchar('\n');
  }
  // libtool builds shared libraries only if it finds this line.
  puts("\nld.tenon: supported targets: elf64-littleaarch64 binary");
  puts("ld.tenon: supported emulations: aarch64linux aarch64elf");
}

static void print_escaped(const char *text, const char *special) {
  for (; *text; text++) {
    if (strchr(special, *text))
      putchar('\\');
    putchar(*text);
  }
}

static void print_man_paragraph(const char *macro, const char *text) {
  printf("%s\\&", macro);
  for (; *text; text++) {
    if (*text == '-')
      putchar('\\');
    putchar(*text);
    if (*text == '|')
      fputs("\\:", stdout); // a line may break here
  }
  putchar('\n');
}

static void print_man_page() {
  printf(".TH LD.TENON 1 \"\" \"Tenon " TENON_VERSION "\"\n.nh\n.ad l\n"
         ".SH NAME\nld.tenon \\- %s\n"
         ".SH SYNOPSIS\n.B ld.tenon\n.RI [ OPTION \" | \" FILE ]...\n.SH DESCRIPTION\n",
         summary);
  for (size_t i = 0; i < COUNT_OF(introduction); i++)
    print_man_paragraph(i ? ".PP\n" : "", introduction[i]);
  puts(".SH OPTIONS");
  for (const Option *option = option_table; option < option_table + option_count; option++) {
    if (option->names)
      print_man_paragraph(".TP\n.B ", describe_names(option, ""));
    print_man_paragraph(option->names ? "" : ".SS ", option->help);
  }
  puts(".SH EXIT STATUS\n0 on success. 1 after an error, which leaves any old output as it was.\n"
       ".SH SEE ALSO\n.BR clang (1),\n.BR ld (1)");
}

static void print_markdown() {
  puts("# Options\n\nThis page is the output of `ld.tenon --help=markdown`.");
  for (size_t i = 0; i < COUNT_OF(introduction); i++)
    printf("\n%s\n", introduction[i]);
  for (const Option *option = option_table; option < option_table + option_count; option++) {
    if (!option->names) {
      printf("\n## %s\n\n| Option | Meaning |\n|---|---|\n", option->help);
      continue;
    }
    fputs("| ", stdout);
    print_escaped(describe_names(option, "`"), "|");
    fputs(" | ", stdout);
    print_escaped(option->help, "|_$");
    puts(" |");
  }
}

void print_help(HelpFormat format) {
  static void (*const printers[])(void) = {
      [HELP_TEXT] = print_text, [HELP_MAN] = print_man_page, [HELP_MARKDOWN] = print_markdown};
  printers[format]();
}
