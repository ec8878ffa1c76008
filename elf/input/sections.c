// Making the input sections of each object that the link has taken, and tying symbols to them.

#include "aarch64/relocations.h"
#include "debug/indexes.h"
#include "input/image.h"
#include "input/properties.h"
#include "input/sframe.h"
#include "passes/dependents.h"
#include "passes/eh_frame.h"
#include "passes/link_warnings.h"
#include "passes/merge.h"
#include "passes/passes.h"
#include "passes/version_aliases.h"
#include "tenon/elf_relocations.h"
#include "tenon/support/diagnostics.h"

#include <ctype.h>
#include <inttypes.h>

void report_section_error(const InputSection *section, const char *problem) {
  report_error("%s: section %s: %s", section_origin(section)->name, section->name, problem);
}

bool is_debug_section(const char *name) {
  return starts_with(name, ".debug") || starts_with(name, ".zdebug") || starts_with(name, ".stab");
}

static bool is_c_identifier(const char *name) {
  if (!*name || isdigit((unsigned char)*name))
    return false;
  while (isalnum((unsigned char)*name) || *name == '_')
    name++;
  return !*name;
}

// Whether a header stands for contents. Those that only inform the linker are taken in here.
static bool is_content(const Options *options, ObjectFile *file, const SectionHeader *header) {
  switch (header->type) {
  case SHT_NULL:
  case SHT_RELA:
  case SHT_REL:
  case SECTION_TYPE_CREL:
  case SHT_GROUP:
  case SHT_SYMTAB:
  case SHT_SYMTAB_SHNDX:
  case SECTION_TYPE_LLVM_ADDRSIG:
    return false;
  case SECTION_TYPE_AARCH64_ATTRIBUTES:
    read_object_properties(file, header);
    return false;
  case SECTION_TYPE_AARCH64_MEMTAG_GLOBALS_STATIC:
    file->has_tagged_globals = true;
    return is_relocatable(options);
  case SHT_STRTAB:
    return starts_with(file->section_names + header->name, ".stab") && options->strip == STRIP_NONE;
  case SECTION_TYPE_LLVM_CALL_GRAPH_PROFILE:
    file->call_graph_profile = (uint32_t)(header - file->headers);
    return false;
  case SECTION_TYPE_LLVM_DEPENDENT_LIBRARIES:
  case SECTION_TYPE_LLVM_LINKER_OPTIONS:
    return is_relocatable(options);
  default:
    break;
  }
  if (header->flags & SHF_EXCLUDE && !is_relocatable(options))
    return false;
  if (header->flags & SHF_ALLOC && header->type != SHT_NOTE)
    return true;
  const char *name = file->section_names + header->name;
  if (strings_equal(name, ".note.GNU-stack")) {
    file->has_stack_note = true;
    file->wants_executable_stack |= (header->flags & SHF_EXECINSTR) != 0;
    return false;
  }
  if (strings_equal(name, ".note.gnu.property")) {
    read_object_properties(file, header);
    return false;
  }
  if (strings_equal(name, ".note.gnu.build-id"))
    return options->build_id == BUILD_ID_NONE;
  // GCC's IR is valid in the output only if GCC has merged all inputs into it.
  if (starts_with(name, ".gnu.lto_") || starts_with(name, ".gnu.debuglto_"))
    return file->input->is_gcc_lto_output;
  return !strings_equal(name, ".llvm.lto") &&
         !(options->strip != STRIP_NONE && is_debug_section(name));
}

static void create_section(ObjectFile *file, uint32_t index, InputSection *section) {
  const SectionHeader *header = &file->headers[index];
  section->data = section_bytes(file->input->bytes, header).data;
  section->file = file;
  section->size = header->size;
  section->name = file->section_names + header->name;
  section->index = index;
  section->type = header->type;
  section->flags = (uint32_t)header->flags;
  section->alignment_log2 = (uint8_t)__builtin_ctzll(MAX(header->alignment, 1));
  section->is_in_group = header->flags & SHF_GROUP;
  file->sections[index] = section;

  const char *problem = nullptr;
  if (section->size >> MAX_SECTION_SIZE_LOG2)
    problem = format_string("its size is over the limit of 2^%d", MAX_SECTION_SIZE_LOG2);
  else if (section->flags & SHF_LINK_ORDER && header->link >= file->header_count)
    problem = "it is linked to a section that does not exist";
  else if (section->flags & SHF_COMPRESSED ||
           (!(section->flags & SHF_ALLOC) && starts_with(section->name, ".zdebug")))
    problem = open_compressed_section(section);
  if (problem) {
    report_section_error(section, problem);
    file->sections[index] = nullptr;
  }
}

