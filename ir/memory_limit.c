// LLVM's bitcode reader trusts counts and indices, so one flipped bit can make it fill all memory.
//
// RLIMIT_AS and RLIMIT_DATA count address space, of which the huge page heap and the sanitizers
// reserve terabytes. So a CPU timer samples the resident set size instead. The limit does not
// apply to code generation, where a few bytes of valid IR can describe gigabytes of data.

#include "memory_limit.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

enum { BASE_LIMIT = 512 << 20, LIMIT_PER_INPUT_BYTE = 256, INTERVAL_MICROSECONDS = 20000 };

static _Atomic uint64_t resident_size_limit;

static uint64_t get_peak_resident_size() {
  struct rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  return (uint64_t)usage.ru_maxrss << 10;
}

static void check_memory_limit(int) {
  if (get_peak_resident_size() > resident_size_limit)
    _exit(EXIT_MEMORY_LIMIT);
}

void set_memory_limit(uint64_t input_size) {
  resident_size_limit = get_peak_resident_size() + BASE_LIMIT + input_size * LIMIT_PER_INPUT_BYTE;
  const struct sigaction action = {.sa_handler = check_memory_limit, .sa_flags = SA_RESTART};
  sigaction(SIGPROF, &action, nullptr);
  const struct timeval interval = {.tv_usec = INTERVAL_MICROSECONDS};
  setitimer(ITIMER_PROF, &(struct itimerval){interval, interval}, nullptr);
}

void clear_memory_limit() { setitimer(ITIMER_PROF, &(struct itimerval){}, nullptr); }
