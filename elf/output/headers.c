// The file header, the program headers and the section headers.

#include "input/image.h"
#include "output/output.h"
#include "passes/passes.h"
#include "synthetic/android_relocations.h"
#include "synthetic/dynamic_symbols.h"
#include "tenon/support/diagnostics.h"

#include <inttypes.h>

void add_section_names(Writer *writer) {
  const Layout *layout = writer->link->layout;
  ByteBuffer names = {};
  Map first_users = {};
  vector_push(&names, 0);
  writer->name_offsets = NEW_ARRAY(uint32_t, layout->sections.count + 1);
  FOR_EACH (output, &layout->sections) {
    uint32_t *offset = &writer->name_offsets[(*output)->index];
    uint32_t **first = (uint32_t **)map_string_slot(&first_users, (*output)->name);
    if (!*first) {
      *first = offset;
      *offset = (uint32_t)names.count;
      vector_append(&names, (const uint8_t *)(*output)->name, strlen((*output)->name) + 1);
    }
    *offset = **first;
  }
  append_member(writer->section_names,
                make_section(writer->link, (SectionRecipe){.name = ".shstrtab",
                                                           .type = SHT_STRTAB,
                                                           .size = names.count,
                                                           .data = names.items}));
}

static uint32_t index_of(const InputSection *section) {
  return is_placed(section) ? section->output->index : 0;
}

uint64_t common_entry_size(const OutputSection *output) {
  uint64_t common = 0;
  FOR_EACH (item, &output->members) {
    const InputSection *member = *item;
    const uint64_t size = member->index ? member->file->headers[member->index].entry_size
                                        : member->kind == SECTION_MERGEABLE;
    if (!size || (common && size != common))
      return 0;
    common = size;
  }
  return common;
}

static void describe_relocations(const Writer *writer, const OutputSection *output,
                                 SectionHeader *header) {
  const Synthetics *synthetics = writer->link->synthetics;
  header->entry_size = sizeof(Relocation);
  if (is_relocation_table(output)) {
    header->link = writer->symbols->index;
    header->info = output->index - 1;
    return;
  }
  // 0 in a static program: GNU ld names .symtab there, which llvm-objcopy refuses.
  header->link = index_of(synthetics->dynamic_symbols);
  if (index_of(synthetics->plt_relocations) == output->index &&
      index_of(synthetics->relocations) != output->index) {
    header->info = index_of(synthetics->got_plt);
    header->flags |= SHF_INFO_LINK;
  }
}

static void describe_dynamic_table(const Synthetics *synthetics, SectionHeader *header) {
  const uint32_t symbols = index_of(synthetics->dynamic_symbols);
  const uint32_t strings = index_of(synthetics->dynamic_strings);
  const struct {
    uint32_t type, link, info, entry_size;
  } tables[] = {{SHT_DYNSYM, strings, (uint32_t)synthetics->dynamic_table->local_count + 1,
                 sizeof(ElfSymbol)},
                {SHT_DYNAMIC, strings, 0, sizeof(Elf64_Dyn)},
                {SHT_HASH, symbols, 0, 4},
                {SHT_GNU_HASH, symbols, 0, 0},
                {SHT_GNU_versym, symbols, 0, 2},
                {SHT_GNU_verdef, strings, synthetics->dynamic_table->definition_count, 0},
                {SHT_GNU_verneed, strings, synthetics->dynamic_table->need_count, 0}};
  for (size_t i = 0; i < COUNT_OF(tables); i++) {
    if (tables[i].type == header->type) {
      header->link = tables[i].link;
      header->info = tables[i].info;
      header->entry_size = tables[i].entry_size;
    }
  }
}

static SectionHeader describe_section(const Writer *writer, const OutputSection *output) {
  SectionHeader header = {.name = writer->name_offsets[output->index],
                          .type = output->type,
                          .flags = output->flags,
                          .address = output->address,
                          .offset = output->file_offset,
                          .size = output->size,
                          .alignment = MAX(output->alignment, 1),
                          .entry_size = output->flags & SHF_COMPRESSED ? output->entry_size
                                                                       : common_entry_size(output)};
  if (!header.entry_size)
    header.flags &= ~(uint64_t)(SHF_MERGE | SHF_STRINGS);
  if (output->flags & SHF_LINK_ORDER)
    FOR_EACH (member, &output->members)
      if (!header.link)
        header.link = index_of(linked_section(*member));
  switch (output->type) {
  case SHT_RELA:
    describe_relocations(writer, output, &header);
    break;
  case SECTION_TYPE_ANDROID_RELA:
    header.link = index_of(writer->link->synthetics->dynamic_symbols);
    header.entry_size = 1;
    break;
  case SHT_SYMTAB:
    header.link = writer->symbol_names->index;
    header.info = writer->first_global;
    header.entry_size = sizeof(ElfSymbol);
    break;
  case SHT_GROUP:
    header.info = group_signature_index(writer, output);
    [[fallthrough]];
  case SHT_SYMTAB_SHNDX:
    header.link = writer->symbols->index;
    header.entry_size = sizeof(uint32_t);
    break;
  case SHT_RELR:
  case SECTION_TYPE_ANDROID_RELR:
  case SECTION_TYPE_AARCH64_AUTH_RELR:
  case SHT_INIT_ARRAY:
  case SHT_FINI_ARRAY:
  case SHT_PREINIT_ARRAY:
    header.entry_size = sizeof(uint64_t);
    break;
  default:
    if (writer->link->is_dynamic)
      describe_dynamic_table(writer->link->synthetics, &header);
  }
  return header;
}

