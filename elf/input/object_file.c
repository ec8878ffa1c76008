// Reading as much of an object file as resolution needs: its global symbols and its comdats.
// Sections wait until the link has taken the file.

#include "input/image.h"
#include "tenon/gcc_ir.h"

#include <inttypes.h>

const char *elf_symbol_name(const ObjectFile *file, uint32_t index) {
  if (file->local_names && index < file->first_global && file->local_names[index])
    return file->local_names[index];
  if (file->symbols[index].type != STT_SECTION)
    return file->symbol_names + file->symbols[index].name;
  const uint32_t header = symbol_section_index(file, index);
  if (file->sections && file->sections[header])
    return file->sections[header]->name;
  return file->section_names + file->headers[header].name;
}

static const char *check_symbol(const ObjectFile *file, uint32_t index) {
  const ElfSymbol *symbol = &file->symbols[index];
  const bool is_local = index < file->first_global;
  if (is_local != (symbol->binding == STB_LOCAL))
    return "is out of order: local symbols must come first";
  if (symbol->binding > STB_WEAK && symbol->binding != STB_GNU_UNIQUE)
    return "has an unknown binding";
  if (!is_local && (symbol->type == STT_SECTION || symbol->type == STT_FILE))
    return "has a type that only local symbols may have";
  if (symbol->section == SHN_COMMON) {
    if (is_local || !is_valid_alignment(symbol->value) || symbol->size >> MAX_SECTION_SIZE_LOG2)
      return "is a COMMON symbol with an invalid binding, size or alignment";
  } else if (symbol->section != SHN_ABS) {
    const bool is_extended = symbol->section == SHN_XINDEX && file->extended_indices;
    if ((symbol->section >= SHN_LORESERVE && !is_extended) ||
        symbol_section_index(file, index) >= file->header_count)
      return "is in a section that does not exist";
  }
  return nullptr;
}

static const char *read_symbols(InputFile *input, const Image *image, const SectionHeader *table,
                                const SectionHeader *extended) {
  static const ElfSymbol null_symbol;
  SymbolView view = {&null_symbol, "", 1, 1};
  const char *problem = table ? view_symbols(image, table, &view) : nullptr;
  if (problem)
    return problem;
  if (extended && extended->size / 4 < view.count)
    return "the table of extended section indices is too short";
  ObjectFile *file = input->object;
  file->symbols = view.symbols;
  file->symbol_names = view.names;
  file->symbol_count = view.count;
  file->first_global = view.first_global;
  file->extended_indices = extended ? image->bytes.data + extended->offset : nullptr;
  for (uint32_t i = 0; i < view.count; i++)
    if ((problem = check_symbol(file, i)))
      return format_string("symbol %u (%s) %s", i, view.names + view.symbols[i].name, problem);

  input->symbol_count = view.count - view.first_global;
  input->symbols = NEW_ARRAY(FileSymbol, input->symbol_count);
  for (uint32_t i = 0; i < input->symbol_count; i++)
    input->symbols[i] = describe_symbol(&view.symbols[view.first_global + i], view.names);
  return nullptr;
}

// A group is a word of flags and then its members' indices. A symbol gives its name.
static const char *read_group(InputFile *input, uint32_t index, uint32_t *comdat_of_section) {
  const ObjectFile *file = input->object;
  const SectionHeader *header = &file->headers[index];
  const Bytes words = section_bytes(input->bytes, header);
  if (words.size < 4 || words.size % 4 || header->info >= file->symbol_count)
    return format_string("the group in section %u is damaged", index);
  const bool is_comdat = read32(words.data) & GRP_COMDAT;
  if (is_comdat) {
    Comdat *comdat = &input->comdats[input->comdat_count++];
    comdat->reader_index = index;
    comdat->name = elf_symbol_name(file, header->info);
    if (header->info >= file->first_global)
      comdat->namesake = header->info - file->first_global + 1;
  }
  for (size_t offset = 4; offset < words.size; offset += 4) {
    const uint32_t member = read32(words.data + offset);
    if (!member || member >= file->header_count)
      return format_string("the group in section %u lists a section that does not exist", index);
    if (is_comdat)
      comdat_of_section[member] = input->comdat_count;
  }
  return nullptr;
}

