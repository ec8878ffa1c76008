// The cache of LTO results: a folder of files named by the hash of all that they depend on.
#pragma once

#include "results.h"

typedef struct {
  uint64_t low, high;
} Key;

Key key_of(Bytes bytes);
// Folds more into a key.
void key_add(Key *key, Bytes bytes);

typedef struct {
  const char *directory; // null: there is no cache, and every lookup misses
  uint64_t size_limit;
} Cache;

// Creates the folder. If that fails it warns, and the link goes on without a cache.
void cache_open(Cache *cache);
// No results if the entry is absent or damaged. Thread-safe.
ResultList cache_load(const Cache *cache, Key key);
// A failure only costs a later link time, so it is silent.
void cache_store(const Cache *cache, Key key, ResultList results);
// Deletes the entries that were used longest ago until the rest fit the limit.
void cache_prune(const Cache *cache);
