// Answers the reports' questions about a module. Most answers are in its summary. For source lines
// a worker loads the module, and posts for each global a Facts followed by two strings: its name
// and its source file.

#include "llvm.h"
#include "memory_limit.h"
#include "plan.h"
#include "tenon/ir_inspect.h"
#include "workers.h"

typedef struct {
  unsigned line;
  bool is_static, is_zero;
} Facts;

typedef struct {
  Map globals; // from a name to its IrGlobal
  StringList statics;
} Inspection;

// The instruction with the lowest line that uses the value, be it through constant expressions.
static LLVMValueRef first_use(LLVMValueRef value, LLVMValueRef first) {
  for (LLVMUseRef use = LLVMGetFirstUse(value); use; use = LLVMGetNextUse(use)) {
    LLVMValueRef user = LLVMGetUser(use);
    const unsigned line = LLVMIsAInstruction(user) ? LLVMGetDebugLocLine(user) : 0;
    if (line && (!first || line < LLVMGetDebugLocLine(first)))
      first = user;
    else if (LLVMIsAConstantExpr(user) && !LLVMIsAConstantExpr(value))
      first = first_use(user, first);
  }
  return first;
}

static void post_global(LLVMValueRef global) {
  const bool is_variable = LLVMIsAGlobalVariable(global);
  const bool is_definition = !LLVMIsDeclaration(global);
  Facts facts = {.is_static = LLVMGetLinkage(global) == LLVMInternalLinkage,
                 .is_zero = is_variable && is_definition && !LLVMIsGlobalConstant(global) &&
                            LLVMIsNull(LLVMGetInitializer(global))};
  LLVMValueRef located = !is_definition                           ? first_use(global, nullptr)
                         : is_variable || LLVMIsAFunction(global) ? global
                                                                  : nullptr;
  unsigned length = 0;
  const char *source = located ? LLVMGetDebugLocFilename(located, &length) : nullptr;
  facts.line = located ? LLVMGetDebugLocLine(located) : 0;
  const char *name = name_of(global) + (*name_of(global) == '\1');
  ByteBuffer record = {};
  vector_append(&record, &facts, sizeof facts);
  vector_append(&record, name, strlen(name) + 1);
  vector_append(&record, source, length);
  vector_push(&record, 0);
  post_result(RESULT_DATA, VECTOR_BYTES(record));
  vector_free(&record);
}

static void inspect(void *context, size_t) {
  const InputFile *file = context;
  static const Options no_options;
  const Settings settings = {.options = &no_options};
  set_activity(file->name, "reading it");
  set_memory_limit(file->bytes.size);
  const ValueList globals = list_globals(open_module(create_context(&settings), file, LOAD_WHOLE));
  FOR_EACH (global, &globals)
    post_global(*global);
}

// A worker's errors are left unsaid: LTO reports a damaged file.
static const Inspection *inspection_of(const InputFile *file) {
  static Map inspected;
  void **slot = map_slot(&inspected, (const void *)&file->bitcode, sizeof(BitcodeFile *));
  if (*slot)
    return *slot;
  Inspection *inspection = *slot = NEW(Inspection);
  const BytesList records = results_of_kind(*run_workers(1, inspect, (void *)file), RESULT_DATA);
  FOR_EACH (record, &records) {
    Facts facts;
    memcpy(&facts, record->data, sizeof facts);
    const char *name = (const char *)record->data + sizeof facts;
    const char *source = name + strlen(name) + 1;
    IrGlobal *global = NEW(IrGlobal);
    *global = (IrGlobal){source[0] ? source : nullptr, facts.line, facts.is_zero};
    *map_string_slot(&inspection->globals, name) = global;
    if (facts.is_static)
      vector_push(&inspection->statics, name);
  }
  return inspection;
}

IrGlobal ir_inspect(const InputFile *file, const char *name) {
  const IrGlobal *global = map_find_string(&inspection_of(file)->globals, name);
  return global ? *global : (IrGlobal){};
}

