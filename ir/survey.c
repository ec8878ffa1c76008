// The first stage of LTO: workers load each module, verify it and summarise it.

#include "survey.h"
#include "debug_names.h"
#include "llvm.h"
#include "llvm_setters.h"
#include "memory_limit.h"
#include "module_assembly.h"
#include "module_flags.h"
#include "optimize.h"
#include "progress.h"
#include "read_only.h"
#include "structors.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/parallel.h"
#include "workers.h"

#include <llvm-c/Comdat.h>
#include <llvm-c/Target.h>

// A process for each file would cost more than a small file does.
enum { BATCHES_PER_CORE = 8, MIN_BATCH_BYTES = 64 << 10 };

typedef struct {
  Lto *lto;
  ModuleList modules;
  VECTOR(ModuleList) batches;
  VECTOR(uint64_t) batch_sizes;
} Survey;

static Text add_string(Summary *summary, const char *text) {
  return store_text(summary, text, strlen(text));
}

// Padding may follow the array.
static bool has_flexible_array(LLVMTypeRef type) {
  const unsigned count =
      LLVMGetTypeKind(type) == LLVMStructTypeKind ? LLVMCountStructElementTypes(type) : 0;
  for (unsigned i = count - MIN(count, 2); i < count; i++) {
    LLVMTypeRef member = LLVMStructGetTypeAtIndex(type, i);
    if (LLVMGetTypeKind(member) == LLVMArrayTypeKind && !LLVMGetArrayLength2(member))
      return true;
  }
  return false;
}

// These follow TargetLoweringObjectFile::getKindForGlobal and CodeGenPrepare.
static DefaultSection get_variable_section(LLVMValueRef variable, uint32_t size) {
  LLVMValueRef initializer = LLVMGetInitializer(variable);
  const bool is_constant = LLVMIsGlobalConstant(variable);
  const bool is_zero = !is_constant && is_zero_or_undefined(initializer);
  if (LLVMIsThreadLocal(variable))
    return is_zero ? DEFAULT_TBSS : DEFAULT_TDATA;
  if (!is_constant)
    return is_zero ? DEFAULT_BSS : DEFAULT_DATA;
  if (llvm_needs_dynamic_relocation(initializer))
    return DEFAULT_RELRO;
  if (LLVMGetUnnamedAddress(variable) != LLVMGlobalUnnamedAddr || *section_of(variable))
    return DEFAULT_RODATA;
  if (is_c_string(initializer))
    return DEFAULT_STRING;
  return size == 4 || size == 8 || size == 16 || size == 32 ? DEFAULT_MERGEABLE : DEFAULT_RODATA;
}

static DefaultSection get_function_section(LLVMValueRef function) {
  if (has_attribute(function, "optnone"))
    return DEFAULT_TEXT;
  if (has_attribute(function, "hot"))
    return DEFAULT_HOT_TEXT;
  if (has_attribute(function, "cold"))
    return DEFAULT_UNLIKELY_TEXT;
  return attachment_of(function, "prof") ? DEFAULT_PROFILED_TEXT : DEFAULT_TEXT;
}

static void describe_variable(LLVMValueRef variable, GlobalSummary *entry) {
  LLVMTypeRef type = LLVMGlobalGetValueType(variable);
  if (LLVMTypeIsSized(type) && !(LLVMIsDeclaration(variable) && has_flexible_array(type))) {
    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(LLVMGetGlobalParent(variable));
    entry->bytes = (uint32_t)MIN(LLVMABISizeOfType(layout, type), UINT32_MAX);
    entry->alignment_log2 = (uint8_t)__builtin_ctzll(
        MAX(LLVMGetAlignment(variable), LLVMABIAlignmentOfType(layout, type)));
  }
  entry->is_constant = LLVMIsGlobalConstant(variable);
  if (entry->is_definition) {
    entry->section_kind = get_variable_section(variable, entry->bytes);
    entry->is_uninitialized = LLVMIsUndef(LLVMGetInitializer(variable));
  }
  entry->is_only_read = is_only_read(variable);
  entry->is_string = is_mergeable_string(variable);
}

static Map variables_with_pragma_sections(const BitcodeLayout *layout) {
  Map names = {};
  FOR_EACH (part, &layout->modules)
    FOR_EACH (record, &part->globals)
      if (record->has_pragma_section &&
          range_fits(record->name_offset, record->name_size, layout->strings.size))
        *map_slot(&names, layout->strings.data + record->name_offset, record->name_size) = record;
  return names;
}

