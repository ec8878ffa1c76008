// A summary as bytes: one result for each of its arrays.

#include "summary.h"

#define FOR_EACH_ARRAY(DO)                                                                         \
  DO(globals);                                                                                     \
  DO(edges);                                                                                       \
  DO(flags);                                                                                       \
  DO(structors);                                                                                   \
  DO(assembly_operands);                                                                           \
  DO(assembly_locals);                                                                             \
  DO(inline_globals);                                                                              \
  DO(binary_files);                                                                                \
  DO(debug_names);                                                                                 \
  DO(strings)

Text store_text(Summary *summary, const char *text, size_t length) {
  if (!summary->strings.count)
    vector_push(&summary->strings, '\0');
  if (!length)
    return 0;
  const Text offset = (Text)summary->strings.count;
  vector_append(&summary->strings, text, length);
  vector_push(&summary->strings, '\0');
  return offset;
}

ByteBuffer encode_summary(const Summary *summary) {
  ByteBuffer buffer = {};
  append_result(&buffer, RESULT_DATA, BYTES_OF(summary->traits));
  append_result(&buffer, RESULT_DATA, summary->pack);
  append_result(&buffer, RESULT_DATA, summary->assembly_object);
#define ENCODE(array) append_result(&buffer, RESULT_DATA, VECTOR_BYTES(summary->array))
  FOR_EACH_ARRAY(ENCODE);
  return buffer;
}

Summary decode_summary(Bytes bytes) {
  ResultList parts = parse_results(bytes);
  const Result *part = parts.items;
  Summary summary = {};
  memcpy(&summary.traits, part++->bytes.data, sizeof summary.traits);
  summary.pack = part++->bytes;
  summary.assembly_object = part++->bytes;
#define DECODE(array) VIEW_AS_VECTOR(summary.array, part->bytes), part++
  FOR_EACH_ARRAY(DECODE);
  vector_free(&parts);
  return summary;
}

void free_summary(Summary *summary) {
#define FREE(array) vector_free(&summary->array)
  FOR_EACH_ARRAY(FREE);
}
