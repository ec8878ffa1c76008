// Decodes relocation sections to the SHT_RELA layout, which the passes read.
//
// SHT_CREL (clang -Wa,--crel) stores each field as a LEB128 difference from the previous entry's.
// Its header is one ULEB128: the count, a bit for explicit addends, and two bits of a shift that
// applies to all offsets. An entry starts with the offset's difference, whose low bits say which of
// the symbol, type and addend follow.
#include "input/byte_reader.h"
#include "input/image.h"
#include "tenon/elf_relocations.h"

enum { CREL_SHIFT_MASK = 3, CREL_HAS_ADDENDS = 4, CREL_COUNT_SHIFT = 3 };
enum { CREL_NEW_SYMBOL = 1, CREL_NEW_TYPE = 2, CREL_NEW_ADDEND = 4 };

static const RelocationTable MALFORMED_TABLE = {.is_malformed = true};

static RelocationTable decode_crel(Bytes bytes) {
  ByteReader reader = {.bytes = bytes};
  const uint64_t header = read_uleb128(&reader), count = header >> CREL_COUNT_SHIFT;
  if (count > bytes.size || count >> 32)
    return MALFORMED_TABLE;
  const bool has_addends = header & CREL_HAS_ADDENDS;
  const unsigned flag_bits = has_addends ? 3 : 2;
  Relocation *items = NEW_ARRAY(Relocation, count);
  uint64_t offset = 0, addend = 0;
  uint32_t symbol = 0, type = 0;
  for (uint64_t i = 0; i < count; i++) {
    // With the flags, the first LEB128 may exceed 64 bits, so its first byte is read separately.
    const uint64_t first = read_unsigned(&reader, 1);
    offset += (first & 0x7f) >> flag_bits;
    offset += first & 0x80 ? read_uleb128(&reader) << (7 - flag_bits) : 0;
    symbol += first & CREL_NEW_SYMBOL ? (uint32_t)read_sleb128(&reader) : 0;
    type += first & CREL_NEW_TYPE ? (uint32_t)read_sleb128(&reader) : 0;
    addend += has_addends && first & CREL_NEW_ADDEND ? read_sleb128(&reader) : 0;
    items[i] = (Relocation){offset << (header & CREL_SHIFT_MASK), type, symbol, (int64_t)addend};
  }
  return reader.has_failed ? MALFORMED_TABLE
                           : (RelocationTable){items, (uint32_t)count, has_addends, false};
}

RelocationTable elf_read_relocations(const ObjectFile *file, const SectionHeader *header) {
  const Bytes bytes = section_bytes(file->input->bytes, header);
  if (header->type == SECTION_TYPE_CREL)
    return decode_crel(bytes);
  const bool has_addends = header->type == SHT_RELA;
  const size_t count =
      has_addends ? bytes.size / sizeof(Elf64_Rela) : bytes.size / sizeof(Elf64_Rel);
  if (count * (has_addends ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel)) != bytes.size || count >> 32)
    return MALFORMED_TABLE;
  if (has_addends)
    return (RelocationTable){(const Relocation *)bytes.data, (uint32_t)count, true, false};
  Relocation *items = NEW_ARRAY(Relocation, count);
  for (size_t i = 0; i < count; i++)
    memcpy(&items[i], bytes.data + i * sizeof(Elf64_Rel), sizeof(Elf64_Rel));
  return (RelocationTable){items, (uint32_t)count, false, false};
}
