// Applying relocations to a section's bytes, as they are copied to the output.

#include "aarch64/branches.h"
#include "aarch64/instructions.h"
#include "aarch64/relax.h"
#include "passes/eh_frame.h"
#include "passes/merge.h"
#include "passes/passes.h"
#include "script/syntax.h"
#include "synthetic/memtag.h"
#include "synthetic/signed_pointers.h"
#include "synthetic/synthetics.h"

// A call would pass the records below through memory, for each of millions of relocations.
#define HOT_INLINE [[gnu::always_inline]] static inline

typedef struct {
  const ElfLink *link;
  const InputSection *section;
  uint64_t from, to; // problems outside this range are another task's to report
  bool may_relax;
} Relocator;

// One relocation, and where it applies.
typedef struct {
  const Relocation *relocation;
  uint8_t *place;
  uint64_t address;
} Site;

[[gnu::cold]] static void complain(const Relocator *relocator, const Relocation *relocation,
                                   Problem problem) {
  problem.section = relocator->section;
  problem.relocation = relocation;
  if (relocation->offset >= relocator->from && relocation->offset < relocator->to)
    add_problem(relocator->link, problem);
}

static inline void set_field(uint8_t *place, unsigned first_bit, unsigned width, uint64_t value) {
  const uint32_t mask = ((UINT32_C(1) << width) - 1) << first_bit;
  write32(place, (read32(place) & ~mask) | ((uint32_t)value << first_bit & mask));
}

HOT_INLINE void encode(const RelocationInfo *info, uint8_t *place, uint64_t value) {
  const uint64_t bits = value >> info->shift;
  switch ((Field)info->field) {
  case FIELD_NONE:
    break;
  case FIELD_DATA64:
    write64(place, value);
    break;
  case FIELD_DATA32:
    write32(place, (uint32_t)value);
    break;
  case FIELD_DATA16:
    write16(place, (uint16_t)value);
    break;
  case FIELD_ADR:
    write32(place, with_adr_immediate(read32(place), bits));
    break;
  case FIELD_IMMEDIATE12:
    set_field(place, 10, 12, bits);
    break;
  case FIELD_LOW12:
    set_field(place, 10, 12, value % ADRP_PAGE_SIZE >> info->shift);
    break;
  case FIELD_OFFSET26:
    set_field(place, 0, 26, bits);
    break;
  case FIELD_OFFSET19:
    set_field(place, 5, 19, bits);
    break;
  case FIELD_OFFSET14:
    set_field(place, 5, 14, bits);
    break;
  case FIELD_MOVE:
    set_field(place, 5, 16, bits);
    break;
  case FIELD_SIGNED_MOVE: {
    enum { MOVN = 0, MOVZ = 2, MOVK = 3 };
    const bool is_movk = (read32(place) >> 29 & 3) == MOVK;
    const bool inverts = !is_movk && (int64_t)value < 0;
    set_field(place, 29, 2, is_movk ? MOVK : inverts ? MOVN : MOVZ);
    set_field(place, 5, 16, inverts ? ~bits : bits);
    break;
  }
  }
}

HOT_INLINE void store(const Relocator *relocator, Site site, const RelocationInfo *info,
                      uint64_t operand) {
  uint64_t value = operand;
  if (info->base == BASE_PLACE)
    value -= site.address;
  else if (info->base == BASE_PAGE)
    value = page_of(operand) - page_of(site.address);
  else if (info->base == BASE_GOT)
    value -= got_address(relocator->link);
  else if (info->base == BASE_GOT_PAGE)
    value -= page_of(got_address(relocator->link));
  const int64_t number = (int64_t)value;
  if (number < info->minimum || number > info->maximum)
    complain(relocator, site.relocation,
             (Problem){.kind = PROBLEM_OUT_OF_RANGE,
                       .value = number,
                       .minimum = info->minimum,
                       .maximum = info->maximum});
  else if (value & info->alignment_mask)
    complain(relocator, site.relocation,
             (Problem){
                 .kind = PROBLEM_MISALIGNED, .value = number, .maximum = info->alignment_mask + 1});
  encode(info, site.place, value);
}

