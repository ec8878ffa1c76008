// The time trace. Spans lie in shared memory, so forked workers record theirs as threads do.

#include "tenon/support/timing.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/output_file.h"

#include <jansson.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MAX_SPANS = 1 << 18 };

typedef struct {
  char name[108];
  pid_t thread;
  uint64_t start, end;
} Span;

typedef struct {
  uint64_t origin;
  atomic_size_t count;
  Span spans[MAX_SPANS];
} Trace;

static Trace *trace;

uint64_t timing_now() {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void timing_enable() {
  trace = mmap(nullptr, sizeof *trace, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (trace == MAP_FAILED)
    report_fatal("out of memory");
  trace->origin = timing_now();
}

uint64_t timing_record(const char *name, uint64_t start) {
  const uint64_t end = timing_now();
  const size_t index = trace ? trace->count++ : MAX_SPANS;
  if (index < MAX_SPANS) {
    Span *span = &trace->spans[index];
    *span = (Span){.thread = gettid(), .start = MAX(start, trace->origin), .end = end};
    // JSON needs valid UTF-8, which a path, or a name cut short, may not be.
    for (size_t i = 0; name[i] && i + 1 < sizeof span->name; i++)
      span->name[i] = (char)((unsigned char)name[i] < 0x80 ? name[i] : '?');
  }
  return end;
}

void timing_write(const char *path) {
  json_t *events = json_array();
  for (size_t i = 0; i < MIN(trace->count, MAX_SPANS); i++) {
    const Span *span = &trace->spans[i];
    json_array_append_new(events, json_pack("{ss ss si si sI sI}", "name", span->name, "ph", "X",
                                            "pid", 1, "tid", span->thread, "ts",
                                            (json_int_t)((span->start - trace->origin) / 1000),
                                            "dur", (json_int_t)((span->end - span->start) / 1000)));
  }
  OutputFile *file = output_create(path, false);
  json_dumpf(json_pack("{so}", "traceEvents", events), output_stream(file), JSON_COMPACT);
  output_commit(file);
}
