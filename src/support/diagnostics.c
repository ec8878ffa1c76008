// Printing errors and warnings, and ending the process.

#include "tenon/support/diagnostics.h"
#include "internal.h"
#include "rust_names.h"
#include "tenon/support/cleanup.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

typedef struct {
  size_t item, sequence;
  bool is_error;
  const char *text;
} Message;

static DiagnosticSettings settings = {.demangle = true, .error_limit = 20};
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static VECTOR(Message) held;
static bool is_holding;
static thread_local size_t current_item;
static uint32_t printed_errors;
static atomic_bool has_failed;
static void (*failure_handler)(void *context);
static void *failure_context;
static const char *place_path;
static unsigned place_line;

void diagnostics_configure(DiagnosticSettings new_settings) { settings = new_settings; }

void diagnostics_set_place(const char *path, unsigned line) {
  place_path = path;
  place_line = line;
}

static void print_line(const char *label, const char *color, const char *text) {
  fflush(stdout);
  const int headline = (int)strcspn(text, "\n");
  if (settings.use_color)
    fprintf(stderr, "ld.tenon: \033[1;%sm%s:\033[0m \033[1m%.*s\033[0m%s\n", color, label, headline,
            text, text + headline);
  else
    fprintf(stderr, "ld.tenon: %s: %s\n", label, text);
}

static void print_message(const Message *message) {
  if (!message->is_error)
    print_line("warning", "35", message->text);
  else if (!settings.error_limit || printed_errors < settings.error_limit)
    print_line("error", "31", message->text);
  else if (printed_errors == settings.error_limit)
    print_line("error", "31", "too many errors; --error-limit=0 shows them all");
  printed_errors += message->is_error;
}

static void add_message(bool is_error, const char *format, va_list values) {
  const char *text = format_string_list(format, values);
  if (place_path)
    text = format_string("%s\n>>> at %s:%u", text, place_path, place_line);
  pthread_mutex_lock(&lock);
  const Message message = {current_item, held.count, is_error, text};
  if (is_holding)
    vector_push(&held, message);
  else
    print_message(&message);
  if (is_error)
    has_failed = true;
  pthread_mutex_unlock(&lock);
}

void report_warning(const char *format, ...) {
  if (settings.no_warnings)
    return;
  va_list values;
  va_start(values, format);
  add_message(settings.fatal_warnings, format, values);
  va_end(values);
}

void report_error(const char *format, ...) {
  va_list values;
  va_start(values, format);
  add_message(true, format, values);
  va_end(values);
}

void report_fatal(const char *format, ...) {
  // Other threads stop at the lock. Nothing is allocated: memory may have run out.
  pthread_mutex_lock(&lock);
  static char text[1 << 14];
  va_list values;
  va_start(values, format);
  vsnprintf(text, sizeof text, format, values);
  va_end(values);
  // Other threads may be changing what the handler would read.
  if (is_holding)
    failure_handler = nullptr;
  diagnostics_release();
  print_line("error", "31", text);
  has_failed = true;
  if (failure_handler)
    pthread_mutex_unlock(&lock); // it may run parallel loops
  exit_now(1);
}

void diagnostics_hold() { is_holding = true; }

void diagnostics_set_item(size_t item) { current_item = item; }

static int compare_messages(const void *left, const void *right) {
  const Message *a = left, *b = right;
  return a->item != b->item ? COMPARE(a->item, b->item) : COMPARE(a->sequence, b->sequence);
}

void diagnostics_release() {
  vector_sort(&held, compare_messages);
  FOR_EACH (message, &held)
    print_message(message);
  held.count = 0;
  is_holding = false;
}

void diagnostics_forget_parent() { failure_handler = nullptr; }

bool has_errors() { return has_failed; }

uint32_t error_limit() { return settings.error_limit; }

bool is_next_message_shown(bool is_warning) {
  if (is_warning && (settings.no_warnings || !settings.fatal_warnings))
    return !settings.no_warnings;
  return !settings.error_limit || printed_errors < settings.error_limit;
}

void exit_on_errors() {
  if (has_failed)
    exit_now(1);
}

void set_failure_handler(void (*handler)(void *context), void *context) {
  failure_handler = handler;
  failure_context = context;
}

// Present only in a build for coverage, whose counters _exit would lose.
[[gnu::weak]] void __gcov_dump(); // NOLINT

void exit_now(int status) {
  void (*const handler)(void *) = failure_handler;
  failure_handler = nullptr;
  if (status && handler)
    handler(failure_context);
  run_cleanups();
  if (fflush(stdout) != 0 && !status) {
    print_line("error", "31", "cannot write to standard output");
    status = 1;
  }
  if (__gcov_dump)
    __gcov_dump();
  leave_teardown_to_helper();
  _exit(status);
}

char *__cxa_demangle(const char *name, char *buffer, size_t *length, int *status); // NOLINT

const char *demangle(const char *name) {
  if (!starts_with(name, "_Z") && !starts_with(name, "_R"))
    return name;
  const char *version = strchr(name, '@');
  if (version)
    return format_string("%s%s", demangle(copy_string(name, (size_t)(version - name))), version);
  int status;
  const char *plain = demangle_rust_name(name);
  if (!plain && name[1] == 'Z')
    plain = __cxa_demangle(name, nullptr, nullptr, &status);
  return plain ? plain : name;
}

const char *display_name(const char *name) { return settings.demangle ? demangle(name) : name; }
