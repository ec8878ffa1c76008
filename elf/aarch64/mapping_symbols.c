// A local symbol $x starts a stretch of instructions and $d one of data; either may have a suffix
// after a dot. Before the first of them, a section holds instructions only if it defines a
// function: `strip -x` and some assemblers leave $x out, but a program embedded as bytes must stay
// as it is.
#include "aarch64/mapping_symbols.h"

typedef struct {
  uint32_t section;
  uint32_t order; // of two at one offset, the later counts
  uint64_t offset;
  bool is_code;
} Marker;

typedef VECTOR(Marker) MarkerList;

static int compare_markers(const void *left, const void *right) {
  const Marker *a = left;
  const Marker *b = right;
  if (a->section != b->section)
    return COMPARE(a->section, b->section);
  return a->offset != b->offset ? COMPARE(a->offset, b->offset) : COMPARE(a->order, b->order);
}

static bool is_mapping_name(const char *name) {
  return name[0] == '$' && (name[1] == 'x' || name[1] == 'd') && (!name[2] || name[2] == '.');
}

static MarkerList *read_markers(const ObjectFile *file) {
  MarkerList *markers = NEW(MarkerList);
  for (uint32_t i = 1; i < file->symbol_count; i++) {
    const ElfSymbol *symbol = &file->symbols[i];
    const char *name = file->symbol_names + symbol->name;
    if (symbol->type == STT_FUNC)
      vector_push(markers, (Marker){symbol_section_index(file, i), 0, 0, true});
    else if (i < file->first_global && is_mapping_name(name))
      vector_push(markers,
                  (Marker){symbol_section_index(file, i), i, symbol->value, name[1] == 'x'});
  }
  vector_sort(markers, compare_markers);
  return markers;
}

static bool is_instruction(const MarkerList *markers, uint32_t section, uint64_t offset) {
  if (!markers->count)
    return false;
  const Marker place = {section, UINT32_MAX, offset, false};
  const Marker *last = markers->items;
  for (size_t count = markers->count; count > 1; count -= count / 2)
    if (compare_markers(last + count / 2, &place) < 0)
      last += count / 2;
  return last->section == section && last->offset <= offset && last->is_code;
}

bool holds_instructions(MappingSymbols *symbols, const InputSection *section, uint64_t offset,
                        uint64_t size) {
  void **slot = map_slot(&symbols->by_file, (const void *)&section->file, sizeof(void *));
  if (!*slot)
    *slot = read_markers(section->file);
  for (uint64_t done = 0; done < size; done += sizeof(uint32_t))
    if (!is_instruction(*slot, section->index, offset + done))
      return false;
  return true;
}
