// Opening an ELF file. libelf reads the file header; the passes then use views into the mapping,
// so everything that a view can reach is checked here.

#include "input/image.h"
#include "input/just_symbols.h"
#include "input/shared_file.h"

#include <gelf.h>
#include <inttypes.h>
#include <pthread.h>

bool is_elf(Bytes bytes) { return bytes_start_with(bytes, ELFMAG); }

const char *elf_foreign_target(Bytes bytes) {
  static const struct {
    uint16_t machine;
    const char *name;
  } machines[] = {{EM_X86_64, "x86-64"}, {EM_386, "i386"},           {EM_ARM, "32-bit Arm"},
                  {EM_RISCV, "RISC-V"},  {EM_PPC, "PowerPC"},        {EM_PPC64, "64-bit PowerPC"},
                  {EM_MIPS, "MIPS"},     {EM_S390, "IBM Z"},         {EM_SPARCV9, "SPARC"},
                  {EM_BPF, "BPF"},       {EM_LOONGARCH, "LoongArch"}};
  if (!is_elf(bytes) || bytes.size < sizeof(Elf32_Ehdr))
    return nullptr;
  const bool is_big_endian = bytes.data[EI_DATA] == ELFDATA2MSB;
  uint16_t machine = read16(bytes.data + offsetof(Elf64_Ehdr, e_machine));
  if (is_big_endian)
    machine = __builtin_bswap16(machine);
  if (machine == EM_AARCH64 && is_big_endian)
    return "big-endian AArch64";
  if (machine == EM_AARCH64)
    return bytes.data[EI_CLASS] == ELFCLASS32 ? "AArch64 ILP32" : nullptr;
  for (size_t i = 0; i < COUNT_OF(machines); i++)
    if (machines[i].machine == machine)
      return machines[i].name;
  return format_string("machine %u", machine);
}

// For a table that is about to be read in no order. A prefetch alone would not map its pages.
static void bring_into_cache(Bytes table) {
  enum { PAGE = 4096, MOST_BYTES = 512 << 10 };
  for (size_t offset = 0; table.size <= MOST_BYTES && offset < table.size; offset += PAGE) {
    (void)*(const volatile uint8_t *)(table.data + offset);
    prefetch_bytes(table.data + offset, MIN(PAGE, table.size - offset));
  }
}

const char *view_strings(const Image *image, uint32_t index, Bytes *strings) {
  if (index >= image->header_count || image->headers[index].type != SHT_STRTAB)
    return format_string("section %u is not a string table", index);
  *strings = section_bytes(image->bytes, &image->headers[index]);
  if (!strings->size || strings->data[strings->size - 1])
    return format_string("the string table in section %u has no terminator", index);
  return nullptr;
}

const char *view_symbols(const Image *image, const SectionHeader *header, SymbolView *view) {
  Bytes names = {};
  const char *problem = view_strings(image, header->link, &names);
  if (problem)
    return problem;
  const uint64_t count = header->size / sizeof(ElfSymbol);
  if (header->size % sizeof(ElfSymbol) || count > INT32_MAX || !header->info ||
      header->info > count)
    return "the symbol table's size or count of local symbols is invalid";
  *view = (SymbolView){(const ElfSymbol *)(image->bytes.data + header->offset),
                       (const char *)names.data, (uint32_t)count, header->info};
  for (uint32_t i = 0; i < view->count; i++)
    if (view->symbols[i].name >= names.size)
      return format_string("the name of symbol %u is outside the string table", i);
  return nullptr;
}

static void start_libelf() { elf_version(EV_CURRENT); }

static const char *read_file_header(Image *image, size_t *names_index) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_libelf);
  // Given the whole file, libelf would make a record for each section.
  Elf *elf = elf_memory((char *)image->bytes.data, MIN(image->bytes.size, sizeof(Elf64_Ehdr)));
  GElf_Ehdr header;
  const bool is_valid = elf && gelf_getclass(elf) == ELFCLASS64 && gelf_getehdr(elf, &header);
  elf_end(elf);
  if (!is_valid)
    return "the ELF header is damaged, or the file is truncated";
  if (!header.e_shoff)
    return "the file has no section headers";
  if (header.e_shentsize != sizeof(SectionHeader))
    return "the ELF header is damaged";
  static const char truncated[] =
      "the file is truncated: its section headers end past its last byte";
  if (!range_fits(header.e_shoff, sizeof(SectionHeader), image->bytes.size))
    return truncated;
  // Numbers too large for the file header are in the first section header.
  const SectionHeader *headers = (const SectionHeader *)(image->bytes.data + header.e_shoff);
  const size_t count = header.e_shnum ? header.e_shnum : headers[0].size;
  *names_index = header.e_shstrndx == SHN_XINDEX ? headers[0].link : header.e_shstrndx;
  if (count > MAX_SECTION_COUNT)
    return format_string("%zu sections are too many: the limit is %d", count, MAX_SECTION_COUNT);
  if (!count || !range_fits(header.e_shoff, count * sizeof(SectionHeader), image->bytes.size))
    return truncated;
  image->type = header.e_type;
  image->headers = headers;
  image->header_count = (uint32_t)count;
  return nullptr;
}

