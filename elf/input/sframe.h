// SFrame, the stack trace format that `as --gsframe` writes to .sframe.
//
// A table is a header, an array of function descriptor entries (FDEs), and the functions' frame row
// entries (FREs). Versions 1 to 3 encode FDEs differently and FREs alike.
#pragma once

#include "tenon/elf.h"

enum { SFRAME_MAGIC = 0xdee2, SFRAME_LATEST_VERSION = 3, SFRAME_ABI_AARCH64_LITTLE = 2 };
enum { SFRAME_FDE_SORTED = 1, SFRAME_FRAME_POINTER = 2, SFRAME_FDE_FUNC_START_PCREL = 4 };

typedef struct [[gnu::packed]] {
  uint16_t magic;
  uint8_t version, flags, abi;
  int8_t fixed_fp_offset, fixed_ra_offset;
  uint8_t auxiliary_size; // of the bytes between this header and what the offsets count from
  uint32_t fde_count, fre_count, fre_size, fde_offset, fre_offset;
} SFrameHeader;

typedef struct {
  const Relocation *relocation; // to the function's start
  const InputSection *function; // null if it was discarded with its comdat
  uint64_t function_offset;
  uint32_t function_size, fre_count;
  uint8_t info, info2, repetition_size;
  Bytes fres;
} SFrameFde;

typedef struct SFrameSection {
  VECTOR(SFrameFde) fdes;
  uint8_t version;                   // the latest among the section's tables
  bool has_frame_pointers, is_pcrel; // true of all of its tables; of any
} SFrameSection;

static inline size_t get_sframe_fde_size(uint8_t version) {
  return version == 1 ? 17 : version == 2 ? 20 : 16;
}

// The size of an FDE's first field, the function's address.
static inline unsigned get_sframe_address_size(uint8_t version) { return version < 3 ? 4 : 8; }

// Makes the section a SECTION_SFRAME. Returns what is wrong with it, or null.
const char *parse_sframe(InputSection *section);
