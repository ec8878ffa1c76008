// The shared library, which throws.

#include "shapes.hpp"
#include "counter.h"

int shapes::square_area(int side) {
  count_shape();
  if (side < 0)
    throw BadShape("negative side");
  return side * side;
}
