// The symbols that the linker defines if something refers to them and nothing else does.

#include "passes/passes.h"
#include "synthetic/synthetics.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/map.h"

// __start_NAME and __stop_NAME enclose the sections called NAME.
typedef struct {
  Symbol *start, *stop;
  InputSectionList sections;
  bool has_output_section; // of that name
} Bounds;

// The C library walks these at start-up and exit. The built-in scripts provide their bounds, but
// scripts written for lld leave that to the linker.
static const struct {
  const char *start, *end;
  uint32_t type;
} arrays[] = {
    {"__preinit_array_start", "__preinit_array_end", SHT_PREINIT_ARRAY},
    {"__init_array_start", "__init_array_end", SHT_INIT_ARRAY},
    {"__fini_array_start", "__fini_array_end", SHT_FINI_ARRAY},
};

typedef struct {
  Symbol *start, *end;
} SymbolPair;

typedef struct LinkerSymbols {
  VECTOR(Bounds *) bounds;
  SymbolPair arrays[COUNT_OF(arrays)], ifunc_relocations;
  Symbol *file_header, *tls_base, *module_handle, *unwind_index;
} LinkerSymbols;

static Symbol *find_unmet_reference(const ElfLink *link, const char *name) {
  Symbol *symbol = symbol_table_find(link->resolver->table, name);
  return symbol && symbol->is_referenced && !is_defined_here(symbol) ? symbol : nullptr;
}

static Symbol *find_bound(const ElfLink *link, const char *prefix, const char *name) {
  char *full_name = format_string("%s%s", prefix, name);
  Symbol *symbol = symbol_table_find(link->resolver->table, full_name);
  free(full_name);
  // A library without such a section may walk the program's.
  return symbol &&
                 (symbol->is_referenced ? !is_defined_here(symbol)
                                        : symbol->is_in_shared && symbol->state == SYMBOL_UNDEFINED)
             ? symbol
             : nullptr;
}

static Symbol *define(const ElfLink *link, Symbol *symbol, uint8_t visibility) {
  if (!symbol)
    return nullptr;
  resolver_assign(link->resolver, symbol);
  if (symbol->visibility == VISIBILITY_DEFAULT ||
      (visibility != VISIBILITY_DEFAULT && visibility < symbol->visibility))
    symbol->visibility = visibility & 3;
  decide_export(link, symbol);
  return symbol;
}

static Symbol *define_hidden(const ElfLink *link, const char *name, uint8_t type) {
  Symbol *symbol = define(link, find_unmet_reference(link, name), VISIBILITY_HIDDEN);
  if (symbol)
    symbol->type = type & 15;
  return symbol;
}

// A script that defines one of the two has its own idea of where the array is.
static SymbolPair define_pair(const ElfLink *link, const char *start, const char *end) {
  if (!find_unmet_reference(link, start) || !find_unmet_reference(link, end))
    return (SymbolPair){};
  return (SymbolPair){define_hidden(link, start, TYPE_NONE), define_hidden(link, end, TYPE_NONE)};
}

// GNU ld and lld define these symbols only if an output section has the name. Otherwise a weak
// reference stays 0 as it does with them, and a strong one, which they reject, is satisfied.
static bool needs_definition(const Bounds *bounds) {
  return bounds->has_output_section || (bounds->start && bounds->start->is_referenced_strongly) ||
         (bounds->stop && bounds->stop->is_referenced_strongly);
}

static void define_bounds(const ElfLink *link) {
  const uint8_t visibility = link->options->dynamic.start_stop_visibility;
  Map by_name = {};
  VECTOR(Bounds *) candidates = {};
  FOR_EACH (file, &link->objects) {
    FOR_EACH (item, &(*file)->named_sections) {
      InputSection *section = *item;
      if (!section->is_live)
        continue;
      Bounds **slot = (Bounds **)map_string_slot(&by_name, section->name);
      if (!*slot) {
        *slot = NEW(Bounds);
        (*slot)->start = find_bound(link, "__start_", section->name);
        (*slot)->stop = find_bound(link, "__stop_", section->name);
        vector_push(&candidates, *slot);
      }
      if ((*slot)->start || (*slot)->stop) {
        vector_push(&(*slot)->sections, section);
        (*slot)->has_output_section |= layout_keeps_section_name(link->layout, section);
      }
    }
  }
  FOR_EACH (bounds, &candidates) {
    if (!needs_definition(*bounds))
      continue;
    define(link, (*bounds)->start, visibility);
    define(link, (*bounds)->stop, visibility);
    vector_push(&link->linker_symbols->bounds, *bounds);
  }
  vector_free(&candidates);
}

