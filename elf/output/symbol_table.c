// .symtab and .strtab.
//
// ELF wants all local symbols before all global ones. Each run of files gets a share of both parts
// and of the names; one walk measures the shares, and the same walk later fills them.

#include "output/output.h"
#include "passes/merge.h"
#include "passes/passes.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/files.h"
#include "tenon/support/map.h"
#include "tenon/support/parallel.h"

enum { SYMBOLS_PER_TASK = 4096, PREFETCH_BATCH = 128, LOCALS = 0, GLOBALS = 1 };

// The mapping symbols, which mark code and data and are most of the locals, share their names.
static const char first_names[] = "\0$x\0$d";

typedef struct {
  // The files' symbols from (first_file, first_symbol) up to the next share's. The first share has
  // the null entry and any section symbols; the last has the linker's own symbols.
  size_t first_file;
  uint32_t first_symbol;
  uint64_t counts[2], name_size;
  uint64_t first_indices[2], first_name;
  bool has_gnu_symbols;
} Share;

typedef struct SymbolPlan {
  VECTOR(Share) shares;
  Map retained; // --retain-symbols-file
} SymbolPlan;

typedef struct {
  const Writer *writer;
  const ElfLink *link;
  const Share *share; // null while measuring
  uint64_t counts[2], name_size;
  bool has_gnu_symbols;
  ElfSymbol *entries[2];
  uint32_t *extended[2];
  char *names;
} Walk;

// Returns the entry's index, once that is known.
static uint32_t add_entry(Walk *walk, SymbolEntry entry, const char *name, size_t length) {
  const int part = entry.symbol.binding == STB_LOCAL ? LOCALS : GLOBALS;
  const uint64_t index = walk->counts[part]++, name_offset = walk->name_size;
  const bool is_mapping = length == 2 && name[0] == '$' && (name[1] == 'x' || name[1] == 'd');
  const bool has_own_name = length && !is_mapping;
  walk->name_size += has_own_name ? length + 1 : 0;
  if (!walk->share) {
    walk->has_gnu_symbols |=
        entry.symbol.type == STT_GNU_IFUNC || entry.symbol.binding == STB_GNU_UNIQUE;
    return 0;
  }
  if (has_own_name) {
    memcpy(walk->names + name_offset, name, length);
    walk->names[name_offset + length] = '\0';
    entry.symbol.name = (uint32_t)(walk->share->first_name + name_offset);
  } else if (is_mapping) {
    entry.symbol.name = name[1] == 'x' ? 1 : 4;
  }
  walk->entries[part][index] = entry.symbol;
  if (walk->extended[part])
    walk->extended[part][index] = entry.symbol.section == SHN_XINDEX ? entry.section_index : 0;
  return (uint32_t)(walk->share->first_indices[part] + index);
}

static bool is_in_output(const InputSection *section, uint64_t offset) {
  return section->output && (section->kind != SECTION_MERGEABLE || is_piece_live(section, offset));
}

// An output section that was left out as empty has a neighbour's index.
static bool is_dropped(const ElfLink *link, const OutputSection *output) {
  return !output->index || link->layout->sections.items[output->index - 1] != output;
}

static bool is_retained(const Walk *walk, const char *name) {
  const Options *options = walk->link->options;
  return options->retain_symbols_file
             ? map_find_string(&walk->writer->symbol_plan->retained, name) != nullptr
             : options->strip != STRIP_ALL;
}

static bool is_local_wanted(const Walk *walk, const char *name, const InputSection *section) {
  const Options *options = walk->link->options;
  if (!*name || options->discard == DISCARD_ALL || !is_retained(walk, name))
    return false;
  if (name[0] != '.' || name[1] != 'L' || options->discard == DISCARD_NONE)
    return true;
  return options->discard == DISCARD_DEFAULT && !(section && section->flags & SHF_MERGE);
}

static void add_local(Walk *walk, const ObjectFile *file, uint32_t index) {
  const ElfSymbol *record = &file->symbols[index];
  if (record->type == STT_SECTION)
    return;
  const Referent referent = referent_of(file, index);
  if (referent.section ? !is_in_output(referent.section, record->value)
                       : record->section != SHN_ABS)
    return;
  const char *name = elf_symbol_name(file, index);
  const bool is_relocated = file->output_indices && file->output_indices[index];
  if (!is_relocated && (!is_local_wanted(walk, name, referent.section) ||
                        (referent.section && is_dropped(walk->link, referent.section->output))))
    return;
  SymbolEntry entry = {.symbol = *record};
  entry.symbol.name = 0;
  if (referent.section && walk->share)
    place_symbol_entry(walk->link, &entry, referent.section, record->value);
  const uint32_t output_index = add_entry(walk, entry, name, strlen(name));
  if (is_relocated && walk->share)
    file->output_indices[index] = output_index;
}

