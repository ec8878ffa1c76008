// .dynamic: the list of tags through which the loader finds everything else.

#include "aarch64/branches.h"
#include "input/shared_file.h"
#include "passes/passes.h"
#include "synthetic/android_relocations.h"
#include "synthetic/dynamic_symbols.h"
#include "synthetic/gnu_table_sizes.h"
#include "synthetic/memtag.h"

enum { DT_ANDROID_RELR = 0x6fffe000, DT_ANDROID_RELRSZ, DT_ANDROID_RELRENT = 0x6fffe003 };

// DT_AARCH64_* tags that older C libraries' <elf.h> lacks.
enum {
  TAG_MEMTAG_MODE = 0x70000009,
  TAG_MEMTAG_HEAP = 0x7000000b,
  TAG_MEMTAG_STACK = 0x7000000c,
  TAG_MEMTAG_GLOBALS = 0x7000000d,
  TAG_MEMTAG_GLOBALSSZ = 0x7000000f,
  TAG_AUTH_RELRSZ = 0x70000011,
  TAG_AUTH_RELR = 0x70000012,
  TAG_AUTH_RELRENT = 0x70000013,
};

static void add_tag(TagList *tags, int64_t tag, uint64_t value) {
  vector_push(tags, (Elf64_Dyn){.d_tag = tag, .d_un.d_val = value});
}

// Adds a tag whose value is the distinct names, separated by colons.
static void add_name_list(const ElfLink *link, TagList *tags, int64_t tag, StringList names) {
  Map seen = {};
  const char *list = nullptr;
  FOR_EACH (name, &names) {
    void **slot = map_string_slot(&seen, *name);
    if (!*slot)
      list = list ? format_string("%s:%s", list, *name) : *name;
    *slot = &seen;
  }
  if (list)
    add_tag(tags, tag, dynamic_string(link, list));
}

// The loader reads only the program's audit tags, so they include those of its libraries.
static void add_audit_libraries(const ElfLink *link, TagList *tags) {
  const DynamicOptions *options = &link->options->dynamic;
  add_name_list(link, tags, DT_AUDIT, options->audit_libraries);
  StringList names = {};
  vector_append(&names, options->dependency_audit_libraries.items,
                options->dependency_audit_libraries.count);
  FOR_EACH (library, &link->libraries)
    if ((*library)->shared->audit_libraries)
      vector_push(&names, (*library)->shared->audit_libraries);
  add_name_list(link, tags, DT_DEPAUDIT, names);
  vector_free(&names);
}

static void add_names(const ElfLink *link, TagList *tags) {
  const DynamicOptions *options = &link->options->dynamic;
  FOR_EACH (library, &link->libraries)
    add_tag(tags, DT_NEEDED, dynamic_string(link, (*library)->soname));
  if (options->soname)
    add_tag(tags, DT_SONAME, dynamic_string(link, options->soname));
  FOR_EACH (name, &options->filters)
    add_tag(tags, DT_FILTER, dynamic_string(link, *name));
  FOR_EACH (name, &options->auxiliaries)
    add_tag(tags, DT_AUXILIARY, dynamic_string(link, *name));
  add_name_list(link, tags, options->new_dtags ? DT_RUNPATH : DT_RPATH, options->rpaths);
  add_audit_libraries(link, tags);
}

static void add_function(const ElfLink *link, TagList *tags, int64_t tag, const char *name) {
  const Symbol *symbol = name ? symbol_table_find(link->resolver->table, name) : nullptr;
  if (symbol && is_defined_here(symbol) && (!symbol->section || symbol->section->output))
    add_tag(tags, tag, elf_symbol_address(symbol));
}

static void add_array(const ElfLink *link, TagList *tags, uint32_t type, int64_t tag,
                      int64_t size_tag) {
  const OutputSection *output = section_of_type(link->layout, type);
  if (output) {
    add_tag(tags, tag, output->address);
    add_tag(tags, size_tag, output->size);
  }
}

