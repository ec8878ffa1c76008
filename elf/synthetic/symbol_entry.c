// What a symbol table says of a symbol: its binding, type, section and value.

#include "passes/passes.h"
#include "synthetic/synthetics.h"

void place_symbol_entry(const ElfLink *link, SymbolEntry *entry, const InputSection *section,
                        uint64_t offset) {
  if (!section->output)
    return;
  uint64_t base = 0;
  if (is_relocatable(link->options))
    base = section->output->address;
  else if (entry->symbol.type == STT_TLS)
    base = link->layout->tls_address;
  entry->symbol.value = elf_offset_address(section, offset) - base;
  entry->section_index = section->output->index;
  // An output section that was dropped as empty has no index, but its symbols keep their addresses.
  entry->symbol.section = !entry->section_index                  ? SHN_ABS
                          : entry->section_index < SHN_LORESERVE ? (uint16_t)entry->section_index
                                                                 : SHN_XINDEX;
}

static uint8_t binding_of(const ElfLink *link, const Symbol *symbol, const ElfSymbol *record) {
  if (!is_defined_here(symbol)) {
    const bool is_weak = symbol->section && !(symbol->needs & NEEDS_PLT)
                             ? record->binding == STB_WEAK
                             : !symbol->is_referenced_strongly && !symbol->is_required;
    return is_weak ? STB_WEAK : STB_GLOBAL;
  }
  if (symbol->is_file_local)
    return STB_LOCAL;
  if (!is_relocatable(link->options) &&
      (symbol->visibility == VISIBILITY_HIDDEN || symbol->visibility == VISIBILITY_INTERNAL ||
       (link->is_dynamic && symbol->version == VER_NDX_LOCAL)))
    return STB_LOCAL;
  if (symbol->state != SYMBOL_WEAK)
    return STB_GLOBAL;
  return record && record->binding == STB_GNU_UNIQUE ? STB_GNU_UNIQUE : STB_WEAK;
}

// Bitcode says whether it refers to code or data, but the object lowered from it does not.
static uint8_t type_of(const Symbol *symbol) {
  const bool is_guess = symbol->state == SYMBOL_UNDEFINED && symbol->file &&
                        symbol->file->kind == FILE_BITCODE && symbol->type != STT_TLS;
  return is_guess ? STT_NOTYPE : symbol->type;
}

SymbolEntry global_symbol_outline(const ElfLink *link, const Symbol *symbol) {
  return (SymbolEntry){
      .symbol = {.type = type_of(symbol) & 15,
                 .binding = binding_of(link, symbol, defining_record(symbol)) & 15}};
}

SymbolEntry global_symbol_entry(const ElfLink *link, const Symbol *symbol, bool is_dynamic) {
  const ElfSymbol *record = defining_record(symbol);
  SymbolEntry entry = {.symbol = {.type = type_of(symbol) & 15,
                                  .binding = binding_of(link, symbol, record) & 15,
                                  .other = (symbol->is_file_local ? 0 : symbol->visibility) |
                                           (symbol->is_variant_pcs ? STO_AARCH64_VARIANT_PCS : 0)}};
  const bool is_in_plt = symbol->needs & NEEDS_PLT && symbol->needs & NEEDS_FIXED_ADDRESS;
  if (!is_defined_here(symbol) && (is_in_plt || !symbol->section)) {
    entry.symbol.value = elf_symbol_address(symbol);
    return entry;
  }
  entry.symbol.size =
      record && symbol->state != SYMBOL_COMMON ? record->size : elf_symbol_size(symbol);
  if (is_in_plt && !is_dynamic) {
    place_symbol_entry(link, &entry, symbol->slots->resolver_section,
                       symbol->slots->resolver_value);
  } else if (symbol->section) {
    if (is_in_plt) {
      entry.symbol.type = STT_FUNC;
      entry.symbol.size = 0;
    }
    place_symbol_entry(link, &entry, symbol->section, symbol->value);
  } else if (symbol->state == SYMBOL_COMMON) {
    entry.symbol.section = SHN_COMMON;
    entry.symbol.value = UINT64_C(1) << symbol->common_alignment_log2;
  } else {
    entry.symbol.section = SHN_ABS;
    entry.symbol.value = symbol->value;
  }
  return entry;
}
