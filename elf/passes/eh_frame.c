// Editing .eh_frame, and making its index, .eh_frame_hdr.
//
// Each input section stays where the script puts it, and loses the FDEs of dropped functions and
// the CIEs that an earlier section already has. A record is a length, then 0 for a CIE or, for an
// FDE, the distance back to its CIE. A length of 0 ends the table.

#include "passes/eh_frame.h"
#include "aarch64/relocations.h"
#include "passes/dependents.h"
#include "passes/eh_frame_padding.h"
#include "passes/passes.h"
#include "script/syntax.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/map.h"
#include "tenon/support/parallel.h"

enum { CIE_POINTER = 4, FUNCTION_POINTER = 8, HEADER_SIZE = 12, HEADER_ENTRY_SIZE = 8 };
enum { POINTER_SIZE = 8 };

// The copy of a CIE that the output keeps.
typedef struct CieCopy {
  const InputSection *section;
  const EhRecord *record;
} CieCopy;

typedef struct EhFrame {
  InputSectionList sections; // in output order
  size_t *first_entries;     // of each in the header's table
  size_t fde_count;
} EhFrame;

static int compare_relocations(const void *left, const void *right) {
  return COMPARE(((const Relocation *)left)->offset, ((const Relocation *)right)->offset);
}

static void sort_relocations(InputSection *section) {
  const size_t count = section->relocation_count;
  Relocation *sorted = NEW_ARRAY(Relocation, count);
  memcpy(sorted, section->relocations, count * sizeof *sorted);
  qsort(sorted, count, sizeof *sorted, compare_relocations);
  section->relocations = sorted;
}

static uint32_t record_at(const EhFrameSection *frame, uint64_t offset) {
  uint32_t first = 0;
  for (size_t left = frame->records.count; left > 1; left -= left / 2)
    first += frame->records.items[first + left / 2].offset <= offset ? (uint32_t)(left / 2) : 0;
  return first;
}

// An empty function shares its address with the next, whose FDE the unwinder must find. The address
// range follows the initial location, and has the same encoding and so the same width.
static bool has_empty_range(const InputSection *section, const EhRecord *fde) {
  const Relocation *start = &section->relocations[fde->first_relocation];
  const uint32_t width = relocation_info(start->type)->width;
  const uint64_t range_offset = start->offset + width;
  if (range_offset + width > fde->offset + fde->size ||
      (fde->relocation_count > 1 && start[1].offset == range_offset))
    return false;
  uint64_t range = 0;
  memcpy(&range, section->data + range_offset, width);
  return range == 0;
}

static const char *read_fde(const InputSection *section, EhRecord *fde) {
  const EhFrameSection *frame = section->eh_frame;
  const uint64_t cie_offset =
      (uint64_t)fde->offset + CIE_POINTER - read32(section->data + fde->offset + CIE_POINTER);
  const EhRecord *records = frame->records.items;
  if (!frame->records.count)
    return "an FDE comes before any CIE";
  fde->cie = records[frame->records.count - 1].cie;
  if (records[fde->cie].offset != cie_offset)
    fde->cie = record_at(frame, cie_offset);
  if (records[fde->cie].offset != cie_offset || records[fde->cie].kind != RECORD_CIE)
    return "an FDE does not point to a CIE";
  if (!fde->relocation_count)
    return nullptr;
  // The file's own section counts, even if another file's definition of the symbol has won.
  const Relocation *start = &section->relocations[fde->first_relocation];
  if (start->offset != fde->offset + FUNCTION_POINTER || !start->type ||
      has_empty_range(section, fde))
    return nullptr;
  fde->function = section->file->sections[symbol_section_index(section->file, start->symbol)];
  fde->function_offset = section->file->symbols[start->symbol].value + (uint64_t)start->addend;
  return nullptr;
}

static const char *read_record(const InputSection *section, EhRecord *record) {
  if (!range_fits(record->offset, 4, section->size))
    return "a record is cut short";
  const uint64_t size = 4 + (uint64_t)read32(section->data + record->offset);
  if (!range_fits(record->offset, size, section->size) || (size > 4 && size < 12))
    return "a record's length is invalid";
  record->size = (uint32_t)size;
  const uint64_t end = record->offset + size;
  for (uint32_t i = record->first_relocation;
       i < section->relocation_count && section->relocations[i].offset < end; i++) {
    const Relocation *relocation = &section->relocations[i];
    if (relocation->offset + relocation_info(relocation->type)->width > end)
      return "a relocation crosses the end of a record";
    record->relocation_count++;
  }
  if (size == 4)
    record->kind = RECORD_TERMINATOR;
  else if (read32(section->data + record->offset + CIE_POINTER))
    record->kind = RECORD_FDE;
  return record->kind == RECORD_FDE ? read_fde(section, record) : nullptr;
}