// Adds the section's address, and its size if there is a tag for that. Returns whether it exists.
static bool add_table(TagList *tags, const InputSection *section, int64_t tag, int64_t size_tag) {
  if (!is_placed(section))
    return false;
  add_tag(tags, tag, section_address(section));
  if (size_tag != DT_NULL)
    add_tag(tags, size_tag, section->size);
  return true;
}

static void add_tables(const ElfLink *link, TagList *tags) {
  const Synthetics *synthetics = link->synthetics;
  add_table(tags, synthetics->sysv_hash, DT_HASH, DT_NULL);
  add_table(tags, synthetics->gnu_hash, DT_GNU_HASH, DT_NULL);
  add_table(tags, synthetics->dynamic_strings, DT_STRTAB, DT_STRSZ);
  if (add_table(tags, synthetics->dynamic_symbols, DT_SYMTAB, DT_NULL))
    add_tag(tags, DT_SYMENT, sizeof(ElfSymbol));
  add_table(tags, synthetics->got_plt, DT_PLTGOT, DT_NULL);
  if (add_table(tags, synthetics->plt_relocations, DT_JMPREL, DT_PLTRELSZ))
    add_tag(tags, DT_PLTREL, DT_RELA);
  const RelocationRange relocations = get_dynamic_relocation_range(link);
  if (link->options->dynamic.pack_android) {
    if (add_table(tags, relocations.first, DT_ANDROID_RELA, DT_ANDROID_RELASZ))
      add_tag(tags, DT_RELAENT, sizeof(Relocation));
  } else if (add_table(tags, relocations.first, DT_RELA, DT_NULL)) {
    add_tag(tags, DT_RELASZ, relocations.size);
    add_tag(tags, DT_RELAENT, sizeof(Relocation));
    add_tag(tags, DT_RELACOUNT, relocations.relative_count);
  }
  const bool is_android = link->options->dynamic.android_relr_tags;
  if (add_table(tags, synthetics->packed_relocations, is_android ? DT_ANDROID_RELR : DT_RELR,
                is_android ? DT_ANDROID_RELRSZ : DT_RELRSZ))
    add_tag(tags, is_android ? DT_ANDROID_RELRENT : DT_RELRENT, sizeof(uint64_t));
  add_table(tags, synthetics->versions, DT_VERSYM, DT_NULL);
  if (add_table(tags, synthetics->version_definitions, DT_VERDEF, DT_NULL))
    add_tag(tags, DT_VERDEFNUM, synthetics->dynamic_table->definition_count);
  if (add_table(tags, synthetics->version_needs, DT_VERNEED, DT_NULL))
    add_tag(tags, DT_VERNEEDNUM, synthetics->dynamic_table->need_count);
}

static void add_flags(const ElfLink *link, TagList *tags) {
  const Options *options = link->options;
  const bool is_shared = options->output_kind == OUTPUT_SHARED;
  uint64_t flags = options->dynamic.flags, flags_1 = options->dynamic.flags_1;
  if (options->dynamic.bind_now) {
    flags |= DF_BIND_NOW;
    flags_1 |= DF_1_NOW;
  }
  if (options->output_kind == OUTPUT_PIE)
    flags_1 |= DF_1_PIE;
  // The flag would also bind the symbols that a dynamic list leaves preemptible.
  if (is_shared && options->dynamic.symbolic == SYMBOLIC_ALL &&
      !script_settings(link->script)->has_dynamic_list && !options->dynamic.export_symbols.count &&
      !options->dynamic.export_symbol_lists.count)
    flags |= DF_SYMBOLIC;
  if (is_shared && link->synthetics->has_static_tls)
    flags |= DF_STATIC_TLS;
  if (has_text_relocations(link)) {
    flags |= DF_TEXTREL;
    add_tag(tags, DT_TEXTREL, 0);
  }
  if (flags)
    add_tag(tags, DT_FLAGS, flags);
  if (flags_1)
    add_tag(tags, DT_FLAGS_1, flags_1);
}

