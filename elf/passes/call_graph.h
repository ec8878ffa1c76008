// The weighted call graph of a profile, and the order of code sections that follows from it.
#pragma once

#include "tenon/elf.h"

typedef struct {
  uint32_t caller, callee; // indices into CallGraph.sections
  double count;
} CallEdge;

typedef struct {
  InputSectionList sections; // in order of first appearance in the profile
  VECTOR(CallEdge) edges;    // at most one for each caller and callee
} CallGraph;

// The profiled sections in their new order; empty if there is no profile or sorting is off.
InputSectionList order_by_call_graph(const ElfLink *link);
