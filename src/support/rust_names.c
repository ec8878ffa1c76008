// Demangles Rust's names with libiberty. The legacy scheme is a subset of C++'s, with escapes such
// as "$LT$" and a hash as the last component. The v0 scheme starts with "_R".

#include "rust_names.h"
#include "tenon/support/memory.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

// Back references let a short name expand exponentially.
enum { MAX_DEMANGLED_LENGTH = 16 << 10 };

typedef struct {
  jmp_buf overflow;
  size_t length;
  char text[MAX_DEMANGLED_LENGTH];
} DemangledName;

static void append_text(const char *text, size_t length, void *context) {
  DemangledName *result = context;
  if (length > sizeof result->text - result->length)
    longjmp(result->overflow, 1);
  memcpy(result->text + result->length, text, length);
  result->length += length;
}

const char *demangle_rust_name(const char *name) {
  DemangledName result;
  result.length = 0;
  if (setjmp(result.overflow))
    return nullptr;
  if (!rust_demangle_callback(name, DMGL_NO_OPTS, append_text, &result))
    return nullptr;
  return copy_string(result.text, result.length);
}
