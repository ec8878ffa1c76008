"""utils/builds: runs real projects' own build systems and tests with Tenon and a reference."""
