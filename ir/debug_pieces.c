// An object describes all that its debug information leads to, so partitions would repeat each
// other. Instead each variable and each C++ class has one partition as its owner. The others only
// declare the class, as compilers do for one whose constructor is elsewhere. A C structure has no
// name that is unique in the program, so each partition that uses it describes it.
//
// A file whose definitions are in several partitions has a compile unit in each. A debugger
// searches only the current one before the rest of the program, so each repeats what is local to
// the file: its statics, types, enumerations, using directives and macros.

#include "debug_pieces.h"
#include "debug_names.h"
#include "debug_scopes.h"
#include "llvm_setters.h"
#include "metadata.h"
#include "sections.h"
#include "tenon/lowered.h"

// Nodes have no names, so this list takes the classes through the bitcode: each class, then its
// unit.
#define CLASS_LIST "tenon.classes"

typedef struct {
  LLVMValueRef node;
  uint32_t piece;
} Resident;

typedef VECTOR(Resident) ResidentList;

typedef struct {
  LLVMValueRef node;
  uint32_t piece; // has its lists even if it has none of its definitions
  ValueList variables;
  ResidentList classes;
} CompileUnit;

// A global that holds all or part of a source variable. The global itself may have been deleted.
typedef struct VariablePart {
  const Placement *placement;
  LLVMValueRef expression;
  const char *symbol_name; // null if other partitions cannot refer to it
  struct VariablePart *next;
} VariablePart;

struct DebugShares {
  const Lto *lto;
  const Unit *unit;
  LLVMModuleRef module;
  VECTOR(CompileUnit) compile_units;
  Map variable_parts; // a DIGlobalVariable -> its first VariablePart
  Map class_homes;    // a class -> its entry in Cut.classes
};

typedef struct {
  Cut *cut;
  uint32_t piece;
  ValueList list;
} ClassPlacer;

typedef struct {
  const DebugShares *shares;
  uint32_t piece;
  LLVMDIBuilderRef builder;
} ClassFilter;

// A compile unit's lists go with its first function, or else with the unit before it.
static void place_compile_units(ValueList compile_units, ValueList globals, Cut *cut) {
  Map homes = {};
  for (size_t i = 0; i < globals.count && kind_of(globals.items[i]) == KIND_FUNCTION; i++) {
    Placement **home = (Placement **)slot_by_address(&homes, compile_unit_of(globals.items[i]));
    if (!*home || cut->globals.items[i].piece < (*home)->piece)
      *home = &cut->globals.items[i];
  }
  uint32_t piece = 0;
  FOR_EACH (compile_unit, &compile_units) {
    const Placement *home = find_by_address(&homes, *compile_unit);
    piece = home && home->piece != NO_PIECE ? home->piece : piece;
    vector_push(&cut->compile_units, piece);
  }
}

static LLVMValueRef place_class(DebugWalk *walk, LLVMValueRef type) {
  ClassPlacer *placer = walk->context;
  if (!is_nameable_class(type))
    return type;
  vector_push(&placer->cut->classes, placer->piece);
  vector_push(&placer->list, type);
  vector_push(&placer->list, walk->compile_unit);
  return type;
}

// A class lives with the first function that uses it.
static void place_classes(LLVMModuleRef module, ValueList compile_units, ValueList globals,
                          Cut *cut) {
  ClassPlacer placer = {.cut = cut};
  DebugWalk walk = {.meet_structure = place_class, .context = &placer};
  for (size_t i = 0; i < globals.count && kind_of(globals.items[i]) == KIND_FUNCTION; i++) {
    placer.piece = cut->globals.items[i].piece;
    if (placer.piece != NO_PIECE)
      walk_function(&walk, globals.items[i]);
  }
  for (size_t i = 0; i < compile_units.count; i++) {
    placer.piece = cut->compile_units.items[i];
    walk_compile_unit(&walk, compile_units.items[i]);
  }
  if (placer.list.count)
    put_hidden_list(module, CLASS_LIST, placer.list);
}

