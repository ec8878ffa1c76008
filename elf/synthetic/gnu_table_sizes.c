// The sizes that GNU ld gives the linker's own sections.
//
// Scripts often leave .hash, .got and .got.plt as orphans in the middle of the image, and EFI
// applications put .dynamic inside .text. Every later address then depends on their sizes, so under
// a user's script they get GNU ld's, reserved words and spare entries included.
#include "synthetic/gnu_table_sizes.h"

#include "script/matching.h"
#include "synthetic/synthetics.h"

enum { RESERVED_PLT_SLOT_COUNT = 3, SPARE_TAG_COUNT = 5, SECTION_SYMBOL_COUNT = 2 };

bool uses_gnu_table_sizes(const ElfLink *link) {
  return link->script->replaces_default && !is_relocatable(link->options);
}

// A script that lists every section for --orphan-handling, or discards the rest, does without it.
bool needs_unused_section(const ElfLink *link, const char *name) {
  if (!uses_gnu_table_sizes(link))
    return false;
  const SectionQuery query = {
      .file = link->internal->input, .name = name, .flags = SHF_ALLOC | SHF_WRITE};
  const SectionPattern *pattern = match_section(link->script, &query).pattern;
  return pattern ? !pattern->rule->output->is_discard
                 : link->options->layout.orphans == ORPHANS_PLACE;
}

void add_reserved_plt_slots(const ElfLink *link) {
  static const uint64_t slots[RESERVED_PLT_SLOT_COUNT];
  const bool is_missing =
      link->is_dynamic ? !link->synthetics->plt_symbols.count : link->synthetics->got != nullptr;
  if (is_missing && needs_unused_section(link, ".got.plt"))
    add_section(link, (SectionRecipe){.name = ".got.plt",
                                      .type = SHT_PROGBITS,
                                      .flags = SHF_ALLOC | SHF_WRITE,
                                      .alignment = sizeof *slots,
                                      .size = sizeof slots,
                                      .data = slots});
}

// The empty name stands for every section that is not listed.
static const char *const CREATION_ORDER[] = {
    ".interp",  ".gnu.version_d", ".gnu.version", ".gnu.version_r", ".dynsym",  ".dynstr",
    ".dynamic", ".hash",          ".gnu.hash",    ".got",           ".got.plt", "",
    ".rela.plt"};

static size_t get_creation_rank(const char *name) {
  for (size_t i = 0; i < COUNT_OF(CREATION_ORDER); i++)
    if (strings_equal(name, CREATION_ORDER[i]))
      return i;
  return get_creation_rank("");
}

void sort_synthetic_sections(const ElfLink *link) {
  if (!uses_gnu_table_sizes(link))
    return;
  InputSectionList *sections = &link->synthetics->sections, sorted = {};
  for (size_t rank = 0; rank < COUNT_OF(CREATION_ORDER); rank++)
    FOR_EACH (section, sections)
      if (get_creation_rank((*section)->name) == rank)
        vector_push(&sorted, *section);
  vector_free(sections);
  *sections = sorted;
}

uint32_t get_gnu_bucket_count(size_t symbol_count) {
  static const uint32_t COUNTS[] = {32771, 16411, 8209, 4099, 2053, 1031, 521, 263,
                                    197,   131,   97,   67,   37,   17,   3};
  for (size_t i = 0; i < COUNT_OF(COUNTS); i++)
    if (COUNTS[i] <= symbol_count)
      return COUNTS[i];
  return 1;
}

// Four bits for each symbol rounded up to a power of two, or eight from 1.5 times a power of two.
uint32_t get_gnu_filter_word_count(size_t symbol_count) {
  if (symbol_count < 4)
    return 1;
  const size_t power = (size_t)1 << (63 - __builtin_clzll(symbol_count));
  return (uint32_t)MAX(power * (symbol_count >= power + power / 2 ? 16 : 8) / 64, 1);
}

size_t count_dynamic_section_symbols(const ElfLink *link) {
  return uses_gnu_table_sizes(link) && is_position_independent(link->options) &&
                 has_unpacked_relocations(link)
             ? SECTION_SYMBOL_COUNT
             : 0;
}

// One for the first read-only section, and one for the first writable one. Nothing refers to them.
ElfSymbol get_dynamic_section_symbol(const ElfLink *link, size_t index) {
  const uint64_t expected_flags = index ? SHF_ALLOC | SHF_WRITE : SHF_ALLOC;
  FOR_EACH (item, &link->layout->sections) {
    const OutputSection *section = *item;
    if ((section->flags & (SHF_ALLOC | SHF_WRITE | SHF_TLS)) == expected_flags &&
        (section->type == SHT_PROGBITS || section->type == SHT_NOBITS) &&
        section->index < SHN_LORESERVE)
      return (ElfSymbol){
          .type = STT_SECTION, .section = (uint16_t)section->index, .value = section->address};
  }
  return (ElfSymbol){};
}

// 0 for the tags that come first, such as DT_NEEDED and DT_INIT.
static size_t get_tag_rank(int64_t tag) {
  static const int64_t ORDER[] = {
      DT_HASH,    DT_GNU_HASH, DT_STRTAB,     DT_SYMTAB, DT_STRSZ,     DT_SYMENT,
      DT_DEBUG,   DT_PLTGOT,   DT_PLTRELSZ,   DT_PLTREL, DT_JMPREL,    DT_RELA,
      DT_RELASZ,  DT_RELAENT,  DT_TEXTREL,    DT_VERDEF, DT_VERDEFNUM, DT_FLAGS,
      DT_FLAGS_1, DT_VERNEED,  DT_VERNEEDNUM, DT_VERSYM, DT_RELACOUNT, DT_NULL};
  for (size_t i = 0; i < COUNT_OF(ORDER); i++)
    if (ORDER[i] == tag)
      return i + 1;
  return 0;
}

void arrange_gnu_tags(TagList *tags) {
  TagList arranged = {};
  size_t spare_count = SPARE_TAG_COUNT;
  FOR_EACH (tag, tags)
    if (tag->d_tag == DT_FLAGS && tag->d_un.d_val & DF_SYMBOLIC)
      vector_push(&arranged, (Elf64_Dyn){.d_tag = DT_SYMBOLIC});
  for (size_t rank = 0; rank <= get_tag_rank(DT_NULL); rank++) {
    FOR_EACH (tag, tags) {
      if (get_tag_rank(tag->d_tag) != rank || (tag->d_tag == DT_RELACOUNT && !tag->d_un.d_val))
        continue;
      spare_count -= tag->d_tag == DT_RELACOUNT;
      vector_push(&arranged, *tag);
    }
  }
  while (spare_count--)
    vector_push(&arranged, (Elf64_Dyn){.d_tag = DT_NULL});
  vector_free(tags);
  *tags = arranged;
}
