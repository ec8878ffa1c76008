// A hash table from byte strings to pointers, for one thread at a time. A zeroed map is empty.
#pragma once

#include "tenon/support/memory.h"

typedef struct {
  const void *key;
  uint32_t length, hash;
  void *value;
} MapEntry;

typedef struct {
  MapEntry *entries;
  size_t count, capacity;
} Map;

uint64_t hash_bytes(const void *data, size_t size);

// Where the key's value is stored: null for a new key. Valid until the next insertion.
// The map keeps the key's address, not a copy.
void **map_slot(Map *map, const void *key, size_t length);
void *map_find(const Map *map, const void *key, size_t length);

static inline void **map_string_slot(Map *map, const char *key) {
  return map_slot(map, key, strlen(key));
}

static inline void *map_find_string(const Map *map, const char *key) {
  return map_find(map, key, strlen(key));
}
