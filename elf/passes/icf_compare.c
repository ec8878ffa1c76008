// Hashes and compares two sections, apart from which other candidates for folding they refer to.
//
// A function with a personality routine also has to unwind alike, so its FDEs and their CIEs count
// as part of it. Its LSDA is a candidate of its own, which an FDE refers to.
#include "aarch64/relocations.h"
#include "passes/dependents.h"
#include "passes/eh_frame.h"
#include "passes/icf_parts.h"
#include "tenon/support/map.h"

typedef enum { TARGET_FIXED, TARGET_SYMBOL, TARGET_CANDIDATE, TARGET_MERGED } TargetKind;

// What must be equal in two relocations.
typedef struct {
  struct {
    uint64_t offset;
    uint32_t type, kind;
    uint64_t identity; // of the symbol or section; of the place where merged contents go
    uint64_t displacement;
  } key;
  Bytes contents; // of a merged string or constant
} Reference;

// What must be equal in two sections, besides their bytes and references.
typedef struct {
  uint64_t size, place;
  uint32_t relocation_count, has_unwind_record;
} Outline;

// Sections for which this is equal go to one part of the output. Orphans are placed by name.
static uint64_t place_of(const InputSection *section) {
  const uint64_t where =
      section->rule ? section->rule : hash_bytes(section->name, strlen(section->name));
  return where ^ (uint64_t)(section->flags & ~(uint32_t)SHF_GROUP) << 32;
}

static Outline outline_of(const InputSection *section) {
  return (Outline){section->size, place_of(section), section->relocation_count,
                   has_unwind_record(section)};
}

// Only the name says what these mean: the loader or a script has yet to give them a value.
static bool is_unsettled(const Symbol *symbol) {
  return symbol &&
         (symbol->is_preemptible || !is_defined_here(symbol) || symbol->state == SYMBOL_ASSIGNED);
}

static bool is_terminator(const uint8_t *character, uint64_t size) {
  for (uint64_t i = 0; i < size; i++)
    if (character[i])
      return false;
  return true;
}

// The string or constant at an offset of a mergeable section; empty if it is beyond the end or is
// too long to be worth comparing.
static Bytes piece_at(const InputSection *section, uint64_t offset) {
  enum { LONGEST_STRING = 4096 };
  const SectionHeader *header = &section->file->headers[section->index];
  const uint64_t unit = header->entry_size;
  uint64_t start = offset - offset % unit;
  if (!range_fits(start, unit, header->size))
    return (Bytes){};
  uint64_t end = start + unit;
  if (section->flags & SHF_STRINGS) {
    while (start && end - start < LONGEST_STRING &&
           !is_terminator(section->data + start - unit, unit))
      start -= unit;
    while (end + unit <= header->size && end - start < LONGEST_STRING &&
           !is_terminator(section->data + end - unit, unit))
      end += unit;
  }
  return end - start < LONGEST_STRING ? (Bytes){section->data + start, end - start} : (Bytes){};
}

static void refer_to_piece(Reference *reference, Referent referent) {
  const InputSection *section = referent.section;
  // After a section symbol, the addend selects the piece. After another, it counts from the piece.
  const Bytes piece = piece_at(section, referent.type == STT_SECTION ? reference->key.displacement
                                                                     : referent.value);
  if (!piece.size)
    return;
  reference->key.kind = TARGET_MERGED;
  reference->key.identity = place_of(section) ^ (uint64_t)section->alignment_log2 << 48;
  reference->key.displacement -= (uint64_t)(piece.data - section->data);
  reference->contents = piece;
}

static bool is_candidate_referent(Referent referent) {
  return referent.section && referent.type != STT_GNU_IFUNC && !is_unsettled(referent.symbol) &&
         is_candidate(referent.section);
}

// Two symbols keep a GOT entry each even if they come to share an address. The other half of this
// load may lie in a section that does not fold, as when the compiler has outlined one of them.
static bool needs_own_got_entry(const InputSection *section, const Relocation *relocation) {
  const uint8_t operand = relocation_table[relocation->type].operand;
  return operand >= OPERAND_GOT_THREAD_OFFSET || operand == OPERAND_SIGNED_GOT ||
         (operand == OPERAND_GOT &&
          !is_in_got_pair(section, (size_t)(relocation - section->relocations)));
}

