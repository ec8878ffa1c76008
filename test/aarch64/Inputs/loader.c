// Start-up code that does the loader's work for the PAuth ABI and the MemtagABI, then exits with
// the result of run_checks. It accesses no variable of its own through a relocated pointer.
#include <elf.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)
extern char __ehdr_start[];
int run_checks(void);
#pragma GCC visibility pop

#define ADDRESS_OF(name)                                                                           \
  ({                                                                                               \
    void *address;                                                                                 \
    __asm__(".weak " #name "\n.hidden " #name "\nadr %0, " #name : "=r"(address));                 \
    address;                                                                                       \
  })

static long call_system(long number, long a, long b, long c, long d, long e) {
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
  register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e,
                   x5 __asm__("x5") = 0;
  __asm__ volatile("svc 0"
                   : "+r"(x0)
                   : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                   : "memory");
  return x0;
}

static void sign_pointer(uint64_t *location, uint64_t value) {
  const uint64_t schema = *location, discriminator = schema >> 32 & 0xffff;
  uint64_t modifier = discriminator;
  if (schema >> 63)
    modifier = (uint64_t)location | discriminator << 48;
  switch (schema >> 60 & 3) {
  case 0:
    __asm__("pacia %0, %1" : "+r"(value) : "r"(modifier));
    break;
  case 1:
    __asm__("pacib %0, %1" : "+r"(value) : "r"(modifier));
    break;
  case 2:
    __asm__("pacda %0, %1" : "+r"(value) : "r"(modifier));
    break;
  case 3:
    __asm__("pacdb %0, %1" : "+r"(value) : "r"(modifier));
    break;
  }
  *location = value;
}

static uint64_t load_tag(uint64_t address) {
  __asm__ volatile("ldg %0, [%0]" : "+r"(address) : : "memory");
  return address;
}

static uint64_t read_uleb128(const uint8_t **next) {
  uint64_t value = 0;
  for (unsigned shift = 0;; shift += 7) {
    const uint8_t byte = *(*next)++;
    value |= (uint64_t)(byte & 0x7f) << shift;
    if (byte < 0x80)
      return value;
  }
}

// The tagged variables must lie in the page of the first.
static void tag_globals(uint64_t address, const uint8_t *next, uint64_t size) {
  enum { PRCTL = 167, MMAP = 222, PAGE_WORDS = 512 };
  call_system(PRCTL, 55, 1 | 2 | 0xfffe << 3, 0, 0, 0); // tagged addresses, synchronous faults
  const uint8_t *end = next + size;
  for (uint64_t tag = 1; next < end; tag++) {
    const uint64_t value = read_uleb128(&next);
    address += (value >> 3) * 16;
    if (tag == 1) {
      volatile uint64_t saved[PAGE_WORDS], *page = (uint64_t *)(address & -4096);
      for (size_t i = 0; i < PAGE_WORDS; i++)
        saved[i] = page[i];
      call_system(MMAP, (long)page, 4096, 0x23, 0x32, -1); // PROT_MTE, anonymous and fixed
      for (size_t i = 0; i < PAGE_WORDS; i++)
        page[i] = saved[i];
    }
    for (uint64_t count = value & 7 ? value & 7 : read_uleb128(&next) + 1; count--; address += 16)
      __asm__ volatile("stg %0, [%0]" : : "r"(address | tag << 56) : "memory");
  }
}

static void apply_rela(uint64_t base, const Elf64_Rela *next, uint64_t size,
                       const Elf64_Sym *symbols) {
  for (; size; size -= sizeof *next, next++) {
    uint64_t *location = (uint64_t *)load_tag(base + next->r_offset);
    const uint64_t address = base + next->r_addend;
    const uint32_t type = ELF64_R_TYPE(next->r_info), index = ELF64_R_SYM(next->r_info);
    uint64_t value = index ? symbols[index].st_value : 0;
    if (index && symbols[index].st_shndx != SHN_ABS)
      value = load_tag(base + value);
    value += next->r_addend;
    if (type == R_AARCH64_RELATIVE)
      *location = load_tag(address + *location) - *location;
    else if (type == R_AARCH64_ABS64 || type == R_AARCH64_GLOB_DAT)
      *location = value;
    else if (type == R_AARCH64_IRELATIVE)
      *location = ((uint64_t (*)(void))address)();
    else if (type == 0x411) // R_AARCH64_AUTH_RELATIVE
      sign_pointer(location, address);
    else if (type == 0x244 || type == 0x412) // R_AARCH64_AUTH_ABS64, R_AARCH64_AUTH_GLOB_DAT
      sign_pointer(location, value);
    else
      __builtin_trap();
  }
}

static void apply_relr(uint64_t base, const uint64_t *next, uint64_t size, int is_signed) {
  for (uint64_t *start = 0; size; size -= 8, next++) {
    uint64_t bitmap = *next & 1 ? *next >> 1 : 1;
    if (!(*next & 1))
      start = (uint64_t *)(base + *next);
    for (uint64_t *word = start; bitmap; bitmap >>= 1, word++) {
      uint64_t *location = (uint64_t *)load_tag((uint64_t)word);
      if (bitmap & 1 && is_signed)
        sign_pointer(location, base + (int32_t)*location);
      else if (bitmap & 1)
        *location = load_tag(base + *location);
    }
    start += *next & 1 ? 63 : 1;
  }
}

static uint64_t get_tag(int64_t tag) {
  for (const Elf64_Dyn *entry = ADDRESS_OF(_DYNAMIC); entry->d_tag; entry++)
    if (entry->d_tag == tag)
      return entry->d_un.d_val;
  return 0;
}

void _start(void) {
  const Elf64_Ehdr *header = (Elf64_Ehdr *)__ehdr_start;
  const Elf64_Phdr *segments = (Elf64_Phdr *)(header + 1);
  int is_dynamic = 0;
  for (int i = 0; i < header->e_phnum; i++)
    is_dynamic |= segments[i].p_type == PT_DYNAMIC;
  if (!is_dynamic) {
    char *start = ADDRESS_OF(__rela_iplt_start), *end = ADDRESS_OF(__rela_iplt_end);
    apply_rela(0, (void *)start, end - start, 0);
  } else {
    const uint64_t base = (uint64_t)header - segments[0].p_vaddr;
#define TABLE(tag) (void *)(base + get_tag(tag))
    tag_globals(base, TABLE(0x7000000d), get_tag(0x7000000f));
    apply_relr(base, TABLE(36), get_tag(35), 0);
    apply_relr(base, TABLE(0x70000012), get_tag(0x70000011), 1);
    apply_rela(base, TABLE(DT_RELA), get_tag(DT_RELASZ), TABLE(DT_SYMTAB));
    apply_rela(base, TABLE(DT_JMPREL), get_tag(DT_PLTRELSZ), TABLE(DT_SYMTAB));
  }
  call_system(93, run_checks(), 0, 0, 0, 0);
}
