// What ir/ knows of an input without loading it into LLVM.
#pragma once

#include "bitstream.h"
#include "tenon/ir.h"

typedef struct {
  const char *name; // as written, before --wrap or a version changes it
  const char *preserved_because;
  uint32_t order;
  uint32_t common_size, common_alignment;
  uint8_t linkage;  // LLVMLinkage
  bool is_assembly; // only module assembly knows it, or module assembly defines it
  bool is_named_by_assembly;
  bool is_used; // llvm.used lists it, or the code generator may call it
  bool is_omittable;
  bool is_unreachable;
} BitcodeSymbol;

typedef struct BitcodeFile {
  Bytes bytes; // the file's, unless LLVM had to rewrite them
  BitcodeLayout layout;
  const char *source_name, *triple;
  BitcodeSymbol *symbols;    // parallel to InputFile.symbols
  const char **comdat_names; // parallel to InputFile.comdats
  struct Module *module;
  bool has_escaped_names; // that start with \1 in the IR
} BitcodeFile;

// Why Tenon cannot link code for this target, or null.
const char *foreign_triple_problem(const char *triple);

// Has LLVM turn textual IR, or bitcode without a current symbol table, into bitcode with one.
// Returns why that failed, or null.
const char *convert_to_bitcode(const InputFile *file, const Options *options, Bytes *bitcode);
