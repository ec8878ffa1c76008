// A name's hash selects one of a fixed number of shards, each a map with a lock. Afterwards one
// thread sorts and encodes each shard.
#include "debug/name_table.h"

#include "tenon/support/map.h"
#include "tenon/support/parallel.h"

#include <pthread.h>

enum { SHARD_BITS = 8, SHARD_COUNT = 1 << SHARD_BITS };

typedef struct EntryNode {
  struct EntryNode *next;
  NameEntry entry;
} EntryNode;

typedef struct {
  pthread_mutex_t lock;
  Map by_text;
  EncodedNames encoded;
} NameShard;

struct NameTable {
  Bytes debug_strings;
  NameEncoder encoder;
  NameShard shards[SHARD_COUNT];
};

NameTable *create_name_table(Bytes debug_strings) {
  NameTable *table = NEW(NameTable);
  table->debug_strings = debug_strings;
  for (size_t i = 0; i < SHARD_COUNT; i++)
    pthread_mutex_init(&table->shards[i].lock, nullptr);
  return table;
}

static int compare_entries(const void *left, const void *right) {
  const NameEntry *a = left, *b = right;
  if (a->unit_index != b->unit_index)
    return COMPARE(a->unit_index, b->unit_index);
  return a->die_offset != b->die_offset ? COMPARE(a->die_offset, b->die_offset)
                                        : COMPARE(a->kind, b->kind);
}

void add_name(NameTable *table, const char *text, NameEntry entry) {
  const size_t length = strlen(text);
  const uint64_t offset = (uintptr_t)text - (uintptr_t)table->debug_strings.data;
  const bool is_debug_string = offset < table->debug_strings.size;
  NameShard *shard = &table->shards[hash_bytes(text, length) >> (64 - SHARD_BITS)];
  pthread_mutex_lock(&shard->lock);
  IndexedName *name = map_find(&shard->by_text, text, length);
  if (!name) {
    name = NEW(IndexedName);
    *name = (IndexedName){.text = is_debug_string ? text : copy_string(text, length),
                          .length = (uint32_t)length,
                          .string_offset = NO_STRING_OFFSET};
    *map_slot(&shard->by_text, name->text, length) = name;
    vector_push(&shard->encoded.names, name);
  }
  if (is_debug_string)
    name->string_offset = MIN(name->string_offset, offset);
  if (!name->entries || compare_entries(&name->entries->entry, &entry) != 0) {
    EntryNode *node = NEW(EntryNode);
    *node = (EntryNode){name->entries, entry};
    name->entries = node;
  }
  pthread_mutex_unlock(&shard->lock);
}

static int compare_names(const void *left, const void *right) {
  const IndexedName *a = *(IndexedName *const *)left, *b = *(IndexedName *const *)right;
  return a->hash != b->hash ? COMPARE(a->hash, b->hash) : strcmp(a->text, b->text);
}

static void encode_shard(void *context, size_t index) {
  NameTable *table = context;
  EncodedNames *encoded = &table->shards[index].encoded;
  FOR_EACH (name, &encoded->names)
    (*name)->hash = table->encoder.hash_name((*name)->text);
  vector_sort(&encoded->names, compare_names);
  VECTOR(NameEntry) entries = {};
  FOR_EACH (name, &encoded->names) {
    entries.count = 0;
    for (const EntryNode *node = (*name)->entries; node; node = node->next)
      vector_push(&entries, node->entry);
    vector_sort(&entries, compare_entries);
    size_t count = 0;
    FOR_EACH (entry, &entries)
      if (!count || compare_entries(&entries.items[count - 1], entry) != 0)
        entries.items[count++] = *entry;
    (*name)->pool_offset = encoded->pool.count;
    table->encoder.encode_entries(table->encoder.context, entries.items, count, &encoded->pool);
  }
  vector_free(&entries);
}

EncodedNames encode_names(NameTable *table, NameEncoder encoder) {
  table->encoder = encoder;
  parallel_for(SHARD_COUNT, encode_shard, table);
  EncodedNames all = {};
  for (size_t i = 0; i < SHARD_COUNT; i++) {
    EncodedNames *shard = &table->shards[i].encoded;
    FOR_EACH (name, &shard->names)
      (*name)->pool_offset += all.pool.count;
    vector_append(&all.names, shard->names.items, shard->names.count);
    vector_append(&all.pool, shard->pool.items, shard->pool.count);
    vector_free(&shard->names);
    vector_free(&shard->pool);
  }
  return all;
}