static inline bool is_discarded(Referent referent) {
  return referent.section ? !referent.section->output : referent.is_lost;
}

static inline bool is_undefined(Referent referent) {
  return !referent.section && referent.symbol && !is_defined_here(referent.symbol);
}

static BranchTarget target_of_branch(const ElfLink *link, Referent referent, int64_t addend) {
  if (referent.symbol && referent.symbol->needs & NEEDS_PLT)
    return (BranchTarget){link->synthetics->plt,
                          plt_offset(link, referent.symbol) + (uint64_t)addend, false};
  return (BranchTarget){referent.section, referent.value + (uint64_t)addend,
                        is_undefined(referent) || is_discarded(referent)};
}

BranchTarget branch_target(const ElfLink *link, const InputSection *section,
                           const Relocation *relocation) {
  const Referent referent = placed_referent(section->file, relocation->symbol);
  const bool omits_addend = relocation->type == R_AARCH64_PLT32 && referent.type != STT_SECTION;
  return target_of_branch(link, referent, omits_addend ? 0 : relocation->addend);
}

[[gnu::cold]] static uint64_t redirect_to_thunk(const Relocator *relocator,
                                                const Relocation *relocation, uint64_t address) {
  const BranchTarget function = branch_target(relocator->link, relocator->section, relocation);
  const uint64_t thunk = thunks_find(relocator->link, relocator->section, relocation, function);
  return thunk ? thunk + (address - branch_target_address(function)) : address;
}

HOT_INLINE void relocate_branch(const Relocator *relocator, Site site, const RelocationInfo *info,
                                Referent referent) {
  const ElfLink *link = relocator->link;
  const Relocation *relocation = site.relocation;
  const BranchTarget target = target_of_branch(link, referent, relocation->addend);
  if (target.is_next_instruction) {
    // A call to an undefined weak function does nothing.
    if (is_long_branch(relocation->type))
      write32(site.place, INSTRUCTION_NOP);
    else
      encode(info, site.place, info->field == FIELD_DATA32 ? 0 : INSTRUCTION_SIZE);
    return;
  }
  uint64_t address = target.section && target.section->kind == SECTION_REGULAR
                         ? section_address(target.section) + target.offset
                         : branch_target_address(target);
  if (is_long_branch(relocation->type)) {
    if (!branch_reaches(site.address, address))
      address = redirect_to_thunk(relocator, relocation, address);
    // Unlike a call, the place of a jump may hold any instruction: the relocation makes it a B.
    if (relocation->type == R_AARCH64_JUMP26)
      write32(site.place, encode_branch(0, 0));
  } else if (relocation->type == R_AARCH64_PLT32 &&
             !is_within(address - site.address, PLT32_RANGE)) {
    address = redirect_to_thunk(relocator, relocation, address);
  }
  store(relocator, site, info, address);
}

HOT_INLINE bool relax_pair(const Relocator *relocator, Site site, uint64_t target) {
  const InputSection *section = relocator->section;
  return relocator->may_relax &&
         relax_address_pair(section, (size_t)(site.relocation - section->relocations), target,
                            site.place);
}

HOT_INLINE void relocate_address(const Relocator *relocator, Site site, const RelocationInfo *info,
                                 Referent referent) {
  const Relocation *relocation = site.relocation;
  if (relocation->type == RELOCATION_POINTER &&
      is_left_to_loader(relocator->link, relocator->section, relocation, referent)) {
    if (relocator->link->synthetics->tagged_globals)
      write64(site.place, get_tag_offset(relocator->link, referent.symbol, relocation->addend));
    return;
  }
  uint64_t operand = referent_address(referent, relocation->addend);
  // An undefined weak symbol is 0 if absolute, and the place itself if relative.
  if (is_undefined(referent) && (info->base == BASE_PLACE || info->base == BASE_PAGE))
    operand += site.address;
  else if (relocation->type == R_AARCH64_ADD_ABS_LO12_NC && !is_undefined(referent) &&
           relax_pair(relocator, site, operand))
    return;
  store(relocator, site, info, operand);
}

