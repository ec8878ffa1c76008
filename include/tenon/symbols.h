// Input files and global symbols, in a form common to bitcode and ELF.
#pragma once

#include "tenon/support/vector.h"

#include <stdatomic.h>

typedef struct Symbol Symbol;
typedef struct InputFile InputFile;
typedef struct SymbolTable SymbolTable;
typedef VECTOR(Symbol *) SymbolList;
typedef VECTOR(InputFile *) InputFileList;

// Types and visibilities have ELF's values (STT_*, STV_*).
enum { TYPE_NONE = 0, TYPE_OBJECT = 1, TYPE_FUNCTION = 2, TYPE_TLS = 6, TYPE_IFUNC = 10 };
enum { VISIBILITY_DEFAULT, VISIBILITY_INTERNAL, VISIBILITY_HIDDEN, VISIBILITY_PROTECTED };

// What stands behind a name. Each state gives way to those after it.
typedef enum {
  SYMBOL_UNDEFINED,
  SYMBOL_SHARED,
  SYMBOL_WEAK,
  SYMBOL_COMMON,
  SYMBOL_STRONG,
  SYMBOL_ASSIGNED, // by a script, --defsym or the linker
} SymbolState;

struct Symbol {
  const char *name; // "f@@V" is entered as "f"; "f@V" is a name of its own
  // The winner, and its index in file->symbols. While undefined, the first file to refer to it
  // (strongly, if any does), or null. null when assigned.
  InputFile *file;
  struct InputSection *section; // set by elf/; null for an absolute value
  uint64_t value;               // the offset in the section; the size while SYMBOL_COMMON
  struct SymbolSlots *slots;    // elf/: entries in the GOT, PLT and symbol tables
  uint32_t file_index;
  uint32_t name_length;
  uint32_t first_offer;    // resolver: the archive members that define it
  uint32_t comdat_owner;   // resolver: 1 + the id of the file whose comdat of this name won
  uint16_t version;        // elf/: an index for .gnu.version; 0 if a version script made it local
  uint8_t needs;           // elf/: NEEDS_* bits
  uint8_t state : 3;       // SymbolState
  uint8_t visibility : 2;  // the most constraining of all
  uint8_t has_version : 1; // the name contains a single @
  uint8_t is_wrapped : 1;  // references go elsewhere: a --wrap name, or its __real_ form
  uint8_t is_wanted : 1;   // referred to strongly by anything, a shared library included
  uint8_t type : 4;
  uint8_t is_referenced : 1;          // by an object, bitcode, a script or an option
  uint8_t is_referenced_strongly : 1; // by one of those, and not weakly
  uint8_t is_in_shared : 1;           // defined or referred to by a shared library
  uint8_t is_in_native : 1; // defined or referred to by an ELF object that is not from LTO
  uint8_t common_alignment_log2 : 6;
  uint8_t is_required : 1;       // named by an option or a script: see Resolver.requirements
  uint8_t is_redefined : 1;      // a script or --defsym assigns it, whatever the files say
  uint8_t is_exported : 1;       // elf/: defined here, and listed in the dynamic symbol table
  uint8_t is_preemptible : 1;    // elf/: the loader decides what it means
  uint8_t is_removed_by_lto : 1; // bitcode defined it, and the lowered code has no such global
  uint8_t is_file_local : 1;     // a static that was made global only to cross LTO's pieces
  uint8_t is_section_bound : 1;  // elf/: a __start_ or __stop_ symbol that keeps sections alive
  uint8_t is_temporary : 1;      // is_file_local and private: it gets no symbol table entry
  uint8_t is_variant_pcs : 1;    // any file marks it with STO_AARCH64_VARIANT_PCS
  uint8_t is_tagged : 1;         // elf/: the loader gives the variable a memory tag
};

static inline bool is_defined_here(const Symbol *symbol) { return symbol->state > SYMBOL_SHARED; }

static inline const char *get_unversioned_name(const Symbol *symbol) {
  return symbol->has_version ? copy_string(symbol->name, strcspn(symbol->name, "@")) : symbol->name;
}

typedef enum : uint8_t {
  USE_UNDEFINED,
  USE_WEAK_UNDEFINED,
  USE_WEAK,
  USE_COMMON,
  USE_STRONG
} SymbolUse;

// The rule that the resolver applied to one file's symbol. It is updated if a winner loses later.
typedef enum {
  VERDICT_REFERENCE,
  VERDICT_WON,
  VERDICT_LOST_TO_STRONG,
  VERDICT_LOST_TO_COMMON, // a weak definition, or a COMMON that was no larger
  VERDICT_LOST_TO_EARLIER,
  VERDICT_LOST_WITH_COMDAT,
  VERDICT_LOST_TO_OBJECT, // a shared library's definition
  VERDICT_LOST_TO_ASSIGNMENT,
  VERDICT_DUPLICATE,
  VERDICT_EXCLUDED, // its section has SHF_EXCLUDE
} Verdict;

