// The two sources of a split unit's names: its .dwo file, and the name tables in its object.
#include "debug/split_dwarf.h"

#include "aarch64/branches.h"
#include "debug/indexes.h"
#include "input/image.h"
#include "passes/passes.h"
#include "tenon/support/files.h"

bool is_skeleton_unit(DwarfUnit *unit) {
  DwarfDie root;
  return !unit->is_type_unit && read_die(unit, unit->root_offset, &root) &&
         has_attribute(&root, ATTRIBUTE_DWO_NAME);
}

// As gdb does, this tries the compilation directory and then the current one.
static InputFile *open_dwo_file(DwarfUnit *skeleton, const char **problem) {
  DwarfDie root;
  read_die(skeleton, skeleton->root_offset, &root);
  const char *name = get_string(skeleton, &root, ATTRIBUTE_DWO_NAME);
  const char *directory = get_string(skeleton, &root, ATTRIBUTE_DIRECTORY);
  name = name ? name : "";
  const MappedFile *mapped =
      directory && name[0] != '/' ? map_file(format_string("%s/%s", directory, name)) : nullptr;
  mapped = mapped ? mapped : map_file(name);
  if (!mapped) {
    *problem = format_string("cannot read %s: %m", name);
    return nullptr;
  }
  InputFile *file = NEW(InputFile);
  *file = (InputFile){.name = mapped->path, .path = mapped->path, .bytes = mapped->bytes};
  if (is_elf(file->bytes))
    elf_read_file(file);
  if (file->is_read && !file->problem && file->kind == FILE_OBJECT)
    return file;
  *problem = format_string("%s is not a valid .dwo file", file->name);
  return nullptr;
}

static Bytes read_section(const ObjectFile *file, uint32_t index) {
  const SectionHeader *header = &file->headers[index];
  return header->flags & SHF_COMPRESSED ? elf_expanded_copy(file, index)
                                        : section_bytes(file->input->bytes, header);
}

static Bytes read_named_section(const ObjectFile *file, const char *name) {
  for (uint32_t i = 1; i < file->header_count; i++)
    if (strings_equal(file->section_names + file->headers[i].name, name))
      return read_section(file, i);
  return (Bytes){};
}

// GCC gives each type unit a section of its own.
static DwarfUnitList read_dwo_units(const ObjectFile *file) {
  const DwarfSection common = {.abbreviations = read_named_section(file, ".debug_abbrev.dwo"),
                               .strings = read_named_section(file, ".debug_str.dwo"),
                               .string_offsets = read_named_section(file, ".debug_str_offsets.dwo"),
                               .type_units = NEW(Map),
                               .is_split = true};
  DwarfUnitList units = {};
  for (uint32_t i = 1; i < file->header_count; i++) {
    const char *name = file->section_names + file->headers[i].name;
    if (!strings_equal(name, ".debug_info.dwo") && !strings_equal(name, ".debug_types.dwo"))
      continue;
    DwarfSection *section = NEW(DwarfSection);
    *section = common;
    section->name = name;
    section->info = read_section(file, i);
    read_unit_headers(section, 0, section->info.size, file->input->name);
    vector_append(&units, section->units.items, section->units.count);
  }
  prepare_units(units);
  return units;
}

DwarfUnitList load_split_units(DwarfUnit *skeleton, const char **problem) {
  const InputFile *file = open_dwo_file(skeleton, problem);
  if (!file)
    return (DwarfUnitList){};
  DwarfUnitList units = read_dwo_units(file->object);
  FOR_EACH (unit, &units) {
    DwarfUnit *split = *unit;
    if (!split->is_type_unit && split->signature == skeleton->signature) {
      *unit = units.items[0];
      units.items[0] = split;
      return units;
    }
  }
  *problem = format_string("%s is from another compilation", file->name);
  return (DwarfUnitList){};
}

// A table is a header that names its unit, and then DIE offsets, each with flags and a name.
static bool visit_tables(Bytes tables, PubnameVisitor *visit, void *context) {
  for (ByteReader reader = {.bytes = tables}; has_more_bytes(&reader);) {
    const uint8_t offset_size = read_initial_length(&reader);
    skip_bytes(&reader, 2); // the version
    const uint64_t unit_offset = read_unsigned(&reader, offset_size);
    if (skip_bytes(&reader, offset_size)) // the unit's size
      visit(context, unit_offset, nullptr, 0);
    while (read_unsigned(&reader, offset_size)) {
      const uint8_t attributes = (uint8_t)read_unsigned(&reader, 1);
      visit(context, unit_offset, read_string(&reader), attributes);
    }
    if (reader.has_failed)
      return false;
    reader = (ByteReader){.bytes = tables, .offset = reader.bytes.size};
  }
  return true;
}

void visit_pubnames(const ElfLink *link, const ObjectFile *file, PubnameVisitor *visit,
                    void *context) {
  FOR_EACH_SECTION (section, file) {
    if (section->flags & SHF_ALLOC || !section->data || !is_pubnames_section(section->name))
      continue;
    // The section is not in the output, but relocating it takes an address.
    InputSection copy = *section;
    copy.output = &(OutputSection){};
    uint8_t *contents = heap_resize(nullptr, section->size, 1);
    relocate_quietly(link, &copy, contents);
    if (!visit_tables((Bytes){contents, section->size}, visit, context))
      report_section_error(section, "a name table is truncated");
    free(contents);
  }
}