static void summarize_globals(const Lto *lto, const InputFile *file, const Graph *graph,
                              Summary *summary) {
  Map symbols = {}, placed = variables_with_pragma_sections(&file->bitcode->layout);
  for (uint32_t i = 0; i < file->symbol_count; i++)
    *map_string_slot(&symbols, file->bitcode->symbols[i].name) = &file->bitcode->symbols[i];
  uint32_t definition_count = 0;
  for (uint32_t i = 0; i < graph->globals.count; i++) {
    LLVMValueRef global = graph->globals.items[i];
    const LLVMLinkage linkage = LLVMGetLinkage(global);
    // \1 asks for a name without the target's prefix, and ELF has none.
    const char *name = name_of(global) + (*name_of(global) == '\1');
    const BitcodeSymbol *symbol =
        is_local_linkage(linkage) ? nullptr : map_find_string(&symbols, name);
    GlobalSummary entry = {
        .node = graph->nodes[i],
        .name = add_string(summary, name),
        .section = add_string(summary, section_of(global)),
        .symbol = symbol ? (uint32_t)(symbol - file->bitcode->symbols) + 1 : 0,
        .kind = (uint8_t)kind_of(global),
        .linkage = (uint8_t)linkage,
        .unnamed_address = (uint8_t)LLVMGetUnnamedAddress(global),
        .is_definition = !LLVMIsDeclaration(global),
        .has_pragma_section = map_find_string(&placed, name_of(global)) != nullptr,
    };
    const bool is_emitted = entry.is_definition && linkage != LLVMAvailableExternallyLinkage;
    if (is_emitted)
      entry.order = ++definition_count;
    if (is_emitted && !is_local_linkage(linkage) && !starts_with(name, "llvm.") &&
        (!symbol || file->symbols[entry.symbol - 1].use < USE_WEAK))
      worker_fail("damaged bitcode: its symbol table lacks the definition of %s", name);
    entry.is_hot = entry.kind == KIND_FUNCTION && has_attribute(global, "inlinehint") &&
                   attachment_of(global, "prof");
    if (entry.kind == KIND_VARIABLE)
      describe_variable(global, &entry);
    else if (entry.kind == KIND_FUNCTION && entry.is_definition)
      entry.section_kind = get_function_section(global);
    entry.may_be_interposed =
        entry.is_definition && linkage == LLVMExternalLinkage && !llvm_is_dso_local(global) &&
        (entry.is_constant ||
         LLVMGetTypeKind(LLVMGlobalGetValueType(global)) == LLVMFunctionTypeKind);
    entry.has_unique_section = entry.kind <= KIND_VARIABLE && LLVMGetComdat(global);
    if (entry.kind == KIND_FUNCTION && symbol && lto->settings.options->lto.warn_type_mismatch)
      entry.signature = add_string(summary, LLVMPrintTypeToString(LLVMGlobalGetValueType(global)));
    if (linkage == LLVMAppendingLinkage && symbol)
      entry.signature = add_string(
          summary, LLVMPrintTypeToString(LLVMGetElementType(LLVMGlobalGetValueType(global))));
    entry.has_type_metadata = attachment_of(global, "type") != nullptr;
    summary->traits.has_type_metadata |= entry.has_type_metadata;
    vector_push(&summary->globals, entry);
  }
  vector_append(&summary->edges, graph->edges.items, graph->edges.count);
  free(symbols.entries);
  free(placed.entries);
}

// SHF_GNU_RETAIN applies to a whole section.
static void note_used_globals(LLVMModuleRef module, const Graph *graph, Summary *summary) {
  ValueList used = read_list(module, "llvm.used");
  FOR_EACH (global, &used) {
    const uint32_t index = graph_index(graph, *global);
    if (index != NO_GLOBAL)
      summary->globals.items[index].has_unique_section = true;
  }
  vector_free(&used);
}

static void summarize_type_tests(LLVMModuleRef module, ModuleTraits *traits) {
  static const char *const intrinsics[] = {"llvm.type.test", "llvm.public.type.test",
                                           "llvm.type.checked.load",
                                           "llvm.type.checked.load.relative"};
  for (size_t i = 0; i < COUNT_OF(intrinsics); i++) {
    LLVMValueRef intrinsic = LLVMGetNamedFunction(module, intrinsics[i]);
    traits->has_type_tests |= intrinsic && LLVMGetFirstUse(intrinsic);
    for (LLVMUseRef call = intrinsic ? LLVMGetFirstUse(intrinsic) : nullptr; call;
         call = LLVMGetNextUse(call))
      for (LLVMUseRef use = LLVMGetFirstUse(LLVMGetUser(call)); use; use = LLVMGetNextUse(use))
        traits->has_type_checks |=
            !LLVMIsAIntrinsicInst(LLVMGetUser(use)) && !LLVMIsAPHINode(LLVMGetUser(use));
  }
}

static Key survey_key(const Lto *lto, const Module *module) {
  Key key = lto->settings_key;
  key_add(&key, BYTES_OF(module->content));
  key_add(&key, BYTES_OF(module->tag));
  return key;
}

