// Finds the user's file, function and line for a place in the link. LTO makes this hard: it inlines
// across files, so the section that holds an instruction may belong to a file that never named the
// instruction's target. DWARF records such inlining; without it, the IR's references are followed.
#include "names.h"
#include "places.h"
#include "tenon/support/map.h"

#include <inttypes.h>

enum { MAX_FUNCTIONS_SEARCHED = 1000, MAX_FRAMES_SHOWN = 4 };

// The bitcode file whose definition a name means when `user` names it, or null.
static const InputFile *bitcode_defining(const Resolver *resolver, const InputFile *user,
                                         const char *name) {
  if (user && ir_is_static((IrName){user, name}))
    return user;
  const Symbol *symbol = symbol_table_find(resolver->table, name);
  const InputFile *file = symbol ? winning_mention(mentions_of(resolver, symbol)).file : nullptr;
  return file && file->kind == FILE_BITCODE ? file : nullptr;
}

static const char *in_function(const InputFile *file, const char *name, SourceLine source) {
  return format_string("%s in function %s%s", shown_name(file), brief_name(name, PLACE_NAME_LIMIT),
                       at_line(source));
}

static bool is_in_system_header(const Frame *frame) {
  const char *path = frame->source.file;
  return path && path[0] == '/' && strstr(path, "/include/");
}

// Long chains keep their ends, and the user's own innermost functions.
static StringList describe_frames(const Resolver *resolver, const InputSection *section,
                                  FrameList frames) {
  const InputFile **files = NEW_ARRAY(const InputFile *, frames.count);
  files[0] = section_origin(section);
  for (size_t i = 1; i < frames.count; i++) {
    const Frame *frame = &frames.items[i];
    const bool is_foreign = frame->unit != frame[-1].unit && section->file->origins;
    const InputFile *home = is_foreign && frame->function
                                ? bitcode_defining(resolver, nullptr, frame->function)
                                : nullptr;
    files[i] = home ? home : files[i - 1];
  }
  StringList lines = {};
  for (size_t i = frames.count; i-- > 0;) {
    const Frame *frame = &frames.items[i];
    if (!i || !lines.count || (lines.count + 1 < MAX_FRAMES_SHOWN && !is_in_system_header(frame)))
      vector_push(&lines,
                  in_function(files[i], frame->function ? frame->function : "?", frame->source));
  }
  return lines;
}

typedef struct {
  const InputFile *file;
  const char *function;
  size_t caller; // an index into the search's list
} Caller;

// A function that the lowered code still refers to was not inlined into it.
static Map names_still_used(const InputSection *section) {
  Map names = {};
  for (uint32_t i = 0; i < section->relocation_count; i++) {
    const Referent referent = referent_of(section->file, section->relocations[i].symbol);
    const Label *label = referent.section ? label_at(referent.section, referent.value) : nullptr;
    if (label)
      *map_string_slot(&names, label->name) = (void *)label;
  }
  return names;
}

static StringList describe_callers(const Caller *callers, size_t innermost) {
  StringList lines = {};
  for (size_t i = innermost;; i = callers[i].caller) {
    if (!i || lines.count + 1 < MAX_FRAMES_SHOWN)
      vector_push(&lines, in_function(callers[i].file, callers[i].function, (SourceLine){}));
    if (!i)
      return lines;
  }
}

// Searches breadth first, from the function that holds the code, for those that name the target.
// Nothing tells which instruction is whose, so each reference in turn gets the next of them.
static StringList trace_inlining(const Resolver *resolver, const InputSection *section,
                                 const char *function, const Symbol *target, size_t ordinal) {
  Map seen = names_still_used(section);
  Caller queue[MAX_FUNCTIONS_SEARCHED] = {{section_origin(section), function, 0}};
  size_t count = 1;
  StringList lines = {};
  for (size_t next = 0, found = 0; next < count && found <= ordinal; next++) {
    const Caller caller = queue[next];
    StringList references = ir_references((IrName){caller.file, caller.function});
    FOR_EACH (name, &references) {
      if (strings_equal(*name, target->name)) {
        lines = describe_callers(queue, next);
        found++;
        continue;
      }
      if (count == COUNT_OF(queue) || map_find_string(&seen, *name))
        continue;
      *map_string_slot(&seen, *name) = (void *)caller.file;
      const InputFile *file = bitcode_defining(resolver, caller.file, *name);
      if (file)
        queue[count++] = (Caller){file, *name, next};
    }
    vector_free(&references);
  }
  return lines;
}

StringList describe_place(const Resolver *resolver, const InputSection *section, uint64_t offset,
                          const Symbol *target, size_t ordinal) {
  const bool is_code = section->flags & SHF_EXECINSTR;
  const FrameList frames =
      is_code && section->index ? frames_at(section->file, section->index, offset) : (FrameList){};
  if (frames.count && frames.items[0].function)
    return describe_frames(resolver, section, frames);

  const Label *label = label_at(section, offset);
  StringList lines = {};
  if (label && is_code && target && !frames.count && section->file->origins)
    lines = trace_inlining(resolver, section, label->name, target, ordinal);
  if (lines.count)
    return lines;

  SourceLine source = frames.count ? frames.items[0].source : (SourceLine){};
  if (label && !source.file)
    source = definition_line(section->file, label->name);
  // The demangler says what a vtable and its kin are.
  const char *kind = is_code                                    ? "function "
                     : label && starts_with(label->name, "_ZT") ? "the "
                                                                : "variable ";
  const char *holder = label
                           ? format_string("%s%s", kind, brief_name(label->name, PLACE_NAME_LIMIT))
                           : format_string("section %s+0x%" PRIx64, section->name, offset);
  vector_push(&lines, format_string("%s in %s%s", origin_name(section), holder, at_line(source)));
  return lines;
}
