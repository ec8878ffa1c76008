// The line that a long link shows on a terminal.
#pragma once

#include <stdint.h>

// Starts a stage that consists of `total` units of work.
void begin_progress(const char *stage, uint64_t total);
// For any worker.
void advance_progress(uint64_t work);
void show_progress();
// Erases the line, so that messages can follow.
void end_progress();
