// Finds the padding at the end of a record of .eh_frame, which GNU ld removes.
//
// DW_CFA_nop is a zero byte, but so is many an operand, so the instructions have to be decoded.
#include "passes/eh_frame_padding.h"

#include "aarch64/relocations.h"
#include "tenon/support/leb128.h"

enum { RECORD_HEADER_SIZE = 8, PRIMARY_OPCODE_MASK = 0xc0, DW_CFA_OFFSET = 0x80 };

// By DW_CFA_* opcode: 'n' is a LEB128 number, 'b' a block after its length, and '1' one byte.
// DW_CFA_set_loc is left out, as its operand's size varies.
static const char *const OPERANDS[] = {
    [0x00] = "",  [0x02] = "1",  [0x03] = "11", [0x04] = "1111", [0x05] = "nn", [0x06] = "n",
    [0x07] = "n", [0x08] = "n",  [0x09] = "nn", [0x0a] = "",     [0x0b] = "",   [0x0c] = "nn",
    [0x0d] = "n", [0x0e] = "n",  [0x0f] = "b",  [0x10] = "nb",   [0x11] = "nn", [0x12] = "nn",
    [0x13] = "n", [0x14] = "nn", [0x15] = "nn", [0x16] = "nb",   [0x2c] = "",   [0x2d] = "",
    [0x2e] = "n", [0x2f] = "nn"};

static bool skip_bytes(Bytes *rest, uint64_t count) {
  if (count > rest->size)
    return false;
  *rest = (Bytes){rest->data + count, rest->size - count};
  return true;
}

static bool skip_operands(Bytes *rest, const char *operands) {
  for (; *operands; operands++) {
    uint64_t length = 1;
    if ((*operands != '1' && !consume_uleb128(rest, &length)) ||
        (*operands != 'n' && !skip_bytes(rest, length)))
      return false;
  }
  return true;
}

// Advances `rest`, which starts after the record's header, to its instructions.
static bool skip_to_instructions(const InputSection *section, const EhRecord *record, Bytes *rest) {
  const EhRecord *cie = record->kind == RECORD_FDE ? fde_cie(section, record) : record;
  const uint8_t *version = section->data + cie->offset + RECORD_HEADER_SIZE;
  const char *augmentation = (const char *)version + 1;
  // Only an augmentation that starts with 'z' states the length of its data.
  if (*augmentation != 'z' || (*version != 1 && *version != 3))
    return false;
  if (record->kind == RECORD_FDE) {
    const uint64_t width =
        relocation_info(section->relocations[record->first_relocation].type)->width;
    return skip_bytes(rest, 2 * width) && skip_operands(rest, "b");
  }
  return skip_bytes(rest, strnlen(augmentation, rest->size - 1) + 2) &&
         skip_operands(rest, *version == 1 ? "nn1b" : "nnnb");
}

static const char *get_operands(uint8_t opcode) {
  if (opcode & PRIMARY_OPCODE_MASK)
    return (opcode & PRIMARY_OPCODE_MASK) == DW_CFA_OFFSET ? "n" : "";
  return opcode < COUNT_OF(OPERANDS) ? OPERANDS[opcode] : nullptr;
}

uint32_t get_unpadded_record_size(const InputSection *section, const EhRecord *record) {
  Bytes rest = {section->data + record->offset + RECORD_HEADER_SIZE,
                record->size - RECORD_HEADER_SIZE};
  if (!skip_to_instructions(section, record, &rest))
    return record->size;
  size_t padding = rest.size;
  while (rest.size) {
    const uint8_t opcode = *rest.data;
    const char *operands = get_operands(opcode);
    if (!operands || !skip_bytes(&rest, 1) || !skip_operands(&rest, operands))
      return record->size;
    if (opcode)
      padding = rest.size;
  }
  const uint32_t size = record->size - (uint32_t)padding;
  for (uint32_t i = 0; i < record->relocation_count; i++) {
    const Relocation *relocation = &section->relocations[record->first_relocation + i];
    if (relocation->offset + relocation_info(relocation->type)->width > record->offset + size)
      return record->size;
  }
  return size;
}
