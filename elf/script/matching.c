// Matches input files and sections against the script's patterns.
//
// A file is matched once against all file patterns. Each of those has a set of the section patterns
// that are used with it, so a section meets only the rules that apply to its file.
#include "matching.h"

#include "tenon/support/diagnostics.h"
#include "tenon/support/files.h"

typedef struct {
  uint32_t id;
  bool only_excludes; // EXCLUDE_FILE, unlike a rule, lets a wildcard match the file's archive
} FileHit;

// The file patterns that a file matches, by increasing id.
typedef struct {
  const Script *script;
  const InputFile *file;
  FileHit *hits; // in the arena, so nothing is left to free when a thread ends
  size_t count, capacity;
} FileMatch;

static void add_hit(FileMatch *match, const FilePattern *pattern, bool only_excludes) {
  if (match->count == match->capacity) {
    match->capacity = MAX(match->capacity * 2, 8);
    FileHit *hits = NEW_ARRAY(FileHit, match->capacity);
    for (size_t i = 0; i < match->count; i++)
      hits[i] = match->hits[i];
    match->hits = hits;
  }
  match->hits[match->count++] = (FileHit){pattern->id, only_excludes};
}

// A file that -l found is known by its name as well as by its path.
static bool matches_archive(const char *pattern, const InputFile *file) {
  return pattern_matches(pattern, file->path) ||
         (file->is_found_by_search && pattern_matches(pattern, file_name_of(file->path)));
}

// The pattern's file or member part matches the file's own name.
static void visit_own_name(void *context, const void *value) {
  FileMatch *match = context;
  const FilePattern *pattern = value;
  const InputFile *file = match->file;
  if (!pattern->archive ||
      (*pattern->archive ? file->member && matches_archive(pattern->archive, file) : !file->member))
    add_hit(match, pattern, false);
}

static void visit_whole_archive(void *context, const void *value) {
  add_hit(context, value, false);
}

// The pattern matches the path of the file's archive.
static void visit_archive_name(void *context, const void *value) {
  const FilePattern *pattern = value;
  if (!pattern->archive)
    add_hit(context, pattern, has_wildcard(pattern->text));
}

static void match_path(FileMatch *match, const char *path) {
  const Script *script = match->script;
  if (match->file->member) {
    pattern_set_match(&script->file_names, path, visit_archive_name, match);
    pattern_set_match(&script->archive_names, path, visit_whole_archive, match);
  } else {
    pattern_set_match(&script->file_names, path, visit_own_name, match);
  }
}

static int compare_hits(const void *a, const void *b) {
  return COMPARE(((const FileHit *)a)->id, ((const FileHit *)b)->id);
}

static const FileMatch *match_file(const Script *script, const InputFile *file) {
  static thread_local FileMatch last;
  if (last.file == file && last.script == script)
    return &last;
  last.script = script;
  last.file = file;
  last.count = 0;
  add_hit(&last, script->file_patterns.items[0], false);
  if (file->member)
    pattern_set_match(&script->file_names, file->member, visit_own_name, &last);
  if (file->path)
    match_path(&last, file->path);
  if (file->path && file->is_found_by_search)
    match_path(&last, file_name_of(file->path));

  qsort(last.hits, last.count, sizeof(FileHit), compare_hits);
  size_t kept = 1;
  for (size_t i = 1; i < last.count; i++) {
    if (last.hits[i].id != last.hits[kept - 1].id)
      last.hits[kept++] = last.hits[i];
    else if (!last.hits[i].only_excludes)
      last.hits[kept - 1].only_excludes = false;
  }
  last.count = kept;
  return &last;
}

static bool is_excluded(const FileMatch *match, const Exclusion *exclusion) {
  for (; exclusion; exclusion = exclusion->next) {
    const FileHit key = {.id = exclusion->pattern->id};
    if (bsearch(&key, match->hits, match->count, sizeof(FileHit), compare_hits))
      return true;
  }
  return false;
}

typedef struct {
  const SectionQuery *query;
  const FileMatch *file;
  SectionMatch best;
} Search;

static void visit_section_pattern(void *context, const void *value) {
  Search *search = context;
  const SectionQuery *query = search->query;
  const SectionPattern *pattern = value;
  const InputRule *rule = pattern->rule;
  if (rule->id <= query->after_rule ||
      (rule->id == query->after_rule + 1 && pattern->index < query->first_pattern) ||
      is_excluded(search->file, rule->exclusions) || is_excluded(search->file, pattern->exclusions))
    return;
  search->best.is_kept |= rule->keeps; // as in GNU ld, whatever the flags
  if (!query->ignores_flags &&
      ((rule->required_flags & ~query->flags) || (rule->forbidden_flags & query->flags)))
    return;
  if (query->only_discards && !rule->output->is_discard)
    return;
  const SectionPattern *best = search->best.pattern;
  if (!best || rule->id < best->rule->id || (rule == best->rule && pattern->index < best->index))
    search->best.pattern = pattern;
}

bool is_unique_section_name(const Script *script, const char *name) {
  FOR_EACH (pattern, &script->options->layout.unique_patterns)
    if (pattern_matches(*pattern, name))
      return true;
  return false;
}

SectionMatch match_section(const Script *script, const SectionQuery *query) {
  Search search = {.query = query, .file = match_file(script, query->file)};
  for (size_t i = 0; i < search.file->count; i++) {
    const FileHit hit = search.file->hits[i];
    if (!hit.only_excludes)
      pattern_set_match(&script->file_patterns.items[hit.id]->sections, query->name,
                        visit_section_pattern, &search);
  }
  if (is_unique_section_name(script, query->name))
    search.best.pattern = nullptr;
  return search.best;
}

