// The native runtime of the generated programs, which use no C library. It starts a static or
// dynamic executable, prints values, and is the code that LTO cannot see. program.py declares it.

#include <elf.h>
#include <stddef.h>

typedef void Function(void);

extern Function *__init_array_start[], *__init_array_end[];
extern Function *__fini_array_start[], *__fini_array_end[];
extern const Elf64_Ehdr __ehdr_start;
long __stack_chk_guard = 0x5a5a00;
void __stack_chk_fail(void) { __builtin_trap(); }

void run_program(void);

enum { SYSTEM_WRITE = 64, SYSTEM_EXIT = 93, THREAD_CONTROL_BLOCK_SIZE = 16 };

static void call_system(long number, long first, const void *second, long third) {
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = first, x2 __asm__("x2") = third;
  register const void *x1 __asm__("x1") = second;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
}

// Unbuffered, so that the output shows where a program crashed.
void report(const char *label, unsigned long value) {
  char line[128], *end = line;
  while (*label)
    *end++ = *label++;
  *end++ = ':';
  *end++ = ' ';
  for (int shift = 60; shift >= 0; shift -= 4)
    if (value >> shift || shift == 0)
      *end++ = "0123456789abcdef"[value >> shift & 15];
  *end++ = '\n';
  call_system(SYSTEM_WRITE, 1, line, end - line);
}

long get_opaque(long value) { return value; }

void stop_in_debugger(void) {}

// These take precedence over a generated shared library's definitions.
int interposed_variable = 1001;
int interposed_function(void) { return 1002; }

// Weak, so that a generated file can define them too.
[[gnu::weak]] void *memcpy(void *destination, const void *source, size_t size) {
  while (size--)
    ((char *)destination)[size] = ((const char *)source)[size];
  return destination;
}

[[gnu::weak]] void *memset(void *destination, int byte, size_t size) {
  while (size--)
    ((char *)destination)[size] = (char)byte;
  return destination;
}

// Reports which instructions that depend on a compiler flag precede the first RET at `code`.
void report_instructions(const unsigned *code) {
  static const struct {
    const char *label;
    unsigned mask, bits;
  } patterns[] = {
      {"module_flags.bti_c", 0xffffffff, 0xd503245f},
      {"module_flags.paciasp", 0xffffffff, 0xd503233f},
      {"module_flags.pacibsp", 0xffffffff, 0xd503237f},
      {"module_flags.stack_guard_mrs", 0xffffffe0, 0xd53bd040},
      {"module_flags.large_model_movk", 0xffe00000, 0xf2e00000},
      {"module_flags.lse_ldadd", 0x3f20fc00, 0x38200000},
  };
  const unsigned ret = 0xd65f03c0, retaa_or_retab = 0xd65f0fff, key_bit = 0x400;
  for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
    bool is_present = false;
    for (const unsigned *word = code; *word != ret && (*word | key_bit) != retaa_or_retab; word++)
      is_present |= (*word & patterns[i].mask) == patterns[i].bits;
    report(patterns[i].label, is_present);
  }
}

static void set_up_static_tls(void) {
  alignas(64) static char block[4096];
  const Elf64_Phdr *headers = (const void *)((const char *)&__ehdr_start + __ehdr_start.e_phoff);
  for (const Elf64_Phdr *header = headers; header < headers + __ehdr_start.e_phnum; header++) {
    if (header->p_type != PT_TLS)
      continue;
    size_t offset = (THREAD_CONTROL_BLOCK_SIZE + header->p_align - 1) & -header->p_align;
    for (size_t i = 0; i < header->p_filesz; i++)
      block[offset + i] = ((const char *)header->p_vaddr)[i];
  }
  __asm__ volatile("msr tpidr_el0, %0" : : "r"(block) : "memory");
}

// `loader_fini` is null without a dynamic loader. It fails in a program without a C library, so
// it is not called, and the destructors of a shared library do not run.
void _start(Function *loader_fini) {
  if (!loader_fini)
    set_up_static_tls();
  for (Function **entry = __init_array_start; entry != __init_array_end; entry++)
    (*entry)();
  run_program();
  for (Function **entry = __fini_array_end; entry != __fini_array_start;)
    (*--entry)();
  call_system(SYSTEM_EXIT, 0, nullptr, 0);
}
