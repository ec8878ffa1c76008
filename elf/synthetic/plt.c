// The procedure linkage table, with its slots and their relocations.
//
// It serves calls to preemptible functions, and ifuncs. In a static program it holds only ifuncs,
// goes by other names, and has no header: the C library applies its relocations at start-up.
//
// Its table also holds the other relocations that call a function, which must come last, and in a
// static program those that sign pointers.

#include "synthetic/synthetics.h"
#include "tenon/support/diagnostics.h"

enum { WORD_SIZE = 8, RESERVED_SLOTS = 3 };

static uint64_t header_size(const ElfLink *link) {
  return link->is_dynamic ? plt_header_size() : 0;
}

static uint64_t slot_offset(const ElfLink *link, size_t index) {
  return (index + (link->is_dynamic ? RESERVED_SLOTS : 0)) * WORD_SIZE;
}

uint64_t plt_offset(const ElfLink *link, const Symbol *symbol) {
  return header_size(link) + symbol->slots->plt_index * plt_entry_size(link);
}

static void write_code(const void *context, const InputSection *section, uint8_t *buffer) {
  const ElfLink *link = context;
  const uint64_t address = section_address(section);
  const uint64_t slots = address_or_zero(link->synthetics->got_plt);
  bool reaches = !link->is_dynamic || write_plt_header(link, buffer, address, slots);
  FOR_EACH (symbol, &link->synthetics->plt_symbols) {
    const uint64_t offset = plt_offset(link, *symbol);
    reaches &= write_plt_entry(link, buffer + offset, address + offset,
                               slots + slot_offset(link, (*symbol)->slots->plt_index));
  }
  if (!reaches)
    report_error("%s is more than 4 GiB from %s; place them closer", section->name,
                 link->synthetics->got_plt->name);
}

static void write_slots(const void *context, const InputSection *, uint8_t *buffer) {
  const ElfLink *link = context;
  const Synthetics *synthetics = link->synthetics;
  for (size_t i = 0; i < synthetics->plt_symbols.count; i++)
    write64(buffer + slot_offset(link, i), address_or_zero(synthetics->plt));
}

static void write_relocations(const void *context, const InputSection *, uint8_t *buffer) {
  const ElfLink *link = context;
  const Synthetics *synthetics = link->synthetics;
  Relocation *entry = (Relocation *)buffer;
  entry += write_static_relocations(link, entry);
  for (size_t i = 0; i < synthetics->plt_symbols.count; i++, entry++) {
    const SymbolSlots *slots = synthetics->plt_symbols.items[i]->slots;
    *entry = (Relocation){address_or_zero(synthetics->got_plt) + slot_offset(link, i), DYNAMIC_PLT,
                          slots->dynamic_index, 0};
    if (slots->resolver_section)
      *entry =
          (Relocation){entry->offset, DYNAMIC_IFUNC, 0,
                       (int64_t)elf_offset_address(slots->resolver_section, slots->resolver_value)};
  }
  FOR_EACH (site, &synthetics->function_results) {
    const Referent function = placed_referent(site->section->file, site->relocation->symbol);
    if (site->section->output)
      *entry++ =
          (Relocation){elf_offset_address(site->section, site->relocation->offset), DYNAMIC_IFUNC,
                       0, (int64_t)referent_address(function, site->relocation->addend)};
  }
}

void create_plt(const ElfLink *link) {
  Synthetics *synthetics = link->synthetics;
  const size_t count = synthetics->plt_symbols.count;
  const size_t relocation_count =
      write_static_relocations(link, nullptr) + count + synthetics->function_results.count;
  if (!relocation_count)
    return;
  const bool is_dynamic = link->is_dynamic;
  synthetics->plt =
      add_section(link, (SectionRecipe){.name = is_dynamic ? ".plt" : ".iplt",
                                        .type = SHT_PROGBITS,
                                        .flags = SHF_ALLOC | SHF_EXECINSTR,
                                        .alignment = 16,
                                        .size = header_size(link) + count * plt_entry_size(link),
                                        .write = write_code});
  synthetics->got_plt =
      add_section(link, (SectionRecipe){.name = is_dynamic ? ".got.plt" : ".igot.plt",
                                        .type = SHT_PROGBITS,
                                        .flags = SHF_ALLOC | SHF_WRITE,
                                        .alignment = WORD_SIZE,
                                        .size = slot_offset(link, count),
                                        .write = write_slots});
  synthetics->plt_relocations =
      add_section(link, (SectionRecipe){.name = is_dynamic ? ".rela.plt" : ".rela.iplt",
                                        .type = SHT_RELA,
                                        .flags = SHF_ALLOC,
                                        .alignment = WORD_SIZE,
                                        .size = relocation_count * sizeof(Relocation),
                                        .write = write_relocations});
  for (size_t i = 0; i < count; i++) {
    Symbol *symbol = synthetics->plt_symbols.items[i];
    SymbolSlots *slots = slots_of(symbol);
    slots->plt_index = (uint32_t)i;
    if (!symbol->is_preemptible) {
      slots->resolver_section = symbol->section;
      slots->resolver_value = symbol->value;
    }
    // The entry becomes the function's address, so that pointers to it compare equal everywhere.
    if (symbol->needs & NEEDS_FIXED_ADDRESS) {
      symbol->section = synthetics->plt;
      symbol->value = plt_offset(link, symbol);
    }
  }
}
