// Memory that lives until the process exits, and strings and byte ranges made from it.
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
  const uint8_t *data;
  size_t size;
} Bytes;

// Zeroed, 8-byte aligned and never freed. Each thread has its own arena.
[[gnu::returns_nonnull, gnu::malloc]] void *arena_allocate(size_t count, size_t size);
#define NEW(Type) ((Type *)arena_allocate(1, sizeof(Type)))
#define NEW_ARRAY(Type, count) ((Type *)arena_allocate((count), sizeof(Type)))

// realloc, for memory that is worth freeing. Running out is fatal.
[[gnu::returns_nonnull]] void *heap_resize(void *block, size_t count, size_t size);

char *copy_string(const char *text, size_t length);
[[gnu::format(printf, 1, 2)]] char *format_string(const char *format, ...);
[[gnu::format(printf, 1, 0)]] char *format_string_list(const char *format, va_list values);

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline bool strings_equal(const char *a, const char *b) { return strcmp(a, b) == 0; }

static inline bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool bytes_start_with(Bytes bytes, const char *prefix) {
  return bytes.size >= strlen(prefix) && memcmp(bytes.data, prefix, strlen(prefix)) == 0;
}

// Whether `size` bytes at `offset` lie within `limit`, without overflow.
static inline bool range_fits(uint64_t offset, uint64_t size, uint64_t limit) {
  return offset <= limit && size <= limit - offset;
}

// `buffer` holds bytes [from, to) of something in which `source` lies at `start`.
static inline void copy_overlap(uint8_t *buffer, uint64_t from, uint64_t to, Bytes source,
                                uint64_t start) {
  const uint64_t low = MAX(start, from), high = MIN(start + source.size, to);
  if (low < high)
    memcpy(buffer + (low - from), source.data + (low - start), high - low);
}

// The alignment is a power of two.
static inline uint64_t align_up(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) & ~(alignment - 1);
}

static inline void prefetch(const void *address) {
  __builtin_prefetch(address);
  __asm__ volatile(""); // GCC deletes a function or loop that does nothing but prefetch
}

// The processor's own prefetching starts afresh on every page.
static inline void prefetch_bytes(const void *data, size_t size) {
  for (size_t offset = 0; offset < size; offset += 64)
    prefetch((const char *)data + offset);
}

// Little-endian accesses at any alignment.
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the host must be little-endian");
#define DEFINE_ACCESSORS(bits)                                                                     \
  static inline uint##bits##_t read##bits(const void *place) {                                     \
    uint##bits##_t value;                                                                          \
    memcpy(&value, place, sizeof value);                                                           \
    return value;                                                                                  \
  }                                                                                                \
  static inline void write##bits(void *place, uint##bits##_t value) {                              \
    memcpy(place, &value, sizeof value);                                                           \
  }
DEFINE_ACCESSORS(16)
DEFINE_ACCESSORS(32)
DEFINE_ACCESSORS(64)
#undef DEFINE_ACCESSORS
