// Reads the marks and groups that tenon/lowered.h describes, and removes every trace of them.
//
// A section's origin is that of a symbol in it, of the mark on its name, or of its group. What the
// optimizer or the code generator made may have none, and goes with a section that it is linked to.

#include "tenon/elf_lowered.h"
#include "tenon/elf_passes.h"
#include "tenon/elf_relocations.h"
#include "tenon/lowered.h"

typedef struct {
  ObjectFile *object;
  const LoweredSurroundings *surroundings;
  bool *has_symbol; // by header index: whether it has a symbol of type STT_OBJECT
} Tracer;

static const char *raw_symbol_name(const ObjectFile *object, uint32_t index) {
  return object->symbol_names + object->symbols[index].name;
}

static const char *raw_section_name(const ObjectFile *object, uint32_t header) {
  return object->section_names + object->headers[header].name;
}

static const uint8_t *contents_of(const ObjectFile *object, const SectionHeader *header) {
  return object->input->bytes.data + header->offset;
}

static void set_origin(ObjectFile *object, uint32_t header, SectionOrigin origin) {
  if (!object->origins[header].file) {
    object->origins[header].file = origin.file;
    object->origins[header].order = origin.order;
  }
}

static SectionOrigin origin_of_name(const Tracer *tracer, const char *name, bool is_global) {
  const LoweredSurroundings *surroundings = tracer->surroundings;
  const Mark mark = get_origin_mark(name);
  if (mark.tag)
    return (SectionOrigin){.file = surroundings->file_with_tag(surroundings->context, mark.tag),
                           .order = mark.order};
  return is_global ? surroundings->origin_of_global(surroundings->context, without_marks(name))
                   : (SectionOrigin){};
}

static void restore_global_name(ObjectFile *object, uint32_t index, const char *name) {
  const Mark mark = first_mark(name);
  if ((mark.kind != MARK_WRAPPED && mark.kind != MARK_ESCAPED) || *mark.end)
    return;
  const bool is_real_reference = mark.kind == MARK_WRAPPED && !object->symbols[index].section;
  object->input->symbols[index - object->first_global].name =
      format_string("%s%s", is_real_reference ? "__real_" : "", without_marks(name));
}

static void trace_symbols(const Tracer *tracer) {
  ObjectFile *object = tracer->object;
  object->local_names = NEW_ARRAY(const char *, object->first_global);
  for (uint32_t i = 1; i < object->symbol_count; i++) {
    const char *name = raw_symbol_name(object, i);
    const uint32_t header = symbol_section_index(object, i);
    const bool is_global = i >= object->first_global;
    const Mark mark = final_mark(name);
    if (mark.kind == MARK_ASSEMBLY)
      object->assembly_file = origin_of_name(tracer, name, false).file;
    if (header && !object->origins[header].file && mark.kind != MARK_GROUP)
      set_origin(object, header, origin_of_name(tracer, name, is_global));
    tracer->has_symbol[header] |= object->symbols[i].type == STT_OBJECT;
    if (is_global)
      restore_global_name(object, i, name);
    else if (object->symbols[i].type == STT_FILE || mark.kind == MARK_GROUP ||
             mark.kind == MARK_ASSEMBLY || (mark.kind == MARK_PRIVATE && !starts_with(name, ".L")))
      object->local_names[i] = "";
    else if (first_mark(name).start)
      object->local_names[i] = without_marks(name);
  }
}

static bool has_final_name(const ObjectFile *object, uint32_t header) {
  return final_mark(raw_section_name(object, header)).kind == MARK_SECTION;
}

static void trace_section_name(const Tracer *tracer, uint32_t header) {
  ObjectFile *object = tracer->object;
  // Module assembly comes before all of its file's definitions.
  if (object->assembly_file && !has_final_name(object, header) &&
      !(object->headers[header].flags & SHF_GROUP))
    object->origins[header] = (SectionOrigin){.file = object->assembly_file};
  set_origin(object, header, origin_of_name(tracer, raw_section_name(object, header), false));
}

static void trace_group(const Tracer *tracer, const SectionHeader *group) {
  ObjectFile *object = tracer->object;
  const uint8_t *members = contents_of(object, group) + sizeof(uint32_t);
  const size_t count = group->size / sizeof(uint32_t) - 1;
  const char *signature = raw_symbol_name(object, group->info);
  SectionOrigin origin = {};
  for (size_t i = 0; i < count && !origin.file; i++)
    origin = object->origins[read32(members + i * sizeof(uint32_t))];
  origin = origin.file ? origin : origin_of_name(tracer, signature, false);
  for (size_t i = 0; i < count; i++) {
    const uint32_t member = read32(members + i * sizeof(uint32_t));
    set_origin(object, member, origin);
    object->origins[member].leaves_group = final_mark(signature).kind == MARK_GROUP;
  }
}

// The length of the name without the symbol that LLVM appended, or 0.
static size_t get_plain_name_length(const char *name) {
  // LLVM keeps the last dot of a prefix such as ".text.unlikely.".
  static const char *const prefixes[] = {".text.hot.", ".text.unlikely.", ".text.unknown.",
                                         ".text.startup.", ".text.exit."};
  static const char *const plain_names[] = {
      ".text", ".rodata", ".data.rel.ro", ".data", ".bss", ".tdata", ".tbss", ".gcc_except_table"};
  for (size_t i = 0; i < COUNT_OF(prefixes); i++)
    if (starts_with(name, prefixes[i]))
      return strlen(prefixes[i]);
  for (size_t i = 0; i < COUNT_OF(plain_names); i++) {
    const size_t length = strlen(plain_names[i]);
    if (starts_with(name, plain_names[i]) && (!name[length] || name[length] == '.'))
      return name[length] ? length : 0;
  }
  return 0;
}

