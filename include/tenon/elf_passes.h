// The ELF back end's readers and passes, in the order that src/driver/link.c calls them.
#pragma once

#include "tenon/elf.h"
#include "tenon/support/output_file.h"

bool is_elf(Bytes bytes);
// What an ELF file is for, if not little-endian 64-bit AArch64: "x86-64", "32-bit Arm". Else null.
const char *elf_foreign_target(Bytes bytes);
// The contents of a section that has SHF_COMPRESSED. Empty if it is damaged.
Bytes elf_expanded_copy(const ObjectFile *file, uint32_t index);

// These follow the contract of FileReader.read.
void elf_read_file(InputFile *file); // an object or a shared library
void elf_read_object(InputFile *file);
Extent elf_extent(const InputFile *file, uint32_t index);
// The contents of a read object's section; no data if it has none of that name.
Bytes elf_find_section(const InputFile *file, const char *name);
// An object that holds the bytes in .data, with _binary_<path>_start, _end and _size.
Bytes elf_wrap_binary(const char *path, Bytes bytes);

ElfLink *elf_create(const Options *options, Resolver *resolver, Script *script);

// Sets each symbol's version, is_exported and is_preemptible. Call it again if symbols change.
void elf_decide_exports(ElfLink *link);

void elf_finish_exports(ElfLink *link);
void elf_create_sections(ElfLink *link);
void elf_restore_lowered_sections(ObjectFile *file);
void elf_define_linker_symbols(ElfLink *link);
void elf_check_library_references(const ElfLink *link);
void elf_collect_garbage(ElfLink *link);
void elf_fold_sections(ElfLink *link);
void elf_scan_relocations(ElfLink *link);
void elf_create_synthetic_sections(ElfLink *link);
void elf_place_sections(ElfLink *link);
void elf_merge_sections(ElfLink *link);
void elf_settle_addresses(ElfLink *link);
void elf_write(ElfLink *link, OutputFile *file);
