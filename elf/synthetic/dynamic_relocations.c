// The loader's relocations: .rela.dyn, and .relr.dyn, its packed form for pointers into the output.
//
// Their sizes depend on addresses, and on which of a script's symbols are absolute, so they are
// worked out again in each pass of the address loop.

#include "passes/passes.h"
#include "passes/prefetch.h"
#include "synthetic/android_relocations.h"
#include "synthetic/memtag.h"
#include "synthetic/relocation_tables.h"
#include "synthetic/signed_pointers.h"
#include "synthetic/synthetics.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/parallel.h"

enum { WORD_SIZE = 8, BITMAP_WORDS = 63 };

typedef struct DynamicRelocations {
  size_t relative_count; // these come first in .rela.dyn
  size_t other_count;
  RelocationTables *tables; // in place of .rela.dyn, under a user's script; else null
  WordList packed;
  bool has_text_relocations;
} DynamicRelocations;

// What a walk over the relocations does with each: count it, and write it if there is a place.
typedef struct {
  const ElfLink *link;
  Relocation *relative, *others;
  size_t relative_count, other_count, packed_count;
  bool lists_packed, lists_runs, has_text_relocations;
  VECTOR(uint64_t) packed;
  RelocationRunList runs;
} Walk;

bool is_packable(const ElfLink *link, const InputSection *section, uint64_t offset) {
  return link->options->dynamic.pack_relr && section_alignment(section) >= WORD_SIZE &&
         offset % WORD_SIZE == 0 && section->kind != SECTION_EH_FRAME;
}

bool is_left_to_loader(const ElfLink *link, const InputSection *section,
                       const Relocation *relocation, Referent referent) {
  if (referent.symbol && referent.symbol->is_preemptible)
    return takes_symbolic_pointers(link, section);
  if (referent.symbol && referent.symbol->is_tagged)
    return true;
  return !applies_relative_relocations(link) && referent.section &&
         is_position_independent(link->options) && !is_packable(link, section, relocation->offset);
}

static void extend_run(RelocationRunList *runs, const InputSection *section, bool is_relative) {
  if (!runs->count || runs->items[runs->count - 1].section != section)
    vector_push(runs, (RelocationRun){.section = section});
  RelocationRun *run = &runs->items[runs->count - 1];
  ++*(is_relative ? &run->relative_count : &run->other_count);
}

static void visit(Walk *walk, const InputSection *section, uint64_t offset, GotWord word) {
  const bool is_relative = word.dynamic_type == DYNAMIC_RELATIVE;
  walk->has_text_relocations |=
      !((section->output ? section->output->flags : section->flags) & SHF_WRITE);
  if (is_relative && !word.dynamic_symbol && is_packable(walk->link, section, offset)) {
    walk->packed_count++;
    if (walk->lists_packed)
      vector_push(&walk->packed, elf_offset_address(section, offset));
    return;
  }
  if (walk->lists_runs)
    extend_run(&walk->runs, section, is_relative);
  const size_t index = is_relative ? walk->relative_count++ : walk->other_count++;
  if (walk->relative)
    (is_relative ? walk->relative : walk->others)[index] = (Relocation){
        elf_offset_address(section, offset), word.dynamic_type,
        word.dynamic_symbol && !is_relative ? word.dynamic_symbol->slots->dynamic_index : 0,
        (int64_t)word.value};
}

static Referent referent_at(PointerSite site) {
  return placed_referent(site.section->file, site.relocation->symbol);
}

// The script may leave out a section after the scan has seen it, or its contents with NOLOAD.
static bool is_site_linked(const Walk *walk, PointerSite site) {
  const OutputSection *output = site.section->output;
  return (output && output->type != SHT_NOBITS) || !walk->link->synthetics->are_addresses_assigned;
}

static void visit_relative(Walk *walk, PointerSite site) {
  if (!is_site_linked(walk, site))
    return;
  const uint64_t value =
      walk->relative ? referent_address(referent_at(site), site.relocation->addend) : 0;
  const Symbol *target =
      walk->link->synthetics->tagged_globals ? referent_at(site).symbol : nullptr;
  visit(walk, site.section, site.relocation->offset,
        (GotWord){value, DYNAMIC_RELATIVE, target && target->is_tagged ? target : nullptr});
}

