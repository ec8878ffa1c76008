// Names files, definitions and sections as the user knows them.
#include "places.h"

#include "names.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/files.h"
#include "tenon/support/map.h"

#include <fnmatch.h>

// The folders before ".." may be symbolic links, so only the file system can shorten the path.
const char *tidy_path(const char *path) {
  const char *name = file_name_of(path);
  const bool is_roundabout = path[0] == '/' && strstr(path, "/../");
  const char *folder =
      is_roundabout ? realpath(copy_string(path, (size_t)(name - path)), nullptr) : nullptr;
  return folder ? format_string("%s/%s", folder, name) : path;
}

// What Clang and GCC make when one command both compiles and links.
static bool is_temporary_object(const InputFile *file) {
  const char *folder = getenv("TMPDIR");
  const char *name = file_name_of(file->path);
  return !file->member &&
         (starts_with(file->path, "/tmp/") ||
          (folder && *folder && starts_with(file->path, folder))) &&
         (fnmatch("*-[0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f].o", name, 0) == 0 ||
          fnmatch("cc??????.o", name, 0) == 0);
}

static const char *source_name(const InputFile *file) {
  if (file->kind == FILE_BITCODE)
    return ir_source_name(file);
  const ObjectFile *object =
      file->kind == FILE_OBJECT || file->kind == FILE_GCC_IR ? file->object : nullptr;
  for (uint32_t i = 1; object && i < object->first_global; i++)
    if (object->symbols[i].type == STT_FILE)
      return object->symbol_names + object->symbols[i].name;
  return "";
}

static const char *choose_name(const InputFile *file) {
  if (file->is_gcc_lto_output)
    return file->name;
  const char *source = is_temporary_object(file) ? source_name(file) : "";
  if (strchr(source, '.'))
    return source;
  const char *path = tidy_path(file->path);
  return path == file->path ? file->name
                            : format_string("%s%s", path, file->name + strlen(file->path));
}

const char *shown_name(const InputFile *file) {
  static Map chosen;
  void **slot = map_string_slot(&chosen, file->name);
  if (!*slot)
    *slot = (void *)choose_name(file);
  return *slot;
}

static Definition bitcode_definition(const InputFile *file, const char *name) {
  const IrGlobal global = ir_inspect(file, name);
  return (Definition){file, source_line(global.source_file, global.line), global.is_zero};
}

static Definition object_definition(Mention mention) {
  const ObjectFile *object = mention.file->object;
  const uint32_t index = object->first_global + mention.index;
  const uint32_t section = symbol_section_index(object, index);
  const ElfSymbol *symbol = &object->symbols[index];
  Definition definition = {.file = mention.file,
                           .source = definition_line(object, object->symbol_names + symbol->name)};
  if (!section)
    return definition;
  if (object->origins && object->origins[section].file)
    definition.file = object->origins[section].file;
  definition.is_zero = object->headers[section].type == SHT_NOBITS;
  if (!definition.source.file) { // assembly has only a line table
    const FrameList frames = frames_at(object, section, symbol->value);
    if (frames.count)
      definition.source = frames.items[0].source;
  }
  return definition;
}

Definition definition_of(Mention mention) {
  if (mention.file->kind == FILE_BITCODE)
    return bitcode_definition(mention.file, mentioned(mention)->symbol->name);
  if (mention.file->kind == FILE_OBJECT || mention.file->kind == FILE_LOWERED)
    return object_definition(mention);
  return (Definition){.file = mention.file};
}

// Line 0 stands for code that the compiler could not attribute to a line.
const char *at_line(SourceLine source) {
  if (!source.file)
    return "";
  return source.line ? format_string(" at %s:%u", tidy_path(source.file), source.line)
                     : format_string(" at %s", tidy_path(source.file));
}

const char *describe_file_line(const InputFile *file, SourceLine source) {
  const char *name = shown_name(file);
  if (source.line && source.file && strings_equal(file_name_of(source.file), file_name_of(name)))
    return format_string("%s:%u", source.file, source.line);
  return format_string("%s%s", name, at_line(source));
}

const char *describe_definition(const InputFile *file, const char *name) {
  return describe_file_line(file, file->kind == FILE_BITCODE ? bitcode_definition(file, name).source
                                                             : definition_line(file->object, name));
}

const char *describe_mention(Mention mention) {
  if (!is_definition(mention) && mention.file->kind != FILE_BITCODE)
    return shown_name(mention.file);
  const Definition definition = definition_of(mention);
  return describe_file_line(definition.file, definition.source);
}

const InputFile *input_of(const InputSection *section) {
  const InputFile *file = section->file ? section_origin(section) : nullptr;
  return file && file->kind != FILE_INTERNAL ? file : nullptr;
}

const char *origin_name(const InputSection *section) {
  return input_of(section) ? shown_name(input_of(section)) : "<linker>";
}

const char *describe_section(const InputSection *section) {
  return format_string("%s:(%s)", origin_name(section), section->name);
}

const char *describe_contents(const InputSection *section) {
  const LabelList labels = labels_in(section);
  if (!labels.count)
    return describe_section(section);
  return format_string("%s in %s", brief_name(labels.items[0].name, PLACE_NAME_LIMIT),
                       describe_section(section));
}

const char *requirement_of(const Resolver *resolver, const Symbol *symbol) {
  FOR_EACH (requirement, &resolver->requirements)
    if (requirement->symbol == symbol)
      return requirement->reason;
  return nullptr;
}

const char *referrer_name(const InputFile *file) {
  return is_lto_output(file) ? "code generated by LTO" : file->name;
}

const char *describe_extraction(const Resolver *resolver, const InputFile *file) {
  if (!file->extracted_for)
    return nullptr;
  const char *name = brief_name(file->extracted_for->name, PLACE_NAME_LIMIT);
  const InputFile *user = file->extracted_by;
  if (user)
    return format_string("%s refers to %s",
                         is_lto_output(user) ? referrer_name(user) : shown_name(user), name);
  const char *reason = requirement_of(resolver, file->extracted_for);
  return format_string("%s is required by %s", name, reason ? reason : "the link");
}
