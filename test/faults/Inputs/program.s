// Exits with 0. The data makes the output larger than a few blocks.
.globl _start
_start:
  mov x0, 0
  mov x8, 93
  svc 0
.data
.fill 100000, 1, 1
