// Turns the command line's names into open files and archives. Anything that is neither ELF,
// bitcode, IR nor an archive is a script, which may name further inputs.

#include "inputs.h"
#include "tenon/elf_passes.h"
#include "tenon/gcc_ir.h"
#include "tenon/ir.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/files.h"
#include "tenon/support/map.h"
#include "tenon/support/parallel.h"

enum { MAX_SCRIPT_DEPTH = 64, MAX_INPUT_SCRIPTS = 1 << 16 };

struct Inputs {
  const Options *options;
  Script *script;
  ElfLink *link;
  VECTOR(Source) sources;
  Map archives; // by path
  uint32_t group, group_depth, last_group;
  InputFileList lib_members;
  bool is_in_lib;
  unsigned script_depth, script_count;
};

// Where a name came from, which affects how it is looked for.
typedef struct {
  const char *script; // null for the command line
  InputState state;
} Request;

Inputs *inputs_create(const Options *options, Script *script) {
  Inputs *inputs = NEW(Inputs);
  inputs->options = options;
  inputs->script = script;
  return inputs;
}

static const MappedFile *map_or_fail(const char *path) {
  const MappedFile *file = map_file(path);
  if (!file)
    report_fatal("cannot open %s: %m", path);
  return file;
}

// A library for another architecture is passed over, as multi-architecture search paths expect.
static const MappedFile *try_library(const Inputs *inputs, const char *folder, const char *name) {
  const char *path = format_string("%s/%s", expand_sysroot(inputs->options, folder), name);
  if (!file_exists(path))
    return nullptr;
  const MappedFile *file = map_or_fail(path);
  const Bytes sample =
      is_archive(file->bytes) ? archive_first_member(archive_open(path, file->bytes)) : file->bytes;
  const char *foreign = is_bitcode(sample) ? ir_foreign_target(sample) : elf_foreign_target(sample);
  if (!foreign)
    return file;
  vector_push(&inputs->link->skipped_libraries, path);
  report_warning("skipping %s, which is for %s", path, foreign);
  return nullptr;
}

// In each folder, the first name is tried before the second, which may be null.
static const MappedFile *search_folders(const Inputs *inputs, const char *first,
                                        const char *second) {
  const StringList none = {};
  const StringList lists[] = {inputs->options->library_paths,
                              inputs->options->no_standard_paths
                                  ? none
                                  : script_settings(inputs->script)->search_directories};
  for (size_t i = 0; i < COUNT_OF(lists); i++) {
    FOR_EACH (folder, &lists[i]) {
      const MappedFile *file = try_library(inputs, *folder, first);
      if (file || (second && (file = try_library(inputs, *folder, second))))
        return file;
    }
  }
  return nullptr;
}

static const MappedFile *find_library(const Inputs *inputs, const char *name, InputState state) {
  if (name[0] == ':')
    return search_folders(inputs, name + 1, nullptr);
  const char *archive = format_string("lib%s.a", name);
  if (state.is_static || is_relocatable(inputs->options))
    return search_folders(inputs, archive, nullptr);
  return search_folders(inputs, format_string("lib%s.so", name), archive);
}

static bool is_under_sysroot(const Options *options, const char *path) {
  const char *root = *options->sysroot ? realpath(options->sysroot, nullptr) : nullptr;
  const char *full = root ? realpath(path, nullptr) : nullptr;
  return full && starts_with(full, root) && full[strlen(root)] == '/';
}

// A script's relative name is looked for beside the script, here, and then along the search path.
static const MappedFile *find_named_by_script(const Inputs *inputs, const char *name,
                                              const char *script) {
  const char *path = expand_sysroot(inputs->options, name);
  if (name[0] == '/' && is_under_sysroot(inputs->options, script))
    path = format_string("%s%s", inputs->options->sysroot, name);
  if (file_exists(path_beside(script, path)))
    return map_or_fail(path_beside(script, path));
  if (file_exists(path))
    return map_or_fail(path);
  return path[0] == '/' ? nullptr : search_folders(inputs, path, nullptr);
}

static void add_items(Inputs *inputs, InputItemList items, Request request);

static void add_script(Inputs *inputs, const MappedFile *file, InputState state,
                       bool replaces_default) {
  if (++inputs->script_depth > MAX_SCRIPT_DEPTH)
    report_fatal("%s: scripts name each other more than %d deep; is there a cycle?", file->path,
                 MAX_SCRIPT_DEPTH);
  if (++inputs->script_count > MAX_INPUT_SCRIPTS)
    report_fatal("%s: too many scripts as inputs: the limit is %d", file->path, MAX_INPUT_SCRIPTS);
  add_items(inputs, script_read(inputs->script, file->path, file->bytes, replaces_default),
            (Request){file->path, state});
  inputs->script_depth--;
}

static void add_archive(Inputs *inputs, const MappedFile *file, InputState state) {
  Archive **archive = (Archive **)map_string_slot(&inputs->archives, file->path);
  if (!*archive)
    *archive = archive_open(file->path, file->bytes);
  vector_push(
      &inputs->sources,
      (Source){.archive = *archive, .whole_archive = state.whole_archive, .group = inputs->group});
}

