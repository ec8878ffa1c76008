// Forks workers and collects their results.
//
// Each worker writes to a file in memory of its own, and holds one end of a pipe that closes when
// it ends. As under make, a process may always run one worker in its own stead, and needs a token
// for each further one; so workers can nest without exceeding the number of cores.

#include "workers.h"
#include "huge_pages.h"
#include "memory_limit.h"
#include "progress.h"
#include "remarks.h"
#include "tenon/lowered.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/parallel.h"
#include "tokens.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PROGRESS_INTERVAL_MILLISECONDS = 200 };

typedef struct {
  size_t index;
  pid_t process;
  int results, lifeline;
} Worker;

typedef VECTOR(Worker) WorkerList;

// This process's part as a worker.
static struct {
  int results; // 0 in the linker itself
  const char *files;
  bool has_errors, has_messages;
} self;

void post_result(ResultKind kind, Bytes bytes) {
  self.has_errors |= kind == RESULT_ERROR;
  self.has_messages |= kind == RESULT_ERROR || kind == RESULT_WARNING;
  if (!write_result(self.results, kind, bytes))
    report_fatal("a worker process cannot store its result: %m");
}

static bool is_remark(const Result *result) {
  return result->kind == RESULT_REMARK || result->kind == RESULT_SERIALIZED_REMARKS;
}

// A worker sends the remarks of its own workers on, whatever it does with their other results.
static void forward_remarks(ResultList results) {
  FOR_EACH (result, &results)
    if (is_remark(result))
      post_result(result->kind, result->bytes);
}

void post_results(ResultList results) {
  FOR_EACH (result, &results)
    if (result->kind != RESULT_ACTIVITY && !is_remark(result))
      post_result(result->kind, result->bytes);
}

void set_activity(const char *files, const char *activity) {
  self.files = files;
  post_result(RESULT_ACTIVITY,
              text_bytes(format_string("%s: LLVM crashed while %s", files, activity)));
}

static void post_message_list(ResultKind kind, const char *format, va_list values) {
  const char *text = without_marks(format_string_list(format, values));
  size_t length = strlen(text);
  while (length && text[length - 1] == '\n')
    length--;
  post_result(kind, text_bytes(format_string("%s: %.*s", self.files, (int)length, text)));
}

void post_message(ResultKind kind, const char *format, ...) {
  va_list values;
  va_start(values, format);
  post_message_list(kind, format, values);
  va_end(values);
}

void worker_fail(const char *format, ...) {
  va_list values;
  va_start(values, format);
  post_message_list(RESULT_ERROR, format, values);
  va_end(values);
  exit_now(1);
}

void stop_on_posted_errors() {
  if (self.has_errors)
    exit_now(1);
}

void post_and_store(const Cache *cache, Key key, Bytes data) {
  if (!self.has_messages) {
    cache_store(cache, key, (ResultList){&(Result){RESULT_DATA, data}, 1, 0});
    post_result(RESULT_KEY, BYTES_OF(key));
  }
  self.has_messages = false;
  post_result(RESULT_DATA, data);
}

void print_messages(ResultList results) {
  FOR_EACH (result, &results)
    if (result->kind == RESULT_ERROR)
      report_error("%s", (const char *)result->bytes.data);
    else if (result->kind == RESULT_WARNING)
      report_warning("%s", (const char *)result->bytes.data);
}

