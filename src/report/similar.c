// Guesses which definition an undefined symbol was meant to name, and says how the two differ.
#include "places.h"
#include "tenon/support/diagnostics.h"
#include "undefined.h"

#include <strings.h>

// From the most telling to the least.
typedef enum {
  LIKENESS_LANGUAGE,
  LIKENESS_VERSION,
  LIKENESS_SIGNATURE,
  LIKENESS_CASE,
  LIKENESS_ONE_EDIT,
  LIKENESS_SCOPE,
  LIKENESS_TWO_EDITS,
  LIKENESS_NONE,
} Likeness;

static bool is_inner_scope(const char *inner, const char *scope) {
  const size_t length = strlen(inner);
  const size_t whole = strlen(scope);
  return !length || (length < whole && scope[whole - length - 1] == ':' &&
                     strings_equal(scope + whole - length, inner));
}

// Libraries have many a write and a compare, so a shared identifier alone says nothing.
static bool differs_in_scope(NameParts wanted, NameParts other, const Symbol *symbol) {
  if (starts_with(other.scope, "std") && !starts_with(wanted.scope, "std"))
    return false;
  if (wanted.is_mangled != other.is_mangled)
    return symbol->file && !symbol->file->member && symbol->file->kind != FILE_SHARED;
  return strings_equal(wanted.parameters, other.parameters) &&
         (is_inner_scope(wanted.scope, other.scope) || is_inner_scope(other.scope, wanted.scope));
}

// An overload that a header defines is not the one that went missing.
static bool is_inline(const Inquiry *inquiry, const Symbol *symbol) {
  const Mention winner = winning_mention(mentions_of(inquiry->link->resolver, symbol));
  return winner.file && mentioned(winner)->comdat;
}

static Likeness likeness_of(const Inquiry *inquiry, const char *name, const Symbol *symbol) {
  const char *wanted = inquiry->symbol->name;
  const NameParts parts = inquiry->parts;
  const size_t stem = strcspn(wanted, "@");
  if (strncmp(wanted, name, stem) == 0 && (name[stem] == '@' || !name[stem]))
    return LIKENESS_VERSION;
  const bool may_share = parts.identifier[0] && strstr(name, parts.identifier);
  const NameParts other = may_share ? split_name(name) : (NameParts){};
  const bool shares_identifier = may_share && strings_equal(parts.identifier, other.identifier);
  if (shares_identifier && strings_equal(parts.scope, other.scope))
    return parts.is_mangled != other.is_mangled ? LIKENESS_LANGUAGE
           : is_inline(inquiry, symbol)         ? LIKENESS_NONE
                                                : LIKENESS_SIGNATURE;
  if (strcasecmp(wanted, name) == 0)
    return LIKENESS_CASE;
  // Short names are all near each other. A mangled name also spells out its length.
  const size_t length = strlen(parts.identifier);
  const size_t limit = length < 4 ? 0 : (length < 8 && !parts.is_mangled ? 1 : 2);
  const size_t distance = edit_distance(wanted, name, limit);
  if (distance == 1 && limit)
    return LIKENESS_ONE_EDIT;
  if (shares_identifier && differs_in_scope(parts, other, symbol))
    return LIKENESS_SCOPE;
  return distance <= limit ? LIKENESS_TWO_EDITS : LIKENESS_NONE;
}

static size_t common_prefix(const char *a, const char *b) {
  size_t length = 0;
  while (a[length] && a[length] == b[length])
    length++;
  return length;
}

// The table's order differs from run to run, so no two names may tie.
static bool is_closer(const char *wanted, const char *name, const char *rival) {
  const size_t shared = common_prefix(wanted, name);
  const size_t rival_shared = common_prefix(wanted, rival);
  return shared != rival_shared ? shared > rival_shared : strcmp(name, rival) < 0;
}

typedef struct {
  const Symbol *symbol;
  Likeness likeness;
} Match;

typedef struct {
  const char *name;
  const Symbol *symbol;
} Candidate;

typedef VECTOR(Candidate) CandidateList;

