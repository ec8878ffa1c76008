// With split DWARF an object keeps only a skeleton unit, which names a .dwo file that holds the
// rest. The C API emits to one stream, so LLVM puts the .dwo sections in the object, marked
// SHF_EXCLUDE. The linker copies them out afterwards, so a cached object gives its .dwo file too.
//
// LLVM describes all of an object's files in one split unit, where their local names would collide.
// So files get separate objects.

#include "split_dwarf.h"
#include "globals.h"
#include "llvm_setters.h"
#include "metadata.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/files.h"
#include "tenon/support/map.h"
#include "tenon/support/output_file.h"

#include <elf.h>
#include <inttypes.h>

#define DWO_NAME_FORMAT "%s/%016" PRIx64 ".dwo"

// Each partition costs a pass over the whole unit. Beyond this many files, consecutive ones share
// an object if they are in the same language and their statics have different names.
enum { MAX_SEPARATE_FILE_COUNT = 256 };

static bool has_conflicting_name(const Map *names, const Module *module) {
  FOR_EACH (name, &module->summary.debug_names) {
    const DebugName *other = map_find(names, &name->hash, sizeof name->hash);
    if (other && other->definition_hash != name->definition_hash)
      return true;
  }
  return false;
}

bool assign_dwo_groups(const Settings *settings, const Unit *unit) {
  if (!settings->dwo_directory)
    return false;
  uint32_t group = 0;
  Map names = {};
  FOR_EACH (module, &unit->modules) {
    if (module != unit->modules.items &&
        (unit->modules.count <= MAX_SEPARATE_FILE_COUNT || has_conflicting_name(&names, *module) ||
         (*module)->summary.traits.has_non_c_unit != module[-1]->summary.traits.has_non_c_unit)) {
      group++;
      free(names.entries);
      names = (Map){};
    }
    (*module)->dwo_group = group;
    FOR_EACH (name, &(*module)->summary.debug_names)
      *map_slot(&names, &name->hash, sizeof name->hash) = name;
  }
  free(names.entries);
  return group > 0;
}

// The split unit takes its name and language from the first compile unit that lists anything, which
// could be one whose code was only inlined here.
static void move_lists_to_main_unit(LLVMModuleRef module) {
  LLVMValueRef main_unit = nullptr;
  FOR_EACH_FUNCTION (function, module)
    if (!main_unit && !LLVMIsDeclaration(function))
      main_unit = compile_unit_of(function);
  const ValueList compile_units = named_metadata(module, "llvm.dbg.cu");
  for (DebugList list = LIST_ENUMERATIONS; main_unit && list <= LIST_MACROS; list++) {
    ValueList merged = {};
    FOR_EACH (compile_unit, &compile_units) {
      ValueList nodes = debug_list(*compile_unit, list);
      vector_append(&merged, nodes.items, nodes.count);
      vector_free(&nodes);
      set_debug_list(*compile_unit, list, (ValueList){});
    }
    set_debug_list(main_unit, list, merged);
    vector_free(&merged);
  }
}

// The name is in the cached object, so it cannot be the object's index. It comes from the first
// function, which no other object defines and an edit rarely changes, or else from all variables.
static uint64_t hash_object_identity(LLVMModuleRef module) {
  FOR_EACH_FUNCTION (function, module)
    if (!LLVMIsDeclaration(function))
      return key_of(text_bytes(name_of(function))).low;
  Key key = {};
  for (LLVMValueRef variable = LLVMGetFirstGlobal(module); variable;
       variable = LLVMGetNextGlobal(variable))
    key_add(&key, text_bytes(name_of(variable)));
  return key.low;
}

void configure_split_dwarf(const Settings *settings, LLVMModuleRef module,
                           LLVMTargetMachineRef machine) {
  if (!settings->dwo_directory)
    return;
  move_lists_to_main_unit(module);
  llvm_set_split_dwarf_file(machine, format_string(DWO_NAME_FORMAT, settings->dwo_directory,
                                                   hash_object_identity(module)));
}

// The split unit has the name of its own file among its strings.
static const char *find_dwo_name(const char *directory, Bytes strings) {
  const size_t expected_length = strlen(format_string(DWO_NAME_FORMAT, directory, UINT64_C(0)));
  for (const char *string = (const char *)strings.data;
       string < (const char *)strings.data + strings.size; string += strlen(string) + 1)
    if (starts_with(string, directory) && strlen(string) == expected_length &&
        strings_equal(string + expected_length - strlen(".dwo"), ".dwo"))
      return file_name_of(string);
  return nullptr;
}

