// Decides which piece each definition belongs to.
//
// Definitions that must share an object form a cluster, and a variable joins the cluster of the
// first function that uses it. The clusters are lined up in the order of the input, which keeps
// most calls and most debug types within a piece, and the line is divided. A file's pinned
// definitions (see survey_assembly.c) form a cluster that gets a partition to itself.

#include "cut.h"
#include "borders.h"
#include "debug_names.h"
#include "debug_pieces.h"
#include "linkage.h"
#include "llvm.h"
#include "metadata.h"
#include "sections.h"
#include "tenon/lowered.h"
#include "unescaped_variables.h"
#include "workers.h"

// Every piece pays for a look at all of the unit's globals, so large units have large pieces.
enum { MIN_PIECE_INSTRUCTIONS = 16384, PIECES_WANTED = 16 };
enum { FUNCTION_OVERHEAD = 12, ASSEMBLY_BYTES_PER_INSTRUCTION = 64, MAX_COPIED_SIZE = 32 };
// The machine outliner finds repeats only within a partition, so code that is optimized for size is
// divided only beyond this many instructions, which make about 4 MB.
enum { MAX_OUTLINED_INSTRUCTIONS = 1 << 20 };

// A global of the graph or, after those, a module's assembly.
typedef struct {
  Origin origin;
  uint32_t leader; // towards the representative of its cluster
  bool is_emitted;
  // Of a representative:
  bool is_anchored; // its cluster has a function or assembly, or has joined one that does
  bool is_pinned;
  uint32_t item; // 1 + its place in the line
} Member;

typedef struct {
  const Lto *lto;
  const Unit *unit;
  LLVMModuleRef module;
  Graph graph;
  Member *members;
  uint32_t global_count;
  VECTOR(Member *) line; // the emitted members, in input order
  VECTOR(uint32_t) pending;
  Cut cut;
} Cutter;

uint64_t piece_limit(const Lto *lto, const Unit *unit) {
  return lto->settings.cuts_everywhere
             ? 0
             : stable_limit(unit->size, PIECES_WANTED, MIN_PIECE_INSTRUCTIONS);
}

static uint32_t cluster_of(const Cutter *cutter, uint32_t index) {
  Member *members = cutter->members;
  while (members[index].leader != index)
    index = members[index].leader = members[members[index].leader].leader;
  return index;
}

static void join(const Cutter *cutter, uint32_t first, uint32_t second) {
  first = cluster_of(cutter, first);
  second = cluster_of(cutter, second);
  cutter->members[second].leader = first;
  cutter->members[first].is_anchored |= cutter->members[second].is_anchored;
  cutter->members[first].is_pinned |= cutter->members[second].is_pinned;
}

static void pin_to_assembly(Cutter *cutter, Module *module, uint32_t assembly) {
  FOR_EACH_GLOBAL (id, module) {
    if (!summary_of(id)->is_pinned || !is_emitted(decision_of(id)))
      continue;
    const uint32_t index =
        graph_index(&cutter->graph, find_global(cutter->module, merged_name(cutter->lto, id)));
    if (index == NO_GLOBAL)
      continue;
    join(cutter, assembly, index);
  }
}

static void form_clusters(Cutter *cutter) {
  const Graph *graph = &cutter->graph;
  const ModuleList modules = cutter->unit->modules;
  cutter->global_count = (uint32_t)graph->globals.count;
  cutter->members = NEW_ARRAY(Member, cutter->global_count + modules.count);
  for (uint32_t i = 0; i < cutter->global_count; i++) {
    LLVMValueRef global = graph->globals.items[i];
    const bool is_emitted = !LLVMIsDeclaration(global);
    cutter->members[i] = (Member){
        .origin = is_emitted ? origin_of(cutter->lto, cutter->unit, global) : (Origin){},
        .leader = i,
        .is_emitted = is_emitted,
        .is_anchored = is_emitted && kind_of(global) == KIND_FUNCTION,
    };
  }
  for (uint32_t i = 0; i < modules.count; i++) {
    const uint32_t index = cutter->global_count + i;
    const bool is_pinned = modules.items[i]->summary.traits.has_pinned_partition;
    cutter->members[index] = (Member){
        {modules.items[i], 0}, index, is_pinned, .is_anchored = true, .is_pinned = is_pinned};
    if (is_pinned)
      pin_to_assembly(cutter, modules.items[i], index);
  }
  for (uint32_t i = 0; i < cutter->global_count; i++)
    FOR_EACH_EDGE (edge, graph->edges.items, graph->nodes[i])
      if (edge->kind == EDGE_TIE && cutter->members[edge->target].is_emitted)
        join(cutter, i, edge->target);
}

