// Finds the names in a fragment of AArch64 assembly, without assembling it.
#pragma once

#include "tenon/support/vector.h"

typedef enum {
  ROLE_NONE, // text that names nothing
  ROLE_OPERAND,
  ROLE_MNEMONIC,     // which may be a macro
  ROLE_LABEL,        // defined, and only once in an object
  ROLE_VARIABLE,     // defined by .set, .equiv or .weakref
  ROLE_LOCAL_COMMON, // defined by .lcomm
  ROLE_COMMON,       // defined by .comm
  ROLE_ALIASEE,      // in the expression of .set, .equiv or .weakref
  ROLE_TESTED,       // by .ifdef
  ROLE_MACRO,        // defined by .macro
  ROLE_PURGED,       // by .purgem
  ROLE_PARAMETER,    // of .macro or .irp
  ROLE_SUBJECT,      // a directive sets an attribute of it, or needs it in the same object
  ROLE_GLOBAL,       // .globl
  ROLE_WEAK,         // .weak
  ROLE_VERSIONED,    // the first operand of .symver
  ROLE_VERSION_NAME, // the second; the third, "remove", is another ROLE_VERSION_NAME
  ROLE_SECTION,      // named by .section or .pushsection, without its quotes
  ROLE_BINARY_FILE,  // .incbin
  ROLE_UNKNOWN_FILE, // .include, or .incbin of a computed name
} NameRole;

typedef struct {
  const char *text; // not terminated; points into the fragment
  uint32_t length;
  NameRole role;
  // A macro argument or an inline operand follows the `length` characters. Not set for a section.
  bool is_computed;
  bool is_unique; // one of those is ${:uid} or \@, which differ in every expansion
  bool is_subtracted;
} AssemblyName;

typedef VECTOR(AssemblyName) AssemblyNameList;

typedef struct {
  // Registers and other keywords are included, which only makes the callers more conservative.
  // A numeric label is "1" where it is defined, and "1b" or "1f" where it is used.
  AssemblyNameList names;
  bool leaves_section; // it may end in another section than it starts in
  // It depends on or changes the object's state other than through its names: it enters a section
  // without stating flags, or one that LLVM itself fills, or has a directive such as .file.
  bool uses_object_state;
  bool has_ifunc_directive;
} AssemblyScan;

AssemblyScan scan_assembly(Bytes text, bool is_inline);