static Map find_variable_parts(ValueList globals, const Cut *cut) {
  Map parts = {};
  for (size_t i = 0; i < globals.count; i++) {
    LLVMValueRef global = globals.items[i];
    if (kind_of(global) != KIND_VARIABLE || cut->globals.items[i].piece == NO_PIECE)
      continue;
    const bool has_symbol = !is_local_linkage(LLVMGetLinkage(global)) && !LLVMIsThreadLocal(global);
    ValueList expressions = get_debug_expressions(global);
    FOR_EACH (expression, &expressions) {
      VariablePart **first = (VariablePart **)slot_by_address(
          &parts, LLVMGetOperand(*expression, EXPRESSION_VARIABLE));
      VariablePart *part = NEW(VariablePart);
      *part = (VariablePart){&cut->globals.items[i], *expression,
                             has_symbol ? copy_name(global) : nullptr, *first};
      *first = part;
    }
    vector_free(&expressions);
  }
  return parts;
}

// Other variables are found by their qualified names, wherever they are described.
static bool is_file_local_variable(LLVMValueRef variable) {
  return llvm_is_local_to_unit(variable) && LLVMGetOperand(variable, VARIABLE_NAME) &&
         !get_enclosing_subprogram(LLVMGetOperand(variable, VARIABLE_SCOPE));
}

static LLVMValueRef skip_nameable_class(DebugWalk *, LLVMValueRef type) {
  return is_nameable_class(type) ? nullptr : type;
}

// Lists the named types that any of the file's functions uses, so that each partition has them all.
static void retain_types(LLVMValueRef compile_unit, ValueList functions) {
  DebugWalk walk = {.meet_structure = skip_nameable_class};
  ValueList types = debug_list(compile_unit, LIST_TYPES);
  walk_compile_unit(&walk, compile_unit);
  FOR_EACH (function, &functions)
    if (LLVMGetSubprogram(*function))
      walk_node(&walk, compile_unit,
                LLVMMetadataAsValue(LLVMGetValueContext(*function), LLVMGetSubprogram(*function)));
  FOR_EACH (node, &walk.walked)
    if (is_file_scope_type(*node))
      vector_push(&types, *node);
  set_debug_list(compile_unit, LIST_TYPES, types);
  vector_free(&types);
  free_debug_walk(&walk);
}

typedef struct {
  ValueList functions;
  bool is_divided;
} FileDefinitions;

static void prepare_divided_files(ValueList compile_units, ValueList globals, Cut *cut) {
  FileDefinitions *files = NEW_ARRAY(FileDefinitions, compile_units.count);
  Map files_by_unit = {};
  for (size_t i = 0; i < compile_units.count; i++)
    *slot_by_address(&files_by_unit, compile_units.items[i]) = &files[i];
  for (size_t i = 0; i < globals.count && kind_of(globals.items[i]) == KIND_FUNCTION; i++) {
    FileDefinitions *file = find_by_address(&files_by_unit, compile_unit_of(globals.items[i]));
    if (!file || cut->globals.items[i].piece == NO_PIECE)
      continue;
    vector_push(&file->functions, globals.items[i]);
    file->is_divided |= cut->globals.items[i].piece != cut->compile_units.items[file - files];
  }
  const Map parts = find_variable_parts(globals, cut);
  for (size_t i = 0; i < compile_units.count; i++) {
    VECTOR(Placement *) statics = {};
    ValueList expressions = debug_list(compile_units.items[i], LIST_VARIABLES);
    FOR_EACH (expression, &expressions) {
      LLVMValueRef variable = LLVMGetOperand(*expression, EXPRESSION_VARIABLE);
      for (const VariablePart *part = find_by_address(&parts, variable); part; part = part->next) {
        files[i].is_divided |= part->placement->piece != cut->compile_units.items[i] &&
                               LLVMGetOperand(variable, VARIABLE_NAME);
        if (is_file_local_variable(variable))
          vector_push(&statics, (Placement *)part->placement);
      }
    }
    FOR_EACH (placement, &statics)
      (*placement)->is_described_elsewhere |= files[i].is_divided;
    if (files[i].is_divided)
      retain_types(compile_units.items[i], files[i].functions);
    vector_free(&statics);
    vector_free(&expressions);
  }
}

// A debugger resolves a declaration by name, which must then have only one definition.
static bool can_declare_classes(const Unit *unit, LLVMModuleRef module) {
  FOR_EACH (input, &unit->modules)
    if ((*input)->has_ambiguous_type)
      return false;
  return may_describe_classes(module);
}

void place_debug_information(const Unit *unit, LLVMModuleRef module, ValueList globals, Cut *cut) {
  const ValueList compile_units = named_metadata(module, "llvm.dbg.cu");
  if (!compile_units.count)
    return;
  place_compile_units(compile_units, globals, cut);
  prepare_divided_files(compile_units, globals, cut);
  if (cut->sizes.count > 1 && can_declare_classes(unit, module))
    place_classes(module, compile_units, globals, cut);
}

