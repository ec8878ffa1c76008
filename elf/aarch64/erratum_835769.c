// Cortex-A53 erratum 835769: a 64-bit multiply-accumulate may give a wrong result if it directly
// follows a load, store or prefetch, unless it reads a general register that the load wrote.
// erratum.c moves each such multiply-accumulate to a patch, so that it follows a branch.
//
// The input bytes decide. Relaxation may turn a load into another instruction, never the reverse.

#include "aarch64/erratum_835769.h"
#include "aarch64/instructions.h"

enum { ZERO_REGISTER = 31 };

// Rm of a multiplication.
static uint32_t get_multiplier_register(uint32_t instruction) { return instruction >> 16 & 31; }
// Ra of a multiplication, and Rt2 of a load of a pair.
static uint32_t get_third_register(uint32_t instruction) { return instruction >> 10 & 31; }

// MADD, MSUB, SMADDL, SMSUBL, UMADDL or UMSUBL on X registers. MUL is MADD with XZR.
static bool is_multiply_accumulate(uint32_t instruction) {
  const uint32_t opcode = instruction & 0xffe00000;
  return (opcode == 0x9b000000 || opcode == 0x9b200000 || opcode == 0x9ba00000) &&
         get_third_register(instruction) != ZERO_REGISTER;
}

static bool reads_register(uint32_t multiply, uint32_t number) {
  return number != ZERO_REGISTER &&
         (number == base_register(multiply) || number == get_multiplier_register(multiply) ||
          number == get_third_register(multiply));
}

// Whether `multiply` reads a register that `access` loads. Unrecognized forms return false, which
// only adds a patch.
static bool depends_on_load(uint32_t multiply, uint32_t access) {
  const bool is_pair = (access & 0x3e400000) == 0x28400000;
  const bool is_literal = (access & 0x3f000000) == 0x18000000 && access >> 30 != 3;
  const bool is_prefetch = (access & 0xc0800000) == 0xc0800000;
  const bool is_single = (access & 0x3e000000) == 0x38000000 && access & 0x00c00000 && !is_prefetch;
  return ((is_pair || is_literal || is_single) &&
          reads_register(multiply, result_register(access))) ||
         (is_pair && reads_register(multiply, get_third_register(access)));
}

uint64_t find_erratum_835769(const InputSection *section, uint64_t offset) {
  for (offset = MAX(offset, INSTRUCTION_SIZE); offset + INSTRUCTION_SIZE <= section->size;
       offset += INSTRUCTION_SIZE) {
    const uint32_t multiply = read32(section->data + offset);
    if (!is_multiply_accumulate(multiply))
      continue;
    const uint32_t previous = read32(section->data + offset - INSTRUCTION_SIZE);
    if (is_access(previous) && !depends_on_load(multiply, previous))
      return offset;
  }
  return section->size;
}