// Returns false if this process is out of descriptors until one of `running` ends.
static bool start_worker(WorkerList *running, size_t index, WorkerBody *body, void *context) {
  int lifeline[2];
  const int results = memfd_create("tenon", MFD_CLOEXEC);
  if (results < 0 || pipe2(lifeline, O_CLOEXEC) != 0) {
    if (!running->count || (errno != EMFILE && errno != ENFILE))
      report_fatal("cannot start a worker process: %m");
    if (results >= 0)
      close(results);
    return false;
  }
  const pid_t process = fork_child();
  if (process == 0) {
    // The worker needs free descriptors for the cache and for its own workers.
    close(lifeline[0]);
    FOR_EACH (sibling, running) {
      close(sibling->results);
      close(sibling->lifeline);
    }
    // A crash on damaged input is an ordinary error, and should leave no core file.
    setrlimit(RLIMIT_CORE, &(struct rlimit){});
    start_heap_on_huge_pages();
    self.results = results;
    self.has_errors = self.has_messages = false;
    set_activity(self.files ? self.files : "link-time optimisation", "starting");
    body(context, index);
    send_recorded_remarks();
    exit_now(0);
  }
  close(lifeline[1]);
  vector_push(running, (Worker){index, process, results, lifeline[0]});
  return true;
}

static const char *describe_exit_status(int status) {
  if (WIFSIGNALED(status))
    return WTERMSIG(status) == SIGKILL ? "killed; memory may have run out"
                                       : strsignal(WTERMSIG(status));
  return WEXITSTATUS(status) == EXIT_MEMORY_LIMIT ? "it exceeded the memory limit for this input"
                                                  : "it exited with an error";
}

static ResultList finish_worker(const Worker *worker) {
  int status = 0;
  while (waitpid(worker->process, &status, 0) < 0 && errno == EINTR)
    continue;
  close(worker->lifeline);
  ResultList results = read_results(worker->results);
  const BytesList activities = results_of_kind(results, RESULT_ACTIVITY);
  if (!activities.count)
    report_fatal("cannot read the results of a worker process");
  if (status && !has_result(results, RESULT_ERROR)) {
    const char *cause = describe_exit_status(status);
    const char *activity = (const char *)activities.items[activities.count - 1].data;
    vector_push(&results,
                (Result){RESULT_ERROR, text_bytes(format_string("%s (%s)", activity, cause))});
  }
  return results;
}

// Waits until a worker ends or, if `token_source` is a descriptor, until a token may be free.
static void collect_workers(WorkerList *running, int token_source, ResultList *results) {
  struct pollfd *watched = heap_resize(nullptr, running->count + 1, sizeof *watched);
  for (size_t i = 0; i < running->count; i++)
    watched[i] = (struct pollfd){.fd = running->items[i].lifeline};
  watched[running->count] = (struct pollfd){.fd = token_source, .events = POLLIN};
  poll(watched, running->count + 1, self.results ? -1 : PROGRESS_INTERVAL_MILLISECONDS);

  for (size_t i = running->count; i-- > 0;) {
    if (!watched[i].revents)
      continue;
    results[running->items[i].index] = finish_worker(&running->items[i]);
    running->items[i] = running->items[--running->count];
    if (running->count)
      return_token();
  }
  free(watched);
}

static int larger_first(const void *left, const void *right, void *sizes) {
  const uint64_t *size = sizes;
  return COMPARE(size[*(const size_t *)right], size[*(const size_t *)left]);
}

ResultList *run_workers_by_size(const uint64_t *sizes, size_t count, WorkerBody *body,
                                void *context) {
  size_t *schedule = NEW_ARRAY(size_t, count);
  for (size_t i = 0; i < count; i++)
    schedule[i] = i;
  qsort_r(schedule, count, sizeof *schedule, larger_first, (void *)sizes);

  ResultList *results = NEW_ARRAY(ResultList, count);
  WorkerList running = {};
  for (size_t next = 0; next < count || running.count;) {
    int token_source = -1;
    for (; next < count && (!running.count || take_token(&token_source)); next++)
      if (!start_worker(&running, schedule[next], body, context)) {
        return_token();
        break;
      }
    collect_workers(&running, token_source, results);
    if (!self.results)
      show_progress();
  }
  vector_free(&running);
  for (size_t i = 0; self.results && i < count; i++)
    forward_remarks(results[i]);
  return results;
}

ResultList *run_workers(size_t count, WorkerBody *body, void *context) {
  return run_workers_by_size(NEW_ARRAY(uint64_t, count), count, body, context);
}
