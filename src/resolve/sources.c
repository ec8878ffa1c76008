// Takes the command line's files and archives: reads them in parallel, then resolves them in order.

#include "internal.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/parallel.h"
#include "tenon/support/timing.h"

static void redirect(Resolver *resolver, const char *from, const char *to) {
  symbol_table_intern(resolver->table, from)->is_wrapped = true;
  *map_string_slot(&resolver->state->redirections, from) = symbol_table_intern(resolver->table, to);
}

Resolver *resolver_create(const Options *options, FileReader reader) {
  Resolver *resolver = NEW(Resolver);
  resolver->options = options;
  resolver->table = symbol_table_create();
  resolver->state = NEW(ResolverState);
  resolver->state->reader = reader;
  vector_push(&resolver->state->offers, (Offer){});
  FOR_EACH (name, &options->resolve.wrap) {
    redirect(resolver, *name, format_string("__wrap_%s", *name));
    redirect(resolver, format_string("__real_%s", *name), *name);
  }
  return resolver;
}

static void intern_file_names(SymbolTable *table, InputFile *file) {
  const char *names[INTERN_BATCH];
  Symbol *symbols[INTERN_BATCH];
  for (uint32_t first = 0; first < file->symbol_count; first += INTERN_BATCH) {
    FileSymbol *batch = file->symbols + first;
    const size_t count = MIN(INTERN_BATCH, file->symbol_count - first);
    for (size_t i = 0; i < count; i++)
      names[i] = batch[i].name;
    const uint64_t default_versions = symbol_table_intern_batch(table, names, count, symbols);
    for (size_t i = 0; i < count; i++) {
      batch[i].symbol = symbols[i];
      batch[i].has_default_version = default_versions >> i & 1;
    }
  }
  for (uint32_t i = 0; i < file->comdat_count; i++) {
    Comdat *comdat = &file->comdats[i];
    comdat->signature = comdat->namesake ? file->symbols[comdat->namesake - 1].symbol
                                         : symbol_table_intern(table, comdat->name);
  }
}

// "f@@V" also answers a reference to "f@V".
static IndexEntry make_versioned_entry(SymbolTable *table, const Symbol *symbol,
                                       const char *version, uint32_t member) {
  return (IndexEntry){.symbol =
                          symbol_table_intern(table, format_string("%s@%s", symbol->name, version)),
                      .member = member};
}

static void intern_index_names(SymbolTable *table, Archive *archive) {
  const char *names[INTERN_BATCH];
  Symbol *symbols[INTERN_BATCH];
  VECTOR(IndexEntry) further = {};
  for (size_t first = 0; first < archive->index.count; first += INTERN_BATCH) {
    IndexEntry *batch = archive->index.items + first;
    const size_t count = MIN(INTERN_BATCH, archive->index.count - first);
    for (size_t i = 0; i < count; i++)
      names[i] = batch[i].name;
    const uint64_t default_versions = symbol_table_intern_batch(table, names, count, symbols);
    for (size_t i = 0; i < count; i++) {
      batch[i].symbol = symbols[i];
      if (default_versions >> i & 1)
        vector_push(&further,
                    make_versioned_entry(table, symbols[i],
                                         names[i] + symbols[i]->name_length + strlen("@@"),
                                         batch[i].member));
    }
  }
  vector_append(&archive->index, further.items, further.count);
}

void read_file(Resolver *resolver, InputFile *file, bool is_alone) {
  const FileReader reader = resolver->state->reader;
  if (file->problem || file->is_interned)
    return;
  if (!file->is_read)
    reader.read(reader.context, file, false);
  file->is_read = true;
  if (file->must_read_alone && is_alone) {
    reader.read(reader.context, file, true);
    file->must_read_alone = false;
  }
  if (file->problem || file->must_read_alone)
    return;
  intern_file_names(resolver->table, file);
  file->is_interned = true;
}

void finish_reading(Resolver *resolver, InputFile *file) { read_file(resolver, file, true); }

typedef struct {
  Source source;
  bool lists_members, reads_index;
} Opening;

typedef struct {
  const Archive *archive;
  Member *member;
} EagerMember;

typedef struct {
  Resolver *resolver;
  Opening *openings;
  VECTOR(EagerMember) members;
} Reading;

static void open_source(void *context, size_t index) {
  const Reading *reading = context;
  const Opening *opening = &reading->openings[index];
  Archive *archive = opening->source.archive;
  if (opening->source.file)
    read_file(reading->resolver, opening->source.file, false);
  if (opening->lists_members)
    archive_list_members(archive);
  if (opening->reads_index) {
    archive_read_index(archive);
    intern_index_names(reading->resolver->table, archive);
  }
}

static void read_member(void *context, size_t index) {
  const Reading *reading = context;
  const EagerMember eager = reading->members.items[index];
  read_file(reading->resolver, archive_member_file(eager.archive, eager.member), false);
}

// An ar without GCC's plugin indexes a slim LTO object by its ELF symbols, not by those of its IR.
static void unindex_slim_members(Archive *archive, const Symbol *slim_marker) {
  FOR_EACH (entry, &archive->index)
    if (entry->symbol == slim_marker)
      archive->members.items[entry->member].is_indexed = false;
}

