enum state { IDLE = 4, BUSY };
union number {
  int whole;
  float real;
};
typedef struct row {
  enum state state;
  union number number;
} row_t;
static volatile row_t rows[2];
volatile int x = 1;
_Thread_local int per_thread;
__attribute__((noinline)) static int is_busy(int index) { return rows[index].state == BUSY; }
int count_rows(int limit) {
  static volatile int calls;
  return is_busy(limit) + calls++ + x + per_thread++;
}