const char *split_eh_frame(InputSection *section) {
  if (section->size >> 32)
    return "it is over the limit of 4 GiB";
  check_relocations(section);
  if (section->has_unsorted_relocations)
    sort_relocations(section);
  EhFrameSection *frame = section->eh_frame = NEW(EhFrameSection);
  section->kind = SECTION_EH_FRAME;
  vector_reserve(&frame->records, section->relocation_count + 2);
  for (EhRecord record = {}; record.offset < section->size;) {
    const char *problem = read_record(section, &record);
    if (problem)
      return format_string("at offset %#x: %s", record.offset, problem);
    vector_push(&frame->records, record);
    record = (EhRecord){.offset = record.offset + record.size,
                        .first_relocation = record.first_relocation + record.relocation_count};
  }
  vector_push(&section->file->eh_frames, section);
  return nullptr;
}

bool has_unwind_record(const InputSection *section) {
  if (section->has_dependents)
    FOR_EACH_DEPENDENT (dependent, section)
      if (dependent->record)
        return true;
  return false;
}

bool has_exception_table(const InputSection *section) {
  if (section->has_dependents)
    FOR_EACH_DEPENDENT (dependent, section)
      if (dependent->record && refers_beyond_function(dependent->section, dependent->record))
        return true;
  return false;
}

void select_eh_records(const ObjectFile *file) {
  FOR_EACH (section, &file->eh_frames) {
    if (!(*section)->is_live)
      continue;
    EhFrameSection *frame = (*section)->eh_frame;
    FOR_EACH (record, &frame->records) {
      if (record->kind == RECORD_FDE && record->function && record->function->is_live) {
        EhRecord *cie = fde_cie(*section, record);
        if (!cie->is_kept)
          vector_push(&frame->used_cies, cie);
        record->is_kept = cie->is_kept = true;
        frame->kept_fde_count++;
      }
    }
    // Only crtend.o's terminator, which stands alone, means the end of the whole table.
    if (frame->records.count == 1 && frame->records.items[0].kind == RECORD_TERMINATOR)
      frame->records.items[0].is_kept = true;
  }
}

// Two CIEs are the same if their bytes are, and their relocations lead to the same places.
static void share_cie(Map *copies, const InputSection *section, EhRecord *cie) {
  static ByteBuffer key;
  key.count = 0;
  vector_append(&key, (const uint8_t *)&section->output, sizeof(void *));
  vector_append(&key, section->data + cie->offset, cie->size);
  for (uint32_t i = 0; i < cie->relocation_count; i++) {
    const Relocation *relocation = &section->relocations[cie->first_relocation + i];
    const Referent referent = referent_of(section->file, relocation->symbol);
    const uint64_t words[] = {
        referent.symbol ? (uintptr_t)referent.symbol : (uintptr_t)referent.section, referent.value,
        relocation->type, (uint64_t)relocation->addend, relocation->offset - cie->offset};
    vector_append(&key, (const uint8_t *)words, sizeof words);
  }
  cie->shared = map_find(copies, key.items, key.count);
  cie->is_kept = !cie->shared;
  if (cie->shared)
    return;
  CieCopy *copy = NEW(CieCopy);
  *copy = (CieCopy){section, cie};
  *map_slot(copies, copy_string((const char *)key.items, key.count), key.count) = copy;
  cie->shared = copy;
}

static void remove_padding(void *context, size_t index) {
  const InputSection *section = ((const EhFrame *)context)->sections.items[index];
  FOR_EACH (record, &section->eh_frame->records)
    if (record->is_kept && record->kind != RECORD_TERMINATOR)
      record->size = get_unpadded_record_size(section, record);
}

// GNU ld extends the last FDE of each input section but the last to a multiple of POINTER_SIZE.
static void pad_sections(const EhFrame *all) {
  const OutputSection *later_output = nullptr; // of the next section that has an FDE
  for (size_t i = all->sections.count; i--;) {
    InputSection *section = all->sections.items[i];
    EhFrameSection *frame = section->eh_frame;
    if (!frame->kept_fde_count)
      continue;
    const uint64_t size = align_up(section->size, POINTER_SIZE);
    if (section->output == later_output) {
      FOR_EACH (record, &frame->records)
        if (record->is_kept)
          frame->padded_record = record;
      section->size = size;
    }
    later_output = section->output;
  }
}

static void shrink_section(void *context, size_t index) {
  InputSection *section = ((const EhFrame *)context)->sections.items[index];
  uint32_t size = 0;
  FOR_EACH (record, &section->eh_frame->records) {
    record->output_offset = size;
    size += record->is_kept ? (uint32_t)align_up(record->size, 4) : 0;
  }
  section->size = size;
  // Padding between sections would read as a terminator.
  section->alignment_log2 = MIN(section->alignment_log2, 2);
}

