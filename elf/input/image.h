// What the readers of objects and of shared libraries have in common.
#pragma once

#include "tenon/elf_passes.h"

// Names that older C libraries' <elf.h> lacks.
enum {
  SECTION_TYPE_LLVM_LINKER_OPTIONS = 0x6fff4c01,
  SECTION_TYPE_LLVM_ADDRSIG = 0x6fff4c03,
  SECTION_TYPE_LLVM_DEPENDENT_LIBRARIES = 0x6fff4c04,
  SECTION_TYPE_LLVM_CALL_GRAPH_PROFILE = 0x6fff4c09,
  SECTION_TYPE_AARCH64_ATTRIBUTES = 0x70000003,
  SECTION_TYPE_AARCH64_AUTH_RELR = 0x70000004,
  SECTION_TYPE_AARCH64_MEMTAG_GLOBALS_STATIC = 0x70000007,
  SECTION_TYPE_AARCH64_MEMTAG_GLOBALS_DYNAMIC = 0x70000008,
  COMPRESSION_TYPE_ZSTD = 2,
};

enum { MAX_SECTION_COUNT = 1 << 24, MAX_ALIGNMENT_LOG2 = 32, MAX_SECTION_SIZE_LOG2 = 48 };

// An ELF file whose section headers, and the bytes and names that they point to, are all in range.
typedef struct {
  Bytes bytes;
  uint16_t type;
  const SectionHeader *headers;
  uint32_t header_count;
  const char *section_names;
} Image;

// A symbol table whose names are all in range.
typedef struct {
  const ElfSymbol *symbols;
  const char *names;
  uint32_t count, first_global;
} SymbolView;

// Each of these returns what is wrong with the file, or null.
const char *view_strings(const Image *image, uint32_t index, Bytes *strings);
const char *view_symbols(const Image *image, const SectionHeader *header, SymbolView *view);
const char *read_object(InputFile *file, const Image *image);
const char *read_shared_library(InputFile *file, const Image *image);

static inline Bytes section_bytes(Bytes file, const SectionHeader *header) {
  return header->type == SHT_NOBITS ? (Bytes){} : (Bytes){file.data + header->offset, header->size};
}

static inline bool is_valid_alignment(uint64_t alignment) {
  return !(alignment & (alignment - 1)) && alignment <= UINT64_C(1) << MAX_ALIGNMENT_LOG2;
}

// The resolver's form of a global symbol, but for its comdat.
FileSymbol describe_symbol(const ElfSymbol *symbol, const char *names);

// Gives an SHF_COMPRESSED or .zdebug section the name, size and alignment of its plain form.
const char *open_compressed_section(InputSection *section);
