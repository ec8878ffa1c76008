// Under the PAuth ABI (pauthabielf64) a pointer in data carries a signature that only the running
// process can compute. So each needs a dynamic relocation, even at a fixed address. The upper half
// of its location holds the signing schema: the key, a discriminator, and whether the location's
// address is mixed in.
//
// .relr.auth.dyn is the packed form of R_AARCH64_AUTH_RELATIVE. The addend then has to fit in the
// lower half of the location; if any does not, none is packed.

#include "synthetic/signed_pointers.h"
#include "input/image.h"
#include "synthetic/memtag.h"

enum { KEY_IA = 0, KEY_DA = 2, KEY_SHIFT = 60, ADDRESS_DIVERSITY_SHIFT = 63 };

typedef struct SignedRelr {
  WordList words;
  bool is_disabled; // never reset, so that the address loop converges
} SignedRelr;

GotWord get_signed_word(const ElfLink *link, Referent target, int64_t addend,
                        uint32_t symbolic_type) {
  const Symbol *symbol = target.symbol;
  if (symbol && symbol->is_preemptible)
    return (GotWord){(uint64_t)addend, symbolic_type, symbol};
  const uint64_t address = referent_address(target, addend);
  if (symbol && !is_defined_here(symbol))
    return (GotWord){.value = address};
  const bool is_relative = target.section || !is_position_independent(link->options);
  return (GotWord){address, is_relative ? R_AARCH64_AUTH_RELATIVE : symbolic_type, nullptr};
}

uint64_t get_got_signing_schema(bool is_function) {
  return UINT64_C(1) << ADDRESS_DIVERSITY_SHIFT | (uint64_t)(is_function ? KEY_IA : KEY_DA)
                                                      << KEY_SHIFT;
}

static Referent get_target(PointerSite site) {
  return placed_referent(site.section->file, site.relocation->symbol);
}

static bool is_packable_site(const ElfLink *link, PointerSite site) {
  const Referent target = get_target(site);
  return target.section && site.section->flags & SHF_WRITE &&
         !(target.symbol && (target.symbol->is_preemptible || target.symbol->is_tagged)) &&
         is_packable(link, site.section, site.relocation->offset);
}

bool is_in_signed_relr(const ElfLink *link, PointerSite site) {
  // Before there are addresses, .rela.dyn must be ready to take every pointer.
  const Synthetics *synthetics = link->synthetics;
  return synthetics->are_addresses_assigned && is_placed(synthetics->signed_relr) &&
         !synthetics->signed_relr_state->is_disabled && is_packable_site(link, site);
}

static void write_section(const void *context, const InputSection *section, uint8_t *buffer) {
  write_relr(&((const SignedRelr *)context)->words, section, buffer);
}

static bool has_packable_site(const ElfLink *link) {
  FOR_EACH (file, &link->objects)
    FOR_EACH (site, &(*file)->scan->signed_pointers)
      if (is_packable_site(link, *site))
        return true;
  return false;
}

void create_signed_relr(const ElfLink *link) {
  Synthetics *synthetics = link->synthetics;
  if (!synthetics->has_signed_pointers || !has_packable_site(link))
    return;
  synthetics->signed_relr_state = NEW(SignedRelr);
  synthetics->signed_relr =
      add_section(link, (SectionRecipe){.name = ".relr.auth.dyn",
                                        .type = SECTION_TYPE_AARCH64_AUTH_RELR,
                                        .flags = SHF_ALLOC,
                                        .alignment = sizeof(uint64_t),
                                        .write = write_section,
                                        .context = synthetics->signed_relr_state});
}

bool size_signed_relr(const ElfLink *link) {
  InputSection *section = link->synthetics->signed_relr;
  if (!section)
    return false;
  SignedRelr *state = link->synthetics->signed_relr_state;
  WordList addresses = {};
  FOR_EACH (file, &link->objects) {
    FOR_EACH (site, &(*file)->scan->signed_pointers) {
      if (!site->section->output || !is_in_signed_relr(link, *site))
        continue;
      const int64_t addend = (int64_t)referent_address(get_target(*site), site->relocation->addend);
      state->is_disabled |= addend != (int32_t)addend;
      vector_push(&addresses, elf_offset_address(site->section, site->relocation->offset));
    }
  }
  encode_relr(&state->words, addresses.items, state->is_disabled ? 0 : addresses.count);
  vector_free(&addresses);
  const uint64_t old_size = section->size;
  section->size = MAX(old_size, state->words.count * sizeof(uint64_t));
  return section->size != old_size;
}

void write_signed_pointer(const ElfLink *link, PointerSite site, uint8_t *location) {
  const Referent target = get_target(site);
  const int64_t addend = site.relocation->addend;
  const GotWord word = get_signed_word(link, target, addend, R_AARCH64_AUTH_ABS64);
  if (!word.dynamic_type)
    write64(location, word.value);
  else
    write32(location, (uint32_t)(is_in_signed_relr(link, site)
                                     ? word.value
                                     : get_tag_offset(link, target.symbol, addend)));
}
