// Builds the model that the maps and the overflow message read.
#include "map.h"

#include "places.h"
#include "tenon/support/map.h"

typedef VECTOR(const LayoutStatement *) DataCommands;

typedef struct {
  Map twins;          // from a section that --icf kept to those folded into it
  DataCommands *data; // by section
} Builder;

const InputSection *folded_twin(const InputSection *section) {
  const bool is_folded = section->kind == SECTION_REGULAR && !section->is_live;
  return is_folded ? section->folded_into : nullptr;
}

MapSection *find_map_section(const LinkMap *map, const OutputSection *output) {
  if (!output || !output->index || output->index > map->sections.count)
    return nullptr;
  MapSection *section = &map->sections.items[output->index - 1];
  return section->output == output ? section : nullptr;
}

const char *map_file_name(const InputSection *section) {
  return input_of(section) ? input_of(section)->name : "<linker>";
}

// Listing them runs the script again, which would undo the compression of sections.
LayoutStatementList script_statements(const ElfLink *link) {
  static LayoutStatementList statements;
  static bool is_listed;
  if (!is_listed)
    statements = layout_statements(link->layout);
  is_listed = true;
  return statements;
}

static MapSymbol symbol_at(const InputSection *section, const Label *label) {
  return (MapSymbol){label->name, elf_offset_address(section, label->offset), label->size,
                     label->type, label->global != nullptr};
}

static void add_symbols(MapPart *part, const InputSection *named, const InputSection *placed) {
  const LabelList labels = labels_in(named);
  FOR_EACH (label, &labels)
    if (!label->has_lost)
      vector_push(&part->symbols, symbol_at(placed, label));
}

static int compare_symbols(const void *a, const void *b) {
  const MapSymbol *left = a;
  const MapSymbol *right = b;
  return left->address != right->address ? COMPARE(left->address, right->address)
                                         : strcmp(left->name, right->name);
}

static MapPart input_part(const Builder *builder, const OutputSection *output, size_t index) {
  const InputSection *member = output->members.items[index];
  // One section holds the merged strings of many files; after LTO, their unwind tables and DWARF.
  const bool is_table = member->kind == SECTION_EH_FRAME || starts_with(member->name, ".debug_");
  const bool is_merged =
      member->kind == SECTION_MERGEABLE || (is_table && member->file && member->file->origins);
  MapPart part = {.kind = PART_INPUT,
                  .name = member->name,
                  .file = is_merged ? "<merged>" : map_file_name(member),
                  .origin = is_merged ? nullptr : input_of(member),
                  .address = output->address + member->offset,
                  .size = member->size,
                  .member = index};
  if (member->kind == SECTION_REGULAR || member->kind == SECTION_COMMON)
    add_symbols(&part, member, member);
  const InputSectionList *twins =
      map_find(&builder->twins, (const void *)&member, sizeof(InputSection *));
  if (twins) {
    FOR_EACH (twin, twins)
      add_symbols(&part, *twin, member);
    vector_sort(&part.symbols, compare_symbols);
  }
  return part;
}

static void pad_to(MapSection *section, uint64_t address, size_t member) {
  const MapPart *last =
      section->parts.count ? &section->parts.items[section->parts.count - 1] : nullptr;
  const uint64_t start = section->output->address;
  const uint64_t end = last ? last->address + last->size : start;
  if (address - start > end - start)
    vector_push(
        &section->parts,
        (MapPart){.kind = PART_PADDING, .address = end, .size = address - end, .member = member});
}

static void add_part(MapSection *section, MapPart part) {
  pad_to(section, part.address, part.member);
  vector_push(&section->parts, part);
}

static int compare_address_with_part(const void *key, const void *item) {
  const uint64_t address = *(const uint64_t *)key;
  const MapPart *part = item;
  return address < part->address ? -1 : address - part->address >= part->size;
}

// For the symbols of parts that come from no one file. The caller sorts them.
static void add_by_address(MapSection *section, MapSymbol symbol) {
  MapPart *part = section && section->parts.count
                      ? bsearch(&symbol.address, section->parts.items, section->parts.count,
                                sizeof *part, compare_address_with_part)
                      : nullptr;
  if (part)
    vector_push(&part->symbols, symbol);
}

static void add_merged_symbols(MapSection *section) {
  FOR_EACH (member, &section->output->members) {
    const LabelList labels =
        (*member)->kind == SECTION_MERGEABLE ? labels_in(*member) : (LabelList){};
    FOR_EACH (label, &labels) {
      const MapSymbol symbol = symbol_at(*member, label);
      // A piece that was collected has the address 0.
      if (!label->has_lost && symbol.address)
        add_by_address(section, symbol);
    }
  }
}