// The older form of a comdat: one section, known by its name.
static bool is_linkonce(const ObjectFile *file, const SectionHeader *header) {
  return (header->flags & (SHF_ALLOC | SHF_GROUP)) == SHF_ALLOC &&
         starts_with(file->section_names + header->name, ".gnu.linkonce.");
}

static const char *read_groups(InputFile *input, uint32_t group_count) {
  const ObjectFile *file = input->object;
  input->comdats = NEW_ARRAY(Comdat, group_count);
  uint32_t *comdat_of_section = heap_resize(nullptr, file->header_count, sizeof(uint32_t));
  memset(comdat_of_section, 0, file->header_count * sizeof(uint32_t));
  const char *problem = nullptr;
  for (uint32_t i = 1; i < file->header_count && !problem; i++) {
    const SectionHeader *header = &file->headers[i];
    if (header->type == SHT_GROUP) {
      problem = read_group(input, i, comdat_of_section);
    } else if (is_linkonce(file, header)) {
      input->comdats[input->comdat_count] =
          (Comdat){.name = file->section_names + header->name, .reader_index = i};
      comdat_of_section[i] = ++input->comdat_count;
    }
  }
  for (uint32_t i = 0; i < input->symbol_count; i++)
    input->symbols[i].comdat =
        comdat_of_section[symbol_section_index(file, file->first_global + i)];
  free(comdat_of_section);
  return problem;
}

static void mark_excluded_symbols(InputFile *input) {
  const ObjectFile *file = input->object;
  for (uint32_t i = 0; i < input->symbol_count; i++) {
    const uint32_t header = symbol_section_index(file, file->first_global + i);
    input->symbols[i].is_excluded = header && file->headers[header].flags & SHF_EXCLUDE;
  }
}

static const char *read_dependent_libraries(InputFile *input, Bytes names) {
  if (names.size && names.data[names.size - 1])
    return "the list of dependent libraries has no terminator";
  for (size_t offset = 0; offset < names.size;) {
    const char *name = (const char *)names.data + offset;
    vector_push(&input->dependent_libraries, name);
    offset += strlen(name) + 1;
  }
  return nullptr;
}

const char *read_object(InputFile *input, const Image *image) {
  ObjectFile *file = input->object = NEW(ObjectFile);
  file->input = input;
  file->headers = image->headers;
  file->header_count = image->header_count;
  file->section_names = image->section_names;

  const SectionHeader *table = nullptr, *extended = nullptr;
  uint32_t group_count = 0;
  bool has_excluded_contents = false;
  const char *problem = nullptr;
  for (uint32_t i = 1; i < file->header_count && !problem; i++) {
    const SectionHeader *header = &file->headers[i];
    has_excluded_contents |= header->flags & SHF_EXCLUDE && header->type < SHT_LOOS;
    if (header->type == SHT_GROUP || is_linkonce(file, header))
      group_count++;
    else if (header->type == SHT_SYMTAB)
      table = header;
    else if (header->type == SHT_SYMTAB_SHNDX)
      extended = header;
    else if (header->type == SECTION_TYPE_LLVM_DEPENDENT_LIBRARIES)
      problem = read_dependent_libraries(input, section_bytes(input->bytes, header));
    // A tool that reorders symbols without knowing this section clears its link.
    else if (header->type == SECTION_TYPE_LLVM_ADDRSIG && header->link)
      file->address_significance = section_bytes(input->bytes, header);
    else if (header->flags & SHF_EXCLUDE && is_gcc_symbol_table(file, header))
      file->has_gcc_ir = true;
  }
  if (!problem)
    problem = read_symbols(input, image, table, extended);
  if (!problem && has_excluded_contents)
    mark_excluded_symbols(input);
  if (!problem && group_count)
    problem = read_groups(input, group_count);
  return problem;
}