DebugShares *read_debug_shares(const Lto *lto, const Unit *unit, LLVMModuleRef module,
                               ValueList globals, const Cut *cut) {
  DebugShares *shares = NEW(DebugShares);
  *shares = (DebugShares){.lto = lto, .unit = unit, .module = module};
  const ValueList nodes = named_metadata(module, "llvm.dbg.cu");
  if (!nodes.count)
    return shares;
  shares->variable_parts = find_variable_parts(globals, cut);
  Map units_by_node = {};
  vector_reserve(&shares->compile_units, nodes.count);
  for (size_t i = 0; i < nodes.count; i++) {
    const CompileUnit compile_unit = {.node = nodes.items[i],
                                      .piece = cut->compile_units.items[i],
                                      .variables = debug_list(nodes.items[i], LIST_VARIABLES)};
    vector_push(&shares->compile_units, compile_unit);
    *slot_by_address(&units_by_node, compile_unit.node) = &shares->compile_units.items[i];
  }
  const ValueList classes = take_hidden_list(module, CLASS_LIST);
  for (size_t i = 0; i < classes.count / 2; i++) {
    CompileUnit *compile_unit = find_by_address(&units_by_node, classes.items[2 * i + 1]);
    if (!compile_unit)
      continue;
    vector_push(&compile_unit->classes, (Resident){classes.items[2 * i], cut->classes.items[i]});
    *slot_by_address(&shares->class_homes, classes.items[2 * i]) = &cut->classes.items[i];
  }
  return shares;
}

static LLVMValueRef filter_class(DebugWalk *walk, LLVMValueRef type) {
  const ClassFilter *filter = walk->context;
  const uint32_t *home = find_by_address(&filter->shares->class_homes, type);
  return home && *home != filter->piece ? declare_class(walk, filter->builder, type) : type;
}

static ValueList add_residents(ValueList list, ResidentList residents, uint32_t piece) {
  FOR_EACH (resident, &residents)
    if (resident->piece == piece)
      vector_push(&list, resident->node);
  return list;
}

// A variable that was optimized away stays with the lists.
static bool owns_variable(const DebugShares *shares, const CompileUnit *unit, LLVMValueRef variable,
                          uint32_t piece) {
  const VariablePart *part = find_by_address(&shares->variable_parts, variable);
  if (!part)
    return unit->piece == piece;
  while (part && part->placement->piece != piece)
    part = part->next;
  return part;
}

// Gives the variable's description the addresses that other partitions define. The declarations
// have the "\1" spelling of the symbols, so they are separate globals that do not affect the code.
static void declare_variable_parts(const DebugShares *shares, LLVMValueRef variable, uint32_t piece,
                                   ValueList *declarations) {
  LLVMTypeRef type = LLVMInt8TypeInContext(LLVMGetModuleContext(shares->module));
  for (const VariablePart *part = find_by_address(&shares->variable_parts, variable); part;
       part = part->next) {
    if (part->placement->piece == piece || !part->symbol_name)
      continue;
    const char *name = format_string("\1%s", part->symbol_name + (*part->symbol_name == '\1'));
    LLVMValueRef declaration = LLVMGetNamedGlobal(shares->module, name);
    if (!declaration) {
      vector_push(declarations, declaration = LLVMAddGlobal(shares->module, type, name));
      LLVMSetUnnamedAddress(declaration, LLVMGlobalUnnamedAddr);
    }
    LLVMGlobalAddDebugInfo(declaration, LLVMValueAsMetadata(part->expression));
  }
}

typedef struct {
  const DebugShares *shares;
  uint32_t piece;
  DebugWalk *walk;
  Map units_with_code;
  ValueList declarations;
  ForeignNodeList foreign_nodes;
} ListFilter;

// Whether describe_inlined_scopes may need a node that this partition does not list.
static bool may_be_in_inlined_scope(const ListFilter *filter, ForeignNode candidate) {
  if (is_using_directive(candidate.node))
    return has_walked(filter->walk, candidate.compile_unit);
  LLVMValueRef variable = LLVMGetOperand(candidate.node, EXPRESSION_VARIABLE);
  LLVMValueRef subprogram = get_enclosing_subprogram(LLVMGetOperand(variable, VARIABLE_SCOPE));
  return subprogram
             ? has_walked(filter->walk, subprogram) && LLVMGetOperand(variable, VARIABLE_NAME)
             : has_walked(filter->walk, candidate.compile_unit) &&
                   is_ambiguous_variable(filter->shares->lto, variable);
}

