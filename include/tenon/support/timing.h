// Named spans of time, for --time-trace. Child processes add theirs to the same trace.
#pragma once

#include <stdint.h>

void timing_enable();
uint64_t timing_now(); // nanoseconds

// Records a span from `start`, a value of timing_now, until now. Returns the time now.
uint64_t timing_record(const char *name, uint64_t start);

// Writes Chrome's trace format.
void timing_write(const char *path);

#define TIMED(name, ...)                                                                           \
  do {                                                                                             \
    const uint64_t span_start = timing_now();                                                      \
    __VA_ARGS__;                                                                                   \
    timing_record((name), span_start);                                                             \
  } while (0)