// One global symbol as one file sees it. A reader sets `name`; the resolver puts `symbol` in its
// place. For a reference that --wrap redirects, that is the symbol redirected to.
typedef struct {
  union {
    const char *name; // NUL-terminated
    Symbol *symbol;
  };
  uint32_t comdat; // 1 + an index into file->comdats, or 0
  SymbolUse use;
  uint8_t type;
  uint8_t verdict;
  uint8_t visibility : 2;
  uint8_t has_default_version : 1; // resolver: the name was "f@@V"
  uint8_t is_redirected : 1;       // resolver: by --wrap
  uint8_t is_appending : 1;        // strong, but the merge joins it with others of its kind
  uint8_t is_unique : 1;           // STB_GNU_UNIQUE: USE_WEAK, but it prevails over weak and COMMON
  uint8_t is_variant_pcs : 1;      // STO_AARCH64_VARIANT_PCS
  uint8_t is_excluded : 1;         // its section has SHF_EXCLUDE
  uint8_t is_from_assembly : 1;    // of bitcode: its value and its section group are unknown
  uint8_t is_non_prevailing : 1;   // of an LTO object: the bitcode's definition was not chosen
} FileSymbol;

// A comdat that deduplicates. Readers leave out the nodeduplicate kind.
typedef struct {
  union {
    const char *name;
    Symbol *signature;
  };
  uint32_t reader_index; // for the reader's own use
  uint32_t namesake;     // in place of `name`: 1 + the index of the file's symbol of that name
  bool is_kept;
} Comdat;

typedef enum {
  FILE_OBJECT,
  FILE_SHARED,
  FILE_BITCODE,
  FILE_GCC_IR,
  FILE_LOWERED,
  FILE_INTERNAL
} FileKind;

struct InputFile {
  const char *name;   // for messages: "a.o" or "lib.a(a.o)"
  const char *path;   // of the file, or of its archive
  const char *member; // null outside archives
  Bytes bytes;
  bool is_symbols_only; // --just-symbols

  // Set by the reader.
  FileKind kind;
  const char *problem;  // why the file cannot be used; reported only if the link takes the file
  bool must_read_alone; // asks for a second call, outside any parallel loop
  FileSymbol *symbols;
  Comdat *comdats;
  uint32_t symbol_count, comdat_count;
  StringList dependent_libraries;
  const char *soname; // of a shared library
  StringList needed;  // its DT_NEEDED entries
  union {
    struct ObjectFile *object; // FILE_OBJECT, FILE_LOWERED and FILE_INTERNAL
    struct SharedFile *shared;
    struct BitcodeFile *bitcode;
    struct GccIrFile *gcc_ir; // begins with an ObjectFile
  };

  bool is_gcc_lto_output; // a FILE_OBJECT that GCC compiled from the FILE_GCC_IR inputs

  // Set by the resolver.
  bool is_read, is_interned, is_loaded, is_as_needed, is_found_by_search;
  bool is_binary;                // -b binary wrapped it as an object
  uint32_t id;                   // the order of loading, and the index in Resolver.files
  uint32_t position;             // its place on the command line; a group has one place
  const Symbol *extracted_for;   // null unless a reference extracted this archive member
  const InputFile *extracted_by; // null if an option or a script did
};

static inline bool is_ir_file(const InputFile *file) {
  return file->kind == FILE_BITCODE || file->kind == FILE_GCC_IR;
}

static inline bool is_lto_output(const InputFile *file) {
  return file->kind == FILE_LOWERED || file->is_gcc_lto_output;
}

// Sections are laid out in this order of their files.
static inline uint64_t file_order(const InputFile *file) {
  return (uint64_t)file->position << 32 | file->id;
}

// Whether file->symbols[index] is the definition that won.
static inline bool is_winner(const InputFile *file, uint32_t index) {
  return file->symbols[index].verdict == VERDICT_WON;
}

SymbolTable *symbol_table_create();
// Thread-safe. The table keeps the name's address.
Symbol *symbol_table_intern(SymbolTable *table, const char *name);
// null if no input, archive index, script or option has the name.
Symbol *symbol_table_find(SymbolTable *table, const char *name);
// Visits every symbol, in parallel.
void symbol_table_for_each(void (*visit)(void *context, Symbol *symbol), void *context);
// Every symbol, in an order that differs from run to run.
SymbolList symbol_table_list(SymbolTable *table);
