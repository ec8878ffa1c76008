// The sections that the linker makes, and what the relocation scan records for them.
#pragma once

#include "aarch64/relocations.h"
#include "synthetic/relocation_tables.h"
#include "tenon/elf_passes.h"
#include "tenon/support/map.h"

enum { SECTION_TYPE_ANDROID_RELR = 0x6fffff00 };

// What a symbol's uses ask for. The four lowest bits are GOT entries: 1 << GotKind.
enum {
  NEEDS_PLT = 1 << 4,
  NEEDS_FIXED_ADDRESS =
      1 << 5,             // a copy of a library's variable, or a PLT entry that is the function
  NEEDS_LISTING = 1 << 6, // in the symbol tables, as undefined
  NEEDS_UNPAIRED_LOAD = 1 << 7, // one file's own: see is_in_got_pair
};

typedef enum {
  GOT_ADDRESS,
  GOT_THREAD_OFFSET,
  GOT_TLS_PAIR, // a module number and an offset, for __tls_get_addr
  GOT_DESCRIPTOR,
  GOT_TLS_MODULE, // a pair with offset 0; the output has one
  GOT_HEADER,     // the address of .dynamic
  GOT_SIGNED_ADDRESS,
  GOT_SIGNED_DESCRIPTOR,
} GotKind;

static inline bool is_signed_got_kind(GotKind kind) {
  return kind == GOT_SIGNED_ADDRESS || kind == GOT_SIGNED_DESCRIPTOR;
}

typedef struct SymbolSlots {
  uint32_t got_words[GOT_TLS_MODULE]; // by GotKind
  uint32_t plt_index;
  uint32_t dynamic_index, table_index; // in .dynsym and .symtab
  // An ifunc's section and value lead to its PLT entry. These are its resolver's.
  InputSection *resolver_section;
  uint64_t resolver_value;
} SymbolSlots;

SymbolSlots *slots_of(Symbol *symbol);

// A pointer in the output that the loader has to set.
typedef struct {
  const InputSection *section;
  const Relocation *relocation;
} PointerSite;
typedef VECTOR(PointerSite) PointerSiteList;

// A use of a GOT entry that is signed, or that is for a symbol plus an addend. Both are rare.
typedef struct {
  const Relocation *relocation;
  GotKind kind;
} DisplacedUse;

typedef struct FileScan {
  uint8_t *needs;                   // by symbol index
  VECTOR(uint32_t) needy;           // the indices that have any
  Symbol **stand_ins;               // by symbol index, for the locals among them
  PointerSiteList relative;         // to this output
  PointerSiteList symbolic;         // to preemptible symbols
  PointerSiteList assigned;         // to a script's symbols, which may turn out to be absolute
  PointerSiteList plt_offsets;      // R_AARCH64_PLT32, which may need a thunk
  PointerSiteList signed_pointers;  // R_AARCH64_AUTH_ABS64
  PointerSiteList function_results; // R_AARCH64_FUNCINIT64
  VECTOR(DisplacedUse) displaced;
  bool uses_got, uses_small_got, uses_tls_module, has_branch_outside_code;
} FileScan;

typedef struct {
  Symbol *symbol;
  GotKind kind;
  int64_t addend;
} GotEntry;

// One word of the GOT: its value or, if the loader sets it, the relocation's addend.
typedef struct {
  uint64_t value;
  uint32_t dynamic_type;
  const Symbol *dynamic_symbol; // of a relative relocation: its target, if that has a memory tag
} GotWord;

typedef struct {
  const char *name;
  uint8_t type;
  const InputSection *section;
  uint64_t offset, size;
} SyntheticLocal;

// A section that the link does not need is null.
typedef struct Synthetics {
  InputSectionList sections;
  InputSection *got, *plt, *got_plt, *plt_relocations, *relocations, *packed_relocations;
  InputSection *dynamic, *dynamic_symbols, *dynamic_strings, *gnu_hash, *sysv_hash;
  InputSection *versions, *version_definitions, *version_needs;
  InputSection *interpreter, *eh_frame_header, *property, *build_id;
  InputSection *signed_relr, *tag_descriptors;
  Symbol *got_symbol, *dynamic_symbol;

  VECTOR(GotEntry) got_entries;
  Map displaced_words; // where the entries that are signed or have an addend are
  uint32_t tls_module_word;
  SymbolList plt_symbols; // ifuncs last
  SymbolList copies;      // one symbol for each copy relocation
  SymbolList undefined;   // those in use that this output does not define, in order of first use
  PointerSiteList function_results;
  VECTOR(SyntheticLocal) locals;
  uint32_t features;
  bool are_addresses_assigned, has_branch_outside_code, has_static_tls, has_signed_pointers;
  struct DynamicRelocations *dynamic_relocations;
  struct DynamicSymbols *dynamic_table;
  struct SignedRelr *signed_relr_state;
  struct TaggedGlobals *tagged_globals; // null if the output has none
} Synthetics;

typedef void WriteFunction(const void *link, const InputSection *section, uint8_t *buffer);

typedef struct {
  const char *name;
  uint32_t type, flags;
  uint64_t alignment, size;
  WriteFunction *write; // given the link, unless `context` is set
  void (*write_part)(const void *link, uint64_t from, uint64_t to, uint8_t *buffer); // or this
  const void *context;
  const void *data; // in place of `write`
} SectionRecipe;

InputSection *make_section(const ElfLink *link, SectionRecipe recipe);
// Also hands it to the script.
InputSection *add_section(const ElfLink *link, SectionRecipe recipe);
// A section of one note. Null contents.data leaves zeros.
InputSection *add_note(const ElfLink *link, const char *name, const char *owner, uint32_t type,
                       uint64_t alignment, Bytes contents);