HOT_INLINE void relocate_got_use(const Relocator *relocator, Site site, const RelocationInfo *info,
                                 Referent referent) {
  const Relocation *relocation = site.relocation;
  const GotEntry entry = {referent.symbol, GOT_ADDRESS, got_entry_addend(relocation)};
  // Only the GOT entry has the memory tag, also for an alias of a tagged variable.
  const bool is_fixed = !referent.symbol->is_preemptible && referent.section &&
                        !relocator->link->synthetics->tagged_globals;
  if (relocation->type == R_AARCH64_LD64_GOT_LO12_NC && is_fixed &&
      are_got_loads_paired(relocator->section->file, relocation->symbol) &&
      relax_pair(relocator, site, referent_address(referent, entry.addend)))
    return;
  store(relocator, site, info,
        got_entry_address(relocator->link, entry) + (uint64_t)(relocation->addend - entry.addend));
}

static void relocate_tls_use(const Relocator *relocator, Site site, const RelocationInfo *info,
                             Referent referent) {
  const ElfLink *link = relocator->link;
  Symbol *symbol = referent.symbol;
  const int64_t addend = site.relocation->addend;
  if (info->operand == OPERAND_GOT_DESCRIPTOR
          ? !keeps_tls_descriptor(link, symbol)
          : info->operand == OPERAND_GOT_THREAD_OFFSET &&
                !has_got_entry(link, (GotEntry){symbol, GOT_THREAD_OFFSET, addend})) {
    const Rewrite rewrite = relax_tls_access(site.relocation->type, read32(site.place),
                                             !symbol || !symbol->is_preemptible);
    write32(site.place, rewrite.instruction);
    info = relocation_info(rewrite.type);
  }
  const uint64_t offset =
      referent_address(referent, addend) - (referent.section ? link->layout->tls_address : 0);
  static const GotKind kinds[] = {[OPERAND_GOT_THREAD_OFFSET] = GOT_THREAD_OFFSET,
                                  [OPERAND_GOT_TLS_PAIR] = GOT_TLS_PAIR,
                                  [OPERAND_GOT_TLS_MODULE] = GOT_TLS_MODULE,
                                  [OPERAND_GOT_DESCRIPTOR] = GOT_DESCRIPTOR,
                                  [OPERAND_GOT_SIGNED_DESCRIPTOR] = GOT_SIGNED_DESCRIPTOR};
  if (info->field == FIELD_NONE)
    return;
  if (info->operand == OPERAND_MODULE_OFFSET)
    store(relocator, site, info, offset);
  else if (info->operand == OPERAND_THREAD_OFFSET)
    store(relocator, site, info,
          offset + (referent.section ? thread_offset_of_block(link->layout) : 0));
  else
    store(relocator, site, info,
          got_entry_address(link, (GotEntry){symbol, kinds[info->operand], addend}));
}

static void patch_instruction(const Relocator *relocator, Site site, const RelocationInfo *info,
                              Referent referent) {
  if (referent.section || (referent.symbol && referent.symbol->state == SYMBOL_SHARED))
    complain(relocator, site.relocation,
             (Problem){.kind = PROBLEM_OTHER,
                       .text = "the symbol's value replaces an instruction, so it must be absolute "
                               "and defined in this output"});
  else if (!is_undefined(referent))
    store(relocator, site, info, referent_address(referent, site.relocation->addend));
}

// Kept out of the loop over common relocations. OPERAND_FUNCTION_RESULT is all the loader's work.
[[gnu::noinline]] static void relocate_rare_use(const Relocator *relocator, Site site) {
  const ElfLink *link = relocator->link;
  const Relocation *relocation = site.relocation;
  const RelocationInfo *info = &relocation_table[relocation->type];
  const Referent referent = placed_referent(relocator->section->file, relocation->symbol);
  if (is_tls_operand(info->operand))
    relocate_tls_use(relocator, site, info, referent);
  else if (info->operand == OPERAND_SIGNED_GOT)
    store(relocator, site, info,
          got_entry_address(link,
                            (GotEntry){referent.symbol, GOT_SIGNED_ADDRESS, relocation->addend}));
  else if (info->operand == OPERAND_SIGNED_POINTER)
    write_signed_pointer(link, (PointerSite){relocator->section, relocation}, site.place);
  else if (info->operand == OPERAND_INSTRUCTION)
    patch_instruction(relocator, site, info, referent);
}

