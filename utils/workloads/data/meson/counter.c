// Part of the shared library, by way of a static one.

#include "counter.h"

int shapes_measured;

void count_shape(void) { shapes_measured++; }