static void add_memtag_tags(const ElfLink *link, TagList *tags) {
  const TargetOptions *options = &link->options->target;
  if (options->memtag_mode != MEMTAG_NONE)
    add_tag(tags, TAG_MEMTAG_MODE, options->memtag_mode == MEMTAG_ASYNC);
  if (options->memtag_heap)
    add_tag(tags, TAG_MEMTAG_HEAP, 1);
  if (options->memtag_stack)
    add_tag(tags, TAG_MEMTAG_STACK, 1);
  if (add_table(tags, link->synthetics->tag_descriptors, TAG_MEMTAG_GLOBALS, DT_NULL))
    add_tag(tags, TAG_MEMTAG_GLOBALSSZ, get_tag_descriptors_size(link));
}

static void add_target_tags(const ElfLink *link, TagList *tags) {
  add_memtag_tags(link, tags);
  if (add_table(tags, link->synthetics->signed_relr, TAG_AUTH_RELR, TAG_AUTH_RELRSZ))
    add_tag(tags, TAG_AUTH_RELRENT, sizeof(uint64_t));
  if (output_has_bti(link))
    add_tag(tags, DT_AARCH64_BTI_PLT, 0);
  if (link->options->target.pac_plt)
    add_tag(tags, DT_AARCH64_PAC_PLT, 0);
  // Lazy binding would clobber registers that these functions' callers expect to be kept.
  FOR_EACH (symbol, &link->synthetics->plt_symbols) {
    if ((*symbol)->is_variant_pcs) {
      add_tag(tags, DT_AARCH64_VARIANT_PCS, 0);
      break;
    }
  }
}

static TagList list_tags(const ElfLink *link) {
  TagList tags = {};
  add_names(link, &tags);
  add_function(link, &tags, DT_INIT, link->options->dynamic.init);
  add_function(link, &tags, DT_FINI, link->options->dynamic.fini);
  add_array(link, &tags, SHT_PREINIT_ARRAY, DT_PREINIT_ARRAY, DT_PREINIT_ARRAYSZ);
  add_array(link, &tags, SHT_INIT_ARRAY, DT_INIT_ARRAY, DT_INIT_ARRAYSZ);
  add_array(link, &tags, SHT_FINI_ARRAY, DT_FINI_ARRAY, DT_FINI_ARRAYSZ);
  add_tables(link, &tags);
  if (link->options->output_kind != OUTPUT_SHARED)
    add_tag(&tags, DT_DEBUG, 0);
  add_flags(link, &tags);
  add_target_tags(link, &tags);
  add_tag(&tags, DT_NULL, 0);
  if (uses_gnu_table_sizes(link))
    arrange_gnu_tags(&tags);
  return tags;
}

static void write_tags(const void *link, const InputSection *section, uint8_t *buffer) {
  TagList tags = list_tags(link);
  memcpy(buffer, tags.items, MIN(section->size, tags.count * sizeof(Elf64_Dyn)));
  vector_free(&tags);
}

bool size_dynamic_section(const ElfLink *link) {
  InputSection *section = link->synthetics->dynamic;
  if (!section)
    return false;
  TagList tags = list_tags(link);
  const uint64_t size = tags.count * sizeof(Elf64_Dyn);
  vector_free(&tags);
  const bool has_grown = size > section->size;
  section->size = MAX(section->size, size);
  return has_grown;
}

void create_dynamic_section(const ElfLink *link) {
  Synthetics *synthetics = link->synthetics;
  TagList names = {};
  add_names(link, &names);
  vector_free(&names);
  finish_dynamic_strings(link);
  synthetics->dynamic = add_section(link, (SectionRecipe){.name = ".dynamic",
                                                          .type = SHT_DYNAMIC,
                                                          .flags = SHF_ALLOC | SHF_WRITE,
                                                          .alignment = 8,
                                                          .size = sizeof(Elf64_Dyn),
                                                          .write = write_tags});
  if (synthetics->dynamic_symbol)
    synthetics->dynamic_symbol->section = synthetics->dynamic;
}
