// Catches what the shared library throws, and reads one of its variables.

#include "counter.h"
#include "shapes.hpp"

int main() {
  try {
    shapes::square_area(-shapes::square_area(3));
  } catch (const shapes::BadShape &) {
    return shapes_measured == 2 ? 0 : 1;
  }
  return 1;
}