static void survey_module(const Lto *lto, LLVMContextRef context, const Module *input) {
  set_activity(input->file->name, "reading it; it may be damaged");
  set_memory_limit(input->file->bytes.size);
  LLVMModuleRef module = open_module(context, input->file, LOAD_WHOLE);
  Summary summary = {.traits.has_invalid_debug_information = verify_module(module)};
  clear_memory_limit();
  add_string(&summary, "");
  Graph graph = build_graph(module);
  summarize_globals(lto, input->file, &graph, &summary);
  note_used_globals(module, &graph, &summary);
  summarize_structors(module, &graph, &summary);
  summarize_flags(lto, module, &summary);
  summarize_debug_names(input, module, &summary);
  summarize_type_tests(module, &summary.traits);
  summary.traits.needs_standard_pipeline = needs_standard_pipeline(module);
  survey_assembly(lto, input->file, module, &graph, &summary);
  set_activity(input->file->name, "assembling its module assembly");
  store_module_assembly(lto, input, module, &summary);
  if (input->file->bitcode->layout.is_thin)
    make_pack(lto, input, module, &graph, &summary);

  ByteBuffer encoded = encode_summary(&summary);
  post_and_store(&lto->settings.cache, survey_key(lto, input), VECTOR_BYTES(encoded));
  advance_progress(input->file->bytes.size);
  vector_free(&encoded);
  free_summary(&summary);
  free_graph(&graph);
}

static void survey_batch(void *argument, size_t index) {
  const Survey *survey = argument;
  // The last context goes with the process, which is quicker.
  LLVMContextRef context = nullptr;
  FOR_EACH (module, &survey->batches.items[index]) {
    if (context)
      LLVMContextDispose(context);
    context = create_context(&survey->lto->settings);
    survey_module(survey->lto, context, *module);
  }
}

static void adopt_summary(const Lto *lto, Module *module, Bytes bytes) {
  module->summary = decode_summary(bytes);
  module->is_pic = is_compiled_as_pic(lto, module);
  module->pack_key = key_of(module->summary.pack);
  module->global_of_symbol = NEW_ARRAY(uint32_t, module->file->symbol_count);
  memset(module->global_of_symbol, 0xff, module->file->symbol_count * sizeof(uint32_t));
  FOR_EACH_GLOBAL (id, module)
    if (summary_of(id)->symbol && summary_of(id)->is_definition)
      module->global_of_symbol[summary_of(id)->symbol - 1] = id.index;
}

static void look_up_module(void *context, size_t index) {
  const Survey *survey = context;
  Module *module = survey->modules.items[index];
  module->content = key_of(module->file->bitcode->bytes);
  const ResultList entry =
      cache_load(&survey->lto->settings.cache, survey_key(survey->lto, module));
  if (entry.count)
    adopt_summary(survey->lto, module, entry.items[0].bytes);
}

// Returns the bytes in all batches.
static uint64_t form_batches(Survey *survey) {
  uint64_t total = 0;
  FOR_EACH (module, &survey->modules)
    total += (*module)->global_of_symbol ? 0 : (*module)->file->bytes.size;
  const uint64_t limit = MAX(total / parallel_thread_count() / BATCHES_PER_CORE, MIN_BATCH_BYTES);
  FOR_EACH (module, &survey->modules) {
    if ((*module)->global_of_symbol)
      continue;
    const uint64_t size = (*module)->file->bytes.size;
    if (!survey->batches.count ||
        survey->batch_sizes.items[survey->batches.count - 1] + size > limit) {
      vector_push(&survey->batches, (ModuleList){});
      vector_push(&survey->batch_sizes, 0);
    }
    vector_push(&survey->batches.items[survey->batches.count - 1], *module);
    survey->batch_sizes.items[survey->batches.count - 1] += size;
  }
  return total;
}

void survey_modules(Lto *lto, ModuleList modules) {
  Survey survey = {.lto = lto, .modules = modules};
  parallel_for(modules.count, look_up_module, &survey);
  begin_progress("reading bitcode", form_batches(&survey));
  const ResultList *results =
      run_workers_by_size(survey.batch_sizes.items, survey.batches.count, survey_batch, &survey);
  end_progress();
  lto->has_stored |= survey.batches.count > 0;
  for (size_t i = 0; i < survey.batches.count; i++) {
    print_messages(results[i]);
    // A worker stops at its first bad file. Which others that hides would depend on the batches.
    exit_on_errors();
    const BytesList summaries = results_of_kind(results[i], RESULT_DATA);
    for (size_t j = 0; j < summaries.count; j++)
      adopt_summary(lto, survey.batches.items[i].items[j], summaries.items[j]);
  }
}
