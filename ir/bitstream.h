// Just enough of LLVM's bitstream format to find a file's parts and its symbols' linkage.
#pragma once

#include "tenon/support/vector.h"

#include <llvm-c/Core.h>

// The order in which the symbol table lists a module's globals.
typedef enum : uint8_t {
  KIND_FUNCTION,
  KIND_VARIABLE,
  KIND_ALIAS,
  KIND_IFUNC,
  KIND_COUNT
} GlobalKind;

typedef struct {
  uint32_t name_offset, name_size; // in BitcodeLayout.strings
  GlobalKind kind;
  uint8_t linkage; // LLVMLinkage
  // `#pragma clang section` names a variable's section in an attribute, which the C API cannot
  // read.
  bool has_pragma_section;
} GlobalRecord;

typedef VECTOR(GlobalRecord) GlobalRecordList;

typedef struct {
  Bytes blocks;       // its identification block and its module block
  Bytes string_block; // the first string table after them
  GlobalRecordList globals;
} ModuleLayout;

typedef struct {
  VECTOR(ModuleLayout) modules;
  Bytes strings;
  Bytes symbol_table; // empty if the file is a concatenation with several string tables
  bool is_thin;
} BitcodeLayout;

enum { BITCODE_MAGIC_SIZE = 4 };

// Returns why the file is damaged, or null.
const char *read_bitcode_layout(Bytes bytes, BitcodeLayout *layout);
