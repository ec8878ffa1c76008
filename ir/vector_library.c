// LLVM's inject-tli-mappings pass lists the vector variants of each call in an attribute, and
// declares them. LLVMRunPasses cannot be given a vector library, so that pass finds none. This file
// does the same from LLVM's own table.
//
// A variant's prefix follows the Vector Function ABI: _ZGV, the instruction set, M if it takes a
// mask or else N, the number of lanes, and for each parameter v (vector) or l (linear, so scalar).

#include "vector_library.h"
#include "globals.h"
#include "tenon/support/map.h"

typedef struct {
  const char *scalar_name, *vector_name, *prefix;
  const char *lane_count;         // "FIXED(2)" or "SCALABLE(2)"
  const char *calling_convention; // "NOCC" for the default
} VectorVariant;

// clang-format off
// NOLINTBEGIN(readability-duplicate-include)
static const VectorVariant libmvec_variants[] = {
#define TLI_DEFINE_LIBMVEC_AARCH64_VECFUNCS
#define TLI_DEFINE_VECFUNC(scalar, vector, lanes, mask, prefix, cc) {scalar, vector, prefix, #lanes, #cc},
#include <llvm/Analysis/VecFuncs.def>
#undef TLI_DEFINE_LIBMVEC_AARCH64_VECFUNCS
{}};

static const VectorVariant armpl_variants[] = {
#define TLI_DEFINE_ARMPL_VECFUNCS
#define TLI_DEFINE_VECFUNC(scalar, vector, lanes, mask, prefix, cc) {scalar, vector, prefix, #lanes, #cc},
#include <llvm/Analysis/VecFuncs.def>
#undef TLI_DEFINE_ARMPL_VECFUNCS
{}};

static const VectorVariant sleef_variants[] = {
#define TLI_DEFINE_SLEEFGNUABI_VF2_VECFUNCS
#define TLI_DEFINE_VECFUNC(scalar, vector, lanes, prefix) {scalar, vector, prefix, #lanes, "VectorCall"},
#include <llvm/Analysis/VecFuncs.def>
#undef TLI_DEFINE_SLEEFGNUABI_VF2_VECFUNCS
#define TLI_DEFINE_SLEEFGNUABI_VF4_VECFUNCS
#define TLI_DEFINE_VECFUNC(scalar, vector, lanes, prefix) {scalar, vector, prefix, #lanes, "VectorCall"},
#include <llvm/Analysis/VecFuncs.def>
#undef TLI_DEFINE_SLEEFGNUABI_VF4_VECFUNCS
#define TLI_DEFINE_SLEEFGNUABI_SCALABLE_VECFUNCS
#define TLI_DEFINE_VECFUNC(scalar, vector, lanes, mask, prefix) {scalar, vector, prefix, #lanes, "NOCC"},
#include <llvm/Analysis/VecFuncs.def>
#undef TLI_DEFINE_SLEEFGNUABI_SCALABLE_VECFUNCS
{}};
// NOLINTEND(readability-duplicate-include)
// clang-format on

// CallingConv::AArch64_VectorCall, which the C API does not name.
enum { VECTOR_CALLING_CONVENTION = 97, MAX_PARAMETER_COUNT = 4 };

static const VectorVariant *find_variants(const char *library) {
  static const VectorVariant no_variants[1];
  return strings_equal(library, "LIBMVEC")       ? libmvec_variants
         : strings_equal(library, "ArmPL")       ? armpl_variants
         : strings_equal(library, "sleefgnuabi") ? sleef_variants
         : strings_equal(library, "none")        ? no_variants
                                                 : nullptr;
}

bool is_supported_vector_library(const char *library) { return find_variants(library); }

static LLVMTypeRef get_vector_type(const VectorVariant *variant, LLVMTypeRef element) {
  const unsigned lane_count = (unsigned)strtoul(strchr(variant->lane_count, '(') + 1, nullptr, 10);
  return starts_with(variant->lane_count, "FIXED") ? LLVMVectorType(element, lane_count)
                                                   : LLVMScalableVectorType(element, lane_count);
}

static bool is_number_type(LLVMTypeRef type) {
  const LLVMTypeKind kind = LLVMGetTypeKind(type);
  return kind == LLVMFloatTypeKind || kind == LLVMDoubleTypeKind || kind == LLVMIntegerTypeKind;
}

