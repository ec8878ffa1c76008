// When a function is inlined into another file, a debugger stopped in it searches the function's
// own scope and then the compile unit of the *caller*. So:
//
// - The function's static locals must be described in every object that has a copy of its code.
// - The using directives of its file are copied into the function.
// - If a static of its file has the same name as a variable of another file, the debugger would
//   find the wrong one. The function gets a static local with the same location.
//
// If the object also has an out-of-line copy of the function, LLVM attaches static locals to that
// copy alone, so the last measure is useless there.

#include "debug_scopes.h"
#include "debug_names.h"
#include "metadata.h"
#include "tenon/support/files.h"

#define FOREIGN_NODE_LIST "tenon.foreign_nodes"

typedef struct {
  LLVMValueRef global, expression;
} Location;

typedef VECTOR(Location) LocationList;

typedef struct {
  LLVMModuleRef module;
  LLVMDIBuilderRef builder;
  Map out_of_line_subprograms;
  Map subprograms;       // those that have code in the module
  Map moved_subprograms; // a compile unit -> the ValueList of its functions inlined in other units
  Map locations;         // a DIGlobalVariable -> its LocationList
  Map static_locals;     // a subprogram -> the ValueList of its DIGlobalVariables
} ScopeBuilder;

void add_foreign_nodes(LLVMModuleRef module, ForeignNodeList nodes) {
  if (nodes.count)
    put_hidden_list(module, FOREIGN_NODE_LIST,
                    (ValueList){.items = (LLVMValueRef *)nodes.items, .count = 2 * nodes.count});
}

ForeignNodeList take_foreign_nodes(LLVMModuleRef module) {
  const ValueList nodes = take_hidden_list(module, FOREIGN_NODE_LIST);
  return (ForeignNodeList){(ForeignNode *)nodes.items, nodes.count / 2, nodes.capacity / 2};
}

// One file may have several DIFile nodes, which spell its directory differently.
static const char *get_base_name(LLVMValueRef file) {
  unsigned length = 0;
  const char *path = file ? LLVMDIFileGetFilename(LLVMValueAsMetadata(file), &length) : "";
  return file_name_of(copy_string(length ? path : "", length));
}

bool is_using_directive(LLVMValueRef node) {
  enum { TAG_IMPORTED_MODULE = 0x3a };
  if (kind_of_node(node) != LLVMDIImportedEntityMetadataKind ||
      LLVMGetDINodeTag(LLVMValueAsMetadata(node)) != TAG_IMPORTED_MODULE)
    return false;
  LLVMValueRef entity = LLVMGetOperand(node, IMPORT_ENTITY);
  return entity && kind_of_node(entity) == LLVMDINamespaceMetadataKind;
}

void list_using_directives(LLVMValueRef compile_unit, ForeignNodeList *nodes) {
  ValueList imports = debug_list(compile_unit, LIST_IMPORTS);
  FOR_EACH (import, &imports)
    if (is_using_directive(*import) && is_file_scope(LLVMGetOperand(*import, IMPORT_SCOPE)) &&
        strings_equal(get_base_name(LLVMGetOperand(*import, IMPORT_FILE)),
                      get_base_name(LLVMGetOperand(compile_unit, NODE_FILE))))
      vector_push(nodes, (ForeignNode){compile_unit, *import});
  vector_free(&imports);
}

ValueList get_debug_expressions(LLVMValueRef global) {
  LLVMContextRef context = LLVMGetValueContext(global);
  const unsigned kind = LLVMGetMDKindIDInContext(context, "dbg", (unsigned)strlen("dbg"));
  ValueList expressions = {};
  size_t count = 0;
  LLVMValueMetadataEntry *entries = LLVMGlobalCopyAllMetadata(global, &count);
  for (unsigned i = 0; i < count; i++)
    if (LLVMValueMetadataEntriesGetKind(entries, i) == kind)
      vector_push(&expressions,
                  LLVMMetadataAsValue(context, LLVMValueMetadataEntriesGetMetadata(entries, i)));
  LLVMDisposeValueMetadataEntries(entries);
  return expressions;
}

void set_debug_expressions(LLVMValueRef global, ValueList expressions) {
  LLVMGlobalClearMetadata(global);
  FOR_EACH (expression, &expressions)
    LLVMGlobalAddDebugInfo(global, LLVMValueAsMetadata(*expression));
}

// Vectors of any item type have one size.
static void *get_or_create_list(Map *lists, LLVMValueRef key) {
  void *list = find_by_address(lists, key);
  return list ? list : (*slot_by_address(lists, key) = NEW(ValueList));
}

