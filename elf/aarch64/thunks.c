// Range-extension thunks, which the ABI calls veneers.
//
// B and BL reach 128 MiB either way. One whose target is further goes to a thunk nearby, which
// builds the address in x16 and jumps there; the ABI lets it change x16 and x17.
//
// Under branch target identification (BTI) such a jump must land on a marking instruction, and
// compilers omit that from functions which are only called directly. The thunk then goes to a
// landing pad near the target, which has the mark and ends in a direct branch.
//
// R_AARCH64_PLT32, a function's 32-bit offset in a relative vtable, reaches 2 GiB and may go
// through a thunk too. That thunk is called indirectly, so under BTI it starts with a landing pad.
#include "aarch64/branches.h"
#include "aarch64/instructions.h"
#include "aarch64/islands.h"
#include "synthetic/synthetics.h"
#include "tenon/support/parallel.h"

#include <inttypes.h>

constexpr uint32_t ADD_X16_X16_IMMEDIATE = 0x91000210;
constexpr uint32_t ADD_X16_X16_X17 = 0x8b110210;
constexpr uint32_t MOVZ_X16 = 0xd2800010;
constexpr uint32_t MOVK_X16 = 0xf2800010;
constexpr uint32_t BR_X16 = 0xd61f0200;

enum { X16 = 16, X17 = 17 };

typedef enum { STUB_THUNK, STUB_PLT32_THUNK, STUB_LANDING_PAD } StubKind;

typedef struct {
  Island *island;
  const OutputSection *target_output; // overlays share addresses; null if absolute
  uint64_t target_address;
  StubKind kind;
} StubKey;

typedef struct {
  const InputSection *section;
  const Relocation *relocation;
  BranchTarget target;
} FarBranch;

typedef VECTOR(FarBranch) FarBranchList;

// A thunk or a landing pad.
typedef struct {
  StubKey key;
  uint64_t address, size;
  const ObjectFile *file; // of its first user, whose relocation gives it its name
  const Relocation *relocation;
} Stub;

typedef struct Thunks {
  Islands *islands;
  // Both have room for all that the round can need, so stubs do not move.
  VECTOR(Stub) stubs;
  VECTOR(uint32_t) table; // by hash: 1 + an index into `stubs`, or 0
} Thunks;

typedef struct {
  const ElfLink *link;
  CodeBatchList batches;
  FarBranchList *found; // by batch
} Search;

// The distance between the lowest and the highest address of the sections that have all of `flags`.
static uint64_t compute_address_span(const Layout *layout, uint64_t flags) {
  uint64_t lowest = UINT64_MAX;
  uint64_t highest = 0;
  FOR_EACH (output, &layout->sections) {
    if (((*output)->flags & flags) != flags)
      continue;
    lowest = MIN(lowest, (*output)->address);
    highest = MAX(highest, (*output)->address + (*output)->size);
  }
  return highest < lowest ? 0 : highest - lowest;
}

static bool is_linked(BranchTarget target) {
  return !target.is_next_instruction && (!target.section || target.section->output);
}

static FarBranchList find_far_plt_offsets(const ElfLink *link) {
  FarBranchList found = {};
  // Half of the range is left for addends.
  if (!has_branch_outside_code(link) &&
      compute_address_span(link->layout, SHF_ALLOC) < PLT32_RANGE / 2)
    return found;
  FOR_EACH (file, &link->objects) {
    FOR_EACH (site, &(*file)->scan->plt_offsets) {
      const BranchTarget target = branch_target(link, site->section, site->relocation);
      if (!site->section->output || !is_linked(target))
        continue;
      const bool has_addend = placed_referent(*file, site->relocation->symbol).type == STT_SECTION;
      const uint64_t bias = has_addend ? 0 : (uint64_t)site->relocation->addend;
      const uint64_t offset = branch_target_address(target) + bias -
                              elf_offset_address(site->section, site->relocation->offset);
      if (is_within(bias, PLT32_RANGE / 2) && !is_within(offset, PLT32_RANGE))
        vector_push(&found, (FarBranch){site->section, site->relocation, target});
    }
  }
  return found;
}

static void find_far_branches(void *context, size_t index) {
  const Search *search = context;
  const CodeBatch batch = search->batches.items[index];
  for (size_t i = 0; i < batch.count; i++) {
    const InputSection *section = batch.members[i];
    if (section->kind != SECTION_REGULAR)
      continue;
    for (uint32_t j = 0; j < section->relocation_count; j++) {
      const Relocation *relocation = &section->relocations[j];
      if (!is_long_branch(relocation->type))
        continue;
      const BranchTarget target = branch_target(search->link, section, relocation);
      if (!is_linked(target))
        continue;
      // A misaligned target gets no thunk, so that the writer reports it.
      const uint64_t address = branch_target_address(target);
      if (!branch_reaches(section_address(section) + relocation->offset, address) &&
          address % INSTRUCTION_SIZE == 0)
        vector_push(&search->found[index], (FarBranch){section, relocation, target});
    }
  }
}

