// Symbol versions: those that the output defines, those that it needs from libraries, and the
// version of each dynamic symbol. Definitions and needs share one range of indices.

#include "input/shared_file.h"
#include "synthetic/dynamic_symbols.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/files.h"

#define APPEND(buffer, record) vector_append(buffer, (const uint8_t *)&(record), sizeof(record))

typedef struct {
  const char *name;
  uint16_t index;
} NeededVersion;

typedef VECTOR(NeededVersion) NeededVersionList;

static InputSection *add_table(const ElfLink *link, const char *name, uint32_t type,
                               ByteBuffer bytes) {
  return add_section(link, (SectionRecipe){.name = name,
                                           .type = type,
                                           .flags = SHF_ALLOC,
                                           .alignment = type == SHT_GNU_versym ? 2 : 8,
                                           .size = bytes.count,
                                           .data = bytes.items});
}

static void define_version(const ElfLink *link, ByteBuffer *bytes, VersionDefinition version,
                           size_t index, bool is_last) {
  const size_t names = version.parents.count + 1;
  const Elf64_Verdef definition = {
      .vd_version = VER_DEF_CURRENT,
      .vd_flags = index == VER_NDX_GLOBAL ? VER_FLG_BASE : 0,
      .vd_ndx = (uint16_t)index,
      .vd_cnt = (uint16_t)names,
      .vd_hash = sysv_hash(version.name, strlen(version.name)),
      .vd_aux = sizeof definition,
      .vd_next = is_last ? 0 : (uint32_t)(sizeof definition + names * sizeof(Elf64_Verdaux))};
  APPEND(bytes, definition);
  for (size_t i = 0; i < names; i++) {
    const Elf64_Verdaux name = {
        dynamic_string(link, i ? version.parents.items[i - 1] : version.name),
        i + 1 < names ? sizeof name : 0};
    APPEND(bytes, name);
  }
}

static ByteBuffer define_versions(const ElfLink *link) {
  const ScriptSettings *script = script_settings(link->script);
  const size_t count = script->versions.count;
  ByteBuffer bytes = {};
  if (!count)
    return bytes;
  const char *soname = link->options->dynamic.soname;
  define_version(link, &bytes,
                 (VersionDefinition){.name = soname ? soname : file_name_of(link->output_path)},
                 VER_NDX_GLOBAL, false);
  for (size_t i = 0; i < count; i++)
    define_version(link, &bytes, script->versions.items[i], i + 2, i + 1 == count);
  link->synthetics->dynamic_table->definition_count = (uint32_t)count + 1;
  return bytes;
}

static uint16_t need_version(NeededVersionList *list, const char *name, size_t *next_index) {
  FOR_EACH (version, list)
    if (strings_equal(version->name, name))
      return version->index;
  if (*next_index >= VERSION_HIDDEN)
    report_fatal("too many symbol versions: the limit is %d", VERSION_HIDDEN - 1);
  vector_push(list, (NeededVersion){name, (uint16_t)*next_index});
  return (uint16_t)(*next_index)++;
}

static void write_needs(const ElfLink *link, ByteBuffer *bytes, const char *soname,
                        const NeededVersionList *list, size_t *previous) {
  if (bytes->count)
    write32(bytes->items + *previous + offsetof(Elf64_Verneed, vn_next),
            (uint32_t)(bytes->count - *previous));
  *previous = bytes->count;
  const Elf64_Verneed need = {.vn_version = VER_NEED_CURRENT,
                              .vn_cnt = (uint16_t)list->count,
                              .vn_file = dynamic_string(link, soname),
                              .vn_aux = sizeof need};
  APPEND(bytes, need);
  for (size_t i = 0; i < list->count; i++) {
    const char *name = list->items[i].name;
    const Elf64_Vernaux version = {.vna_hash = sysv_hash(name, strlen(name)),
                                   .vna_other = list->items[i].index,
                                   .vna_name = dynamic_string(link, name),
                                   .vna_next = i + 1 < list->count ? sizeof version : 0};
    APPEND(bytes, version);
  }
  link->synthetics->dynamic_table->need_count++;
}

static bool is_glibc(const InputFile *library) {
  if (starts_with(library->soname, "libc.so."))
    FOR_EACH (version, &library->shared->version_names)
      if (*version && starts_with(*version, "GLIBC_2."))
        return true;
  return false;
}

// Also sets the version of each symbol that comes from a library.
static ByteBuffer need_versions(const ElfLink *link) {
  size_t next_index = script_settings(link->script)->versions.count + 2, previous = 0;
  Map lists = {};
  FOR_EACH (library, &link->libraries)
    *map_string_slot(&lists, (*library)->soname) = NEW(NeededVersionList);
  FOR_EACH (item, &link->synthetics->undefined) {
    Symbol *symbol = *item;
    const char *name = symbol->state == SYMBOL_SHARED
                           ? shared_symbol_version(symbol->file, symbol->file_index)
                           : nullptr;
    if (name)
      symbol->version =
          need_version(map_find_string(&lists, symbol->file->soname), name, &next_index);
  }
  ByteBuffer bytes = {};
  FOR_EACH (library, &link->libraries) {
    const char *soname = (*library)->soname;
    NeededVersionList *list = map_find_string(&lists, soname);
    // glibc 2.36 rejects DT_RELR without this need. An older one, which would skip the relocations,
    // rejects the need.
    if (link->options->dynamic.pack_relr && is_position_independent(link->options) &&
        is_glibc(*library))
      need_version(list, "GLIBC_ABI_DT_RELR", &next_index);
    if (list->count)
      write_needs(link, &bytes, soname, list, &previous);
  }
  return bytes;
}

void create_version_tables(const ElfLink *link) {
  Synthetics *synthetics = link->synthetics;
  const ByteBuffer definitions = define_versions(link), needs = need_versions(link);
  if (!definitions.count && !needs.count)
    return;
  ByteBuffer indices = {};
  const uint16_t of_null_symbol = VER_NDX_LOCAL;
  APPEND(&indices, of_null_symbol);
  FOR_EACH (symbol, &synthetics->dynamic_table->symbols)
    APPEND(&indices, (*symbol)->version);
  synthetics->versions = add_table(link, ".gnu.version", SHT_GNU_versym, indices);
  if (definitions.count)
    synthetics->version_definitions =
        add_table(link, ".gnu.version_d", SHT_GNU_verdef, definitions);
  if (needs.count)
    synthetics->version_needs = add_table(link, ".gnu.version_r", SHT_GNU_verneed, needs);
}