void elf_define_linker_symbols(ElfLink *link) {
  LinkerSymbols *symbols = link->linker_symbols = NEW(LinkerSymbols);
  link->synthetics = NEW(Synthetics);
  if (is_relocatable(link->options))
    return;
  define_bounds(link);
  symbols->file_header = define_hidden(link, "__ehdr_start", TYPE_NONE);
  symbols->module_handle = define_hidden(link, "__dso_handle", TYPE_NONE);
  if (link->options->eh_frame_header)
    symbols->unwind_index = define_hidden(link, "__GNU_EH_FRAME_HDR", TYPE_NONE);
  for (size_t i = 0; i < COUNT_OF(arrays); i++)
    symbols->arrays[i] = define_pair(link, arrays[i].start, arrays[i].end);
  if (!link->is_dynamic)
    symbols->ifunc_relocations = define_pair(link, "__rela_iplt_start", "__rela_iplt_end");
  symbols->tls_base = define_hidden(link, "_TLS_MODULE_BASE_", TYPE_TLS);
  link->synthetics->got_symbol = define_hidden(link, "_GLOBAL_OFFSET_TABLE_", TYPE_OBJECT);
  if (link->is_dynamic)
    link->synthetics->dynamic_symbol = define_hidden(link, "_DYNAMIC", TYPE_OBJECT);
}

static void place_at(Symbol *symbol, OutputSection *output, uint64_t address) {
  if (!symbol || !output)
    return;
  symbol->section = &output->start;
  symbol->value = address - output->address;
}

static void place_bounds(const Bounds *bounds) {
  const InputSection *first = nullptr, *last = nullptr;
  FOR_EACH (item, &bounds->sections) {
    const InputSection *section = *item;
    if (!section->output)
      continue;
    // An output section of that name counts whole, with whatever else the script put in it.
    OutputSection *output = section->output;
    if (strings_equal(output->name, section->name)) {
      place_at(bounds->start, output, output->address);
      place_at(bounds->stop, output, output->address + output->size);
      return;
    }
    if (!first || section_address(section) < section_address(first))
      first = section;
    if (!last || section_address(section) + section->size > section_address(last) + last->size)
      last = section;
  }
  if (!first)
    return;
  place_at(bounds->start, first->output, section_address(first));
  place_at(bounds->stop, last->output, section_address(last) + last->size);
}

static OutputSection *first_section_with(const Layout *layout, uint64_t flag) {
  FOR_EACH (output, &layout->sections)
    if ((*output)->flags & flag)
      return *output;
  return nullptr;
}

// Encloses nothing if there is no `section`.
static void place_pair(const Layout *layout, SymbolPair pair, const InputSection *section,
                       uint64_t size) {
  OutputSection *output =
      is_placed(section) ? section->output : first_section_with(layout, SHF_ALLOC);
  if (!output)
    return;
  const uint64_t start = is_placed(section) ? section_address(section) : output->address;
  place_at(pair.start, output, start);
  place_at(pair.end, output, start + (is_placed(section) ? size : 0));
}

static void place_arrays(const ElfLink *link) {
  const LinkerSymbols *symbols = link->linker_symbols;
  for (size_t i = 0; i < COUNT_OF(arrays); i++) {
    const OutputSection *output = section_of_type(link->layout, arrays[i].type);
    place_pair(link->layout, symbols->arrays[i], output ? &output->start : nullptr,
               output ? output->size : 0);
  }
  const InputSection *table = link->synthetics->plt_relocations;
  place_pair(link->layout, symbols->ifunc_relocations, table, table ? table->size : 0);
}

void place_linker_symbols(const ElfLink *link) {
  const LinkerSymbols *symbols = link->linker_symbols;
  const Layout *layout = link->layout;
  FOR_EACH (bounds, &symbols->bounds)
    place_bounds(*bounds);
  place_arrays(link);
  // Any address of its own tells a module from the others.
  place_pair(layout, (SymbolPair){.start = symbols->module_handle}, nullptr, 0);
  if (is_placed(link->synthetics->eh_frame_header))
    place_pair(layout, (SymbolPair){.start = symbols->unwind_index},
               link->synthetics->eh_frame_header, 0);
  if (layout->has_loaded_header)
    place_at(symbols->file_header, first_section_with(layout, SHF_ALLOC), layout->header_address);
  place_at(symbols->tls_base, first_section_with(layout, SHF_TLS), layout->tls_address);
}