static void visit_signed(Walk *walk, PointerSite site) {
  const GotWord word =
      get_signed_word(walk->link, referent_at(site), site.relocation->addend, R_AARCH64_AUTH_ABS64);
  if (word.dynamic_type && is_site_linked(walk, site) && !is_in_signed_relr(walk->link, site))
    visit(walk, site.section, site.relocation->offset, word);
}

static void prefetch_sites(const PointerSite *sites, size_t count) {
  for (size_t i = 0; i < count; i++) {
    prefetch(sites[i].relocation);
    prefetch_section(sites[i].section);
  }
  for (size_t i = 0; i < count; i++) {
    const ObjectFile *file = sites[i].section->file;
    const uint32_t index = sites[i].relocation->symbol;
    if (index >= file->first_global)
      prefetch(file->input->symbols[index - file->first_global].symbol);
  }
  for (size_t i = 0; i < count; i++)
    prefetch(referent_at(sites[i]).section);
}

static void visit_file(Walk *walk, const FileScan *scan) {
  enum { PREFETCH_BATCH = 128 };
  for (size_t i = 0; i < scan->relative.count; i++) {
    if (walk->relative && i % PREFETCH_BATCH == 0)
      prefetch_sites(scan->relative.items + i, MIN(PREFETCH_BATCH, scan->relative.count - i));
    visit_relative(walk, scan->relative.items[i]);
  }
  FOR_EACH (site, &scan->assigned)
    if (site->relocation->type == RELOCATION_POINTER &&
        moves_with_output(walk->link, referent_at(*site).symbol))
      visit_relative(walk, *site);
  FOR_EACH (site, &scan->signed_pointers)
    visit_signed(walk, *site);
  FOR_EACH (site, &scan->symbolic)
    if (is_site_linked(walk, *site))
      visit(walk, site->section, site->relocation->offset,
            (GotWord){(uint64_t)site->relocation->addend, RELOCATION_POINTER,
                      referent_at(*site).symbol});
}

enum { FILES_PER_TASK = 32 };

static void count_some_files(void *context, size_t task) {
  Walk walk = ((Walk *)context)[task];
  const ObjectFileList files = walk.link->objects;
  for (size_t i = task * FILES_PER_TASK; i < MIN((task + 1) * FILES_PER_TASK, files.count); i++)
    visit_file(&walk, files.items[i]->scan);
  ((Walk *)context)[task] = walk;
}

static void count_files(Walk *total) {
  VECTOR(Walk) parts = {};
  for (size_t i = 0; i < total->link->objects.count; i += FILES_PER_TASK)
    vector_push(&parts, *total);
  parallel_for(parts.count, count_some_files, parts.items);
  FOR_EACH (part, &parts) {
    total->relative_count += part->relative_count;
    total->other_count += part->other_count;
    total->packed_count += part->packed_count;
    total->has_text_relocations |= part->has_text_relocations;
    vector_append(&total->packed, part->packed.items, part->packed.count);
    vector_free(&part->packed);
    vector_append(&total->runs, part->runs.items, part->runs.count);
    vector_free(&part->runs);
  }
  vector_free(&parts);
}

static void visit_all(Walk *walk) {
  const ElfLink *link = walk->link;
  const Synthetics *synthetics = link->synthetics;
  if (walk->relative)
    FOR_EACH (file, &link->objects)
      visit_file(walk, (*file)->scan);
  else
    count_files(walk);
  uint64_t offset = 0;
  FOR_EACH (entry, &synthetics->got_entries) {
    GotWord words[2];
    const size_t count = got_entry_words(link, *entry, words);
    for (size_t i = 0; i < count; i++, offset += WORD_SIZE)
      if (words[i].dynamic_type)
        visit(walk, synthetics->got, offset, words[i]);
  }
  FOR_EACH (symbol, &synthetics->copies)
    visit(walk, (*symbol)->section, 0, (GotWord){0, DYNAMIC_COPY, *symbol});
}

