// A supervisor process stands between the linker and the child, and owns the temporary directory.
// The supervisor and the child each lead a process group, so a signal sent to the linker's group
// reaches only the linker. The linker then asks the supervisor to clean up, and waits for it. If
// the linker is killed instead, the kernel sends the supervisor the same request.

#include "tenon/support/supervised_process.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/parallel.h"

#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CLEANUP_SIGNAL = SIGUSR1, MAX_OPEN_DIRECTORIES = 16 };

// Returns 0 and sets *status once `child` has ended, or else the first signal that is not SIGCHLD.
// `signals` must be blocked.
static int wait_for_child_or_signal(pid_t child, const sigset_t *signals, int *status) {
  while (waitpid(child, status, WNOHANG) == 0) {
    const int number = sigwaitinfo(signals, nullptr);
    if (number > 0 && number != SIGCHLD)
      return number;
  }
  return 0;
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *) {
  remove(path);
  return 0;
}

static char *temporary_directory;

static void remove_temporary_directory(void *) {
  nftw(temporary_directory, remove_entry, MAX_OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS);
}

// As for GCC, a $TMPDIR that is not usable counts as unset.
static void create_temporary_directory() {
  const char *requested = getenv("TMPDIR");
  const char *parent =
      requested && eaccess(requested, W_OK | X_OK) == 0 ? realpath(requested, nullptr) : nullptr;
  parent = parent ? parent : "/tmp";
  temporary_directory = mkdtemp(format_string("%s/tenon-XXXXXX", parent));
  if (!temporary_directory)
    report_fatal("cannot create a temporary directory in %s: %m", parent);
  set_failure_handler(remove_temporary_directory, nullptr);
}

typedef struct {
  void (*body)(void *context, const char *directory);
  void *context;
  sigset_t original_mask, awaited_signals;
  int *child_status; // in memory that is shared with the linker
} Supervision;

[[noreturn]] static void run_child(const Supervision *supervision) {
  setpgid(0, 0);
  signal(SIGTERM, SIG_DFL);
  sigprocmask(SIG_SETMASK, &supervision->original_mask, nullptr);
  setenv("TMPDIR", temporary_directory, 1);
  supervision->body(supervision->context, temporary_directory);
  exit_now(has_errors());
}

[[noreturn]] static void run_supervisor(Supervision *supervision) {
  // The group is in the background, where writing to the terminal may raise SIGTTOU.
  signal(SIGTTOU, SIG_IGN);
  sigaddset(&supervision->awaited_signals, CLEANUP_SIGNAL);
  sigprocmask(SIG_BLOCK, &supervision->awaited_signals, nullptr);
  prctl(PR_SET_PDEATHSIG, CLEANUP_SIGNAL);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  setpgid(0, 0);
  create_temporary_directory();
  const pid_t child = fork_child();
  if (!child)
    run_child(supervision);
  setpgid(child, child);
  const int number =
      wait_for_child_or_signal(child, &supervision->awaited_signals, supervision->child_status);
  if (number)
    *supervision->child_status = W_EXITCODE(0, number);
  // Unlike SIGKILL, SIGTERM lets make return its jobserver tokens.
  kill(-child, SIGTERM);
  while (waitpid(-child, nullptr, 0) > 0)
    continue;
  remove_temporary_directory(nullptr);
  exit_now(0);
}

int run_supervised_process(void (*body)(void *context, const char *directory), void *context) {
  static const int termination_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
  Supervision supervision = {.body = body, .context = context};
  supervision.child_status =
      mmap(nullptr, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (supervision.child_status == MAP_FAILED)
    report_fatal("cannot start a worker process: %m");
  sigemptyset(&supervision.awaited_signals);
  sigaddset(&supervision.awaited_signals, SIGCHLD);
  for (size_t i = 0; i < COUNT_OF(termination_signals); i++) {
    struct sigaction action;
    sigaction(termination_signals[i], nullptr, &action);
    if (action.sa_handler != SIG_IGN)
      sigaddset(&supervision.awaited_signals, termination_signals[i]);
  }
  pthread_sigmask(SIG_BLOCK, &supervision.awaited_signals, &supervision.original_mask);
  const pid_t supervisor = fork_child();
  if (!supervisor)
    run_supervisor(&supervision);

  int status = 0;
  const int number = wait_for_child_or_signal(supervisor, &supervision.awaited_signals, &status);
  if (number) {
    kill(supervisor, CLEANUP_SIGNAL);
    waitpid(supervisor, &status, 0);
    raise(number); // delivered once the mask is restored
  }
  pthread_sigmask(SIG_SETMASK, &supervision.original_mask, nullptr);
  status = status ? status : *supervision.child_status;
  munmap(supervision.child_status, sizeof(int));
  return status;
}
