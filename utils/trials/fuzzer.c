// Turns ld.tenon into a libFuzzer target, through the linker's --wrap. Tenon frees nothing and
// exits on an error, so each input is linked in a child, which hands its coverage counters back.
//
// TENON_FUZZ_LINKS holds command lines, separated by ";". In each, the file "input" has the
// fuzzer's bytes; an input's size picks the line.
// NOLINTBEGIN(bugprone-reserved-identifier)
#include "tenon/support/files.h"
#include "tenon/support/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sanitizer/common_interface_defs.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CPU_SECONDS = 10, MAX_OUTPUT_SIZE = 16 << 20 };

int __real_main(int argc, char **argv);
int __wrap_main(int argc, char **argv);
[[noreturn]] void __real__exit(int status);
[[noreturn]] void __wrap__exit(int status);
const MappedFile *__real_map_file(const char *path);
const MappedFile *__wrap_map_file(const char *path);
OutputFile *__real_output_create(const char *path, bool is_executable);
OutputFile *__wrap_output_create(const char *path, bool is_executable);
void __wrap_write_whole_file(const char *path, Bytes bytes);
int LLVMFuzzerRunDriver(int *argc, char ***argv, int (*test)(const uint8_t *data, size_t size));
extern uint8_t __start___sancov_cntrs[], __stop___sancov_cntrs[];

static StringList links;
static MappedFile input = {.path = "input"};
static int input_descriptor;
static uint8_t *shared_counters;
static size_t counter_count;

// The bytes stay in libFuzzer's heap block, where AddressSanitizer sees a read past their end.
// Text is also in a real file, for the calls that --wrap cannot reach.
const MappedFile *__wrap_map_file(const char *path) {
  return strings_equal(path, input.path) ? &input : __real_map_file(path);
}

// A fuzzed option or script may name any path, so nothing is written anywhere.
OutputFile *__wrap_output_create(const char *, bool is_executable) {
  return __real_output_create("/dev/null", is_executable);
}

void __wrap_write_whole_file(const char *, Bytes) {}

[[gnu::no_sanitize("coverage", "address")]] void __wrap__exit(int status) {
  // Workers end here too.
  for (size_t i = 0; i < counter_count; i++)
    shared_counters[i] |= __start___sancov_cntrs[i];
  __real__exit(status);
}

[[noreturn]] static void link_input(const char *line) {
  __sanitizer_set_death_callback(nullptr);
  __sanitizer_set_report_fd((void *)(intptr_t)dup(STDERR_FILENO));
  const int nowhere = open("/dev/null", O_RDWR);
  for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
    dup2(nowhere, descriptor);
  setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS, CPU_SECONDS});
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){MAX_OUTPUT_SIZE, MAX_OUTPUT_SIZE});

  VECTOR(char *) words = {};
  char *rest = format_string("ld.tenon --threads=1 %s --lto-cache-dir=", line);
  for (char *word; (word = strsep(&rest, " "));)
    vector_push(&words, word);
  _exit(__real_main((int)words.count, words.items));
}

static int test_input(const uint8_t *data, size_t size) {
  input.bytes = (Bytes){data, size};
  if (pwrite(input_descriptor, data, size, 0) < 0 || ftruncate(input_descriptor, (off_t)size) != 0)
    abort();
  memset(shared_counters, 0, counter_count);
  const char *line = links.items[size % links.count];
  const pid_t child = fork();
  if (child == 0)
    link_input(line);
  int status = 0;
  // libFuzzer's timer interrupts the wait.
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) != child || !WIFEXITED(status) ||
      WEXITSTATUS(status) > 1) {
    fprintf(stderr, "wait status %#x from: ld.tenon %s\n", status, line);
    abort();
  }
  memcpy(__start___sancov_cntrs, shared_counters, counter_count);
  return 0;
}

const char *__ubsan_default_options();
const char *__ubsan_default_options() { return "exitcode=99:allocator_may_return_null=1"; }

int __wrap_main(int argc, char **argv) {
  char *rest = getenv("TENON_FUZZ_LINKS");
  if (!rest) {
    fputs("This build is a fuzzer. Run it with utils/stress fuzz.\n", stderr);
    return 1;
  }
  for (const char *line; (line = strsep(&rest, ";"));)
    vector_push(&links, line);
  input_descriptor = open(input.path, O_WRONLY | O_CREAT, 0666);
  counter_count = (size_t)(__stop___sancov_cntrs - __start___sancov_cntrs);
  shared_counters =
      mmap(nullptr, counter_count, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  return LLVMFuzzerRunDriver(&argc, &argv, test_input);
}
// NOLINTEND(bugprone-reserved-identifier)
