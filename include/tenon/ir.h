// LLVM bitcode as a linker input, and link-time optimisation. ir/ takes the resolver's decisions
// and returns ELF objects in memory; docs/lto.md describes how it divides the work.
#pragma once

#include "tenon/resolver.h"
#include "tenon/section_rule.h"

bool is_bitcode(Bytes bytes);
bool is_textual_ir(const InputFile *file);
// The triple of bitcode that is known to be for another target, or null.
const char *ir_foreign_target(Bytes bytes);

// These follow the contracts in FileReader.
void ir_read(InputFile *file, const Options *options, bool is_alone);
Extent ir_extent(const InputFile *file, uint32_t index);

// Reports each LTO option that is unknown, unsupported or has an invalid value.
void ir_check_options(const Options *options);

// Whether the link asks for the names that -ffunction-sections and -fdata-sections give.
typedef enum { SPLIT_UNSTATED, SPLIT_DISABLED, SPLIT_ENABLED } SplitOption;
typedef struct {
  SplitOption functions, data;
} SplitNames;

// What LTO needs to know of the script and of the ELF inputs.
typedef struct {
  const void *context;
  // Files of different classes are placed apart, so no code moves between them. Most have 0.
  uint32_t (*file_class)(const void *context, const InputFile *file);
  SectionRule (*match_section)(const void *context, const InputFile *file, const char *name,
                               uint64_t flags);
  const char *(*get_rule_location)(const void *context, uint32_t rule_id);
  bool (*is_absolute)(const Symbol *symbol);
  bool has_user_script; // a script of the user's has an input section description
} LtoSurroundings;

typedef struct Lto Lto;

// An ELF object, or what LtoOptions.emit asks for.
typedef struct {
  Bytes bytes;
  InputFile *first_file; // the first of the inputs that it was made from
} LtoProduct;
typedef VECTOR(LtoProduct) LtoProductList;

Lto *ir_create(Resolver *resolver, LtoSurroundings surroundings, const char *output_path);
// Compiles every bitcode file that the resolver has loaded. Failure is fatal. A further call
// compiles only what the resolver's new decisions change.
LtoProductList ir_compile(Lto *lto);
// Prints and writes the remarks and the .dwo files of the last ir_compile, which gave `products`.
void ir_write_side_outputs(const Lto *lto, LtoProductList products);
// Records that lowered code refers to the symbol, so that the next ir_compile preserves it.
void ir_note_reference(Lto *lto, Symbol *symbol);
// Whether ir_compile would now give other objects than it last did.
bool ir_is_outdated(Lto *lto);

// Which of its two possible names a generated section has. `flags` are ELF's. Thread-safe.
bool ir_uses_split_name(const Lto *lto, const InputFile *file, const char *plain_name,
                        const char *split_name, uint64_t flags, bool is_for_function);
// The input that a mark in a lowered name stands for (see lowered.h), or null.
InputFile *ir_file_with_tag(const Lto *lto, uint64_t tag);
// The place of file->symbols[index] among that file's definitions.
uint32_t ir_definition_order(const InputFile *file, uint32_t index);

// Whether file->symbols[index] is a definition that every user has a copy of, and whose address is
// not significant.
bool ir_is_omittable(const InputFile *file, uint32_t index);

// For reports, on a FILE_BITCODE file: "linkonce_odr", or "assembly" for module assembly's symbols.
const char *ir_linkage_name(const InputFile *file, uint32_t index);
// Why a winning definition was not internalised, as a clause: "a native object refers to it".
// null if nothing forbade it, or if LTO has not run.
const char *ir_preserved_because(const InputFile *file, uint32_t index);
// Whether LTO found that nothing refers to a winning definition, and never compiled it.
bool ir_was_unreachable(const InputFile *file, uint32_t index);
