// The reports that report_results chooses among.
#pragma once

#include "lookup.h"
#include "tenon/report.h"

#include <stdio.h>

void print_trace(const Resolver *resolver);
void print_explanations(const ElfLink *link, ReportStage reached);
void print_why_live(const ElfLink *link);
void print_unused_sections(const ElfLink *link);
void print_memory_usage(const Layout *layout);
void write_cross_references(FILE *stream, const Resolver *resolver);
void write_extractions(FILE *stream, const Resolver *resolver);
void write_dependencies(FILE *stream, const ElfLink *link);

// A definition, and where it is. LTO leaves no section or label for one that it removes.
typedef struct {
  const char *name;
  const InputFile *file;
  const InputSection *section;
  const Label *label;
  // The optimiser splits variables and specialises functions: "table.0", "f.specialized.1".
  const char *original;  // of such a definition, the name that it was made from
  const char *successor; // of one that is gone, the first that was made from it
} Home;

typedef VECTOR(Home) HomeList;

// The winning and static definitions whose names match; in input order, with those last that have
// no section.
HomeList homes_matching(const ElfLink *link, StringList patterns);
// What keeps a definition alive: "referenced by ..." up to a root, then its reason. Empty if
// nothing does.
StringList liveness_chain(const ElfLink *link, Home home);
// Why LTO left nothing of a definition.
const char *describe_removal(Home home);
// Why a section is not in the output.
const char *describe_absence(const ElfLink *link, const InputSection *section);