// Whether the first LSDA's header has no LPStart, and a type table of DW_EH_PE_indirect pointers.
static bool has_indirect_type_table(const InputSection *section) {
  enum { OMITTED = 0xff, INDIRECT = 0x80 };
  return is_lsda_section(section) && section->size >= 2 && section->data[0] == OMITTED &&
         section->data[1] != OMITTED && section->data[1] & INDIRECT;
}

static int compare_with_offset(const void *offset, const void *relocation) {
  return COMPARE(*(const uint64_t *)offset, ((const Relocation *)relocation)->offset);
}

// LLVM's type tables point to a pointer in each object's own .data, which only the personality
// routine reads. For such an entry, returns the pointer's relocation and moves *section to .data.
static inline const Relocation *skip_type_stub(const InputSection **section,
                                               const Relocation *relocation) {
  if ((relocation->type != R_AARCH64_PREL64 && relocation->type != R_AARCH64_PREL32) ||
      !has_indirect_type_table(*section))
    return relocation;
  const Referent stub = referent_of((*section)->file, relocation->symbol);
  if (stub.symbol || !stub.section || !stub.section->relocation_count ||
      stub.section->has_unsorted_relocations || !strings_equal(stub.section->name, ".data"))
    return relocation;
  const uint64_t offset = stub.value + (uint64_t)relocation->addend;
  const Relocation *pointer =
      bsearch(&offset, stub.section->relocations, stub.section->relocation_count, sizeof *pointer,
              compare_with_offset);
  if (!pointer || pointer->type != RELOCATION_POINTER)
    return relocation;
  *section = stub.section;
  return pointer;
}

static Reference reference_of(const InputSection *section, const Relocation *relocation) {
  const uint64_t offset = relocation->offset;
  relocation = skip_type_stub(&section, relocation);
  const Referent referent = referent_of(section->file, relocation->symbol);
  Reference reference = {.key = {offset, relocation->type, TARGET_FIXED,
                                 (uintptr_t)referent.section,
                                 referent.value + (uint64_t)relocation->addend}};
  if (is_unsettled(referent.symbol)) {
    reference.key.identity = (uintptr_t)referent.symbol;
  } else if (referent.is_lost) {
    reference.key.identity = (uintptr_t)relocation;
  } else if (referent.type == STT_GNU_IFUNC || needs_own_got_entry(section, relocation)) {
    reference.key.kind = TARGET_SYMBOL;
    reference.key.identity = referent.symbol
                                 ? (uintptr_t)referent.symbol
                                 : (uintptr_t)&section->file->symbols[relocation->symbol];
  } else if (is_candidate_referent(referent)) {
    reference.key.kind = TARGET_CANDIDATE;
    reference.key.identity = 0;
  } else if (referent.section && referent.section->kind == SECTION_MERGEABLE &&
             referent.section->flags & SHF_ALLOC) {
    refer_to_piece(&reference, referent);
  }
  return reference;
}

static void add_targets(const InputSection *section, uint32_t first, uint32_t end,
                        NumberList *targets) {
  for (uint32_t i = first; i < end; i++) {
    const InputSection *owner = section;
    const Relocation *relocation = skip_type_stub(&owner, &section->relocations[i]);
    const Referent referent = referent_of(owner->file, relocation->symbol);
    if (is_candidate_referent(referent) && !needs_own_got_entry(owner, relocation))
      vector_push(targets, candidate_number(referent.section));
  }
}

// An FDE's first relocation is to its function.
static uint32_t get_first_compared_relocation(const EhRecord *record) {
  return record->first_relocation + (record->kind == RECORD_FDE);
}

