// -b binary: any file, wrapped as an object so that the rest of the link need not know.

#include "tenon/elf_passes.h"

#include <ctype.h>

Bytes elf_wrap_binary(const char *path, Bytes bytes) {
  char *stem = format_string("_binary_%s", path);
  for (char *c = stem; *c; c++)
    if (!isalnum((unsigned char)*c))
      *c = '_';

  enum { DATA = 1, SYMBOLS, STRINGS, SECTION_COUNT };
  typedef struct {
    Elf64_Ehdr file;
    SectionHeader sections[SECTION_COUNT];
    ElfSymbol symbols[4];
  } Tables;
  static const char *const suffixes[] = {"_start", "_end", "_size"};
  const size_t strings_size = sizeof "\0.data" + 3 * (strlen(stem) + sizeof "_start");
  const size_t data_offset = sizeof(Tables) + strings_size;
  uint8_t *image = NEW_ARRAY(uint8_t, data_offset + bytes.size);
  if (bytes.size)
    memcpy(image + data_offset, bytes.data, bytes.size);

  Tables *tables = (Tables *)image;
  char *strings = (char *)(tables + 1), *next = stpcpy(strings + 1, ".data") + 1;
  for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
    tables->symbols[i + 1] = (ElfSymbol){.name = (uint32_t)(next - strings),
                                         .binding = STB_GLOBAL,
                                         .section = i == 2 ? SHN_ABS : DATA,
                                         .value = i ? bytes.size : 0};
    next = stpcpy(stpcpy(next, stem), suffixes[i]) + 1;
  }
  tables->file = (Elf64_Ehdr){
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_REL,
      .e_machine = EM_AARCH64,
      .e_version = EV_CURRENT,
      .e_shoff = offsetof(Tables, sections),
      .e_ehsize = sizeof(Elf64_Ehdr),
      .e_shentsize = sizeof(SectionHeader),
      .e_shnum = SECTION_COUNT,
      .e_shstrndx = STRINGS};
  tables->sections[DATA] = (SectionHeader){.name = 1,
                                           .type = SHT_PROGBITS,
                                           .flags = SHF_ALLOC | SHF_WRITE,
                                           .offset = data_offset,
                                           .size = bytes.size};
  tables->sections[SYMBOLS] = (SectionHeader){.type = SHT_SYMTAB,
                                              .offset = offsetof(Tables, symbols),
                                              .size = sizeof tables->symbols,
                                              .link = STRINGS,
                                              .info = 1};
  tables->sections[STRINGS] =
      (SectionHeader){.type = SHT_STRTAB, .offset = sizeof(Tables), .size = strings_size};
  return (Bytes){image, data_offset + bytes.size};
}
