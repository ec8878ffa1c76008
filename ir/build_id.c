// A version number does not distinguish two builds, and a file's size and time stamp neither
// identify a build nor survive copying it. The NT_GNU_BUILD_ID note does both.

#include "build_id.h"

#include <link.h>

static Bytes find_build_id(const struct dl_phdr_info *object) {
  for (const ElfW(Phdr) *segment = object->dlpi_phdr;
       segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
    const uint8_t *notes = (const uint8_t *)(object->dlpi_addr + segment->p_vaddr);
    for (size_t offset = 0; segment->p_type == PT_NOTE && offset < segment->p_filesz;) {
      const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(notes + offset);
      offset = align_up(offset + sizeof *note + note->n_namesz, segment->p_align);
      if (note->n_type == NT_GNU_BUILD_ID && strings_equal((const char *)(note + 1), ELF_NOTE_GNU))
        return (Bytes){notes + offset, note->n_descsz};
      offset = align_up(offset + note->n_descsz, segment->p_align);
    }
  }
  return (Bytes){};
}

// The executable has an empty name. A nonzero result ends the iteration.
static int add_object_build_id(struct dl_phdr_info *object, size_t, void *key) {
  if (*object->dlpi_name && !strstr(object->dlpi_name, "/libLLVM"))
    return 0;
  const Bytes build_id = find_build_id(object);
  key_add(key, build_id);
  return !build_id.size;
}

bool add_build_ids(Key *key) { return dl_iterate_phdr(add_object_build_id, key) == 0; }
