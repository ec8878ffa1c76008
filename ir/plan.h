// The plan of one round of LTO: what becomes of each global, and which modules are optimised
// together. The linker makes it from the summaries and the resolver's verdicts; workers only
// follow.
#pragma once

#include "bitcode_file.h"
#include "settings.h"
#include "summary.h"

typedef enum {
  FATE_REFERENCE,   // a declaration
  FATE_STATIC,      // private or internal
  FATE_LIST,        // llvm.used, llvm.global_ctors and their kin
  FATE_APPENDED,    // a user's appending array, joined with the winning one
  FATE_LOST,        // another definition won, so this becomes a declaration
  FATE_INLINE_ONLY, // likewise, but the winner is equivalent and out of LTO's sight
  // The winners:
  FATE_INTERNALIZED,
  FATE_FINAL,      // visible, but nothing can replace it any more
  FATE_AS_WRITTEN, // visible, and a later link or the loader may replace it
  FATE_REDEFINED,  // a script or inline assembly may give the name another definition
} Fate;

// Cache keys hash these bytes.
typedef struct {
  uint32_t code_class; // equal for the functions of one output section; 0 for that of plain .text
  uint8_t fate;
  uint8_t visibility;      // as in Symbol
  uint8_t unnamed_address; // the least of all copies
  bool is_live;
  bool is_dso_local;
  bool is_retained;     // the optimiser must leave it as it is
  bool is_exported;     // another unit refers to it
  bool is_wrapped;      // a definition of a --wrap name
  bool is_interposable; // other files' references may reach another module's definition
  bool is_read_only;    // a variable that no unit writes
  bool is_alias_base;   // it lost, but a surviving alias, ifunc or directive still needs its body
  // From the script; see placement.c.
  bool has_fixed_section : 1, has_split_name : 1, has_ambiguous_name : 1, is_kept_by_script : 1;
  bool is_externally_accessed : 1, must_not_become_cold : 1;
} Decision;

typedef struct Module {
  InputFile *file;
  uint64_t tag;   // unique in the link; see lowered.h
  uint32_t round; // in which the file was first compiled
  uint32_t file_class;
  bool is_pic; // see is_compiled_as_pic
  Key content;
  Summary summary;
  Key pack_key;
  uint32_t *global_of_symbol; // by index in InputFile.symbols

  Decision *decisions;         // parallel to summary.globals
  uint32_t *constructor_ranks; // by structor: 1 + its index in Lto.evaluable_constructors, or 0
  uint64_t size;               // of what is live
  uint32_t family; // modules of one family could be merged, so they may import from each other
  // From debug_names.c. Of the definitions of an ambiguous type, all but the first conflict.
  bool has_ambiguous_type, has_conflicting_type, has_ambiguous_c_type;
  Key debug_key;
  uint32_t dwo_group; // in its unit's workers; see split_dwarf.c
  struct Unit *unit;
  struct GlobalId *reached_from; // parallel to summary.globals; only for --explain and --why-live
} Module;

typedef VECTOR(Module *) ModuleList;

typedef struct GlobalId {
  Module *module; // null if no IR defines it
  uint32_t index;
} GlobalId;

typedef VECTOR(GlobalId) GlobalIdList;

typedef struct Unit {
  ModuleList modules;   // in file order
  GlobalIdList imports; // sorted by module
  uint64_t size;
  bool has_thin_bitcode, has_pinned_partition, needs_standard_pipeline;
  bool has_type_tests;
  bool ignores_type_tests; // it cannot see every class, so it must not devirtualise
  Key key;
  Key files_key; // of what its assembly includes
  bool is_cacheable;
} Unit;

typedef VECTOR(Unit *) UnitList;

typedef struct {
  Module *module;
  uint32_t index; // in Summary.structors
} ConstructorEntry;

typedef VECTOR(ConstructorEntry) ConstructorList;

struct Lto {
  Resolver *resolver;
  LtoSurroundings surroundings;
  Settings settings;
  Key settings_key;
  ModuleList modules; // in file order
  Map modules_by_tag;
  SymbolList late_references;
  uint32_t round;
  UnitList units;
  ConstructorList evaluable_constructors; // in the order of execution
  Map compiled;                           // a unit's key -> its objects, from an earlier round
  Map worker_results; // a unit's key -> the ResultList of its worker, unless it was cached
  Map debug_names;    // the hashes of those that are ambiguous
  bool has_stored;
  // What the last round knew.
  size_t file_count, assigned_count;
  bool has_new_references;
};

static inline const GlobalSummary *summary_of(GlobalId id) {
  return &id.module->summary.globals.items[id.index];
}

static inline Decision *decision_of(GlobalId id) { return &id.module->decisions[id.index]; }

static inline const char *global_name(GlobalId id) {
  return text_of(&id.module->summary, summary_of(id)->name);
}

// null if no other file can see the global.
static inline const FileSymbol *file_symbol_of(GlobalId id) {
  const uint32_t number = summary_of(id)->symbol;
  return number ? &id.module->file->symbols[number - 1] : nullptr;
}

// Whether the module's own definition is compiled, provided that it is live.
static inline bool is_emitted(const Decision *decision) {
  return decision->fate == FATE_STATIC || decision->fate >= FATE_INTERNALIZED ||
         decision->is_alias_base;
}

static inline bool is_variable_in_named_section(GlobalId id) {
  const GlobalSummary *global = summary_of(id);
  return global->kind == KIND_VARIABLE && (global->section || global->has_pragma_section) &&
         !strings_equal(text_of(&id.module->summary, global->section), "llvm.metadata");
}

// The IR and the assembly that users ask to see keep their names.
static inline bool uses_marks(const Lto *lto) {
  return lto->settings.options->lto.emit == EMIT_NOTHING;
}

#define FOR_EACH_GLOBAL(id, owner)                                                                 \
  for (GlobalId id = {(owner), 0}; id.index < id.module->summary.globals.count; id.index++)

#define FOR_EACH_REFERENCE(edge, id)                                                               \
  FOR_EACH_EDGE (edge, (id).module->summary.edges.items, summary_of(id)->node)

static inline Cache cache_for(const Lto *lto, const Unit *unit) {
  return unit->is_cacheable ? lto->settings.cache : (Cache){};
}

// For the progress line. A unit's work is its size, and this much of it comes after inlining.
static inline uint64_t lowering_work(const Unit *unit) { return unit->size - unit->size / 4; }

// survey.c: fills in the summary of each module.
void survey_modules(Lto *lto, ModuleList modules);

// decisions.c
// The winning definition of a symbol, if it is in the IR.
GlobalId winner_of(const Lto *lto, Symbol *symbol);
// The definition that a reference to this global reaches.
GlobalId resolve_global(const Lto *lto, GlobalId id);
// Whether the global is live even if no other refers to it.
bool is_root(const Lto *lto, GlobalId id);
// Whether the optimizer must leave a live variable's storage and accesses as they are.
bool must_keep_storage(GlobalId id);
// Decides all that does not depend on the units.
void decide_liveness(Lto *lto);
// Decides the rest, once the units and their imports are known.
void decide_exposure(Lto *lto);

// units.c
void form_units(Lto *lto);
void compute_unit_keys(Lto *lto);
// "a.o", or "a.o, b.o, c.o and 12 more files".
const char *describe_modules(ModuleList modules);

// imports.c
void choose_imports(const Lto *lto, Unit *unit);

// unit.c: for a worker. Posts the unit's objects, or what LtoOptions.emit asks for.
void compile_one_unit(const Lto *lto, Unit *unit);

// mismatch.c
void warn_of_mismatches(const Lto *lto);