// The loader remembers its last look-up, so uses of one symbol go together.
static void group_by_symbol(Relocation *relocations, size_t count) {
  uint64_t *keys = heap_resize(nullptr, count, sizeof *keys);
  Relocation *unsorted = heap_resize(nullptr, count, sizeof *unsorted);
  for (size_t i = 0; i < count; i++) {
    unsorted[i] = relocations[i];
    keys[i] = (uint64_t)relocations[i].symbol << 32 | i;
  }
  sort_numbers(keys, count);
  for (size_t i = 0; i < count; i++)
    relocations[i] = unsorted[(uint32_t)keys[i]];
  free(keys);
  free(unsorted);
}

static void write_relocations(const void *link, const InputSection *, uint8_t *buffer) {
  Walk walk = {.link = link, .relative = (Relocation *)buffer};
  walk.others = walk.relative + walk.link->synthetics->dynamic_relocations->relative_count;
  visit_all(&walk);
  group_by_symbol(walk.others, walk.other_count);
}

size_t write_static_relocations(const ElfLink *link, Relocation *relocations) {
  if (link->is_dynamic || !link->synthetics->has_signed_pointers)
    return 0;
  Walk walk = {.link = link, .relative = relocations, .others = relocations};
  visit_all(&walk);
  return walk.other_count;
}

void write_relr(const WordList *packed, const InputSection *section, uint8_t *buffer) {
  // An empty bitmap pads the section to the largest size that it has had.
  for (size_t i = 0; i < section->size / WORD_SIZE; i++)
    write64(buffer + i * WORD_SIZE, i < packed->count ? packed->items[i] : 1);
}

static ByteBuffer encode_for_android(const ElfLink *link) {
  const DynamicRelocations *state = link->synthetics->dynamic_relocations;
  const size_t count = state->relative_count + state->other_count;
  Relocation *relocations = heap_resize(nullptr, count + 1, sizeof *relocations);
  write_relocations(link, nullptr, (uint8_t *)relocations);
  const ByteBuffer bytes = encode_android_relocations(relocations, state->relative_count, count);
  free(relocations);
  return bytes;
}

// Zeros pad the section to the largest size that it has had.
static void write_for_android(const void *link, const InputSection *section, uint8_t *buffer) {
  ByteBuffer bytes = encode_for_android(link);
  if (bytes.count > section->size)
    report_fatal("--pack-dyn-relocs=android: an address changed after .rela.dyn was sized");
  memcpy(buffer, bytes.items, bytes.count);
  vector_free(&bytes);
}

static void write_packed(const void *context, const InputSection *section, uint8_t *buffer) {
  write_relr(&((const ElfLink *)context)->synthetics->dynamic_relocations->packed, section, buffer);
}

// An even word is an address. An odd one is a bitmap of the 63 words after the last one covered.
void encode_relr(WordList *packed, uint64_t *addresses, size_t count) {
  sort_numbers(addresses, count);
  packed->count = 0;
  for (size_t i = 0; i < count;) {
    vector_push(packed, addresses[i]);
    for (uint64_t base = addresses[i++] + WORD_SIZE;; base += (uint64_t)BITMAP_WORDS * WORD_SIZE) {
      uint64_t bitmap = 0;
      for (; i < count && (addresses[i] - base) / WORD_SIZE < BITMAP_WORDS &&
             (addresses[i] - base) % WORD_SIZE == 0;
           i++)
        bitmap |= UINT64_C(1) << (addresses[i] - base) / WORD_SIZE;
      if (!bitmap)
        break;
      vector_push(packed, bitmap << 1 | 1);
    }
  }
}

static bool resize(InputSection *section, uint64_t size) {
  if (!section || section->size == size)
    return false;
  section->size = size;
  return true;
}

bool size_dynamic_relocations(const ElfLink *link) {
  const Synthetics *synthetics = link->synthetics;
  DynamicRelocations *state = synthetics->dynamic_relocations;
  if (!state)
    return false;
  Walk walk = {.link = link, .lists_packed = true, .lists_runs = state->tables != nullptr};
  visit_all(&walk);
  state->relative_count = walk.relative_count;
  state->other_count = walk.other_count;
  state->has_text_relocations = walk.has_text_relocations;
  encode_relr(&state->packed, walk.packed.items, walk.packed.count);
  vector_free(&walk.packed);
  InputSection *packed = synthetics->packed_relocations;
  const bool has_grown =
      packed && resize(packed, MAX(packed->size, state->packed.count * WORD_SIZE));
  if (link->options->dynamic.pack_android && synthetics->relocations) {
    ByteBuffer bytes = encode_for_android(link);
    const uint64_t size = MAX(synthetics->relocations->size, bytes.count);
    vector_free(&bytes);
    return resize(synthetics->relocations, size) || has_grown;
  }
  if (state->tables) {
    const bool has_changed = size_relocation_tables(state->tables, walk.runs);
    vector_free(&walk.runs);
    return has_changed || has_grown;
  }
  return resize(synthetics->relocations,
                (walk.relative_count + walk.other_count) * sizeof(Relocation)) ||
         has_grown;
}

