// The relocation tables of -r and --emit-relocs, and the section groups of -r.

#include "output/output.h"
#include "passes/eh_frame.h"
#include "passes/passes.h"

// What a relocation table or a group is made from.
typedef struct {
  const Writer *writer;
  const InputSection *section;
  ObjectFile *file;
  uint32_t group_index;
} Emitted;

static uint32_t section_symbol_index(const Writer *writer, const InputSection *section) {
  return is_placed(section) ? writer->section_symbols[section->output->index] : 0;
}

static uint32_t output_symbol_index(const Writer *writer, const ObjectFile *file, uint32_t index) {
  const Referent referent = referent_of(file, index);
  if (referent.type == STT_SECTION)
    return section_symbol_index(writer, referent.section);
  const uint32_t output_index = !referent.symbol         ? file->output_indices[index]
                                : referent.symbol->slots ? referent.symbol->slots->table_index
                                                         : 0;
  return output_index == NOT_YET_INDEXED ? 0 : output_index;
}

// A private symbol that LTO made global is replaced by its section wherever an assembler would do
// so: unless it has a GOT entry or is thread-local, or an addend could select another string.
static bool is_relative_to_section(Referent referent, const Relocation *relocation) {
  if (!referent.symbol)
    return referent.type == STT_SECTION;
  return referent.symbol->is_temporary && referent.section && referent.type != STT_GNU_IFUNC &&
         referent.type != STT_TLS && relocation_table[relocation->type].operand <= OPERAND_CALLEE &&
         !(referent.section->flags & SHF_MERGE && relocation->addend);
}

// The target is gone, as when debug information describes a function that lost with its comdat.
static Relocation cancel(const ElfLink *link, const InputSection *section,
                         const Relocation *relocation, uint64_t offset) {
  if (!is_relocatable(link->options) || !relocation->type)
    return (Relocation){.offset = offset};
  if (section->flags & SHF_ALLOC && !strings_equal(section->name, ".eh_frame") &&
      !starts_with(section->name, ".gcc_except_table"))
    add_problem(link,
                (Problem){.kind = PROBLEM_DISCARDED, .section = section, .relocation = relocation});
  return (Relocation){.offset = offset};
}

static Relocation convert(const Writer *writer, const InputSection *section,
                          const Relocation *relocation) {
  const uint64_t base = is_relocatable(writer->link->options) ? section->output->address : 0;
  const uint64_t offset = elf_offset_address(section, relocation->offset) - base;
  const Referent referent = referent_of(section->file, relocation->symbol);
  const bool uses_section = is_relative_to_section(referent, relocation);
  const uint32_t symbol = uses_section
                              ? section_symbol_index(writer, referent.section)
                              : output_symbol_index(writer, section->file, relocation->symbol);
  if (relocation->symbol && !symbol)
    return cancel(writer->link, section, relocation, offset);
  if (!uses_section || !symbol)
    return (Relocation){offset, relocation->type, symbol, relocation->addend};
  // A section that was dropped as empty goes by a neighbour's index.
  const OutputSection *output =
      writer->link->layout->sections.items[referent.section->output->index - 1];
  return (Relocation){offset, relocation->type, symbol,
                      (int64_t)(referent_address(referent, relocation->addend) - output->address)};
}

// Counts the relocations of the records that are left, and writes them if given a table.
static size_t convert_records(const Writer *writer, const InputSection *section,
                              Relocation *table) {
  size_t count = 0;
  FOR_EACH (record, &section->eh_frame->records)
    for (uint32_t i = 0; record->is_kept && i < record->relocation_count; i++, count++)
      if (table)
        table[count] =
            convert(writer, section, &section->relocations[record->first_relocation + i]);
  return count;
}

static void write_records_table(const void *context, const InputSection *, uint8_t *buffer) {
  const Emitted *source = context;
  convert_records(source->writer, source->section, (Relocation *)buffer);
}

static void write_table(const void *context, uint64_t from, uint64_t to, uint8_t *buffer) {
  const Emitted *source = context;
  for (size_t i = from / sizeof(Relocation); i * sizeof(Relocation) < to; i++)
    *(Relocation *)(buffer + (int64_t)(i * sizeof(Relocation) - from)) =
        convert(source->writer, source->section, &source->section->relocations[i]);
}

static OutputSection *make_table(const Writer *writer, OutputSection *output) {
  OutputSection *table = nullptr;
  FOR_EACH (member, &output->members) {
    const bool is_edited = (*member)->kind == SECTION_EH_FRAME;
    const size_t count =
        is_edited ? convert_records(writer, *member, nullptr) : (*member)->relocation_count;
    if (!count)
      continue;
    if (!table) {
      table = make_output_section(format_string(".rela%s", output->name), SHT_RELA, 8);
      table->flags = SHF_INFO_LINK | (output->flags & SHF_GROUP);
    }
    Emitted *source = NEW(Emitted);
    *source = (Emitted){.writer = writer, .section = *member};
    append_member(table,
                  make_section(writer->link,
                               (SectionRecipe){.name = table->name,
                                               .type = SHT_RELA,
                                               .size = count * sizeof(Relocation),
                                               .write = is_edited ? write_records_table : nullptr,
                                               .write_part = is_edited ? nullptr : write_table,
                                               .context = source}));
  }
  return table;
}

// An output section's relocation table comes straight after it.
static bool has_table(const Layout *layout, const OutputSection *output) {
  return output->index < layout->sections.count &&
         is_relocation_table(layout->sections.items[output->index]);
}