// null until LTO has planned its work, which it may never do if the link fails.
static Module *planned_module(const InputFile *file) {
  Module *module = file->kind == FILE_BITCODE ? file->bitcode->module : nullptr;
  return module && module->decisions ? module : nullptr;
}

StringList ir_statics(const InputFile *file) {
  Module *module = planned_module(file);
  if (!module)
    return inspection_of(file)->statics;
  StringList names = {};
  FOR_EACH_GLOBAL (id, module)
    if (summary_of(id)->linkage == LLVMInternalLinkage)
      vector_push(&names, global_name(id));
  return names;
}

const char *ir_source_name(const InputFile *file) { return file->bitcode->source_name; }

static GlobalId global_named(IrName global) {
  static Map indexed; // from a file to a map from a name to its GlobalSummary
  Module *module = planned_module(global.file);
  if (!module)
    return (GlobalId){};
  void **slot = map_slot(&indexed, (const void *)&module->file, sizeof(InputFile *));
  if (!*slot) {
    *slot = NEW(Map);
    FOR_EACH_GLOBAL (id, module)
      *map_string_slot(*slot, global_name(id)) = (void *)summary_of(id);
  }
  const GlobalSummary *found = map_find_string(*slot, global.name);
  return found ? (GlobalId){module, (uint32_t)(found - module->summary.globals.items)}
               : (GlobalId){};
}

bool ir_is_static(IrName global) {
  const GlobalId id = global_named(global);
  return id.module && decision_of(id)->fate == FATE_STATIC;
}

StringList ir_references(IrName function) {
  const GlobalId id = global_named(function);
  StringList names = {};
  if (id.module && summary_of(id)->kind == KIND_FUNCTION)
    FOR_EACH_REFERENCE (edge, id)
      vector_push(&names, global_name((GlobalId){id.module, edge->target}));
  return names;
}

static GlobalId global_of(const InputFile *file, uint32_t index) {
  return global_named((IrName){file, file->bitcode->symbols[index].name});
}

// The symbol table has the extent of a COMMON symbol alone.
Extent ir_extent(const InputFile *file, uint32_t index) {
  const BitcodeSymbol *symbol = &file->bitcode->symbols[index];
  const GlobalId id =
      file->symbols[index].use == USE_COMMON ? (GlobalId){} : global_of(file, index);
  const char *separator = strstr(symbol->name, "@@");
  const char *default_version = separator ? separator + strlen("@@") : nullptr;
  if (!id.module)
    return (Extent){.size = symbol->common_size,
                    .alignment = symbol->common_alignment,
                    .default_version = default_version};
  const GlobalSummary *global = summary_of(id);
  return (Extent){.size = global->bytes,
                  .alignment = global->bytes ? UINT64_C(1) << global->alignment_log2 : 0,
                  .default_version = default_version};
}

const char *ir_signature(const InputFile *file, uint32_t index) {
  const GlobalId id = global_of(file, index);
  return id.module ? text_of(&id.module->summary, summary_of(id)->signature) : "";
}

bool ir_was_reached(IrName definition) {
  const GlobalId id = global_named(definition);
  return id.module && decision_of(id)->is_live;
}

// Declarations and losing definitions only pass a reference on.
IrName ir_reached_from(IrName definition) {
  GlobalId id = global_named(definition);
  while (id.module && id.module->reached_from) {
    id = id.module->reached_from[id.index];
    if (id.module && decision_of(id)->fate != FATE_REFERENCE && decision_of(id)->fate != FATE_LOST)
      return (IrName){id.module->file, global_name(id)};
  }
  return (IrName){};
}

const char *ir_root_reason(IrName definition) {
  const GlobalId id = global_named(definition);
  const uint32_t number = id.module ? summary_of(id)->symbol : 0;
  if (number && definition.file->bitcode->symbols[number - 1].preserved_because)
    return definition.file->bitcode->symbols[number - 1].preserved_because;
  if (starts_with(definition.name, "llvm.global_"))
    return "it lists what runs at start-up or exit";
  return starts_with(definition.name, "llvm.") ? "it lists what is marked as used"
                                               : "its section is kept, or assembly names it";
}
