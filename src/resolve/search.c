// Which archive members and --as-needed libraries the link takes, and in what order.
//
// GNU ld walks an archive's index again and again until a walk extracts nothing. To get the same
// order without the repeated walks, an index entry is queued when its symbol becomes wanted, keyed
// by the walk that would reach it next. Entries queued after the archive's turn wait for its next
// turn, or for the look back after the last input.

#include "internal.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/parallel.h"

#include <fnmatch.h>

static void queue_entry(Archive *archive, uint32_t entry) {
  const uint64_t walk = (archive->cursor >> 32) + (entry < (uint32_t)archive->cursor);
  const uint64_t key = walk << 32 | entry;
  vector_push(&archive->pending, key);
  uint64_t *heap = archive->pending.items;
  size_t i = archive->pending.count - 1;
  for (; i && heap[(i - 1) / 2] > key; i = (i - 1) / 2)
    heap[i] = heap[(i - 1) / 2];
  heap[i] = key;
}

static uint32_t next_entry(Archive *archive) {
  uint64_t *heap = archive->pending.items;
  const size_t count = --archive->pending.count;
  archive->cursor = heap[0];
  size_t i = 0;
  for (size_t child = 1; child < count; i = child, child = 2 * i + 1) {
    child += child + 1 < count && heap[child + 1] < heap[child];
    if (heap[count] <= heap[child])
      break;
    heap[i] = heap[child];
  }
  heap[i] = heap[count];
  return (uint32_t)archive->cursor;
}

#define FOR_EACH_OFFER(offer, resolver, symbol)                                                    \
  for (const Offer *offers = (resolver)->state->offers.items,                                      \
                   *offer = offers + (symbol)->first_offer;                                        \
       offer != offers; offer = offers + offer->next)

static Member *member_of(const Archive *archive, uint32_t entry) {
  return &archive->members.items[archive->index.items[entry].member];
}

void queue_offers(const Resolver *resolver, const Symbol *symbol) {
  FOR_EACH_OFFER (offer, resolver, symbol) {
    queue_entry(offer->archive, offer->entry);
  }
}

InputFileList resolver_offers(const Resolver *resolver, const Symbol *symbol) {
  InputFileList files = {};
  FOR_EACH_OFFER (offer, resolver, symbol) {
    vector_push(&files,
                archive_member_file(offer->archive, member_of(offer->archive, offer->entry)));
    // Offers are linked latest first.
    InputFile *earliest = files.items[files.count - 1];
    memmove((void *)(files.items + 1), (void *)files.items, (files.count - 1) * sizeof(void *));
    files.items[0] = earliest;
  }
  return files;
}

InputFileList resolver_unused_members(Resolver *resolver, const char *text, size_t limit) {
  InputFileList files = {};
  Map seen = {}; // an archive may be named many times
  FOR_EACH (library, &resolver->state->libraries) {
    void **slot = map_slot(&seen, (const void *)&library->archive, sizeof(Archive *));
    if (!library->archive || *slot)
      continue;
    *slot = library->archive;
    FOR_EACH (member, &library->archive->members) {
      if (files.count == limit || (member->file && member->file->is_loaded))
        continue;
      InputFile *file = archive_member_file(library->archive, member);
      if (!file->bytes.size || !memmem(file->bytes.data, file->bytes.size, text, strlen(text)))
        continue;
      finish_reading(resolver, file);
      if (!file->problem)
        vector_push(&files, file);
    }
  }
  return files;
}

void require_if_matching(Resolver *resolver, Symbol *symbol) {
  FOR_EACH (pattern, &resolver->options->resolve.undefined_globs)
    if (fnmatch(*pattern, symbol->name, 0) == 0)
      resolver_require(resolver, symbol, "--undefined-glob");
}

static bool may_extract(const Resolver *resolver, const Symbol *symbol) {
  return symbol->state == SYMBOL_UNDEFINED
             ? symbol->is_wanted
             : symbol->state == SYMBOL_COMMON && resolver->options->resolve.fortran_common;
}

