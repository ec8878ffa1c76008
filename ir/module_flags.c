// A module flag is a compiler option that applies to a whole module, such as the location of the
// stack guard. When LLVM merges two modules it keeps one value, even if only one module has the
// flag, and so compiles one file with another's option. Therefore every flag separates files whose
// values differ, an absent flag counting as a value, unless the table below says why it need not.

#include "module_flags.h"
#include "metadata.h"

typedef enum {
  MERGE_IF_EQUAL,
  MERGE_IF_EQUAL_OR_ABSENT, // the flag affects only IR that a file without it does not contain
  MERGE_IF_EQUAL_IN_DWARF,  // it affects only files that have debug information
  MERGE_IN_EXECUTABLE,      // as MERGE_ALWAYS in an executable, otherwise as MERGE_IF_EQUAL
  MERGE_ALWAYS,
  MERGE_AS_ZERO, // always, but LLVM's linker needs the values to be equal
} MergeRule;

typedef struct {
  const char *name;
  MergeRule rule;
  uint64_t default_value; // which an absent flag stands for
} KnownFlag;

constexpr uint64_t NO_DEFAULT = UINT64_MAX;

static const KnownFlag known_flags[] = {
    // These select a kind of LTO, which the linker has read from the file.
    {"ThinLTO", MERGE_AS_ZERO, NO_DEFAULT},
    {"EnableSplitLTOUnit", MERGE_AS_ZERO, NO_DEFAULT},
    {"UnifiedLTO", MERGE_AS_ZERO, NO_DEFAULT},
    // Each function has its own attribute; the flag is for functions that passes create.
    {"uwtable", MERGE_ALWAYS, NO_DEFAULT},
    {"frame-pointer", MERGE_ALWAYS, NO_DEFAULT},
    // A list of call edges, which is concatenated.
    {"CG Profile", MERGE_ALWAYS, NO_DEFAULT},
    // It changes nothing in a function without assignment records.
    {"debug-info-assignment-tracking", MERGE_ALWAYS, NO_DEFAULT},
    // They select the TLS model, and in an executable the linker relaxes every model to the one
    // that a PIE uses. The relocation model is compared separately; see is_compiled_as_pic.
    {"PIC Level", MERGE_IN_EXECUTABLE, NO_DEFAULT},
    {"PIE Level", MERGE_IN_EXECUTABLE, NO_DEFAULT},
    // They apply to profile counts and to type metadata.
    {"ProfileSummary", MERGE_IF_EQUAL_OR_ABSENT, NO_DEFAULT},
    {"CSProfileSummary", MERGE_IF_EQUAL_OR_ABSENT, NO_DEFAULT},
    {"Virtual Function Elim", MERGE_IF_EQUAL_OR_ABSENT, NO_DEFAULT},
    {"CFI Canonical Jump Tables", MERGE_IF_EQUAL_OR_ABSENT, NO_DEFAULT},
    {"Debug Info Version", MERGE_IF_EQUAL_OR_ABSENT, NO_DEFAULT},
    {"Dwarf Version", MERGE_IF_EQUAL_IN_DWARF, NO_DEFAULT},
    {"DWARF64", MERGE_IF_EQUAL_IN_DWARF, NO_DEFAULT},
    // Some compilers write the default value and others omit the flag.
    {"wchar_size", MERGE_IF_EQUAL, 4},
    {"Code Model", MERGE_IF_EQUAL, LLVMCodeModelSmall - LLVMCodeModelTiny},
    {"branch-target-enforcement", MERGE_IF_EQUAL, 0},
    {"branch-protection-pauth-lr", MERGE_IF_EQUAL, 0},
    {"guarded-control-stack", MERGE_IF_EQUAL, 0},
    {"sign-return-address", MERGE_IF_EQUAL, 0},
    {"sign-return-address-all", MERGE_IF_EQUAL, 0},
    {"sign-return-address-with-bkey", MERGE_IF_EQUAL, 0},
};

// The operands of a flag, and the values of the first (llvm::Module::ModFlagBehavior).
enum { OPERAND_BEHAVIOR, OPERAND_NAME, OPERAND_VALUE };
enum { BEHAVIOR_ERROR = 1, BEHAVIOR_OVERRIDE = 4 };
enum { MAX_VALUE_DEPTH = 8 };

static KnownFlag find_known_flag(const char *name) {
  for (size_t i = 0; i < COUNT_OF(known_flags); i++)
    if (strings_equal(name, known_flags[i].name))
      return known_flags[i];
  return (KnownFlag){name, MERGE_IF_EQUAL, NO_DEFAULT};
}

static uint64_t hash_string(const char *text) { return hash_bytes(text, strlen(text)); }

static uint64_t hash_pair(uint64_t first, uint64_t second) {
  const uint64_t pair[] = {first, second};
  return hash_bytes(pair, sizeof pair);
}