static uint16_t file_type(const ElfLink *link) {
  const OutputKind kind = link->options->output_kind;
  if (kind == OUTPUT_RELOCATABLE)
    return ET_REL;
  // As with GNU ld, a PIE that a script puts at a fixed address is a plain executable.
  uint64_t lowest = UINT64_MAX;
  FOR_EACH (segment, &link->layout->segments)
    if (segment->type == PT_LOAD)
      lowest = MIN(lowest, segment->address);
  return kind == OUTPUT_SHARED || (kind == OUTPUT_PIE && lowest == 0) ? ET_DYN : ET_EXEC;
}

static uint64_t entry_address(const ElfLink *link) {
  const Symbol *entry = link->entry;
  if (!entry || is_relocatable(link->options))
    return 0;
  if (is_defined_here(entry))
    return elf_symbol_address(entry);
  char *end;
  uint64_t address = strtoull(entry->name, &end, 0);
  if (end != entry->name && !*end)
    return address;
  address = 0;
  FOR_EACH (output, &link->layout->sections)
    if (strings_equal((*output)->name, ".text"))
      address = (*output)->address;
  add_problem(link, (Problem){.kind = PROBLEM_NO_ENTRY,
                              .is_warning = true,
                              .symbol = entry,
                              .value = (int64_t)address});
  return address;
}

static void write_program_headers(Writer *writer) {
  VECTOR(Elf64_Phdr) headers = {};
  FOR_EACH (segment, &writer->link->layout->segments)
    vector_push(&headers, (Elf64_Phdr){segment->type, segment->flags, segment->file_offset,
                                       segment->address, segment->load_address, segment->file_size,
                                       segment->memory_size, segment->alignment});
  write_bytes(writer, sizeof(Elf64_Ehdr), headers.items, headers.count * sizeof(Elf64_Phdr));
}

void write_headers(Writer *writer) {
  const Layout *layout = writer->link->layout;
  const size_t count = layout->sections.count + 1, segment_count = layout->segments.count;
  const uint32_t names_index = writer->section_names->index;
  SectionHeader *headers = NEW_ARRAY(SectionHeader, count);
  // Counts too large for the file header go in the first section header.
  headers[0] = (SectionHeader){.size = count < SHN_LORESERVE ? 0 : count,
                               .link = names_index < SHN_LORESERVE ? 0 : names_index,
                               .info = segment_count < PN_XNUM ? 0 : (uint32_t)segment_count};
  bool is_gnu = writer->has_gnu_symbols;
  for (size_t i = 1; i < count; i++) {
    headers[i] = describe_section(writer, layout->sections.items[i - 1]);
    is_gnu |= (headers[i].flags & SHF_GNU_RETAIN) != 0;
  }
  write_bytes(writer, writer->header_table_offset, headers, count * sizeof *headers);
  write_program_headers(writer);

  const Elf64_Ehdr header = {
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT,
                  is_gnu ? ELFOSABI_GNU : ELFOSABI_NONE},
      .e_type = file_type(writer->link),
      .e_machine = EM_AARCH64,
      .e_version = EV_CURRENT,
      .e_entry = entry_address(writer->link),
      .e_phoff = segment_count ? sizeof header : 0,
      .e_shoff = writer->header_table_offset,
      .e_ehsize = sizeof header,
      .e_phentsize = segment_count ? sizeof(Elf64_Phdr) : 0,
      .e_phnum = (uint16_t)MIN(segment_count, PN_XNUM),
      .e_shentsize = sizeof(SectionHeader),
      .e_shnum = count < SHN_LORESERVE ? (uint16_t)count : 0,
      .e_shstrndx = names_index < SHN_LORESERVE ? (uint16_t)names_index : SHN_XINDEX};
  write_bytes(writer, 0, &header, sizeof header);
}