static void collect_subprograms(ScopeBuilder *scopes, LLVMValueRef function, Map *moved) {
  LLVMContextRef context = LLVMGetValueContext(function);
  LLVMValueRef host_unit = compile_unit_of(function);
  LLVMMetadataRef previous_scope = nullptr, previous_call = nullptr;
  FOR_EACH_INSTRUCTION (instruction, function) {
    LLVMMetadataRef location = LLVMInstructionGetDebugLoc(instruction);
    if (!location || (LLVMDILocationGetScope(location) == previous_scope &&
                      LLVMDILocationGetInlinedAt(location) == previous_call))
      continue;
    previous_scope = LLVMDILocationGetScope(location);
    previous_call = LLVMDILocationGetInlinedAt(location);
    for (; location; location = LLVMDILocationGetInlinedAt(location)) {
      LLVMValueRef subprogram =
          get_enclosing_subprogram(LLVMMetadataAsValue(context, LLVMDILocationGetScope(location)));
      LLVMValueRef compile_unit = LLVMGetOperand(subprogram, FUNCTION_UNIT);
      if (!find_by_address(&scopes->subprograms, subprogram))
        *slot_by_address(&scopes->subprograms, subprogram) = subprogram;
      if (compile_unit == host_unit || find_by_address(moved, subprogram))
        continue;
      *slot_by_address(moved, subprogram) = subprogram;
      ValueList *list = get_or_create_list(&scopes->moved_subprograms, compile_unit);
      vector_push(list, subprogram);
    }
  }
}

static void collect_locations(ScopeBuilder *scopes) {
  FOR_EACH_VARIABLE (global, scopes->module) {
    ValueList expressions = get_debug_expressions(global);
    FOR_EACH (expression, &expressions) {
      LocationList *list =
          get_or_create_list(&scopes->locations, LLVMGetOperand(*expression, EXPRESSION_VARIABLE));
      vector_push(list, (Location){global, *expression});
    }
    vector_free(&expressions);
  }
}

static bool has_local_named(const ScopeBuilder *scopes, LLVMValueRef subprogram,
                            LLVMValueRef name) {
  ValueList locals = elements_of(LLVMGetOperand(subprogram, FUNCTION_LOCALS));
  const ValueList *static_locals = find_by_address(&scopes->static_locals, subprogram);
  if (static_locals)
    vector_append(&locals, static_locals->items, static_locals->count);
  bool is_found = false;
  FOR_EACH (local, &locals)
    is_found |= LLVMGetOperand(*local, VARIABLE_SCOPE) == subprogram &&
                LLVMGetOperand(*local, VARIABLE_NAME) == name;
  vector_free(&locals);
  return is_found;
}

// Returns a DIGlobalVariableExpression like `expression`, for a new variable in `subprogram`.
static LLVMValueRef copy_expression(const ScopeBuilder *scopes, LLVMValueRef expression,
                                    LLVMValueRef subprogram) {
  LLVMValueRef variable = LLVMGetOperand(expression, EXPRESSION_VARIABLE);
  LLVMMetadataRef metadata = LLVMValueAsMetadata(variable);
  unsigned length = 0;
  const char *name = LLVMGetMDString(LLVMGetOperand(variable, VARIABLE_NAME), &length);
  return LLVMMetadataAsValue(
      LLVMGetValueContext(variable),
      LLVMDIBuilderCreateGlobalVariableExpression(
          scopes->builder, LLVMValueAsMetadata(subprogram), name, length, "", 0,
          LLVMDIVariableGetFile(metadata), LLVMDIVariableGetLine(metadata),
          LLVMValueAsMetadata(LLVMGetOperand(variable, VARIABLE_TYPE)), true,
          LLVMValueAsMetadata(LLVMGetOperand(expression, EXPRESSION_OPERATIONS)), nullptr, 0));
}

// The optimizer may have split the variable into several globals.
static LLVMValueRef create_static_local(const ScopeBuilder *scopes, LLVMValueRef expression,
                                        LLVMValueRef subprogram) {
  LLVMValueRef copy = copy_expression(scopes, expression, subprogram);
  const LocationList *locations =
      find_by_address(&scopes->locations, LLVMGetOperand(expression, EXPRESSION_VARIABLE));
  for (size_t i = 0; locations && i < locations->count; i++) {
    LLVMValueRef part = copy_expression(scopes, locations->items[i].expression, subprogram);
    LLVMReplaceMDNodeOperandWith(part, EXPRESSION_VARIABLE,
                                 LLVMValueAsMetadata(LLVMGetOperand(copy, EXPRESSION_VARIABLE)));
    LLVMGlobalAddDebugInfo(locations->items[i].global, LLVMValueAsMetadata(part));
  }
  return copy;
}

