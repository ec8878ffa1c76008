// The rewrites that the System V ABI for AArch64 allows, for TLS accesses and for addresses.

#include "aarch64/relax.h"
#include "aarch64/instructions.h"

constexpr uint32_t MOVZ_HIGH = 0xd2a00000;   // movz x0, #0, lsl #16
constexpr uint32_t MOVK_LOW = 0xf2800000;    // movk x0, #0
constexpr uint32_t LDR_OFFSET = 0xf9400000;  // ldr x0, [x0, #0]
constexpr uint32_t LDR_LITERAL = 0x58000000; // ldr x0, .
constexpr uint32_t ADD_IMMEDIATE = 0x91000000;

static const Rewrite no_operation = {INSTRUCTION_NOP, R_AARCH64_NONE};

static Rewrite descriptor_to_known_offset(uint32_t type) {
  switch (type) {
  case R_AARCH64_TLSDESC_ADR_PAGE21:
  case R_AARCH64_TLSDESC_LD_PREL19:
  case R_AARCH64_TLSDESC_OFF_G1:
    return (Rewrite){MOVZ_HIGH, R_AARCH64_TLSLE_MOVW_TPREL_G1};
  case R_AARCH64_TLSDESC_LD64_LO12:
  case R_AARCH64_TLSDESC_ADR_PREL21:
  case R_AARCH64_TLSDESC_OFF_G0_NC:
    return (Rewrite){MOVK_LOW, R_AARCH64_TLSLE_MOVW_TPREL_G0_NC};
  default:
    return no_operation;
  }
}

static Rewrite descriptor_to_load(uint32_t type, uint32_t instruction) {
  switch (type) {
  case R_AARCH64_TLSDESC_ADR_PAGE21:
    return (Rewrite){INSTRUCTION_ADRP, R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21};
  case R_AARCH64_TLSDESC_LD64_LO12:
    return (Rewrite){LDR_OFFSET, R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC};
  case R_AARCH64_TLSDESC_LD_PREL19:
    return (Rewrite){LDR_LITERAL, R_AARCH64_TLSIE_LD_GOTTPREL_PREL19};
  case R_AARCH64_TLSDESC_OFF_G1:
    return (Rewrite){instruction, R_AARCH64_TLSIE_MOVW_GOTTPREL_G1};
  case R_AARCH64_TLSDESC_OFF_G0_NC:
    return (Rewrite){instruction, R_AARCH64_TLSIE_MOVW_GOTTPREL_G0_NC};
  case R_AARCH64_TLSDESC_LDR:
    return (Rewrite){instruction - result_register(instruction), R_AARCH64_NONE};
  default:
    return no_operation;
  }
}

Rewrite relax_tls_access(uint32_t type, uint32_t instruction, bool is_offset_known) {
  if (type == R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21)
    return (Rewrite){MOVZ_HIGH | result_register(instruction), R_AARCH64_TLSLE_MOVW_TPREL_G1};
  if (type == R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC)
    return (Rewrite){MOVK_LOW | result_register(instruction), R_AARCH64_TLSLE_MOVW_TPREL_G0_NC};
  return is_offset_known ? descriptor_to_known_offset(type) : descriptor_to_load(type, instruction);
}

bool can_drop_tls_load(const InputSection *section, const Relocation *relocation) {
  const uint32_t instruction = read32(section->data + relocation->offset);
  // MOVK completes the register that MOVZ began, so the load must overwrite its own base.
  return relocation->type == R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21 ||
         (relocation->type == R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC &&
          result_register(instruction) == base_register(instruction));
}

static bool ends_pair(const InputSection *section, size_t index) {
  if (index == 0 || index >= section->relocation_count)
    return false;
  const Relocation *second = &section->relocations[index], *first = second - 1;
  const bool is_load = second->type == R_AARCH64_LD64_GOT_LO12_NC;
  if ((is_load ? first->type != R_AARCH64_ADR_GOT_PAGE
               : first->type != R_AARCH64_ADR_PREL_PG_HI21 ||
                     second->type != R_AARCH64_ADD_ABS_LO12_NC) ||
      first->offset + INSTRUCTION_SIZE != second->offset || first->symbol != second->symbol ||
      first->addend != second->addend)
    return false;
  const uint32_t page = read32(section->data + first->offset);
  const uint32_t use = read32(section->data + second->offset);
  return is_adrp(page) && (is_load ? (use & 0xffc00000) == LDR_OFFSET : is_add_immediate(use)) &&
         result_register(page) == base_register(use) && base_register(use) == result_register(use);
}

bool is_in_got_pair(const InputSection *section, size_t index) {
  const uint32_t type = section->relocations[index].type;
  return type == R_AARCH64_ADR_GOT_PAGE
             ? ends_pair(section, index + 1)
             : type == R_AARCH64_LD64_GOT_LO12_NC && ends_pair(section, index);
}

bool relax_address_pair(const InputSection *section, size_t index, uint64_t target,
                        uint8_t *place) {
  const Relocation *second = &section->relocations[index];
  const uint64_t address = section_address(section) + second->offset;
  const bool is_near = adr_reaches(address, target);
  if ((!is_near && (second->type != R_AARCH64_LD64_GOT_LO12_NC ||
                    !adrp_reaches(address - INSTRUCTION_SIZE, target))) ||
      !ends_pair(section, index))
    return false;
  const uint32_t result = result_register(read32(section->data + second->offset));
  if (is_near) {
    write32(place - INSTRUCTION_SIZE, INSTRUCTION_NOP);
    write32(place, with_adr_immediate(INSTRUCTION_ADR | result, target - address));
    return true;
  }
  const uint64_t distance = page_of(target) - page_of(address - INSTRUCTION_SIZE);
  write32(place - INSTRUCTION_SIZE, with_adr_immediate(INSTRUCTION_ADRP | result, distance >> 12));
  write32(place, ADD_IMMEDIATE | (uint32_t)(target % ADRP_PAGE_SIZE) << 10 | result << 5 | result);
  return true;
}
