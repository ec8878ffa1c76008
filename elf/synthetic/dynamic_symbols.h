// The dynamic symbol table and its strings, shared by the sections that refer to them.
#pragma once

#include "synthetic/synthetics.h"
#include "tenon/support/map.h"

typedef struct DynamicSymbols {
  SymbolList symbols; // without the null entry; those that the loader can look up come last
  size_t local_count; // section symbols, which come first and have a blank Symbol
  size_t first_hashed;
  uint32_t *hashes, *sysv_hashes; // GNU hashes, by index into `symbols`
  uint32_t *name_offsets;         // likewise; the names follow `strings`
  uint32_t bucket_count;
  bool has_gnu_sizes;
  ByteBuffer strings; // of libraries, versions and paths
  Map string_offsets;
  uint32_t definition_count, need_count; // of versions, and of libraries whose versions are needed
} DynamicSymbols;

// The string's offset in .dynstr. Every string is added before the table's size is fixed.
uint32_t dynamic_string(const ElfLink *link, const char *text);
void finish_dynamic_strings(const ElfLink *link);

// hash_tables.c
uint32_t gnu_hash(const char *name, size_t length);
uint32_t sysv_hash(const char *name, size_t length);
void create_hash_tables(const ElfLink *link);

// versions.c
void create_version_tables(const ElfLink *link);
