// One half of a program. Link-time optimisation inlines the other half, greet.c, into it.
#include "greet.h"

int main(void) { return greet("Tenon") ? 0 : 1; }
