// Moves the two things that LLVM touches most, its code and its heap, to huge pages.

#include "huge_pages.h"

#ifdef TENON_SANITIZE

// The sanitizers have an allocator of their own, and name code by the file that it is mapped from.
void move_code_to_huge_pages() {}
void start_heap_on_huge_pages() {}
void prepare_heap_ahead() {}

#else

#include "tenon/support/memory.h"

#include <link.h>
#include <mimalloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20, HEAP_ALIGNMENT = 64 << 20 };
// Address space only.
constexpr size_t HEAP_SIZE = (size_t)1 << 40;

static uint8_t *reserve(size_t size, size_t alignment) {
  uint8_t *block = mmap(nullptr, size + alignment, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (block == MAP_FAILED)
    return nullptr;
  block += -(uintptr_t)block % alignment;
  return madvise(block, size, MADV_HUGEPAGE) == 0 ? block : nullptr;
}

// The copy takes the original's place in one step, so the code may be running meanwhile.
static void move_code(uintptr_t start, uintptr_t end) {
  start = align_up(start, HUGE_PAGE);
  const size_t size = end > start ? (end - start) / HUGE_PAGE * HUGE_PAGE : 0;
  uint8_t *copy = size ? reserve(size, HUGE_PAGE) : nullptr;
  if (!copy)
    return;
  void *code = (void *)start; // NOLINT(performance-no-int-to-ptr)
  memcpy(copy, code, size);
  __builtin___clear_cache((char *)copy, (char *)copy + size);
  if (mprotect(copy, size, PROT_READ | PROT_EXEC) == 0)
    mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, code);
}

static int move_code_of_program(struct dl_phdr_info *program, size_t, void *) {
  for (const ElfW(Phdr) *segment = program->dlpi_phdr;
       segment < program->dlpi_phdr + program->dlpi_phnum; segment++)
    if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
      move_code(program->dlpi_addr + segment->p_vaddr,
                program->dlpi_addr + segment->p_vaddr + segment->p_filesz);
  return 1; // the libraries follow
}

void move_code_to_huge_pages() {
  static bool is_moved;
  if (!is_moved)
    dl_iterate_phdr(move_code_of_program, nullptr);
  is_moved = true;
}

static uint8_t *heap;

void start_heap_on_huge_pages() {
  heap = reserve(HEAP_SIZE, HEAP_ALIGNMENT);
  mi_arena_id_t arena = 0;
  if (heap && mi_manage_os_memory_ex(heap, HEAP_SIZE, true, true, true, -1, true, &arena))
    mi_heap_set_default(mi_heap_new_in_arena(arena));
}

// Watches the stretch beyond what is prepared. Once the allocator gets there, it prepares more.
static void *run_ahead(void *unused) {
  enum {
    MIN_PAGE = 4096,
    WATCHED = 64 * HUGE_PAGE,
    LEAD = 16 * HUGE_PAGE,
    PAUSE_MICROSECONDS = 500
  };
  static uint8_t is_resident[WATCHED / MIN_PAGE];
  const size_t page = (size_t)getpagesize();
  for (uint8_t *end = heap; mincore(end, WATCHED, is_resident) == 0;) {
    const uint8_t *last = memrchr(is_resident, 1, sizeof is_resident);
    if (!last) {
      usleep(PAUSE_MICROSECONDS);
      continue;
    }
    end += align_up((size_t)(last + 1 - is_resident) * page, HUGE_PAGE);
    for (const uint8_t *goal = end + LEAD; end < goal; end += HUGE_PAGE)
      madvise(end, HUGE_PAGE, MADV_POPULATE_WRITE);
  }
  return unused;
}

void prepare_heap_ahead() {
  pthread_t thread;
  if (heap)
    pthread_create(&thread, nullptr, run_ahead, nullptr);
}

#endif
