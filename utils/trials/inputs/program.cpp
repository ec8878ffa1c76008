// A little of everything that an object can hold: comdats, exceptions, TLS, strings, a constructor.
extern "C" {
int look_up(const char *name);
extern int counter;
extern __thread int depth;
__attribute__((weak)) int optional(void);
}

struct Shape {
  virtual int sides() { return counter; }
};

thread_local int calls = 1;
static Shape *shape = new Shape;

extern "C" int start() {
  try {
    return look_up("first") + shape->sides() + depth + calls++;
  } catch (int code) {
    return optional ? optional() : code + look_up("second");
  }
}
