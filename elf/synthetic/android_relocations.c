// Encodes dynamic relocations in the APS2 format, which Android's loader reads from API level 23.
//
// After the magic, every number is a signed LEB128: the relocation count, an initial offset, and
// then groups. A group has a size, flags, the fields that its members share, and then each member's
// remaining fields. Offsets and addends are differences from the previous relocation's.

#include "synthetic/android_relocations.h"

enum { GROUPED_BY_INFO = 1, GROUPED_BY_OFFSET_DELTA = 2, GROUP_HAS_ADDEND = 8 };
// Below these sizes, a group's header costs more than it saves.
enum { MIN_SAME_INFO_COUNT = 3, MIN_SAME_STRIDE_COUNT = 8 };

typedef struct {
  ByteBuffer bytes;
  uint64_t offset, addend; // of the previous relocation
} Encoder;

static void append_sleb128(Encoder *encoder, uint64_t bits) {
  int64_t value = (int64_t)bits;
  for (; value < -0x40 || value >= 0x40; value >>= 7)
    vector_push(&encoder->bytes, (uint8_t)(value | 0x80));
  vector_push(&encoder->bytes, (uint8_t)(value & 0x7f));
}

static uint64_t get_info(const Relocation *relocation) {
  return ELF64_R_INFO(relocation->symbol, relocation->type);
}

static void append_group(Encoder *encoder, const Relocation *members, size_t count) {
  if (!count)
    return;
  const uint64_t stride = members[0].offset - encoder->offset;
  unsigned flags = GROUPED_BY_INFO | GROUPED_BY_OFFSET_DELTA;
  for (size_t i = 0; i < count; i++) {
    if (get_info(&members[i]) != get_info(members))
      flags &= ~(unsigned)GROUPED_BY_INFO;
    if (i && members[i].offset - members[i - 1].offset != stride)
      flags &= ~(unsigned)GROUPED_BY_OFFSET_DELTA;
    if (members[i].addend)
      flags |= GROUP_HAS_ADDEND;
  }
  append_sleb128(encoder, count);
  append_sleb128(encoder, flags);
  if (flags & GROUPED_BY_OFFSET_DELTA)
    append_sleb128(encoder, stride);
  if (flags & GROUPED_BY_INFO)
    append_sleb128(encoder, get_info(members));
  for (const Relocation *member = members; member < members + count; member++) {
    if (!(flags & GROUPED_BY_OFFSET_DELTA))
      append_sleb128(encoder, member->offset - encoder->offset);
    if (!(flags & GROUPED_BY_INFO))
      append_sleb128(encoder, get_info(member));
    if (flags & GROUP_HAS_ADDEND)
      append_sleb128(encoder, (uint64_t)member->addend - encoder->addend);
    encoder->offset = member->offset;
    encoder->addend = (uint64_t)member->addend;
  }
}

// Whether relocations[index] continues the run that starts at relocations[start].
typedef bool RunPredicate(const Relocation *relocations, size_t start, size_t index);

static bool has_same_stride(const Relocation *relocations, size_t start, size_t index) {
  return start && relocations[index].offset - relocations[index - 1].offset ==
                      relocations[start].offset - relocations[start - 1].offset;
}

static bool has_same_info(const Relocation *relocations, size_t start, size_t index) {
  return get_info(&relocations[index]) == get_info(&relocations[start]);
}

// Each run of at least `min_run_length` is a group, and so is all that lies between two such runs.
static void append_runs(Encoder *encoder, const Relocation *relocations, size_t count,
                        RunPredicate *continues_run, size_t min_run_length) {
  size_t encoded_count = 0;
  for (size_t start = 0, end; start < count; start = end) {
    for (end = start + 1; end < count && continues_run(relocations, start, end);)
      end++;
    if (end - start < min_run_length)
      continue;
    append_group(encoder, relocations + encoded_count, start - encoded_count);
    append_group(encoder, relocations + start, end - start);
    encoded_count = end;
  }
  append_group(encoder, relocations + encoded_count, count - encoded_count);
}

static int compare_offsets(const void *left, const void *right) {
  return COMPARE(((const Relocation *)left)->offset, ((const Relocation *)right)->offset);
}

ByteBuffer encode_android_relocations(Relocation *relocations, size_t relative_count,
                                      size_t count) {
  qsort(relocations, relative_count, sizeof *relocations, compare_offsets);
  Encoder encoder = {};
  vector_append(&encoder.bytes, "APS2", strlen("APS2"));
  append_sleb128(&encoder, count);
  append_sleb128(&encoder, 0);
  append_runs(&encoder, relocations, relative_count, has_same_stride, MIN_SAME_STRIDE_COUNT);
  append_runs(&encoder, relocations + relative_count, count - relative_count, has_same_info,
              MIN_SAME_INFO_COUNT);
  return encoder.bytes;
}
