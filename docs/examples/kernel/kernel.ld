/* QEMU's virt board has memory from 0x40000000, and puts a device tree in the first megabyte.
   Part of the rest stands in for flash. */
ENTRY(_start)

MEMORY
{
  FLASH (rx) : ORIGIN = 0x40100000, LENGTH = 1M
  RAM   (rw) : ORIGIN = 0x40200000, LENGTH = 1M
}

STACK_SIZE = DEFINED(STACK_SIZE) ? STACK_SIZE : 16K;

SECTIONS
{
  .text : {
    KEEP(*(.text.boot))
    *(.text .text.*)
  } > FLASH

  .rodata : { *(.rodata .rodata.*) } > FLASH

  /* Nothing refers to an initcall, so KEEP saves it from LTO and from --gc-sections. */
  .initcalls : ALIGN(8) {
    initcalls_start = .;
    KEEP(*(SORT(.initcall.*)))
    initcalls_end = .;
  } > FLASH

  /* Variables live in RAM. Their first values are stored in flash, and start.c copies them. */
  .data : ALIGN(8) {
    data_start = .;
    *(.data .data.*)
    data_end = .;
  } > RAM AT> FLASH
  data_load = LOADADDR(.data);

  .bss (NOLOAD) : ALIGN(8) {
    bss_start = .;
    *(.bss .bss.* COMMON)
    bss_end = .;
  } > RAM

  .stack (NOLOAD) : ALIGN(16) {
    . += STACK_SIZE;
    stack_top = .;
  } > RAM

  /DISCARD/ : { *(.eh_frame) }
}

ASSERT(_start == ORIGIN(FLASH), "the start-up code must come first")
