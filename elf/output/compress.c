// --compress-debug-sections. Chunks are compressed apart, in parallel, and joined: as zstd frames,
// or as byte-aligned blocks of one zlib stream whose checksum is combined from theirs.

#include "input/image.h"
#include "output/output.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/parallel.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

enum { CHUNK_SIZE_LOG2 = 22, CHUNK_SIZE = 1 << CHUNK_SIZE_LOG2 };

typedef struct {
  Bytes bytes;
  uLong checksum;
} Packed;

typedef struct {
  const ElfLink *link;
  ChunkList chunks;
  Packed *results;
} Compressor;

// ISA-L is faster than zlib, but its output depends on the host's instruction set extensions.
static size_t deflate_chunk(Bytes plain, bool is_last, uint8_t *buffer, size_t capacity) {
  z_stream stream = {
      .next_in = plain.data, .avail_in = (uInt)plain.size, .avail_out = (uInt)capacity};
  stream.next_out = buffer;
  if (capacity >> 32 || deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS,
                                     MAX_MEM_LEVEL - 1, Z_DEFAULT_STRATEGY) != Z_OK)
    return 0;
  const int status = deflate(&stream, is_last ? Z_FINISH : Z_SYNC_FLUSH);
  deflateEnd(&stream);
  return status == (is_last ? Z_STREAM_END : Z_OK) && stream.avail_out ? stream.total_out : 0;
}

static size_t zstd_chunk(Bytes plain, uint8_t *buffer, size_t capacity) {
  static thread_local ZSTD_CCtx *context;
  if (!context && !(context = ZSTD_createCCtx()))
    return 0;
  // On DWARF, the fast search with a wide window does about as well as the default level.
  ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(context, ZSTD_c_windowLog, CHUNK_SIZE_LOG2);
  ZSTD_CCtx_setParameter(context, ZSTD_c_hashLog, 17);
  ZSTD_CCtx_setParameter(context, ZSTD_c_minMatch, 5);
  const size_t size = ZSTD_compress2(context, buffer, capacity, plain.data, plain.size);
  return ZSTD_isError(size) ? 0 : size;
}

static void compress_chunk(void *context, size_t index) {
  const Compressor *compressor = context;
  const Chunk *chunk = &compressor->chunks.items[index];
  const Bytes plain = {fill_chunk(compressor->link, chunk), chunk->to - chunk->from};
  static thread_local ByteBuffer scratch;
  vector_reserve(&scratch, ZSTD_compressBound(plain.size) + 64);
  const OutputSection *output = chunk->sections[0];
  const bool is_zlib = compressor->link->options->compress_debug == COMPRESS_ZLIB;
  const size_t size =
      is_zlib ? deflate_chunk(plain, chunk->to == output->size, scratch.items, scratch.capacity)
              : zstd_chunk(plain, scratch.items, scratch.capacity);
  if (!size)
    report_fatal("cannot compress %s", output->name);
  compressor->results[index] =
      (Packed){{(const uint8_t *)copy_string((const char *)scratch.items, size), size},
               is_zlib ? adler32_z(1, plain.data, plain.size) : 0};
}

static void append_bytes(const ElfLink *link, OutputSection *output, const void *data,
                         size_t size) {
  append_member(output, make_section(link, (SectionRecipe){.name = output->name,
                                                           .type = SHT_PROGBITS,
                                                           .size = size,
                                                           .data = data}));
}

static void append_copy(const ElfLink *link, OutputSection *output, const void *data, size_t size) {
  append_bytes(link, output, copy_string(data, size), size);
}

// The original members keep their offsets, which are those of the uncompressed bytes.
static void replace_contents(const Compressor *compressor, size_t first, size_t end) {
  const ElfLink *link = compressor->link;
  OutputSection *output = compressor->chunks.items[first].sections[0];
  const bool is_zlib = link->options->compress_debug == COMPRESS_ZLIB;
  const Elf64_Chdr header = {.ch_type = is_zlib ? ELFCOMPRESS_ZLIB : COMPRESSION_TYPE_ZSTD,
                             .ch_size = output->size,
                             .ch_addralign = MAX(output->alignment, 1)};
  uint64_t size = sizeof header + (is_zlib ? 6 : 0);
  for (size_t i = first; i < end; i++)
    size += compressor->results[i].bytes.size;
  if (size >= output->size)
    return;
  output->entry_size = common_entry_size(output);
  output->members = (InputSectionList){};
  output->fills.count = output->size = 0;
  output->flags |= SHF_COMPRESSED;
  output->alignment = 8;
  append_copy(link, output, &header, sizeof header);
  if (is_zlib)
    append_bytes(link, output, "\x78\x01", 2);
  uLong checksum = 1;
  for (size_t i = first; i < end; i++) {
    const Chunk *chunk = &compressor->chunks.items[i];
    append_bytes(link, output, compressor->results[i].bytes.data,
                 compressor->results[i].bytes.size);
    checksum = adler32_combine(checksum, compressor->results[i].checksum,
                               (z_off_t)(chunk->to - chunk->from));
  }
  const uint32_t trailer = __builtin_bswap32((uint32_t)checksum);
  if (is_zlib)
    append_copy(link, output, &trailer, sizeof trailer);
}

void compress_debug_sections(const ElfLink *link) {
  Compressor compressor = {.link = link};
  FOR_EACH (output, &link->layout->sections) {
    if (!((*output)->flags & SHF_ALLOC) && (*output)->type == SHT_PROGBITS &&
        starts_with((*output)->name, ".debug_")) {
      (*output)->file_offset = 0;
      divide_into_chunks(link, (OutputSectionList){output, 1, 1}, CHUNK_SIZE, &compressor.chunks);
    }
  }
  const size_t count = compressor.chunks.count;
  compressor.results = NEW_ARRAY(Packed, count);
  parallel_for(count, compress_chunk, &compressor);
  const Chunk *chunks = compressor.chunks.items;
  for (size_t first = 0, end = 0; first < count; first = end) {
    while (end < count && chunks[end].sections == chunks[first].sections)
      end++;
    replace_contents(&compressor, first, end);
  }
}
