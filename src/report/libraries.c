// Looks for an undefined symbol where the link did not: among the local symbols of its shared
// libraries, and in the libraries of the search path that it skipped or was never given.
#include "places.h"
#include "tenon/elf_passes.h"
#include "tenon/ir.h"
#include "tenon/support/files.h"
#include "undefined.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <gelf.h>
#include <unistd.h>

enum { VERSION_IS_HIDDEN = 0x8000 };

static Elf_Scn *find_section(Elf *elf, uint32_t type, GElf_Shdr *header) {
  Elf_Scn *section = elf_nextscn(elf, nullptr);
  while (section && !(gelf_getshdr(section, header) && header->sh_type == type))
    section = elf_nextscn(elf, section);
  return section;
}

// SHT_DYNSYM is searched for what a link can use, SHT_SYMTAB for a local symbol.
static bool table_defines(Elf *elf, uint32_t type, const char *name) {
  GElf_Shdr header;
  Elf_Data *versions = type == SHT_DYNSYM
                           ? elf_getdata(find_section(elf, SHT_GNU_versym, &header), nullptr)
                           : nullptr;
  Elf_Data *symbols = elf_getdata(find_section(elf, type, &header), nullptr);
  GElf_Sym symbol;
  for (int i = 1; gelf_getsym(symbols, i, &symbol); i++) {
    if (symbol.st_shndx == SHN_UNDEF ||
        (GELF_ST_BIND(symbol.st_info) == STB_LOCAL) != (type == SHT_SYMTAB))
      continue;
    const char *candidate = elf_strptr(elf, header.sh_link, symbol.st_name);
    GElf_Versym version = 0;
    if (candidate && strings_equal(candidate, name) &&
        !(gelf_getversym(versions, i, &version) && (version & VERSION_IS_HIDDEN)))
      return true;
  }
  return false;
}

bool note_unexported_definitions(const Inquiry *inquiry) {
  elf_version(EV_CURRENT);
  bool is_found = false;
  FOR_EACH (file, &inquiry->link->resolver->shared_libraries) {
    Elf *elf = elf_memory((char *)(*file)->bytes.data, (*file)->bytes.size);
    if (table_defines(elf, SHT_SYMTAB, inquiry->symbol->name)) {
      message_add(inquiry->message,
                  "%s has it but does not export it: it is hidden, static, or local in a version "
                  "script",
                  shown_name(*file));
      is_found = true;
    }
    elf_end(elf);
  }
  return is_found;
}

static bool was_skipped(const ElfLink *link, const char *path) {
  FOR_EACH (skipped, &link->skipped_libraries)
    if (strings_equal(*skipped, path))
      return true;
  return false;
}

// Whatever the architecture, an index or a string table ends the name with a zero.
bool note_skipped_libraries(const Inquiry *inquiry) {
  const char *name = inquiry->symbol->name;
  const MappedFileList files = mapped_files();
  bool is_found = false;
  FOR_EACH (file, &files) {
    const Bytes bytes = (*file)->bytes;
    if (was_skipped(inquiry->link, (*file)->path) &&
        memmem(bytes.data, bytes.size, name, strlen(name) + 1)) {
      message_add(inquiry->message, "%s has it, but was skipped: it is for another architecture",
                  (*file)->path);
      is_found = true;
    }
  }
  return is_found;
}

typedef struct {
  const char *path;
  const char *stem; // what follows -l
  Elf *elf;
} Library;

typedef VECTOR(Library) LibraryList;

// null unless -l can name the file.
static const char *stem_of(const char *path) {
  const char *name = file_name_of(path);
  if (fnmatch("lib?*.a", name, 0) != 0 && fnmatch("lib?*.so", name, 0) != 0)
    return nullptr;
  name += strlen("lib");
  return copy_string(name, (size_t)(strrchr(name, '.') - name));
}

// These are no inputs of the link, so map_file must not hear of them.
static void open_folder(LibraryList *libraries, const char *folder) {
  struct dirent **entries = nullptr;
  const int count = scandir(folder, &entries, nullptr, alphasort);
  for (int i = 0; i < count; i++) {
    Library library = {.path = format_string("%s/%s", folder, entries[i]->d_name)};
    library.stem = stem_of(library.path);
    const int descriptor = library.stem ? open(library.path, O_RDONLY | O_NONBLOCK) : -1;
    if (descriptor < 0)
      continue;
    library.elf = elf_begin(descriptor, ELF_C_READ_MMAP, nullptr);
    if (elf_cntl(library.elf, ELF_C_FDREAD) == 0)
      vector_push(libraries, library);
    close(descriptor);
  }
}

static LibraryList open_search_path(const ElfLink *link) {
  const Options *options = link->options;
  LibraryList libraries = {};
  elf_version(EV_CURRENT);
  FOR_EACH (folder, &options->library_paths)
    open_folder(&libraries, expand_sysroot(options, *folder));
  if (!options->no_standard_paths)
    FOR_EACH (folder, &script_settings(link->script)->search_directories)
      open_folder(&libraries, expand_sysroot(options, *folder));
  return libraries;
}

static bool library_defines(const Library *library, const char *name) {
  Bytes bytes = {};
  bytes.data = (const uint8_t *)elf_rawfile(library->elf, &bytes.size);
  if (elf_kind(library->elf) != ELF_K_AR)
    return !elf_foreign_target(bytes) && table_defines(library->elf, SHT_DYNSYM, name);
  size_t count = 0;
  for (const Elf_Arsym *entry = elf_getarsym(library->elf, &count); entry && entry->as_name;
       entry++) {
    if (strings_equal(entry->as_name, name)) {
      const Bytes member = archive_first_member(archive_open(library->path, bytes));
      return !elf_foreign_target(member) && !ir_foreign_target(member);
    }
  }
  return false;
}

// The file that the link took for the same -l, or null.
static const char *namesake_in_link(const ElfLink *link, const char *stem) {
  const MappedFileList files = mapped_files();
  FOR_EACH (file, &files) {
    const char *other = stem_of((*file)->path);
    if (other && strings_equal(other, stem) && !was_skipped(link, (*file)->path))
      return (*file)->path;
  }
  return nullptr;
}

bool note_unlinked_library(const Inquiry *inquiry) {
  static LibraryList libraries;
  const ElfLink *link = inquiry->link;
  // A replay's search path holds only what the link read.
  if (!libraries.count && !link->options->report.reproduced_in)
    libraries = open_search_path(link);
  const InputItemList inputs = link->options->inputs;
  const bool is_static = inputs.count && inputs.items[inputs.count - 1].state.is_static;

  // The sanitizers' libraries define much of libc and libm, so the shortest name is the best guess.
  const Library *best = nullptr;
  FOR_EACH (library, &libraries)
    if ((!best || strlen(library->stem) < strlen(best->stem)) &&
        library_defines(library, inquiry->symbol->name))
      best = library;
  if (!best)
    return false;
  const char *path = tidy_path(best->path);
  const char *namesake = namesake_in_link(link, best->stem);
  if (namesake)
    message_add(inquiry->message, "%s defines it, but the link uses %s", path, tidy_path(namesake));
  else if (is_static && elf_kind(best->elf) != ELF_K_AR)
    message_add(inquiry->message, "%s defines it, but a static link takes only archives", path);
  else
    message_add(inquiry->message, "%s defines it: add -l%s", path, best->stem);
  return true;
}
