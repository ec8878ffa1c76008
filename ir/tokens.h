// Permission to run one more process: a free core and, under make, a token of its jobserver.
#pragma once

// Call it once, before more than one worker runs. The counts are those of --thinlto-jobs and
// --threads, or 0 if the option is absent. Without either, the CPU quota is the limit.
void open_tokens(unsigned job_count, unsigned thread_count);
// Never waits. On failure, `source` is the descriptor that becomes readable when it may succeed.
bool take_token(int *source);
void return_token();
