// What shared inputs need in their turn. The output does not depend on these indirect libraries,
// but a program must export what they refer to, and they may define what its own libraries use.

#include "passes/libraries.h"
#include "input/shared_file.h"
#include "passes/passes.h"
#include "tenon/support/files.h"
#include "tenon/support/map.h"

typedef struct LibrarySearch {
  Map by_name; // each library that was given or found; `&missing` if the search failed
  InputFile missing;
} LibrarySearch;

// As for the loader, a file that is no library for this machine is passed over.
static InputFile *try_library(const ElfLink *link, const char *path) {
  const MappedFile *mapped = file_exists(path) ? map_file(path) : nullptr;
  if (!mapped || !is_elf(mapped->bytes))
    return nullptr;
  InputFile *file = NEW(InputFile);
  file->name = file->path = mapped->path;
  file->bytes = mapped->bytes;
  elf_read_file(file);
  if (file->problem || file->kind != FILE_SHARED)
    return nullptr;
  for (uint32_t i = 0; i < file->symbol_count; i++)
    file->symbols[i].symbol = symbol_table_intern(link->resolver->table, file->symbols[i].name);
  return file;
}

// `folders` is a run path of `owner`: colons divide it, and it describes the target's file system.
static InputFile *search_run_path(const ElfLink *link, const char *folders, const char *owner,
                                  const char *name) {
  for (const char *next = folders; next;
       next = strchr(next, ':') ? strchr(next, ':') + 1 : nullptr) {
    const char *path = format_string("%.*s/%s", (int)strcspn(next, ":"), next, name);
    if (starts_with(path, "$ORIGIN/") || starts_with(path, "${ORIGIN}/"))
      path = path_beside(owner, strchr(path, '/') + 1);
    else if (next[0] == '/')
      path = format_string("%s%s", link->options->sysroot, path);
    InputFile *file = *next && *next != ':' ? try_library(link, path) : nullptr;
    if (file)
      return file;
  }
  return nullptr;
}

static InputFile *search_folders(const ElfLink *link, StringList folders, const char *name) {
  InputFile *file = nullptr;
  for (size_t i = 0; i < folders.count && !file; i++)
    file = try_library(
        link, format_string("%s/%s", expand_sysroot(link->options, folders.items[i]), name));
  return file;
}

static InputFile *find_library(const ElfLink *link, const InputFile *user, const char *name) {
  const Options *options = link->options;
  if (strchr(name, '/'))
    return try_library(link, name);
  InputFile *file = search_folders(link, options->dynamic.rpath_links, name);
  for (size_t i = 0; i < options->dynamic.rpaths.count && !file; i++)
    file = search_run_path(link, options->dynamic.rpaths.items[i], link->output_path, name);
  if (!file)
    file = search_run_path(link, user->shared->run_path, user->path, name);
  return file ? file : search_folders(link, options->library_paths, name);
}

// null if it is nowhere to be found.
static InputFile *needed_library(const ElfLink *link, const InputFile *user, const char *name) {
  LibrarySearch *search = link->library_search;
  InputFile *file = map_find_string(&search->by_name, name);
  if (!file) {
    file = find_library(link, user, name);
    *map_string_slot(&search->by_name, name) = file ? file : &search->missing;
  }
  return file == &search->missing ? nullptr : file;
}

// Adds to the list all that its libraries need, at any depth. Returns whether all were found.
static bool add_needed_libraries(const ElfLink *link, InputFileList *files) {
  Map seen = {};
  FOR_EACH (file, files)
    *map_string_slot(&seen, (*file)->soname) = *file;
  bool is_complete = true;
  for (size_t i = 0; i < files->count; i++) {
    InputFile *user = files->items[i];
    FOR_EACH (name, &user->needed) {
      if (map_find_string(&seen, *name))
        continue;
      *map_string_slot(&seen, *name) = user;
      InputFile *file = needed_library(link, user, *name);
      is_complete &= file != nullptr;
      if (file)
        vector_push(files, file);
    }
  }
  free(seen.entries);
  return is_complete;
}

