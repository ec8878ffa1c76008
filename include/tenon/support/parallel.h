// The parallel loop, the only way threads are used.
#pragma once

#include <stddef.h>
#include <sys/types.h>

// 0 means every core that the process may use.
void parallel_configure(unsigned thread_count);
unsigned parallel_thread_count();

// Runs body(context, 0) ... body(context, count - 1) and returns when all have. Items are handed
// out in order. A loop inside a loop runs serially.
void parallel_for(size_t count, void (*body)(void *context, size_t index), void *context);

// Forks after joining every other thread, so the child inherits no lock. The child is killed when
// its parent dies. Failure is fatal. Not for use inside a parallel loop.
pid_t fork_child();
