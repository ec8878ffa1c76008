// Walks a unit's DIEs to find its symbols.
//
// A definition often has no name of its own: it refers to a declaration inside a class or
// namespace, which after LTO may be in another unit. So the first pass records only each unit's
// scopes and candidate DIEs, and the second follows the references and builds qualified names.
#include "debug/symbols.h"

#include "debug/canonical_name.h"

enum { MAX_DIE_DEPTH = 1024, MAX_ORIGIN_COUNT = 16, NO_SCOPE = UINT32_MAX };

// Offsets are from the unit's start.
typedef struct {
  uint32_t start, end, parent;
} Scope;

typedef struct {
  uint32_t offset;
  bool is_local; // it is inside a function
} Candidate;

typedef struct UnitOutline {
  VECTOR(Scope) scopes; // by start
  VECTOR(Candidate) candidates;
} UnitOutline;

static bool is_aggregate_tag(uint16_t tag) {
  return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type ||
         tag == DW_TAG_enumeration_type || tag == DW_TAG_interface_type;
}

static bool is_namespace_tag(uint16_t tag) {
  return tag == DW_TAG_namespace || tag == DW_TAG_module;
}

static bool is_function_tag(uint16_t tag) {
  return tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine || tag == DW_TAG_entry_point;
}

static bool has_code(const DwarfDie *die) {
  return has_attribute(die, ATTRIBUTE_LOW_PC) || has_attribute(die, ATTRIBUTE_RANGES);
}

// Whether the variable's location is a fixed or thread-local address.
static bool has_static_storage(const DwarfUnit *unit, const DwarfDie *die) {
  if (!has_attribute(die, ATTRIBUTE_LOCATION) || !die->values[ATTRIBUTE_LOCATION].block_size)
    return false;
  const DwarfValue location = die->values[ATTRIBUTE_LOCATION];
  const uint8_t *expression = unit->section->info.data + location.number;
  const uint8_t first = expression[0], last = expression[location.block_size - 1];
  if (first == DW_OP_addr || first == DW_OP_addrx || first == DW_OP_GNU_addr_index)
    return last != DW_OP_stack_value;
  return first != DW_OP_fbreg &&
         (last == DW_OP_form_tls_address || last == DW_OP_GNU_push_tls_address);
}

static bool is_candidate(const DwarfUnit *unit, const DwarfDie *die, bool is_local) {
  const bool is_declaration = get_number(die, ATTRIBUTE_DECLARATION);
  switch (die->tag) {
  case DW_TAG_member:
  case DW_TAG_formal_parameter:
  case DW_TAG_template_type_parameter:
  case DW_TAG_template_value_parameter:
  case DW_TAG_GNU_template_template_param:
  case DW_TAG_GNU_template_parameter_pack:
  case DW_TAG_GNU_formal_parameter_pack:
  case DW_TAG_GNU_call_site:
    return false;
  case DW_TAG_variable:
    // gdb finds the address of a declared variable in the ELF symbol table.
    return is_local ? has_static_storage(unit, die)
                    : !is_declaration || get_number(die, ATTRIBUTE_EXTERNAL);
  case DW_TAG_enumerator:
    return !is_local;
  case DW_TAG_label:
    return has_code(die);
  case DW_TAG_lexical_block:
    return false;
  default:
    return !is_declaration &&
           (has_attribute(die, ATTRIBUTE_NAME) || has_attribute(die, ATTRIBUTE_ORIGIN) ||
            has_attribute(die, ATTRIBUTE_LINKAGE_NAME) || die->tag == DW_TAG_namespace);
  }
}

void outline_unit(DwarfUnit *unit) {
  UnitOutline *outline = unit->outline = NEW(UnitOutline);
  struct {
    uint32_t scope;
    bool opens_scope, is_local;
  } stack[MAX_DIE_DEPTH] = {{.scope = NO_SCOPE}};
  if ((unit->end - unit->offset) >> 32)
    report_malformed_unit(unit, unit->offset, "the unit is over the limit of 4 GiB");
  DwarfDie die;
  uint64_t next = unit->is_malformed ? 0 : read_die(unit, unit->root_offset, &die);
  size_t depth = next && die.has_children;
  while (depth && next < unit->end && (next = read_die(unit, next, &die))) {
    const uint32_t offset = (uint32_t)(die.offset - unit->offset), parent = stack[depth - 1].scope;
    const bool is_local = stack[depth - 1].is_local;
    if (!die.tag && stack[--depth].opens_scope)
      outline->scopes.items[parent].end = offset;
    if (die.tag && is_candidate(unit, &die, is_local))
      vector_push(&outline->candidates, (Candidate){offset, is_local});
    if (!die.has_children)
      continue;
    if (depth == MAX_DIE_DEPTH) {
      report_malformed_unit(unit, die.offset, "DIEs are nested over the limit of 1024 levels");
      return;
    }
    stack[depth].opens_scope = is_aggregate_tag(die.tag) || is_namespace_tag(die.tag);
    stack[depth].scope = stack[depth].opens_scope ? (uint32_t)outline->scopes.count : parent;
    stack[depth].is_local = is_local || is_function_tag(die.tag);
    if (stack[depth++].opens_scope)
      vector_push(&outline->scopes, (Scope){offset, UINT32_MAX, parent});
  }
}

