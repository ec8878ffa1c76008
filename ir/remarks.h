// Optimization remarks: the messages of -Rpass, and the file of -fsave-optimization-record.
#pragma once

#include "settings.h"

#include <llvm-c/Types.h>

// For a worker. Records the remarks of `context` from now on, if the settings ask for that.
void start_recording_remarks(const Settings *settings, LLVMContextRef context);
// For a worker, as it ends.
void send_recorded_remarks();
// For the linker. `results` are those of all workers, in a deterministic order.
void write_remarks(const Settings *settings, ResultList results);