static StubKey stub_key(Island *island, BranchTarget target, StubKind kind) {
  return (StubKey){island, target.section ? target.section->output : nullptr,
                   branch_target_address(target), kind};
}

static StubKey make_thunk_key(const Thunks *thunks, const FarBranch *branch) {
  const uint64_t offset = branch->relocation->offset;
  Island *island = island_near(thunks->islands, branch->section, offset);
  if (branch->relocation->type != R_AARCH64_PLT32)
    return stub_key(island, branch->target, STUB_THUNK);
  if (!island)
    island = find_closest_island(thunks->islands, elf_offset_address(branch->section, offset));
  return stub_key(island, branch->target, STUB_PLT32_THUNK);
}

static uint32_t *table_entry(const Thunks *thunks, StubKey key) {
  const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
  for (uint64_t i = ((uintptr_t)key.island * odd + key.target_address) * odd >> 32;; i++) {
    uint32_t *entry = &thunks->table.items[i & (thunks->table.count - 1)];
    if (!*entry)
      return entry;
    const StubKey *other = &thunks->stubs.items[*entry - 1].key;
    if (other->island == key.island && other->target_address == key.target_address &&
        other->target_output == key.target_output && other->kind == key.kind)
      return entry;
  }
}

static Stub *find_stub(const Thunks *thunks, StubKey key) {
  const uint32_t entry = *table_entry(thunks, key);
  return entry ? &thunks->stubs.items[entry - 1] : nullptr;
}

static Stub *begin_stub(Thunks *thunks, StubKey key, const FarBranch *user) {
  *table_entry(thunks, key) = (uint32_t)thunks->stubs.count + 1;
  Stub *stub = &thunks->stubs.items[thunks->stubs.count++];
  *stub = (Stub){key, island_next_address(key.island), 0, user->section->file, user->relocation};
  return stub;
}

static void end_stub(Stub *stub, uint32_t last_instruction) {
  island_emit(stub->key.island, last_instruction);
  stub->size = island_next_address(stub->key.island) - stub->address;
}

// BTI c, j or jc, PACIASP or PACIBSP: each accepts a jump through x16.
static bool accepts_indirect_branch(uint32_t instruction) {
  return instruction == INSTRUCTION_BTI_C || instruction == 0xd503249f ||
         instruction == 0xd50324df || instruction == 0xd503233f || instruction == 0xd503237f;
}

// Where a thunk may jump under BTI: to the target itself, or to a landing pad made for it.
static uint64_t landing_address(Thunks *thunks, const FarBranch *branch) {
  const uint64_t address = branch_target_address(branch->target);
  const OutputSection *output = branch->target.section ? branch->target.section->output : nullptr;
  if (!output || !output->members.count)
    return address;
  // The target's own section will not do: a script's symbols belong to an output section.
  const InputSectionList *members = &output->members;
  const InputSection *section =
      members->items[find_member(members->items, members->count, address - output->address)];
  const uint64_t offset = address - section_address(section);
  if (!range_fits(offset, INSTRUCTION_SIZE, section->size) ||
      (section->data && accepts_indirect_branch(read32(section->data + offset))))
    return address;

  const StubKey key =
      stub_key(island_near(thunks->islands, section, offset), branch->target, STUB_LANDING_PAD);
  if (!key.island || !branch_reaches(island_next_address(key.island) + INSTRUCTION_SIZE, address))
    return address;
  Stub *pad = find_stub(thunks, key);
  if (!pad) {
    pad = begin_stub(thunks, key, branch);
    island_emit(key.island, INSTRUCTION_BTI_C);
    end_stub(pad, encode_branch(pad->address + INSTRUCTION_SIZE, address));
  }
  return pad->address;
}

// Unlike a literal, this suits execute-only memory, and needs no alignment while the MMU is off.
static void emit_constant(Island *island, uint64_t value) {
  for (uint32_t part = 0; part < 4; part++)
    island_emit(island, (part ? MOVK_X16 : MOVZ_X16) | part << 21 |
                            (uint32_t)(value >> (16 * part) & 0xffff) << 5);
}

// Emits the code that puts an address in x16.
static void emit_address(const Options *options, Island *island, uint64_t target,
                         bool is_absolute) {
  const uint64_t place = island_next_address(island);
  const bool may_move = is_position_independent(options) || options->target.pic_veneer;
  if (may_move ? is_absolute : !adrp_reaches(place, target)) {
    emit_constant(island, target);
  } else if (adrp_reaches(place, target)) {
    const uint64_t pages = (page_of(target) - page_of(place)) / ADRP_PAGE_SIZE;
    island_emit(island, with_adr_immediate(INSTRUCTION_ADRP | X16, pages));
    island_emit(island, ADD_X16_X16_IMMEDIATE | (uint32_t)(target % ADRP_PAGE_SIZE) << 10);
  } else {
    island_emit(island, INSTRUCTION_ADR | X17);
    emit_constant(island, target - place);
    island_emit(island, ADD_X16_X16_X17);
  }
}