void offer_archive(Resolver *resolver, Archive *archive) {
  enum { PREFETCH_DISTANCE = 16 };
  ResolverState *state = resolver->state;
  const bool has_globs = resolver->options->resolve.undefined_globs.count;
  for (uint32_t i = 0; i < archive->index.count; i++) {
    if (i + PREFETCH_DISTANCE < archive->index.count)
      prefetch(archive->index.items[i + PREFETCH_DISTANCE].symbol);
    Symbol *symbol = archive->index.items[i].symbol;
    if (has_globs)
      require_if_matching(resolver, symbol);
    vector_push(&state->offers, (Offer){archive, i, symbol->first_offer});
    symbol->first_offer = (uint32_t)state->offers.count - 1;
    if (may_extract(resolver, symbol))
      queue_entry(archive, i);
  }
}

// Extraction is serial, so the members that it is likely to take are read beforehand, in parallel:
// those that are wanted now, then those that these want, and so on.
typedef struct {
  Resolver *resolver;
  Archive *archive;
  Member **members;
  size_t first;
  atomic_size_t count;
} ReadAhead;

static void claim_member(ReadAhead *ahead, uint32_t entry) {
  Member *member = member_of(ahead->archive, entry);
  if (!member->is_claimed && !atomic_exchange(&member->is_claimed, true))
    ahead->members[ahead->count++] = member;
}

static void read_member_ahead(void *context, size_t index) {
  ReadAhead *ahead = context;
  InputFile *file = archive_member_file(ahead->archive, ahead->members[ahead->first + index]);
  read_file(ahead->resolver, file, false);
  if (file->problem || file->must_read_alone)
    return;
  for (uint32_t i = 0; i < file->symbol_count; i++) {
    const Symbol *symbol = file->symbols[i].symbol;
    if (file->symbols[i].use != USE_UNDEFINED || symbol->state != SYMBOL_UNDEFINED)
      continue;
    FOR_EACH_OFFER (offer, ahead->resolver, symbol) {
      if (offer->archive == ahead->archive) {
        claim_member(ahead, offer->entry);
        break;
      }
    }
  }
}

static void read_ahead(Resolver *resolver, Archive *archive) {
  ReadAhead ahead = {.resolver = resolver, .archive = archive};
  ahead.members = (Member **)heap_resize(nullptr, archive->members.count, sizeof(Member *));
  FOR_EACH (key, &archive->pending)
    if (may_extract(resolver, archive->index.items[(uint32_t)*key].symbol))
      claim_member(&ahead, (uint32_t)*key);
  for (size_t end; (end = ahead.count) > ahead.first; ahead.first = end)
    parallel_for(end - ahead.first, read_member_ahead, &ahead);
  free((void *)ahead.members);
}

// Only a strong definition of data replaces a COMMON symbol.
static bool overrides_common(Resolver *resolver, InputFile *file, const Symbol *symbol) {
  finish_reading(resolver, file);
  for (uint32_t i = 0; !file->problem && i < file->symbol_count; i++)
    if (file->symbols[i].symbol == symbol)
      return (file->symbols[i].use == USE_STRONG ||
              (file->symbols[i].use == USE_WEAK && file->symbols[i].is_unique)) &&
             file->symbols[i].type != TYPE_FUNCTION;
  return false;
}

// The member to extract for an index entry, or null.
static InputFile *wanted_member(Resolver *resolver, const Archive *archive, uint32_t entry) {
  const Symbol *symbol = archive->index.items[entry].symbol;
  if (!may_extract(resolver, symbol))
    return nullptr;
  InputFile *file = archive_member_file(archive, member_of(archive, entry));
  if (file->is_loaded ||
      (symbol->state == SYMBOL_COMMON && !overrides_common(resolver, file, symbol)))
    return nullptr;
  // "f@V" stays undefined until the end of resolution, even if "f@@V" defines it.
  if (symbol->has_version && resolver_find_default_version(resolver, symbol).file)
    return nullptr;
  return file;
}

static void extract_member(Resolver *resolver, const Archive *archive, InputFile *file,
                           const Symbol *symbol) {
  file->extracted_for = symbol;
  file->extracted_by = symbol->file;
  load_file(resolver, file, archive->position);
}

