// Merges .sframe sections. A reader expects one table, and binary-searches its FDEs by address.
//
// The result has the latest version among the inputs, and the FDEs of live functions only. In a
// final link the first input section holds all of it. Under -r an FDE needs a relocation against a
// symbol of its own file, so each input section keeps its own FDEs, unsorted: the first also holds
// the header, and the last all of the FREs.
#include "passes/sframe_merge.h"

#include "input/sframe.h"
#include "passes/passes.h"
#include "tenon/support/diagnostics.h"

#include <inttypes.h>

typedef struct {
  const SFrameFde *fde;
  const InputSection *source;
  uint64_t address;
  uint32_t fre_offset;
} MergedFde;

typedef struct {
  SFrameHeader header;
  VECTOR(MergedFde) fdes;
  ByteBuffer fres;
} MergedTable;

static void add_fde(MergedTable *table, const InputSection *source, const SFrameFde *fde) {
  vector_push(&table->fdes, (MergedFde){fde, source, 0, (uint32_t)table->fres.count});
  if (table->header.version >= 3) {
    if (fde->fre_count > UINT16_MAX)
      report_section_error(source, "a function has more FREs than SFrame version 3 allows");
    const uint8_t attributes[] = {(uint8_t)fde->fre_count, (uint8_t)(fde->fre_count >> 8),
                                  fde->info, fde->info2, fde->repetition_size};
    vector_append(&table->fres, attributes, sizeof attributes);
  }
  vector_append(&table->fres, fde->fres.data, fde->fres.size);
  table->header.fre_count += fde->fre_count;
}

static MergedTable *create_table(InputSectionList sections) {
  MergedTable *table = NEW(MergedTable);
  SFrameHeader *header = &table->header;
  *header = (SFrameHeader){SFRAME_MAGIC, 1, SFRAME_FRAME_POINTER, .abi = SFRAME_ABI_AARCH64_LITTLE};
  FOR_EACH (section, &sections) {
    const SFrameSection *sframe = (*section)->sframe;
    header->version = MAX(header->version, sframe->version);
    header->flags |= sframe->is_pcrel ? SFRAME_FDE_FUNC_START_PCREL : 0;
    if (!sframe->has_frame_pointers)
      header->flags &= (uint8_t)~SFRAME_FRAME_POINTER;
  }
  // An empty function shares its address with the next, whose FDE the search must find.
  FOR_EACH (section, &sections)
    FOR_EACH (fde, &(*section)->sframe->fdes)
      if (fde->function && fde->function->is_live && fde->function_size)
        add_fde(table, *section, fde);
  const uint64_t fde_array_size = table->fdes.count * get_sframe_fde_size(header->version);
  if ((fde_array_size | table->fres.count) >> 32)
    report_fatal("section .sframe is over the limit of 4 GiB");
  header->fde_count = (uint32_t)table->fdes.count;
  header->fre_offset = (uint32_t)fde_array_size;
  header->fre_size = (uint32_t)table->fres.count;
  return table;
}

static void write_fde(uint8_t *buffer, uint8_t version, const MergedFde *merged, uint64_t start) {
  memcpy(buffer, &start, get_sframe_address_size(version));
  buffer += get_sframe_address_size(version);
  write32(buffer, merged->fde->function_size);
  write32(buffer + 4, merged->fre_offset);
  if (version >= 3)
    return;
  write32(buffer + 8, merged->fde->fre_count);
  buffer[12] = merged->fde->info;
  if (version == 2)
    buffer[13] = merged->fde->repetition_size;
}

static int compare_addresses(const void *left, const void *right) {
  const MergedFde *a = left, *b = right;
  return a->address != b->address ? COMPARE(a->address, b->address)
                                  : COMPARE(a->fre_offset, b->fre_offset);
}