// Null if `scalar_type` is not that of the library function.
static LLVMTypeRef get_variant_type(const VectorVariant *variant, LLVMTypeRef scalar_type) {
  const char *mask =
      variant->prefix + strlen(starts_with(variant->prefix, "_ZGV_") ? "_ZGV_LLVM_" : "_ZGVs");
  LLVMTypeRef parameters[MAX_PARAMETER_COUNT + 1], result = LLVMGetReturnType(scalar_type);
  const unsigned scalar_count = LLVMCountParamTypes(scalar_type);
  if (scalar_count > MAX_PARAMETER_COUNT)
    return nullptr;
  LLVMGetParamTypes(scalar_type, parameters);
  unsigned count = 0;
  for (const char *kind = mask; (kind = strpbrk(kind + 1, "vl")); count++) {
    if (count == scalar_count || is_number_type(parameters[count]) != (*kind == 'v'))
      return nullptr;
    if (*kind == 'v')
      parameters[count] = get_vector_type(variant, parameters[count]);
  }
  if (count != scalar_count ||
      !(is_number_type(result) || LLVMGetTypeKind(result) == LLVMVoidTypeKind))
    return nullptr;
  if (*mask == 'M')
    parameters[count++] =
        get_vector_type(variant, LLVMInt1TypeInContext(LLVMGetTypeContext(result)));
  return LLVMFunctionType(is_number_type(result) ? get_vector_type(variant, result) : result,
                          parameters, count, false);
}

static LLVMValueRef declare_variant(const VectorVariant *variant, LLVMValueRef scalar,
                                    LLVMTypeRef type) {
  LLVMValueRef function = LLVMAddFunction(LLVMGetGlobalParent(scalar), variant->vector_name, type);
  const unsigned count = LLVMGetAttributeCountAtIndex(scalar, LLVMAttributeFunctionIndex);
  LLVMAttributeRef *attributes = NEW_ARRAY(LLVMAttributeRef, count);
  LLVMGetAttributesAtIndex(scalar, LLVMAttributeFunctionIndex, attributes);
  for (unsigned i = 0; i < count; i++)
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, attributes[i]);
  if (!strings_equal(variant->calling_convention, "NOCC"))
    LLVMSetFunctionCallConv(function, VECTOR_CALLING_CONVENTION);
  return function;
}

static void annotate_calls(LLVMValueRef scalar, const char *variant_list) {
  static const char name[] = "vector-function-abi-variant", no_builtin[] = "nobuiltin";
  LLVMAttributeRef attribute =
      LLVMCreateStringAttribute(LLVMGetValueContext(scalar), name, strlen(name), variant_list,
                                (unsigned)strlen(variant_list));
  const unsigned no_builtin_kind = LLVMGetEnumAttributeKindForName(no_builtin, strlen(no_builtin));
  for (LLVMUseRef use = LLVMGetFirstUse(scalar); use; use = LLVMGetNextUse(use)) {
    LLVMValueRef call = LLVMGetUser(use);
    if (LLVMIsACallInst(call) && LLVMGetCalledValue(call) == scalar &&
        LLVMGetCalledFunctionType(call) == LLVMGlobalGetValueType(scalar) &&
        !LLVMGetCallSiteEnumAttribute(call, LLVMAttributeFunctionIndex, no_builtin_kind))
      LLVMAddCallSiteAttribute(call, LLVMAttributeFunctionIndex, attribute);
  }
}

void add_vector_variants(LLVMModuleRef module, const char *library) {
  const VectorVariant *variants = find_variants(library);
  ValueList declarations = {};
  Map variant_lists = {};
  for (const VectorVariant *variant = variants; variant->scalar_name; variant++) {
    LLVMValueRef scalar = LLVMGetNamedFunction(module, variant->scalar_name);
    LLVMTypeRef type = scalar ? get_variant_type(variant, LLVMGlobalGetValueType(scalar)) : nullptr;
    if (!type)
      continue;
    LLVMValueRef vector = LLVMGetNamedFunction(module, variant->vector_name);
    if (!vector)
      vector_push(&declarations, declare_variant(variant, scalar, type));
    else if (LLVMGlobalGetValueType(vector) != type)
      continue;
    const char **list = (const char **)map_string_slot(&variant_lists, variant->scalar_name);
    *list = format_string("%s%s%s_%s(%s)", *list ? *list : "", *list ? "," : "", variant->prefix,
                          variant->scalar_name, variant->vector_name);
    annotate_calls(scalar, *list);
  }
  // Otherwise the declarations would be deleted before the vectorizer runs.
  extend_list(module, "llvm.compiler.used", declarations);
  vector_free(&declarations);
  free(variant_lists.entries);
}