void shrink_eh_frames(ElfLink *link, InputSectionList sections) {
  EhFrame *all = link->eh_frame = NEW(EhFrame);
  Map copies = {};
  all->sections = sections;
  all->first_entries = NEW_ARRAY(size_t, sections.count);
  // Under a user's script, the addresses that follow must be GNU ld's.
  const bool has_gnu_padding = link->script->replaces_default;
  if (has_gnu_padding)
    parallel_for(sections.count, remove_padding, all);
  for (size_t i = 0; i < sections.count; i++) {
    const EhFrameSection *frame = sections.items[i]->eh_frame;
    FOR_EACH (cie, &frame->used_cies)
      share_cie(&copies, sections.items[i], *cie);
    all->first_entries[i] = all->fde_count;
    all->fde_count += frame->kept_fde_count;
  }
  parallel_for(sections.count, shrink_section, all);
  if (has_gnu_padding)
    pad_sections(all);
}

uint64_t eh_frame_offset(const InputSection *section, uint64_t offset) {
  const EhFrameSection *frame = section->eh_frame;
  if (!frame->records.count)
    return 0;
  const EhRecord *record = &frame->records.items[record_at(frame, offset)];
  return record->output_offset + (record->is_kept ? offset - record->offset : 0);
}

void prefetch_functions(const InputSection *section) {
  enum { MOST_RECORDS = 1024 };
  const EhFrameSection *frame = section->eh_frame;
  for (size_t i = 0; i < MIN(frame->records.count, MOST_RECORDS); i++)
    prefetch(frame->records.items[i].function);
}

void copy_eh_record(const InputSection *section, const EhRecord *record, uint8_t *buffer) {
  uint8_t *place = buffer + record->output_offset;
  memcpy(place, section->data + record->offset, record->size);
  const uint32_t padded_size = record == section->eh_frame->padded_record
                                   ? (uint32_t)section->size - record->output_offset
                                   : (uint32_t)align_up(record->size, 4);
  memset(place + record->size, 0, padded_size - record->size); // DW_CFA_nop
  write32(place, padded_size - 4);
  if (record->kind != RECORD_FDE)
    return;
  const CieCopy *cie = fde_cie(section, record)->shared;
  write32(place + CIE_POINTER, (uint32_t)(section->offset + record->output_offset + CIE_POINTER -
                                          cie->section->offset - cie->record->output_offset));
}

uint64_t eh_frame_header_size(const ElfLink *link) {
  return HEADER_SIZE + HEADER_ENTRY_SIZE * link->eh_frame->fde_count;
}

// The table pairs each function with its FDE, both as distances from the header, sorted. To sort as
// unsigned numbers, an entry has the function's distance on top, with its sign bit flipped.
static bool list_entries(const InputSection *section, uint64_t base, uint64_t *entries) {
  bool fits = true;
  prefetch_functions(section);
  FOR_EACH (record, &section->eh_frame->records) {
    if (record->kind != RECORD_FDE || !record->is_kept)
      continue;
    const int64_t function = (int64_t)(fde_start(record) - base);
    const int64_t fde = (int64_t)(section_address(section) + record->output_offset - base);
    fits &= function == (int32_t)function && fde == (int32_t)fde;
    *entries++ = (uint64_t)((uint32_t)function ^ 0x80000000) << 32 | (uint32_t)fde;
  }
  return fits;
}

void write_eh_frame_header(const void *context, const InputSection *section, uint8_t *buffer) {
  enum {
    UNSIGNED_4 = 0x03,
    PC_RELATIVE_4 = 0x1b,
    PC_RELATIVE_8 = 0x1c,
    HEADER_RELATIVE_4 = 0x3b,
    OMITTED = 0xff
  };
  const EhFrame *all = ((const ElfLink *)context)->eh_frame;
  const uint64_t base = section_address(section);
  uint64_t *entries = heap_resize(nullptr, all->fde_count, sizeof *entries);
  bool fits = true;
  for (size_t i = 0; i < all->sections.count; i++)
    fits &= list_entries(all->sections.items[i], base, entries + all->first_entries[i]);
  sort_numbers(entries, all->fde_count);

  const int64_t frame_offset =
      all->sections.count ? (int64_t)(section_address(all->sections.items[0]) - (base + 4)) : 0;
  const bool is_frame_near = frame_offset == (int32_t)frame_offset;
  fits &= is_frame_near;

  // Without a table, which holds only 32-bit distances, the unwinder reads .eh_frame itself.
  const uint8_t formats[] = {1, is_frame_near ? PC_RELATIVE_4 : PC_RELATIVE_8,
                             fits ? UNSIGNED_4 : OMITTED, fits ? HEADER_RELATIVE_4 : OMITTED};
  memcpy(buffer, formats, sizeof formats);
  write64(buffer + 4, (uint64_t)frame_offset);
  if (is_frame_near)
    write32(buffer + 8, fits ? (uint32_t)all->fde_count : 0);
  for (size_t i = 0; fits && i < all->fde_count; i++) {
    uint8_t *place = buffer + HEADER_SIZE + i * HEADER_ENTRY_SIZE;
    write32(place, (uint32_t)(entries[i] >> 32) ^ 0x80000000);
    write32(place + 4, (uint32_t)entries[i]);
  }
  free(entries);
}
