// Sorting 64-bit numbers, a digit at a time from the lowest.

#include "tenon/support/vector.h"

enum { DIGIT_BITS = 11, DIGIT_VALUES = 1 << DIGIT_BITS };

void sort_numbers(uint64_t *numbers, size_t count) {
  uint64_t varying_bits = 0;
  bool is_sorted = true;
  for (size_t i = 1; i < count; i++) {
    varying_bits |= numbers[i] ^ numbers[0];
    is_sorted &= numbers[i - 1] <= numbers[i];
  }
  if (is_sorted)
    return;
  uint64_t *const scratch = heap_resize(nullptr, count, sizeof *scratch);
  uint64_t *from = numbers, *to = scratch;
  while (varying_bits) {
    const int shift = __builtin_ctzll(varying_bits);
    varying_bits &= ~((uint64_t)(DIGIT_VALUES - 1) << shift);
    size_t starts[DIGIT_VALUES + 1] = {};
    for (size_t i = 0; i < count; i++)
      starts[(from[i] >> shift) % DIGIT_VALUES + 1]++;
    for (size_t digit = 1; digit < DIGIT_VALUES; digit++)
      starts[digit] += starts[digit - 1];
    for (size_t i = 0; i < count; i++)
      to[starts[(from[i] >> shift) % DIGIT_VALUES]++] = from[i];
    uint64_t *const sorted = to;
    to = from;
    from = sorted;
  }
  if (from != numbers)
    memcpy(numbers, from, count * sizeof *numbers);
  free(scratch);
}
