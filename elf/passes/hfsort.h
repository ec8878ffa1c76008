// Orders code so that functions follow their most frequent callers.
#pragma once

#include "passes/call_graph.h"

// Returns every section of the graph once. Ties keep the graph's order.
InputSectionList order_by_hfsort(const CallGraph *graph);
