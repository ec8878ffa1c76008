// .dynsym and .dynstr: the symbols that the output imports and exports.

#include "synthetic/dynamic_symbols.h"
#include "passes/passes.h"
#include "synthetic/gnu_table_sizes.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/parallel.h"

enum { SYMBOLS_PER_BUCKET = 4, PREFETCH_DISTANCE = 12 };

typedef struct {
  Symbol *symbol;
  SymbolSlots *slots;
  uint32_t hash, sysv_hash, name_length;
} Export;
typedef VECTOR(Export) ExportList;

// The length of the name without its version.
static size_t dynamic_name_length(const Symbol *symbol) {
  return symbol->has_version ? strcspn(symbol->name, "@") : symbol->name_length;
}

uint32_t dynamic_string(const ElfLink *link, const char *text) {
  DynamicSymbols *table = link->synthetics->dynamic_table;
  const uint32_t *known = map_find_string(&table->string_offsets, text);
  if (known)
    return *known;
  uint32_t *offset = *map_string_slot(&table->string_offsets, text) = NEW(uint32_t);
  *offset = (uint32_t)table->strings.count;
  vector_append(&table->strings, (const uint8_t *)text, strlen(text) + 1);
  return *offset;
}

static void add_export(const ElfLink *link, ExportList *list, Symbol *symbol) {
  const size_t length = dynamic_name_length(symbol);
  vector_push(list, (Export){symbol, slots_of(symbol), gnu_hash(symbol->name, length),
                             link->options->dynamic.sysv_hash ? sysv_hash(symbol->name, length) : 0,
                             (uint32_t)length});
}

typedef struct {
  const ElfLink *link;
  ExportList *lists; // one for each object, and one for the linker
} ExportSearch;

static void find_exports(void *context, size_t index) {
  const ExportSearch *search = context;
  const InputFile *file = search->link->objects.items[index]->input;
  ExportList list = {};
  for (uint32_t i = 0; i < file->symbol_count; i++) {
    if (i + PREFETCH_DISTANCE < file->symbol_count && is_winner(file, i + PREFETCH_DISTANCE))
      prefetch(file->symbols[i + PREFETCH_DISTANCE].symbol);
    Symbol *symbol = file->symbols[i].symbol;
    if (is_winner(file, i) && symbol->is_exported && symbol->state != SYMBOL_ASSIGNED &&
        !(symbol->section && symbol->section->is_discarded && !symbol->needs))
      add_export(search->link, &list, symbol);
  }
  search->lists[index] = list;
}

static void list_symbol(DynamicSymbols *table, size_t index, Export export) {
  table->symbols.items[index] = export.symbol;
  table->hashes[index] = export.hash;
  table->sysv_hashes[index] = export.sysv_hash;
  table->name_offsets[index] = export.name_length; // until finish_dynamic_strings
  export.slots->dynamic_index = (uint32_t)index + 1;
}

// .gnu.hash needs the symbols of each bucket side by side.
static void order_symbols(DynamicSymbols *table, ExportList imports, const ExportList *lists,
                          size_t list_count) {
  size_t count = imports.count;
  for (size_t i = 0; i < list_count; i++)
    count += lists[i].count;
  vector_reserve(&table->symbols, count);
  table->symbols.count = count;
  table->first_hashed = imports.count;
  table->hashes = NEW_ARRAY(uint32_t, count);
  table->sysv_hashes = NEW_ARRAY(uint32_t, count);
  table->name_offsets = NEW_ARRAY(uint32_t, count + 1);
  const size_t hashed_count = count - imports.count;
  const uint32_t buckets = table->bucket_count =
      table->has_gnu_sizes ? MAX(get_gnu_bucket_count(hashed_count), hashed_count ? 2U : 1U)
                           : (uint32_t)(hashed_count / SYMBOLS_PER_BUCKET) + 1;
  uint32_t *starts = NEW_ARRAY(uint32_t, buckets + 1);
  for (size_t i = 0; i < list_count; i++)
    FOR_EACH (export, &lists[i])
      starts[export->hash % buckets + 1]++;
  for (size_t bucket = 1; bucket < buckets; bucket++)
    starts[bucket] += starts[bucket - 1];
  for (size_t i = 0; i < imports.count; i++)
    list_symbol(table, i, imports.items[i]);
  for (size_t i = 0; i < list_count; i++)
    FOR_EACH (export, &lists[i])
      list_symbol(table, imports.count + starts[export->hash % buckets]++, *export);
}

// The table is in the order of the names' hashes, so each symbol is a cache miss.
static void prefetch_dynamic_names(const DynamicSymbols *table, size_t index) {
  if (index + 2 * (size_t)PREFETCH_DISTANCE >= table->symbols.count)
    return;
  prefetch(table->symbols.items[index + 2 * (size_t)PREFETCH_DISTANCE]);
  const Symbol *symbol = table->symbols.items[index + PREFETCH_DISTANCE];
  prefetch_bytes(symbol->name, MIN(symbol->name_length + 63, 256));
}

