// Rust's symbol names.
#pragma once

// The demangled form of a name in Rust's legacy or v0 scheme, without hashes. null for other names.
const char *demangle_rust_name(const char *name);
