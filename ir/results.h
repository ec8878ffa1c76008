// What a worker process hands back, and the byte format that it shares with the cache.
#pragma once

#include "tenon/support/vector.h"

typedef enum {
  RESULT_ACTIVITY, // what the worker is doing, should it crash
  RESULT_ERROR,
  RESULT_WARNING,
  RESULT_DATA,
  RESULT_KEY,    // the cache entry that holds the next RESULT_DATA
  RESULT_REMARK, // a message of -Rpass
  RESULT_SERIALIZED_REMARKS,
} ResultKind;

typedef struct {
  ResultKind kind;
  Bytes bytes; // 8-byte aligned, and followed by a zero
} Result;

typedef VECTOR(Result) ResultList;

void append_result(ByteBuffer *buffer, ResultKind kind, Bytes bytes);
bool write_all(int descriptor, Bytes bytes);
bool write_result(int descriptor, ResultKind kind, Bytes bytes);
// Ignores a last result that is cut short.
ResultList parse_results(Bytes bytes);
bool has_result(ResultList results, ResultKind kind);
// The bytes of the results of one kind, in order.
typedef VECTOR(Bytes) BytesList;
BytesList results_of_kind(ResultList results, ResultKind kind);

static inline Bytes text_bytes(const char *text) {
  return (Bytes){(const uint8_t *)text, strlen(text)};
}

#define BYTES_OF(object) ((Bytes){(const uint8_t *)&(object), sizeof(object)})
#define ARRAY_BYTES(items, count) ((Bytes){(const uint8_t *)(items), (count) * sizeof *(items)})
#define VECTOR_BYTES(vector) ARRAY_BYTES((vector).items, (vector).count)

// Reads a file of results and closes it. No results if it cannot be read.
ResultList read_results(int descriptor);

// Points a vector at bytes, which it must then never change or grow.
#define VIEW_AS_VECTOR(vector, bytes)                                                              \
  ((vector).items = (typeof((vector).items))(bytes).data,                                          \
   (vector).count = (bytes).size / sizeof *(vector).items)
