/* LLVM's constructors take as long as a small link does, so they are kept out of .init_array.
   fork_child runs them, since only child processes use LLVM. */
SECTIONS {
  .deferred_constructors : ALIGN(8) {
    deferred_constructors = .;
    KEEP(*libLLVM*.a:*(.init_array))
    deferred_constructors_end = .;
  }
} INSERT BEFORE .init_array;