static void read_sources(Resolver *resolver, const Source *sources, size_t count) {
  Reading reading = {.resolver = resolver, .openings = NEW_ARRAY(Opening, count)};
  // An archive may be named several times; one task does all the work on it.
  Map first_openings = {};
  for (size_t i = 0; i < count; i++) {
    reading.openings[i].source = sources[i];
    Archive *archive = sources[i].archive;
    if (!archive)
      continue;
    void **slot = map_slot(&first_openings, (const void *)&sources[i].archive, sizeof(Archive *));
    Opening *first = *slot ? *slot : (*slot = &reading.openings[i]);
    first->lists_members = true;
    if (!sources[i].whole_archive && !archive->is_index_read)
      first->reads_index = archive->is_index_read = true;
  }
  parallel_for(count, open_source, &reading);

  const Symbol *slim_marker = symbol_table_find(resolver->table, "__gnu_lto_slim");
  for (size_t i = 0; i < count; i++) {
    if (!sources[i].archive)
      continue;
    if (slim_marker && reading.openings[i].reads_index)
      unindex_slim_members(sources[i].archive, slim_marker);
    FOR_EACH (member, &sources[i].archive->members)
      if ((sources[i].whole_archive || !member->is_indexed) &&
          !atomic_exchange(&member->is_claimed, true))
        vector_push(&reading.members, (EagerMember){sources[i].archive, member});
  }
  parallel_for(reading.members.count, read_member, &reading);
}

// GNU ar leaves out of the index any bitcode that its plug-in cannot read.
static void complete_index(Resolver *resolver, Archive *archive) {
  typeof(archive->index) indexed = archive->index;
  archive->index = (typeof(indexed)){};
  vector_reserve(&archive->index, indexed.count);
  size_t copied = 0;
  for (uint32_t m = 0; m < archive->members.count; m++) {
    InputFile *file = archive->members.items[m].file;
    if (archive->members.items[m].is_indexed)
      continue;
    finish_reading(resolver, file);
    if (file->problem && !archive->index_word_size)
      report_warning("%s: %s; the member is left out", file->name, file->problem);
    for (; copied < indexed.count && indexed.items[copied].member < m; copied++)
      vector_push(&archive->index, indexed.items[copied]);
    for (uint32_t i = 0; !file->problem && i < file->symbol_count; i++) {
      const FileSymbol *entry = &file->symbols[i];
      if (entry->use < USE_WEAK)
        continue;
      vector_push(&archive->index, (IndexEntry){.symbol = entry->symbol, .member = m});
      const char *version =
          entry->has_default_version ? resolver_extent(resolver, file, i).default_version : nullptr;
      if (version)
        vector_push(&archive->index,
                    make_versioned_entry(resolver->table, entry->symbol, version, m));
    }
  }
  vector_append(&archive->index, indexed.items + copied, indexed.count - copied);
  vector_free(&indexed);
}

// Each --whole-archive occurrence of an archive adds its members again.
static void load_whole_archive_member(Resolver *resolver, InputFile *file, uint32_t position) {
  if (file->extracted_for)
    return;
  if (file->is_loaded && !file->problem) {
    InputFile *copy = NEW(InputFile);
    *copy = (InputFile){
        .name = file->name, .path = file->path, .member = file->member, .bytes = file->bytes};
    file = copy;
  }
  load_file(resolver, file, position);
}

// Returns the library that the source is, if a group should search it again.
static Library resolve_source(Resolver *resolver, const Source *source, uint32_t position) {
  Archive *archive = source->archive;
  InputFile *file = source->file;
  if (source->whole_archive && archive) {
    FOR_EACH (member, &archive->members)
      load_whole_archive_member(resolver, archive_member_file(archive, member), position);
    return (Library){};
  }
  if (file && (file->kind != FILE_SHARED || file->problem)) {
    load_file(resolver, file, position);
    return (Library){};
  }
  const Library library = {archive, file};
  if (file || !archive->is_offered)
    vector_push(&resolver->state->libraries, library);
  if (file) {
    file->position = position;
    vector_push(&resolver->shared_libraries, file);
  } else {
    archive->position = position;
    if (!archive->is_offered) {
      complete_index(resolver, archive);
      offer_archive(resolver, archive);
    }
    archive->is_offered = true;
  }
  search_library(resolver, library);
  return library;
}

static void resolve_sources(Resolver *resolver, const Source *sources, size_t count) {
  VECTOR(Library) group = {};
  for (size_t i = 0; i < count;) {
    const uint32_t position = ++resolver->state->next_position, number = sources[i].group;
    group.count = 0;
    do {
      const Library library = resolve_source(resolver, &sources[i++], position);
      if (library.archive || library.shared)
        vector_push(&group, library);
    } while (number && i < count && sources[i].group == number);
    for (bool took_any = number; took_any;) {
      took_any = false;
      FOR_EACH (library, &group)
        took_any |= search_library(resolver, *library);
    }
  }
  vector_free(&group);
}

void add_dependent_libraries(Resolver *resolver) {
  ResolverState *state = resolver->state;
  while (state->files_examined < resolver->files.count) {
    const InputFile *file = resolver->files.items[state->files_examined++];
    if (resolver->options->resolve.undefined_globs.count && file->kind != FILE_SHARED)
      for (uint32_t i = 0; i < file->symbol_count; i++)
        if (is_winner(file, i))
          require_if_matching(resolver, file->symbols[i].symbol);
    if (resolver->options->resolve.dependent_libraries && !is_relocatable(resolver->options))
      FOR_EACH (name, &file->dependent_libraries)
        state->reader.add_dependent_library(state->reader.context, file, *name);
  }
}

void resolver_add_sources(Resolver *resolver, const Source *sources, size_t count) {
  TIMED("read symbols", read_sources(resolver, sources, count));
  exit_on_errors();
  TIMED("resolve symbols", resolve_sources(resolver, sources, count));
  exit_on_errors();
  add_dependent_libraries(resolver);
}
