// Runs the registered cleanup actions before a signal terminates the process.

#include "tenon/support/cleanup.h"
#include "tenon/support/memory.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

typedef struct Cleanup {
  void (*action)();
  pid_t owner;
  const struct Cleanup *next;
} Cleanup;

static _Atomic(const Cleanup *) cleanups;

void run_cleanups() {
  for (const Cleanup *cleanup = cleanups; cleanup; cleanup = cleanup->next)
    if (cleanup->owner == getpid())
      cleanup->action();
}

static void handle_termination(int number) {
  run_cleanups();
  signal(number, SIG_DFL);
  raise(number);
}

// A signal that the caller ignores, or that already has a handler, is left as it is.
static void install_signal_handlers() {
  static const int numbers[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGPIPE, SIGXCPU, SIGALRM,
                                SIGUSR1, SIGUSR2, SIGABRT, SIGSEGV, SIGILL,  SIGFPE,  SIGTRAP};
  struct sigaction action = {.sa_handler = handle_termination}, previous;
  sigfillset(&action.sa_mask);
  for (size_t i = 0; i < COUNT_OF(numbers); i++)
    if (sigaction(numbers[i], nullptr, &previous) == 0 && previous.sa_handler == SIG_DFL)
      sigaction(numbers[i], &action, nullptr);
}

void register_cleanup(void (*action)()) {
  if (!cleanups)
    install_signal_handlers();
  Cleanup *cleanup = NEW(Cleanup);
  *cleanup = (Cleanup){action, getpid(), cleanups};
  cleanups = cleanup;
}
