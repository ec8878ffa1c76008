// Says where something is in the user's terms: input file, function and source line.
#pragma once

#include "debug_info.h"
#include "lookup.h"
#include "tenon/ir_inspect.h"

// In a place, a longer name loses its template arguments and parameters.
enum { PLACE_NAME_LIMIT = 60 };

// The file's name, tidied. A compiler's temporary object goes by the name of its source.
const char *shown_name(const InputFile *file);
// Without the ".." that compilers put in the paths of their libraries.
const char *tidy_path(const char *path);

// What is known of one file's definition, whether the file is bitcode or an object.
typedef struct {
  const InputFile *file; // never a lowered object
  SourceLine source;
  bool is_zero; // a variable that starts as zeros
} Definition;

Definition definition_of(Mention mention);
// "a.o at a.c:3", or "a.o".
const char *describe_file_line(const InputFile *file, SourceLine source);
// The same for what an object or bitcode file defines under a name, a static too.
const char *describe_definition(const InputFile *file, const char *name);
// The same for a definition; for a reference in bitcode, the line is that of its first use.
const char *describe_mention(Mention mention);
// "a.o:(.text.f)".
const char *describe_section(const InputSection *section);
// The same, after the first function or variable in it: "f in a.o:(.text)".
const char *describe_contents(const InputSection *section);
// The input that a section came from; null for one that the linker made.
const InputFile *input_of(const InputSection *section);
// Its shown name, or "<linker>".
const char *origin_name(const InputSection *section);

// The name of a file that refers to something, or what stands for it if LTO made the file.
const char *referrer_name(const InputFile *file);
// "a.o refers to f", "f is required by -u": why an archive member is in the link. Otherwise null.
const char *describe_extraction(const Resolver *resolver, const InputFile *file);
// The option or script line that requires the symbol, or null.
const char *requirement_of(const Resolver *resolver, const Symbol *symbol);

// inlining.c: "util.o in function helper at util.c:3", followed by the same for functions that
// this code was inlined into. `target` is the symbol that the place refers to, or null; `ordinal`
// counts the function's earlier references to it.
StringList describe_place(const Resolver *resolver, const InputSection *section, uint64_t offset,
                          const Symbol *target, size_t ordinal);
// " at a.c:3", or "".
const char *at_line(SourceLine source);
