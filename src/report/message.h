// Building the text of a message, and the forms of numbers that messages share.
#pragma once

#include "tenon/support/vector.h"

typedef struct {
  StringList lines;
  bool is_warning;
} Message;

// The first line is the headline; the others are notes.
[[gnu::format(printf, 2, 3)]] void message_add(Message *message, const char *format, ...);
void message_report(const Message *message);

// "1 byte", "12 bytes", "65536 bytes (64 KiB)".
const char *describe_size(uint64_t bytes);
