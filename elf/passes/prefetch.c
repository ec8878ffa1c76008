// A relocation leads to its file's entry for a symbol, that to the symbol, and that to a section.
// Followed one relocation at a time, each step waits for memory. Here each step is taken for
// hundreds of relocations together, so that the waits overlap.

#include "passes/prefetch.h"
#include "aarch64/relocations.h"

enum { BATCH_SECTIONS = 32, BATCH_RELOCATIONS = 1024, FIRST_BYTES = 1024 };

typedef struct {
  const FileSymbol *globals[BATCH_RELOCATIONS];
  struct {
    const ObjectFile *file;
    const ElfSymbol *symbol;
  } locals[BATCH_RELOCATIONS];
  size_t global_count, local_count;
} Batch;

// The relocations may be unchecked, so nothing that one names is read unless its index is valid.
static void list_symbols(Batch *batch, const InputSection *section, size_t count,
                         PrefetchPurpose purpose) {
  const ObjectFile *file = section->file;
  const uint32_t first_global = file->first_global, last = file->symbol_count - 1;
  const uintptr_t globals = (uintptr_t)file->input->symbols - first_global * sizeof(FileSymbol);
  size_t global_count = batch->global_count, local_count = batch->local_count;
  for (const Relocation *next = section->relocations; count--; next++) {
    // Written without branches, which would be mispredicted half the time.
    const uint32_t index = MIN(next->symbol, last);
    const bool is_global = index >= first_global;
    const FileSymbol *global = (const FileSymbol *)(globals + index * sizeof(FileSymbol));
    prefetch(is_global ? (const void *)global : &file->symbols[index]);
    batch->globals[global_count] = global;
    batch->locals[local_count].file = file;
    batch->locals[local_count].symbol = &file->symbols[index];
    global_count += is_global;
    local_count += !is_global;
    if (purpose == FOR_SCANNING) {
      const uintptr_t place = (uintptr_t)section->data + next->offset;
      prefetch(next->type == RELOCATION_GOT_PAGE ? (const void *)place : next);
    }
  }
  batch->global_count = global_count;
  batch->local_count = local_count;
}

static void prefetch_referents(const Batch *batch, PrefetchPurpose purpose) {
  for (size_t i = 0; i < batch->global_count; i++)
    prefetch(batch->globals[i]->symbol);
  for (size_t i = 0; i < batch->local_count; i++) {
    const ObjectFile *file = batch->locals[i].file;
    const uint32_t header = batch->locals[i].symbol->section;
    prefetch(file->sections[header < file->header_count ? header : 0]);
  }
  if (purpose != FOR_SCANNING)
    for (size_t i = 0; i < batch->global_count; i++)
      prefetch(batch->globals[i]->symbol->section);
}

static void prefetch_contents(const InputSection *section, PrefetchPurpose purpose) {
  prefetch_bytes(section->relocations,
                 MIN(section->relocation_count * sizeof(Relocation), FIRST_BYTES));
  if (purpose == FOR_RELOCATING && section->data)
    prefetch_bytes(section->data, MIN(section->size, FIRST_BYTES));
}

size_t prefetch_sections(InputSection *const *sections, size_t count, PrefetchPurpose purpose) {
  Batch batch;
  batch.global_count = batch.local_count = 0;
  size_t done = 0;
  for (size_t room = BATCH_RELOCATIONS; done < MIN(count, BATCH_SECTIONS); done++) {
    const InputSection *section = sections[done];
    // Debug information names few symbols, and .eh_frame those of its own file, in order.
    const bool is_wanted = section->flags & SHF_ALLOC && section->kind == SECTION_REGULAR;
    const size_t wanted = is_wanted ? MIN(section->relocation_count, BATCH_RELOCATIONS) : 0;
    if (wanted > room)
      break;
    if (done + 2 * (size_t)BATCH_SECTIONS < count)
      prefetch_section(sections[done + 2 * (size_t)BATCH_SECTIONS]);
    if (done + BATCH_SECTIONS < count)
      prefetch_contents(sections[done + BATCH_SECTIONS], purpose);
    if (wanted)
      list_symbols(&batch, section, wanted, purpose);
    room -= wanted;
  }
  prefetch_referents(&batch, purpose);
  return done;
}