bool has_unpacked_relocations(const ElfLink *link) {
  Walk walk = {.link = link};
  visit_all(&walk);
  return walk.relative_count + walk.other_count > 0;
}

void create_dynamic_relocations(const ElfLink *link) {
  Synthetics *synthetics = link->synthetics;
  synthetics->dynamic_relocations = NEW(DynamicRelocations);
  const bool is_android = link->options->dynamic.pack_android;
  Walk walk = {.link = link, .lists_runs = !is_android && needs_relocation_tables(link)};
  visit_all(&walk);
  const size_t count = walk.relative_count + walk.other_count;
  if (walk.runs.count)
    synthetics->dynamic_relocations->tables = create_relocation_tables(link, walk.runs);
  else if (count && is_android)
    synthetics->relocations = add_section(link, (SectionRecipe){.name = ".rela.dyn",
                                                                .type = SECTION_TYPE_ANDROID_RELA,
                                                                .flags = SHF_ALLOC,
                                                                .alignment = WORD_SIZE,
                                                                .size = 1,
                                                                .write = write_for_android});
  else if (count)
    synthetics->relocations = add_section(link, (SectionRecipe){.name = ".rela.dyn",
                                                                .type = SHT_RELA,
                                                                .flags = SHF_ALLOC,
                                                                .alignment = WORD_SIZE,
                                                                .size = count * sizeof(Relocation),
                                                                .write = write_relocations});
  vector_free(&walk.runs);
  const uint32_t packed_type =
      link->options->dynamic.android_relr_tags ? SECTION_TYPE_ANDROID_RELR : SHT_RELR;
  if (walk.packed_count)
    synthetics->packed_relocations = add_section(link, (SectionRecipe){.name = ".relr.dyn",
                                                                       .type = packed_type,
                                                                       .flags = SHF_ALLOC,
                                                                       .alignment = WORD_SIZE,
                                                                       .write = write_packed});
}

void check_assigned_pointers(const ElfLink *link) {
  FOR_EACH (file, &link->objects) {
    FOR_EACH (site, &(*file)->scan->assigned) {
      const bool is_pointer = site->relocation->type == RELOCATION_POINTER;
      if (site->section->output && moves_with_output(link, referent_at(*site).symbol) &&
          !(is_pointer && takes_dynamic_relocations(link, site->section)))
        add_problem(link, (Problem){.kind = is_pointer ? PROBLEM_READ_ONLY : PROBLEM_NEEDS_PIC,
                                    .section = site->section,
                                    .relocation = site->relocation});
    }
  }
}

void finish_dynamic_relocations(const ElfLink *link) {
  const DynamicRelocations *state = link->synthetics->dynamic_relocations;
  if (!state || !state->tables)
    return;
  Walk walk = {.link = link, .lists_runs = true};
  walk.relative = NEW_ARRAY(Relocation, state->relative_count + state->other_count + 1);
  walk.others = walk.relative + state->relative_count;
  visit_all(&walk);
  fill_relocation_tables(state->tables, walk.runs, walk.relative, walk.others);
  vector_free(&walk.runs);
  link->synthetics->relocations = get_relocation_range(state->tables).first;
}

RelocationRange get_dynamic_relocation_range(const ElfLink *link) {
  const DynamicRelocations *state = link->synthetics->dynamic_relocations;
  InputSection *section = link->synthetics->relocations;
  if (state->tables)
    return get_relocation_range(state->tables);
  return is_placed(section) ? (RelocationRange){section, section->size, state->relative_count}
                            : (RelocationRange){};
}

bool has_text_relocations(const ElfLink *link) {
  return link->synthetics->dynamic_relocations->has_text_relocations;
}
