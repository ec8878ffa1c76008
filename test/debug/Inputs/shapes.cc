#include "shapes.h"
namespace geometry {
int Shape::instance_count = 3;
int Shape::get_area() { return instance_count; }
bool Shape::operator<(const Shape &other) const { return kind < other.kind; }
enum class Color { RED = 7 } color;
class Canvas {
public:
  typedef short Width;
  Width width;
} canvas;
Pair<unsigned long, const char *> named;
Pair<long long, Pair<short, unsigned>> nested;
__attribute__((always_inline)) inline int scale(int value) { return value * Shape::instance_count; }
namespace {
volatile int hidden_count;
}
} // namespace geometry
int draw(int value) {
  return geometry::scale(value) + geometry::named.get_key() + geometry::hidden_count;
}
int unused(int value) { return value + 1; }