static inline bool is_placed(const InputSection *section) { return section && section->output; }

static inline uint64_t address_or_zero(const InputSection *section) {
  return is_placed(section) ? section_address(section) : 0;
}

// The first, or null.
static inline const OutputSection *section_of_type(const Layout *layout, uint32_t type) {
  FOR_EACH (output, &layout->sections)
    if ((*output)->type == type)
      return *output;
  return nullptr;
}

// As referent_of, after the scan: a local that has GOT or PLT entries comes with a Symbol.
static inline Referent placed_referent(const ObjectFile *file, uint32_t index) {
  Symbol *const *stand_ins = file->scan->stand_ins;
  if (stand_ins && index < file->first_global && stand_ins[index]) {
    Symbol *symbol = stand_ins[index];
    return (Referent){symbol, symbol->section, symbol->value, symbol->type, false};
  }
  return referent_of(file, index);
}

static inline uint64_t referent_address(Referent referent, int64_t addend) {
  const InputSection *section = referent.section;
  if (!section)
    return (!referent.symbol || is_defined_here(referent.symbol) ? referent.value : 0) +
           (uint64_t)addend;
  if (section->kind == SECTION_REGULAR && section->output)
    return section_address(section) + referent.value + (uint64_t)addend;
  // With a section symbol, it is the addend that picks a merged string.
  if (referent.type == STT_SECTION)
    return elf_offset_address(section, referent.value + (uint64_t)addend);
  return elf_offset_address(section, referent.value) + (uint64_t)addend;
}

static inline bool are_got_loads_paired(const ObjectFile *file, uint32_t index) {
  return !(file->scan->needs[index] & NEEDS_UNPAIRED_LOAD);
}

// Whether the loader may write to the section.
static inline bool takes_dynamic_relocations(const ElfLink *link, const InputSection *section) {
  return section->flags & SHF_WRITE || link->options->dynamic.allow_text_relocations;
}

// Whether a pointer in it to a preemptible symbol is the loader's to set. A program at a fixed
// address rather owns the symbol than has its read-only pages written to.
static inline bool takes_symbolic_pointers(const ElfLink *link, const InputSection *section) {
  return section->flags & SHF_WRITE ||
         (link->options->dynamic.allow_text_relocations && is_position_independent(link->options));
}

// A program's descriptors are relaxed away, but only a descriptor can give a variable that the
// loader does not find the address 0.
static inline bool keeps_tls_descriptor(const ElfLink *link, const Symbol *symbol) {
  return link->options->output_kind == OUTPUT_SHARED ||
         (symbol && symbol->is_preemptible && symbol->state == SYMBOL_UNDEFINED);
}

// Whether the symbol's address changes with where the output is loaded.
bool moves_with_output(const ElfLink *link, const Symbol *symbol);

bool wants_executable_stack(const ElfLink *link);

// slots.c
void allocate_slots(ElfLink *link);
// A relocation's global symbol, or the proxy for its local one, which is made on first use.
Symbol *get_symbol_or_proxy(const ObjectFile *file, uint32_t index);

// got.c
void add_got_entry(const ElfLink *link, GotEntry entry);
bool has_got_entry(const ElfLink *link, GotEntry entry);
void create_got(const ElfLink *link);
// Returns how many of `words` the entry has.
size_t got_entry_words(const ElfLink *link, GotEntry entry, GotWord words[2]);
uint64_t got_address(const ElfLink *link);
uint64_t got_entry_address(const ElfLink *link, GotEntry entry);

// plt.c
void create_plt(const ElfLink *link);
uint64_t plt_offset(const ElfLink *link, const Symbol *symbol);

// dynamic_relocations.c
bool has_unpacked_relocations(const ElfLink *link);
void create_dynamic_relocations(const ElfLink *link);
// Returns whether a size changed.
bool size_dynamic_relocations(const ElfLink *link);
// Addresses are final.
void finish_dynamic_relocations(const ElfLink *link);
void check_assigned_pointers(const ElfLink *link);
// Whether a pointer's place in the file is to stay as it is.
bool is_left_to_loader(const ElfLink *link, const InputSection *section,
                       const Relocation *relocation, Referent referent);
RelocationRange get_dynamic_relocation_range(const ElfLink *link);
bool has_text_relocations(const ElfLink *link);
// For a static program: counts the relocations that sign pointers, and writes them unless null.
size_t write_static_relocations(const ElfLink *link, Relocation *relocations);
typedef VECTOR(uint64_t) WordList;
// Replaces `packed` with the RELR form of the addresses, which it sorts.
void encode_relr(WordList *packed, uint64_t *addresses, size_t count);
void write_relr(const WordList *packed, const InputSection *section, uint8_t *buffer);
// Whether the location suits RELR, and an option asks for that.
bool is_packable(const ElfLink *link, const InputSection *section, uint64_t offset);

// dynamic_symbols.c
void create_dynamic_symbols(ElfLink *link);
// dynamic_section.c
void create_dynamic_section(const ElfLink *link);
bool size_dynamic_section(const ElfLink *link);

// symbol_entry.c: a global's entry in a symbol table, but for its name.
typedef struct {
  ElfSymbol symbol;
  uint32_t section_index; // of an output section; symbol.section holds any special index
} SymbolEntry;
// Only the binding and the type.
SymbolEntry global_symbol_outline(const ElfLink *link, const Symbol *symbol);
SymbolEntry global_symbol_entry(const ElfLink *link, const Symbol *symbol, bool is_dynamic);
void place_symbol_entry(const ElfLink *link, SymbolEntry *entry, const InputSection *section,
                        uint64_t offset);
