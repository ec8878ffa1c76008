// Full bitcode takes the passes of LLVM's lto<On>, which
// `opt -passes='lto<O2>' -print-pipeline-passes` prints, and thin bitcode takes thinlto<On>.
//
// No pass is skipped on a function that the link leaves unchanged. What the link learns about its
// callees and globals can make any pass useful, and bitcode does not record the compiler's level.

#include "optimize.h"
#include "inline_barriers.h"
#include "llvm.h"
#include "machine.h"
#include "metadata.h"
#include "tenon/support/timing.h"
#include "unescaped_variables.h"

#define INSTCOMBINE "instcombine<no-verify-fixpoint>"

// Left out are the passes for the features that needs_standard_pipeline looks for.
static const char propagation[] =
    "memprof-remove-attributes,globaldce,inferattrs,function<eager-inv>(callsite-splitting),"
    "pgo-icall-prom,cgscc(function-attrs,argpromotion,function(sroa<modify-cfg>)),ipsccp,"
    "called-value-propagation,rpo-function-attrs,norecurse-lto-inference,globalopt,"
    "function(mem2reg),constmerge,deadargelim,"
    "function<eager-inv>(" INSTCOMBINE ",aggressive-instcombine)";

static const char inlining[] =
    "cgscc(inline<only-mandatory>,inline),globalopt,globaldce,cgscc(argpromotion)";

// %u is the level.
#define PARTITION_PIPELINE                                                                         \
  "function<eager-inv>(" INSTCOMBINE ",constraint-elimination,jump-threading,sroa<modify-cfg>,"    \
  "tailcallelim),cgscc(function-attrs),require<globals-aa>,function(invalidate<aa>),"              \
  "function<eager-inv>(loop-mssa(licm<allowspeculation>),gvn,memcpyopt,dse,move-auto-init,"        \
  "mldst-motion,loop(indvars,loop-deletion,loop-unroll-full),loop-distribute,loop-vectorize,"      \
  "drop-unnecessary-assumes,infer-alignment,loop-unroll<O%u>,transform-warning,"                   \
  "sroa<preserve-cfg>," INSTCOMBINE ",simplifycfg<forward-switch-cond;switch-range-to-icmp;"       \
  "switch-to-arithmetic;switch-to-lookup;no-keep-loops;hoist-common-insts;sink-common-insts>,"     \
  "sccp," INSTCOMBINE ",bdce,slp-vectorizer,vector-combine,infer-alignment," INSTCOMBINE ","       \
  "loop-mssa(licm<allowspeculation>),alignment-from-assumptions,jump-threading,"                   \
  "loop-sink,div-rem-pairs,simplifycfg<switch-range-to-icmp;switch-to-arithmetic;"                 \
  "hoist-common-insts;speculate-unpredictables>)"

#define CLEANUP "elim-avail-extern,globaldce"

static void replace_calls_with_true(LLVMValueRef intrinsic) {
  for (LLVMUseRef use; intrinsic && (use = LLVMGetFirstUse(intrinsic));) {
    LLVMValueRef call = LLVMGetUser(use);
    LLVMReplaceAllUsesWith(call, LLVMConstAllOnes(LLVMTypeOf(call)));
    LLVMInstructionEraseFromParent(call);
  }
}

// Makes the classes that the output does not export count as hidden.
static void hide_classes(const Lto *lto, LLVMModuleRef module, LLVMValueRef public_test) {
  enum { VISIBLE_IN_THIS_LINK = 1 };
  static const char kind[] = "vcall_visibility", test[] = "llvm.type.test";
  LLVMContextRef context = LLVMGetModuleContext(module);
  LLVMMetadataRef visibility = LLVMValueAsMetadata(
      LLVMConstInt(LLVMInt64TypeInContext(context), VISIBLE_IN_THIS_LINK, false));
  for (LLVMValueRef table = LLVMGetFirstGlobal(module); table; table = LLVMGetNextGlobal(table)) {
    const Symbol *symbol = symbol_table_find(lto->resolver->table, name_of(table));
    if (attachment_of(table, "type") && !attachment_of(table, kind) &&
        !(symbol && symbol->is_exported))
      LLVMGlobalSetMetadata(table, LLVMGetMDKindIDInContext(context, kind, strlen(kind)),
                            LLVMMDNodeInContext2(context, &visibility, 1));
  }
  LLVMReplaceAllUsesWith(
      public_test,
      LLVMGetIntrinsicDeclaration(module, LLVMLookupIntrinsicID(test, strlen(test)), nullptr, 0));
}