static const char *open_image(Bytes bytes, Image *image) {
  const char *foreign = elf_foreign_target(bytes);
  if (foreign && strings_equal(foreign, "32-bit Arm"))
    return "the file is for 32-bit Arm, not AArch64\n"
           ">>> for Linux's compat vDSO, name another linker with LD_COMPAT=";
  if (foreign)
    return format_string("the file is for %s, not little-endian 64-bit AArch64", foreign);
  *image = (Image){.bytes = bytes};
  size_t names_index = 0;
  const char *problem = read_file_header(image, &names_index);
  if (problem)
    return problem;
  if (image->headers[0].type != SHT_NULL)
    return "the first section header is not empty";
  uint32_t last_name = 0;
  for (uint32_t i = 0; i < image->header_count; i++) {
    const SectionHeader *header = &image->headers[i];
    last_name = MAX(last_name, header->name);
    if (i && header->type != SHT_NOBITS && !range_fits(header->offset, header->size, bytes.size))
      return format_string("the file is truncated: section %u ends past its last byte", i);
    if (!is_valid_alignment(header->alignment))
      return format_string("section %u has alignment %#" PRIx64
                           ", which is not a power of two up to 2^%d",
                           i, header->alignment, MAX_ALIGNMENT_LOG2);
  }
  Bytes names = {};
  if ((problem = view_strings(image, (uint32_t)names_index, &names)))
    return problem;
  bring_into_cache(names);
  image->section_names = (const char *)names.data;
  return last_name < names.size ? nullptr : "a section's name is outside the string table";
}

FileSymbol describe_symbol(const ElfSymbol *symbol, const char *names) {
  // STB_GNU_UNIQUE definitions may repeat, as weak ones may.
  const bool is_weak = symbol->binding != STB_GLOBAL;
  SymbolUse use = is_weak ? USE_WEAK : USE_STRONG;
  if (symbol->section == SHN_UNDEF)
    use = symbol->binding == STB_WEAK ? USE_WEAK_UNDEFINED : USE_UNDEFINED;
  else if (symbol->section == SHN_COMMON)
    use = USE_COMMON;
  return (FileSymbol){.name = names + symbol->name,
                      .use = (uint8_t)use,
                      .type = symbol->type == STT_COMMON ? TYPE_OBJECT : symbol->type,
                      .visibility = symbol->other & 3,
                      .is_unique = symbol->binding == STB_GNU_UNIQUE,
                      .is_variant_pcs = (symbol->other & STO_AARCH64_VARIANT_PCS) != 0};
}

void elf_read_file(InputFile *file) {
  Image image;
  file->is_read = true;
  if ((file->problem = open_image(file->bytes, &image)))
    return;
  if (file->is_symbols_only)
    file->problem = read_symbols_only(file, &image);
  else if (image.type == ET_REL)
    file->problem = read_object(file, &image);
  else if (image.type == ET_DYN && !file->member)
    file->problem = read_shared_library(file, &image);
  else
    file->problem = "the file is a linked program or library, not an object file";
}

void elf_read_object(InputFile *file) { elf_read_file(file); }

Extent elf_extent(const InputFile *file, uint32_t index) {
  if (file->kind == FILE_SHARED)
    return (Extent){.size = shared_symbol(file, index)->size,
                    .default_version = shared_symbol_version(file, index)};
  const ObjectFile *object = file->object;
  const bool has_default_version = file->symbols[index].has_default_version;
  index += object->first_global;
  const ElfSymbol *symbol = &object->symbols[index];
  if (symbol->section == SHN_COMMON)
    return (Extent){.size = symbol->size, .alignment = symbol->value};
  const uint64_t bits =
      MAX(object->headers[symbol_section_index(object, index)].alignment, 1) | symbol->value;
  return (Extent){symbol->size, bits & -bits, symbol->section == SHN_ABS, symbol->value,
                  has_default_version ? strrchr(object->symbol_names + symbol->name, '@') + 1
                                      : nullptr};
}

Bytes elf_find_section(const InputFile *file, const char *name) {
  const ObjectFile *object = file->object;
  for (uint32_t i = 1; i < object->header_count; i++)
    if (strings_equal(object->section_names + object->headers[i].name, name))
      return section_bytes(file->bytes, &object->headers[i]);
  return (Bytes){};
}
