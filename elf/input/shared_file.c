// Reading a shared library: its dynamic symbols, their versions, its name and what it needs.
// A definition in a default version goes by its plain name; any other goes by "name@version",
// as a versioned reference does. The base version's name is empty: "name@".

#include "input/shared_file.h"
#include "input/image.h"
#include "tenon/support/files.h"

static bool read_record(Bytes bytes, uint64_t offset, void *record, size_t size) {
  if (!range_fits(offset, size, bytes.size))
    return false;
  memcpy(record, bytes.data + offset, size);
  return true;
}

static bool name_version(SharedFile *file, uint16_t index, Bytes strings, uint32_t name) {
  index &= VERSION_HIDDEN - 1;
  while (file->version_names.count <= index)
    vector_push(&file->version_names, nullptr);
  if (name < strings.size && index > VER_NDX_GLOBAL)
    file->version_names.items[index] = (const char *)strings.data + name;
  return name < strings.size;
}

static bool read_version_definitions(SharedFile *file, Bytes bytes, Bytes strings) {
  Elf64_Verdef definition;
  Elf64_Verdaux name;
  for (uint64_t offset = 0; bytes.size; offset += definition.vd_next) {
    if (!read_record(bytes, offset, &definition, sizeof definition) ||
        !read_record(bytes, offset + definition.vd_aux, &name, sizeof name) ||
        !name_version(file, definition.vd_ndx, strings, name.vda_name))
      return false;
    if (!definition.vd_next)
      break;
  }
  return true;
}

static bool read_version_needs(SharedFile *file, Bytes bytes, Bytes strings) {
  Elf64_Verneed need;
  Elf64_Vernaux version;
  size_t records_left = bytes.size / sizeof version; // records cannot be shared
  for (uint64_t offset = 0; bytes.size; offset += need.vn_next) {
    if (!read_record(bytes, offset, &need, sizeof need))
      return false;
    uint64_t place = offset + need.vn_aux;
    for (unsigned i = 0; i < need.vn_cnt; i++, place += version.vna_next)
      if (!records_left-- || !read_record(bytes, place, &version, sizeof version) ||
          !name_version(file, version.vna_other, strings, version.vna_name))
        return false;
    if (!need.vn_next)
      break;
  }
  return true;
}

static const char *read_dynamic_entries(InputFile *input, Bytes bytes, Bytes strings) {
  Elf64_Dyn entry;
  for (uint64_t offset = 0; read_record(bytes, offset, &entry, sizeof entry) && entry.d_tag;
       offset += sizeof entry) {
    if (entry.d_tag == DT_FLAGS_1 && entry.d_un.d_val & DF_1_PIE)
      return "the file is a position-independent executable, not a library";
    if (entry.d_tag != DT_NEEDED && entry.d_tag != DT_SONAME && entry.d_tag != DT_RUNPATH &&
        entry.d_tag != DT_RPATH && entry.d_tag != DT_AUDIT)
      continue;
    if (entry.d_un.d_val >= strings.size)
      return "a name in the dynamic section is outside the string table";
    const char *name = (const char *)strings.data + entry.d_un.d_val;
    if (entry.d_tag == DT_SONAME)
      input->soname = name;
    else if (entry.d_tag == DT_AUDIT)
      input->shared->audit_libraries = name;
    else if (entry.d_tag == DT_NEEDED)
      vector_push(&input->needed, name);
    else if (entry.d_tag == DT_RUNPATH || !input->shared->run_path)
      input->shared->run_path = name;
  }
  return nullptr;
}

static const char *read_table(InputFile *input, const Image *image, const SectionHeader *header) {
  Bytes strings;
  const char *problem = view_strings(image, header->link, &strings);
  if (problem)
    return problem;
  const Bytes bytes = section_bytes(image->bytes, header);
  if (header->type == SHT_DYNAMIC)
    return read_dynamic_entries(input, bytes, strings);
  const bool is_sound = header->type == SHT_GNU_verdef
                            ? read_version_definitions(input->shared, bytes, strings)
                            : read_version_needs(input->shared, bytes, strings);
  return is_sound ? nullptr : "a table of symbol versions is damaged";
}

static uint16_t version_word(const SharedFile *file, uint32_t index) {
  return file->versions ? read16(file->versions + (size_t)index * 2) : VER_NDX_GLOBAL;
}

const char *shared_symbol_version(const InputFile *file, uint32_t index) {
  const unsigned version = version_word(file->shared, index) & (VERSION_HIDDEN - 1);
  const StringList names = file->shared->version_names;
  return version < names.count ? names.items[version] : nullptr;
}

