// Growable arrays. A zeroed vector is empty; growing moves the items.
#pragma once

#include "tenon/support/memory.h"

#include <stdlib.h>

#define VECTOR(Type)                                                                               \
  struct {                                                                                         \
    typeof(Type) *items;                                                                           \
    size_t count, capacity;                                                                        \
  }

typedef VECTOR(const char *) StringList;
typedef VECTOR(uint8_t) ByteBuffer;

// A radix sort, for the long lists of addresses that qsort would be slow on.
void sort_numbers(uint64_t *numbers, size_t count);

void *vector_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

// These evaluate `vector` more than once.
#define vector_reserve(vector, extra)                                                              \
  ((vector)->count + (extra) > (vector)->capacity                                                  \
       ? (void)((vector)->items = (typeof((vector)->items))vector_grow(                            \
                    (void *)(vector)->items, &(vector)->capacity, (vector)->count + (extra),       \
                    sizeof *(vector)->items))                                                      \
       : (void)0)

#define vector_push(vector, ...)                                                                   \
  do {                                                                                             \
    const typeof(*(vector)->items) pushed_item = __VA_ARGS__;                                      \
    vector_reserve(vector, 1);                                                                     \
    (vector)->items[(vector)->count++] = pushed_item;                                              \
  } while (0)

#define vector_append(vector, source, length)                                                      \
  do {                                                                                             \
    const size_t appended = (length);                                                              \
    vector_reserve(vector, appended);                                                              \
    if (appended)                                                                                  \
      memcpy((void *)((vector)->items + (vector)->count), (const void *)(source),                  \
             appended * sizeof *(vector)->items);                                                  \
    (vector)->count += appended;                                                                   \
  } while (0)

#define vector_sort(vector, compare)                                                               \
  ((vector)->count > 1                                                                             \
       ? qsort((void *)(vector)->items, (vector)->count, sizeof *(vector)->items, (compare))       \
       : (void)0)

#define vector_free(vector)                                                                        \
  (free((void *)(vector)->items), (vector)->items = nullptr,                                       \
   (vector)->count = (vector)->capacity = 0)

// Loops with `item` pointing at each item. The vector must not grow meanwhile.
#define FOR_EACH(item, vector)                                                                     \
  for (typeof(&*(vector)->items) item = (vector)->items,                                           \
                                 item##_end = item ? item + (vector)->count : item;                \
       item != item##_end; item++)
