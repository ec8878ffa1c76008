// Linker scripts, version scripts and dynamic lists: reading them, and what they say about inputs
// and symbols. Errors in them are fatal.
#pragma once

#include "tenon/resolver.h"
#include "tenon/section_rule.h"

typedef struct Script Script;

// A version defined by a VERSION command or a version script. The first has index 2.
typedef struct {
  const char *name;
  StringList parents;
} VersionDefinition;

// What the scripts read so far say, outside SECTIONS.
typedef struct {
  const char *entry, *output_path, *output_format, *startup;
  StringList search_directories;
  StringList named_files;             // file patterns without wildcards, in order
  VECTOR(VersionDefinition) versions; // empty for an anonymous version
  bool force_common_allocation, force_group_allocation;
  bool has_dynamic_list;
  uint16_t default_version; // --default-symver: its index; otherwise 0
} ScriptSettings;

Script *script_create(const Options *options);
const ScriptSettings *script_settings(const Script *script);

// Reads a script: one given with -T, which replaces the default unless it has INSERT, or one given
// as an input, which adds to it. Returns what INPUT and GROUP name; AS_NEEDED sets state.as_needed.
InputItemList script_read(Script *script, const char *path, Bytes bytes, bool replaces_default);
void script_read_defsym(Script *script, const char *assignment);

// After the last script: reads the built-in one if nothing replaced it, and the version scripts,
// dynamic lists and exported symbols that the options name.
void script_finish(Script *script);
const char *script_builtin_text(const Options *options);

// Before any input is resolved: resolver_assign for each assignment, resolver_require for EXTERN
// and for each symbol that an expression needs.
void script_declare_symbols(Script *script, Resolver *resolver);
// Assigns each PROVIDEd symbol that is referenced and undefined, and requires what its expression
// needs. Returns whether it did anything; the caller settles the resolver and calls it again.
bool script_provide_symbols(Script *script, Resolver *resolver);

// The version index that the patterns give a name: VER_NDX_LOCAL, VER_NDX_GLOBAL (also when none
// matches), or 2 and up. Thread-safe.
uint16_t script_symbol_version(const Script *script, const char *name);
// For "name@version", which only that version's patterns judge: whether a local one matches and no
// global one does. Thread-safe.
bool script_version_hides(const Script *script, uint16_t version, const char *name);
// The index of the named version. It is added, with no patterns, if no script defines it.
uint16_t script_define_version(Script *script, const char *name);
// Whether a dynamic list or --export-dynamic-symbol names it. Thread-safe.
bool script_lists_as_dynamic(const Script *script, const char *name);
// --no-undefined-version: reports each exact global pattern that names no definition.
void script_check_version_symbols(const Script *script, const Resolver *resolver);

// For LTO. Files that no file pattern tells apart have the same class; most have 0.
uint32_t script_file_class(const Script *script, const InputFile *file);
typedef struct {
  const char *pattern, *location; // null if no file pattern tells the files apart
  const InputFile *matched, *unmatched;
} FilePatternDifference;
// The first file pattern of a user's script that matches only one of the two files.
FilePatternDifference script_compare_files(const Script *script, const InputFile *first,
                                           const InputFile *second);
// Whether any script but the built-in one has an input section description.
bool script_has_user_rules(const Script *script);
// What the script would do with such a section. Thread-safe.
SectionRule script_match_section(const Script *script, const InputFile *file, const char *name,
                                 uint64_t flags);
// "file:line".
const char *script_get_rule_location(const Script *script, uint32_t rule_id);