InputFileList indirect_libraries(ElfLink *link) {
  InputFileList files = {};
  // A shared output exports everything anyway.
  if (link->options->output_kind == OUTPUT_SHARED &&
      link->options->dynamic.undefined_in_libraries == POLICY_IGNORE)
    return files;
  if (!link->library_search)
    link->library_search = NEW(LibrarySearch);
  FOR_EACH (file, &link->resolver->shared_libraries) {
    void **slot = map_string_slot(&link->library_search->by_name, (*file)->soname);
    *slot = *slot && !(*file)->is_loaded ? *slot : *file;
    if ((*file)->is_loaded)
      vector_push(&files, *file);
  }
  const size_t linked_count = files.count;
  add_needed_libraries(link, &files);
  InputFileList indirect = {};
  vector_append(&indirect, files.items + linked_count, files.count - linked_count);
  vector_free(&files);
  return indirect;
}

// The names that any library in the process defines, whichever definition won in this link.
// With `includes_hidden`, also those whose hidden version satisfies an unversioned reference.
static Map list_definitions(const ElfLink *link, bool includes_hidden) {
  InputFileList files = {};
  vector_append(&files, link->libraries.items, link->libraries.count);
  add_needed_libraries(link, &files);
  Map names = {};
  FOR_EACH (item, &files) {
    InputFile *file = *item;
    for (uint32_t i = 0; i < file->symbol_count; i++) {
      const Symbol *symbol = file->symbols[i].symbol;
      if (file->symbols[i].use < USE_WEAK)
        continue;
      if (symbol->state != SYMBOL_SHARED)
        *map_slot(&names, symbol->name, symbol->name_length) = file;
      if (includes_hidden && symbol->has_version && is_bound_without_version(file, i))
        *map_string_slot(&names, get_shared_symbol_name(file, i)) = file;
    }
  }
  vector_free(&files);
  return names;
}

static bool is_provided(const Map *definitions, const Symbol *symbol) {
  return symbol && (symbol->state == SYMBOL_SHARED || symbol->is_exported ||
                    map_find(definitions, symbol->name, symbol->name_length));
}

static bool is_reference_unmet(const ElfLink *link, const Map *definitions, const InputFile *file,
                               uint32_t index) {
  const ElfSymbol *record = shared_symbol(file, index);
  const Symbol *symbol = file->symbols[index].symbol;
  if (record->section != SHN_UNDEF || record->binding != STB_GLOBAL ||
      is_provided(definitions, symbol))
    return false;
  const char *version = shared_symbol_version(file, index);
  if (!version)
    return true;
  const char *name = get_shared_symbol_name(file, index);
  const char *other_name = symbol->has_version ? name : format_string("%s@%s", name, version);
  return !is_provided(definitions, symbol_table_find(link->resolver->table, other_name));
}

// A library that is missing may define anything, so those that need it are not checked.
static bool are_needs_known(const ElfLink *link, InputFile *library) {
  InputFileList files = {};
  vector_push(&files, library);
  const bool is_complete = add_needed_libraries(link, &files);
  vector_free(&files);
  return is_complete;
}

void elf_check_library_references(const ElfLink *link) {
  const Policy policy = link->options->dynamic.undefined_in_libraries;
  if (policy == POLICY_IGNORE || !link->libraries.count)
    return;
  Map definitions = list_definitions(link, false);
  bool includes_hidden = false; // added only for an unmet reference, as glibc has hundreds
  FOR_EACH (item, &link->libraries) {
    InputFile *file = *item;
    bool has_reported = false;
    for (uint32_t i = 0; i < file->symbol_count; i++) {
      if (!is_reference_unmet(link, &definitions, file, i))
        continue;
      if (!includes_hidden) {
        includes_hidden = true;
        definitions = list_definitions(link, true);
        if (!is_reference_unmet(link, &definitions, file, i))
          continue;
      }
      if (!has_reported && !are_needs_known(link, file))
        break;
      has_reported = true;
      add_problem(link, (Problem){.kind = PROBLEM_UNDEFINED_IN_LIBRARY,
                                  .is_warning = policy != POLICY_ERROR,
                                  .symbol = file->symbols[i].symbol,
                                  .library = file});
    }
  }
}
