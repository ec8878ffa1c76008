// Builds, on first use, the indexes that messages and maps search.
#include "lookup.h"

#include "names.h"
#include "tenon/lowered.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/map.h"

#include <fnmatch.h>

enum { MAX_INNER_LABELS = 64, SCANS_BEFORE_INDEXING = 32 };

// Of labels at one place, the first is the one to show: the largest, then a global one.
static int compare_labels(const void *a, const void *b) {
  const Label *left = a;
  const Label *right = b;
  if (left->section_index != right->section_index)
    return COMPARE(left->section_index, right->section_index);
  if (left->offset != right->offset)
    return COMPARE(left->offset, right->offset);
  if (left->size != right->size)
    return COMPARE(right->size, left->size);
  if (!left->global != !right->global)
    return left->global ? -1 : 1;
  return strcmp(left->name, right->name);
}

// Mapping symbols ($x, $d) and the assembler's temporaries name nothing that the user wrote.
static bool is_user_name(const char *name) {
  const bool is_mapping = name[0] == '$' && name[1] && (!name[2] || name[2] == '.');
  return name[0] && !is_mapping && !starts_with(name, ".L");
}

// The name without what LTO added to it.
static const char *source_name(const ObjectFile *object, uint32_t index) {
  const char *name = object->symbol_names + object->symbols[index].name;
  if (!object->origins)
    return name;
  const bool is_renamed = index < object->first_global && object->local_names[index];
  return is_renamed ? object->local_names[index] : without_marks(name);
}

static LabelList read_labels(const ObjectFile *object) {
  LabelList labels = {};
  for (uint32_t i = 1; i < object->symbol_count; i++) {
    const ElfSymbol *entry = &object->symbols[i];
    Label label = {.name = source_name(object, i),
                   .offset = entry->value,
                   .size = entry->size,
                   .section_index = symbol_section_index(object, i),
                   .type = entry->type};
    if (!label.section_index || entry->type == STT_SECTION || !is_user_name(label.name))
      continue;
    if (i >= object->first_global) {
      const uint32_t index = i - object->first_global;
      const Symbol *symbol = object->input->symbols[index].symbol;
      if (symbol->is_temporary)
        continue;
      label.global = symbol->is_file_local ? nullptr : symbol;
      label.has_lost = !is_winner(object->input, index);
    }
    vector_push(&labels, label);
  }
  vector_sort(&labels, compare_labels);
  return labels;
}

// All of an object's labels, by section and then by offset. The list is shared.
static LabelList labels_of(const ObjectFile *object) {
  static Map indexed;
  void **slot = map_slot(&indexed, (const void *)&object->input, sizeof(InputFile *));
  if (!*slot) {
    LabelList *labels = NEW(LabelList);
    *labels = read_labels(object);
    *slot = labels;
  }
  return *(const LabelList *)*slot;
}

