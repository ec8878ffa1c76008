// Workers add to a counter in shared memory; the linker reads it while it waits for them.

#include "progress.h"
#include "tenon/support/memory.h"
#include "tenon/support/timing.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { QUIET_SECONDS = 2, NANOSECONDS = 1000000000 };

static struct {
  _Atomic uint64_t *done; // null if there is no terminal
  uint64_t total, start;
  const char *stage;
  bool is_shown;
} progress;

void begin_progress(const char *stage, uint64_t total) {
  const char *terminal = getenv("TERM");
  if (!isatty(STDERR_FILENO) || (terminal && strings_equal(terminal, "dumb")))
    return;
  void *counter = mmap(nullptr, sizeof *progress.done, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  progress.done = counter == MAP_FAILED ? nullptr : counter;
  progress.total = MAX(total, 1);
  progress.stage = stage;
  if (!progress.start)
    progress.start = timing_now();
}

void advance_progress(uint64_t work) {
  if (progress.done)
    *progress.done += work;
}

void show_progress() {
  const uint64_t seconds = (timing_now() - progress.start) / NANOSECONDS;
  if (!progress.done || seconds < QUIET_SECONDS)
    return;
  const uint64_t done = *progress.done;
  fprintf(stderr, "\rld.tenon: %s, %u%% (%u s)\033[K", progress.stage,
          (unsigned)(MIN(done, progress.total) * 100 / progress.total), (unsigned)seconds);
  progress.is_shown = true;
}

void end_progress() {
  if (progress.is_shown)
    fputs("\r\033[K", stderr);
  progress.is_shown = false;
  progress.done = nullptr;
}
