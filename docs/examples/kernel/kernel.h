// What the parts of the example kernel share.
#pragma once

typedef void (*Initcall)(void);

// Has a function called during start-up. Lower levels, from 0 to 9, come first.
#define INITCALL(level, function)                                                                  \
  __attribute__((used, section(".initcall." #level))) static const Initcall call_##function =      \
      function

void kernel_main(void);

void print(const char *text);
void print_number(unsigned number);
const char *board_name(void);
_Noreturn void power_off(void);