static size_t count_before(LabelList labels, uint32_t section_index, uint64_t offset) {
  size_t low = 0;
  for (size_t high = labels.count; low < high;) {
    const size_t middle = low + ((high - low) / 2);
    const Label *label = &labels.items[middle];
    if (label->section_index != section_index ? label->section_index < section_index
                                              : label->offset < offset)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

LabelList labels_in(const InputSection *section) {
  if (section->kind == SECTION_COMMON) {
    Label *label = NEW(Label);
    *label = (Label){.name = section->common_symbol->name,
                     .global = section->common_symbol,
                     .size = section->size,
                     .type = STT_OBJECT};
    return (LabelList){.items = label, .count = 1};
  }
  const LabelList all = section->index ? labels_of(section->file) : (LabelList){};
  if (!all.count)
    return all;
  const size_t first = count_before(all, section->index, 0);
  const size_t end = count_before(all, section->index + 1, 0);
  return (LabelList){.items = all.items + first, .count = end - first};
}

// A function may have labels within it. Assembly often gives no sizes; such a label reaches to the
// next.
const Label *label_at(const InputSection *section, uint64_t offset) {
  const LabelList labels = labels_in(section);
  const size_t end = count_before(labels, section->index, offset + 1);
  const Label *holder = nullptr;
  const Label *nearest = nullptr;
  for (size_t i = end; i-- > end - MIN(end, MAX_INNER_LABELS);) {
    const Label *label = &labels.items[i];
    if (offset - label->offset < label->size)
      holder = label;
    if (label->offset == labels.items[end - 1].offset)
      nearest = label;
  }
  return holder ? holder : nearest && !nearest->size ? nearest : nullptr;
}

static bool has_mentions(const InputFile *file) {
  return !is_lto_output(file) && file->kind != FILE_INTERNAL;
}

static MentionList scan_for_mentions(const Resolver *resolver, const Symbol *symbol) {
  MentionList mentions = {};
  FOR_EACH (file, &resolver->files)
    for (uint32_t i = 0; has_mentions(*file) && i < (*file)->symbol_count; i++)
      if ((*file)->symbols[i].symbol == symbol)
        vector_push(&mentions, (Mention){*file, i});
  return mentions;
}

static Map index_mentions(const Resolver *resolver) {
  Map index = {};
  FOR_EACH (file, &resolver->files) {
    for (uint32_t i = 0; has_mentions(*file) && i < (*file)->symbol_count; i++) {
      void **slot = map_slot(&index, (const void *)&(*file)->symbols[i].symbol, sizeof(Symbol *));
      *slot = *slot ? *slot : NEW(MentionList);
      vector_push((MentionList *)*slot, (Mention){*file, i});
    }
  }
  return index;
}

MentionList mentions_of(const Resolver *resolver, const Symbol *symbol) {
  static unsigned scans;
  static Map index;
  if (scans < SCANS_BEFORE_INDEXING) {
    scans++;
    return scan_for_mentions(resolver, symbol);
  }
  if (!index.count)
    index = index_mentions(resolver);
  const MentionList *mentions = map_find(&index, (const void *)&symbol, sizeof(Symbol *));
  return mentions ? *mentions : (MentionList){};
}

Mention winning_mention(MentionList mentions) {
  FOR_EACH (mention, &mentions)
    if (is_winner(mention->file, mention->index))
      return *mention;
  return (Mention){};
}

// "ns::f" stands for every overload, and every instance of a template.
static bool demangled_name_matches(const char *name, const char *demangled, const char *pattern) {
  if (strings_equal(pattern, demangled) || fnmatch(pattern, demangled, 0) == 0)
    return true;
  const char *colon = strrchr(pattern, ':');
  if (!strstr(demangled, colon ? colon + 1 : pattern))
    return false;
  const NameParts parts = split_name(name);
  return strings_equal(
      pattern, format_string("%s%s%s", parts.scope, parts.scope[0] ? "::" : "", parts.identifier));
}

bool name_matches(const char *name, StringList patterns) {
  const char *demangled = nullptr;
  FOR_EACH (pattern, &patterns) {
    if (strings_equal(*pattern, name) || fnmatch(*pattern, name, 0) == 0)
      return true;
    demangled = demangled ? demangled : demangle(name);
    if (demangled != name && demangled_name_matches(name, demangled, *pattern))
      return true;
  }
  return false;
}

int compare_symbol_names(const void *a, const void *b) {
  return strcmp((*(Symbol *const *)a)->name, (*(Symbol *const *)b)->name);
}

SymbolList symbols_matching(const Resolver *resolver, StringList patterns) {
  SymbolList all = symbol_table_list(resolver->table);
  SymbolList matches = {};
  FOR_EACH (symbol, &all)
    if (name_matches((*symbol)->name, patterns))
      vector_push(&matches, *symbol);
  vector_sort(&matches, compare_symbol_names);
  return matches;
}
