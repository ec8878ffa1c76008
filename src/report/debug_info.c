// Reads an object's DWARF through libdw. In an object that is not yet linked, the debug sections
// hold zeros wherever they point at code or at each other, so libdw is given a relocated copy, in
// which section N has the address N << 32.
#include "debug_info.h"

#include "tenon/elf_passes.h"
#include "tenon/elf_relocations.h"
#include "tenon/support/map.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <libelf.h>

enum { MAX_SCOPE_DEPTH = 256 };

typedef struct {
  Dwarf *dwarf;    // null if there is none
  Map definitions; // from a name to its SourceLine
  bool has_listed_definitions;
} DebugInfo;

static uint64_t address_in(uint32_t section_index, uint64_t offset) {
  return ((uint64_t)section_index << 32) + offset;
}

static bool is_debug_section(const ObjectFile *object, uint32_t index) {
  return index < object->header_count && object->headers[index].type == SHT_PROGBITS &&
         starts_with(object->section_names + object->headers[index].name, ".debug_");
}

static void relocate(const ObjectFile *object, const SectionHeader *table, Elf *copy) {
  const Elf_Data *data = elf_getdata(elf_getscn(copy, table->info), nullptr);
  if (!data || !data->d_buf || !range_fits(table->offset, table->size, object->input->bytes.size))
    return;
  const RelocationTable relocations = elf_read_relocations(object, table);
  for (size_t i = 0; i < relocations.count; i++) {
    const Relocation *relocation = &relocations.items[i];
    if (relocation->symbol >= object->symbol_count)
      continue;
    const uint32_t section = symbol_section_index(object, relocation->symbol);
    const uint64_t offset =
        object->symbols[relocation->symbol].value + (uint64_t)relocation->addend;
    const uint64_t value = is_debug_section(object, section) ? offset : address_in(section, offset);
    // The ABI's two plain data relocations are the only ones that line and scope lookups need.
    const size_t size = relocation->type == R_AARCH64_ABS64   ? 8
                        : relocation->type == R_AARCH64_ABS32 ? 4
                                                              : 0;
    if (range_fits(relocation->offset, size, data->d_size))
      memcpy((uint8_t *)data->d_buf + relocation->offset, &value, size);
  }
}

// Debian 12's libelf does not know zstd, so the copy has its debug sections expanded, at its end.
static ByteBuffer copy_expanded(const ObjectFile *object) {
  const Bytes bytes = object->input->bytes;
  ByteBuffer copy = {};
  vector_append(&copy, bytes.data, bytes.size);
  for (uint32_t i = 0; i < object->header_count; i++) {
    if (!is_debug_section(object, i) || !(object->headers[i].flags & SHF_COMPRESSED))
      continue;
    const Bytes plain = elf_expanded_copy(object, i);
    SectionHeader *header =
        (SectionHeader *)(copy.items + ((const uint8_t *)&object->headers[i] - bytes.data));
    header->flags &= ~(uint64_t)SHF_COMPRESSED;
    header->offset = copy.count;
    header->size = plain.size;
    header->alignment = 1;
    vector_append(&copy, plain.data, plain.size);
  }
  return copy;
}

static Dwarf *open_dwarf(const ObjectFile *object) {
  bool has_debug_sections = false;
  for (uint32_t i = 0; i < object->header_count; i++)
    has_debug_sections |= is_debug_section(object, i);
  if (!has_debug_sections)
    return nullptr;

  const ByteBuffer bytes = copy_expanded(object);
  elf_version(EV_CURRENT);
  Elf *copy = elf_memory((char *)bytes.items, bytes.count);
  if (!copy)
    return nullptr;
  for (uint32_t i = 0; i < object->header_count; i++)
    if (is_relocation_section(&object->headers[i]) &&
        is_debug_section(object, object->headers[i].info))
      relocate(object, &object->headers[i], copy);
  return dwarf_begin_elf(copy, DWARF_C_READ, nullptr);
}

static DebugInfo *debug_info_of(const ObjectFile *object) {
  static Map opened;
  void **slot = map_slot(&opened, (const void *)&object->input, sizeof(InputFile *));
  if (!*slot) {
    DebugInfo *info = NEW(DebugInfo);
    info->dwarf = open_dwarf(object);
    *slot = info;
  }
  return *slot;
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  return dwarf_formudata(dwarf_attr_integrate(entry, name, &attribute), &value) == 0 ? value : 0;
}

static const char *symbol_name_of(Dwarf_Die *entry) {
  Dwarf_Attribute attribute;
  const char *name = dwarf_formstring(dwarf_attr_integrate(entry, DW_AT_linkage_name, &attribute));
  // The attribute's name before DWARF 4.
  if (!name)
    name = dwarf_formstring(dwarf_attr_integrate(entry, DW_AT_MIPS_linkage_name, &attribute));
  return name ? name : dwarf_diename(entry);
}

// libdw makes paths absolute; the user knows them as the compiler was given them.
static SourceLine line_in_unit(Dwarf_Die *unit, const char *path, uint64_t line) {
  Dwarf_Attribute attribute;
  const char *directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
  if (path && directory && starts_with(path, directory) && path[strlen(directory)] == '/')
    path += strlen(directory) + 1;
  return source_line(path, (unsigned)line);
}

