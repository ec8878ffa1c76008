// Actions that must run however the process ends: by exit_now or by a signal that can be caught.
#pragma once

// `action` must be async-signal-safe and idempotent. Child processes do not run it.
void register_cleanup(void (*action)());
// Async-signal-safe.
void run_cleanups();
