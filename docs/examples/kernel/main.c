// The kernel proper. It shows that start.c and kernel.ld have done their jobs.
#include "kernel.h"

#include <stdint.h>

// kernel.ld defines these.
extern const Initcall initcalls_start[], initcalls_end[];

// These are volatile so that they are read from memory, not worked out by the compiler.
static volatile unsigned copied_from_flash = 42;
static volatile unsigned initcalls_run;

// A default, which board.c overrides.
__attribute__((weak)) const char *board_name(void) { return "an unknown board"; }

static void start_scheduler(void) { print("initcall 2: scheduler\n"); }
INITCALL(2, start_scheduler);

void kernel_main(void) {
  print("Booting on ");
  print(board_name());
  print("\n");
  for (const Initcall *call = initcalls_start; (uintptr_t)call < (uintptr_t)initcalls_end; call++) {
    (*call)();
    initcalls_run++;
  }
  print("initcalls run: ");
  print_number(initcalls_run);
  print("\ncopied from flash: ");
  print_number(copied_from_flash);
  print("\n");
}

void print_number(unsigned number) {
  char digits[sizeof "4294967295"];
  char *first = digits + sizeof digits;
  *--first = '\0';
  do {
    *--first = (char)('0' + (number % 10));
    number /= 10;
  } while (number);
  print(first);
}
