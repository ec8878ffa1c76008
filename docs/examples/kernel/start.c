// Start-up code: sets the stack, prepares the variables and runs the kernel.
#include "kernel.h"

#include <stdint.h>

// kernel.ld defines these.
extern char data_start[], data_end[], data_load[], bss_start[], bss_end[];

_Noreturn void start_kernel(void);

__asm__(".pushsection .text.boot, \"ax\"\n"
        ".globl _start\n"
        "_start:\n"
        "  adrp x0, stack_top\n"
        "  add sp, x0, :lo12:stack_top\n"
        "  b start_kernel\n"
        ".popsection\n");

void start_kernel(void) {
  for (uintptr_t i = 0; i < (uintptr_t)data_end - (uintptr_t)data_start; i++)
    data_start[i] = data_load[i];
  for (uintptr_t i = 0; i < (uintptr_t)bss_end - (uintptr_t)bss_start; i++)
    bss_start[i] = 0;
  // The compiler cannot know that those loops wrote every variable.
  __asm__ volatile("" : : : "memory");
  kernel_main();
  power_off();
}
