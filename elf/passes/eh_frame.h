// .eh_frame: the records that tell an unwinder how to leave each function.
#pragma once

#include "tenon/elf.h"

typedef enum : uint8_t { RECORD_CIE, RECORD_FDE, RECORD_TERMINATOR } EhRecordKind;

// An FDE describes one function; a CIE holds what several FDEs share.
typedef struct EhRecord {
  uint32_t offset, size;
  uint32_t first_relocation, relocation_count;
  uint32_t output_offset; // within what is left of its section
  uint32_t cie;           // of an FDE: the index of its CIE among the section's records
  EhRecordKind kind;
  bool is_kept;
  union {
    InputSection *function;       // of an FDE; null if that is not in this file's part of the link
    const struct CieCopy *shared; // of a CIE in use, once sections are placed
  };
  uint64_t function_offset;
} EhRecord;

typedef struct EhFrameSection {
  VECTOR(EhRecord) records;
  VECTOR(EhRecord *) used_cies;
  uint32_t kept_fde_count;
  const EhRecord *padded_record; // extends to the end of the section; may be null
} EhFrameSection;

static inline EhRecord *fde_cie(const InputSection *section, const EhRecord *fde) {
  return &section->eh_frame->records.items[fde->cie];
}

// Whether an FDE names a personality routine or an exception table.
static inline bool refers_beyond_function(const InputSection *section, const EhRecord *fde) {
  return fde->relocation_count > 1 || fde_cie(section, fde)->relocation_count;
}

// Returns any fault in the section.
const char *split_eh_frame(InputSection *section);

bool has_unwind_record(const InputSection *section);
// Whether unwinding through the section needs a personality routine or a table.
bool has_exception_table(const InputSection *section);

// Decides which of a file's records stay, once its live sections are known.
void select_eh_records(const ObjectFile *file);
// Given the placed sections in output order, keeps one of each CIE and sets their sizes.
void shrink_eh_frames(ElfLink *link, InputSectionList sections);

// Where an offset of the input section is in what is left of it.
uint64_t eh_frame_offset(const InputSection *section, uint64_t offset);
// The address of the code that a kept FDE describes.
static inline uint64_t fde_start(const EhRecord *fde) {
  return elf_offset_address(fde->function, fde->function_offset);
}
void prefetch_functions(const InputSection *section);
// Copies a kept record, before relocation.
void copy_eh_record(const InputSection *section, const EhRecord *record, uint8_t *buffer);

uint64_t eh_frame_header_size(const ElfLink *link);
void write_eh_frame_header(const void *link, const InputSection *section, uint8_t *buffer);
