// Reads the scripts of a link, in order, into one Script.
#include "implicit_scripts.h"
#include "parser.h"

Script *script_create(const Options *options) {
  Script *script = NEW(Script);
  script->options = options;
  script->file_classes = NEW(Map);
  vector_push(&script->rules, nullptr);
  intern_file_pattern(script, "*");
  return script;
}

const ScriptSettings *script_settings(const Script *script) { return &script->settings; }

static ScriptReading read_text(Script *script, const char *path, const char *text,
                               bool is_from_user) {
  ScriptReading reading = {.is_from_user = is_from_user};
  Parser parser = {.lexer = lexer_start(path, text), .script = script, .reading = &reading};
  parse_script(&parser);
  return reading;
}

// Returns whether the name is new.
static bool note_input(Script *script, const char *name) {
  void **slot = map_string_slot(&script->named_inputs, name);
  const bool is_new = !*slot;
  *slot = script;
  return is_new;
}

// A file pattern such as crt0.o makes that file an input, unless it is one already. If there is no
// such file, the pattern may still match an archive's member.
static void add_literal_files(Script *script, ScriptReading *reading) {
  if (reading->literal_files.count && !script->has_noted_command_line) {
    script->has_noted_command_line = true;
    FOR_EACH (item, &script->options->inputs) {
      if (item->kind == INPUT_FILE)
        note_input(script, item->name);
      else if (item->kind == INPUT_LIBRARY)
        note_input(script,
                   *item->name == ':' ? item->name + 1 : format_string("lib%s.a", item->name));
    }
  }
  FOR_EACH (item, &reading->inputs)
    if (item->kind == INPUT_FILE)
      note_input(script, item->name);
  if (script->settings.startup)
    note_input(script, script->settings.startup);
  FOR_EACH (file, &reading->literal_files) {
    vector_push(&script->settings.named_files, file->name);
    if (!note_input(script, file->name))
      continue;
    if (find_script_file(script, file->name))
      vector_push(&reading->inputs, (InputItem){.kind = INPUT_FILE, .name = file->name});
    else
      vector_push(&script->unfound_files, *file);
  }
  vector_free(&reading->literal_files);
}

InputItemList script_read(Script *script, const char *path, Bytes bytes, bool replaces_default) {
  if (replaces_default && !bytes.size && !strings_equal(path, "/dev/null"))
    report_warning("the linker script %s is empty, so the layout starts at address 0", path);
  const ScriptPosition start = get_script_position(script);
  ScriptReading reading = read_text(script, path, decode_text(path, bytes), true);
  if (!replaces_default && !reading.has_insert && script->outputs.count > start.output_count) {
    report_warning("%s is an input file, so its output sections follow the main script's and get "
                   "only what that leaves; pass it with -T, or end it with INSERT",
                   path);
    defer_statements(script, start);
  }
  script->replaces_default |= replaces_default && !reading.has_insert;
  add_literal_files(script, &reading);
  return reading.inputs;
}

void script_read_defsym(Script *script, const char *assignment) {
  ScriptReading reading = {.is_from_user = true};
  Parser parser = {
      .lexer = lexer_start("--defsym", assignment), .script = script, .reading = &reading};
  if (!parse_assignment(&parser, &script->statements))
    fail_at(lexer_location(&parser.lexer), "expected symbol=expression");
  if (*parser.lexer.at)
    fail_expecting(&parser.lexer, "the end of the expression");
}

static void resolve_region_aliases(Script *script) {
  FOR_EACH (alias, &script->region_aliases) {
    void *region = map_find_string(&script->regions_by_name, alias->region.name);
    if (!region)
      fail_at(alias->region.location, "MEMORY declares no region %s", alias->region.name);
    void **slot = map_string_slot(&script->regions_by_name, alias->alias.name);
    if (*slot)
      fail_at(alias->alias.location, "%s already names a memory region", alias->alias.name);
    *slot = region;
  }
}

void script_finish(Script *script) {
  if (!script->replaces_default)
    read_text(script, BUILTIN_SCRIPT_PATH, script_builtin_text(script->options), false);
  append_deferred_statements(script);
  resolve_region_aliases(script);
  read_version_options(script);
}