static void write_sorted_table(const void *context, const InputSection *section, uint8_t *buffer) {
  const MergedTable *table = context;
  const SFrameHeader *header = &table->header;
  FOR_EACH (merged, &table->fdes)
    merged->address = elf_offset_address(merged->fde->function, merged->fde->function_offset);
  vector_sort(&table->fdes, compare_addresses);
  memcpy(buffer, header, sizeof *header);
  uint64_t offset = sizeof *header;
  FOR_EACH (merged, &table->fdes) {
    const uint64_t start = merged->address - section_address(section) -
                           (header->flags & SFRAME_FDE_FUNC_START_PCREL ? offset : 0);
    if (header->version < 3 && (int64_t)start != (int32_t)start)
      report_section_error(merged->source,
                           format_string("the function at %#" PRIx64 " is more than 2 GiB from "
                                         ".sframe; move it closer or discard .sframe",
                                         merged->address));
    write_fde(buffer + offset, header->version, merged, start);
    offset += get_sframe_fde_size(header->version);
  }
  if (table->fres.count)
    memcpy(buffer + offset, table->fres.items, table->fres.count);
}

static void set_regular_contents(InputSection *section, const uint8_t *data, uint64_t size) {
  section->kind = SECTION_REGULAR;
  section->folded_into = nullptr;
  section->data = data;
  section->size = size;
}

static void merge_into_holder(InputSectionList sections) {
  MergedTable *table = create_table(sections);
  table->header.flags |= SFRAME_FDE_SORTED;
  FOR_EACH (section, &sections)
    set_regular_contents(*section, nullptr, 0);
  InputSection *holder = sections.items[0];
  holder->kind = SECTION_SYNTHETIC;
  holder->size = sizeof table->header + table->header.fre_offset + table->fres.count;
  holder->writer = NEW(SectionWriter);
  *holder->writer = (SectionWriter){.write = write_sorted_table, .context = table};
}

// `sections` is in output order.
static void merge_for_relocatable(InputSectionList sections) {
  const MergedTable *table = create_table(sections);
  const uint8_t version = table->header.version;
  const size_t fde_size = get_sframe_fde_size(version);
  const size_t size = sizeof table->header + table->header.fre_offset + table->fres.count;
  uint8_t *data = NEW_ARRAY(uint8_t, size);
  memcpy(data, &table->header, sizeof table->header);
  if (table->fres.count)
    memcpy(data + size - table->fres.count, table->fres.items, table->fres.count);
  Relocation *relocations = NEW_ARRAY(Relocation, table->fdes.count);
  size_t index = 0, start = 0, end = sizeof table->header;
  FOR_EACH (item, &sections) {
    InputSection *section = *item;
    section->relocations = relocations + index;
    for (; index < table->fdes.count && table->fdes.items[index].source == section; index++) {
      relocations[index] = *table->fdes.items[index].fde->relocation;
      relocations[index].offset = end - start;
      relocations[index].type = version < 3 ? R_AARCH64_PREL32 : R_AARCH64_PREL64;
      write_fde(data + end, version, &table->fdes.items[index], 0);
      end += fde_size;
      section->relocation_count++;
    }
    set_regular_contents(section, data + start, (item + 1 == item_end ? size : end) - start);
    start = end;
  }
}

static InputSectionList list_live_sframes(const ElfLink *link) {
  InputSectionList sections = {};
  FOR_EACH (file, &link->objects)
    FOR_EACH (section, &(*file)->sframes)
      if ((*section)->is_live)
        vector_push(&sections, *section);
  return sections;
}

InputSection *find_sframe_holder(const ElfLink *link) {
  InputSectionList sections = list_live_sframes(link);
  InputSection *holder = sections.count ? sections.items[0] : nullptr;
  vector_free(&sections);
  return holder;
}

void merge_sframes(const ElfLink *link) {
  InputSectionList sections = list_live_sframes(link);
  if (sections.count && !is_relocatable(link->options))
    merge_into_holder(sections);
  FOR_EACH (section, &sections) {
    if ((*section)->kind == SECTION_SFRAME) {
      InputSectionList members = {};
      FOR_EACH (member, &(*section)->output->members)
        if ((*member)->kind == SECTION_SFRAME)
          vector_push(&members, *member);
      merge_for_relocatable(members);
      vector_free(&members);
    }
    // Padding would split the table. The output section already has the inputs' alignment.
    if (is_relocatable(link->options) || !(*section)->size)
      (*section)->alignment_log2 = 0;
  }
  vector_free(&sections);
}
