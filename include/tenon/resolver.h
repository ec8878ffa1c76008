// The one resolver. It picks the definition of every name, for bitcode and ELF alike, extracts
// archive members in GNU ld's order, and records why.
#pragma once

#include "tenon/options.h"
#include "tenon/symbols.h"

typedef struct Archive Archive;

typedef struct {
  uint64_t size, alignment;
  bool is_absolute;
  uint64_t value;              // if absolute
  const char *default_version; // V of a definition "f@@V", or null
} Extent;

// How the resolver reaches the file formats, which it does not know.
typedef struct {
  void *context;
  // Fills in the reader's part of the file. It runs in parallel, also on members that the link may
  // never take, so it reports nothing. Called again, alone, if it set must_read_alone.
  void (*read)(void *context, InputFile *file, bool is_alone);
  // The size and alignment of a definition; 0 where unknown.
  Extent (*extent)(const InputFile *file, uint32_t index);
  // Finds a library that a loaded file names and passes it to the resolver.
  void (*add_dependent_library)(void *context, const InputFile *user, const char *name);
} FileReader;

// An option or script names the symbol, so it is extracted and LTO and garbage collection keep it.
typedef struct {
  Symbol *symbol;
  const char *reason; // "the entry point", "-u", "kernel.ld:12"
} Requirement;

typedef enum {
  CLASH_DUPLICATE,
  CLASH_TLS,
  CLASH_FUNCTION_AND_VARIABLE,
  CLASH_SIZE, // LTO finds these two; the first file's definition won
  CLASH_SIGNATURE,
} ClashKind;

// Two files that disagree on a symbol; src/report words the message.
typedef struct {
  ClashKind kind;
  const Symbol *symbol;
  const InputFile *files[2];
  uint32_t indices[2];
} Clash;

typedef struct {
  InputFile *file;
  uint32_t index;
} SymbolPlace;

typedef struct {
  const Options *options;
  SymbolTable *table;
  InputFileList files;            // those that the link takes, in the order it took them
  InputFileList shared_libraries; // all that were given, needed or not
  InputFileList files_with_commons;
  VECTOR(SymbolPlace) versioned_uses; // the symbols of ELF objects that have @ in their names
  VECTOR(Requirement) requirements;
  VECTOR(Clash) clashes;
  SymbolList assigned; // in the order of their first assignment
  struct ResolverState *state;
} Resolver;

// A file or an archive of the command line. Exactly one pointer is set.
typedef struct {
  InputFile *file;
  Archive *archive;
  bool whole_archive;
  uint32_t group; // sources with the same nonzero number are searched together
} Source;

Resolver *resolver_create(const Options *options, FileReader reader);

bool is_archive(Bytes bytes);
Archive *archive_open(const char *path, Bytes bytes);
// The files between --start-lib and --end-lib.
Archive *archive_of_files(InputFileList files);
// The first member's bytes, to tell which architecture a library is for. Empty if there is none.
Bytes archive_first_member(Archive *archive);

// Reads the sources in parallel, then resolves them in order.
void resolver_add_sources(Resolver *resolver, const Source *sources, size_t count);

// A strong reference from outside the files. It extracts from archives scanned later, or at the
// next resolver_settle.
void resolver_require(Resolver *resolver, Symbol *symbol, const char *reason);

// A script, --defsym or the linker defines the symbol, in place of any file's definition.
void resolver_assign(Resolver *resolver, Symbol *symbol);

// What the files alone say of a symbol. That is the symbol itself, unless it is assigned: then it
// is a second record, which DEFINED and `a = a + 1` read. The best definition in a file keeps
// VERDICT_WON until its section is known. Thread-safe.
Symbol *resolver_file_definition(const Resolver *resolver, Symbol *symbol);

// Looks back through every library for what is still undefined. Call it after the last source and
// after any later requirement or late reference.
void resolver_settle(Resolver *resolver);

// Code generation may name symbols that the bitcode did not. This reads the lowered objects and
// extracts members for their references, without taking their definitions. Afterwards, see whether
// Resolver.files has gained bitcode or a removed definition is needed, and if so lower again.
void resolver_add_late_references(Resolver *resolver, InputFileList lowered);

// Replaces the bitcode's definitions with those of the final lowered objects.
void resolver_add_lowered(Resolver *resolver, InputFileList lowered);

// For a symbol "f@V": the definition "f@@V" that prevails among the objects, or else the first in a
// shared library, needed or not. Its file is null if there is none.
SymbolPlace resolver_find_default_version(const Resolver *resolver, const Symbol *versioned);

// Resolves an undefined "f@V" to a shared library's f, and makes that library needed.
void resolver_bind_to_library(Resolver *resolver, Symbol *symbol, InputFile *file, uint32_t index);

Extent resolver_extent(const Resolver *resolver, const InputFile *file, uint32_t index);

// The members that define the symbol according to an archive's index, extracted or not.
InputFileList resolver_offers(const Resolver *resolver, const Symbol *symbol);
// For messages: reads at most `limit` of the archive members that were not extracted and that
// contain the text.
InputFileList resolver_unused_members(Resolver *resolver, const char *text, size_t limit);