static void write_symbols(const void *context, uint64_t from, uint64_t to, uint8_t *buffer) {
  const ElfLink *link = context;
  const DynamicSymbols *table = link->synthetics->dynamic_table;
  Symbol *const *symbols = table->symbols.items;
  // The null entry comes first.
  for (size_t i = MAX(from / sizeof(ElfSymbol), 1) - 1; (i + 1) * sizeof(ElfSymbol) < to; i++) {
    if (i + 2 * (size_t)PREFETCH_DISTANCE < table->symbols.count) {
      prefetch(symbols[i + 2 * (size_t)PREFETCH_DISTANCE]);
      prefetch(symbols[i + PREFETCH_DISTANCE]->section);
      prefetch(defining_record(symbols[i + PREFETCH_DISTANCE]));
    }
    const bool is_local = i < table->local_count;
    SymbolEntry entry = is_local ? (SymbolEntry){.symbol = get_dynamic_section_symbol(link, i)}
                                 : global_symbol_entry(link, symbols[i], true);
    entry.symbol.name = is_local ? 0 : table->name_offsets[i];
    *(ElfSymbol *)(buffer + (int64_t)((i + 1) * sizeof(ElfSymbol) - from)) = entry.symbol;
  }
}

static void write_strings(const void *context, uint64_t from, uint64_t to, uint8_t *buffer) {
  const DynamicSymbols *table = ((const ElfLink *)context)->synthetics->dynamic_table;
  const uint32_t *offsets = table->name_offsets;
  copy_overlap(buffer, from, to, (Bytes){table->strings.items, table->strings.count}, 0);
  size_t i = 0;
  for (size_t left = table->symbols.count; left > 1; left -= left / 2)
    i += offsets[i + left / 2] <= from ? left / 2 : 0;
  for (i = MAX(i, table->local_count); i < table->symbols.count && offsets[i] < to; i++) {
    prefetch_dynamic_names(table, i);
    const Bytes name = {(const uint8_t *)table->symbols.items[i]->name,
                        offsets[i + 1] - offsets[i] - 1};
    copy_overlap(buffer, from, to, name, offsets[i]);
  }
}

void finish_dynamic_strings(const ElfLink *link) {
  const DynamicSymbols *table = link->synthetics->dynamic_table;
  uint64_t size = table->strings.count;
  for (size_t i = 0; i < table->symbols.count; i++) {
    const uint32_t length = table->name_offsets[i];
    table->name_offsets[i] = (uint32_t)size;
    size += i < table->local_count ? 0 : length + 1;
  }
  if (size >> 32)
    report_fatal("the names of the dynamic symbols are over the limit of 4 GiB");
  table->name_offsets[table->symbols.count] = (uint32_t)size;
  link->synthetics->dynamic_strings->size = size;
}

void create_dynamic_symbols(ElfLink *link) {
  Synthetics *synthetics = link->synthetics;
  DynamicSymbols *table = synthetics->dynamic_table = NEW(DynamicSymbols);
  dynamic_string(link, "");
  const size_t object_count = link->objects.count;
  ExportSearch search = {link, NEW_ARRAY(ExportList, object_count + 1)};
  parallel_for(object_count, find_exports, &search);
  ExportList imports = {}, *from_linker = &search.lists[object_count];
  table->has_gnu_sizes = uses_gnu_table_sizes(link);
  table->local_count = count_dynamic_section_symbols(link);
  while (imports.count < table->local_count)
    vector_push(&imports, (Export){.symbol = NEW(Symbol), .slots = NEW(SymbolSlots)});
  FOR_EACH (symbol, &link->resolver->assigned)
    if ((*symbol)->is_exported)
      add_export(link, from_linker, *symbol);
  // Libraries must find the program's copy of a variable, and its PLT entry for a function.
  FOR_EACH (symbol, &synthetics->undefined)
    if ((*symbol)->is_preemptible)
      add_export(link, (*symbol)->section ? from_linker : &imports, *symbol);
  order_symbols(table, imports, search.lists, object_count + 1);

  create_hash_tables(link);
  synthetics->dynamic_symbols =
      add_section(link, (SectionRecipe){.name = ".dynsym",
                                        .type = SHT_DYNSYM,
                                        .flags = SHF_ALLOC,
                                        .alignment = 8,
                                        .size = (table->symbols.count + 1) * sizeof(ElfSymbol),
                                        .write_part = write_symbols});
  synthetics->dynamic_strings = add_section(link, (SectionRecipe){.name = ".dynstr",
                                                                  .type = SHT_STRTAB,
                                                                  .flags = SHF_ALLOC,
                                                                  .write_part = write_strings});
  create_version_tables(link);
}
