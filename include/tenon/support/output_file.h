// Writing a file so that its path holds either the old contents or the whole new ones.
// Every failure is fatal, and leaves no temporary file.
#pragma once

#include "tenon/support/memory.h"

#include <stdio.h>

typedef struct OutputFile OutputFile;

// "-" is standard output. A path that is also an input is refused.
OutputFile *output_create(const char *path, bool is_executable);
// Fails at once where output_create would, so that no long work is done in vain.
void output_check_path(const char *path);
// Sets the size and reserves the space. What is never written reads as zeros.
void output_resize(OutputFile *file, uint64_t size);
// Thread-safe.
void output_write_at(OutputFile *file, uint64_t offset, const void *data, size_t size);
// For writing in sequence instead. output_commit closes it.
FILE *output_stream(OutputFile *file);
void output_commit(OutputFile *file);
// Lets exit_now return to the caller before the kernel has freed this process's memory, and the
// pages of the file that is about to be replaced.
void defer_teardown(const char *replaced_path);

void write_whole_file(const char *path, Bytes bytes);
