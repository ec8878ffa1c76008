// Runs code that starts other programs and creates temporary files, and leaves neither behind.
#pragma once

// Calls body(context, directory) in a child process, with a new temporary directory that $TMPDIR
// also names. However the child or this process ends, SIGKILL included, the child's descendants are
// terminated and the directory is removed. Returns the child's wait status.
int run_supervised_process(void (*body)(void *context, const char *directory), void *context);