static LLVMValueRef get_variable_subprogram(LLVMValueRef expression) {
  return get_enclosing_subprogram(
      LLVMGetOperand(LLVMGetOperand(expression, EXPRESSION_VARIABLE), VARIABLE_SCOPE));
}

// `expressions` are all of the unit's variables, of which the first `listed_count` are in its list.
static void extend_compile_unit(const Lto *lto, ScopeBuilder *scopes, LLVMValueRef compile_unit,
                                ValueList expressions, size_t listed_count) {
  ValueList list = {};
  for (size_t i = 0; i < expressions.count; i++) {
    LLVMValueRef subprogram = get_variable_subprogram(expressions.items[i]);
    if (i < listed_count || (subprogram && find_by_address(&scopes->subprograms, subprogram)))
      vector_push(&list, expressions.items[i]);
    if (subprogram) {
      ValueList *locals = get_or_create_list(&scopes->static_locals, subprogram);
      vector_push(locals, LLVMGetOperand(expressions.items[i], EXPRESSION_VARIABLE));
    }
  }
  const ValueList *moved = get_or_create_list(&scopes->moved_subprograms, compile_unit);
  FOR_EACH (expression, &expressions) {
    LLVMValueRef variable = LLVMGetOperand(*expression, EXPRESSION_VARIABLE);
    if (moved->count && is_ambiguous_variable(lto, variable))
      FOR_EACH (subprogram, moved)
        if (!find_by_address(&scopes->out_of_line_subprograms, *subprogram) &&
            !has_local_named(scopes, *subprogram, LLVMGetOperand(variable, VARIABLE_NAME)))
          vector_push(&list, create_static_local(scopes, *expression, *subprogram));
  }
  if (list.count > listed_count)
    set_debug_list(compile_unit, LIST_VARIABLES, list);
  vector_free(&list);
}

static void copy_using_directive(ScopeBuilder *scopes, ForeignNode directive) {
  LLVMValueRef file = LLVMGetOperand(directive.node, IMPORT_FILE);
  LLVMValueRef entity = LLVMGetOperand(directive.node, IMPORT_ENTITY);
  const ValueList *moved = get_or_create_list(&scopes->moved_subprograms, directive.compile_unit);
  FOR_EACH (subprogram, moved) {
    if (LLVMGetOperand(*subprogram, NODE_FILE) != file)
      continue;
    ValueList locals = elements_of(LLVMGetOperand(*subprogram, FUNCTION_LOCALS));
    vector_push(&locals, LLVMMetadataAsValue(LLVMGetValueContext(file),
                                             LLVMDIBuilderCreateImportedModuleFromNamespace(
                                                 scopes->builder, LLVMValueAsMetadata(*subprogram),
                                                 LLVMValueAsMetadata(entity),
                                                 LLVMValueAsMetadata(file), 0)));
    LLVMReplaceMDNodeOperandWith(*subprogram, FUNCTION_LOCALS, tuple_of(locals));
    vector_free(&locals);
  }
}

void describe_inlined_scopes(const Lto *lto, LLVMModuleRef module) {
  const ValueList compile_units = named_metadata(module, "llvm.dbg.cu");
  ForeignNodeList foreign_nodes = take_foreign_nodes(module);
  for (size_t i = 0; compile_units.count > 1 && i < compile_units.count; i++)
    list_using_directives(compile_units.items[i], &foreign_nodes);
  if (!foreign_nodes.count && (compile_units.count < 2 || !lto->debug_names.count))
    return;
  ScopeBuilder scopes = {.module = module, .builder = LLVMCreateDIBuilder(module)};
  Map moved = {}, foreign_lists = {};
  FOR_EACH_FUNCTION (function, module)
    if (LLVMGetSubprogram(function))
      *slot_by_address(&scopes.out_of_line_subprograms,
                       LLVMMetadataAsValue(LLVMGetModuleContext(module),
                                           LLVMGetSubprogram(function))) = function;
  FOR_EACH_FUNCTION (function, module)
    collect_subprograms(&scopes, function, &moved);
  collect_locations(&scopes);
  FOR_EACH (foreign, &foreign_nodes) {
    ValueList *list = get_or_create_list(&foreign_lists, foreign->compile_unit);
    if (is_using_directive(foreign->node))
      copy_using_directive(&scopes, *foreign);
    else
      vector_push(list, foreign->node);
  }
  FOR_EACH (compile_unit, &compile_units) {
    ValueList expressions = debug_list(*compile_unit, LIST_VARIABLES);
    const size_t listed_count = expressions.count;
    const ValueList *foreign = get_or_create_list(&foreign_lists, *compile_unit);
    vector_append(&expressions, foreign->items, foreign->count);
    extend_compile_unit(lto, &scopes, *compile_unit, expressions, listed_count);
    vector_free(&expressions);
  }
}
