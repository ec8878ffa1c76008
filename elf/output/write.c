// Writing the output: adds the tables that describe it, places them, and fills the file in
// parallel.

#include "debug/indexes.h"
#include "output/debug_indexes.h"
#include "output/output.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/parallel.h"
#include "tenon/support/timing.h"

#include <inttypes.h>
#include <sys/random.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { CHUNK_SIZE = 256 << 10, MAX_OUTPUT_SIZE_LOG2 = 36, NOTE_HEADER_SIZE = 16 };

void write_bytes(Writer *writer, uint64_t offset, const void *data, size_t size) {
  if (!size)
    return;
  // Each write is hashed with its offset, so the sum does not depend on their order.
  if (writer->link->options->build_id == BUILD_ID_HASH) {
    const XXH128_hash_t hash = XXH3_128bits_withSeed(data, size, offset);
    writer->digest[0] += hash.low64;
    writer->digest[1] += hash.high64;
  }
  output_write_at(writer->file, offset, data, size);
}

OutputSection *make_output_section(const char *name, uint32_t type, uint64_t alignment) {
  OutputSection *output = NEW(OutputSection);
  output->name = name;
  output->type = type;
  output->alignment = alignment;
  output->start.output = output;
  return output;
}

void append_member(OutputSection *output, InputSection *section) {
  section->output = output;
  section->offset = output->size;
  output->size += section->size;
  vector_push(&output->members, section);
}

void number_sections(const Layout *layout) {
  for (size_t i = 0; i < layout->sections.count; i++)
    layout->sections.items[i]->index = (uint32_t)i + 1;
}

static OutputSection *add_table(Layout *layout, const char *name, uint32_t type,
                                uint64_t alignment) {
  OutputSection *output = make_output_section(name, type, alignment);
  vector_push(&layout->sections, output);
  return output;
}

static void add_tables(Writer *writer) {
  const Options *options = writer->link->options;
  Layout *layout = writer->link->layout;
  if (emits_relocations(options))
    add_relocation_tables(writer);
  if (has_debug_index(options))
    TIMED("index debug information", add_debug_indexes(writer->link));
  if (options->compress_debug != COMPRESS_NONE)
    TIMED("compress", compress_debug_sections(writer->link));
  const bool has_symbols =
      options->strip != STRIP_ALL || options->retain_symbols_file || emits_relocations(options);
  if (has_symbols) {
    const bool needs_extension = layout->sections.count >= SHN_LORESERVE;
    writer->symbols = add_table(layout, ".symtab", SHT_SYMTAB, 8);
    if (needs_extension)
      writer->extended_indices = add_table(layout, ".symtab_shndx", SHT_SYMTAB_SHNDX, 4);
    writer->symbol_names = add_table(layout, ".strtab", SHT_STRTAB, 1);
  }
  writer->section_names = add_table(layout, ".shstrtab", SHT_STRTAB, 1);
  number_sections(layout);
  writer->section_symbols = NEW_ARRAY(uint32_t, layout->sections.count + 1);
  add_section_names(writer);
  if (has_symbols)
    TIMED("plan the symbol table", plan_symbol_table(writer));
}

static bool has_bytes(const OutputSection *output) {
  return output->type != SHT_NOBITS && output->size;
}

static uint64_t place_unallocated_sections(Writer *writer) {
  const Layout *layout = writer->link->layout;
  uint64_t offset = MAX(layout->file_size, sizeof(Elf64_Ehdr));
  FOR_EACH (item, &layout->sections) {
    OutputSection *output = *item;
    if (output->flags & SHF_ALLOC)
      continue;
    output->file_offset = align_up(offset, MAX(output->alignment, 1));
    offset = output->file_offset + (has_bytes(output) ? output->size : 0);
  }
  writer->header_table_offset = align_up(offset, 8);
  return writer->header_table_offset + (layout->sections.count + 1) * sizeof(SectionHeader);
}

// A raw image holds the loaded bytes at their load addresses, counted from the lowest.
static uint64_t place_in_raw_image(OutputSectionList sections) {
  uint64_t lowest = UINT64_MAX, size = 0;
  FOR_EACH (output, &sections)
    lowest = MIN(lowest, (*output)->load_address);
  FOR_EACH (output, &sections) {
    (*output)->file_offset = (*output)->load_address - lowest;
    size = MAX(size, (*output)->file_offset + (*output)->size);
  }
  return size;
}

static int compare_offsets(const void *left, const void *right) {
  const OutputSection *a = *(OutputSection *const *)left, *b = *(OutputSection *const *)right;
  return a->file_offset != b->file_offset ? COMPARE(a->file_offset, b->file_offset)
                                          : COMPARE(a->index, b->index);
}

