// The indexes are built from the output's own debug sections, in which references between objects
// are resolved and addresses are final. This relocates those sections into memory ahead of the
// writer, which then copies them, and adds the results to the layout.
#include "output/debug_indexes.h"

#include "debug/indexes.h"
#include "output/output.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/parallel.h"

enum { CHUNK_SIZE = 256 << 10 };

typedef struct {
  const ElfLink *link;
  ChunkList chunks;
  uint8_t *contents;
} SectionRenderer;

static OutputSection *find_debug_section(const ElfLink *link, const char *name) {
  FOR_EACH (output, &link->layout->sections)
    if (!((*output)->flags & SHF_ALLOC) && (*output)->type != SHT_NOBITS &&
        strings_equal((*output)->name, name))
      return *output;
  return nullptr;
}

static void render_chunk(void *context, size_t index) {
  const SectionRenderer *renderer = context;
  const Chunk *chunk = &renderer->chunks.items[index];
  memcpy(renderer->contents + chunk->from, fill_chunk(renderer->link, chunk),
         chunk->to - chunk->from);
}

// Returns the relocated contents, and makes the members views of them.
static Bytes render_section(const ElfLink *link, const char *name) {
  OutputSection *output = find_debug_section(link, name);
  if (!output)
    return (Bytes){};
  SectionRenderer renderer = {.link = link, .contents = NEW_ARRAY(uint8_t, output->size)};
  output->file_offset = 0;
  divide_into_chunks(link, (OutputSectionList){&output, 1, 1}, CHUNK_SIZE, &renderer.chunks);
  parallel_for(renderer.chunks.count, render_chunk, &renderer);
  vector_free(&renderer.chunks);
  FOR_EACH (item, &output->members) {
    InputSection *member = *item;
    if (member->kind == SECTION_REGULAR) {
      member->data = renderer.contents + member->offset;
      member->is_compressed = member->has_unsorted_relocations = false;
      member->relocation_count = 0;
    }
  }
  return (Bytes){renderer.contents, output->size};
}

static void read_units(const ElfLink *link, const char *name, DwarfSection *section) {
  section->name = name;
  section->info = render_section(link, name);
  exit_on_errors();
  if (section->info.size)
    FOR_EACH (member, &find_debug_section(link, name)->members)
      read_unit_headers(section, (*member)->offset, (*member)->offset + (*member)->size,
                        section_origin(*member)->name);
}

static void append_to_section(const ElfLink *link, const char *name, uint64_t alignment,
                              Bytes bytes) {
  if (!bytes.size)
    return;
  OutputSection *output = find_debug_section(link, name);
  if (!output) {
    output = make_output_section(name, SHT_PROGBITS, alignment);
    vector_push(&link->layout->sections, output);
  }
  // The layout's list of members cannot grow.
  InputSectionList members = {};
  vector_append(&members, output->members.items, output->members.count);
  output->members = members;
  append_member(output, make_section(link, (SectionRecipe){.name = name,
                                                           .type = SHT_PROGBITS,
                                                           .size = bytes.size,
                                                           .data = bytes.data}));
}

void add_debug_indexes(const ElfLink *link) {
  LinkedDwarf *dwarf = NEW(LinkedDwarf);
  dwarf->info = dwarf->types =
      (DwarfSection){.abbreviations = render_section(link, ".debug_abbrev"),
                     .strings = render_section(link, ".debug_str"),
                     .line_strings = render_section(link, ".debug_line_str"),
                     .string_offsets = render_section(link, ".debug_str_offsets"),
                     .addresses = render_section(link, ".debug_addr"),
                     .ranges = render_section(link, ".debug_ranges"),
                     .range_lists = render_section(link, ".debug_rnglists"),
                     .type_units = NEW(Map)};
  dwarf->aranges = render_section(link, ".debug_aranges");
  read_units(link, ".debug_info", &dwarf->info);
  read_units(link, ".debug_types", &dwarf->types);
  exit_on_errors();
  const DebugIndexes indexes = build_debug_indexes(link, dwarf);
  append_to_section(link, ".debug_str", 1, indexes.new_strings);
  append_to_section(link, ".debug_aranges", 1, indexes.new_aranges);
  append_to_section(link, ".debug_names", 4, indexes.debug_names);
  append_to_section(link, ".gdb_index", 4, indexes.gdb_index);
}