// Half of all relocations are calls to a global function within reach.
HOT_INLINE bool relocate_direct_call(const ObjectFile *file, Site site) {
  const Relocation *relocation = site.relocation;
  if (relocation->symbol < file->first_global)
    return false;
  const Symbol *symbol = referent_of(file, relocation->symbol).symbol;
  const InputSection *target = symbol->section;
  if (symbol->needs & NEEDS_PLT || !target || !target->output || target->kind != SECTION_REGULAR)
    return false;
  const uint64_t address = section_address(target) + symbol->value + (uint64_t)relocation->addend;
  if (!branch_reaches(site.address, address) || (address - site.address) % INSTRUCTION_SIZE)
    return false;
  set_field(site.place, 0, 26, (address - site.address) / INSTRUCTION_SIZE);
  return true;
}

HOT_INLINE void relocate_allocated(const Relocator *relocator, Site site) {
  const InputSection *section = relocator->section;
  const RelocationInfo *info = &relocation_table[site.relocation->type];
  const Referent referent = placed_referent(section->file, site.relocation->symbol);
  if (info->operand == OPERAND_NONE)
    return;
  if (is_discarded(referent)) {
    // An exception table outside its function's comdat outlives the function, unused.
    if (section->kind != SECTION_EH_FRAME && !starts_with(section->name, ".gcc_except_table"))
      complain(relocator, site.relocation, (Problem){.kind = PROBLEM_DISCARDED});
  } else if (info->operand == OPERAND_CALLEE) {
    relocate_branch(relocator, site, info, referent);
  } else if (info->operand == OPERAND_ADDRESS) {
    relocate_address(relocator, site, info, referent);
  } else if (info->operand == OPERAND_GOT) {
    relocate_got_use(relocator, site, info, referent);
  } else {
    relocate_rare_use(relocator, site);
  }
}

// Debug information about code that is not in the output gets an address that no code has.
static void write_tombstone(const InputSection *section, const RelocationInfo *info,
                            uint8_t *place) {
  // In these two, a pair of zeros would end the list.
  const bool is_list =
      strings_equal(section->name, ".debug_ranges") || strings_equal(section->name, ".debug_loc");
  encode(info, place, strings_equal(section->name, ".debug_names") ? UINT64_MAX : is_list);
}

static bool is_absent_from_debug_view(const InputSection *section, Referent referent) {
  const InputSection *target = referent.section;
  if (!target)
    return referent.is_lost || is_undefined(referent);
  // A breakpoint on a folded function's line should still be hit.
  return !target->output ||
         (!atomic_load_explicit(&target->is_live, memory_order_relaxed) && target->index &&
          is_debug_section(section->name) && !strings_equal(section->name, ".debug_line"));
}

HOT_INLINE void relocate_unallocated(const Relocator *relocator, Site site) {
  const InputSection *section = relocator->section;
  const RelocationInfo *info = &relocation_table[site.relocation->type];
  const Referent referent = referent_of(section->file, site.relocation->symbol);
  if (info->operand == OPERAND_NONE)
    return;
  if (is_absent_from_debug_view(section, referent))
    write_tombstone(section, info, site.place);
  else if (info->operand == OPERAND_MODULE_OFFSET || referent.type == STT_TLS)
    store(relocator, site, info,
          referent_address(referent, site.relocation->addend) -
              relocator->link->layout->tls_address);
  else if ((info->operand <= OPERAND_CALLEE && info->base <= BASE_PAGE) ||
           info->operand == OPERAND_SIGNED_POINTER)
    store(relocator, site, info, referent_address(referent, site.relocation->addend));
  else
    complain(relocator, site.relocation,
             (Problem){.kind = PROBLEM_OTHER,
                       .text = "the section is not loaded; give it the \"a\" flag"});
}

