// Orders the sections of a rule whose patterns do not all sort alike.
#pragma once

#include "sorting.h"

bool has_mixed_sorting(const InputRule *rule);

// Returns, by InputRule.id, every match of `sections` with a pattern of such a rule; null if the
// script has no such rule.
SortItemList *list_mixed_matches(const LayoutState *state, InputSectionList sections);

// Reorders the rule's `member_count` members, which are in input order. Frees `matches`.
void sort_mixed_rule(SortItemList *matches, InputSection **members, size_t member_count);