static bool is_shared_library(Bytes bytes) {
  return is_elf(bytes) && bytes.size >= sizeof(Elf64_Ehdr) &&
         read16(bytes.data + offsetof(Elf64_Ehdr, e_type)) == ET_DYN;
}

static void add_file(Inputs *inputs, const MappedFile *mapped, InputState state,
                     bool was_searched) {
  InputFile *file = NEW(InputFile);
  file->name = file->path = mapped->path;
  file->bytes = state.is_binary ? elf_wrap_binary(mapped->path, mapped->bytes) : mapped->bytes;
  file->is_as_needed = state.as_needed;
  file->is_found_by_search = was_searched;
  file->is_binary = state.is_binary;
  const Bytes bytes = file->bytes;
  if (is_archive(bytes))
    add_archive(inputs, mapped, state);
  else if (is_shared_library(bytes) && (state.is_static || is_relocatable(inputs->options)))
    report_error("%s: a shared library cannot be part of a %s link", file->name,
                 state.is_static ? "static" : "relocatable");
  else if (is_elf(bytes) || is_bitcode(bytes) || is_textual_ir(file)) {
    if (inputs->is_in_lib && !is_shared_library(bytes))
      vector_push(&inputs->lib_members, file);
    else
      vector_push(&inputs->sources, (Source){.file = file, .group = inputs->group});
  } else if (bytes.size > 4 && memchr(bytes.data, 0, bytes.size) && bytes.data[0] < 0xfe &&
             bytes.data[0] && bytes.data[1])
    report_error("%s: the file is not ELF, bitcode, an archive or a script", file->name);
  else
    add_script(inputs, mapped, state, false);
}

static void add_named(Inputs *inputs, const InputItem *item, Request request,
                      const MappedFile *file) {
  InputState state = request.script ? request.state : item->state;
  state.as_needed |= item->state.as_needed;
  const char *named_by = request.script ? format_string(", which %s names", request.script) : "";
  if (item->kind == INPUT_LIBRARY) {
    if (!(file = find_library(inputs, item->name, state)))
      report_error("cannot find -l%s%s", item->name, named_by);
  } else if (request.script) {
    if (!(file = find_named_by_script(inputs, item->name, request.script)))
      report_error("cannot find %s%s", item->name, named_by);
  } else if (!file && !(file = map_file(expand_sysroot(inputs->options, item->name)))) {
    report_error("cannot open %s: %m", item->name);
  }
  if (file)
    add_file(inputs, file, state, item->kind == INPUT_LIBRARY);
}

// A file that is not ELF is a script of assignments, as ROM vendors supply them.
static void add_symbols_file(Inputs *inputs, const InputItem *item) {
  const MappedFile *mapped = map_or_fail(item->name);
  if (is_archive(mapped->bytes) || is_bitcode(mapped->bytes))
    report_fatal("%s: --just-symbols needs an ELF file or a script", mapped->path);
  if (!is_elf(mapped->bytes)) {
    add_file(inputs, mapped, (InputState){}, false);
    return;
  }
  InputFile *file = NEW(InputFile);
  *file = (InputFile){
      .name = mapped->path, .path = mapped->path, .bytes = mapped->bytes, .is_symbols_only = true};
  vector_push(&inputs->sources, (Source){.file = file, .group = inputs->group});
}

static void add_main_script(Inputs *inputs, const char *name, InputState state) {
  const MappedFile *file =
      file_exists(name) || name[0] == '/' ? nullptr : search_folders(inputs, name, nullptr);
  if (!file && !(file = map_file(name)))
    report_fatal("cannot open the linker script %s: %m", name);
  state.is_binary = false;
  add_script(inputs, file, state, true);
}

typedef struct {
  InputItemList items;
  const MappedFile **files;
} Mapping;

static void map_item(void *context, size_t index) {
  const Mapping *mapping = context;
  if (mapping->items.items[index].kind == INPUT_FILE)
    mapping->files[index] = map_file(mapping->items.items[index].name);
}

// GNU ld loads an object when a -T script first names it, so one that follows the script on the
// command line moves up. `is_added` is by index into `items`.
static void add_files_named_by_script(Inputs *inputs, InputItemList items, size_t script_index,
                                      size_t first_name, bool *is_added) {
  const StringList names = script_settings(inputs->script)->named_files;
  Map later_files = {};
  bool is_in_lib = inputs->is_in_lib;
  for (size_t i = script_index + 1; first_name < names.count && i < items.count; i++) {
    InputItem *item = &items.items[i];
    is_in_lib = item->kind == INPUT_LIB_START || (is_in_lib && item->kind != INPUT_LIB_END);
    if (item->kind == INPUT_FILE && !is_in_lib && !map_find_string(&later_files, item->name))
      *map_string_slot(&later_files, item->name) = item;
  }
  for (size_t i = first_name; i < names.count && !inputs->is_in_lib; i++) {
    const InputItem *item = map_find_string(&later_files, names.items[i]);
    const MappedFile *file = item && !is_added[item - items.items] ? map_file(item->name) : nullptr;
    if (file && !is_archive(file->bytes)) {
      is_added[item - items.items] = true;
      add_named(inputs, item, (Request){}, file);
    }
  }
}

