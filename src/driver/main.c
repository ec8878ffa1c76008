// The entry point of ld.tenon.

#include "link.h"
#include "options.h"
#include "tenon/ir.h"
#include "tenon/report.h"
#include "tenon/script.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/parallel.h"
#include "tenon/support/timing.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

// Tools cut the script out of GNU ld's output at these lines.
static void print_builtin_script(const Options *options) {
  static const char rule[] = "==================================================";
  printf("using internal linker script:\n%s\n%s\n%s\n", rule, script_builtin_text(options), rule);
}

// Undoes what a caller may hand down.
static void prepare_process() {
  // If a standard stream is closed, the output would take its number, and messages would land
  // there.
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
    if (fcntl(stream, F_GETFD) < 0)
      open("/dev/null", O_RDONLY);
  signal(SIGCHLD, SIG_DFL); // ignored, it would hide how a worker ended
  signal(SIGXFSZ, SIG_IGN); // so that the write fails, with a cause to report
}

int main(int argc, char **argv) {
  prepare_process();
  Options *options = parse_options(argc, argv);
  report_prepare_replay(options);
  ir_check_options(options);
  exit_on_errors();
  bool has_script = false;
  FOR_EACH (item, &options->inputs)
    has_script |= item->kind == INPUT_SCRIPT;
  if (options->report.verbose && !has_script)
    print_builtin_script(options);
  if (!options->is_probe) {
    parallel_configure(options->threads);
    if (options->report.time_trace_path)
      timing_enable();
    run_link(options);
  }
  exit_now(0);
}