static void add_stub(void *map, const char *name, const InputSection *section, uint64_t offset,
                     uint64_t size) {
  add_by_address(find_map_section(map, section->output),
                 (MapSymbol){name, section_address(section) + offset, size, TYPE_FUNCTION, false});
}

static void cut_into_parts(const Builder *builder, MapSection *section, const DataCommands *data) {
  const OutputSection *output = section->output;
  // The members of a compressed section have no places in the file.
  if ((output->flags & SHF_COMPRESSED) || (!output->members.count && !output->rule)) {
    add_part(section, (MapPart){.kind = PART_INPUT,
                                .name = output->name,
                                .file = "<linker>",
                                .address = output->address,
                                .size = output->size});
    return;
  }
  size_t next = 0;
  for (size_t i = 0; i <= output->members.count; i++) {
    for (; next < data->count && data->items[next]->first_member <= i; next++) {
      const LayoutStatement *command = data->items[next];
      add_part(section, (MapPart){.kind = PART_DATA,
                                  .name = command->text,
                                  .file = command->place,
                                  .address = command->value,
                                  .size = command->size,
                                  .member = i});
    }
    const InputSection *member = i < output->members.count ? output->members.items[i] : nullptr;
    if (member && (member->size || member->kind != SECTION_MERGEABLE))
      add_part(section, input_part(builder, output, i));
  }
  pad_to(section, output->address + output->size, output->members.count);
  add_merged_symbols(section);
}

static void list_omissions(LinkMap *map, Builder *builder) {
  FOR_EACH (object, &map->link->objects) {
    for (uint32_t i = 0; i < (*object)->section_count; i++) {
      InputSection *section = (*object)->sections[i];
      if (!section || section->is_live || *object == map->link->internal)
        continue;
      const bool is_folded = folded_twin(section) != nullptr;
      const char *reason = is_folded ? "folded" : section->is_discarded ? "script" : "unused";
      vector_push(&map->omissions, (MapOmission){section, reason});
      if (!is_folded)
        continue;
      void **twins =
          map_slot(&builder->twins, (const void *)&section->folded_into, sizeof(InputSection *));
      *twins = *twins ? *twins : NEW(InputSectionList);
      vector_push((InputSectionList *)*twins, section);
    }
  }
}

static void account_for_file(LinkMap *map) {
  const ElfLink *link = map->link;
  if (!link->output_size)
    return;
  FOR_EACH (section, &map->sections)
    map->section_bytes += section->file_size;
  if (!map->is_raw_binary)
    map->header_bytes = sizeof(Elf64_Ehdr) + (link->layout->segments.count * sizeof(Elf64_Phdr)) +
                        ((map->sections.count + 1) * sizeof(Elf64_Shdr));
  map->padding_bytes = link->output_size - map->header_bytes - map->section_bytes;
}

LinkMap build_map(const ElfLink *link) {
  LinkMap map = {.link = link, .statements = script_statements(link)};
  const char *format = link->options->output_format;
  format = format ? format : script_settings(link->script)->output_format;
  map.is_raw_binary = format && strings_equal(format, "binary");
  FOR_EACH (item, &link->layout->sections) {
    const OutputSection *output = *item;
    const bool is_in_file =
        output->type != SHT_NOBITS && (!map.is_raw_binary || (output->flags & SHF_ALLOC));
    vector_push(&map.sections,
                (MapSection){.output = output, .file_size = is_in_file ? output->size : 0});
  }

  Builder builder = {.data = NEW_ARRAY(DataCommands, map.sections.count)};
  FOR_EACH (statement, &map.statements) {
    MapSection *section = find_map_section(&map, statement->section);
    if (section && statement->kind == LAYOUT_DATA)
      vector_push(&builder.data[section - map.sections.items], statement);
    if (section && statement->kind == LAYOUT_SECTION) {
      section->region = statement->region;
      section->load_region = statement->load_region;
    }
  }
  list_omissions(&map, &builder);
  for (size_t i = 0; i < map.sections.count; i++)
    cut_into_parts(&builder, &map.sections.items[i], &builder.data[i]);
  elf_for_each_stub(link, add_stub, &map);
  FOR_EACH (section, &map.sections)
    FOR_EACH (part, &section->parts)
      if (!part->origin)
        vector_sort(&part->symbols, compare_symbols);
  account_for_file(&map);
  return map;
}
