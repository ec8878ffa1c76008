// Unmapping a link's memory and freeing the pages of the file that it replaced take a tenth of its
// time. The kernel does each when the last user goes, so a helper that shares this process's memory
// and descriptors, and outlives it by a moment, takes that work off the caller's wait.
// The helper ends as an orphan, which stays a zombie in a container whose init reaps none, so only
// large links start it.

#include "internal.h"
#include "tenon/support/output_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PARENT = 0, OLD_OUTPUT = 1, MIN_RESIDENT_KIB = 256 << 10, STACK_SIZE = 16 << 10 };

static bool is_deferred;
static int old_output = -1;

void defer_teardown(const char *replaced_path) {
  old_output = open(replaced_path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
#ifndef TENON_SANITIZE // the sanitizers cannot follow such a helper
  is_deferred = true;
#endif
}

// It shares the main thread's thread-local storage, so it makes only bare system calls.
static int outlive_parent(void *) {
  syscall(SYS_ppoll, &(struct pollfd){.fd = PARENT, .events = POLLIN}, 1, nullptr, nullptr, 0);
  return 0;
}

// getrusage is cheap, but its peak includes that of the program that this process was before exec.
static bool is_large_link() {
  struct rusage usage;
  if (getrusage(RUSAGE_SELF, &usage) != 0 || usage.ru_maxrss <= MIN_RESIDENT_KIB)
    return false;
  FILE *statm = fopen("/proc/self/statm", "r");
  if (!statm)
    return false;
  char line[128]; // the total and then the resident page count
  const char *resident = fgets(line, sizeof line, statm) ? strchr(line, ' ') : nullptr;
  fclose(statm);
  return resident && strtol(resident, nullptr, 10) * (getpagesize() >> 10) > MIN_RESIDENT_KIB;
}

void leave_teardown_to_helper() {
  if (!is_deferred || !is_large_link())
    return;
  const int self = (int)syscall(SYS_pidfd_open, getpid(), 0);
  if (self <= OLD_OUTPUT)
    return;
  // The caller may be waiting for its pipes to close.
  close(OLD_OUTPUT);
  dup2(old_output, OLD_OUTPUT);
  dup2(self, PARENT);
  closefrom(OLD_OUTPUT + 1);
  static alignas(16) char stack[STACK_SIZE];
  clone(outlive_parent, stack + sizeof stack, CLONE_VM | CLONE_FS | CLONE_FILES, nullptr);
}
