// The table of global names. Threads fill it together while they read files.
//
// A slot holds half of a name's hash and the symbol's number, so most probes touch no symbol.
// Slots are claimed by compare-and-swap; the lock only keeps other threads out while it grows.

#include "internal.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/parallel.h"

#include <pthread.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { BLOCK_SIZE = 256, MAX_BLOCKS = 1 << 20, FIRST_CAPACITY = 1 << 14, CACHE_LINE = 64 };

static_assert(sizeof(Symbol) == CACHE_LINE, "a symbol should fill one cache line");

struct SymbolTable {
  _Atomic uint64_t *slots;
  size_t capacity;
  char padding[CACHE_LINE];
  atomic_size_t reserved;
  pthread_rwlock_t lock;
};

typedef struct {
  const char *name;
  uint32_t length, hash;
  bool has_version;
} Key;

// Each thread numbers its symbols from a block of its own. Block 0 is unused: 0 is an empty slot.
static Symbol *blocks[MAX_BLOCKS];
static atomic_uint block_count = 1;
static thread_local uint32_t spare_number;

static Symbol *symbol_of(uint64_t slot) {
  return &blocks[(uint32_t)slot / BLOCK_SIZE][slot % BLOCK_SIZE];
}

static uint32_t prepare_symbol(Key key) {
  if (spare_number % BLOCK_SIZE == 0) {
    const uint32_t block = block_count++;
    if (block >= MAX_BLOCKS)
      report_fatal("too many symbols: the limit is %d", MAX_BLOCKS * BLOCK_SIZE);
    char *memory = (char *)NEW_ARRAY(Symbol, BLOCK_SIZE + 1);
    blocks[block] = (Symbol *)(memory + -(uintptr_t)memory % CACHE_LINE);
    spare_number = block * BLOCK_SIZE;
  }
  Symbol *symbol = symbol_of(spare_number);
  symbol->name = key.name[key.length] ? copy_string(key.name, key.length) : key.name;
  symbol->name_length = key.length;
  symbol->has_version = key.has_version;
  return spare_number;
}

static Key make_key(const char *name) {
  const char *end = strchrnul(name, '@');
  const bool has_version = end[0] && end[1] != '@';
  const size_t length = has_version ? strlen(name) : (size_t)(end - name);
  return (Key){name, (uint32_t)length, (uint32_t)XXH3_64bits(name, length), has_version};
}

SymbolTable *symbol_table_create() {
  SymbolTable *table = NEW(SymbolTable);
  table->capacity = FIRST_CAPACITY;
  table->slots = NEW_ARRAY(_Atomic uint64_t, FIRST_CAPACITY);
  pthread_rwlock_init(&table->lock, nullptr);
  return table;
}

static bool has_room(const SymbolTable *table) { return table->reserved <= table->capacity / 2; }

static void grow(SymbolTable *table) {
  const size_t capacity = table->capacity * 4;
  uint64_t *slots = NEW_ARRAY(uint64_t, capacity);
  for (size_t old = 0; old < table->capacity; old++) {
    const uint64_t slot = atomic_load_explicit(&table->slots[old], memory_order_relaxed);
    if (!slot)
      continue;
    size_t i = slot >> 32;
    while (slots[i & (capacity - 1)])
      i++;
    slots[i & (capacity - 1)] = slot;
  }
  table->slots = (_Atomic uint64_t *)slots;
  table->capacity = capacity;
}

// Returns holding the lock for reading.
static void reserve(SymbolTable *table, size_t count) {
  table->reserved += count;
  pthread_rwlock_rdlock(&table->lock);
  while (!has_room(table)) {
    pthread_rwlock_unlock(&table->lock);
    pthread_rwlock_wrlock(&table->lock);
    if (!has_room(table))
      grow(table);
    pthread_rwlock_unlock(&table->lock);
    pthread_rwlock_rdlock(&table->lock);
  }
}

// With a counter of insertions, adds the name if it is missing.
static Symbol *probe(SymbolTable *table, Key key, size_t *insertions) {
  for (size_t i = key.hash;; i++) {
    _Atomic uint64_t *place = &table->slots[i & (table->capacity - 1)];
    uint64_t slot = atomic_load_explicit(place, memory_order_acquire);
    if (!slot) {
      if (!insertions)
        return nullptr;
      const uint64_t fresh = (uint64_t)key.hash << 32 | prepare_symbol(key);
      if (atomic_compare_exchange_strong(place, &slot, fresh)) {
        spare_number++;
        ++*insertions;
        return symbol_of(fresh);
      }
    }
    if (slot >> 32 != key.hash)
      continue;
    Symbol *symbol = symbol_of(slot);
    if (symbol->name_length == key.length && memcmp(symbol->name, key.name, key.length) == 0)
      return symbol;
  }
}

uint64_t symbol_table_intern_batch(SymbolTable *table, const char *const *names, size_t count,
                                   Symbol **symbols) {
  Key keys[INTERN_BATCH];
  uint64_t default_versions = 0;
  reserve(table, count);
  const size_t mask = table->capacity - 1;
  for (size_t i = 0; i < count; i++)
    prefetch(names[i]);
  for (size_t i = 0; i < count; i++) {
    keys[i] = make_key(names[i]);
    default_versions |= (uint64_t)(names[i][keys[i].length] != '\0') << i;
    prefetch(&table->slots[keys[i].hash & mask]);
  }
  for (size_t i = 0; i < count; i++) {
    const uint64_t slot =
        atomic_load_explicit(&table->slots[keys[i].hash & mask], memory_order_acquire);
    symbols[i] = slot && slot >> 32 == keys[i].hash ? symbol_of(slot) : nullptr;
    if (symbols[i])
      prefetch(symbols[i]);
  }
  for (size_t i = 0; i < count; i++)
    if (symbols[i])
      prefetch(symbols[i]->name);
  size_t insertions = 0;
  for (size_t i = 0; i < count; i++)
    symbols[i] = probe(table, keys[i], &insertions);
  table->reserved -= count - insertions;
  pthread_rwlock_unlock(&table->lock);
  return default_versions;
}

Symbol *symbol_table_intern(SymbolTable *table, const char *name) {
  Symbol *symbol;
  symbol_table_intern_batch(table, &name, 1, &symbol);
  return symbol;
}

Symbol *symbol_table_find(SymbolTable *table, const char *name) {
  pthread_rwlock_rdlock(&table->lock);
  Symbol *symbol = probe(table, make_key(name), nullptr);
  pthread_rwlock_unlock(&table->lock);
  return symbol;
}

typedef struct {
  void (*visit)(void *context, Symbol *symbol);
  void *context;
} Visitor;

enum { BLOCKS_PER_TASK = 32 };

static void visit_blocks(void *context, size_t task) {
  const Visitor *visitor = context;
  const size_t end = MIN((task + 1) * BLOCKS_PER_TASK, block_count);
  for (size_t block = MAX(task * BLOCKS_PER_TASK, 1); block < end; block++)
    for (size_t i = 0; i < BLOCK_SIZE && blocks[block][i].name; i++)
      visitor->visit(visitor->context, &blocks[block][i]);
}

void symbol_table_for_each(void (*visit)(void *context, Symbol *symbol), void *context) {
  parallel_for(block_count / BLOCKS_PER_TASK + 1, visit_blocks, &(Visitor){visit, context});
}

SymbolList symbol_table_list(SymbolTable *table) {
  SymbolList list = {};
  for (size_t i = 0; i < table->capacity; i++)
    if (table->slots[i])
      vector_push(&list, symbol_of(table->slots[i]));
  return list;
}
