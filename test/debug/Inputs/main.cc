#include "shapes.h"
int draw(int value);
extern "C" int count_rows(int limit);
int main(int count, char **) {
  geometry::Shape shape = {};
  return shape.get_area() + draw(count) + count_rows(count) + (shape < shape);
}
