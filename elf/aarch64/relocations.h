// The AArch64 relocations, as a table. Each computes an operand, subtracts a base, checks the
// result's range, and puts some of its bits in a field of the place.
#pragma once

#include "aarch64/relocation_types.h"
#include "tenon/elf.h"

typedef enum {
  OPERAND_NONE,
  OPERAND_ADDRESS,         // of the symbol, plus the addend
  OPERAND_CALLEE,          // the same, or its PLT entry
  OPERAND_GOT,             // the address of the GOT entry that holds the symbol's
  OPERAND_SIGNED_GOT,      // the same, for an entry that the loader signs
  OPERAND_SIGNED_POINTER,  // an address that the loader signs; the place holds the signing schema
  OPERAND_FUNCTION_RESULT, // what the function returns when the loader calls it
  OPERAND_INSTRUCTION,     // an absolute symbol's value; an undefined one changes nothing
  // Thread-local storage. The last five are addresses of GOT entries.
  OPERAND_THREAD_OFFSET, // from the thread pointer
  OPERAND_MODULE_OFFSET, // from the start of the module's block
  OPERAND_GOT_THREAD_OFFSET,
  OPERAND_GOT_TLS_PAIR,
  OPERAND_GOT_TLS_MODULE,
  OPERAND_GOT_DESCRIPTOR,
  OPERAND_GOT_SIGNED_DESCRIPTOR,
} Operand;

typedef enum {
  BASE_ZERO,
  BASE_PLACE,
  BASE_PAGE, // the operand's page less the place's
  BASE_GOT,
  BASE_GOT_PAGE,
} Base;

typedef enum {
  FIELD_NONE,
  FIELD_DATA64,
  FIELD_DATA32,
  FIELD_DATA16,
  FIELD_ADR,         // ADR and ADRP
  FIELD_IMMEDIATE12, // ADD, loads and stores
  FIELD_LOW12,       // the same, from the value's low 12 bits alone
  FIELD_OFFSET26,
  FIELD_OFFSET19,
  FIELD_OFFSET14,
  FIELD_MOVE,        // MOVZ and MOVK
  FIELD_SIGNED_MOVE, // becomes MOVN for a negative value, else MOVZ
} Field;

typedef struct {
  int64_t minimum, maximum;
  const char *name; // null for a type that is not supported
  uint8_t operand, base, field;
  uint8_t shift;          // the field starts at this bit of the value
  uint8_t alignment_mask; // the low bits that must be zero
  uint8_t width;          // of the place, in bytes
} RelocationInfo;

enum {
  RELOCATION_TYPE_LIMIT = R_AARCH64_IRELATIVE + 1,
  // The types that the target-independent passes make.
  RELOCATION_NONE = R_AARCH64_NONE,
  RELOCATION_POINTER = R_AARCH64_ABS64,
  RELOCATION_GOT_PAGE = R_AARCH64_ADR_GOT_PAGE,
  DYNAMIC_COPY = R_AARCH64_COPY,
  DYNAMIC_GOT = R_AARCH64_GLOB_DAT,
  DYNAMIC_PLT = R_AARCH64_JUMP_SLOT,
  DYNAMIC_RELATIVE = R_AARCH64_RELATIVE,
  DYNAMIC_MODULE = R_AARCH64_TLS_DTPMOD,
  DYNAMIC_MODULE_OFFSET = R_AARCH64_TLS_DTPREL,
  DYNAMIC_THREAD_OFFSET = R_AARCH64_TLS_TPREL,
  DYNAMIC_DESCRIPTOR = R_AARCH64_TLSDESC,
  DYNAMIC_IFUNC = R_AARCH64_IRELATIVE,
};

extern const RelocationInfo relocation_table[RELOCATION_TYPE_LIMIT];

static inline const RelocationInfo *relocation_info(uint32_t type) {
  return &relocation_table[type < RELOCATION_TYPE_LIMIT ? type : RELOCATION_TYPE_LIMIT - 1];
}

bool report_bad_relocation(const InputSection *section, const Relocation *relocation);

// Reports an error unless the relocation's type, symbol and offset are all valid.
static inline bool check_relocation(const InputSection *section, const Relocation *relocation) {
  const RelocationInfo *info = relocation_info(relocation->type);
  return (info->name && relocation->symbol < section->file->symbol_count &&
          range_fits(relocation->offset, info->width, section->size)) ||
         report_bad_relocation(section, relocation);
}

static inline bool is_tls_operand(uint8_t operand) { return operand >= OPERAND_THREAD_OFFSET; }

// What a relocation's GOT entry holds besides its symbol's value. The one relocation of data adds
// its addend to the entry's address instead.
static inline int64_t got_entry_addend(const Relocation *relocation) {
  return relocation_table[relocation->type].field == FIELD_DATA32 ? 0 : relocation->addend;
}

// Whether the result stays the same when the whole output is loaded elsewhere.
static inline bool is_load_address_independent(const RelocationInfo *info) {
  return info->base != BASE_ZERO || info->field == FIELD_LOW12;
}

// The thread pointer is followed by two reserved words, and then the program's own block.
static inline uint64_t thread_offset_of_block(const Layout *layout) {
  return align_up(16, MAX(layout->tls_alignment, 1));
}

// Whether relocations[index] is part of an ADRP and LDR that load a GOT entry, side by side and
// through one register. If all of a file's loads of an entry are, each can be rewritten alone.
bool is_in_got_pair(const InputSection *section, size_t index);
// Whether an initial-exec access can become a local-exec one.
bool can_drop_tls_load(const InputSection *section, const Relocation *relocation);

// How far outside [from, to) relocate_range may write.
enum { RELOCATION_MARGIN = 32 };

// Copies bytes [from, to) of a regular section, or all of an .eh_frame, and relocates them.
// `buffer` is where byte `from` goes. Only sections with sorted relocations can be done in parts.
void relocate_range(const ElfLink *link, const InputSection *section, uint64_t from, uint64_t to,
                    uint8_t *buffer);

// The procedure linkage table.
uint64_t plt_header_size();
uint64_t plt_entry_size(const ElfLink *link);
bool write_plt_header(const ElfLink *link, uint8_t *buffer, uint64_t address, uint64_t got_address);
bool write_plt_entry(const ElfLink *link, uint8_t *buffer, uint64_t address, uint64_t slot_address);
