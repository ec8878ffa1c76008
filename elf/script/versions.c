// Version scripts, the VERSION command and dynamic lists: parsing them, and matching symbols.
//
// When several patterns match a symbol, an exact name beats a wildcard, and a wildcard beats a lone
// "*". Among exact names the first wins. Among wildcards, global beats local and then the last
// wins.
#include "parser.h"

#include <elf.h>

enum { MOST_VERSIONS = 0x7fff - VER_NDX_GLOBAL };

typedef enum { RANK_STAR, RANK_WILDCARD, RANK_EXACT } Rank;

typedef struct {
  const char *text;
  Location location;
  Rank rank;
  uint16_t node; // the version whose braces hold it
  bool is_local;
} VersionPattern;

typedef struct {
  PatternSet plain, demangled; // the second has those of extern "C++"
} SymbolPatterns;

typedef struct Versions {
  SymbolPatterns versioned, dynamic;
  VECTOR(const VersionPattern *) exact_globals;
  Map names;
  bool has_anonymous;
} Versions;

// The braces being read.
typedef struct {
  Versions *versions;
  SymbolPatterns *patterns;
  uint16_t node;
  bool is_local, is_in_extern, is_demangled;
} Scope;

static Versions *versions_of(Script *script) {
  if (!script->versions)
    script->versions = NEW(Versions);
  return script->versions;
}

static void add_pattern(const Scope *scope, Word word) {
  VersionPattern *pattern = NEW(VersionPattern);
  *pattern = (VersionPattern){.text = word_text(word),
                              .location = word.location,
                              .node = scope->node,
                              .is_local = scope->is_local};
  if (word.is_quoted || !has_wildcard(pattern->text))
    pattern->rank = RANK_EXACT;
  else
    pattern->rank = word_is(word, "*") ? RANK_STAR : RANK_WILDCARD;
  const bool is_demangled = scope->is_demangled && pattern->rank != RANK_STAR;
  pattern_set_add(is_demangled ? &scope->patterns->demangled : &scope->patterns->plain,
                  pattern->text, pattern->rank == RANK_EXACT, pattern);
  if (scope->patterns == &scope->versions->versioned && pattern->rank == RANK_EXACT &&
      !scope->is_local)
    vector_push(&scope->versions->exact_globals, pattern);
}

static bool is_cxx(Word language) {
  language.is_quoted = false;
  if (!word_is_in_any_case(language, "C++") && !word_is_in_any_case(language, "C"))
    fail_at(language.location, "unknown language; only \"C\" and \"C++\" are supported");
  return language.length > 1;
}

static void parse_patterns(Lexer *lexer, Scope scope) {
  expect_mark(lexer, '{');
  while (!accept_mark(lexer, '}')) {
    if (accept_mark(lexer, ';'))
      continue;
    const Word word = expect_word(lexer, NAME_VERSIONED, "a symbol pattern or '}'");
    if ((word_is(word, "global") || word_is(word, "local")) && accept_mark(lexer, ':')) {
      scope.is_local = word_is(word, "local");
      if (scope.is_local && scope.patterns == &scope.versions->dynamic)
        fail_at(word.location, "a dynamic list cannot make symbols local; use --version-script");
    } else if (word_is(word, "extern") && *lexer->at == '"' && !scope.is_in_extern) {
      Scope inner = scope;
      inner.is_in_extern = true;
      inner.is_demangled = is_cxx(accept_word(lexer, NAME_VERSIONED));
      parse_patterns(lexer, inner);
    } else {
      add_pattern(&scope, word);
      if (*lexer->at != '}' && !accept_mark(lexer, ';'))
        fail_expecting(lexer, "';' after the symbol pattern");
    }
  }
}

