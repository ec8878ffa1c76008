// Compressed input sections: SHF_COMPRESSED with zlib or zstd, and the older .zdebug form.

#include "input/image.h"
#include "passes/passes.h"

#include <isa-l/igzip_lib.h>
#include <zstd.h>

// Neither format can expand by more, so a larger claim is damage and gets no memory.
enum { MAX_ZLIB_RATIO = 1032, MAX_ZSTD_RATIO = 1 << 15, ZDEBUG_HEADER_SIZE = 12 };

// Moves `packed` past the header. The result has no type if there is no room for one.
static Elf64_Chdr read_header(const ObjectFile *file, uint32_t index, Bytes *packed) {
  const SectionHeader *own = &file->headers[index];
  const Bytes bytes = section_bytes(file->input->bytes, own);
  Elf64_Chdr header = {};
  const size_t size = own->flags & SHF_COMPRESSED ? sizeof header : ZDEBUG_HEADER_SIZE;
  if (bytes.size < size)
    return header;
  *packed = (Bytes){bytes.data + size, bytes.size - size};
  if (own->flags & SHF_COMPRESSED)
    memcpy(&header, bytes.data, sizeof header);
  else
    header = (Elf64_Chdr){.ch_type = ELFCOMPRESS_ZLIB,
                          .ch_size = __builtin_bswap64(read64(bytes.data + 4))};
  return header;
}

static bool expand_zlib(Bytes packed, uint8_t *plain, size_t size) {
  static thread_local struct inflate_state *state;
  if (!state)
    state = NEW(struct inflate_state);
  isal_inflate_init(state);
  state->crc_flag = ISAL_ZLIB;
  state->next_in = (uint8_t *)packed.data;
  state->avail_in = (uint32_t)packed.size;
  state->next_out = plain;
  state->avail_out = (uint32_t)size;
  return isal_inflate_stateless(state) == ISAL_DECOMP_OK && !state->avail_out;
}

static bool expand_zstd(Bytes packed, uint8_t *plain, size_t size) {
  static thread_local ZSTD_DCtx *context;
  if (!context)
    context = ZSTD_createDCtx();
  return context && ZSTD_decompressDCtx(context, plain, size, packed.data, packed.size) == size;
}

static bool expand(Elf64_Chdr header, Bytes packed, uint8_t *plain) {
  return (header.ch_type == ELFCOMPRESS_ZLIB ? expand_zlib : expand_zstd)(packed, plain,
                                                                          header.ch_size);
}

void expand_section(const InputSection *section, uint8_t *plain) {
  Bytes packed = {};
  const Elf64_Chdr header = read_header(section->file, section->index, &packed);
  if (!expand(header, packed, plain))
    report_section_error(section, "its compressed data is damaged");
}

static const char *check_header(Elf64_Chdr header, Bytes packed) {
  if (!header.ch_type)
    return "its compression header is damaged";
  if (header.ch_type != ELFCOMPRESS_ZLIB && header.ch_type != COMPRESSION_TYPE_ZSTD)
    return "it is compressed with neither zlib nor zstd";
  const uint64_t ratio = header.ch_type == ELFCOMPRESS_ZLIB ? MAX_ZLIB_RATIO : MAX_ZSTD_RATIO;
  if (!is_valid_alignment(header.ch_addralign) || header.ch_size / ratio > packed.size)
    return "its compression header is damaged";
  if ((header.ch_size | packed.size) >> 32)
    return "it is over the limit of 4 GiB for a compressed section";
  return nullptr;
}

Bytes elf_expanded_copy(const ObjectFile *file, uint32_t index) {
  Bytes packed = {};
  const Elf64_Chdr header = read_header(file, index, &packed);
  if (check_header(header, packed))
    return (Bytes){};
  uint8_t *plain = NEW_ARRAY(uint8_t, header.ch_size);
  return expand(header, packed, plain) ? (Bytes){plain, header.ch_size} : (Bytes){};
}

const char *open_compressed_section(InputSection *section) {
  if (section->flags & SHF_ALLOC)
    return "its compression header is damaged";
  Bytes packed = {};
  const Elf64_Chdr header = read_header(section->file, section->index, &packed);
  const char *fault = check_header(header, packed);
  if (fault)
    return fault;
  if (!(section->flags & SHF_COMPRESSED))
    section->name = format_string(".%s", section->name + strlen(".z"));
  section->size = header.ch_size;
  section->flags &= ~(uint32_t)SHF_COMPRESSED;
  section->alignment_log2 = (uint8_t)__builtin_ctzll(MAX(header.ch_addralign, 1));
  // What only the writer reads, in one go, is expanded straight into its buffer.
  section->is_compressed = !(section->flags & SHF_MERGE) && section->size < DIVISIBLE_SECTION_SIZE;
  if (!section->is_compressed) {
    uint8_t *plain = NEW_ARRAY(uint8_t, section->size);
    expand_section(section, plain);
    section->data = plain;
  }
  return nullptr;
}