// The attributes of a DIE together with those of the DIEs that it refers to.
typedef struct {
  const char *name, *linkage_name;
  bool is_external, is_enum_class;
  DwarfUnit *unit; // of the last of those DIEs
  uint64_t offset;
} Declaration;

static Declaration resolve_declaration(DwarfUnit *unit, DwarfDie die) {
  Declaration declaration = {};
  unsigned count = 0;
  do {
    if (!declaration.name)
      declaration.name = get_string(unit, &die, ATTRIBUTE_NAME);
    if (!declaration.linkage_name)
      declaration.linkage_name = get_string(unit, &die, ATTRIBUTE_LINKAGE_NAME);
    declaration.is_external |= get_number(&die, ATTRIBUTE_EXTERNAL) != 0;
    declaration.is_enum_class |= get_number(&die, ATTRIBUTE_ENUM_CLASS) != 0;
  } while (++count < MAX_ORIGIN_COUNT && follow_origin(&unit, &die));
  if (!declaration.name && die.tag == DW_TAG_namespace)
    declaration.name = "(anonymous namespace)";
  declaration.unit = unit;
  declaration.offset = die.offset;
  return declaration;
}

// The innermost scope that contains the declaration, or null.
static const Scope *find_enclosing_scope(const Declaration *declaration) {
  const UnitOutline *outline = declaration->unit->outline;
  const uint64_t offset = declaration->offset - declaration->unit->offset;
  const Scope *scopes = outline->scopes.items;
  if (!outline->scopes.count || scopes->start >= offset)
    return nullptr;
  uint32_t index = 0;
  for (size_t left = outline->scopes.count; left > 1; left -= left / 2)
    index += scopes[index + left / 2].start < offset ? (uint32_t)(left / 2) : 0;
  while (index != NO_SCOPE && scopes[index].end <= offset)
    index = scopes[index].parent;
  return index == NO_SCOPE ? nullptr : &scopes[index];
}

static bool is_cplusplus(uint32_t language) {
  enum { CPLUSPLUS_17 = 0x2a, CPLUSPLUS_20 = 0x2b, CPLUSPLUS_23 = 0x3a }; // newer than <dwarf.h>
  return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
         language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
         language == CPLUSPLUS_17 || language == CPLUSPLUS_20 || language == CPLUSPLUS_23;
}

static bool is_fortran(uint32_t language) {
  return language == DW_LANG_Fortran90 || language == DW_LANG_Fortran95 ||
         language == DW_LANG_Fortran03 || language == DW_LANG_Fortran08 ||
         language == DW_LANG_Fortran77;
}

// What separates the parts of a qualified name, or null if the language has no such names.
static const char *get_scope_separator(uint32_t language) {
  if (is_cplusplus(language) || is_fortran(language) || language == DW_LANG_Rust)
    return "::";
  return language == DW_LANG_D ? "." : nullptr;
}

// Units repeat the names of templates, and string merging gives equal names one address.
static const ByteBuffer *get_cached_canonical_name(const char *name) {
  enum { CACHE_SIZE = 1 << 14 };
  typedef struct {
    const char *name;
    ByteBuffer canonical;
  } CacheEntry;
  static thread_local CacheEntry *cache;
  cache = cache ? cache : NEW_ARRAY(CacheEntry, CACHE_SIZE);
  CacheEntry *entry = &cache[hash_bytes((const void *)&name, sizeof name) % CACHE_SIZE];
  if (entry->name != name) {
    entry->name = name;
    entry->canonical.count = 0;
    append_canonical_name(&entry->canonical, name);
  }
  return &entry->canonical;
}

static void append_name(ByteBuffer *text, uint32_t language, const char *name) {
  const ByteBuffer *canonical = is_cplusplus(language) ? get_cached_canonical_name(name) : nullptr;
  if (canonical)
    vector_append(text, canonical->items, canonical->count);
  else
    vector_append(text, (const uint8_t *)name, strlen(name));
}

