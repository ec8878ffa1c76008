// The code of the procedure linkage table. An entry jumps through its slot of .got.plt, with the
// slot's address in x16. Until the loader has bound it, the slot leads to the header, which calls
// the loader through the third word of .got.plt.

#include "aarch64/branches.h"
#include "aarch64/instructions.h"
#include "aarch64/relocations.h"

constexpr uint32_t ADRP_X16 = 0x90000010;
constexpr uint32_t LDR_X17_FROM_X16 = 0xf9400211;
constexpr uint32_t ADD_X16_TO_X16 = 0x91000210;
constexpr uint32_t BR_X17 = 0xd61f0220;
constexpr uint32_t PUSH_X16_X30 = 0xa9bf7bf0;
constexpr uint32_t AUTIA1716 = 0xd503219f;

uint64_t plt_header_size() { return 32; }

uint64_t plt_entry_size(const ElfLink *link) {
  return output_has_bti(link) || link->options->target.pac_plt ? 24 : 16;
}

static bool write_jump(const ElfLink *link, bool is_header, uint8_t *buffer, uint64_t address,
                       uint64_t slot) {
  uint32_t words[8];
  size_t count = 0;
  if (output_has_bti(link))
    words[count++] = INSTRUCTION_BTI_C;
  if (is_header)
    words[count++] = PUSH_X16_X30;
  const uint64_t place = address + count * INSTRUCTION_SIZE;
  const uint32_t low_bits = (uint32_t)(slot % ADRP_PAGE_SIZE);
  words[count++] = with_adr_immediate(ADRP_X16, (page_of(slot) - page_of(place)) >> 12);
  words[count++] = LDR_X17_FROM_X16 | low_bits / 8 << 10;
  words[count++] = ADD_X16_TO_X16 | low_bits << 10;
  if (!is_header && link->options->target.pac_plt)
    words[count++] = AUTIA1716;
  words[count++] = BR_X17;
  while (count < COUNT_OF(words))
    words[count++] = INSTRUCTION_NOP;
  memcpy(buffer, words, is_header ? plt_header_size() : plt_entry_size(link));
  return adrp_reaches(place, slot);
}

bool write_plt_header(const ElfLink *link, uint8_t *buffer, uint64_t address,
                      uint64_t got_address) {
  return write_jump(link, true, buffer, address, got_address + 16);
}

bool write_plt_entry(const ElfLink *link, uint8_t *buffer, uint64_t address,
                     uint64_t slot_address) {
  return write_jump(link, false, buffer, address, slot_address);
}