// What the optimiser made has no origin, and takes that of a user.
static void spread_origins(Cutter *cutter) {
  const Graph *graph = &cutter->graph;
  for (uint32_t i = 0; i < cutter->global_count; i++)
    if (cutter->members[i].origin.module)
      vector_push(&cutter->pending, i);
  for (size_t next = 0; next < cutter->pending.count; next++) {
    const uint32_t user = cutter->pending.items[next];
    FOR_EACH_EDGE (edge, graph->edges.items, graph->nodes[user]) {
      Member *target = &cutter->members[edge->target];
      if (target->is_emitted && !target->origin.module) {
        target->origin = cutter->members[user].origin;
        vector_push(&cutter->pending, edge->target);
      }
    }
  }
  cutter->pending.count = 0;
}

static int compare_members(const void *left, const void *right) {
  const Member *a = *(Member *const *)left, *b = *(Member *const *)right;
  if (a->origin.module != b->origin.module)
    return COMPARE(file_order(a->origin.module->file), file_order(b->origin.module->file));
  return a->origin.order != b->origin.order ? COMPARE(a->origin.order, b->origin.order)
                                            : COMPARE(a, b);
}

static void line_up(Cutter *cutter) {
  for (size_t i = 0; i < cutter->global_count + cutter->unit->modules.count; i++) {
    Member *member = &cutter->members[i];
    if (!member->origin.module)
      member->origin.module = cutter->unit->modules.items[0];
    if (member->is_emitted)
      vector_push(&cutter->line, member);
  }
  vector_sort(&cutter->line, compare_members);
}

// A function's own statics must be with it, or a debugger would not find them in its scope.
static void attach_variables(Cutter *cutter, uint32_t function) {
  const Graph *graph = &cutter->graph;
  const Module *module = cutter->members[function].origin.module;
  vector_push(&cutter->pending, function);
  while (cutter->pending.count) {
    const uint32_t user = cutter->pending.items[--cutter->pending.count];
    FOR_EACH_EDGE (edge, graph->edges.items, graph->nodes[user]) {
      const Member *target = &cutter->members[edge->target];
      if (target->is_emitted && target->origin.module == module &&
          !cutter->members[cluster_of(cutter, edge->target)].is_anchored) {
        join(cutter, function, edge->target);
        vector_push(&cutter->pending, edge->target);
      }
    }
  }
}

static uint64_t weight_of(const Cutter *cutter, uint32_t index) {
  if (index >= cutter->global_count) {
    const Summary *summary = &cutter->members[index].origin.module->summary;
    return strlen(text_of(summary, summary->traits.assembly)) / ASSEMBLY_BYTES_PER_INSTRUCTION;
  }
  const bool is_function = kind_of(cutter->graph.globals.items[index]) == KIND_FUNCTION;
  return cutter->graph.nodes[index].size + (is_function ? FUNCTION_OVERHEAD : 0);
}

static void cluster_outlined_functions(const Cutter *cutter) {
  uint32_t first = NO_GLOBAL;
  uint64_t size = 0;
  FOR_EACH (member, &cutter->line) {
    const uint32_t index = (uint32_t)(*member - cutter->members);
    LLVMValueRef global =
        index < cutter->global_count ? cutter->graph.globals.items[index] : nullptr;
    if (!global || kind_of(global) != KIND_FUNCTION || !has_attribute(global, "minsize") ||
        cutter->members[cluster_of(cutter, index)].is_pinned)
      continue;
    if (first == NO_GLOBAL || size > MAX_OUTLINED_INSTRUCTIONS) {
      first = index;
      size = 0;
    }
    size += cutter->graph.nodes[index].size;
    join(cutter, first, index);
  }
}