static void add_items(Inputs *inputs, InputItemList items, Request request) {
  enum { MANY_FILES = 64 };
  Mapping mapping = {items, NEW_ARRAY(const MappedFile *, items.count)};
  if (!request.script && items.count >= MANY_FILES)
    parallel_for(items.count, map_item, &mapping);
  bool *is_added = NEW_ARRAY(bool, items.count);
  for (size_t i = 0; i < items.count; i++) {
    const InputItem *item = &items.items[i];
    const size_t name_count = script_settings(inputs->script)->named_files.count;
    switch (item->kind) {
    case INPUT_FILE:
    case INPUT_LIBRARY:
      if (!is_added[i])
        add_named(inputs, item, request, mapping.files[i]);
      break;
    case INPUT_SCRIPT:
      add_main_script(inputs, item->name, item->state);
      add_files_named_by_script(inputs, items, i, name_count, is_added);
      break;
    case INPUT_DEFSYM:
      script_read_defsym(inputs->script, item->name);
      break;
    case INPUT_SYMBOLS:
      add_symbols_file(inputs, item);
      break;
    case INPUT_GROUP_START:
      if (!inputs->group_depth++)
        inputs->group = ++inputs->last_group;
      break;
    case INPUT_GROUP_END:
      if (!--inputs->group_depth)
        inputs->group = 0;
      break;
    case INPUT_LIB_START:
      inputs->is_in_lib = true;
      inputs->lib_members = (InputFileList){};
      break;
    case INPUT_LIB_END:
      inputs->is_in_lib = false;
      vector_push(&inputs->sources, (Source){.archive = archive_of_files(inputs->lib_members),
                                             .whole_archive = item->state.whole_archive,
                                             .group = inputs->group});
      break;
    }
  }
}

// STARTUP's file comes before every other.
static void add_startup_file(Inputs *inputs, const char *name) {
  const typeof(inputs->sources) others = inputs->sources;
  inputs->sources = (typeof(inputs->sources)){};
  add_named(inputs, &(InputItem){.kind = INPUT_FILE, .name = name}, (Request){.script = "STARTUP"},
            nullptr);
  vector_append(&inputs->sources, others.items, others.count);
}

void open_inputs(Inputs *inputs, ElfLink *link) {
  const Options *options = inputs->options;
  inputs->link = link;
  add_items(inputs, options->inputs, (Request){});
  bool has_script = false;
  FOR_EACH (item, &options->inputs)
    has_script |= item->kind == INPUT_SCRIPT;
  if (options->layout.default_script && !has_script)
    add_main_script(inputs, options->layout.default_script, (InputState){});
  script_finish(inputs->script);
  if (script_settings(inputs->script)->startup)
    add_startup_file(inputs, script_settings(inputs->script)->startup);
  exit_on_errors();
  if (!inputs->sources.count)
    report_fatal("no input files");
}

void resolve_inputs(Inputs *inputs) {
  // Dependent libraries come through here again while the resolver works on these.
  const typeof(inputs->sources) sources = inputs->sources;
  inputs->sources = (typeof(inputs->sources)){};
  resolver_add_sources(inputs->link->resolver, sources.items, sources.count);
}

static void add_dependent_library(void *context, const InputFile *user, const char *name) {
  Inputs *inputs = context;
  const InputItemList items = inputs->options->inputs;
  const InputState state = {.is_static =
                                items.count && items.items[items.count - 1].state.is_static};
  const MappedFile *file = find_library(inputs, name, state);
  if (!file)
    file = file_exists(name) ? map_or_fail(name) : search_folders(inputs, name, nullptr);
  if (!file)
    report_fatal("%s: cannot find the library that it depends on: %s", user->name, name);
  add_file(inputs, file, state, true);
  resolve_inputs(inputs);
}

static void read_input(void *context, InputFile *file, bool is_alone) {
  const Options *options = ((const Inputs *)context)->options;
  if (is_elf(file->bytes)) {
    const InputFile unread = *file;
    elf_read_file(file);
    if (!file->problem && file->kind == FILE_OBJECT && file->object->has_gcc_ir)
      read_gcc_ir(file, options->gcc_plugin.path != nullptr);
    if (file->problem || file->kind != FILE_OBJECT || !options->resolve.fat_lto_objects)
      return;
    const Bytes bitcode = elf_find_section(file, ".llvm.lto");
    if (!bitcode.size)
      return;
    *file = unread;
    file->bytes = bitcode;
  }
  if (is_bitcode(file->bytes) || is_textual_ir(file))
    ir_read(file, options, is_alone);
  else
    file->problem = "the file is neither ELF nor bitcode";
}

static Extent symbol_extent(const InputFile *file, uint32_t index) {
  if (file->kind == FILE_GCC_IR)
    return get_gcc_ir_extent(file, index);
  return file->kind == FILE_BITCODE ? ir_extent(file, index) : elf_extent(file, index);
}

FileReader inputs_reader(Inputs *inputs) {
  return (FileReader){inputs, read_input, symbol_extent, add_dependent_library};
}
