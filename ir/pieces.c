// Takes the pieces out of a unit and lowers them.
//
// The unit is loaded lazily, once. Each forked worker reads the bodies of its own functions alone,
// and drops the rest. The hash of what is left, as bitcode, is the piece's key in the cache.

#include "cut.h"
#include "debug_names.h"
#include "debug_pieces.h"
#include "llvm.h"
#include "module_assembly.h"
#include "optimize.h"
#include "progress.h"
#include "sections.h"
#include "tenon/support/timing.h"
#include "unescaped_variables.h"
#include "workers.h"

typedef struct {
  const Lto *lto;
  const Unit *unit;
  const Cut *cut;
  LLVMModuleRef module;
  ValueList globals;
  const DebugShares *debug_shares;
  uint64_t total_size;
} Pieces;

// Only a definition's own partition emits it, so that it has one address. Returns whether a copy
// stays for the optimizer to read, which has to be made available_externally later.
static bool remove_foreign_definition(LLVMValueRef global, const Placement *placement) {
  if (kind_of(global) == KIND_FUNCTION) {
    LLVMSetLinkage(global, LLVMAvailableExternallyLinkage);
    // The attribute would say that it touches none of this partition's statics.
    remove_attribute(global, "nocallback");
    leave_comdat(global);
  } else if (placement->is_copied) {
    LLVMGlobalClearMetadata(global);
    leave_comdat(global);
    LLVMSetLinkage(global, LLVMLinkOnceODRLinkage);
  } else {
    drop_definition(global);
  }
  return placement->is_copied;
}

static void extract_piece(const Pieces *pieces, uint32_t piece) {
  const Placement *placements = pieces->cut->globals.items;
  ValueList functions = {}, used = {}, retained = {};
  for (size_t i = 0; i < pieces->globals.count; i++) {
    LLVMValueRef global = pieces->globals.items[i];
    if (placements[i].piece != piece)
      continue;
    if (kind_of(global) == KIND_FUNCTION)
      vector_push(&functions, global);
    if (placements[i].is_used || placements[i].is_retained)
      vector_push(placements[i].is_used ? &used : &retained, global);
  }
  read_bodies(pieces->module, functions);

  StringList copies = {};
  for (size_t i = 0; i < pieces->globals.count; i++) {
    if (placements[i].piece != piece && placements[i].piece != NO_PIECE &&
        remove_foreign_definition(pieces->globals.items[i], &placements[i]))
      vector_push(&copies, copy_name(pieces->globals.items[i]));
    if (placements[i].is_unescaped)
      mark_unescaped_variable(pieces->globals.items[i]);
  }
  extend_list(pieces->module, "llvm.used", used);
  extend_list(pieces->module, "llvm.compiler.used", retained);
  run_passes(pieces->module, "elim-avail-extern,globaldce", nullptr);
  FOR_EACH (name, &copies) {
    LLVMValueRef copy = LLVMGetNamedGlobal(pieces->module, *name);
    if (copy)
      LLVMSetLinkage(copy, LLVMAvailableExternallyLinkage);
  }
  keep_debug_share(pieces->debug_shares, piece);
}

static ModuleList modules_with_assembly_in(const Pieces *pieces, uint32_t piece) {
  ModuleList modules = {};
  for (size_t i = 0; i < pieces->cut->modules.count; i++)
    if (pieces->cut->modules.items[i] == piece)
      vector_push(&modules, pieces->unit->modules.items[i]);
  return modules;
}

// For messages.
static const char *describe_piece(const Pieces *pieces, uint32_t piece) {
  ModuleList modules = modules_with_assembly_in(pieces, piece);
  Map seen = {};
  FOR_EACH (module, &modules)
    *map_slot(&seen, &(*module)->tag, sizeof(uint64_t)) = *module;
  for (size_t i = 0; i < pieces->globals.count; i++) {
    if (pieces->cut->globals.items[i].piece != piece)
      continue;
    const Module *module = origin_of(pieces->lto, pieces->unit, pieces->globals.items[i]).module;
    void **slot = module ? map_slot(&seen, &module->tag, sizeof(uint64_t)) : nullptr;
    if (slot && !*slot)
      vector_push(&modules, *slot = (Module *)module);
  }
  return describe_modules(modules.count ? modules : pieces->unit->modules);
}

static Key piece_key(const Pieces *pieces, const Module *pinned, const char *features) {
  const Module *first = pieces->unit->modules.items[0];
  const uint8_t machine[] = {first->summary.traits.code_model, first->is_pic,
                             uses_standard_pipeline(pieces->lto, pieces->unit),
                             pinned && pinned->summary.traits.leaves_section};
  Key key = pieces->lto->settings_key;
  key_add(&key, BYTES_OF(machine));
  key_add(&key, text_bytes(features));
  hash_ambiguous_variables(pieces->lto, pieces->module, &key);
  key_add(&key, BYTES_OF(pieces->unit->files_key));
  // The bitcode writer would parse the assembly, without the target's features, and report on it.
  size_t length = 0;
  const char *assembly = LLVMGetModuleInlineAsm(pieces->module, &length);
  assembly = copy_string(assembly, length);
  key_add(&key, (Bytes){(const uint8_t *)assembly, length});
  LLVMSetModuleInlineAsm2(pieces->module, "", 0);
  key_add(&key, bitcode_of(pieces->module));
  LLVMSetModuleInlineAsm2(pieces->module, assembly, length);
  return key;
}

static void lower_piece(void *context, size_t index) {
  const Pieces *pieces = context;
  const uint32_t piece = (uint32_t)index;
  const uint64_t start = timing_now();
  set_activity(describe_piece(pieces, piece), "generating code");
  extract_piece(pieces, piece);
  const ModuleList pinned_modules = modules_with_assembly_in(pieces, piece);
  FOR_EACH (module, &pinned_modules)
    prepare_pinned_partition(pieces->lto, *module, pieces->module);
  const Module *pinned = pinned_modules.count ? pinned_modules.items[0] : nullptr;
  const char *features = pinned ? text_of(&pinned->summary, pinned->summary.traits.features) : "";
  const Cache cache = cache_for(pieces->lto, pieces->unit);
  const Key key = cache.directory ? piece_key(pieces, pinned, features) : (Key){};
  const ResultList cached = cache_load(&cache, key);
  timing_record("Extract a piece", start);

  if (cached.count) {
    post_result(RESULT_KEY, BYTES_OF(key));
    post_results(cached);
  } else {
    post_and_store(&cache, key,
                   lower_module(pieces->lto, pieces->unit, pieces->module, pinned, features));
  }
  advance_progress(lowering_work(pieces->unit) * pieces->cut->sizes.items[piece] /
                   pieces->total_size);
}

void lower_pieces(const Lto *lto, const Unit *unit, const Cut *cut) {
  const uint64_t start = timing_now();
  const size_t count = cut->sizes.count;
  Pieces pieces = {.lto = lto, .unit = unit, .cut = cut, .total_size = 1};
  pieces.module = open_bitcode(create_context(&lto->settings), cut->bitcode, LOAD_LAZILY);
  pieces.globals = list_globals(pieces.module);
  pieces.debug_shares = read_debug_shares(lto, unit, pieces.module, pieces.globals, cut);
  FOR_EACH (size, &cut->sizes)
    pieces.total_size += *size;
  timing_record("Load the unit lazily", start);

  const ResultList *results = run_workers_by_size(cut->sizes.items, count, lower_piece, &pieces);
  for (size_t i = 0; i < count; i++)
    post_results(results[i]);
}
