// The child processes in which LLVM runs. A worker inherits all of its parent's data and hands
// back results; if it crashes, the results end with an error that says what it was doing.
#pragma once

#include "cache.h"

typedef void WorkerBody(void *context, size_t index);

// Runs body(context, 0) ... body(context, count - 1), each in a process of its own and as many at
// once as there are cores to use. A worker may call it too. Returns each worker's results.
ResultList *run_workers(size_t count, WorkerBody *body, void *context);
// Likewise, but the largest jobs start first, so that no core is left with one at the end.
ResultList *run_workers_by_size(const uint64_t *sizes, size_t count, WorkerBody *body,
                                void *context);

// Prints the errors and warnings among the results.
void print_messages(ResultList results);

// The rest is for workers.

// `files` starts each message; a crash reads "a.o: LLVM crashed while reading it".
void set_activity(const char *files, const char *activity);
void post_result(ResultKind kind, Bytes bytes);
// Hands on what one of this worker's own workers posted.
void post_results(ResultList results);
[[gnu::format(printf, 2, 3)]] void post_message(ResultKind kind, const char *format, ...);
[[gnu::format(printf, 1, 2), noreturn]] void worker_fail(const char *format, ...);
// Ends the worker if it has posted an error.
void stop_on_posted_errors();
// Posts RESULT_DATA and, unless a warning came with it that a later link should repeat, caches it
// and posts its RESULT_KEY.
void post_and_store(const Cache *cache, Key key, Bytes data);
