// A barrier is the noinline attribute on a call or on a function. The attribute of a call survives
// when the call is itself inlined, and when an indirect call becomes a direct one.

#include "inline_barriers.h"
#include "linkage.h"
#include "sections.h"

typedef struct {
  const Lto *lto;
  const Unit *unit;
  Map decisions; // a function with a nonzero code_class -> its Decision
  bool has_noinline_function;
} Barriers;

// The flatten attribute puts alwaysinline on calls, where it overrides the callee's noinline.
static void remove_forced_inlining(LLVMValueRef call) {
  LLVMRemoveCallSiteEnumAttribute(call, LLVMAttributeFunctionIndex,
                                  get_attribute_kind("alwaysinline"));
}

static void forbid_inlining_of_call(LLVMValueRef call) {
  remove_forced_inlining(call);
  LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex,
                           create_attribute(LLVMGetValueContext(call), "noinline"));
}

static void forbid_inlining_of_function(Barriers *barriers, LLVMValueRef function) {
  remove_attribute(function, "alwaysinline");
  add_attribute(function, "noinline");
  barriers->has_noinline_function = true;
}

static void unforce_possible_calls_of_noinline_functions(LLVMModuleRef module) {
  FOR_EACH_FUNCTION (function, module)
    FOR_EACH_INSTRUCTION (instruction, function) {
      LLVMValueRef callee = is_call(instruction) ? LLVMGetCalledValue(instruction) : nullptr;
      if (callee && (!LLVMIsAFunction(callee) || has_attribute(callee, "noinline")))
        remove_forced_inlining(instruction);
    }
}

static uint32_t get_code_class(const Barriers *barriers, LLVMValueRef function) {
  const Decision *decision = find_by_address(&barriers->decisions, function);
  return decision ? decision->code_class : 0;
}

// The caller, if the use is a direct call of `function`.
static LLVMValueRef get_direct_caller(LLVMUseRef use, LLVMValueRef function) {
  LLVMValueRef user = LLVMGetUser(use);
  return LLVMIsAInstruction(user) && is_call(user) && LLVMGetCalledValue(user) == function &&
                 LLVMGetOperandUse(user, (unsigned)LLVMGetNumOperands(user) - 1) == use
             ? LLVMGetBasicBlockParent(LLVMGetInstructionParent(user))
             : nullptr;
}

// Only callees of the function's own nonzero class stay inlinable. An indirect call has class 0.
static void restrict_callees(const Barriers *barriers, LLVMValueRef function, uint32_t code_class) {
  FOR_EACH_INSTRUCTION (instruction, function) {
    LLVMValueRef callee = is_call(instruction) ? LLVMGetCalledValue(instruction) : nullptr;
    if (callee && !LLVMIsAInlineAsm(callee) && !LLVMIsAIntrinsicInst(instruction) &&
        (!code_class || get_code_class(barriers, callee) != code_class))
      forbid_inlining_of_call(instruction);
  }
}

static void restrict_callers(Barriers *barriers, LLVMValueRef function, uint32_t code_class) {
  for (LLVMUseRef use = LLVMGetFirstUse(function); use; use = LLVMGetNextUse(use)) {
    LLVMValueRef caller = get_direct_caller(use, function);
    // An indirect call in any function may turn out to reach it.
    if (!caller)
      forbid_inlining_of_function(barriers, function);
    else if (get_code_class(barriers, caller) != code_class)
      forbid_inlining_of_call(LLVMGetUser(use));
  }
}

// Between thin files a unit inlines no more than it would import. The code then depends little on
// the boundaries between units, and -import-instr-limit bounds the growth as it does elsewhere.
// Each caller of an ODR function had a copy, so the limit does not apply to those.
static bool exceeds_import_limit(const Lto *lto, GlobalId id) {
  const GlobalSummary *global = summary_of(id);
  return id.module->file->bitcode->layout.is_thin && global->symbol &&
         !is_odr_linkage(global->linkage) && import_size(global) > lto->settings.import_limit;
}

static void restrict_to_own_file(const Barriers *barriers, LLVMValueRef function,
                                 const Module *owner) {
  for (LLVMUseRef use = LLVMGetFirstUse(function); use; use = LLVMGetNextUse(use)) {
    LLVMValueRef caller = get_direct_caller(use, function);
    if (caller && origin_of(barriers->lto, barriers->unit, caller).module != owner)
      forbid_inlining_of_call(LLVMGetUser(use));
  }
}

static void add_barriers_of_function(Barriers *barriers, GlobalId id, LLVMValueRef function) {
  const GlobalSummary *global = summary_of(id);
  const uint32_t code_class = decision_of(id)->code_class;
  if (global->has_pinned_assembly)
    forbid_inlining_of_function(barriers, function);
  // Another file's inline assembly would see this file's macros and local names.
  if (global->is_pinned && id.module->summary.traits.has_assembly_scope)
    restrict_callees(barriers, function, 0);
  if (code_class) {
    restrict_callees(barriers, function, code_class);
    restrict_callers(barriers, function, code_class);
  }
  if (exceeds_import_limit(barriers->lto, id) && !has_attribute(function, "alwaysinline"))
    restrict_to_own_file(barriers, function, id.module);
}

void add_inline_barriers(const Lto *lto, const Unit *unit, LLVMModuleRef module) {
  typedef struct {
    GlobalId id;
    LLVMValueRef function;
  } Candidate;
  VECTOR(Candidate) candidates = {};
  Barriers barriers = {.lto = lto, .unit = unit};
  FOR_EACH (input, &unit->modules)
    FOR_EACH_GLOBAL (id, *input) {
      Decision *decision = decision_of(id);
      if (summary_of(id)->kind != KIND_FUNCTION || !decision->is_live || !is_emitted(decision) ||
          !(decision->code_class || summary_of(id)->is_pinned || exceeds_import_limit(lto, id)))
        continue;
      LLVMValueRef function = find_global(module, merged_name(lto, id));
      if (!function || kind_of(function) != KIND_FUNCTION)
        continue;
      vector_push(&candidates, (Candidate){id, function});
      *slot_by_address(&barriers.decisions, function) = decision;
    }
  FOR_EACH (candidate, &candidates)
    add_barriers_of_function(&barriers, candidate->id, candidate->function);
  if (barriers.has_noinline_function)
    unforce_possible_calls_of_noinline_functions(module);
  vector_free(&candidates);
  free(barriers.decisions.entries);
}
