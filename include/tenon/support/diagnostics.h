// Errors and warnings. Those from a parallel loop come out in the order of its items.
#pragma once

#include "tenon/support/memory.h"

typedef struct {
  bool use_color, fatal_warnings, no_warnings, demangle;
  uint32_t error_limit; // 0 for none
} DiagnosticSettings;

void diagnostics_configure(DiagnosticSettings settings);

// A message has no final newline; further lines start with ">>> ".
[[gnu::format(printf, 1, 2)]] void report_warning(const char *format, ...);
[[gnu::format(printf, 1, 2)]] void report_error(const char *format, ...);
[[gnu::format(printf, 1, 2), noreturn]] void report_fatal(const char *format, ...);

// Until the next call, each message ends by naming this line. null for none.
void diagnostics_set_place(const char *path, unsigned line);

bool has_errors();
uint32_t error_limit(); // 0 for none
// Whether the message would be printed. It need not be worded with care otherwise.
bool is_next_message_shown(bool is_warning);
void exit_on_errors();

// Flushes the standard streams and exits without tearing anything down.
[[noreturn]] void exit_now(int status);

// Called once by this process, not its children, before exit_now exits with a failure.
void set_failure_handler(void (*handler)(void *context), void *context);

// The source-level form of a mangled name, or the name itself.
const char *demangle(const char *name);
// As demangle, unless --no-demangle was given.
const char *display_name(const char *name);

// The number of single-character edits between two strings, or limit + 1 if it is larger.
size_t edit_distance(const char *a, const char *b, size_t limit);
