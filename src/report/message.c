// Joins a headline and its notes into one error or warning.
#include "message.h"

#include "tenon/support/diagnostics.h"

#include <inttypes.h>

void message_add(Message *message, const char *format, ...) {
  va_list values;
  va_start(values, format);
  vector_push(&message->lines, format_string_list(format, values));
  va_end(values);
}

void message_report(const Message *message) {
  static const char separator[] = "\n>>> ";
  ByteBuffer text = {};
  FOR_EACH (line, &message->lines) {
    if (line != message->lines.items)
      vector_append(&text, separator, strlen(separator));
    vector_append(&text, *line, strlen(*line));
  }
  vector_push(&text, 0);
  (message->is_warning ? report_warning : report_error)("%s", (const char *)text.items);
  vector_free(&text);
}

const char *describe_size(uint64_t bytes) {
  static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  if (bytes < 10000)
    return format_string("%" PRIu64 " byte%s", bytes, bytes == 1 ? "" : "s");
  size_t unit = 0;
  double scaled = (double)bytes / 1024;
  for (; scaled >= 1024; unit++)
    scaled /= 1024;
  return format_string("%" PRIu64 " bytes (%.*f %s)", bytes,
                       bytes % (UINT64_C(1024) << (10 * unit)) != 0, scaled, units[unit]);
}
