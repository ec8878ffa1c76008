// The output is made a chunk at a time, in a buffer small enough to stay in the processor's cache,
// and written with one system call. That is cheaper than a page fault for each page of a mapping.

#include "aarch64/branches.h"
#include "output/output.h"
#include "passes/merge.h"
#include "passes/passes.h"
#include "passes/prefetch.h"

static bool is_patched(const ElfLink *link, const InputSection *section) {
  return link->erratum && section->flags & SHF_EXECINSTR && section->kind == SECTION_REGULAR;
}

static bool is_divisible(const ElfLink *link, const InputSection *section) {
  if (section->size < DIVISIBLE_SECTION_SIZE)
    return false;
  if (section->kind == SECTION_SYNTHETIC)
    return section->writer->write_part;
  return section->kind == SECTION_MERGEABLE || section->kind == SECTION_COMMON ||
         (section->kind == SECTION_REGULAR && !section->has_unsorted_relocations &&
          !is_patched(link, section));
}

// The index of the first member that ends after `offset`.
static size_t member_from(const OutputSection *output, uint64_t offset) {
  size_t low = 0, high = output->members.count;
  while (low < high) {
    const size_t middle = low + (high - low) / 2;
    const InputSection *member = output->members.items[middle];
    if (member->offset + member->size <= offset)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static uint64_t end_of(const OutputSection *output) { return output->file_offset + output->size; }

// The first place at or after `offset`, in the section, at which a chunk may end.
static uint64_t next_border(const ElfLink *link, const OutputSection *output, uint64_t offset) {
  const size_t index = member_from(output, offset);
  if (index == output->members.count)
    return offset;
  const InputSection *member = output->members.items[index];
  return member->offset >= offset || is_divisible(link, member) ? offset
                                                                : member->offset + member->size;
}

void divide_into_chunks(const ElfLink *link, OutputSectionList sections, uint64_t chunk_size,
                        ChunkList *chunks) {
  uint64_t from = 0;
  for (size_t first = 0; first < sections.count;) {
    from = MAX(from, sections.items[first]->file_offset);
    const uint64_t goal = from + chunk_size;
    size_t last = first;
    while (last + 1 < sections.count && sections.items[last + 1]->file_offset < goal)
      last++;
    const OutputSection *output = sections.items[last];
    const uint64_t to =
        end_of(output) <= goal
            ? end_of(output)
            : output->file_offset + next_border(link, output, goal - output->file_offset);
    if (to > from)
      vector_push(chunks, (Chunk){from, to, sections.items + first, last - first + 1});
    from = MAX(from, to);
    first = to < end_of(output) ? last : last + 1;
  }
}

// In each of these, [from, to) is a range of the output section and `buffer` holds byte `from`.
static void paint_fills(const OutputSection *output, uint64_t from, uint64_t to, uint8_t *buffer) {
  size_t index = 0;
  for (size_t left = output->fills.count; left > 1; left -= left / 2)
    index += output->fills.items[index + left / 2].offset <= from ? left / 2 : 0;
  for (; index < output->fills.count && output->fills.items[index].offset < to; index++) {
    const Fill *fill = &output->fills.items[index];
    const uint64_t end = MIN(fill->offset + fill->size, to);
    for (uint64_t at = MAX(fill->offset, from); at < end; at++)
      buffer[at - from] = fill->pattern.data[(at - fill->offset) % fill->pattern.size];
  }
}

static void write_member(const ElfLink *link, const InputSection *section, uint64_t from,
                         uint64_t to, uint8_t *buffer) {
  const bool is_copied = section->data && section->kind != SECTION_MERGEABLE;
  if (is_copied)
    relocate_range(link, section, from, to, buffer);
  else
    memset(buffer, 0, to - from);
  if (section->kind == SECTION_MERGEABLE)
    write_merged(section, from, to, buffer);
  else if (section->kind == SECTION_SYNTHETIC && section->writer->write_part)
    section->writer->write_part(section->writer->context, from, to, buffer);
  else if (section->kind == SECTION_SYNTHETIC)
    section->writer->write(section->writer->context, section, buffer);
  else if (is_copied && is_patched(link, section))
    erratum_apply(link, section, buffer);
}

static void write_members(const ElfLink *link, const OutputSection *output, uint64_t from,
                          uint64_t to, uint8_t *buffer) {
  InputSection *const *members = output->members.items;
  const size_t count = output->members.count;
  uint64_t done = from;
  for (size_t i = member_from(output, from), ready = i; i < count && members[i]->offset < to; i++) {
    if (i == ready)
      ready += prefetch_sections(members + i, count - i, FOR_RELOCATING);
    const InputSection *member = members[i];
    const uint64_t low = MAX(member->offset, from), high = MIN(member->offset + member->size, to);
    if (low >= high)
      continue;
    if (low > done)
      memset(buffer + (done - from), 0, low - done);
    write_member(link, member, low - member->offset, high - member->offset, buffer + (low - from));
    done = MAX(done, high);
  }
  memset(buffer + (done - from), 0, to - done);
}

const uint8_t *fill_chunk(const ElfLink *link, const Chunk *chunk) {
  static thread_local uint8_t *storage;
  static thread_local size_t capacity;
  const size_t needed = chunk->to - chunk->from + 2 * (size_t)RELOCATION_MARGIN;
  if (needed > capacity) {
    capacity = MAX(needed, 2 * capacity);
    storage = NEW_ARRAY(uint8_t, capacity);
  }
  uint8_t *buffer = storage + RELOCATION_MARGIN;
  uint64_t done = chunk->from;
  for (size_t i = 0; i < chunk->section_count; i++) {
    const OutputSection *output = chunk->sections[i];
    const uint64_t low = MAX(output->file_offset, chunk->from),
                   high = MIN(end_of(output), chunk->to);
    if (low >= high)
      continue;
    if (low > done)
      memset(buffer + (done - chunk->from), 0, low - done);
    uint8_t *place = buffer + (low - chunk->from);
    write_members(link, output, low - output->file_offset, high - output->file_offset, place);
    paint_fills(output, low - output->file_offset, high - output->file_offset, place);
    done = MAX(done, high);
  }
  return buffer;
}