const SectionPattern *match_next_pattern(const Script *script, SectionQuery *query) {
  const SectionPattern *pattern = match_section(script, query).pattern;
  if (pattern) {
    query->after_rule = pattern->rule->id - 1;
    query->first_pattern = pattern->index + 1;
  }
  return pattern;
}

void check_unfound_files(const Script *script, InputFileList files) {
  if (!script->unfound_files.count)
    return;
  bool *is_matched = NEW_ARRAY(bool, script->file_patterns.count);
  Map by_name = {};
  FOR_EACH (file, &files) {
    const FileMatch *match = match_file(script, *file);
    for (size_t i = 0; i < match->count; i++)
      is_matched[match->hits[i].id] = true;
    if ((*file)->path)
      *map_string_slot(&by_name, file_name_of((*file)->path)) = *file;
  }
  FOR_EACH (use, &script->unfound_files) {
    const FilePattern *pattern = map_find_string(&script->file_patterns_by_text, use->name);
    const InputFile *namesake = map_find_string(&by_name, file_name_of(use->name));
    if (is_matched[pattern->id])
      continue;
    if (namesake)
      error_at(use->location, "no input is called %s; to match %s, write *%s", use->name,
               namesake->path, file_name_of(use->name));
    else if (use->name[0] == '.' && !strchr(use->name, '/'))
      error_at(use->location, "cannot find the file %s; for a section, write *(%s)", use->name,
               use->name);
    else
      error_at(use->location, "cannot find the file %s; if it may be absent, write *%s", use->name,
               use->name);
  }
}

uint32_t script_file_class(const Script *script, const InputFile *file) {
  const FileMatch *match = match_file(script, file);
  uint32_t *key = NEW_ARRAY(uint32_t, match->count);
  size_t length = 0;
  for (size_t i = 0; i < match->count; i++)
    if (script->file_patterns.items[match->hits[i].id]->is_from_user)
      key[length++] = match->hits[i].id * 2 + match->hits[i].only_excludes;
  if (!length)
    return 0;
  void **slot = map_slot(script->file_classes, key, length * sizeof *key);
  if (!*slot) {
    uint32_t *number = NEW(uint32_t);
    *number = (uint32_t)script->file_classes->count;
    *slot = number;
  }
  return *(const uint32_t *)*slot;
}

static const FileHit *find_hit(const FileMatch *match, const FilePattern *pattern) {
  return bsearch(&(FileHit){.id = pattern->id}, match->hits, match->count, sizeof(FileHit),
                 compare_hits);
}

// The first of the exclusions that matches `matched`, provided that none matches `unmatched`.
static const FilePattern *find_one_sided_exclusion(const Exclusion *exclusion,
                                                   const FileMatch *matched,
                                                   const FileMatch *unmatched) {
  if (is_excluded(unmatched, exclusion))
    return nullptr;
  while (exclusion && !find_hit(matched, exclusion->pattern))
    exclusion = exclusion->next;
  return exclusion ? exclusion->pattern : nullptr;
}

static bool is_selected(const FileMatch *match, const InputRule *rule) {
  const FileHit *hit = find_hit(match, rule->file);
  return hit && !hit->only_excludes;
}

// A file pattern by which the rule treats `matched` differently from `unmatched`, or null.
static const FilePattern *find_one_sided_pattern(const InputRule *rule, const FileMatch *matched,
                                                 const FileMatch *unmatched) {
  if (!is_selected(matched, rule))
    return nullptr;
  if (!is_selected(unmatched, rule))
    return rule->file;
  const FilePattern *found = find_one_sided_exclusion(rule->exclusions, matched, unmatched);
  for (const SectionPattern *pattern = rule->patterns; pattern && !found; pattern = pattern->next)
    found = find_one_sided_exclusion(pattern->exclusions, matched, unmatched);
  return found;
}

FilePatternDifference script_compare_files(const Script *script, const InputFile *first,
                                           const InputFile *second) {
  if (script_file_class(script, first) == script_file_class(script, second))
    return (FilePatternDifference){};
  FileMatch matches[2] = {};
  for (int side = 0; side < 2; side++) {
    matches[side] = *match_file(script, side ? second : first);
    matches[side].hits = memcpy(NEW_ARRAY(FileHit, matches[side].count), matches[side].hits,
                                matches[side].count * sizeof(FileHit));
  }
  FOR_EACH (rule, &script->rules) {
    for (int side = 0; *rule && (*rule)->is_from_user && side < 2; side++) {
      const FilePattern *pattern = find_one_sided_pattern(*rule, &matches[side], &matches[!side]);
      if (pattern)
        return (FilePatternDifference){pattern->text, location_text((*rule)->statement->location),
                                       matches[side].file, matches[!side].file};
    }
  }
  return (FilePatternDifference){};
}

bool script_has_user_rules(const Script *script) {
  for (size_t id = 1; id < script->rules.count; id++)
    if (script->rules.items[id]->is_from_user)
      return true;
  return false;
}

SectionRule script_match_section(const Script *script, const InputFile *file, const char *name,
                                 uint64_t flags) {
  const SectionMatch match =
      match_section(script, &(SectionQuery){.file = file, .name = name, .flags = flags});
  if (!match.pattern)
    return (SectionRule){.is_kept = match.is_kept};
  const InputRule *rule = match.pattern->rule;
  return (SectionRule){rule->id, rule->output->name, match.is_kept, rule->output->is_discard,
                       rule->output->constraint != CONSTRAINT_NONE};
}

const char *script_get_rule_location(const Script *script, uint32_t rule_id) {
  return location_text(script->rules.items[rule_id]->statement->location);
}