static void parse_version(Script *script, Lexer *lexer) {
  Versions *versions = versions_of(script);
  ScriptSettings *settings = &script->settings;
  Scope scope = {.versions = versions, .patterns = &versions->versioned, .node = VER_NDX_GLOBAL};
  const Location start = lexer_location(lexer);
  const bool is_anonymous = *lexer->at == '{';
  if (is_anonymous ? settings->versions.count > 0 : versions->has_anonymous)
    fail_at(start, "an anonymous version cannot be combined with named ones");
  if (is_anonymous) {
    versions->has_anonymous = true;
    parse_patterns(lexer, scope);
  } else {
    VersionDefinition version = {.name = expect_name(lexer, NAME_SECTION, "a version or '{'")};
    if (map_find_string(&versions->names, version.name))
      fail_at(start, "version %s is defined twice", version.name);
    if (settings->versions.count == MOST_VERSIONS)
      fail_at(start, "ELF allows no more than %d versions", MOST_VERSIONS);
    scope.node = (uint16_t)(VER_NDX_GLOBAL + 1 + settings->versions.count);
    parse_patterns(lexer, scope);
    while (*lexer->at && *lexer->at != ';' && *lexer->at != '}') {
      const NameUse parent = expect_name_use(lexer, "';' after the version");
      if (!map_find_string(&versions->names, parent.name))
        fail_at(parent.location, "version %s is not defined before this point%s", parent.name,
                *lexer->at == '{' ? "; is a ';' missing before it?" : "");
      vector_push(&version.parents, parent.name);
    }
    *map_string_slot(&versions->names, version.name) = versions;
    vector_push(&settings->versions, version);
  }
  accept_mark(lexer, ';');
}

void parse_version_command(Parser *parser) {
  expect_mark(&parser->lexer, '{');
  while (!accept_mark(&parser->lexer, '}'))
    parse_version(parser->script, &parser->lexer);
}

static Lexer open_list(const Script *script, const char *name, const char *purpose) {
  const char *found = find_script_file(script, name);
  const char *path = found ? found : name;
  const char *text = read_text_file(path, purpose);
  if (!*text && !strings_equal(path, "/dev/null"))
    report_warning("the %s %s is empty", purpose, path);
  return lexer_start(path, text);
}

static Scope dynamic_scope(Script *script) {
  Versions *versions = versions_of(script);
  return (Scope){.versions = versions, .patterns = &versions->dynamic};
}

static void read_dynamic_lists(Script *script, const StringList *names) {
  FOR_EACH (name, names) {
    for (Lexer lexer = open_list(script, *name, "dynamic list"); *lexer.at;
         accept_mark(&lexer, ';'))
      parse_patterns(&lexer, dynamic_scope(script));
  }
}

static void add_dynamic_cxx_pattern(Script *script, const char *pattern) {
  Scope scope = dynamic_scope(script);
  scope.is_demangled = true;
  add_pattern(&scope, (Word){.start = pattern, .length = strlen(pattern)});
}

static void define_default_version(Script *script) {
  const Options *options = script->options;
  const char *path = options->output_path ? options->output_path : script->settings.output_path;
  const char *name =
      options->dynamic.soname ? options->dynamic.soname : file_name_of(path ? path : "a.out");
  script->settings.default_version = script_define_version(script, name);
}

void read_version_options(Script *script) {
  const DynamicOptions *options = &script->options->dynamic;
  FOR_EACH (name, &options->version_scripts) {
    for (Lexer lexer = open_list(script, *name, "version script"); *lexer.at;)
      parse_version(script, &lexer);
  }
  read_dynamic_lists(script, &options->dynamic_lists);
  read_dynamic_lists(script, &options->export_symbol_lists);
  script->settings.has_dynamic_list = options->dynamic_lists.count || options->list_data ||
                                      options->list_cpp_new || options->list_cpp_typeinfo;
  if (options->list_cpp_new) {
    add_dynamic_cxx_pattern(script, "operator new*");
    add_dynamic_cxx_pattern(script, "operator delete*");
  }
  if (options->list_cpp_typeinfo) {
    add_dynamic_cxx_pattern(script, "typeinfo for*");
    add_dynamic_cxx_pattern(script, "typeinfo name for*");
  }
  if (options->default_symver)
    define_default_version(script);
  FOR_EACH (name, &options->export_symbols) {
    const Scope scope = dynamic_scope(script);
    add_pattern(&scope, (Word){.start = *name, .length = strlen(*name)});
  }
}