static void relocate_eh_frame(const Relocator *relocator, uint8_t *buffer) {
  const InputSection *section = relocator->section;
  prefetch_functions(section);
  FOR_EACH (record, &section->eh_frame->records) {
    if (!record->is_kept)
      continue;
    copy_eh_record(section, record, buffer);
    for (uint32_t i = 0; i < record->relocation_count; i++) {
      const Relocation *relocation = &section->relocations[record->first_relocation + i];
      const uint64_t offset = record->output_offset + (relocation->offset - record->offset);
      const Site site = {relocation, buffer + offset, section_address(section) + offset};
      if (record->kind == RECORD_FDE && i == 0 && relocation->type != RELOCATION_POINTER)
        store(relocator, site, &relocation_table[relocation->type], fde_start(record));
      else
        relocate_allocated(relocator, site);
    }
  }
}

static const Relocation *first_relocation_from(const InputSection *section, uint64_t offset) {
  const Relocation *first = section->relocations;
  for (size_t left = section->relocation_count; left;) {
    const size_t half = left / 2;
    const bool is_before = first[half].offset < offset;
    first += is_before ? half + 1 : 0;
    left = is_before ? left - half - 1 : half;
  }
  return first;
}

static void relocate_regular(const Relocator *relocator, uint64_t from, uint64_t to,
                             uint8_t *buffer) {
  enum { REACH = 8 }; // a relocation changes no byte further than this from its offset
  const InputSection *section = relocator->section;
  const uint64_t low = from - MIN(from, 2 * REACH), high = MIN(to + 2 * REACH, section->size);
  if (section->is_compressed)
    expand_section(section, buffer);
  else
    memcpy(buffer - (from - low), section->data + low, high - low);
  if (!section->relocation_count || is_relocatable(relocator->link->options))
    return;
  const Relocation *next =
      from > REACH ? first_relocation_from(section, from - REACH) : section->relocations;
  const Relocation *end = to < section->size ? first_relocation_from(section, to + REACH)
                                             : section->relocations + section->relocation_count;
  const uint64_t address = section_address(section);
  if (section->flags & SHF_ALLOC) {
    const ObjectFile *file = section->file;
    for (; next != end; next++) {
      const Site site = {next, buffer + (int64_t)(next->offset - from), address + next->offset};
      if (next->type != R_AARCH64_CALL26 || !relocate_direct_call(file, site))
        relocate_allocated(relocator, site);
    }
  } else {
    for (; next != end && check_relocation(section, next); next++)
      relocate_unallocated(
          relocator, (Site){next, buffer + (int64_t)(next->offset - from), address + next->offset});
  }
}

// GNU ld does not relax, and an image that a user's script describes gets GNU ld's contents.
static bool is_relaxation_enabled(const ElfLink *link) {
  const Relaxation relaxation = link->options->target.relaxation;
  return relaxation == RELAX_WITH_BUILTIN_SCRIPT ? !link->script->replaces_default
                                                 : relaxation == RELAX_ALWAYS;
}

static Relocator start_relocating(const ElfLink *link, const InputSection *section) {
  // With --emit-relocs the instructions must stay those that the relocations describe.
  return (Relocator){.link = link,
                     .section = section,
                     .may_relax = is_relaxation_enabled(link) && !link->options->emit_relocations &&
                                  section->kind == SECTION_REGULAR};
}

void relocate_range(const ElfLink *link, const InputSection *section, uint64_t from, uint64_t to,
                    uint8_t *buffer) {
  Relocator relocator = start_relocating(link, section);
  relocator.from = from;
  relocator.to = to < section->size ? to : UINT64_MAX;
  if (section->kind == SECTION_EH_FRAME)
    relocate_eh_frame(&relocator, buffer);
  else
    relocate_regular(&relocator, from, to, buffer);
}

void relocate_quietly(const ElfLink *link, const InputSection *section, uint8_t *buffer) {
  const Relocator relocator = start_relocating(link, section);
  relocate_regular(&relocator, 0, section->size, buffer);
}