static void create_content_sections(const Options *options, ObjectFile *file) {
  // Until its section is made, a slot says whether it is to have one.
  static InputSection unwanted;
  const InputFile *input = file->input;
  for (uint32_t i = 0; i < input->comdat_count; i++) {
    if (input->comdats[i].is_kept)
      continue;
    const uint32_t index = input->comdats[i].reader_index;
    const Bytes words = section_bytes(input->bytes, &file->headers[index]);
    file->sections[index] = &unwanted;
    for (size_t offset = 4; file->headers[index].type == SHT_GROUP && offset < words.size;
         offset += 4)
      file->sections[read32(words.data + offset)] = &unwanted;
  }
  size_t count = 0;
  for (uint32_t i = 0; i < file->header_count; i++) {
    if (!file->sections[i] && is_content(options, file, &file->headers[i]))
      count++;
    else
      file->sections[i] = &unwanted;
  }
  InputSection *next = NEW_ARRAY(InputSection, count);
  for (uint32_t i = 0; i < file->header_count; i++) {
    if (file->sections[i])
      file->sections[i] = nullptr;
    else
      create_section(file, i, next++);
  }
}

bool report_bad_relocation(const InputSection *section, const Relocation *relocation) {
  const char *problem = "does not fit within the section";
  if (!relocation_info(relocation->type)->name)
    problem = format_string("has type %u, which is not a supported one", relocation->type);
  else if (relocation->symbol >= section->file->symbol_count)
    problem = format_string("names symbol %u, which does not exist", relocation->symbol);
  report_section_error(section, format_string("the relocation at offset %#" PRIx64 " %s",
                                              relocation->offset, problem));
  return false;
}

void check_relocations(InputSection *section) {
  if (section->has_checked_relocations)
    return;
  bool is_sorted = true;
  uint64_t previous = 0;
  const Relocation *relocations = section->relocations;
  for (size_t i = 0; i < section->relocation_count; previous = relocations[i++].offset) {
    if (!check_relocation(section, &relocations[i]))
      section->relocation_count = 0;
    is_sorted &= previous <= relocations[i].offset;
  }
  section->has_checked_relocations = true;
  section->has_unsorted_relocations = !is_sorted;
}

void check_live_relocations(ElfLink *, ObjectFile *file) {
  FOR_EACH_SECTION (section, file)
    if (section->is_live && section->flags & SHF_ALLOC)
      check_relocations(section);
}

// Relocations are most of the input, so each is checked by the first pass that has to read it.
static void attach_relocations(ObjectFile *file, const SectionHeader *header) {
  InputSection *section =
      header->info < file->header_count ? file->sections[header->info] : nullptr;
  const RelocationTable table = section ? elf_read_relocations(file, header) : (RelocationTable){};
  if (header->info >= file->header_count || table.is_malformed) {
    report_error("%s: section %s: the relocation table's size or target is invalid",
                 file->input->name, file->section_names + header->name);
    return;
  }
  if (!table.count)
    return;
  if (!table.has_addends) {
    report_error(
        "%s: section %s: only RELA relocations, and CREL with explicit addends, are supported",
        file->input->name, file->section_names + header->name);
    return;
  }
  if (section->relocations || !section->data) {
    report_section_error(section, "it has two relocation tables, or no bytes to relocate");
    return;
  }
  section->has_unsorted_relocations = true;
  section->relocations = table.items;
  section->relocation_count = table.count;
}

static void classify_section(const ElfLink *link, InputSection *section) {
  ObjectFile *file = section->file;
  layout_match_section(link->layout, section);
  if (is_link_warning_section(section->name))
    add_link_warning_section(link->options, section);
  if (has_debug_index(link->options) && !(section->flags & SHF_ALLOC))
    section->is_discarded |= is_replaced_by_index(link->options, section->name);
  section->is_live = !section->is_discarded;
  if (section->name[0] != '.' && is_c_identifier(section->name))
    vector_push(&file->named_sections, section);
  if (!section->is_live || !section->data)
    return;
  const char *problem = nullptr;
  if (section->flags & SHF_ALLOC && section->name[0] && section->name[1] == 's' &&
      strings_equal(section->name, ".sframe"))
    problem = parse_sframe(section);
  // -r edits only the strings of debug information and the like, which no script takes apart.
  else if (is_relocatable(link->options) && section->flags & (SHF_ALLOC | SHF_GROUP))
    return;
  else if (section->flags & SHF_MERGE)
    problem = split_mergeable_section(link, section);
  else if (section->flags & SHF_ALLOC && section->name[0] && section->name[1] == 'e' &&
           strings_equal(section->name, ".eh_frame"))
    problem = split_eh_frame(section);
  if (problem)
    report_section_error(section, problem);
}

