// Parses an object's .sframe section into FDEs of a version-independent form.
#include "input/sframe.h"

#include "input/byte_reader.h"
#include "passes/passes.h"

#include <inttypes.h>

typedef struct {
  InputSection *section;
  const Relocation *next_relocation, *end_relocation;
  uint64_t remaining_fre_size; // bounds the work if FDEs share FREs
} SFrameParser;

// An FRE is a start offset, whose size the FDE gives, an info byte, and stack offsets.
static bool read_fres(SFrameParser *parser, ByteReader *reader, SFrameFde *fde) {
  const unsigned fre_type = fde->info & 0xf;
  const uint64_t start = reader->offset;
  for (uint32_t i = 0; i < fde->fre_count && !reader->has_failed; i++) {
    skip_bytes(reader, 1U << fre_type);
    const uint64_t info = read_unsigned(reader, 1);
    skip_bytes(reader, (info >> 1 & 0xf) << (info >> 5 & 3));
  }
  const uint64_t size = reader->offset - start;
  if (fre_type > 2 || !skip_bytes(reader, 0) || size > parser->remaining_fre_size)
    return false;
  parser->remaining_fre_size -= size;
  fde->fres = (Bytes){reader->bytes.data + start, size};
  return true;
}

// In an object, the relocation's target is the function, whatever the header's flags say.
static bool read_function_start(SFrameParser *parser, uint64_t offset, SFrameFde *fde) {
  while (parser->next_relocation != parser->end_relocation &&
         parser->next_relocation->offset < offset)
    parser->next_relocation++;
  const Relocation *relocation = fde->relocation = parser->next_relocation;
  if (relocation == parser->end_relocation || relocation->offset != offset)
    return false;
  // The file's own section counts, even if another file's definition of the symbol prevails.
  const ObjectFile *file = parser->section->file;
  fde->function = file->sections[symbol_section_index(file, relocation->symbol)];
  fde->function_offset = file->symbols[relocation->symbol].value + (uint64_t)relocation->addend;
  // -r leaves R_AARCH64_NONE where it discarded the function.
  return relocation->type == R_AARCH64_PREL32 || relocation->type == R_AARCH64_PREL64 ||
         (relocation->type == R_AARCH64_NONE && !fde->function);
}

static const char *read_fde(SFrameParser *parser, uint8_t version, uint64_t offset, Bytes fres) {
  const InputSection *section = parser->section;
  ByteReader fields = {.bytes = {section->data, section->size},
                       .offset = offset + get_sframe_address_size(version)};
  SFrameFde fde = {.function_size = (uint32_t)read_unsigned(&fields, 4)};
  ByteReader rows = {.bytes = fres, .offset = read_unsigned(&fields, 4)};
  // Version 3 stores these before the function's first FRE.
  ByteReader *attributes = version < 3 ? &fields : &rows;
  fde.fre_count = (uint32_t)read_unsigned(attributes, version < 3 ? 4 : 2);
  fde.info = (uint8_t)read_unsigned(attributes, 1);
  fde.info2 = version < 3 ? 0 : (uint8_t)read_unsigned(attributes, 1);
  fde.repetition_size = version < 2 ? 0 : (uint8_t)read_unsigned(attributes, 1);
  if (!read_fres(parser, &rows, &fde))
    return format_string("the FDE at offset %#" PRIx64 " has invalid FREs", offset);
  if (!read_function_start(parser, offset, &fde))
    return format_string("the FDE at offset %#" PRIx64 " has no PC-relative relocation", offset);
  vector_push(&section->sframe->fdes, fde);
  return nullptr;
}

// Advances *offset past the table.
static const char *read_table(SFrameParser *parser, uint64_t *offset) {
  const InputSection *section = parser->section;
  if (!range_fits(*offset, sizeof(SFrameHeader), section->size))
    return "the SFrame header is truncated";
  const SFrameHeader *header = (const SFrameHeader *)(section->data + *offset);
  if (header->magic != SFRAME_MAGIC || header->abi != SFRAME_ABI_AARCH64_LITTLE ||
      header->fixed_fp_offset || header->fixed_ra_offset)
    return "the SFrame header is not one for little-endian AArch64";
  if (!header->version || header->version > SFRAME_LATEST_VERSION)
    return format_string("SFrame version %u is not supported", header->version);
  const uint64_t base = *offset + sizeof *header + header->auxiliary_size;
  const uint64_t fde_size = get_sframe_fde_size(header->version);
  *offset = base + MAX(header->fde_offset + header->fde_count * fde_size,
                       (uint64_t)header->fre_offset + header->fre_size);
  if (*offset > section->size)
    return "the SFrame table is truncated";
  SFrameSection *sframe = section->sframe;
  sframe->version = MAX(sframe->version, header->version);
  sframe->has_frame_pointers &= (header->flags & SFRAME_FRAME_POINTER) != 0;
  sframe->is_pcrel |= header->flags & SFRAME_FDE_FUNC_START_PCREL || header->version >= 3;
  const Bytes fres = {section->data + base + header->fre_offset, header->fre_size};
  const char *problem = nullptr;
  for (uint32_t i = 0; i < header->fde_count && !problem; i++)
    problem = read_fde(parser, header->version, base + header->fde_offset + i * fde_size, fres);
  return problem;
}

const char *parse_sframe(InputSection *section) {
  check_relocations(section);
  if (section->has_unsorted_relocations)
    return "its relocations are not sorted by offset";
  SFrameParser parser = {.section = section, .remaining_fre_size = section->size};
  if (section->relocation_count) {
    parser.next_relocation = section->relocations;
    parser.end_relocation = section->relocations + section->relocation_count;
  }
  section->kind = SECTION_SFRAME;
  section->sframe = NEW(SFrameSection);
  section->sframe->has_frame_pointers = true;
  // The section stays under --gc-sections, and keeps none of the functions that it describes.
  section->is_kept = true;
  section->relocation_count = 0;
  vector_push(&section->file->sframes, section);
  // A -r link that does not know SFrame concatenates tables, with zeros to align them.
  const char *problem = nullptr;
  for (uint64_t offset = 0; offset < section->size && !problem;) {
    if (section->data[offset])
      problem = read_table(&parser, &offset);
    else
      offset++;
  }
  return problem;
}
