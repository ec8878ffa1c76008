// What compilers seldom write: every TLS model, an ifunc, versions, link order, an erratum.
.section .text.begin,"ax",%progbits
.globl begin, chosen, old, absolute
.type begin, %function
begin:
  .cfi_startproc
  .cfi_personality 0x9b, pointers
  adrp x0, :tlsdesc:own
  ldr x1, [x0, :tlsdesc_lo12:own]
  add x0, x0, :tlsdesc_lo12:own
  .tlsdesccall own
  blr x1
  adrp x0, :gottprel:depth
  ldr x0, [x0, :gottprel_lo12:depth]
  adrp x0, :got:counter
  ldr x0, [x0, :got_lo12:counter]
  adrp x0, text
  add x0, x0, :lo12:text
  adrp x0, __start_table
  ldr d0, number
  tbz x0, 1, twin
  bl chosen
  bl look_up
  b absent
  .cfi_endproc
.weak absent
.hidden __start_table
absolute = 0x1234

.section .text.twin,"axG",%progbits,twin,comdat
twin: ret
.section .text.chosen,"ax",%progbits
.type chosen, %gnu_indirect_function
chosen: ret
.section .text.old,"ax",%progbits
.symver old, look_up@V1
old: ret

.section table,"awo",%progbits,begin
.quad begin
.section .data.rel.ro,"aw",%progbits
.balign 8
pointers: .quad chosen, text + 2, counter, pointers
.word twin - .
.section .rodata.str1.1,"aMS",%progbits,1
text: .asciz "first", "st"
.section .rodata.cst8,"aM",%progbits,8
.balign 8
number: .quad 1, 1
.section .tdata,"awT",%progbits
own: .word 1
.section .ctors.100,"aw",%progbits
.quad begin
.section .init_array.5,"awR",%init_array
.quad twin
.section .note.tag,"a",%note
.word 4, 4, 1, 0x554e47, 0
.section .gnu.warning.look_up
.asciz "a warning"
.section .deplibs,"MS",%llvm_dependent_libraries,1
.asciz "gnu.a"
.comm tentative, 16, 8
.addrsig
.addrsig_sym twin