static void add_global(Walk *walk, Symbol *symbol, bool has_default_version) {
  const ElfLink *link = walk->link;
  if (symbol->section && !is_in_output(symbol->section, symbol->value) &&
      symbol->state != SYMBOL_ASSIGNED)
    return;
  const bool may_be_relocated = emits_relocations(link->options);
  const bool is_relocated = symbol->slots && symbol->slots->table_index;
  if (symbol->is_file_local
          ? !is_relocated &&
                (symbol->is_temporary || !is_local_wanted(walk, symbol->name, symbol->section))
          : !may_be_relocated && !is_retained(walk, symbol->name))
    return;
  const char *name = symbol->name;
  size_t length = symbol->name_length;
  if (has_default_version) {
    name = symbol->file->object->symbol_names + defining_record(symbol)->name;
    length = strlen(name);
  }
  const SymbolEntry entry =
      walk->share ? global_symbol_entry(link, symbol, false) : global_symbol_outline(link, symbol);
  const uint32_t index = add_entry(walk, entry, name, length);
  if (may_be_relocated && walk->share)
    slots_of(symbol)->table_index = index;
}

static void add_locals(Walk *walk, const ObjectFile *file, uint32_t first, uint32_t end) {
  for (uint32_t i = first; i < end; i++) {
    prefetch(file->symbol_names + file->symbols[i].name);
    prefetch(file->sections[symbol_section_index(file, i)]);
  }
  for (uint32_t i = first; i < end; i++)
    add_local(walk, file, i);
}

static void add_globals(Walk *walk, const ObjectFile *file, uint32_t first, uint32_t end) {
  const FileSymbol *winners[PREFETCH_BATCH];
  size_t count = 0;
  for (uint32_t i = first; i < end; i++) {
    winners[count] = &file->input->symbols[i - file->first_global];
    count += winners[count]->verdict == VERDICT_WON;
  }
  for (size_t i = 0; i < count; i++)
    prefetch(winners[i]->symbol);
  for (size_t i = 0; i < count; i++) {
    const Symbol *symbol = winners[i]->symbol;
    prefetch(symbol->section);
    prefetch(&file->symbols[file->first_global + (winners[i] - file->input->symbols)]);
    if (walk->share)
      prefetch_bytes(symbol->name, MIN(symbol->name_length + 63, 256));
  }
  for (size_t i = 0; i < count; i++)
    if (winners[i]->symbol->state != SYMBOL_ASSIGNED)
      add_global(walk, winners[i]->symbol, winners[i]->has_default_version);
}

static void add_file_symbols(Walk *walk, const ObjectFile *file, uint32_t first, uint32_t end) {
  const uint32_t locals_end = MIN(end, file->first_global);
  for (uint32_t i = MAX(first, 1); i < locals_end; i += PREFETCH_BATCH)
    add_locals(walk, file, i, MIN(i + PREFETCH_BATCH, locals_end));
  for (uint32_t i = MAX(first, file->first_global); i < end; i += PREFETCH_BATCH)
    add_globals(walk, file, i, MIN(i + PREFETCH_BATCH, end));
}

static void add_leading_symbols(Walk *walk) {
  add_entry(walk, (SymbolEntry){}, "", 0);
  if (!emits_relocations(walk->link->options))
    return;
  FOR_EACH (output, &walk->link->layout->sections) {
    if (!has_section_symbol(*output))
      continue;
    SymbolEntry entry = {.symbol.type = STT_SECTION};
    place_symbol_entry(walk->link, &entry, &(*output)->start, 0);
    walk->writer->section_symbols[(*output)->index] = add_entry(walk, entry, "", 0);
  }
}

static void add_linker_symbols(Walk *walk) {
  const ElfLink *link = walk->link;
  FOR_EACH (local, &link->synthetics->locals) {
    SymbolEntry entry = {.symbol = {.type = local->type & 15, .size = local->size}};
    place_symbol_entry(link, &entry, local->section, local->offset);
    if (is_local_wanted(walk, local->name, local->section))
      add_entry(walk, entry, local->name, strlen(local->name));
  }
  FOR_EACH (symbol, &link->resolver->assigned)
    add_global(walk, *symbol, false);
  FOR_EACH (symbol, &link->synthetics->undefined)
    add_global(walk, *symbol, false);
}