// A compile unit cannot describe a function that is in another object. A debugger would take the
// name of a static function that is elsewhere for that of another file's function.
static void cluster_files_with_ambiguous_functions(const Cutter *cutter) {
  const ValueList globals = cutter->graph.globals;
  Map static_functions = {}; // by compile unit
  for (uint32_t i = 0; i < globals.count && kind_of(globals.items[i]) == KIND_FUNCTION; i++)
    if (is_ambiguous_static_function(cutter->lto, globals.items[i]) &&
        !cutter->members[cluster_of(cutter, i)].is_pinned)
      *slot_by_address(&static_functions, compile_unit_of(globals.items[i])) = &cutter->members[i];
  for (uint32_t i = 0;
       static_functions.count && i < globals.count && kind_of(globals.items[i]) == KIND_FUNCTION;
       i++) {
    const Member *function = find_by_address(&static_functions, compile_unit_of(globals.items[i]));
    if (function && cutter->members[i].is_emitted &&
        !cutter->members[cluster_of(cutter, i)].is_pinned)
      join(cutter, (uint32_t)(function - cutter->members), i);
  }
  free(static_functions.entries);
}

// Borders between modules come first, because fewer debug types are repeated across them.
static uint64_t priority_of(const Cutter *cutter, uint32_t index, const Module *previous) {
  const Module *module = cutter->members[index].origin.module;
  if (module != previous || index >= cutter->global_count)
    return module->tag | UINT64_C(1) << 63;
  const char *name = without_marks(name_of(cutter->graph.globals.items[index]));
  return hash_bytes(name, strlen(name)) >> 1;
}

// Appends an item for each cluster that is pinned, or for each that is not.
static void list_clusters(const Cutter *cutter, bool is_pinned, ItemList *items) {
  const Module *previous = nullptr;
  FOR_EACH (member, &cutter->line) {
    const uint32_t index = (uint32_t)(*member - cutter->members);
    Member *cluster = &cutter->members[cluster_of(cutter, index)];
    if (cluster->is_pinned != is_pinned)
      continue;
    if (!cluster->item) {
      vector_push(items, (Item){.priority = priority_of(cutter, index, previous),
                                .group = (*member)->origin.module->dwo_group});
      cluster->item = (uint32_t)items->count;
      previous = (*member)->origin.module;
    }
    items->items[cluster->item - 1].weight += weight_of(cutter, index);
  }
}

static ItemList divide_line(Cutter *cutter) {
  ItemList items = {};
  list_clusters(cutter, false, &items);
  uint32_t count = divide_into_runs(items, piece_limit(cutter->lto, cutter->unit));
  const size_t first_pinned = items.count;
  list_clusters(cutter, true, &items);
  for (size_t i = first_pinned; i < items.count; i++)
    items.items[i].run = count++;
  for (uint32_t i = 0; i < MAX(count, 1); i++)
    vector_push(&cutter->cut.sizes, 0);
  FOR_EACH (item, &items)
    cutter->cut.sizes.items[item->run] += item->weight;
  return items;
}

static void place_members(Cutter *cutter) {
  const ItemList items = divide_line(cutter);
  for (uint32_t i = 0; i < cutter->global_count + cutter->unit->modules.count; i++) {
    const uint32_t piece = cutter->members[i].is_emitted
                               ? items.items[cutter->members[cluster_of(cutter, i)].item - 1].run
                               : NO_PIECE;
    if (i < cutter->global_count)
      vector_push(&cutter->cut.globals, (Placement){.piece = piece});
    else
      vector_push(&cutter->cut.modules, piece);
  }
}

static void promote_member(const Cutter *cutter, uint32_t index) {
  LLVMValueRef global = cutter->graph.globals.items[index];
  const LLVMLinkage linkage = LLVMGetLinkage(global);
  if (!is_local_linkage(linkage))
    return;
  Placement *placement = &cutter->cut.globals.items[index];
  placement->is_unescaped =
      !placement->is_used && !placement->is_retained && is_unescaped_variable(global);
  // What the optimiser made, or copied from an import, has a name that other units may have too.
  const Origin origin = cutter->members[index].origin;
  const MarkKind kind = linkage == LLVMPrivateLinkage ? MARK_PRIVATE : MARK_INTERNAL;
  const Mark mark = final_mark(name_of(global));
  if (mark.tag != origin.module->tag || (mark.kind != kind && mark.kind != MARK_PRIVATE))
    set_name(global, add_mark(name_of(global), origin.module->tag, origin.order, kind));
  promote(global);
}

