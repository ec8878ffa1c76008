// LLVM's code and data are both too large for the processor's table of small pages, and every
// worker would fault its pages in anew. Huge pages are only a hint: where the system has none, or
// refuses the memory, these calls change nothing.
#pragma once

// Copies the linker's own code to huge pages, which workers then inherit. The first call takes
// several milliseconds.
void move_code_to_huge_pages();
// For a new worker: what it allocates from now on comes from huge pages of its own.
void start_heap_on_huge_pages();
// For a worker that runs while other cores are idle, and will not fork: a thread has the system
// clear the heap's pages just before they are needed.
void prepare_heap_ahead();
