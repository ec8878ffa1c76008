// Making the linker's own sections: the means, the list, and the notes and other small ones.

#include "aarch64/branches.h"
#include "passes/eh_frame.h"
#include "passes/merge.h"
#include "synthetic/gnu_table_sizes.h"
#include "synthetic/memtag.h"
#include "synthetic/property_sections.h"
#include "synthetic/signed_pointers.h"
#include "synthetic/synthetics.h"
#include "tenon/support/diagnostics.h"

InputSection *make_section(const ElfLink *link, SectionRecipe recipe) {
  InputSection *section = NEW(InputSection);
  section->file = link->internal;
  section->name = recipe.name;
  section->type = recipe.type;
  section->flags = recipe.flags;
  section->alignment_log2 = (uint8_t)__builtin_ctzll(MAX(recipe.alignment, 1));
  section->size = recipe.size;
  section->data = recipe.data;
  section->is_live = true;
  if (recipe.write || recipe.write_part) {
    section->kind = SECTION_SYNTHETIC;
    section->writer = NEW(SectionWriter);
    *section->writer =
        (SectionWriter){recipe.write, recipe.write_part, recipe.context ? recipe.context : link};
  }
  return section;
}

InputSection *add_section(const ElfLink *link, SectionRecipe recipe) {
  InputSection *section = make_section(link, recipe);
  layout_match_section(link->layout, section);
  section->is_live = !section->is_discarded;
  vector_push(&link->synthetics->sections, section);
  return section;
}

InputSection *create_code_section(const ElfLink *link, const char *name, SectionWriter writer) {
  return make_section(link, (SectionRecipe){.name = name,
                                            .type = SHT_PROGBITS,
                                            .flags = SHF_ALLOC | SHF_EXECINSTR,
                                            .alignment = 4,
                                            .write = writer.write,
                                            .context = writer.context});
}

void add_synthetic_local(const ElfLink *link, const char *name, uint8_t type,
                         const InputSection *section, uint64_t offset, uint64_t size) {
  vector_push(&link->synthetics->locals, (SyntheticLocal){name, type, section, offset, size});
}

bool output_has_bti(const ElfLink *link) {
  return link->synthetics->features & GNU_PROPERTY_AARCH64_FEATURE_1_BTI;
}

InputSection *add_note(const ElfLink *link, const char *name, const char *owner, uint32_t type,
                       uint64_t alignment, Bytes contents) {
  const Elf64_Nhdr header = {(uint32_t)strlen(owner) + 1, (uint32_t)contents.size, type};
  const size_t start = align_up(sizeof header + header.n_namesz, alignment),
               size = align_up(start + contents.size, alignment);
  uint8_t *data = NEW_ARRAY(uint8_t, size);
  memcpy(data, &header, sizeof header);
  memcpy(data + sizeof header, owner, header.n_namesz);
  if (contents.data)
    memcpy(data + start, contents.data, contents.size);
  return add_section(link, (SectionRecipe){.name = name,
                                           .type = SHT_NOTE,
                                           .flags = SHF_ALLOC,
                                           .alignment = alignment,
                                           .size = size,
                                           .data = data});
}

static void add_notes(const ElfLink *link) {
  const Options *options = link->options;
  Synthetics *synthetics = link->synthetics;
  if (options->build_id != BUILD_ID_NONE)
    synthetics->build_id =
        add_note(link, ".note.gnu.build-id", "GNU", NT_GNU_BUILD_ID, 4, options->build_id_bytes);
  const char *json = options->package_metadata;
  if (json)
    add_note(link, ".note.package", "FDO", NT_FDO_PACKAGING_METADATA, 4,
             (Bytes){(const uint8_t *)json, strlen(json) + 1});
}

static void add_comment(const ElfLink *link) {
  static const char text[] = "Linker: Tenon " TENON_VERSION;
  InputSection *section = add_section(link, (SectionRecipe){.name = ".comment",
                                                            .type = SHT_PROGBITS,
                                                            .flags = SHF_MERGE | SHF_STRINGS,
                                                            .size = sizeof text,
                                                            .data = text});
  split_mergeable_section(link, section);
}

static bool has_unwind_records(const ElfLink *link) {
  FOR_EACH (file, &link->objects)
    FOR_EACH (section, &(*file)->eh_frames)
      if ((*section)->eh_frame->kept_fde_count)
        return true;
  return false;
}

bool wants_executable_stack(const ElfLink *link) {
  bool is_wanted = link->options->layout.stack == STACK_EXECUTABLE;
  if (link->options->layout.stack == STACK_FROM_INPUTS)
    FOR_EACH (file, &link->objects)
      is_wanted |= (*file)->wants_executable_stack;
  return is_wanted;
}

void elf_create_synthetic_sections(ElfLink *link) {
  const Options *options = link->options;
  Synthetics *synthetics = link->synthetics;
  const char *interpreter = options->dynamic.interpreter;
  if (link->is_dynamic && interpreter && options->output_kind != OUTPUT_SHARED)
    synthetics->interpreter = add_section(link, (SectionRecipe){.name = ".interp",
                                                                .type = SHT_PROGBITS,
                                                                .flags = SHF_ALLOC,
                                                                .size = strlen(interpreter) + 1,
                                                                .data = interpreter});
  create_property_sections(link);
  add_notes(link);
  allocate_slots(link);
  create_memtag_sections(link);
  if (is_relocatable(options)) {
    add_section(link, (SectionRecipe){.name = ".note.GNU-stack",
                                      .type = SHT_PROGBITS,
                                      .flags = wants_executable_stack(link) ? SHF_EXECINSTR : 0});
    return;
  }
  if (link->is_dynamic) {
    create_dynamic_symbols(link);
    create_dynamic_relocations(link);
    create_signed_relr(link);
    create_dynamic_section(link);
  }
  if (options->eh_frame_header && has_unwind_records(link))
    synthetics->eh_frame_header =
        add_section(link, (SectionRecipe){.name = ".eh_frame_hdr",
                                          .type = SHT_PROGBITS,
                                          .flags = SHF_ALLOC,
                                          .alignment = 4,
                                          .size = 4,
                                          .write = write_eh_frame_header});
  add_comment(link);
  sort_synthetic_sections(link);
}