void extract_before_shared_definition(Resolver *resolver, const Symbol *symbol,
                                      const InputFile *user, uint32_t first_position) {
  const Offer *earliest = nullptr;
  FOR_EACH_OFFER (offer, resolver, symbol) {
    if (offer->archive->position >= first_position &&
        offer->archive->position < symbol->file->position)
      earliest = offer;
  }
  InputFile *file = earliest ? archive_member_file(earliest->archive,
                                                   member_of(earliest->archive, earliest->entry))
                             : nullptr;
  if (!file || file->is_loaded)
    return;
  extract_member(resolver, earliest->archive, file, symbol);
  file->extracted_by = user;
}

static bool search_archive(Resolver *resolver, Archive *archive) {
  if (!archive->pending.count)
    return false;
  read_ahead(resolver, archive);
  bool took_any = false;
  while (archive->pending.count) {
    const uint32_t entry = next_entry(archive);
    const Symbol *symbol = archive->index.items[entry].symbol;
    InputFile *file = wanted_member(resolver, archive, entry);
    if (file && symbol->file && symbol->file->position > archive->position) {
      vector_push(&archive->backward, entry);
    } else if (file) {
      extract_member(resolver, archive, file, symbol);
      took_any = true;
    }
  }
  archive->cursor = 0;
  return took_any;
}

// Another library's reference counts only if no library already brings this one in.
static bool is_shared_library_wanted(const Resolver *resolver, const InputFile *file) {
  const bool is_brought_in = map_find_string(&resolver->state->indirectly_needed, file->soname);
  for (uint32_t i = 0; i < file->symbol_count; i++) {
    const Symbol *symbol = file->symbols[i].symbol;
    if (file->symbols[i].use >= USE_WEAK && symbol->state == SYMBOL_UNDEFINED &&
        symbol->visibility == VISIBILITY_DEFAULT && symbol->is_wanted &&
        (symbol->is_referenced_strongly || symbol->is_required || !is_brought_in))
      return true;
  }
  return false;
}

bool search_library(Resolver *resolver, Library library) {
  if (library.archive)
    return search_archive(resolver, library.archive);
  InputFile *file = library.shared;
  if (map_find_string(&resolver->state->sonames, file->soname) ||
      (file->is_as_needed && !is_shared_library_wanted(resolver, file)))
    return false;
  load_file(resolver, file, file->position);
  return true;
}

// Where GNU ld would link, its answer stands: the symbol stays undefined.
static bool may_stay_undefined(const Options *options, const Symbol *symbol) {
  if (is_relocatable(options))
    return true;
  if (!symbol->is_referenced)
    return options->dynamic.undefined_in_libraries != POLICY_ERROR;
  return options->dynamic.undefined_in_objects != POLICY_ERROR &&
         symbol->visibility == VISIBILITY_DEFAULT;
}

static bool look_back(Resolver *resolver, Archive *archive) {
  const Options *options = resolver->options;
  bool took_any = false;
  FOR_EACH (entry, &archive->backward) {
    const Symbol *symbol = archive->index.items[*entry].symbol;
    InputFile *file = wanted_member(resolver, archive, *entry);
    // A shared library's versioned reference names a library in its DT_NEEDED that defines it.
    if (!file || symbol->state == SYMBOL_COMMON || (symbol->has_version && !symbol->is_referenced))
      continue;
    const char *advice = format_string(
        "%s refers to %s, which %s defines, but the archive comes first\n>>> move %s after %s",
        symbol->file->name, display_name(symbol->name), file->name, archive->path,
        symbol->file->path ? symbol->file->path : "the bitcode files");
    const Policy policy = options->resolve.backward_references;
    const bool stays_undefined = may_stay_undefined(options, symbol);
    if (policy == POLICY_ERROR)
      report_error("backward reference: %s", advice);
    else if (stays_undefined)
      report_warning("backward reference left undefined: %s", advice);
    else if (policy == POLICY_WARN)
      report_warning("backward reference: %s", advice);
    if (!stays_undefined) {
      extract_member(resolver, archive, file, symbol);
      took_any = true;
    }
  }
  archive->backward.count = 0;
  return took_any;
}

void resolver_settle(Resolver *resolver) {
  const ResolverState *state = resolver->state;
  for (bool took_any = true; took_any;) {
    add_dependent_libraries(resolver);
    took_any = false;
    FOR_EACH (library, &state->libraries)
      took_any |= search_library(resolver, *library);
    FOR_EACH (library, &state->libraries)
      if (!took_any && library->archive)
        took_any = look_back(resolver, library->archive);
  }
}
