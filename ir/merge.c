// Merges a unit's modules as a tree. Each call of LLVM's linker scans the whole destination, so
// adding modules one by one to a single destination would take quadratic time.

#include "borders.h"
#include "linkage.h"
#include "llvm.h"
#include "llvm_setters.h"
#include "module_flags.h"

// Scanning the destination costs about a third of what moving the same amount into it does.
enum { DESTINATION_PERCENT = 72, MIN_SOURCE_SIZE = 32 };

typedef struct {
  Module *module;          // null for a pack
  const GlobalId *imports; // from that pack
  size_t import_count;
  uint64_t start, end; // on a line along which the sources lie, each as long as it is large
} MergeSource;

typedef struct {
  const Lto *lto;
  LLVMContextRef context;
  const char *triple, *data_layout;
  bool is_pic;
} Merge;

static LLVMModuleRef load_source(Merge *merge, const MergeSource *source) {
  // Without uniquing, a C++ program would describe each type once for every file that uses it.
  const Module *input = source->module ? source->module : source->imports->module;
  llvm_set_odr_type_uniquing(merge->context, !input->has_conflicting_type);
  LLVMModuleRef module = source->module
                             ? load_for_merging(merge->lto, merge->context, source->module)
                             : load_imports(merge->context, source->imports, source->import_count);
  // Only the spelling of the triple and the age of the data layout can differ.
  if (!merge->data_layout)
    merge->data_layout = format_string("%s", LLVMGetDataLayoutStr(module));
  LLVMSetTarget(module, merge->triple);
  LLVMSetDataLayout(module, merge->data_layout);
  prepare_flags_for_merging(module, merge->is_pic);
  return module;
}

static uint64_t distance(uint64_t a, uint64_t b) { return MAX(a, b) - MIN(a, b); }

// How many of two or more sources make the destination for the rest.
static size_t choose_split(const MergeSource *sources, size_t count) {
  const uint64_t ideal =
      sources->start + (sources[count - 1].end - sources->start) * DESTINATION_PERCENT / 100;
  size_t split = count - 1;
  while (split > 1 &&
         distance(sources[split - 1].start, ideal) < distance(sources[split].start, ideal))
    split--;
  return split;
}

static LLVMModuleRef merge_range(Merge *merge, const MergeSource *sources, size_t count) {
  // A loaded module cannot be the destination: it is lazy, and it knows the comdats that it lost.
  const size_t split = count > 1 ? choose_split(sources, count) : 0;
  LLVMModuleRef destination = split ? merge_range(merge, sources, split)
                                    : LLVMModuleCreateWithNameInContext("lto", merge->context);
  link_modules(destination, count - split == 1
                                ? load_source(merge, &sources[split])
                                : merge_range(merge, sources + split, count - split));
  return destination;
}

LLVMModuleRef merge_unit(const Lto *lto, const Unit *unit, LLVMContextRef context) {
  VECTOR(MergeSource) sources = {};
  uint64_t end = 0;
  FOR_EACH (module, &unit->modules) {
    const uint64_t start = end;
    // The tree decides the order of statics and so the pieces' keys. Rounding keeps it across
    // edits.
    end += stable_limit((*module)->size, 1, MIN_SOURCE_SIZE);
    vector_push(&sources, (MergeSource){.module = *module, .start = start, .end = end});
  }
  FOR_EACH (import, &unit->imports) {
    if (import == unit->imports.items || import->module != import[-1].module)
      vector_push(&sources, (MergeSource){.imports = import, .start = end});
    sources.items[sources.count - 1].import_count++;
    sources.items[sources.count - 1].end = end += MIN_SOURCE_SIZE;
  }
  const Module *first = unit->modules.items[0];
  const bool is_pic = first->is_pic && lto->settings.options->lto.emit != EMIT_MERGED_IR;
  Merge merge = {lto, context, first->file->bitcode->triple, nullptr, is_pic};
  LLVMModuleRef merged = merge_range(&merge, sources.items, sources.count);
  vector_free(&sources);
  return merged;
}
