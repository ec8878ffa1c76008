// The table of options, from which the parser, --help, the man page and docs/options.md all work.
#pragma once

#include "tenon/options.h"
#include "tenon/support/diagnostics.h"

typedef enum { CHOICE_UNSET, CHOICE_NO, CHOICE_YES } Choice;
typedef enum { COLOR_ALWAYS, COLOR_NEVER, COLOR_AUTO } ColorMode;
typedef enum { HELP_TEXT, HELP_MAN, HELP_MARKDOWN } HelpFormat;

// The Options being filled in, and what can be settled only after the last option.
typedef struct {
  Options options;
  DiagnosticSettings diagnostics;
  ColorMode color;
  StringList warnings; // held back until --fatal-warnings and --no-warnings are known

  InputState state;
  VECTOR(InputState) saved_states;
  unsigned group_depth;
  bool is_in_lib, has_gcc_plugin;

  bool wants_shared, wants_pie, wants_relocatable, wants_version, wants_emulations;
  bool no_interpreter, warn_unresolved;
  Choice warn_rwx_segments;
  Choice read_only_segment;
  Choice check_objects, check_libraries, dynamic_undefined_weak, relro;
} OptionParser;

// A Policy whose default depends on other options.
constexpr Policy POLICY_UNSET = POLICY_ERROR + 1;

typedef struct Option Option;

// One use of an option.
typedef struct {
  const Option *option;
  const char *name;  // as the user spelt it, with its dashes
  const char *value; // null if there is none
  bool is_negated;
} OptionUse;

typedef void OptionAction(OptionParser *parser, OptionUse use);

struct Option {
  // Spellings, separated by ", ". A keyword of -z is written "-z now". One that ends in "*" stands
  // for all that begin so. null for a heading.
  const char *names;
  const char *negations; // spellings that undo it, or null
  // The value's name; in brackets if optional, when it can only follow "=". A list of words
  // separated by "|" is checked.
  const char *value;
  OptionAction *action;
  uint16_t offset, size; // of the field of OptionParser that the action sets
  uint64_t constant;
  const char *help;
};

extern const Option option_table[];
extern const size_t option_count;

// Steps through a list like Option.names. Returns the next entry's length, or 0 after the last.
static inline size_t next_spelling(const char **list, const char **spelling) {
  if (!*list)
    return 0;
  *spelling = *list;
  const size_t length = strcspn(*list, ",");
  *list = (*list)[length] ? *list + length + 2 : nullptr;
  return length;
}

// option_actions.c. These set the field that the table names.
OptionAction set_flag, set_constant, set_bits, set_choice, set_text, set_number, set_page_size;
OptionAction add_text, add_separated, set_report_policy, set_memtag_mode;
// These know their fields.
OptionAction add_input, add_group_mark, add_lib_mark, push_state, pop_state, set_input_format;
OptionAction set_emulation, set_output_format, set_paging, set_threads, set_build_id;
OptionAction set_hash_style, set_relocation_packing, set_unresolved_symbols, set_interpreter;
OptionAction add_unique_pattern;
OptionAction add_run_path, set_section_start, set_segment_start, force_bti, set_fix_843419;
OptionAction check_choice, set_pie, set_segment_separation;
OptionAction note_plugin, add_plugin_option, forward_to_lto;
OptionAction allow_text_relocations;
OptionAction show_help, show_version, ignore_option, refuse_option;

// option_help.c
void print_help(HelpFormat format);
void print_version(bool with_emulations);

// option_defaults.c
void set_default_options(OptionParser *parser);
void apply_diagnostic_options(OptionParser *parser);
void settle_options(OptionParser *parser);
