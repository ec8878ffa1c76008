// A token is a byte in a pipe. One pipe is the linker's own and holds a byte for each core but the
// first; the other is make's jobserver, if MAKEFLAGS names one.
//
// Make never replaces a lost token. A worker takes tokens for its own workers and may be killed at
// any time, so all processes count the tokens that they hold in shared memory, and the linker
// returns what is still held when it exits.

#include "tokens.h"
#include "cpu_quota.h"
#include "tenon/support/cleanup.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/parallel.h"
#include "tenon/support/vector.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// A pipe holds at least this many bytes.
enum { MAX_WORKERS = 4096 };

static int cores[2], jobserver = -1;
static ByteBuffer borrowed; // make wants the same bytes back

static struct {
  atomic_uint counts[UINT8_MAX + 1]; // of the tokens held, by byte value
  atomic_uint transfer_count;        // processes between begin_transfer and end_transfer
  atomic_bool is_closed;
} *held_tokens;

// Opening the pipe anew makes it non-blocking for this process without changing it for make.
static int open_pipe(const char *path, struct stat *status) {
  if (stat(path, status) != 0 || !S_ISFIFO(status->st_mode))
    return -1;
  return open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
}

// The last --jobserver-auth= counts. It is "fifo:PATH", or two inherited descriptors, which make
// withholds from a command that is not marked as recursive.
static int open_jobserver() {
  static const char option[] = "--jobserver-auth=";
  const char *value = nullptr;
  for (const char *flags = getenv("MAKEFLAGS"); flags && (flags = strstr(flags, option));)
    value = flags += strlen(option);
  if (!value)
    return -1;
  struct stat reader, writer;
  if (starts_with(value, "fifo:")) {
    value += strlen("fifo:");
    return open_pipe(copy_string(value, strcspn(value, " ")), &reader);
  }
  char *end = nullptr;
  const long read_end = strtol(value, &end, 10);
  const long write_end = *end == ',' ? strtol(end + 1, nullptr, 10) : -1;
  if (fstat((int)read_end, &reader) != 0 || fstat((int)write_end, &writer) != 0 ||
      reader.st_ino != writer.st_ino)
    return -1;
  return open_pipe(format_string("/proc/self/fd/%ld", read_end), &reader);
}

static void put_byte(int descriptor, uint8_t byte) {
  if (write(descriptor, &byte, 1) != 1)
    report_fatal("cannot return a job token: %m");
}

// A transfer moves a token and updates its count. Returns false if the linker is exiting.
static bool begin_transfer(sigset_t *saved_mask) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, saved_mask);
  held_tokens->transfer_count++;
  return !held_tokens->is_closed;
}

static void end_transfer(const sigset_t *saved_mask) {
  held_tokens->transfer_count--;
  pthread_sigmask(SIG_SETMASK, saved_mask, nullptr);
}

static void return_held_tokens() {
  // The timeout is for a worker that was killed during a transfer.
  enum { TIMEOUT_MILLISECONDS = 1000 };
  held_tokens->is_closed = true;
  for (unsigned i = 0; held_tokens->transfer_count && i < TIMEOUT_MILLISECONDS; i++)
    poll(nullptr, 0, 1);
  for (unsigned value = 0; value <= UINT8_MAX; value++)
    for (unsigned count = atomic_exchange(&held_tokens->counts[value], 0); count; count--)
      if (write(jobserver, &(uint8_t){(uint8_t)value}, 1) != 1)
        return;
}

static void connect_to_jobserver() {
  jobserver = open_jobserver();
  if (jobserver < 0)
    return;
  held_tokens =
      mmap(nullptr, sizeof *held_tokens, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (held_tokens == MAP_FAILED)
    report_fatal("out of memory");
  register_cleanup(return_held_tokens);
}

void open_tokens(unsigned job_count, unsigned thread_count) {
  const unsigned limit = job_count ? job_count : thread_count ? thread_count : read_cpu_quota();
  connect_to_jobserver();
  if (pipe2(cores, O_NONBLOCK | O_CLOEXEC) != 0)
    report_fatal("cannot start a worker process: %m");
  for (unsigned i = 1; i < MIN(parallel_thread_count(), MIN(limit, MAX_WORKERS)); i++)
    put_byte(cores[1], 0);
}

static bool take_jobserver_token() {
  sigset_t saved_mask;
  uint8_t byte = 0;
  const bool is_taken = begin_transfer(&saved_mask) && read(jobserver, &byte, 1) == 1;
  held_tokens->counts[byte] += is_taken;
  end_transfer(&saved_mask);
  if (is_taken)
    vector_push(&borrowed, byte);
  return is_taken;
}

bool take_token(int *source) {
  uint8_t byte = 0;
  if (read(cores[0], &byte, 1) != 1) {
    *source = cores[0];
    return false;
  }
  if (jobserver < 0 || take_jobserver_token())
    return true;
  put_byte(cores[1], 0);
  *source = jobserver;
  return false;
}

void return_token() {
  if (jobserver >= 0) {
    sigset_t saved_mask;
    const uint8_t byte = borrowed.items[--borrowed.count];
    if (begin_transfer(&saved_mask) && write(jobserver, &byte, 1) == 1)
      held_tokens->counts[byte]--;
    end_transfer(&saved_mask);
  }
  put_byte(cores[1], 0);
}
