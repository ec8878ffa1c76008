// C++ names, taken apart and shortened.
#pragma once

#include "tenon/support/memory.h"

// "long ns::Box<int>::get<long>(int) const" has the scope "ns::Box", the identifier "get" and the
// parameters "(int)". Anonymous namespaces are left out. A C name is all identifier.
typedef struct {
  const char *scope, *identifier, *parameters; // "" if absent
  bool is_mangled, is_template;
} NameParts;

NameParts split_name(const char *name);
// As display_name, but a name longer than the limit has "..." for its arguments and parameters.
const char *brief_name(const char *name, size_t limit);