// The late passes fold loads from small constants, which they can do only if they see them.
static bool can_copy(const Cutter *cutter, uint32_t index) {
  const Graph *graph = &cutter->graph;
  LLVMValueRef global = graph->globals.items[index];
  const LLVMLinkage linkage = LLVMGetLinkage(global);
  if (kind_of(global) != KIND_VARIABLE || !LLVMIsGlobalConstant(global) ||
      graph->nodes[index].size > MAX_COPIED_SIZE || linkage == LLVMWeakAnyLinkage)
    return false;
  FOR_EACH_EDGE (edge, graph->edges.items, graph->nodes[index])
    if (edge->kind == EDGE_TIE)
      return false;
  return true;
}

static void cross_borders(Cutter *cutter) {
  const Graph *graph = &cutter->graph;
  Placement *placements = cutter->cut.globals.items;
  for (uint32_t user = 0; user < cutter->global_count; user++)
    FOR_EACH_EDGE (edge, graph->edges.items, graph->nodes[user]) {
      Placement *target = &placements[edge->target];
      if (target->piece == NO_PIECE || target->piece == placements[user].piece || target->is_copied)
        continue;
      promote_member(cutter, edge->target);
      if (kind_of(graph->globals.items[user]) != KIND_FUNCTION || !can_copy(cutter, edge->target))
        continue;
      target->is_copied = true;
      FOR_EACH_EDGE (inner, graph->edges.items, graph->nodes[edge->target])
        promote_member(cutter, inner->target);
    }
}

static Placement *placement_of(const Cutter *cutter, LLVMValueRef global) {
  static Placement nowhere;
  const uint32_t index = graph_index(&cutter->graph, global);
  return index == NO_GLOBAL ? &nowhere : &cutter->cut.globals.items[index];
}

void post_cut(const Lto *lto, const Unit *unit, LLVMModuleRef module) {
  const ValueList used = take_list(module, "llvm.used");
  const ValueList retained = take_list(module, "llvm.compiler.used");
  Cutter cutter = {.lto = lto, .unit = unit, .module = module, .graph = build_graph(module)};
  form_clusters(&cutter);
  spread_origins(&cutter);
  line_up(&cutter);
  FOR_EACH (member, &cutter.line) {
    const uint32_t index = (uint32_t)(*member - cutter.members);
    if (index < cutter.global_count && kind_of(cutter.graph.globals.items[index]) == KIND_FUNCTION)
      attach_variables(&cutter, index);
  }
  if (!lto->settings.cuts_everywhere)
    cluster_outlined_functions(&cutter);
  cluster_files_with_ambiguous_functions(&cutter);
  place_members(&cutter);
  FOR_EACH (global, &used)
    placement_of(&cutter, *global)->is_used = true;
  FOR_EACH (global, &retained)
    placement_of(&cutter, *global)->is_retained = true;
  cross_borders(&cutter);
  place_debug_information(unit, module, cutter.graph.globals, &cutter.cut);
  for (uint32_t i = 0; i < cutter.global_count; i++)
    if (cutter.cut.globals.items[i].is_described_elsewhere)
      promote_member(&cutter, i);

  post_result(RESULT_DATA, bitcode_of(module));
  post_result(RESULT_DATA, VECTOR_BYTES(cutter.cut.globals));
  post_result(RESULT_DATA, VECTOR_BYTES(cutter.cut.modules));
  post_result(RESULT_DATA, VECTOR_BYTES(cutter.cut.compile_units));
  post_result(RESULT_DATA, VECTOR_BYTES(cutter.cut.sizes));
  post_result(RESULT_DATA, VECTOR_BYTES(cutter.cut.classes));
}

Cut read_cut(ResultList results) {
  const Bytes *parts = results_of_kind(results, RESULT_DATA).items;
  Cut cut = {.bitcode = parts[0]};
  VIEW_AS_VECTOR(cut.globals, parts[1]);
  VIEW_AS_VECTOR(cut.modules, parts[2]);
  VIEW_AS_VECTOR(cut.compile_units, parts[3]);
  VIEW_AS_VECTOR(cut.sizes, parts[4]);
  VIEW_AS_VECTOR(cut.classes, parts[5]);
  return cut;
}
