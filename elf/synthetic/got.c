// The global offset table: addresses and TLS offsets that code loads rather than builds in.

#include "synthetic/gnu_table_sizes.h"
#include "synthetic/memtag.h"
#include "synthetic/signed_pointers.h"
#include "synthetic/synthetics.h"

enum { WORD_SIZE = 8, PROGRAM_MODULE_NUMBER = 1 };

typedef struct {
  struct DisplacedKey {
    const Symbol *symbol;
    int64_t addend, kind;
  } key;
  uint32_t word;
} DisplacedWord;

static const DisplacedWord *find_displaced(const ElfLink *link, GotEntry entry) {
  const struct DisplacedKey key = {entry.symbol, entry.addend, entry.kind};
  return map_find(&link->synthetics->displaced_words, &key, sizeof key);
}

static bool is_in_map(GotEntry entry) { return entry.addend || is_signed_got_kind(entry.kind); }

bool has_got_entry(const ElfLink *link, GotEntry entry) {
  if (is_in_map(entry))
    return find_displaced(link, entry) != nullptr;
  return entry.symbol && entry.symbol->needs & 1 << entry.kind;
}

static size_t word_count(GotKind kind) {
  return (kind >= GOT_TLS_PAIR && kind <= GOT_TLS_MODULE) || kind == GOT_SIGNED_DESCRIPTOR ? 2 : 1;
}

static WriteFunction write_got;

static void ensure_got(const ElfLink *link) {
  Synthetics *synthetics = link->synthetics;
  if (synthetics->got)
    return;
  synthetics->got = add_section(link, (SectionRecipe){.name = ".got",
                                                      .type = SHT_PROGBITS,
                                                      .flags = SHF_ALLOC | SHF_WRITE,
                                                      .alignment = WORD_SIZE,
                                                      .write = write_got});
  // Loaders that relocate themselves find .dynamic through the first word.
  if (synthetics->got_symbol || uses_gnu_table_sizes(link))
    add_got_entry(link, (GotEntry){.kind = GOT_HEADER});
  if (synthetics->got_symbol)
    synthetics->got_symbol->section = synthetics->got;
}

void add_got_entry(const ElfLink *link, GotEntry entry) {
  Synthetics *synthetics = link->synthetics;
  ensure_got(link);
  const uint32_t word = (uint32_t)(synthetics->got->size / WORD_SIZE);
  if (is_in_map(entry)) {
    DisplacedWord *place = NEW(DisplacedWord);
    *place = (DisplacedWord){{entry.symbol, entry.addend, entry.kind}, word};
    *map_slot(&synthetics->displaced_words, &place->key, sizeof place->key) = place;
  } else if (entry.symbol) {
    slots_of(entry.symbol)->got_words[entry.kind] = word;
  } else if (entry.kind == GOT_TLS_MODULE) {
    synthetics->tls_module_word = word;
  }
  synthetics->has_static_tls |= entry.kind == GOT_THREAD_OFFSET;
  synthetics->has_signed_pointers |= is_signed_got_kind(entry.kind);
  synthetics->got->size += word_count(entry.kind) * WORD_SIZE;
  vector_push(&synthetics->got_entries, entry);
}

void create_got(const ElfLink *link) {
  bool is_used = link->synthetics->got_symbol, uses_tls_module = false;
  FOR_EACH (file, &link->objects) {
    is_used |= (*file)->scan->uses_got;
    uses_tls_module |= (*file)->scan->uses_tls_module;
  }
  if (is_used || (link->is_dynamic && needs_unused_section(link, ".got")))
    ensure_got(link);
  if (uses_tls_module)
    add_got_entry(link, (GotEntry){.kind = GOT_TLS_MODULE});
}

static Referent get_entry_target(GotEntry entry) {
  Symbol *symbol = entry.symbol;
  return (Referent){symbol, symbol->section, symbol->value, symbol->type, false};
}

static uint64_t target_address(GotEntry entry) {
  return referent_address(get_entry_target(entry), entry.addend);
}

