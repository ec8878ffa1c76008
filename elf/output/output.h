// What the parts of the writer share.
#pragma once

#include "synthetic/synthetics.h"

typedef struct Writer {
  ElfLink *link;
  OutputFile *file;
  _Atomic uint64_t digest[2]; // of what has been written, for the build id
  OutputSection *symbols, *symbol_names, *extended_indices, *section_names;
  struct SymbolPlan *symbol_plan;
  uint32_t first_global;
  bool has_gnu_symbols;                     // ifuncs or unique symbols, which set the file's OS ABI
  uint32_t *name_offsets, *section_symbols; // by output section index
  uint64_t header_table_offset;
} Writer;

static inline bool emits_relocations(const Options *options) {
  return is_relocatable(options) || options->emit_relocations;
}

// In ObjectFile.output_indices: a local that a relocation names, before the symbol table is
// written.
constexpr uint32_t NOT_YET_INDEXED = UINT32_MAX;

// One made by -r or --emit-relocs, as opposed to the loader's.
static inline bool is_relocation_table(const OutputSection *output) {
  return output->type == SHT_RELA && !(output->flags & SHF_ALLOC) && !output->rule;
}

static inline bool has_section_symbol(const OutputSection *output) {
  return output->rule || output->flags & SHF_ALLOC || output->type == SHT_PROGBITS;
}

// write.c
void number_sections(const Layout *layout);
// Thread-safe.
void write_bytes(Writer *writer, uint64_t offset, const void *data, size_t size);
OutputSection *make_output_section(const char *name, uint32_t type, uint64_t alignment);
void append_member(OutputSection *output, InputSection *section);

// chunks.c: a range of the file, or of one section, that one thread fills.
typedef struct {
  uint64_t from, to;
  OutputSection *const *sections; // those that it overlaps, by increasing offset
  size_t section_count;
} Chunk;
typedef VECTOR(Chunk) ChunkList;

// `sections` is in order of file offset, and has to outlive the chunks.
void divide_into_chunks(const ElfLink *link, OutputSectionList sections, uint64_t chunk_size,
                        ChunkList *chunks);
// The result is valid until this thread's next call.
const uint8_t *fill_chunk(const ElfLink *link, const Chunk *chunk);

// compress.c
void compress_debug_sections(const ElfLink *link);

// symbol_table.c
void plan_symbol_table(Writer *writer);
size_t symbol_task_count(const Writer *writer);
void write_symbols(Writer *writer, size_t task);

// relocatable.c: the relocation tables and groups of -r and --emit-relocs.
void add_relocation_tables(Writer *writer);
uint32_t group_signature_index(const Writer *writer, const OutputSection *group);

// headers.c: the entry size that all of a section's members agree on, or 0.
uint64_t common_entry_size(const OutputSection *output);
void add_section_names(Writer *writer);
void write_headers(Writer *writer);