// An integer is its own hash.
static uint64_t hash_flag_value(LLVMValueRef value, unsigned depth) {
  unsigned length = 0;
  if (!value || depth > MAX_VALUE_DEPTH)
    return 0;
  if (LLVMIsAConstantInt(value))
    return LLVMConstIntGetZExtValue(value);
  if (LLVMIsAMDString(value)) {
    const char *text = LLVMGetMDString(value, &length);
    return hash_bytes(text, length);
  }
  uint64_t hash = 0;
  for (int i = 0; LLVMIsAMDNode(value) && i < LLVMGetNumOperands(value); i++)
    hash = hash_pair(hash, hash_flag_value(LLVMGetOperand(value, (unsigned)i), depth + 1));
  return hash;
}

static uint64_t get_behavior(LLVMValueRef flag) {
  return LLVMConstIntGetZExtValue(LLVMGetOperand(flag, OPERAND_BEHAVIOR));
}

static void add_flag(Summary *summary, const char *name, uint64_t value) {
  vector_push(&summary->flags, (FlagSummary){hash_string(name), value});
}

// The operating system and the environment select the runtime functions and reserved registers.
static uint64_t hash_target(LLVMModuleRef module) {
  char *triple = LLVMNormalizeTargetTriple(LLVMGetTarget(module));
  const char *vendor = strchrnul(triple, '-');
  const uint64_t hash = hash_string(*vendor ? strchrnul(vendor + 1, '-') : vendor);
  LLVMDisposeMessage(triple);
  return hash;
}

void summarize_flags(const Lto *lto, LLVMModuleRef module, Summary *summary) {
  const Options *options = lto->settings.options;
  const bool is_executable = options->output_kind <= OUTPUT_PIE;
  // Sums of hashes, so that the order of the flags does not matter and an absent flag does.
  uint64_t code_hash = hash_target(module), dwarf_hash = 0;
  ValueList flags = named_metadata(module, "llvm.module.flags");
  FOR_EACH (flag, &flags) {
    const KnownFlag known = find_known_flag(flag_name(*flag));
    const uint64_t value = hash_flag_value(LLVMGetOperand(*flag, OPERAND_VALUE), 0);
    const uint64_t hash = hash_pair(hash_string(known.name), value);
    if (known.rule == MERGE_ALWAYS || known.rule == MERGE_AS_ZERO ||
        (known.rule == MERGE_IN_EXECUTABLE && is_executable))
      continue;
    // LLVM's linker rejects different values of the last two kinds.
    if (known.rule == MERGE_IF_EQUAL_OR_ABSENT || get_behavior(*flag) == BEHAVIOR_ERROR ||
        get_behavior(*flag) == BEHAVIOR_OVERRIDE)
      add_flag(summary, known.name, value);
    if (known.rule == MERGE_IF_EQUAL_IN_DWARF)
      dwarf_hash += hash;
    else if (known.rule != MERGE_IF_EQUAL_OR_ABSENT &&
             (known.default_value == NO_DEFAULT || value != known.default_value))
      code_hash += hash;
  }
  vector_free(&flags);
  // The IR that --emit-ir=merged writes is never compiled.
  if (options->lto.emit != EMIT_MERGED_IR) {
    add_flag(summary, "all code generation flags", code_hash);
    if (dwarf_hash || LLVMGetNamedMetadataNumOperands(module, "llvm.dbg.cu"))
      add_flag(summary, "all DWARF flags", dwarf_hash);
  }
  summary->traits.code_model = (uint8_t)code_model_of(module);
  summary->traits.is_position_independent = module_flag(module, "PIC Level", 0) != 0;
  summary->traits.is_from_compiler = LLVMGetNamedMetadataNumOperands(module, "llvm.ident") != 0;
}

void prepare_flags_for_merging(LLVMModuleRef module, bool is_pic) {
  enum { BIG_PIC = 2 };
  static const char pic_level[] = "PIC Level";
  LLVMTypeRef type = LLVMInt32TypeInContext(LLVMGetModuleContext(module));
  ValueList flags = named_metadata(module, "llvm.module.flags");
  FOR_EACH (flag, &flags)
    if (find_known_flag(flag_name(*flag)).rule == MERGE_AS_ZERO)
      LLVMReplaceMDNodeOperandWith(*flag, OPERAND_VALUE, LLVMValueAsMetadata(LLVMConstNull(type)));
  vector_free(&flags);
  // The merged level is the lowest, and LLVM corrects the flag's behavior when it links the module.
  if (is_pic && !LLVMGetModuleFlag(module, pic_level, strlen(pic_level)))
    LLVMAddModuleFlag(module, LLVMModuleFlagBehaviorError, pic_level, strlen(pic_level),
                      LLVMValueAsMetadata(LLVMConstInt(type, BIG_PIC, false)));
}

// The model decides between .rodata and .data.rel.ro, and whether tables hold absolute addresses.
// A script or a later link can observe both, so there it is the file's own. Otherwise it is the
// output's, which lets -fPIC and -fno-pic files be merged, and handwritten IR go in a library.
bool is_compiled_as_pic(const Lto *lto, const Module *module) {
  const Options *options = lto->settings.options;
  const ModuleTraits *traits = &module->summary.traits;
  if (is_relocatable(options) || (lto->surroundings.has_user_script && traits->is_from_compiler))
    return traits->is_position_independent;
  return is_position_independent(options);
}
