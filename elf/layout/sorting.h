// Orders the sections that one rule took.
#pragma once

#include "state.h"

typedef struct {
  InputSection *section;
  const SortOrder *order; // null to sort by rank alone
  uint64_t rank;
  uint32_t index;
  int file_order;
} SortItem;

typedef VECTOR(SortItem) SortItemList;

// Compares two sections by the file order and the sort keys of `how`.
int compare_in_order(const InputSection *a, const InputSection *b, const SortItem *how);
// Compares two SortItems by rank, then as compare_in_order does, then by index.
int compare_sort_items(const void *first, const void *second);

void sort_members(const LayoutState *state, InputSectionList sections);
// Turns a .ctors section into the order of .init_array.
void reverse_function_table(InputSection *section);