static CandidateList list_candidates(const Resolver *resolver) {
  SymbolList all = symbol_table_list(resolver->table);
  CandidateList candidates = {};
  FOR_EACH (item, &all) {
    const Symbol *symbol = *item;
    if (!symbol->is_file_local &&
        (symbol->state != SYMBOL_UNDEFINED || symbol->is_removed_by_lto || symbol->first_offer))
      vector_push(&candidates, (Candidate){symbol->name, symbol});
  }
  vector_free(&all);
  return candidates;
}

static Match find_closest(const Inquiry *inquiry) {
  enum { PREFETCH_DISTANCE = 16 };
  static CandidateList candidates;
  if (!candidates.count)
    candidates = list_candidates(inquiry->link->resolver);
  Match best = {nullptr, LIKENESS_NONE};
  for (size_t i = 0; i < candidates.count; i++) {
    const char *later = candidates.items[MIN(i + PREFETCH_DISTANCE, candidates.count - 1)].name;
    __builtin_prefetch(later);
    __builtin_prefetch(later + 64);
    const Symbol *symbol = candidates.items[i].symbol;
    if (symbol == inquiry->symbol)
      continue;
    const Likeness likeness = likeness_of(inquiry, candidates.items[i].name, symbol);
    if (likeness < best.likeness ||
        (best.symbol && likeness == best.likeness &&
         is_closer(inquiry->symbol->name, symbol->name, best.symbol->name)))
      best = (Match){symbol, likeness};
  }
  return best;
}

// The file that defines a symbol, be it in an archive that the link did not need; or null.
static const char *provider_of(const Resolver *resolver, const Symbol *symbol) {
  if (symbol->state == SYMBOL_ASSIGNED)
    return symbol->is_redefined ? "a script" : "the linker";
  const Mention winner = winning_mention(mentions_of(resolver, symbol));
  if (winner.file)
    return describe_mention(winner);
  const InputFileList offers = resolver_offers(resolver, symbol);
  return offers.count ? shown_name(offers.items[0]) : nullptr;
}

static bool is_in_only_one(const char *text, const char *name, const char *other) {
  return !strstr(name, text) != !strstr(other, text);
}

static const char *describe_difference(const Inquiry *inquiry, Match match) {
  const char *wanted = inquiry->symbol->name;
  const char *name = match.symbol->name;
  if (match.likeness == LIKENESS_LANGUAGE)
    return inquiry->parts.is_mangled
               ? "that is a C symbol: declare it extern \"C\" where C++ uses it"
               : "that is a C++ symbol: define it extern \"C\" so that C can use it";
  if (match.likeness == LIKENESS_VERSION)
    return "the symbol versions differ";
  if (match.likeness == LIKENESS_SCOPE)
    return "that one is in another namespace or class";
  if (match.likeness != LIKENESS_SIGNATURE)
    return nullptr;
  if (is_in_only_one("St3__1", wanted, name))
    return "one file was compiled for libc++ and the other for libstdc++";
  // The old ABI's std::string has the abbreviation Ss, or appears only as the result.
  if (is_in_only_one("B5cxx11", wanted, name) ||
      (is_in_only_one("St7__cxx11", wanted, name) && is_in_only_one("Ss", wanted, name)))
    return "the two files were compiled with different values of _GLIBCXX_USE_CXX11_ABI";
  return "the declaration and the definition have different types";
}

bool note_similar_name(const Inquiry *inquiry, bool must_be_certain) {
  static const Symbol *searched;
  static Match match;
  if (searched != inquiry->symbol)
    match = find_closest(inquiry);
  searched = inquiry->symbol;
  if (!match.symbol || (must_be_certain && match.likeness > LIKENESS_VERSION))
    return false;
  const char *provider = provider_of(inquiry->link->resolver, match.symbol);
  if (!provider)
    return false;
  message_add(inquiry->message, "did you mean %s, defined in %s?", display_name(match.symbol->name),
              provider);
  const char *difference = describe_difference(inquiry, match);
  if (difference)
    message_add(inquiry->message, "%s", difference);
  return true;
}
