// Builds each file's lists of dependents.

#include "passes/dependents.h"
#include "input/image.h"
#include "passes/eh_frame.h"
#include "passes/passes.h"

static void add_dependent(InputSection *owner, InputSection *section, const EhRecord *record) {
  ObjectFile *file = owner->file;
  if (!file->dependents) {
    file->dependents = NEW(Dependents);
    file->dependents->first = NEW_ARRAY(uint32_t, file->header_count);
    vector_push(&file->dependents->items, (Dependent){});
  }
  Dependents *dependents = file->dependents;
  vector_push(&dependents->items, (Dependent){section, record, dependents->first[owner->index]});
  dependents->first[owner->index] = (uint32_t)dependents->items.count - 1;
  owner->has_dependents = true;
}

// A ring through the members makes any one keep them all.
static void link_group(ObjectFile *file, Bytes words) {
  InputSection *first = nullptr, *previous = nullptr;
  bool has_allocated = false;
  for (size_t offset = 4; offset < words.size; offset += 4) {
    const InputSection *member = file->sections[read32(words.data + offset)];
    has_allocated |= member && member->flags & SHF_ALLOC;
  }
  for (size_t offset = 4; offset < words.size; offset += 4) {
    InputSection *member = file->sections[read32(words.data + offset)];
    if (!member || !member->is_in_group)
      continue;
    // Nothing refers to a group of debug information alone, so it has to be a root.
    member->is_kept |= !has_allocated;
    if (previous)
      add_dependent(previous, member, nullptr);
    else
      first = member;
    previous = member;
  }
  if (previous != first)
    add_dependent(previous, first, nullptr);
}

// What describes a discarded section goes too, and so on down a chain.
static void discard_with_dependents(InputSectionList *doomed) {
  while (doomed->count) {
    InputSection *section = doomed->items[--doomed->count];
    section->is_discarded = true;
    section->is_live = false;
    if (section->has_dependents)
      FOR_EACH_DEPENDENT (dependent, section)
        if (linked_section(dependent->section) == section && !dependent->section->is_discarded)
          vector_push(doomed, dependent->section);
  }
  vector_free(doomed);
}

void find_dependents(const Options *options, ObjectFile *file) {
  InputSectionList doomed = {};
  for (uint32_t i = 1; i < file->header_count; i++) {
    const SectionHeader *header = &file->headers[i];
    InputSection *section = file->sections[i];
    if (header->type == SHT_GROUP && options->gc_sections)
      link_group(file, section_bytes(file->input->bytes, header));
    if (!(header->flags & SHF_LINK_ORDER) || !header->link || !section)
      continue;
    InputSection *owner = linked_section(section);
    if (!owner || owner->is_discarded)
      vector_push(&doomed, section);
    else
      add_dependent(owner, section, nullptr);
  }
  discard_with_dependents(&doomed);
  if (!options->gc_sections && options->icf == ICF_NONE)
    return;
  FOR_EACH (section, &file->eh_frames)
    FOR_EACH (record, &(*section)->eh_frame->records)
      if (record->kind == RECORD_FDE && record->function &&
          (options->icf != ICF_NONE || refers_beyond_function(*section, record)))
        add_dependent(record->function, *section, record);
}
