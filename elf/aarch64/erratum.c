// The workarounds for two Cortex-A53 errata. erratum_835769.c describes one. With erratum 843419,
// the core may use a wrong address in the last instruction of this sequence:
//
//   1. ADRP Xn, in one of the last two words of a 4 KiB page
//   2. a load or store of one register, STP, STNP or ST1, that does not write Xn
//   3. optionally, an instruction that is no branch
//   4. a load or store with an unsigned immediate offset from Xn
//
// Where the ADRP's page is within 1 MiB, it becomes an ADR. Otherwise the last instruction moves
// to a patch, with a branch there and one back.
//
// Only two words of each page are read. The writer's relaxations make and break sequences, so a
// section that looks suspicious is relocated, and judged by what will be written.
#include "aarch64/branches.h"
#include "aarch64/erratum_835769.h"
#include "aarch64/instructions.h"
#include "aarch64/islands.h"
#include "aarch64/mapping_symbols.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/parallel.h"

#include <inttypes.h>

enum {
  FIRST_RISKY_OFFSET = ADRP_PAGE_SIZE - 2 * INSTRUCTION_SIZE,
  SHORT_SEQUENCE = 3 * INSTRUCTION_SIZE,
  LONG_SEQUENCE = 4 * INSTRUCTION_SIZE,
  PATCH_SIZE = 2 * INSTRUCTION_SIZE,
};

typedef enum { ERRATUM_835769 = 835769, ERRATUM_843419 = 843419 } ErratumNumber;

typedef struct {
  const InputSection *section;
  uint64_t offset, size;
  uint32_t first, last; // instructions, relocated
  ErratumNumber number;
} Sequence;

typedef VECTOR(Sequence) SequenceList;

// One replaced instruction.
typedef struct Fix {
  const InputSection *section;
  uint64_t offset;
  uint32_t instruction;
  Island *island; // of its patch; null for an ADR
  uint64_t patch_address;
  const struct Fix *next_in_section;
  ErratumNumber number;
} Fix;

typedef struct Erratum {
  Islands *islands; // null until a patch is needed
  MappingSymbols mapping_symbols;
  VECTOR(const Fix *) fixes;
  Map fixes_by_section;
  SequenceList unreachable;
} Erratum;

typedef struct {
  const ElfLink *link;
  CodeBatchList batches;
  SequenceList *found; // by batch
} Search;

static bool is_unsigned_offset_access(uint32_t word) { return (word & 0x3b000000) == 0x39000000; }

static bool is_branch(uint32_t word) {
  return (word & 0x7c000000) == 0x14000000 || // B, BL
         (word & 0x7c000000) == 0x34000000 || // CBZ, CBNZ, TBZ, TBNZ
         (word & 0xfe000000) == 0x54000000 || // B.cond
         (word & 0xfe000000) == 0xd6000000;   // BR, BLR, RET
}

// Whether an instruction can be the second. In doubt it can: a needless fix does no harm.
static bool can_be_second(uint32_t word, uint32_t page_register) {
  if (!is_access(word))
    return false;
  const bool is_vector = word >> 26 & 1;
  const bool is_load = word >> 22 & 1;
  const bool is_pair = (word & 0x38000000) == 0x28000000;
  const bool is_structure = (word & 0xbe000000) == 0x0c000000;
  if (is_pair || is_structure) {
    const bool writes_base = word >> 23 & 1;
    return !is_load && !(writes_base && base_register(word) == page_register);
  }
  if ((word & 0x38000000) != 0x38000000) // exclusive, ordered or literal
    return true;
  const bool writes_base = (word & 0x01200400) == 0x00000400;
  return !(writes_base && base_register(word) == page_register) &&
         !(is_load && !is_vector && result_register(word) == page_register);
}

// The size of the sequence that starts at `code`, or 0. At least SHORT_SEQUENCE bytes are there.
static uint64_t sequence_size(const uint8_t *code, uint64_t available) {
  const uint32_t page_register = result_register(read32(code));
  if (!is_adrp(read32(code)) || !can_be_second(read32(code + INSTRUCTION_SIZE), page_register))
    return 0;
  for (uint64_t size = SHORT_SEQUENCE; size <= MIN(available, LONG_SEQUENCE);
       size += INSTRUCTION_SIZE) {
    const uint32_t word = read32(code + size - INSTRUCTION_SIZE);
    if (is_unsigned_offset_access(word) && base_register(word) == page_register)
      return size;
    if (is_branch(word))
      break;
  }
  return 0;
}

