// The layout engine: runs the script to place input sections in output sections and segments.
#pragma once

#include "tenon/script.h"
#include "tenon/sections.h"

typedef struct {
  const char *name;
  const char *attributes; // as written, or ""
  uint64_t origin, length, used;
} MemoryRegion;

// A section that ends past its region; src/report words the message.
typedef struct {
  const MemoryRegion *region;
  const OutputSection *section; // the first that does not fit
  uint64_t excess;              // of the whole region
} RegionOverflow;

typedef struct {
  OutputSectionList sections; // in header order, without those dropped as empty
  VECTOR(Segment) segments;   // the program headers
  VECTOR(MemoryRegion *) regions;
  VECTOR(RegionOverflow) overflows;
  uint64_t tls_address, tls_alignment; // kept current by layout_assign_addresses
  uint64_t header_address;             // likewise, if has_loaded_header
  bool has_loaded_header;
  uint64_t file_size; // the end of the last allocated section's bytes, or of the headers
  struct LayoutState *state;
} Layout;

// The sections that have program headers of their own. Any may be null.
typedef struct {
  const InputSection *interpreter, *dynamic, *eh_frame_header, *gnu_property, *sframe;
  bool has_stack_note; // some input has .note.GNU-stack
  bool executable_stack;
  InputSectionList call_graph_order; // code to put in this order where the script leaves it open
  bool may_be_interpreter;           // the output is a shared library with an entry point
} SpecialSections;

Layout *layout_create(const Options *options, Script *script, Resolver *resolver);

// Sets rule, is_kept and is_discarded. Thread-safe.
void layout_match_section(const Layout *layout, InputSection *section);

// Whether a matched section is an orphan, or its rule is in an output section of the same name.
bool layout_keeps_section_name(const Layout *layout, const InputSection *section);

// Whether layout_build must also be given the sections that are not live.
bool layout_needs_dead_sections(const Layout *layout);

// Makes the output sections from every live, matched section, given in input order with the
// synthetic ones first. Places orphans and sorts; sets each section's `output`, or clears is_live.
// An empty output section that is dropped stays the `output` of its members and symbols; it has an
// address, and the index of a neighbour. Sizes may still change.
// Under -r, the members of groups keep output sections of their own, and
// link-order sections share one only if the sections they describe do.
void layout_build(Layout *layout, InputSectionList sections, SpecialSections special);

// Adds sections (thunks, patches), each straight after or before one that is already placed.
typedef struct {
  InputSection *neighbour, *section;
  bool is_before;
} Insertion;
void layout_insert(Layout *layout, const Insertion *insertions, size_t count);

// Runs the script until its own values settle: offsets, addresses, sizes, and the section and value
// of each assigned symbol. Call it again whenever a section's size has changed.
void layout_assign_addresses(Layout *layout);

// Addresses are final: checks ASSERTs, regions, overlaps and NOCROSSREFS, fills in the fills, makes
// the segments and gives allocated sections their file offsets. The writer places the others.
void layout_finish(Layout *layout);

// For reports: "file:line" and the text of the rule that took a section; null for an orphan.
const char *layout_rule_place(const Layout *layout, const InputSection *section);
const char *layout_rule_text(const Layout *layout, const InputSection *section);

typedef enum { LAYOUT_SECTION, LAYOUT_RULE, LAYOUT_ASSIGNMENT, LAYOUT_DATA } LayoutStatementKind;

// One statement of the script, with what came of it.
typedef struct {
  LayoutStatementKind kind;
  const OutputSection *section; // the one it opens or stands in; null at the top level
  const char *text, *place;     // on one line, and "file:line"; null for an orphan's section
  const Symbol *symbol;         // the one assigned; null for the location counter
  bool is_unused;               // a PROVIDE that nothing needed
  uint64_t value, size;         // the value assigned; or the address and size of the data
  size_t first_member;          // how many of the section's members come before it
  const MemoryRegion *region, *load_region; // of a section; may be null
} LayoutStatement;

typedef VECTOR(LayoutStatement) LayoutStatementList;

// For maps, after layout_finish: the script in the order it ran, orphans' sections included.
// Sections that were dropped as empty are left out, but for their assignments. /DISCARD/ and its
// rules have no section.
LayoutStatementList layout_statements(const Layout *layout);