static bool outranks(const VersionPattern *a, const VersionPattern *b) {
  if (a->rank != b->rank)
    return a->rank > b->rank;
  if (a->rank == RANK_EXACT && a->node != b->node)
    return a->node < b->node;
  return a->is_local != b->is_local ? b->is_local : a->node > b->node;
}

static void keep_best(void *context, const void *value) {
  const VersionPattern **best = (const VersionPattern **)context;
  if (!*best || outranks(value, *best))
    *best = value;
}

static void visit_matches(const SymbolPatterns *patterns, const char *name, PatternVisitor *visit,
                          void *context) {
  pattern_set_match(&patterns->plain, name, visit, context);
  if (patterns->demangled.prefixes)
    pattern_set_match(&patterns->demangled, demangle(name), visit, context);
}

static const VersionPattern *best_match(const SymbolPatterns *patterns, const char *name) {
  const VersionPattern *best = nullptr;
  visit_matches(patterns, name, keep_best, (void *)&best);
  return best;
}

uint16_t script_symbol_version(const Script *script, const char *name) {
  const VersionPattern *best =
      script->versions ? best_match(&script->versions->versioned, name) : nullptr;
  if (best && best->is_local)
    return VER_NDX_LOCAL;
  if (best && best->node != VER_NDX_GLOBAL)
    return best->node;
  return script->settings.default_version ? script->settings.default_version : VER_NDX_GLOBAL;
}

typedef struct {
  uint16_t node;
  bool is_local, is_global;
} NodeMatch;

static void note_match_in_node(void *context, const void *value) {
  NodeMatch *match = context;
  const VersionPattern *pattern = value;
  if (pattern->node == match->node)
    *(pattern->is_local ? &match->is_local : &match->is_global) = true;
}

bool script_version_hides(const Script *script, uint16_t version, const char *name) {
  NodeMatch match = {.node = version};
  if (script->versions)
    visit_matches(&script->versions->versioned, name, note_match_in_node, &match);
  return match.is_local && !match.is_global;
}

uint16_t script_define_version(Script *script, const char *name) {
  ScriptSettings *settings = &script->settings;
  size_t index = 0;
  while (index < settings->versions.count &&
         !strings_equal(settings->versions.items[index].name, name))
    index++;
  if (index == MOST_VERSIONS)
    report_fatal("cannot define version %s: ELF allows no more than %d versions", name,
                 MOST_VERSIONS);
  if (index == settings->versions.count)
    vector_push(&settings->versions, (VersionDefinition){.name = name});
  return (uint16_t)(VER_NDX_GLOBAL + 1 + index);
}

bool script_lists_as_dynamic(const Script *script, const char *name) {
  return script->versions && best_match(&script->versions->dynamic, name);
}

// The names of the definitions that an exact pattern cannot find in the symbol table: demangled
// names, and names without their version.
static Map list_other_names(const Script *script, const Resolver *resolver) {
  Map names = {};
  SymbolList symbols = symbol_table_list(resolver->table);
  FOR_EACH (item, &symbols) {
    if (!is_defined_here(*item))
      continue;
    const char *name = (*item)->name;
    if ((*item)->has_version)
      name = copy_string(name, strcspn(name, "@"));
    *map_string_slot(&names, name) = *item;
    if (script->versions->versioned.demangled.prefixes)
      *map_string_slot(&names, demangle(name)) = *item;
  }
  vector_free(&symbols);
  return names;
}

void script_check_version_symbols(const Script *script, const Resolver *resolver) {
  if (!script->versions)
    return;
  Map other_names = {};
  FOR_EACH (item, &script->versions->exact_globals) {
    const VersionPattern *pattern = *item;
    const Symbol *symbol = symbol_table_find(resolver->table, pattern->text);
    if (symbol && is_defined_here(symbol))
      continue;
    if (!other_names.count)
      other_names = list_other_names(script, resolver);
    if (!map_find_string(&other_names, pattern->text))
      error_at(pattern->location,
               "the version script exports %s, which is not defined; remove it, "
               "or pass --undefined-version",
               pattern->text);
  }
}
