// GCC's -g3 puts each header's macros in a comdat, and each file's own table imports them through
// local symbols. Where a comdat lost, the import has to lead to the copy that won: debuggers would
// take an offset of 0 for the first file's table.
#include "passes/icf_parts.h"
#include "tenon/support/map.h"
#include "tenon/support/parallel.h"

// The header index of the comdat's table of macros, or 0.
static uint32_t macro_table_of(const InputFile *input, const Comdat *comdat) {
  // This dismisses nearly all of C++'s comdats, which a global symbol names.
  if (comdat->namesake)
    return 0;
  const ObjectFile *file = input->object;
  const SectionHeader *group = &file->headers[comdat->reader_index];
  if (group->type != SHT_GROUP || group->size < 2 * sizeof(uint32_t))
    return 0;
  const uint32_t index = read32(input->bytes.data + group->offset + sizeof(uint32_t));
  return strings_equal(file->section_names + file->headers[index].name, ".debug_macro") ? index : 0;
}

typedef struct {
  InputFileList files;
  bool *has_macros; // by file
} Search;

static void search_file(void *context, size_t index) {
  const Search *search = context;
  const InputFile *input = search->files.items[index];
  if (input->kind != FILE_OBJECT)
    return;
  for (uint32_t i = 0; i < input->comdat_count && !search->has_macros[index]; i++)
    if (macro_table_of(input, &input->comdats[i]))
      search->has_macros[index] = true;
}

InputSectionList redirect_macro_imports(const ElfLink *link) {
  InputSectionList stand_ins = {};
  const InputFileList files = link->resolver->files;
  Search search = {files, NEW_ARRAY(bool, files.count)};
  parallel_for(files.count, search_file, &search);
  Map winners = {};
  // This is the order in which comdats were chosen, so each winner comes before its losers.
  FOR_EACH (item, &files) {
    const InputFile *input = *item;
    if (!search.has_macros[item - files.items])
      continue;
    InputSection **sections = input->object->sections;
    for (uint32_t i = 0; i < input->comdat_count; i++) {
      const Comdat *comdat = &input->comdats[i];
      const uint32_t index = macro_table_of(input, comdat);
      if (!index)
        continue;
      void **slot = map_string_slot(&winners, comdat->signature->name);
      if (comdat->is_kept) {
        *slot = sections[index];
      } else if (*slot) {
        InputSection *stand_in = sections[index] = NEW(InputSection);
        stand_in->file = input->object;
        stand_in->name = ".debug_macro";
        stand_in->folded_into = *slot;
        vector_push(&stand_ins, stand_in);
      }
    }
  }
  return stand_ins;
}
