// The tables in which the loader looks up a name: GNU's, with its Bloom filter, and System V's.

#include "synthetic/dynamic_symbols.h"
#include "synthetic/gnu_table_sizes.h"

enum { FILTER_BITS_PER_SYMBOL = 12, FILTER_SHIFT = 26 };

uint32_t gnu_hash(const char *name, size_t length) {
  const uint8_t *byte = (const uint8_t *)name;
  uint32_t hash = 5381;
  // Four steps of hash * 33 + byte at once, so that they do not wait for each other.
  for (; length >= 4; length -= 4, byte += 4)
    hash = hash * (33 * 33 * 33 * 33) + byte[0] * (33U * 33 * 33) + byte[1] * (33U * 33) +
           byte[2] * 33U + byte[3];
  while (length--)
    hash = hash * 33 + *byte++;
  return hash;
}

uint32_t sysv_hash(const char *name, size_t length) {
  uint32_t hash = 0;
  for (size_t i = 0; i < length; i++) {
    hash = (hash << 4) + (uint8_t)name[i];
    hash ^= hash >> 24 & 0xf0;
  }
  return hash & 0x0fffffff;
}

static uint32_t filter_word_count(const DynamicSymbols *table) {
  if (table->has_gnu_sizes)
    return get_gnu_filter_word_count(table->symbols.count - table->first_hashed);
  uint32_t words = 1;
  while (words * UINT64_C(64) <
         (table->symbols.count - table->first_hashed) * FILTER_BITS_PER_SYMBOL)
    words *= 2;
  return words;
}

// A header, the filter, each bucket's first symbol, and each symbol's hash, odd if it ends a
// bucket.
static void write_gnu_table(const void *context, const InputSection *, uint8_t *buffer) {
  const DynamicSymbols *table = ((const ElfLink *)context)->synthetics->dynamic_table;
  const uint32_t words = filter_word_count(table), bucket_count = table->bucket_count;
  uint32_t first_index = (uint32_t)table->first_hashed + 1, shift = FILTER_SHIFT;
  if (table->has_gnu_sizes) {
    const bool is_empty = table->first_hashed == table->symbols.count;
    first_index = is_empty ? 1 : first_index;
    shift = is_empty ? 0 : (uint32_t)__builtin_ctzll(words * UINT64_C(64));
  }
  const uint32_t header[] = {bucket_count, first_index, words, shift};
  memcpy(buffer, header, sizeof header);
  uint8_t *filter = buffer + sizeof header, *buckets = filter + (size_t)words * 8;
  uint8_t *chain = buckets + (size_t)bucket_count * 4;
  for (size_t i = table->first_hashed; i < table->symbols.count; i++, chain += 4) {
    const uint32_t hash = table->hashes[i];
    const size_t bucket = hash % bucket_count;
    uint8_t *word = filter + (size_t)(hash / 64 % words) * 8;
    write64(word, read64(word) | UINT64_C(1) << hash % 64 | UINT64_C(1) << (hash >> shift) % 64);
    if (!read32(buckets + bucket * 4))
      write32(buckets + bucket * 4, (uint32_t)i + 1);
    const bool is_last =
        i + 1 == table->symbols.count || table->hashes[i + 1] % bucket_count != bucket;
    write32(chain, (hash & ~1U) | is_last);
  }
}

static size_t get_sysv_bucket_count(const DynamicSymbols *table) {
  return table->has_gnu_sizes ? get_gnu_bucket_count(table->symbols.count - table->local_count)
                              : table->symbols.count + 1;
}

// The two counts, each bucket's first symbol, and each symbol's next.
static void write_sysv_table(const void *context, const InputSection *, uint8_t *buffer) {
  const DynamicSymbols *table = ((const ElfLink *)context)->synthetics->dynamic_table;
  const size_t count = table->symbols.count + 1;
  const size_t bucket_count = get_sysv_bucket_count(table);
  write32(buffer, (uint32_t)bucket_count);
  write32(buffer + 4, (uint32_t)count);
  uint8_t *buckets = buffer + 8, *chains = buckets + bucket_count * 4;
  for (size_t index = table->local_count + 1; index < count; index++) {
    uint8_t *bucket = buckets + table->sysv_hashes[index - 1] % bucket_count * 4;
    write32(chains + index * 4, read32(bucket));
    write32(bucket, (uint32_t)index);
  }
}

void create_hash_tables(const ElfLink *link) {
  Synthetics *synthetics = link->synthetics;
  const DynamicSymbols *table = synthetics->dynamic_table;
  const size_t count = table->symbols.count;
  if (link->options->dynamic.sysv_hash)
    synthetics->sysv_hash = add_section(
        link, (SectionRecipe){.name = ".hash",
                              .type = SHT_HASH,
                              .flags = SHF_ALLOC,
                              .alignment = 8,
                              .size = 8 + (get_sysv_bucket_count(table) + count + 1) * 4,
                              .write = write_sysv_table});
  if (link->options->dynamic.gnu_hash)
    synthetics->gnu_hash = add_section(
        link, (SectionRecipe){.name = ".gnu.hash",
                              .type = SHT_GNU_HASH,
                              .flags = SHF_ALLOC,
                              .alignment = 8,
                              .size = 16 + (size_t)filter_word_count(table) * 8 +
                                      (table->bucket_count + count - table->first_hashed) * 4,
                              .write = write_gnu_table});
}