static void walk_share(Walk *walk, size_t index) {
  const SymbolPlan *plan = walk->writer->symbol_plan;
  const Share *share = &plan->shares.items[index], *next = share + 1;
  if (index == 0)
    add_leading_symbols(walk);
  if (index + 1 == plan->shares.count) {
    add_linker_symbols(walk);
    return;
  }
  for (size_t i = share->first_file; i <= next->first_file && i < walk->link->objects.count; i++) {
    const ObjectFile *file = walk->link->objects.items[i];
    add_file_symbols(walk, file, i == share->first_file ? share->first_symbol : 0,
                     i == next->first_file ? next->first_symbol : file->symbol_count);
  }
}

static void measure_share(void *context, size_t index) {
  const Writer *writer = context;
  Walk walk = {.writer = writer, .link = writer->link};
  walk_share(&walk, index);
  Share *share = &writer->symbol_plan->shares.items[index];
  memcpy(share->counts, walk.counts, sizeof walk.counts);
  share->name_size = walk.name_size;
  share->has_gnu_symbols = walk.has_gnu_symbols;
}

static void divide_into_shares(const ElfLink *link, SymbolPlan *plan) {
  vector_push(&plan->shares, (Share){});
  uint32_t room = SYMBOLS_PER_TASK;
  for (size_t i = 0; i < link->objects.count; i++) {
    uint32_t done = 0;
    for (; link->objects.items[i]->symbol_count - done > room; room = SYMBOLS_PER_TASK) {
      done += room;
      vector_push(&plan->shares, (Share){.first_file = i, .first_symbol = done});
    }
    room -= link->objects.items[i]->symbol_count - done;
  }
  vector_push(&plan->shares, (Share){.first_file = link->objects.count});
}

void plan_symbol_table(Writer *writer) {
  const ElfLink *link = writer->link;
  SymbolPlan *plan = writer->symbol_plan = NEW(SymbolPlan);
  if (link->options->retain_symbols_file) {
    const StringList names = read_list_file(link->options->retain_symbols_file, "symbol list");
    FOR_EACH (name, &names)
      *map_string_slot(&plan->retained, *name) = plan;
  }
  divide_into_shares(link, plan);
  parallel_for(plan->shares.count, measure_share, writer);
  uint64_t count = 0, name_size = sizeof first_names;
  for (int part = LOCALS; part <= GLOBALS; part++) {
    FOR_EACH (share, &plan->shares) {
      share->first_indices[part] = count;
      count += share->counts[part];
    }
  }
  FOR_EACH (share, &plan->shares) {
    share->first_name = name_size;
    name_size += share->name_size;
    writer->has_gnu_symbols |= share->has_gnu_symbols;
  }
  if (name_size >> 32)
    report_fatal("the symbols' names are over the limit of 4 GiB; link with -s");
  writer->first_global = (uint32_t)plan->shares.items[0].first_indices[GLOBALS];
  writer->symbols->size = count * sizeof(ElfSymbol);
  writer->symbol_names->size = name_size;
  if (writer->extended_indices)
    writer->extended_indices->size = count * sizeof(uint32_t);
}

size_t symbol_task_count(const Writer *writer) {
  return writer->symbol_plan ? writer->symbol_plan->shares.count : 0;
}

void write_symbols(Writer *writer, size_t task) {
  const Share *share = &writer->symbol_plan->shares.items[task];
  const uint64_t count = share->counts[LOCALS] + share->counts[GLOBALS];
  static thread_local ByteBuffer buffer;
  vector_reserve(&buffer, count * (sizeof(ElfSymbol) + sizeof(uint32_t)) + share->name_size + 1);
  Walk walk = {.writer = writer, .link = writer->link, .share = share};
  walk.entries[LOCALS] = (ElfSymbol *)buffer.items;
  walk.entries[GLOBALS] = walk.entries[LOCALS] + share->counts[LOCALS];
  uint32_t *extended = (uint32_t *)(buffer.items + count * sizeof(ElfSymbol));
  walk.names = (char *)(extended + count);
  if (writer->extended_indices) {
    walk.extended[LOCALS] = extended;
    walk.extended[GLOBALS] = extended + share->counts[LOCALS];
  }
  walk_share(&walk, task);

  for (int part = LOCALS; part <= GLOBALS; part++) {
    const uint64_t first = share->first_indices[part];
    write_bytes(writer, writer->symbols->file_offset + first * sizeof(ElfSymbol),
                walk.entries[part], share->counts[part] * sizeof(ElfSymbol));
    if (writer->extended_indices)
      write_bytes(writer, writer->extended_indices->file_offset + first * sizeof(uint32_t),
                  walk.extended[part], share->counts[part] * sizeof(uint32_t));
  }
  write_bytes(writer, writer->symbol_names->file_offset + share->first_name, walk.names,
              share->name_size);
  if (task == 0)
    write_bytes(writer, writer->symbol_names->file_offset, first_names, sizeof first_names);
}
