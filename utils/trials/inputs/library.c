// What program.cpp needs.
int counter = 3;
__attribute__((common)) int tentative;
__thread int depth;

int look_up(const char *name) { return name[tentative] + "text"[counter]; }
