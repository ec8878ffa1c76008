// The shared library's interface. Its exception's type must be one type on both sides.

#pragma once

#include <stdexcept>

namespace shapes {

struct BadShape : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

int square_area(int side);

} // namespace shapes