// Whether unrelocated code could be a sequence once it is relaxed. No relaxation makes an ADRP, but
// one turns an ADD into a load and another replaces a call.
static bool is_suspicious(const uint8_t *code, uint64_t available) {
  const uint32_t second = read32(code + INSTRUCTION_SIZE);
  if (!is_adrp(read32(code)) || !(is_access(second) || is_add_immediate(second)))
    return false;
  for (uint64_t size = SHORT_SEQUENCE; size <= MIN(available, LONG_SEQUENCE);
       size += INSTRUCTION_SIZE) {
    const uint32_t word = read32(code + size - INSTRUCTION_SIZE);
    if ((is_unsigned_offset_access(word) || is_add_immediate(word)) &&
        base_register(word) == result_register(read32(code)))
      return true;
  }
  return false;
}

// The first address from `address` on where a sequence can start.
static uint64_t next_risky_address(uint64_t address) {
  address = align_up(address, INSTRUCTION_SIZE);
  return MAX(address, page_of(address) + FIRST_RISKY_OFFSET);
}

static bool is_input_code(const InputSection *section) {
  return section->kind == SECTION_REGULAR && section->data && is_code(section->flags);
}

static void search_for_835769(const InputSection *section, SequenceList *found) {
  if (!is_input_code(section))
    return;
  for (uint64_t offset = 0; (offset = find_erratum_835769(section, offset)) < section->size;
       offset += INSTRUCTION_SIZE)
    vector_push(found, (Sequence){.section = section,
                                  .offset = offset - INSTRUCTION_SIZE,
                                  .size = (uint64_t)2 * INSTRUCTION_SIZE,
                                  .last = read32(section->data + offset),
                                  .number = ERRATUM_835769});
}

static void search_for_843419(const ElfLink *link, const InputSection *section,
                              SequenceList *found) {
  if (!is_input_code(section))
    return;
  const uint64_t start = section_address(section);
  uint8_t *relocated = nullptr;
  for (uint64_t offset = next_risky_address(start) - start;
       range_fits(offset, SHORT_SEQUENCE, section->size);
       offset = next_risky_address(start + offset + INSTRUCTION_SIZE) - start) {
    if (!is_suspicious(section->data + offset, section->size - offset))
      continue;
    if (!relocated) {
      relocated = heap_resize(nullptr, section->size, 1);
      relocate_quietly(link, section, relocated);
    }
    const uint8_t *code = relocated + offset;
    const uint64_t size = sequence_size(code, section->size - offset);
    if (size)
      vector_push(found, (Sequence){section, offset, size, read32(code),
                                    read32(code + size - INSTRUCTION_SIZE), ERRATUM_843419});
  }
  free(relocated);
}

static void search_batch(void *context, size_t index) {
  const Search *search = context;
  const CodeBatch batch = search->batches.items[index];
  const TargetOptions *options = &search->link->options->target;
  for (size_t i = 0; options->fix_835769 && i < batch.count; i++)
    search_for_835769(batch.members[i], &search->found[index]);
  // This visits only the members that lie across the end of a page.
  for (size_t i = 0; options->fix_843419 && i < batch.count; i++) {
    const InputSection *first = batch.members[i];
    const uint64_t offset = next_risky_address(section_address(first)) - first->output->address;
    i += find_member(batch.members + i, batch.count - i, offset);
    search_for_843419(search->link, batch.members[i], &search->found[index]);
  }
}

static void add_fix(Erratum *erratum, Fix contents) {
  Fix *fix = NEW(Fix);
  *fix = contents;
  void **slot = map_slot(&erratum->fixes_by_section, (const void *)&fix->section, sizeof(void *));
  fix->next_in_section = *slot;
  *slot = fix;
  vector_push(&erratum->fixes, fix);
}

