// A unit's way from bitcode to objects.

#include "cs_profile.h"
#include "cut.h"
#include "huge_pages.h"
#include "linkage.h"
#include "llvm.h"
#include "llvm_options.h"
#include "machine.h"
#include "memory_limit.h"
#include "module_assembly.h"
#include "optimize.h"
#include "progress.h"
#include "sections.h"
#include "split_dwarf.h"
#include "structors.h"
#include "tenon/support/output_file.h"
#include "tenon/support/parallel.h"
#include "tenon/support/timing.h"
#include "workers.h"

typedef struct {
  const Lto *lto;
  const Unit *unit;
} Job;

static void save_stage(const Lto *lto, const Unit *unit, LLVMModuleRef module, const char *stage) {
  const Options *options = lto->settings.options;
  if (!options->lto.save_temps)
    return;
  size_t number = 0;
  while (lto->units.items[number] != unit)
    number++;
  write_whole_file(format_string("%s.%zu.%s.bc", lto->settings.output_path, number, stage),
                   bitcode_of(module));
}

static LLVMModuleRef merge(const Lto *lto, const Unit *unit) {
  set_activity(describe_modules(unit->modules), "merging");
  // Lazy loading follows offsets in the bitcode that the verifier's load did not read.
  uint64_t input_size = 0;
  FOR_EACH (input, &unit->modules)
    input_size += (*input)->file->bytes.size;
  FOR_EACH (import, &unit->imports)
    if (import == unit->imports.items || import->module != import[-1].module)
      input_size += import->module->file->bytes.size;
  set_memory_limit(input_size);
  LLVMModuleRef module = nullptr;
  TIMED("Merge a unit", module = merge_unit(lto, unit, create_context(&lto->settings)));
  clear_memory_limit();
  return module;
}

static LLVMModuleRef merge_and_optimize(const Lto *lto, const Unit *unit) {
  LLVMModuleRef module = merge(lto, unit);
  internalize(lto, unit, module);
  order_named_sections(lto, unit, module);
  save_stage(lto, unit, module, "merged");
  apply_ir_options(&lto->settings, module);
  set_activity(describe_modules(unit->modules), "optimising");
  TIMED("Optimise a unit", optimize_unit(lto, unit, module));
  lower_unevaluated_constructors(lto, module);
  run_cs_profile_passes(&lto->settings, module, create_unit_machine(lto, unit, ""));
  save_stage(lto, unit, module, "inlined");
  advance_progress(unit->size - lowering_work(unit));
  return module;
}

static LLVMModuleRef prepare_for_lowering(const Lto *lto, const Unit *unit) {
  LLVMModuleRef module = merge_and_optimize(lto, unit);
  if (uses_marks(lto))
    restrict_global_merge(lto, unit, module);
  return module;
}

static void prepare_and_cut(void *context, size_t) {
  const Job *job = context;
  if (!job->unit->has_thin_bitcode && parallel_thread_count() > 1)
    prepare_heap_ahead();
  LLVMModuleRef module = prepare_for_lowering(job->lto, job->unit);
  TIMED("Infer attributes", infer_function_attributes(job->lto, job->unit, module));
  TIMED("Cut a unit", post_cut(job->lto, job->unit, module));
}

// The whole unit lives in a process of its own, whose memory is returned before the pieces start.
static void compile_in_pieces(const Lto *lto, const Unit *unit) {
  const ResultList results = *run_workers(1, prepare_and_cut, &(Job){lto, unit});
  FOR_EACH (result, &results)
    if (result->kind == RESULT_ERROR || result->kind == RESULT_WARNING)
      post_result(result->kind, result->bytes);
  stop_on_posted_errors();
  set_activity(describe_modules(unit->modules), "generating code");
  const Cut cut = read_cut(results);
  lower_pieces(lto, unit, &cut);
}

static void compile_whole(const Lto *lto, const Unit *unit) {
  LLVMModuleRef module = prepare_for_lowering(lto, unit);
  set_activity(describe_modules(unit->modules), "generating code");
  const Bytes object =
      lower_module(lto, unit, module, nullptr, append_unit_assembly(lto, unit, module));
  const Cache cache = cache_for(lto, unit);
  post_and_store(&cache, unit->key, object);
  advance_progress(lowering_work(unit));
}

static void emit_ir(const Lto *lto, const Unit *unit) {
  const LtoEmit emit = lto->settings.options->lto.emit;
  LLVMModuleRef module =
      emit == EMIT_OPTIMIZED_IR ? merge_and_optimize(lto, unit) : merge(lto, unit);
  if (emit == EMIT_MERGED_IR)
    restore_linkage(unit, module);
  else if (emit == EMIT_BITCODE)
    internalize(lto, unit, module);
  else
    optimize_piece(lto, unit, module, create_unit_machine(lto, unit, ""));
  append_unit_assembly(lto, unit, module);
  post_result(RESULT_DATA, emit == EMIT_BITCODE ? bitcode_of(module)
                                                : text_bytes(LLVMPrintModuleToString(module)));
}

void compile_one_unit(const Lto *lto, Unit *unit) {
  const LtoEmit emit = lto->settings.options->lto.emit;
  if (emit != EMIT_NOTHING && emit != EMIT_ASSEMBLY)
    emit_ir(lto, unit);
  else if (emit == EMIT_NOTHING &&
           (assign_dwo_groups(&lto->settings, unit) || unit->has_pinned_partition ||
            unit->size > piece_limit(lto, unit)))
    compile_in_pieces(lto, unit);
  else
    compile_whole(lto, unit);
}
