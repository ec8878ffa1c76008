// One of each usual section, with sizes and alignments that tell them apart.
.text
.p2align 2
.globl _start
.type _start, %function
_start: mov x0, #42
  mov x8, #93
  svc #0
.section .rodata, "a"
.globl constant
constant: .fill 5, 1, 0x11
.data
.p2align 4
.globl variable
.type variable, %object
variable: .fill 24, 1, 0x22
.bss
.p2align 3
.globl zeros
zeros: .zero 32