bool is_bound_without_version(const InputFile *file, uint32_t index) {
  return (version_word(file->shared, index) & (VERSION_HIDDEN - 1)) <= VER_NDX_GLOBAL + 1;
}

static const char *append_version(const char *name, const char *version) {
  char *versioned_name = NEW_ARRAY(char, strlen(name) + strlen(version) + sizeof "@");
  stpcpy(stpcpy(stpcpy(versioned_name, name), "@"), version);
  return versioned_name;
}

static const char *read_symbols(InputFile *input, const Image *image, const SectionHeader *table,
                                const SectionHeader *versions) {
  SymbolView view;
  const char *problem = view_symbols(image, table, &view);
  if (problem)
    return problem;
  if (versions && versions->size / 2 < view.count)
    return "the table of symbol versions is too short";
  SharedFile *file = input->shared;
  file->symbols = view.symbols + view.first_global;
  file->names = view.names;
  if (versions)
    file->versions = image->bytes.data + versions->offset + (size_t)view.first_global * 2;
  input->symbol_count = view.count - view.first_global;
  input->symbols = NEW_ARRAY(FileSymbol, input->symbol_count);
  for (uint32_t i = 0; i < input->symbol_count; i++) {
    FileSymbol *symbol = &input->symbols[i];
    *symbol = describe_symbol(&file->symbols[i], view.names);
    const uint16_t word = version_word(file, i);
    const char *version = shared_symbol_version(input, i);
    if (symbol->use < USE_WEAK) {
      if (version)
        symbol->name = append_version(symbol->name, version);
      continue;
    }
    symbol->use = USE_STRONG;
    if (symbol->type == TYPE_IFUNC)
      symbol->type = TYPE_FUNCTION;
    if ((word & (VERSION_HIDDEN - 1)) == VER_NDX_LOCAL || file->symbols[i].binding == STB_LOCAL)
      symbol->use = USE_WEAK_UNDEFINED;
    else if (word & VERSION_HIDDEN)
      symbol->name = append_version(symbol->name, version ? version : "");
  }
  return nullptr;
}

const char *read_shared_library(InputFile *input, const Image *image) {
  input->kind = FILE_SHARED;
  input->shared = NEW(SharedFile);
  input->shared->headers = image->headers;
  input->shared->section_names = image->section_names;
  input->shared->header_count = image->header_count;
  input->soname = input->is_found_by_search ? file_name_of(input->path) : input->path;
  const SectionHeader *table = nullptr, *versions = nullptr;
  for (uint32_t i = 1; i < image->header_count; i++) {
    const SectionHeader *header = &image->headers[i];
    const char *problem = nullptr;
    if (header->type == SHT_DYNSYM)
      table = header;
    else if (header->type == SHT_GNU_versym)
      versions = header;
    else if (header->type == SHT_DYNAMIC || header->type == SHT_GNU_verdef ||
             header->type == SHT_GNU_verneed)
      problem = read_table(input, image, header);
    if (problem)
      return problem;
  }
  return table ? read_symbols(input, image, table, versions) : nullptr;
}

static const void *address_key(const ElfSymbol *symbol) {
  return (const uint8_t *)symbol + offsetof(ElfSymbol, value);
}

const IndexList *shared_symbol_aliases(const InputFile *file, uint32_t index) {
  Map *aliases = &file->shared->aliases;
  for (uint32_t i = aliases->count ? file->symbol_count : 0; i < file->symbol_count; i++) {
    if (shared_symbol(file, i)->type == STT_FUNC)
      continue;
    void **slot = map_slot(aliases, address_key(shared_symbol(file, i)), sizeof(uint64_t));
    IndexList *list = *slot ? *slot : (*slot = NEW(IndexList));
    vector_push(list, i);
  }
  return map_find(aliases, address_key(shared_symbol(file, index)), sizeof(uint64_t));
}

bool is_read_only_in_library(const InputFile *file, uint64_t address) {
  Elf64_Ehdr header = {};
  Elf64_Phdr segment;
  read_record(file->bytes, 0, &header, sizeof header);
  for (unsigned i = 0; i < header.e_phnum; i++)
    if (read_record(file->bytes, header.e_phoff + i * sizeof segment, &segment, sizeof segment) &&
        (segment.p_type == PT_LOAD || segment.p_type == PT_GNU_RELRO) &&
        !(segment.p_flags & PF_W) && address - segment.p_vaddr < segment.p_memsz)
      return true;
  return false;
}
