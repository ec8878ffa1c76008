// Loads the plugin, and checks that each thread has its own copy of the plugin's variable.

#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>

int step_size(void);

static int (*advance)(void);

int step_size(void) { return 3; }

static void *advance_once(void *result) {
  *(int *)result = advance();
  return NULL;
}

int main(int count, char **arguments) {
  void *plugin = count == 2 ? dlopen(arguments[1], RTLD_NOW) : NULL;
  advance = plugin ? (int (*)(void))dlsym(plugin, "advance") : NULL;
  if (!advance || advance() != 13)
    return 1;
  pthread_t thread;
  int in_thread = 0;
  if (pthread_create(&thread, NULL, advance_once, &in_thread) || pthread_join(thread, NULL))
    return 1;
  return in_thread == 13 && advance() == 16 ? 0 : 1;
}