// Code outside the link may derive from a class that is not hidden, so its tests say nothing.
static void settle_type_tests(const Lto *lto, const Unit *unit, LLVMModuleRef module) {
  LLVMValueRef public_test = LLVMGetNamedFunction(module, "llvm.public.type.test");
  if (public_test && lto->settings.sees_every_class)
    hide_classes(lto, module, public_test);
  replace_calls_with_true(public_test);
  if (unit->ignores_type_tests)
    replace_calls_with_true(LLVMGetNamedFunction(module, "llvm.type.test"));
}

// These features are rare, and lowered by passes all along the pipeline that need the whole unit.
bool needs_standard_pipeline(LLVMModuleRef module) {
  static const char *const prefixes[] = {"llvm.type.", "llvm.coro.", "llvm.alloc.token", "__kmpc_",
                                         "omp_"};
  FOR_EACH_FUNCTION (function, module)
    for (size_t i = 0; LLVMIsDeclaration(function) && i < COUNT_OF(prefixes); i++)
      if (starts_with(name_of(function), prefixes[i]) && LLVMGetFirstUse(function))
        return true;
  return module_flag(module, "Cross-DSO CFI", 0) != 0;
}

bool uses_standard_pipeline(const Lto *lto, const Unit *unit) {
  return unit->has_thin_bitcode || unit->needs_standard_pipeline ||
         (unit->has_type_tests && lto->settings.sees_every_class) || lto->settings.level < 2 ||
         lto->settings.needs_standard_pipeline;
}

static void run_standard_pipeline(const Lto *lto, const Unit *unit, LLVMModuleRef module,
                                  LLVMTargetMachineRef machine) {
  const unsigned level = lto->settings.level;
  // Only lto<On> lowers type tests without a ThinLTO index; thinlto<On> would drop them.
  if (!unit->has_thin_bitcode || !level || unit->has_type_tests ||
      module_flag(module, "Cross-DSO CFI", 0))
    run_passes(module, format_string("lto<O%u>", level), machine);
  if (unit->has_thin_bitcode && level)
    run_passes(module, format_string("thinlto<O%u>", level), machine);
  run_passes(module, CLEANUP, machine);
}

void optimize_unit(const Lto *lto, const Unit *unit, LLVMModuleRef module) {
  LLVMTargetMachineRef machine = create_unit_machine(lto, unit, "");
  settle_type_tests(lto, unit, module);
  add_inline_barriers(lto, unit, module);
  if (lto->settings.sample_profile)
    run_passes(module, "sample-profile", machine);
  if (uses_standard_pipeline(lto, unit)) {
    run_standard_pipeline(lto, unit, module, machine);
    return;
  }
  TIMED("Propagate", run_passes(module, propagation, machine));
  TIMED("Inline", run_passes(module, inlining, machine));
}

void infer_function_attributes(const Lto *lto, const Unit *unit, LLVMModuleRef module) {
  if (!uses_standard_pipeline(lto, unit))
    run_passes(module, "elim-avail-extern,cgscc(function-attrs)",
               create_unit_machine(lto, unit, ""));
}

// The optimiser may delete what !associated names, and the code generator then crashes.
static void drop_empty_associations(LLVMModuleRef module) {
  static const char kind[] = "associated";
  ValueList globals = list_globals(module);
  FOR_EACH (global, &globals)
    if (attachment_of(*global, kind) && !associate_of(*global))
      LLVMGlobalEraseMetadata(
          *global, LLVMGetMDKindIDInContext(LLVMGetModuleContext(module), kind, strlen(kind)));
  vector_free(&globals);
}

void optimize_piece(const Lto *lto, const Unit *unit, LLVMModuleRef module,
                    LLVMTargetMachineRef machine) {
  if (uses_standard_pipeline(lto, unit)) {
    run_passes(module, CLEANUP, machine);
  } else {
    run_passes_with_unescaped_variables(
        module, format_string(PARTITION_PIPELINE, lto->settings.level), machine);
    run_passes(module, CLEANUP ",rel-lookup-table-converter,cg-profile", machine);
  }
  drop_empty_associations(module);
}