typedef struct {
  ByteBuffer contents, section_names;
  VECTOR(Elf64_Shdr) headers;
} DwoBuilder;

static void add_section(DwoBuilder *builder, const char *name, Elf64_Shdr header,
                        const uint8_t *data) {
  header.sh_name = (uint32_t)builder->section_names.count;
  header.sh_offset = builder->contents.count;
  vector_append(&builder->section_names, name, strlen(name) + 1);
  vector_append(&builder->contents, data, header.sh_size);
  vector_push(&builder->headers, header);
}

// The .dwo sections have no relocations and need no symbols. LLVM wrote `object`, so it is valid.
// Returns the file's name, or null if the object has no split debug information.
static const char *extract_dwo(const char *directory, Bytes object, DwoBuilder *builder) {
  static const char names_section[] = ".shstrtab";
  Elf64_Ehdr file_header = *(const Elf64_Ehdr *)object.data;
  const Elf64_Shdr *headers = (const Elf64_Shdr *)(object.data + file_header.e_shoff);
  const size_t count = file_header.e_shnum ? file_header.e_shnum : headers[0].sh_size;
  const char *names = (const char *)object.data + headers[file_header.e_shstrndx].sh_offset;
  const char *file_name = nullptr;
  vector_append(&builder->contents, &file_header, sizeof file_header);
  vector_append(&builder->section_names,
                "\0"
                ".shstrtab",
                1 + sizeof names_section);
  vector_push(&builder->headers, (Elf64_Shdr){});
  for (const Elf64_Shdr *header = headers; header < headers + count; header++) {
    const char *name = names + header->sh_name;
    if (!starts_with(name, ".debug_") || !strings_equal(strrchr(name, '.'), ".dwo"))
      continue;
    const Bytes data = {object.data + header->sh_offset, header->sh_size};
    add_section(builder, name, *header, data.data);
    if (strings_equal(name, ".debug_str.dwo"))
      file_name = find_dwo_name(directory, data);
  }
  vector_push(&builder->headers, (Elf64_Shdr){.sh_name = 1,
                                              .sh_type = SHT_STRTAB,
                                              .sh_offset = builder->contents.count,
                                              .sh_size = builder->section_names.count});
  vector_append(&builder->contents, builder->section_names.items, builder->section_names.count);
  while (builder->contents.count % alignof(Elf64_Shdr))
    vector_push(&builder->contents, 0);
  file_header.e_shoff = builder->contents.count;
  file_header.e_shnum = (Elf64_Half)builder->headers.count;
  file_header.e_shstrndx = file_header.e_shnum - 1;
  if (builder->headers.count >= SHN_LORESERVE) { // DWARF 4 has a section for each type unit
    builder->headers.items[0].sh_size = builder->headers.count;
    builder->headers.items[0].sh_link = (Elf64_Word)builder->headers.count - 1;
    file_header.e_shnum = 0;
    file_header.e_shstrndx = SHN_XINDEX;
  }
  memcpy(builder->contents.items, &file_header, sizeof file_header);
  vector_append(&builder->contents, builder->headers.items, VECTOR_BYTES(builder->headers).size);
  return file_name;
}

void write_dwo_files(const Settings *settings, LtoProductList objects) {
  if (!settings->dwo_directory || settings->options->lto.emit != EMIT_NOTHING)
    return;
  const char *directory = get_side_output_path(settings, settings->dwo_directory);
  DwoBuilder builder = {};
  Map written = {};
  FOR_EACH (object, &objects) {
    builder.contents.count = builder.section_names.count = builder.headers.count = 0;
    const char *name = extract_dwo(settings->dwo_directory, object->bytes, &builder);
    if (!name)
      continue;
    if (!written.count)
      create_directories(directory);
    void **slot = map_string_slot(&written, name);
    if (*slot)
      report_fatal("internal error: two LTO objects both name %s/%s", directory, name);
    *slot = object;
    write_whole_file(format_string("%s/%s", directory, name), VECTOR_BYTES(builder.contents));
  }
  vector_free(&builder.contents);
}