static GotWord address_word(const ElfLink *link, GotEntry entry) {
  if (entry.symbol->is_preemptible)
    return (GotWord){(uint64_t)entry.addend, DYNAMIC_GOT, entry.symbol};
  return (GotWord){target_address(entry),
                   moves_with_output(link, entry.symbol) ? DYNAMIC_RELATIVE : 0,
                   entry.symbol->is_tagged ? entry.symbol : nullptr};
}

size_t got_entry_words(const ElfLink *link, GotEntry entry, GotWord words[2]) {
  const Symbol *symbol = entry.symbol;
  const Symbol *named = symbol && symbol->is_preemptible ? symbol : nullptr;
  const bool is_program = link->options->output_kind != OUTPUT_SHARED;
  const bool is_own = symbol && !named && symbol->section;
  const uint64_t offset = is_own && entry.kind != GOT_ADDRESS
                              ? target_address(entry) - link->layout->tls_address
                              : (uint64_t)entry.addend;
  words[1] = (GotWord){};
  switch (entry.kind) {
  case GOT_ADDRESS:
    words[0] = address_word(link, entry);
    break;
  case GOT_THREAD_OFFSET:
    words[0] = is_program && !named
                   ? (GotWord){.value = is_own ? offset + thread_offset_of_block(link->layout) : 0}
                   : (GotWord){offset, DYNAMIC_THREAD_OFFSET, named};
    break;
  case GOT_TLS_PAIR:
  case GOT_TLS_MODULE:
    words[0] = is_program && !named ? (GotWord){.value = PROGRAM_MODULE_NUMBER}
                                    : (GotWord){0, DYNAMIC_MODULE, named};
    words[1] = (GotWord){offset, named ? DYNAMIC_MODULE_OFFSET : 0, named};
    break;
  case GOT_DESCRIPTOR:
    words[0] = (GotWord){offset, DYNAMIC_DESCRIPTOR, named};
    break;
  case GOT_SIGNED_ADDRESS:
    words[0] =
        get_signed_word(link, get_entry_target(entry), entry.addend, R_AARCH64_AUTH_GLOB_DAT);
    break;
  case GOT_SIGNED_DESCRIPTOR:
    words[0] = (GotWord){offset, R_AARCH64_AUTH_TLSDESC, named};
    break;
  case GOT_HEADER:
    words[0] = (GotWord){.value = address_or_zero(link->synthetics->dynamic)};
    break;
  }
  return word_count(entry.kind);
}

// What the file holds where the loader will apply a relocation.
static uint64_t get_initial_word(const ElfLink *link, GotEntry entry, size_t index, GotWord word) {
  if (entry.kind == GOT_SIGNED_DESCRIPTOR)
    return get_got_signing_schema(index == 0);
  if (!word.dynamic_type)
    return word.value;
  if (entry.kind == GOT_SIGNED_ADDRESS)
    return get_got_signing_schema(entry.symbol->type == TYPE_FUNCTION ||
                                  entry.symbol->type == TYPE_IFUNC) |
           (uint32_t)get_tag_offset(link, entry.symbol, entry.addend);
  if (word.dynamic_type != DYNAMIC_RELATIVE)
    return 0;
  if (entry.symbol->is_tagged)
    return get_tag_offset(link, entry.symbol, entry.addend);
  return applies_relative_relocations(link) || link->options->dynamic.pack_relr ? word.value : 0;
}

static void write_got(const void *context, const InputSection *, uint8_t *buffer) {
  const ElfLink *link = context;
  FOR_EACH (entry, &link->synthetics->got_entries) {
    GotWord words[2];
    const size_t count = got_entry_words(link, *entry, words);
    for (size_t i = 0; i < count; i++, buffer += WORD_SIZE)
      write64(buffer, get_initial_word(link, *entry, i, words[i]));
  }
}

uint64_t got_address(const ElfLink *link) { return address_or_zero(link->synthetics->got); }

uint64_t got_entry_address(const ElfLink *link, GotEntry entry) {
  const uint64_t word = entry.kind == GOT_TLS_MODULE ? link->synthetics->tls_module_word
                        : is_in_map(entry)           ? find_displaced(link, entry)->word
                                                     : entry.symbol->slots->got_words[entry.kind];
  return got_address(link) + word * WORD_SIZE;
}