// Reads a pair of attributes such as DW_AT_call_file and DW_AT_call_line.
static SourceLine recorded_line(Dwarf_Die *entry, unsigned file_name, unsigned line_name) {
  Dwarf_Attribute file;
  Dwarf_Die unit;
  Dwarf_Files *files = nullptr;
  if (!dwarf_attr_integrate(entry, file_name, &file) ||
      !dwarf_cu_die(file.cu, &unit, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) ||
      dwarf_getsrcfiles(&unit, &files, nullptr) != 0)
    return (SourceLine){};
  return line_in_unit(&unit, dwarf_filesrc(files, number_of(entry, file_name), nullptr, nullptr),
                      number_of(entry, line_name));
}

// After LTO, an inlined function's description may lie in another unit than its code.
static uint64_t home_unit(Dwarf_Die *function) {
  Dwarf_Attribute attribute;
  Dwarf_Die origin = *function;
  Dwarf_Die unit;
  if (dwarf_attr(function, DW_AT_abstract_origin, &attribute))
    dwarf_formref_die(&attribute, &origin);
  return dwarf_diecu(&origin, &unit, nullptr, nullptr) ? dwarf_dieoffset(&unit) : 0;
}

static bool may_hold_functions(int tag) {
  return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
         tag == DW_TAG_structure_type || tag == DW_TAG_subprogram;
}

static bool descend(Dwarf_Die *parent, uint64_t address, FrameList *frames, unsigned depth) {
  Dwarf_Die entry;
  if (depth == MAX_SCOPE_DEPTH || dwarf_child(parent, &entry) != 0)
    return false;
  do {
    const int tag = dwarf_tag(&entry);
    if (dwarf_haspc(&entry, address) > 0) {
      if (tag == DW_TAG_inlined_subroutine && frames->count)
        frames->items[frames->count - 1].source =
            recorded_line(&entry, DW_AT_call_file, DW_AT_call_line);
      if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_subprogram)
        vector_push(frames, (Frame){symbol_name_of(&entry), {}, home_unit(&entry)});
      descend(&entry, address, frames, depth + 1);
      return true;
    }
    if (may_hold_functions(tag) && descend(&entry, address, frames, depth + 1))
      return true;
  } while (dwarf_siblingof(&entry, &entry) == 0);
  return false;
}

FrameList frames_at(const ObjectFile *object, uint32_t section_index, uint64_t offset) {
  Dwarf *dwarf = debug_info_of(object)->dwarf;
  const uint64_t address = address_in(section_index, offset);
  FrameList frames = {};
  Dwarf_CU *cursor = nullptr;
  Dwarf_Die unit;
  while (dwarf && dwarf_get_units(dwarf, cursor, &cursor, nullptr, nullptr, &unit, nullptr) == 0) {
    Dwarf_Line *row = dwarf_haspc(&unit, address) > 0 ? dwarf_getsrc_die(&unit, address) : nullptr;
    int line = 0;
    if (!row || dwarf_lineno(row, &line) != 0)
      continue;
    descend(&unit, address, &frames, 0);
    if (!frames.count)
      vector_push(&frames, (Frame){});
    frames.items[frames.count - 1].source =
        line_in_unit(&unit, dwarf_linesrc(row, nullptr, nullptr), (uint64_t)line);
    break;
  }
  return frames;
}

static void list_definitions(Dwarf_Die *parent, Map *definitions, unsigned depth) {
  Dwarf_Die entry;
  if (depth == MAX_SCOPE_DEPTH || dwarf_child(parent, &entry) != 0)
    return;
  do {
    const int tag = dwarf_tag(&entry);
    if (tag == DW_TAG_namespace || tag == DW_TAG_module)
      list_definitions(&entry, definitions, depth + 1);
    if ((tag != DW_TAG_variable && tag != DW_TAG_subprogram) ||
        dwarf_hasattr(&entry, DW_AT_declaration))
      continue;
    const char *name = symbol_name_of(&entry);
    if (!name || map_find_string(definitions, name))
      continue;
    SourceLine *source = NEW(SourceLine);
    *source = recorded_line(&entry, DW_AT_decl_file, DW_AT_decl_line);
    *map_string_slot(definitions, name) = source;
  } while (dwarf_siblingof(&entry, &entry) == 0);
}

SourceLine definition_line(const ObjectFile *object, const char *name) {
  DebugInfo *info = debug_info_of(object);
  if (info->dwarf && !info->has_listed_definitions) {
    Dwarf_CU *cursor = nullptr;
    Dwarf_Die unit;
    while (dwarf_get_units(info->dwarf, cursor, &cursor, nullptr, nullptr, &unit, nullptr) == 0)
      list_definitions(&unit, &info->definitions, 0);
    info->has_listed_definitions = true;
  }
  const SourceLine *source = map_find_string(&info->definitions, name);
  return source ? *source : (SourceLine){};
}
