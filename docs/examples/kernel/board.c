// QEMU's virt board: its name, its serial port and its power switch.
#include "kernel.h"

#include <stdint.h>

enum { UART_DATA = 0x09000000 };
#define PSCI_SYSTEM_OFF 0x84000008U

const char *board_name(void) { return "QEMU virt"; }

void print(const char *text) {
  for (; *text; text++)
    *(volatile uint32_t *)UART_DATA = (uint8_t)*text;
}

void power_off(void) {
  for (;;)
    __asm__ volatile("mov x0, %0; hvc #0" : : "r"((uint64_t)PSCI_SYSTEM_OFF));
}

static void start_console(void) { print("initcall 1: console\n"); }
INITCALL(1, start_console);