// The name that the section has without LTO.
static const char *restore_section_name(const Tracer *tracer, uint32_t header) {
  const ObjectFile *object = tracer->object;
  const char *name = without_marks(raw_section_name(object, header));
  const uint64_t flags = object->headers[header].flags;
  const size_t length = get_plain_name_length(name);
  // These have the same name under any options.
  if (!length || object->assembly_file || has_final_name(object, header) ||
      flags & (SHF_GROUP | SHF_MERGE | SHF_GNU_RETAIN | SHF_LINK_ORDER) ||
      starts_with(name, ".text.split.") || starts_with(name, ".text.eh."))
    return name;
  const char *plain_name = copy_string(name, length);
  const bool is_private = starts_with(name + length, "..L");
  // A private symbol loses its prefix while it is promoted.
  if (!is_private && !(flags & SHF_EXECINSTR) && tracer->has_symbol[header] &&
      final_mark(raw_section_name(object, header)).kind == MARK_PRIVATE)
    name = format_string("%s..L%s", plain_name, name + length + 1);
  // Jump tables and exception tables are named for their function.
  const bool is_for_function = !tracer->has_symbol[header] && !is_private && !(flags & SHF_WRITE);
  const LoweredSurroundings *surroundings = tracer->surroundings;
  return surroundings->uses_split_name(surroundings->context, object->origins[header].file,
                                       plain_name, name, flags, is_for_function)
             ? name
             : plain_name;
}

// Hands origins from sections to those that they refer to, or the other way.
static void trace_relocations(ObjectFile *object, bool is_towards_targets) {
  for (uint32_t i = 1; i < object->header_count; i++) {
    const SectionHeader *header = &object->headers[i];
    if (!is_relocation_section(header) || !(object->headers[header->info].flags & SHF_ALLOC) ||
        (object->origins[header->info].file != nullptr) != is_towards_targets)
      continue;
    const RelocationTable relocations = elf_read_relocations(object, header);
    for (size_t j = 0; j < relocations.count; j++) {
      const uint32_t target = symbol_section_index(object, relocations.items[j].symbol);
      if (target && is_towards_targets)
        set_origin(object, target, object->origins[header->info]);
      else if (target)
        set_origin(object, header->info, object->origins[target]);
    }
  }
}

InputFile *elf_trace_lowered_object(InputFile *file, InputFile *fallback,
                                    const LoweredSurroundings *surroundings) {
  ObjectFile *object = file->object;
  const Tracer tracer = {object, surroundings, NEW_ARRAY(bool, object->header_count)};
  object->origins = NEW_ARRAY(SectionOrigin, object->header_count + file->symbol_count);
  trace_symbols(&tracer);
  for (uint32_t i = 1; i < object->header_count; i++)
    trace_section_name(&tracer, i);
  for (uint32_t i = 1; i < object->header_count; i++)
    if (object->headers[i].type == SHT_GROUP)
      trace_group(&tracer, &object->headers[i]);
  trace_relocations(object, true);
  trace_relocations(object, false);

  InputFile *first = nullptr;
  for (uint32_t i = 1; i < object->header_count; i++) {
    InputFile *origin = object->origins[i].file;
    first = origin && (!first || file_order(origin) < file_order(first)) ? origin : first;
  }
  first = first ? first : fallback;
  for (uint32_t i = 0; i < object->header_count; i++) {
    SectionOrigin *origin = &object->origins[i];
    set_origin(object, i, (SectionOrigin){.file = first});
    origin->order = origin->order << 32 | i;
    origin->name = restore_section_name(&tracer, i);
  }
  for (uint32_t i = 0; i < file->symbol_count; i++)
    if (file->symbols[i].use == USE_COMMON) {
      const SectionOrigin origin =
          origin_of_name(&tracer, raw_symbol_name(object, object->first_global + i), true);
      object->origins[object->header_count + i] = (SectionOrigin){
          .file = origin.file ? origin.file : first, .order = UINT64_C(1) << 63 | origin.order};
    }
  return first;
}

void elf_demote_lowered_symbols(const InputFile *file) {
  for (uint32_t i = 0; i < file->symbol_count; i++) {
    Symbol *symbol = file->symbols[i].symbol;
    if (!is_winner(file, i) || !first_mark(symbol->name).start)
      continue;
    const MarkKind kind = final_mark(symbol->name).kind;
    symbol->name = without_marks(symbol->name);
    symbol->name_length = (uint32_t)strlen(symbol->name);
    symbol->is_file_local = true;
    symbol->is_temporary = kind == MARK_PRIVATE;
  }
}

void elf_restore_lowered_sections(ObjectFile *file) {
  for (uint32_t i = 1; i < file->header_count; i++) {
    InputSection *section = file->sections[i];
    if (!section)
      continue;
    section->name = file->origins[i].name;
    if (file->origins[i].leaves_group) {
      section->flags &= ~(uint32_t)SHF_GROUP;
      section->is_in_group = false;
    }
  }
}
