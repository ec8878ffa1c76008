// The first and only process of the kernels that utils/kernel boots.
//
// It checks what a bad link would break: the vDSO, and loading and unloading a module. Given a
// command on the kernel's command line, after "--", it times that command instead; "exercise"
// stands for a round of system calls. It reports in lines that start with "init:", then powers the
// machine off.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

typedef int ClockFunction(clockid_t clock, struct timespec *time);

static int64_t nanoseconds(struct timespec time) {
  return (time.tv_sec * INT64_C(1000000000)) + time.tv_nsec;
}

static int64_t clock_by_system_call(void) {
  struct timespec time = {0};
  syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
  return nanoseconds(time);
}

static bool vdso_tells_the_time(void) {
  // Called directly, since the C library would quietly fall back on the system call.
  void *vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
  ClockFunction *read_clock =
      vdso ? (ClockFunction *)dlvsym(vdso, "__kernel_clock_gettime", "LINUX_2.6.39") : NULL;
  struct timespec time = {0};
  const int64_t before = clock_by_system_call();
  return read_clock && read_clock(CLOCK_MONOTONIC, &time) == 0 && before <= nanoseconds(time) &&
         nanoseconds(time) <= clock_by_system_call();
}

// The module registers a file system while it is loaded.
static bool module_is_active(void) {
  char text[4096] = {0};
  const int file = open("/proc/filesystems", O_RDONLY);
  if (file < 0)
    return false;
  const ssize_t size = read(file, text, sizeof text - 1);
  close(file);
  return size > 0 && strstr(text, "binfmt_misc") != NULL;
}

static bool load_module(void) {
  const int file = open("/binfmt_misc.ko", O_RDONLY);
  return !module_is_active() && syscall(SYS_finit_module, file, "", 0) == 0 && module_is_active();
}

static bool unload_module(void) {
  return syscall(SYS_delete_module, "binfmt_misc", O_NONBLOCK) == 0 && !module_is_active();
}

static bool run_silently(char **command) {
  const pid_t child = fork();
  if (child == 0) {
    dup2(open("/output", O_WRONLY | O_CREAT, 0600), STDOUT_FILENO);
    execv(command[0], command);
    _exit(127);
  }
  int status = 1;
  return waitpid(child, &status, 0) == child && status == 0;
}

// Keeps the kernel busy with processes, page faults, files and formatting, and never sleeps.
static bool exercise_kernel(void) {
  enum { ROUNDS = 500 };
  static char pages[1 << 18];
  bool has_passed = mount("proc", "/proc", "proc", 0, NULL) == 0;
  for (int i = 0; i < ROUNDS && has_passed; i++) {
    const pid_t child = fork();
    if (child == 0) {
      const int file = open("/scratch", O_RDWR | O_CREAT | O_TRUNC, 0600);
      _exit(read(open("/proc/self/status", O_RDONLY), pages, sizeof pages) <= 0 ||
            write(file, pages, sizeof pages) < 0 || pread(file, pages, sizeof pages, 0) < 0);
    }
    int status = 1;
    has_passed = waitpid(child, &status, 0) == child && status == 0;
  }
  return has_passed;
}

static void report(const char *check, bool passed) {
  printf("init: %s %s\n", check, passed ? "passed" : "FAILED");
}

int main(int count, char **arguments) {
  int64_t start = 0;
  if (count > 1) {
    start = clock_by_system_call();
    report("command",
           strcmp(arguments[1], "exercise") == 0 ? exercise_kernel() : run_silently(arguments + 1));
  } else {
    report("proc", mount("proc", "/proc", "proc", 0, NULL) == 0);
    report("vdso", vdso_tells_the_time());
    report("load", load_module());
    report("unload", unload_module());
  }
  printf("init: took %lld ns\n", (long long)(clock_by_system_call() - start));
  fflush(stdout);
  return reboot(RB_POWER_OFF);
}