// Appends "outer::inner::" for a scope. References may form a cycle, which the depth limit ends.
static void append_qualifier(ByteBuffer *text, DwarfUnit *unit, const Scope *scope,
                             unsigned depth) {
  DwarfDie die;
  if (!scope || !read_die(unit, unit->offset + scope->start, &die))
    return;
  if (depth == MAX_DIE_DEPTH) {
    report_malformed_unit(unit, die.offset, "a scope is declared inside itself");
    return;
  }
  const Declaration declaration = resolve_declaration(unit, die);
  append_qualifier(text, declaration.unit, find_enclosing_scope(&declaration), depth + 1);
  const char *separator = get_scope_separator(unit->language);
  if (!separator || !declaration.name ||
      (die.tag == DW_TAG_enumeration_type && !declaration.is_enum_class))
    return;
  append_name(text, unit->language, declaration.name);
  vector_append(text, (const uint8_t *)separator, strlen(separator));
}

// Siblings share their qualifier, so the buffer keeps the latest.
typedef struct {
  ByteBuffer text;
  const Scope *scope;
  size_t qualifier_length;
} NameBuilder;

static const char *build_gdb_name(NameBuilder *builder, const Declaration *declaration) {
  const uint32_t language = declaration->unit->language;
  if (!declaration->name || !get_scope_separator(language))
    return declaration->name ? declaration->name : declaration->linkage_name;
  const Scope *scope = find_enclosing_scope(declaration);
  if (scope != builder->scope) {
    builder->text.count = 0;
    append_qualifier(&builder->text, declaration->unit, scope, 0);
    builder->scope = scope;
    builder->qualifier_length = builder->text.count;
  }
  builder->text.count = builder->qualifier_length;
  append_name(&builder->text, language, declaration->name);
  vector_push(&builder->text, 0);
  return (const char *)builder->text.items;
}

static GdbSymbolKind classify_for_gdb(uint16_t tag) {
  if (is_function_tag(tag))
    return GDB_KIND_FUNCTION;
  if (tag == DW_TAG_variable || tag == DW_TAG_constant || tag == DW_TAG_enumerator)
    return GDB_KIND_VARIABLE;
  if (tag == DW_TAG_module || tag == DW_TAG_common_block)
    return GDB_KIND_OTHER;
  return is_aggregate_tag(tag) || tag == DW_TAG_namespace || tag == DW_TAG_typedef ||
                 tag == DW_TAG_base_type || tag == DW_TAG_subrange_type ||
                 tag == DW_TAG_unspecified_type || tag == DW_TAG_imported_declaration
             ? GDB_KIND_TYPE
             : GDB_KIND_NONE;
}

// gdb searches global and static symbols separately, so this has to match where it puts each.
static bool is_global_for_gdb(uint16_t tag, const Declaration *declaration) {
  const uint32_t language = declaration->unit->language;
  if (is_aggregate_tag(tag) || tag == DW_TAG_enumerator)
    return is_cplusplus(language);
  return declaration->is_external || is_namespace_tag(tag) || tag == DW_TAG_imported_declaration ||
         (is_function_tag(tag) &&
          (is_fortran(language) || language == DW_LANG_Ada83 || language == DW_LANG_Ada95));
}

static bool is_standard_entry(const DwarfDie *die) {
  if (is_function_tag(die->tag))
    return has_code(die);
  return die->tag != DW_TAG_enumerator && !get_number(die, ATTRIBUTE_DECLARATION);
}

void visit_unit_symbols(DwarfUnit *unit, SymbolVisitor *visit, void *context) {
  NameBuilder builder = {};
  FOR_EACH (candidate, &unit->outline->candidates) {
    DwarfDie die;
    if (unit->is_malformed || !read_die(unit, unit->offset + candidate->offset, &die))
      break;
    const Declaration declaration = resolve_declaration(unit, die);
    const bool is_type = is_aggregate_tag(die.tag) || die.tag == DW_TAG_typedef;
    DwarfSymbol symbol = {.die_offset = candidate->offset,
                          .tag = die.tag,
                          .name = declaration.name,
                          .linkage_name = is_type ? nullptr : declaration.linkage_name,
                          .is_standard = is_standard_entry(&die),
                          .gdb_kind = classify_for_gdb(die.tag),
                          .is_static = !is_global_for_gdb(die.tag, &declaration),
                          .is_cplusplus = is_cplusplus(declaration.unit->language)};
    // An inlined call needs no entry of its own if the function's abstract DIE is in this unit.
    const bool is_visible = die.tag == DW_TAG_inlined_subroutine
                                ? declaration.unit != unit
                                : !candidate->is_local || die.tag == DW_TAG_subprogram;
    if (is_visible && symbol.gdb_kind != GDB_KIND_NONE && (declaration.name || symbol.linkage_name))
      symbol.gdb_name = build_gdb_name(&builder, &declaration);
    visit(context, &symbol);
  }
  vector_free(&builder.text);
  vector_free(&unit->outline->candidates);
}
