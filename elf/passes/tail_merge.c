// Finds the strings that are suffixes of others, for -O2.
//
// When strings are sorted by their reversed bytes, in descending order, a suffix comes directly
// after a string that ends with it. A suffix starts at an aligned offset only if both sizes are
// congruent modulo the alignment, so that remainder is the first sort key. Strings with different
// last characters never share bytes, so each last character is a bucket that one thread sorts.
#include "passes/tail_merge.h"

#include "tenon/support/parallel.h"
#include "tenon/support/vector.h"

enum { BUCKET_COUNT = 256 };

typedef struct {
  uint64_t last_word; // a cached read_word_before(end), which decides most comparisons
  const uint8_t *data;
  uint32_t size, remainder, index;
} SortEntry;

typedef struct {
  VECTOR(SortEntry) entries;
  uint32_t *holders;
} Bucket;

// The 8 bytes before data[end], the last being the most significant. Zeros precede data[0].
static uint64_t read_word_before(const uint8_t *data, uint32_t end) {
  if (end >= sizeof(uint64_t))
    return read64(data + end - sizeof(uint64_t));
  uint64_t word = 0;
  memcpy((uint8_t *)&word + sizeof word - end, data, end);
  return word;
}

static int compare_reversed(const void *left, const void *right) {
  const SortEntry *a = left, *b = right;
  if (a->remainder != b->remainder)
    return COMPARE(a->remainder, b->remainder);
  uint64_t word_a = a->last_word, word_b = b->last_word;
  for (uint64_t done = sizeof word_a; word_a == word_b; done += sizeof word_a) {
    if (done >= a->size || done >= b->size)
      return COMPARE(b->size, a->size);
    word_a = read_word_before(a->data, (uint32_t)(a->size - done));
    word_b = read_word_before(b->data, (uint32_t)(b->size - done));
  }
  return COMPARE(word_b, word_a);
}

static bool is_aligned_suffix(const SortEntry *suffix, const SortEntry *string) {
  return suffix->remainder == string->remainder && suffix->size < string->size &&
         memcmp(string->data + (string->size - suffix->size), suffix->data, suffix->size) == 0;
}

static void merge_bucket(void *context, size_t index) {
  Bucket *bucket = (Bucket *)context + index;
  vector_sort(&bucket->entries, compare_reversed);
  const SortEntry *holder = nullptr;
  FOR_EACH (entry, &bucket->entries) {
    if (!holder || !is_aligned_suffix(entry, holder))
      holder = entry;
    bucket->holders[entry->index] = holder->index;
  }
  vector_free(&bucket->entries);
}

// The empty string has no last character. As in GNU ld, it joins the first bucket that can hold it.
static uint8_t select_bucket(const UniquePiece *strings, uint32_t count, uint32_t index,
                             uint32_t character_size, uint64_t alignment) {
  if (strings[index].size != character_size)
    return strings[index].data[strings[index].size - 2 * character_size];
  uint8_t lowest = BUCKET_COUNT - 1;
  for (uint32_t i = 0; i < count; i++)
    if (i != index && (strings[i].size - character_size) % alignment == 0)
      lowest = MIN(lowest, strings[i].data[strings[i].size - 2 * character_size]);
  return lowest;
}

uint32_t *find_suffix_holders(const UniquePiece *strings, uint32_t count, uint32_t character_size,
                              uint64_t alignment) {
  uint32_t *holders = NEW_ARRAY(uint32_t, count);
  Bucket buckets[BUCKET_COUNT] = {};
  for (uint32_t i = 0; i < count; i++) {
    const UniquePiece string = strings[i];
    Bucket *bucket = &buckets[select_bucket(strings, count, i, character_size, alignment)];
    bucket->holders = holders;
    vector_push(&bucket->entries,
                (SortEntry){read_word_before(string.data, string.size), string.data, string.size,
                            (uint32_t)(string.size & (alignment - 1)), i});
  }
  parallel_for(BUCKET_COUNT, merge_bucket, buckets);
  return holders;
}
