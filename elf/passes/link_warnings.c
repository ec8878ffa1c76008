// Prints the warnings that inputs carry. The text of an object's .gnu.warning section is printed
// when the object is linked. The text of .gnu.warning.SYMBOL, in an object or a shared library, is
// printed when another object's live code or data refers to SYMBOL. glibc marks gets and tmpnam so.
#include "passes/link_warnings.h"

#include "input/image.h"
#include "input/shared_file.h"
#include "passes/passes.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/parallel.h"

static const char SYMBOL_PREFIX[] = ".gnu.warning.";

typedef struct {
  const Symbol *symbol;
  size_t sequence; // the first of a symbol's warnings is the one that is printed
  const char *text;
} SymbolWarning;

typedef struct {
  const ElfLink *link;
  VECTOR(SymbolWarning) warnings; // by symbol
} WarningSearch;

void add_link_warning_section(const Options *options, InputSection *section) {
  vector_push(&section->file->link_warnings, section);
  const bool is_linked_again = is_relocatable(options) || options->output_kind == OUTPUT_SHARED;
  section->is_discarded |= !is_linked_again || !starts_with(section->name, SYMBOL_PREFIX);
}

static const char *copy_warning_text(Bytes bytes) {
  return copy_string((const char *)bytes.data, bytes.size);
}

static const char *read_warning_text(const InputSection *section) {
  const SectionHeader *header = &section->file->headers[section->index];
  return copy_warning_text(header->flags & SHF_COMPRESSED
                               ? elf_expanded_copy(section->file, section->index)
                               : section_bytes(section->file->input->bytes, header));
}

static const Symbol *find_warned_symbol(const ElfLink *link, const char *section_name) {
  const Symbol *symbol =
      starts_with(section_name, SYMBOL_PREFIX)
          ? symbol_table_find(link->resolver->table, section_name + strlen(SYMBOL_PREFIX))
          : nullptr;
  return symbol && symbol->is_referenced ? symbol : nullptr;
}

static void add_symbol_warning(WarningSearch *search, const Symbol *symbol, const char *text) {
  vector_push(&search->warnings, (SymbolWarning){symbol, search->warnings.count, text});
}

static void collect_warnings(WarningSearch *search) {
  const ElfLink *link = search->link;
  FOR_EACH (file, &link->objects) {
    FOR_EACH (section, &(*file)->link_warnings) {
      const Symbol *symbol = find_warned_symbol(link, (*section)->name);
      if (symbol)
        add_symbol_warning(search, symbol, read_warning_text(*section));
      else if (!starts_with((*section)->name, SYMBOL_PREFIX))
        report_warning("%s: %s", section_origin(*section)->name, read_warning_text(*section));
    }
  }
  FOR_EACH (library, &link->libraries) {
    const SharedFile *shared = (*library)->shared;
    for (uint32_t i = 1; i < shared->header_count; i++) {
      const SectionHeader *header = &shared->headers[i];
      const Symbol *symbol = find_warned_symbol(link, shared->section_names + header->name);
      // A library's warning is about its own definition.
      if (symbol && symbol->file == *library)
        add_symbol_warning(search, symbol,
                           copy_warning_text(section_bytes((*library)->bytes, header)));
    }
  }
}

static int compare_warnings(const void *left, const void *right) {
  const SymbolWarning *a = left, *b = right;
  return a->symbol != b->symbol ? COMPARE((uintptr_t)a->symbol, (uintptr_t)b->symbol)
                                : COMPARE(a->sequence, b->sequence);
}

static const char *find_warning_text(const WarningSearch *search, const Symbol *symbol) {
  const SymbolWarning *warning = search->warnings.items;
  for (size_t left = search->warnings.count; left > 1; left -= left / 2)
    warning += (uintptr_t)warning[left / 2 - 1].symbol < (uintptr_t)symbol ? left / 2 : 0;
  return warning->symbol == symbol ? warning->text : nullptr;
}

static void report_references(void *context, size_t index) {
  const WarningSearch *search = context;
  const ObjectFile *file = search->link->objects.items[index];
  const char **texts = nullptr; // by symbol index
  for (uint32_t i = 0; i < file->input->symbol_count; i++) {
    const FileSymbol *own = &file->input->symbols[i];
    const char *text =
        own->verdict == VERDICT_REFERENCE ? find_warning_text(search, own->symbol) : nullptr;
    if (!text)
      continue;
    texts = texts ? texts : NEW_ARRAY(const char *, file->symbol_count);
    texts[file->first_global + i] = text;
  }
  if (!texts)
    return;
  FOR_EACH_SECTION (section, file) {
    for (uint32_t i = 0;
         section->is_live && section->flags & SHF_ALLOC && i < section->relocation_count; i++) {
      const Relocation *relocation = &section->relocations[i];
      if (texts[relocation->symbol])
        add_problem(search->link, (Problem){.kind = PROBLEM_LINK_WARNING,
                                            .is_warning = true,
                                            .section = section,
                                            .relocation = relocation,
                                            .text = texts[relocation->symbol]});
    }
  }
}

void report_link_warnings(ElfLink *link) {
  WarningSearch search = {.link = link};
  collect_warnings(&search);
  vector_sort(&search.warnings, compare_warnings);
  if (search.warnings.count)
    parallel_for(link->objects.count, report_references, &search);
  vector_free(&search.warnings);
}
