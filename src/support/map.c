// The single-threaded hash table: open addressing, at most half full.

#include "tenon/support/map.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t hash_bytes(const void *data, size_t size) { return XXH3_64bits(data, size); }

static MapEntry *probe(const Map *map, const void *key, size_t length, uint32_t hash) {
  for (size_t i = hash;; i++) {
    MapEntry *entry = &map->entries[i & (map->capacity - 1)];
    if (!entry->key ||
        (entry->hash == hash && entry->length == length && memcmp(entry->key, key, length) == 0))
      return entry;
  }
}

static void grow(Map *map) {
  const Map old = *map;
  map->capacity = MAX(old.capacity * 2, 16);
  map->entries = heap_resize(nullptr, map->capacity, sizeof(MapEntry));
  memset(map->entries, 0, map->capacity * sizeof(MapEntry));
  for (size_t i = 0; i < old.capacity; i++) {
    const MapEntry *entry = &old.entries[i];
    if (entry->key)
      *probe(map, entry->key, entry->length, entry->hash) = *entry;
  }
  free(old.entries);
}

void **map_slot(Map *map, const void *key, size_t length) {
  if (map->count * 2 >= map->capacity)
    grow(map);
  const uint32_t hash = (uint32_t)hash_bytes(key, length);
  MapEntry *entry = probe(map, key, length, hash);
  if (!entry->key) {
    *entry = (MapEntry){key, (uint32_t)length, hash, nullptr};
    map->count++;
  }
  return &entry->value;
}

void *map_find(const Map *map, const void *key, size_t length) {
  return map->count ? probe(map, key, length, (uint32_t)hash_bytes(key, length))->value : nullptr;
}
