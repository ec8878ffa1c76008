// The smallest workload of utils/bench.

#include <stdio.h>

int main(void) { return puts("Hello, world") < 0; }