static void provide_thunk(const ElfLink *link, const FarBranch *branch) {
  Thunks *thunks = link->thunks;
  const StubKey key = make_thunk_key(thunks, branch);
  Island *island = key.island;
  if (!island || find_stub(thunks, key))
    return;
  if (key.kind == STUB_THUNK && branch_reaches(island_next_address(island), key.target_address)) {
    Stub *thunk = begin_stub(thunks, key, branch);
    end_stub(thunk, encode_branch(thunk->address, key.target_address));
    return;
  }
  const uint64_t landing =
      output_has_bti(link) ? landing_address(thunks, branch) : key.target_address;
  Stub *thunk = begin_stub(thunks, key, branch);
  if (key.kind == STUB_PLT32_THUNK && output_has_bti(link))
    island_emit(island, INSTRUCTION_BTI_C);
  emit_address(link->options, island, landing, !branch->target.section);
  end_stub(thunk, BR_X16);
}

static void begin_round(ElfLink *link, size_t branch_count) {
  if (!link->thunks) {
    link->thunks = NEW(Thunks);
    link->thunks->islands = islands_create(link, ".text.thunks");
  }
  Thunks *thunks = link->thunks;
  const size_t most_stubs = output_has_bti(link) ? 2 * branch_count : branch_count;
  size_t table_size = 1;
  while (table_size < 2 * most_stubs)
    table_size *= 2;
  thunks->stubs.count = thunks->table.count = 0;
  vector_reserve(&thunks->stubs, most_stubs);
  vector_reserve(&thunks->table, table_size);
  thunks->table.count = table_size;
  memset(thunks->table.items, 0, table_size * sizeof *thunks->table.items);
  islands_begin_round(thunks->islands);
}

bool thunks_update(ElfLink *link) {
  FarBranchList plt_offsets = find_far_plt_offsets(link);
  if (!link->thunks && !plt_offsets.count && !has_branch_outside_code(link) &&
      compute_address_span(link->layout, SHF_ALLOC | SHF_EXECINSTR) < BRANCH_REACH)
    return false;
  Search search = {link, batch_code(link->layout), nullptr};
  search.found = NEW_ARRAY(FarBranchList, search.batches.count);
  parallel_for(search.batches.count, find_far_branches, &search);
  size_t branch_count = plt_offsets.count;
  for (size_t i = 0; i < search.batches.count; i++)
    branch_count += search.found[i].count;
  begin_round(link, branch_count);
  for (size_t i = 0; i < search.batches.count; i++) {
    FOR_EACH (branch, &search.found[i])
      provide_thunk(link, branch);
    vector_free(&search.found[i]);
  }
  FOR_EACH (branch, &plt_offsets)
    provide_thunk(link, branch);
  vector_free(&plt_offsets);
  vector_free(&search.batches);
  return islands_end_round(link->thunks->islands, false);
}

static const char *stub_name(const Stub *stub) {
  const Relocation *relocation = stub->relocation;
  const char *target = elf_symbol_name(stub->file, relocation->symbol);
  const char *role = stub->key.kind == STUB_LANDING_PAD ? "bti_veneer" : "veneer";
  if (relocation->addend && relocation->type != R_AARCH64_PLT32)
    return format_string("__%s_%" PRIx64 "_%s", target, (uint64_t)relocation->addend, role);
  char *name = NEW_ARRAY(char, strlen(target) + strlen(role) + sizeof "___");
  stpcpy(stpcpy(stpcpy(stpcpy(name, "__"), target), "_"), role);
  return name;
}

void thunks_finish(ElfLink *link) {
  if (!link->thunks)
    return;
  islands_add_mapping_symbols(link->thunks->islands);
  FOR_EACH (stub, &link->thunks->stubs)
    island_add_symbol(link, stub->key.island, stub_name(stub), stub->address, stub->size);
}

uint64_t thunks_find(const ElfLink *link, const InputSection *section, const Relocation *relocation,
                     BranchTarget target) {
  if (!link->thunks)
    return 0;
  const StubKey key = make_thunk_key(link->thunks, &(FarBranch){section, relocation, target});
  const Stub *thunk = find_stub(link->thunks, key);
  const uint64_t range = key.kind == STUB_PLT32_THUNK ? PLT32_RANGE : BRANCH_REACH;
  return thunk && is_within(thunk->address - elf_offset_address(section, relocation->offset), range)
             ? thunk->address
             : 0;
}
