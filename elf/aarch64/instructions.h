// The few A64 instructions that the linker recognises or makes. Each is one 32-bit word.
#pragma once

#include "tenon/support/memory.h"

#include <elf.h>

constexpr uint32_t INSTRUCTION_NOP = 0xd503201f;
constexpr uint32_t INSTRUCTION_BTI_C = 0xd503245f;
constexpr uint32_t INSTRUCTION_ADR = 0x10000000;
constexpr uint32_t INSTRUCTION_ADRP = 0x90000000;

enum {
  INSTRUCTION_SIZE = 4,
  ADRP_PAGE_SIZE = 4096,
  BRANCH_REACH = 128 << 20, // of B and BL, either way
};

constexpr uint64_t PLT32_RANGE = UINT64_C(1) << 31;

static inline uint64_t page_of(uint64_t address) {
  return address & ~(uint64_t)(ADRP_PAGE_SIZE - 1);
}

// Whether a difference of addresses lies in [-reach, reach).
static inline bool is_within(uint64_t distance, uint64_t reach) {
  return distance + reach < 2 * reach;
}

static inline bool branch_reaches(uint64_t place, uint64_t target) {
  return is_within(target - place, BRANCH_REACH);
}

static inline bool adr_reaches(uint64_t place, uint64_t target) {
  return is_within(target - place, 1 << 20);
}

static inline bool adrp_reaches(uint64_t place, uint64_t target) {
  return is_within(page_of(target) - page_of(place), UINT64_C(1) << 32);
}

// Whether the relocation is that of B or BL, the only instructions that may go through a thunk.
static inline bool is_long_branch(uint32_t type) {
  return type == R_AARCH64_CALL26 || type == R_AARCH64_JUMP26;
}

// The register that an instruction writes, or that a store stores.
static inline uint32_t result_register(uint32_t instruction) { return instruction & 31; }
// The first operand, or the base of an address.
static inline uint32_t base_register(uint32_t instruction) { return instruction >> 5 & 31; }

static inline bool is_adr(uint32_t instruction) {
  return (instruction & 0x9f000000) == INSTRUCTION_ADR;
}

static inline bool is_adrp(uint32_t instruction) {
  return (instruction & 0x9f000000) == INSTRUCTION_ADRP;
}

// A load, store or prefetch.
static inline bool is_access(uint32_t instruction) {
  return (instruction & 0x0a000000) == 0x08000000;
}

// ADD Xd, Xn, #immediate, unshifted.
static inline bool is_add_immediate(uint32_t instruction) {
  return (instruction & 0xffc00000) == 0x91000000;
}

static inline uint32_t encode_branch(uint64_t place, uint64_t target) {
  return 0x14000000 | (uint32_t)((target - place) >> 2 & 0x3ffffff);
}

// The immediate of ADR counts bytes and that of ADRP pages. Both keep it in two fields.
static inline uint32_t with_adr_immediate(uint32_t instruction, uint64_t value) {
  return (instruction & 0x9f00001f) | (uint32_t)((value & 3) << 29 | (value >> 2 & 0x7ffff) << 5);
}

// The page that an ADRP at `place` computes.
static inline uint64_t adrp_result(uint32_t instruction, uint64_t place) {
  const uint64_t sign = 1 << 20;
  const uint64_t pages = (instruction >> 29 & 3) | (instruction >> 5 & 0x7ffff) << 2;
  return page_of(place) + ((pages ^ sign) - sign) * ADRP_PAGE_SIZE;
}
