// A sequence of results is a header and the padded bytes of each, so it can be used where it lies.

#include "results.h"
#include "tenon/support/files.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
  uint64_t kind, size;
} ResultHeader;

static const uint8_t zeros[8];

static size_t padding_after(size_t size) { return sizeof zeros - size % sizeof zeros; }

void append_result(ByteBuffer *buffer, ResultKind kind, Bytes bytes) {
  const ResultHeader header = {kind, bytes.size};
  vector_append(buffer, &header, sizeof header);
  vector_append(buffer, bytes.data, bytes.size);
  vector_append(buffer, zeros, padding_after(bytes.size));
}

bool write_all(int descriptor, Bytes bytes) {
  while (bytes.size) {
    const ssize_t written = write(descriptor, bytes.data, bytes.size);
    if (written < 0 && errno != EINTR)
      return false;
    if (written > 0)
      bytes = (Bytes){bytes.data + written, bytes.size - (size_t)written};
  }
  return true;
}

bool write_result(int descriptor, ResultKind kind, Bytes bytes) {
  const ResultHeader header = {kind, bytes.size};
  return write_all(descriptor, BYTES_OF(header)) && write_all(descriptor, bytes) &&
         write_all(descriptor, (Bytes){zeros, padding_after(bytes.size)});
}

ResultList parse_results(Bytes bytes) {
  ResultList results = {};
  for (size_t offset = 0; range_fits(offset, sizeof(ResultHeader), bytes.size);) {
    ResultHeader header;
    memcpy(&header, bytes.data + offset, sizeof header);
    offset += sizeof header;
    if (header.size >= bytes.size - offset)
      break;
    vector_push(&results, (Result){(ResultKind)header.kind, {bytes.data + offset, header.size}});
    offset += header.size + padding_after(header.size);
  }
  return results;
}

bool has_result(ResultList results, ResultKind kind) {
  FOR_EACH (result, &results)
    if (result->kind == kind)
      return true;
  return false;
}

BytesList results_of_kind(ResultList results, ResultKind kind) {
  BytesList list = {};
  FOR_EACH (result, &results)
    if (result->kind == kind)
      vector_push(&list, result->bytes);
  return list;
}

// A link has one cache entry for each input and each partition, which can be more than
// vm.max_map_count allows mappings.
ResultList read_results(int descriptor) {
  enum { MAX_COPIED_SIZE = 1 << 20 };
  struct stat status;
  Bytes bytes = {};
  const bool is_loaded =
      fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
      load_regular_file(descriptor, (size_t)status.st_size, MAX_COPIED_SIZE, &bytes);
  close(descriptor);
  return is_loaded ? parse_results(bytes) : (ResultList){};
}
