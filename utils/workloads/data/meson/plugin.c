// Loaded with dlopen. It has a thread-local variable, and calls back into the program.

int step_size(void);
int advance(void);

static _Thread_local int position = 10;

int advance(void) { return position += step_size(); }