// Chunks that could not be divided start first, so that no thread is left with one at the end.
static int compare_chunks(const void *left, const void *right) {
  const Chunk *a = left, *b = right;
  const uint64_t weight_a = (a->to - a->from) / CHUNK_SIZE / 4,
                 weight_b = (b->to - b->from) / CHUNK_SIZE / 4;
  return weight_a != weight_b ? COMPARE(weight_b, weight_a) : COMPARE(a->from, b->from);
}

static void check_size(uint64_t size, OutputSectionList sections) {
  if (!(size >> MAX_OUTPUT_SIZE_LOG2))
    return;
  const char *cause = "";
  uint64_t largest = 0, end = 0;
  FOR_EACH (item, &sections) {
    const OutputSection *output = *item;
    const uint64_t gap = output->file_offset - MIN(end, output->file_offset);
    if (MAX(gap, output->size) > largest) {
      largest = MAX(gap, output->size);
      cause = format_string("%s%s", gap > output->size ? "the gap before " : "", output->name);
    }
    end = output->file_offset + output->size;
  }
  report_fatal("the output would have %" PRIu64
               " bytes, over the limit of 2^%d\n>>> %s takes %" PRIu64 " of them",
               size, MAX_OUTPUT_SIZE_LOG2, cause, largest);
}

typedef struct {
  Writer *writer;
  ChunkList chunks;
} Tasks;

static void run_task(void *context, size_t index) {
  const Tasks *tasks = context;
  if (index >= tasks->chunks.count) {
    write_symbols(tasks->writer, index - tasks->chunks.count);
    return;
  }
  const Chunk *chunk = &tasks->chunks.items[index];
  write_bytes(tasks->writer, chunk->from, fill_chunk(tasks->writer->link, chunk),
              chunk->to - chunk->from);
}

static void write_contents(Writer *writer, OutputSectionList sections) {
  Tasks tasks = {.writer = writer};
  size_t symbol_tasks = symbol_task_count(writer);
  // Relocation tables need the symbols' indices.
  if (emits_relocations(writer->link->options)) {
    parallel_for(symbol_tasks, run_task, &tasks);
    symbol_tasks = 0;
  }
  // The symbol table is written apart, so no chunk may reach across it.
  size_t before = sections.count;
  while (writer->symbols && before &&
         sections.items[before - 1]->file_offset > writer->symbols->file_offset)
    before--;
  divide_into_chunks(writer->link, (OutputSectionList){sections.items, before, before}, CHUNK_SIZE,
                     &tasks.chunks);
  if (before < sections.count)
    divide_into_chunks(writer->link,
                       (OutputSectionList){sections.items + before, sections.count - before, 0},
                       CHUNK_SIZE, &tasks.chunks);
  vector_sort(&tasks.chunks, compare_chunks);
  parallel_for(tasks.chunks.count + symbol_tasks, run_task, &tasks);
}

static void write_build_id(const Writer *writer) {
  const Options *options = writer->link->options;
  const InputSection *note = writer->link->synthetics->build_id;
  if (!is_placed(note) || !has_bytes(note->output) || options->build_id == BUILD_ID_GIVEN)
    return;
  const uint64_t digest[] = {writer->digest[0], writer->digest[1]};
  XXH128_hash_t id[] = {XXH3_128bits_withSeed(digest, sizeof digest, 0),
                        XXH3_128bits_withSeed(digest, sizeof digest, 1)};
  if (options->build_id == BUILD_ID_RANDOM && getrandom(id, sizeof id, 0) != sizeof id)
    report_fatal("cannot make a random build id: %m");
  output_write_at(writer->file, note->output->file_offset + note->offset + NOTE_HEADER_SIZE, id,
                  MIN(options->build_id_bytes.size, sizeof id));
}

static bool writes_raw_image(const ElfLink *link) {
  const char *format = link->options->output_format ? link->options->output_format
                                                    : script_settings(link->script)->output_format;
  return format && strings_equal(format, "binary");
}

void elf_write(ElfLink *link, OutputFile *file) {
  Writer *writer = NEW(Writer);
  writer->link = link;
  writer->file = file;
  const bool is_raw = writes_raw_image(link);
  if (!is_raw)
    add_tables(writer);
  OutputSectionList sections = {};
  FOR_EACH (output, &link->layout->sections)
    if (has_bytes(*output) && (!is_raw || (*output)->flags & SHF_ALLOC) &&
        *output != writer->symbols && *output != writer->symbol_names &&
        *output != writer->extended_indices)
      vector_push(&sections, *output);
  const uint64_t size = is_raw ? place_in_raw_image(sections) : place_unallocated_sections(writer);
  vector_sort(&sections, compare_offsets);
  check_size(size, sections);

  output_resize(file, size);
  TIMED("write sections", write_contents(writer, sections));
  if (!is_raw)
    write_headers(writer);
  write_build_id(writer);
  link->output_size = size;
}
