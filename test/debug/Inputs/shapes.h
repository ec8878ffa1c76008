// Declarations that the two C++ files of the index tests share.
namespace geometry {
struct Shape {
  enum Kind { CIRCLE, SQUARE } kind;
  static int instance_count;
  int get_area();
  bool operator<(const Shape &) const;
};
template <class Key, class Value> struct Pair {
  Key key;
  Value value;
  __attribute__((noinline, used)) Key get_key() { return key; }
};
} // namespace geometry