static void keep_lists(ListFilter *filter, const CompileUnit *unit) {
  const DebugShares *shares = filter->shares;
  bool has_definitions =
      unit->piece == filter->piece || find_by_address(&filter->units_with_code, unit->node);
  FOR_EACH (expression, &unit->variables) {
    LLVMValueRef variable = LLVMGetOperand(*expression, EXPRESSION_VARIABLE);
    has_definitions |= LLVMGetOperand(variable, VARIABLE_NAME) &&
                       owns_variable(shares, unit, variable, filter->piece);
  }
  if (!has_definitions && has_walked(filter->walk, unit->node))
    list_using_directives(unit->node, &filter->foreign_nodes);
  if (!has_definitions)
    clear_debug_lists(unit->node);
  ValueList variables = {};
  FOR_EACH (expression, &unit->variables) {
    LLVMValueRef variable = LLVMGetOperand(*expression, EXPRESSION_VARIABLE);
    const ForeignNode candidate = {unit->node, *expression};
    if (owns_variable(shares, unit, variable, filter->piece) ||
        (has_definitions && is_file_local_variable(variable)))
      vector_push(&variables, *expression);
    else if (may_be_in_inlined_scope(filter, candidate))
      vector_push(&filter->foreign_nodes, candidate);
    else
      continue;
    declare_variable_parts(shares, variable, filter->piece, &filter->declarations);
  }
  set_debug_list(unit->node, LIST_VARIABLES, variables);
  vector_free(&variables);
  // Listing a class makes its home describe it, even if the code that used it is optimised away.
  set_debug_list(unit->node, LIST_TYPES,
                 add_residents(debug_list(unit->node, LIST_TYPES), unit->classes, filter->piece));
}

// LLVM describes a call only if the callee has a description. Debuggers need the calls to recover
// arguments and tail calls, and find the callee by its symbol.
static void declare_callees(const DebugShares *shares, LLVMDIBuilderRef builder) {
  FOR_EACH_FUNCTION (function, shares->module) {
    if (!LLVMIsDeclaration(function) || LLVMGetSubprogram(function) ||
        !origin_of(shares->lto, shares->unit, function).module)
      continue;
    const char *name = without_marks(name_of(function));
    const size_t length = strlen(name), mangled_length = starts_with(name, "_Z") ? length : 0;
    LLVMSetSubprogram(function,
                      LLVMDIBuilderCreateFunction(builder, nullptr, name, length - mangled_length,
                                                  name, mangled_length, nullptr, 0, nullptr, false,
                                                  false, 0, LLVMDIFlagZero, true));
  }
}

void keep_debug_share(const DebugShares *shares, uint32_t piece) {
  if (!shares->compile_units.count)
    return;
  ClassFilter filter = {shares, piece, LLVMCreateDIBuilder(shares->module)};
  DebugWalk walk = {.meet_structure = shares->class_homes.count ? filter_class : nullptr,
                    .context = &filter};
  ListFilter lists = {.shares = shares, .piece = piece, .walk = &walk};
  FOR_EACH_FUNCTION (function, shares->module) {
    walk_function(&walk, function);
    if (!LLVMIsDeclaration(function))
      *slot_by_address(&lists.units_with_code, compile_unit_of(function)) = function;
  }
  const ForeignNodeList imported_nodes = take_foreign_nodes(shares->module);
  FOR_EACH (foreign, &imported_nodes)
    if (may_be_in_inlined_scope(&lists, *foreign))
      vector_push(&lists.foreign_nodes, *foreign);
  FOR_EACH (unit, &shares->compile_units)
    keep_lists(&lists, unit);
  FOR_EACH (unit, &shares->compile_units)
    walk_compile_unit(&walk, unit->node);
  FOR_EACH (foreign, &lists.foreign_nodes)
    walk_node(&walk, foreign->compile_unit, foreign->node);
  add_foreign_nodes(shares->module, lists.foreign_nodes);
  extend_list(shares->module, "llvm.compiler.used", lists.declarations);
  FOR_EACH (unit, &shares->compile_units)
    if (!has_walked(&walk, unit->node))
      drop_source_checksum(filter.builder, unit->node);
  declare_callees(shares, filter.builder);
}
