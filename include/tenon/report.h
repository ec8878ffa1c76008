// What the link tells the user: errors with their causes, explanations, maps and other lists.
// These functions read the link's state; none of them changes the output.
#pragma once

#include "tenon/elf.h"

// How far the link got, and so what is known.
typedef enum {
  STAGE_OPENED,    // the options, and some of the inputs
  STAGE_RESOLVED,  // every symbol's winner
  STAGE_COLLECTED, // the input sections, their script rules, and which are live
  STAGE_PLACED,    // every address
} ReportStage;

// Call it first. Under --reproduced-in, it points the inputs at the unpacked archive and the
// outputs at the current folder.
void report_prepare_replay(Options *options);

// Words and clears Resolver.clashes. Input sections need not exist yet.
void report_clashes(const ElfLink *link);
// After LTO: the warnings about COMMON symbols, and --require-defined.
void report_commons(const ElfLink *link);
void report_required_symbols(const ElfLink *link);
// Words what elf_take_problems returns.
void report_problems(const ElfLink *link);
// Before the writer changes any section: notes what the script did, and words Layout.overflows.
void report_layout(const ElfLink *link);

// Called once, when the link ends or fails: --trace, -y, --explain, --why-extract, --why-live,
// --print-gc-sections, --cref, -Map, --print-memory-usage and --dependency-file.
void report_results(const ElfLink *link, ReportStage reached);
// Likewise, for --reproduce.
void report_reproduce(const ElfLink *link);
