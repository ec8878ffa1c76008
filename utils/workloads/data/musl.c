// The program of utils/firmware that runs on musl. It uses what a linker can break: constructors,
// thread-local storage, relocated pointers and merged strings.

#include <pthread.h>
#include <stdio.h>

static int base;
static _Thread_local int counter = 2;
static const char *volatile words[] = {"passed", "surpassed"};

__attribute__((constructor)) static void initialize_base(void) { base = 20; }

static void *add_counter(void *sum) {
  *(int *)sum += base + --counter;
  return NULL;
}

int main(void) {
  int sum = 0;
  pthread_t thread;
  if (pthread_create(&thread, NULL, add_counter, &sum) || pthread_join(thread, NULL))
    return 1;
  add_counter(&sum);
  return printf("%s %d %.1f\n", words[0], sum, sum / 4.0) < 0;
}