static InputSection *create_common_section(ObjectFile *file, Symbol *symbol) {
  InputSection *section = file->sections[file->section_count++] = NEW(InputSection);
  const bool is_tls = symbol->type == TYPE_TLS;
  section->file = file;
  section->size = symbol->value;
  section->name = is_tls ? ".tcommon" : "COMMON";
  section->common_symbol = symbol;
  section->type = SHT_NOBITS;
  section->flags = SHF_ALLOC | SHF_WRITE | (is_tls ? SHF_TLS : 0);
  section->alignment_log2 = symbol->common_alignment_log2;
  section->kind = SECTION_COMMON;
  return section;
}

static bool allocates_commons(const ElfLink *link) {
  const ScriptSettings *script = script_settings(link->script);
  return !is_relocatable(link->options) || link->options->define_common ||
         script->force_common_allocation;
}

static void bind_symbols(const ElfLink *link, ObjectFile *file) {
  enum { PREFETCH_DISTANCE = 12 };
  InputFile *input = file->input;
  for (uint32_t i = 0; i < input->symbol_count; i++) {
    if (i + PREFETCH_DISTANCE < input->symbol_count && is_winner(input, i + PREFETCH_DISTANCE))
      prefetch(input->symbols[i + PREFETCH_DISTANCE].symbol);
    if (!is_winner(input, i))
      continue;
    Symbol *symbol = input->symbols[i].symbol;
    if (symbol->state == SYMBOL_ASSIGNED) {
      symbol = resolver_file_definition(link->resolver, symbol);
      input->symbols[i].verdict = VERDICT_LOST_TO_ASSIGNMENT;
    }
    if (symbol->state != SYMBOL_COMMON) {
      const uint32_t index = symbol_section_index(file, file->first_global + i);
      static InputSection absent = {.name = "a section that is not linked"};
      symbol->section = index && !file->sections[index] ? &absent : file->sections[index];
      symbol->value = file->symbols[file->first_global + i].value;
    } else if (allocates_commons(link)) {
      symbol->section = create_common_section(file, symbol);
      symbol->value = 0;
    }
  }
}

static void create_file_sections(ElfLink *link, ObjectFile *file) {
  uint32_t commons = 0;
  for (uint32_t i = 0; i < file->input->symbol_count; i++)
    commons += file->input->symbols[i].use == USE_COMMON;
  file->sections = NEW_ARRAY(InputSection *, file->header_count + commons);
  file->section_count = file->header_count;
  create_content_sections(link->options, file);
  for (uint32_t i = 1; i < file->header_count; i++)
    if (is_relocation_section(&file->headers[i]))
      attach_relocations(file, &file->headers[i]);
  if (file->input->kind == FILE_LOWERED)
    elf_restore_lowered_sections(file);
  bind_symbols(link, file);
  const bool dissolves_groups = is_relocatable(link->options) && !keeps_groups(link);
  FOR_EACH_SECTION (section, file) {
    section->is_in_group &= !dissolves_groups;
    classify_section(link, section);
  }
  find_dependents(link->options, file);
}

static int compare_files(const void *left, const void *right) {
  return COMPARE(file_order(*(InputFile *const *)left), file_order(*(InputFile *const *)right));
}

void elf_create_sections(ElfLink *link) {
  InputFileList files = {};
  vector_append(&files, link->resolver->files.items, link->resolver->files.count);
  vector_sort(&files, compare_files);
  FOR_EACH (file, &files) {
    if ((*file)->kind == FILE_SHARED)
      vector_push(&link->libraries, *file);
    else if (!is_ir_file(*file))
      vector_push(&link->objects, (*file)->object);
  }
  for_each_object(link, create_file_sections);
  merge_version_aliases(link);
}
