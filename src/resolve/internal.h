// What the files of the resolver share.
#pragma once

#include "tenon/resolver.h"
#include "tenon/support/map.h"

enum { INTERN_BATCH = 64 };

// Interns at most INTERN_BATCH names, overlapping their cache misses. Bit i of the result is set if
// names[i] was "f@@V". Thread-safe.
uint64_t symbol_table_intern_batch(SymbolTable *table, const char *const *names, size_t count,
                                   Symbol **symbols);

typedef struct {
  uint64_t header_offset;
  const char *name; // not NUL-terminated
  uint32_t name_length;
  bool is_indexed;
  atomic_bool is_claimed; // a thread is reading it, or has
  Bytes bytes;
  InputFile *file;
} Member;

// One line of an archive's index.
typedef struct {
  union {
    const char *name;
    Symbol *symbol;
  };
  uint32_t member;
} IndexEntry;

struct Archive {
  const char *path;
  Bytes bytes;
  bool is_thin, is_listed;
  VECTOR(Member) members;
  Bytes index_bytes;
  uint8_t index_word_size;
  VECTOR(IndexEntry) index;

  // The search: see search.c.
  bool is_index_read, is_offered;
  uint32_t position;
  VECTOR(uint64_t) pending;
  uint64_t cursor;
  VECTOR(uint32_t) backward;
};

// Both report a damaged archive as an error. Each may run in parallel on different archives.
void archive_list_members(Archive *archive);
void archive_read_index(Archive *archive);
// The member as a file that is not yet read. Thread-safe for different members.
InputFile *archive_member_file(const Archive *archive, Member *member);

// Links the index entries, of all archives, that define one symbol.
typedef struct {
  Archive *archive;
  uint32_t entry, next;
} Offer;

// Something that the link takes from only on demand: an archive, or an --as-needed library.
typedef struct {
  Archive *archive;
  InputFile *shared;
} Library;

typedef struct ResolverState {
  FileReader reader;
  VECTOR(Offer) offers; // the first is unused
  VECTOR(Library) libraries;
  Map redirections;      // --wrap: name to Symbol
  Map file_definitions;  // name to Symbol
  Map sonames;           // of the shared libraries loaded
  Map indirectly_needed; // the names in their DT_NEEDED entries
  uint32_t next_position;
  size_t files_examined; // for dependent libraries and --undefined-glob
} ResolverState;

// Calls the reader, then interns the file's names. Thread-safe unless is_alone.
void read_file(Resolver *resolver, InputFile *file, bool is_alone);
// Completes the reading of a file, outside any parallel loop.
void finish_reading(Resolver *resolver, InputFile *file);
// Applies the rules to file->symbols[index].
void add_symbol(Resolver *resolver, InputFile *file, uint32_t index);
// Makes the file part of the link and applies the rules to its symbols.
void load_file(Resolver *resolver, InputFile *file, uint32_t position);

// Queues the archive members that offer the symbol.
void queue_offers(const Resolver *resolver, const Symbol *symbol);
// Scans an archive, or loads an --as-needed library that is wanted. Returns whether it took any.
bool search_library(Resolver *resolver, Library library);
// For a late reference by `user` to a SYMBOL_SHARED: extracts the member that would have defined it
// if the reference had been known at `first_position`.
void extract_before_shared_definition(Resolver *resolver, const Symbol *symbol,
                                      const InputFile *user, uint32_t first_position);
void offer_archive(Resolver *resolver, Archive *archive);
void add_dependent_libraries(Resolver *resolver);
void require_if_matching(Resolver *resolver, Symbol *symbol);
