OUTPUT_FORMAT("elf64-littleaarch64") OUTPUT_ARCH(aarch64) ENTRY(start) EXTERN(look_up)
MEMORY { rom (rx) : ORIGIN = 0x1000, LENGTH = 64K  ram (!rx) : org = 1M, len = 0x10000 }
REGION_ALIAS("code", rom);
PHDRS { text PT_LOAD FLAGS(5); data PT_LOAD; tls PT_TLS; }
SECTIONS {
  .text : ALIGN(16) { KEEP(*program.o(.text.start)) *(SORT_BY_NAME(.text*)) } >code :text =0x9090
  .rodata : SUBALIGN(8) { *(EXCLUDE_FILE(*crt*) .rodata*) LONG(SIZEOF(.text)) BYTE(1) } >rom
  .init_array : { PROVIDE_HIDDEN(first = .); *(SORT_BY_INIT_PRIORITY(.init_array*)) } >rom
  .eh_frame : ONLY_IF_RO { *(.eh_frame) } >rom
  .data : { begin = .; *(.data .data.*) . = ALIGN(8); FILL(0xff) . += 4; } >ram AT>rom :data
  .tdata : { *(.tdata) } >ram :data :tls
  .bss (NOLOAD) : { *(.bss*) *(COMMON) } >ram :data
  OVERLAY : AT(0x8000) { .one { QUAD(1) } .two { SHORT(2) } } >ram
  end = DEFINED(begin) ? MAX(ADDR(.bss), LOADADDR(.data) << 1) / 2 % 0x100000 : ABSOLUTE(~.);
  ASSERT(end != ORIGIN(ram) + LENGTH(ram) && SIZEOF_HEADERS > 0, "too large")
  /DISCARD/ : { INPUT_SECTION_FLAGS(!SHF_ALLOC) *(.comment) }
}
