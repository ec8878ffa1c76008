// Orders code so that frequent calls are short and hot code shares pages.
#pragma once

#include "passes/call_graph.h"

// Returns every section of the graph once. Ties keep the graph's order.
InputSectionList order_by_cdsort(const CallGraph *graph);
