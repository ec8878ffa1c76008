// The thread pool behind parallel_for. Threads start at the first loop that can use them, and spin
// for a moment between loops, since a link runs many short ones in a row.

#include "tenon/support/parallel.h"
#include "internal.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/timing.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { SPIN_NANOSECONDS = 200000, CLAIMS_PER_THREAD = 1024 };

typedef struct {
  void (*body)(void *context, size_t index);
  void *context;
  size_t count;
  atomic_size_t next;
} Loop;

static struct {
  pthread_mutex_t lock;
  pthread_cond_t has_work, is_idle;
  Loop *loop;
  atomic_uint generation, busy_workers;
  bool is_stopping;
  unsigned thread_count;
  VECTOR(pthread_t) workers;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER,
          .has_work = PTHREAD_COND_INITIALIZER,
          .is_idle = PTHREAD_COND_INITIALIZER,
          .thread_count = 1};

static thread_local bool is_in_loop;

void parallel_configure(unsigned thread_count) {
  cpu_set_t cores;
  if (!thread_count && sched_getaffinity(0, sizeof cores, &cores) == 0)
    thread_count = (unsigned)CPU_COUNT(&cores);
  // Each thread may have an input file open.
  struct rlimit descriptors;
  if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0)
    thread_count = (unsigned)MIN(thread_count, descriptors.rlim_cur / 2);
  pool.thread_count = MAX(thread_count, 1);
}

unsigned parallel_thread_count() { return pool.thread_count; }

static void run_items(Loop *loop) {
  is_in_loop = true;
  // Each claim moves a cache line between cores, so a long loop's items are claimed several at
  // once.
  const size_t count = loop->count, step = count / CLAIMS_PER_THREAD / pool.thread_count + 1;
  for (size_t first; (first = atomic_fetch_add(&loop->next, step)) < count;) {
    for (size_t index = first; index < MIN(first + step, count); index++) {
      diagnostics_set_item(index);
      loop->body(loop->context, index);
    }
  }
  is_in_loop = false;
}

static void spin_until(const atomic_uint *value, unsigned expected) {
  const uint64_t deadline = timing_now() + SPIN_NANOSECONDS;
  while (*value != expected && timing_now() < deadline)
    sched_yield();
}

static void *run_worker(void *unused) {
  unsigned seen = 0;
  pthread_mutex_lock(&pool.lock);
  while (!pool.is_stopping) {
    Loop *loop = pool.loop;
    if (seen == pool.generation) {
      pthread_cond_wait(&pool.has_work, &pool.lock);
      continue;
    }
    seen = pool.generation;
    if (loop) {
      pool.busy_workers++;
      pthread_mutex_unlock(&pool.lock);
      run_items(loop);
      pthread_mutex_lock(&pool.lock);
      if (--pool.busy_workers == 0)
        pthread_cond_signal(&pool.is_idle);
    }
    pthread_mutex_unlock(&pool.lock);
    spin_until(&pool.generation, seen + 1);
    pthread_mutex_lock(&pool.lock);
  }
  pthread_mutex_unlock(&pool.lock);
  return unused;
}

static void announce(Loop *loop, bool is_stopping) {
  pthread_mutex_lock(&pool.lock);
  pool.loop = loop;
  pool.is_stopping = is_stopping;
  pool.generation++;
  pthread_cond_broadcast(&pool.has_work);
  pthread_mutex_unlock(&pool.lock);
}

void parallel_for(size_t count, void (*body)(void *context, size_t index), void *context) {
  if (is_in_loop || count <= 1) {
    for (size_t index = 0; index < count; index++)
      body(context, index);
    return;
  }
  Loop loop = {body, context, count, 0};
  diagnostics_hold();
  announce(&loop, false);
  // If a thread cannot start, the others do its share.
  pthread_t worker;
  while (pool.workers.count + 1 < MIN(pool.thread_count, count) &&
         pthread_create(&worker, nullptr, run_worker, nullptr) == 0)
    vector_push(&pool.workers, worker);
  run_items(&loop);

  spin_until(&pool.busy_workers, 0);
  pthread_mutex_lock(&pool.lock);
  pool.loop = nullptr;
  while (pool.busy_workers)
    pthread_cond_wait(&pool.is_idle, &pool.lock);
  pthread_mutex_unlock(&pool.lock);
  diagnostics_release();
}

// See utils/cmake/deferred-constructors.ld.
static void run_deferred_constructors() {
  typedef void (*Constructor)(void);
  extern const Constructor deferred_constructors[], deferred_constructors_end[];
  static const Constructor *next = deferred_constructors;
  while (next != deferred_constructors_end)
    (*next++)();
}

pid_t fork_child() {
  run_deferred_constructors();
  announce(nullptr, true);
  FOR_EACH (worker, &pool.workers)
    pthread_join(*worker, nullptr);
  pool.workers.count = 0;

  fflush(nullptr);
  const pid_t parent = getpid(), child = fork();
  if (child < 0)
    report_fatal("cannot start a worker process: %m");
  if (child == 0) {
    diagnostics_forget_parent();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
      _exit(1);
  }
  return child;
}