// Counts the words of a group in the output, and writes them if given a buffer.
static size_t convert_group(const Emitted *source, uint8_t *buffer) {
  const ObjectFile *file = source->file;
  const SectionHeader *header = &file->headers[source->group_index];
  const uint8_t *words = file->input->bytes.data + header->offset;
  VECTOR(uint32_t) output = {};
  vector_push(&output, read32(words));
  for (size_t offset = 4; offset < header->size; offset += 4) {
    const InputSection *member = file->sections[read32(words + offset)];
    if (!is_placed(member) || !(member->output->flags & SHF_GROUP) || !member->is_in_group)
      continue;
    bool is_listed = false;
    for (size_t i = 1; i < output.count; i++)
      is_listed |= output.items[i] == member->output->index;
    if (is_listed)
      continue;
    vector_push(&output, member->output->index);
    if (has_table(source->writer->link->layout, member->output))
      vector_push(&output, member->output->index + 1);
  }
  const size_t count = output.count;
  if (buffer)
    memcpy(buffer, output.items, count * sizeof(uint32_t));
  vector_free(&output);
  return count;
}

static void write_group(const void *source, const InputSection *, uint8_t *buffer) {
  convert_group(source, buffer);
}

static void keep_symbol(const ObjectFile *file, uint32_t index) {
  if (index && index < file->first_global)
    file->output_indices[index] = NOT_YET_INDEXED;
}

// Only lowered objects name the statics that LTO made global, but several may name the same one.
static void keep_promoted_symbol(const ObjectFile *file, uint32_t index) {
  Symbol *symbol = referent_of(file, index).symbol;
  if (symbol && symbol->is_file_local)
    slots_of(symbol)->table_index = NOT_YET_INDEXED;
}

static void keep_relocated_promoted_symbols(const ObjectFile *file) {
  FOR_EACH_SECTION (section, file) {
    for (uint32_t i = 0; section->output && i < section->relocation_count; i++) {
      const Relocation *relocation = &section->relocations[i];
      if (!is_relative_to_section(referent_of(file, relocation->symbol), relocation))
        keep_promoted_symbol(file, relocation->symbol);
    }
  }
}

static void add_groups(const Writer *writer, ObjectFile *file, OutputSectionList *groups) {
  for (uint32_t i = 1; i < file->header_count; i++) {
    if (file->headers[i].type != SHT_GROUP)
      continue;
    Emitted *source = NEW(Emitted);
    *source = (Emitted){.writer = writer, .file = file, .group_index = i};
    const size_t words = convert_group(source, nullptr);
    if (words == 1)
      continue;
    OutputSection *group = make_output_section(".group", SHT_GROUP, 4);
    // The symbol that names a group may be defined in the group's own section.
    file->sections[i] = make_section(writer->link, (SectionRecipe){.name = ".group",
                                                                   .type = SHT_GROUP,
                                                                   .size = words * sizeof(uint32_t),
                                                                   .write = write_group,
                                                                   .context = source});
    append_member(group, file->sections[i]);
    keep_symbol(file, file->headers[i].info);
    keep_promoted_symbol(file, file->headers[i].info);
    vector_push(groups, group);
  }
}

// A cancelled relocation leaves its place as it is, and a pair of zeros would end these lists.
static void mark_cancelled_ranges(InputSection *section) {
  uint8_t *copy = nullptr;
  for (uint32_t i = 0; i < section->relocation_count; i++) {
    const Relocation *relocation = &section->relocations[i];
    const Referent referent = referent_of(section->file, relocation->symbol);
    if (relocation->type != RELOCATION_POINTER ||
        (referent.section ? is_placed(referent.section) : !referent.is_lost))
      continue;
    if (!copy)
      section->data = copy =
          memcpy(NEW_ARRAY(uint8_t, section->size), section->data, section->size);
    write64(copy + relocation->offset, 1);
  }
}

static void prepare_file(ElfLink *link, ObjectFile *file) {
  file->output_indices = NEW_ARRAY(uint32_t, file->first_global);
  FOR_EACH_SECTION (section, file) {
    if (!section->output)
      continue;
    for (uint32_t i = 0; i < section->relocation_count; i++)
      keep_symbol(file, section->relocations[i].symbol);
    if (is_relocatable(link->options) && !(section->flags & SHF_ALLOC) &&
        (strings_equal(section->name, ".debug_ranges") ||
         strings_equal(section->name, ".debug_loc")))
      mark_cancelled_ranges(section);
  }
}

void add_relocation_tables(Writer *writer) {
  ElfLink *link = writer->link;
  Layout *layout = link->layout;
  for_each_object(link, prepare_file);
  FOR_EACH (file, &link->objects)
    if ((*file)->input->kind == FILE_LOWERED)
      keep_relocated_promoted_symbols(*file);
  OutputSectionList sections = {}, groups = {};
  FOR_EACH (output, &layout->sections) {
    vector_push(&sections, *output);
    OutputSection *table = (*output)->type == SHT_NOBITS ? nullptr : make_table(writer, *output);
    if (table)
      vector_push(&sections, table);
  }
  layout->sections = sections;
  number_sections(layout);
  if (!keeps_groups(link))
    return;
  // A group's header has to come before its members'.
  FOR_EACH (file, &link->objects)
    add_groups(writer, *file, &groups);
  vector_append(&groups, sections.items, sections.count);
  layout->sections = groups;
}

uint32_t group_signature_index(const Writer *writer, const OutputSection *group) {
  const Emitted *source = group->members.items[0]->writer->context;
  return output_symbol_index(writer, source->file, source->file->headers[source->group_index].info);
}
