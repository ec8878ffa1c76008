// The arenas. A page fault costs as much as thousands of instructions, so they use huge pages.

#include "tenon/support/diagnostics.h"
#include "tenon/support/vector.h"

#include <pthread.h>
#include <stdckdint.h>
#include <stdio.h>
#include <sys/mman.h>

static size_t checked_product(size_t count, size_t size) {
  size_t product;
  if (ckd_mul(&product, count, size) || product > PTRDIFF_MAX / 2)
    report_fatal("out of memory");
  return product;
}

#ifdef TENON_SANITIZE

// Separate blocks let the sanitizers see overruns.
void *arena_allocate(size_t count, size_t size) {
  void *block = calloc(1, MAX(checked_product(count, size), 1));
  if (!block)
    report_fatal("out of memory");
  return block;
}

// Nothing is freed, by design.
const char *__asan_default_options();                             // NOLINT
const char *__asan_default_options() { return "detect_leaks=0"; } // NOLINT

#else

enum { HUGE_PAGE = 2 << 20, FIRST_BLOCK_SIZE = 64 << 10, REGION_SIZE = 16 * HUGE_PAGE };

static uint8_t *map_huge_pages(size_t size) {
  size = align_up(size, HUGE_PAGE);
  uint8_t *block =
      mmap(nullptr, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED)
    report_fatal("out of memory");
  block += -(uintptr_t)block % HUGE_PAGE;
  madvise(block, size, MADV_HUGEPAGE);
  return block;
}

typedef struct {
  uint8_t *next;
  size_t left;
} Arena;

static uint8_t *take(Arena *arena, size_t size) {
  uint8_t *block = arena->next;
  arena->next += size;
  arena->left -= size;
  return block;
}

// Threads take their blocks from one region, so that a small link touches few huge pages.
static uint8_t *take_from_region(size_t size) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static Arena region;
  if (size > REGION_SIZE / 4)
    return map_huge_pages(size);
  pthread_mutex_lock(&lock);
  if (size > region.left)
    region = (Arena){map_huge_pages(REGION_SIZE), REGION_SIZE};
  uint8_t *block = take(&region, size);
  pthread_mutex_unlock(&lock);
  return block;
}

void *arena_allocate(size_t count, size_t size) {
  static thread_local Arena own;
  static thread_local size_t used;
  const size_t total = align_up(checked_product(count, size), 8);
  if (total < own.left)
    return take(&own, total);
  const size_t block_size = MIN(align_up(used / 4 + 1, FIRST_BLOCK_SIZE), HUGE_PAGE);
  if (total > block_size / 8)
    return take_from_region(align_up(total, 64));
  own = (Arena){take_from_region(block_size), block_size};
  used += block_size;
  return take(&own, total);
}

#endif

void *heap_resize(void *block, size_t count, size_t size) {
  void *resized = realloc(block, MAX(checked_product(count, size), 1));
  if (!resized)
    report_fatal("out of memory");
  return resized;
}

void *vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size) {
  *capacity = MAX(needed, MAX(*capacity * 2, 8));
  return heap_resize(items, *capacity, item_size);
}

char *copy_string(const char *text, size_t length) {
  char *copy = NEW_ARRAY(char, length + 1);
  if (length)
    memcpy(copy, text, length);
  return copy;
}

char *format_string_list(const char *format, va_list values) {
  char *text;
  const int length = vasprintf(&text, format, values);
  if (length < 0)
    report_fatal("out of memory");
  return text;
}

char *format_string(const char *format, ...) {
  va_list values;
  va_start(values, format);
  char *text = format_string_list(format, values);
  va_end(values);
  return text;
}