void list_referenced_candidates(const InputSection *section, NumberList *targets) {
  add_targets(section, 0, section->relocation_count, targets);
  if (!has_exception_table(section))
    return;
  FOR_EACH_DEPENDENT (dependent, section) {
    if (!dependent->record)
      continue;
    const EhRecord *records[] = {dependent->record, fde_cie(dependent->section, dependent->record)};
    for (size_t i = 0; i < COUNT_OF(records); i++)
      add_targets(dependent->section, get_first_compared_relocation(records[i]),
                  records[i]->first_relocation + records[i]->relocation_count, targets);
  }
}

static void append_sized(ByteBuffer *key, const void *data, size_t size) {
  vector_append(key, (const uint8_t *)&size, sizeof size);
  vector_append(key, (const uint8_t *)data, size);
}

// Leaves out the record's length, its CIE pointer and its padding, which depend on its position.
static void append_record(ByteBuffer *key, const InputSection *eh_frame, const EhRecord *record) {
  enum { CONTENTS_OFFSET = 8 };
  const uint8_t *contents = eh_frame->data + record->offset + CONTENTS_OFFSET;
  size_t size = record->size - CONTENTS_OFFSET;
  while (size && !contents[size - 1])
    size--;
  append_sized(key, contents, size);
  const uint64_t numbers[] = {record->function_offset, record->relocation_count};
  append_sized(key, numbers, sizeof numbers);
  for (uint32_t i = get_first_compared_relocation(record);
       i < record->first_relocation + record->relocation_count; i++) {
    Reference reference = reference_of(eh_frame, &eh_frame->relocations[i]);
    reference.key.offset -= record->offset;
    append_sized(key, &reference.key, sizeof reference.key);
    append_sized(key, reference.contents.data, reference.contents.size);
  }
}

// Serializes the section's FDEs and CIEs into `key`; empty without a personality routine or LSDA.
static Bytes build_unwind_key(const InputSection *section, ByteBuffer *key) {
  key->count = 0;
  if (!has_exception_table(section))
    return (Bytes){};
  FOR_EACH_DEPENDENT (dependent, section) {
    if (!dependent->record)
      continue;
    append_record(key, dependent->section, dependent->record);
    append_record(key, dependent->section, fde_cie(dependent->section, dependent->record));
  }
  return (Bytes){key->items, key->count};
}

static thread_local ByteBuffer unwind_keys[2];

static uint64_t extend_hash(uint64_t hash, const void *data, size_t size) {
  return hash * UINT64_C(0x9e3779b97f4a7c15) + hash_bytes(data, size);
}

uint64_t hash_contents(const InputSection *section) {
  const Outline outline = outline_of(section);
  return extend_hash(hash_bytes(section->data, section->size), &outline, sizeof outline);
}

uint64_t hash_section(const InputSection *section, uint64_t contents_hash) {
  uint64_t hash = contents_hash;
  for (uint32_t i = 0; i < section->relocation_count; i++) {
    const Reference reference = reference_of(section, &section->relocations[i]);
    hash = extend_hash(hash, &reference.key, sizeof reference.key);
    if (reference.contents.size)
      hash = extend_hash(hash, reference.contents.data, reference.contents.size);
  }
  const Bytes unwind_key = build_unwind_key(section, &unwind_keys[0]);
  return unwind_key.size ? extend_hash(hash, unwind_key.data, unwind_key.size) : hash;
}

static bool are_bytes_equal(Bytes a, Bytes b) {
  return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

static bool references_equal(Reference a, Reference b) {
  return memcmp(&a.key, &b.key, sizeof a.key) == 0 && are_bytes_equal(a.contents, b.contents);
}

bool sections_look_equal(const InputSection *a, const InputSection *b) {
  const Outline outlines[] = {outline_of(a), outline_of(b)};
  if (memcmp(&outlines[0], &outlines[1], sizeof(Outline)) != 0 ||
      memcmp(a->data, b->data, a->size) != 0)
    return false;
  for (uint32_t i = 0; i < a->relocation_count; i++)
    if (!references_equal(reference_of(a, &a->relocations[i]), reference_of(b, &b->relocations[i])))
      return false;
  return are_bytes_equal(build_unwind_key(a, &unwind_keys[0]),
                         build_unwind_key(b, &unwind_keys[1]));
}