static void fix_sequence(ElfLink *link, const Sequence *sequence) {
  if (!link->erratum)
    link->erratum = NEW(Erratum);
  Erratum *erratum = link->erratum;
  const InputSection *section = sequence->section;
  if (!holds_instructions(&erratum->mapping_symbols, section, sequence->offset, sequence->size))
    return;

  const uint64_t start = section_address(section) + sequence->offset;
  const uint64_t page = adrp_result(sequence->first, start);
  const Erratum843419Method method =
      sequence->number == ERRATUM_843419 ? link->options->target.method_843419 : FIX_WITH_PATCH;
  if (method != FIX_WITH_PATCH && adr_reaches(start, page)) {
    const uint32_t adr = INSTRUCTION_ADR | result_register(sequence->first);
    add_fix(erratum, (Fix){.section = section,
                           .offset = sequence->offset,
                           .instruction = with_adr_immediate(adr, page - start)});
    return;
  }
  if (method == FIX_WITH_ADR) {
    vector_push(&erratum->unreachable, *sequence);
    return;
  }

  if (!erratum->islands)
    erratum->islands = islands_create(link, ".text.errata");
  const uint64_t offset = sequence->offset + sequence->size - INSTRUCTION_SIZE;
  const uint64_t place = section_address(section) + offset;
  Island *island = island_near(erratum->islands, section, offset);
  const uint64_t patch = island_next_address(island);
  if (!branch_reaches(place, patch) || !branch_reaches(patch, place)) {
    vector_push(&erratum->unreachable, *sequence);
    return;
  }
  island_emit(island, sequence->last);
  island_emit(island, encode_branch(patch, place)); // both ends lie one instruction further on
  add_fix(erratum, (Fix){section, offset, encode_branch(place, patch), island, patch, nullptr,
                         sequence->number});
}

static void forget_fixes(Erratum *erratum) {
  erratum->fixes.count = 0;
  free(erratum->fixes_by_section.entries);
  erratum->fixes_by_section = (Map){};
  erratum->unreachable.count = 0;
  if (erratum->islands)
    islands_begin_round(erratum->islands);
}

bool erratum_update(ElfLink *link) {
  const TargetOptions *options = &link->options->target;
  if (!options->fix_843419 && !options->fix_835769)
    return false;
  Search search = {link, batch_code(link->layout), nullptr};
  search.found = NEW_ARRAY(SequenceList, search.batches.count);
  parallel_for(search.batches.count, search_batch, &search);
  if (link->erratum)
    forget_fixes(link->erratum);
  for (size_t i = 0; i < search.batches.count; i++) {
    FOR_EACH (sequence, &search.found[i])
      fix_sequence(link, sequence);
    vector_free(&search.found[i]);
  }
  vector_free(&search.batches);
  return link->erratum && link->erratum->islands &&
         islands_end_round(link->erratum->islands, options->fix_843419);
}

void erratum_finish(ElfLink *link) {
  const Erratum *erratum = link->erratum;
  if (!erratum)
    return;
  FOR_EACH (sequence, &erratum->unreachable) {
    const bool needs_adr =
        sequence->number == ERRATUM_843419 && link->options->target.method_843419 == FIX_WITH_ADR;
    report_error("%s:(%s+0x%" PRIx64 "): cannot work around Cortex-A53 erratum %d: %s",
                 section_origin(sequence->section)->name, sequence->section->name, sequence->offset,
                 sequence->number,
                 needs_adr ? "the page is out of ADR's range\n>>> pass --fix-cortex-a53-843419=full"
                           : "the section is too large for a branch to leave it\n>>> compile with "
                             "-ffunction-sections");
  }
  if (!erratum->islands)
    return;
  islands_add_mapping_symbols(erratum->islands);
  FOR_EACH (item, &erratum->fixes) {
    const Fix *fix = *item;
    const uint64_t place = section_address(fix->section) + fix->offset;
    if (fix->island)
      island_add_symbol(link, fix->island,
                        format_string("__erratum_%d_%" PRIx64, fix->number, place),
                        fix->patch_address, PATCH_SIZE);
  }
}

void erratum_apply(const ElfLink *link, const InputSection *section, uint8_t *buffer) {
  // Most sections are too short to reach the end of a page.
  const uint64_t start = section_address(section);
  if (next_risky_address(start) - start >= section->size && !link->options->target.fix_835769)
    return;
  for (const Fix *fix =
           map_find(&link->erratum->fixes_by_section, (const void *)&section, sizeof(void *));
       fix; fix = fix->next_in_section)
    write32(buffer + fix->offset, fix->instruction);
}
