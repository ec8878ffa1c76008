// What LTO and garbage collection kept, and why: --why-live and --print-gc-sections.
#include "map.h"
#include "names.h"
#include "places.h"
#include "results.h"
#include "tenon/ir.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/map.h"

static StringList bitcode_definitions(const InputFile *file) {
  StringList names = ir_statics(file);
  for (uint32_t i = 0; i < file->symbol_count; i++)
    if (is_winner(file, i))
      vector_push(&names, file->symbols[i].symbol->name);
  return names;
}

static const char *home_key(const InputFile *file, const char *name) {
  return format_string("%u %s", file->id, name);
}

static void add_removed_by_lto(const ElfLink *link, StringList patterns, HomeList *homes) {
  Map housed = {};
  Map successors = {};
  for (size_t i = homes->count; i-- > 0;) {
    const Home home = homes->items[i];
    if (home.file->kind == FILE_BITCODE)
      *map_string_slot(home.original ? &successors : &housed,
                       home_key(home.file, home.original ? home.original : home.name)) =
          (void *)home.name;
  }
  FOR_EACH (file, &link->resolver->files) {
    const StringList names =
        (*file)->kind == FILE_BITCODE ? bitcode_definitions(*file) : (StringList){};
    FOR_EACH (name, &names) {
      const char *key = name_matches(*name, patterns) ? home_key(*file, *name) : nullptr;
      if (key && !map_find_string(&housed, key))
        vector_push(
            homes,
            (Home){.name = *name, .file = *file, .successor = map_find_string(&successors, key)});
    }
  }
}

// null unless the optimiser made the name by adding to another. C's local statics have dots too.
static const char *original_name(const InputFile *file, const char *name) {
  if (file->kind != FILE_BITCODE || !strchr(name, '.') || ir_was_reached((IrName){file, name}))
    return nullptr;
  char *stem = copy_string(name, strlen(name));
  for (char *dot; (dot = strrchr(stem, '.'));) {
    *dot = '\0';
    if (ir_was_reached((IrName){file, stem}))
      return stem;
  }
  return nullptr;
}

HomeList homes_matching(const ElfLink *link, StringList patterns) {
  HomeList homes = {};
  FOR_EACH (object, &link->objects) {
    for (uint32_t i = 0; i < (*object)->section_count; i++) {
      const InputSection *section = (*object)->sections[i];
      const LabelList labels = section ? labels_in(section) : (LabelList){};
      FOR_EACH (label, &labels) {
        const InputFile *file = section_origin(section);
        const char *original = original_name(file, label->name);
        if (!label->has_lost &&
            (name_matches(label->name, patterns) || (original && name_matches(original, patterns))))
          vector_push(&homes, (Home){label->name, file, section, label, .original = original});
      }
    }
  }
  add_removed_by_lto(link, patterns, &homes);
  return homes;
}

// A section may hold many functions; this names the one that has the reference.
static const char *describe_referrer(const InputSection *referrer, const InputSection *target) {
  for (uint32_t i = 0; i < referrer->relocation_count; i++) {
    const Relocation *relocation = &referrer->relocations[i];
    const InputSection *named = referent_of(referrer->file, relocation->symbol).section;
    if (named != target && named != folded_twin(target))
      continue;
    const Label *label = named ? label_at(referrer, relocation->offset) : nullptr;
    if (label)
      return format_string("%s in %s", brief_name(label->name, PLACE_NAME_LIMIT),
                           describe_section(referrer));
  }
  return describe_contents(referrer);
}

static StringList chain_of_sections(const ElfLink *link, const InputSection *section) {
  StringList lines = {};
  Liveness liveness = elf_why_live(link, section);
  while (liveness.referrer) {
    vector_push(&lines,
                format_string("referenced by %s", describe_referrer(liveness.referrer, section)));
    section = liveness.referrer;
    liveness = elf_why_live(link, section);
  }
  vector_push(&lines, format_string("%s a root: %s", lines.count ? "which is" : "its section is",
                                    liveness.reason ? liveness.reason : "it is never collected"));
  return lines;
}

static StringList chain_in_ir(IrName definition) {
  StringList lines = {};
  for (IrName user; (user = ir_reached_from(definition)).file; definition = user)
    vector_push(&lines,
                format_string("referenced by %s in %s", brief_name(user.name, PLACE_NAME_LIMIT),
                              shown_name(user.file)));
  vector_push(&lines,
              format_string("%s: %s", lines.count ? "which LTO must keep" : "LTO must keep it",
                            ir_root_reason(definition)));
  return lines;
}

StringList liveness_chain(const ElfLink *link, Home home) {
  StringList lines = {};
  if (home.section && !home.section->is_live && !folded_twin(home.section))
    return lines;
  if (home.section && link->options->gc_sections)
    return chain_of_sections(link, home.section);
  const IrName definition = {home.file, home.original ? home.original : home.name};
  if (ir_was_reached(definition))
    return chain_in_ir(definition);
  if (home.section)
    vector_push(&lines, "every section is kept without --gc-sections");
  return lines;
}

const char *describe_removal(Home home) {
  if (home.successor)
    return format_string("%s takes its place", display_name(home.successor));
  return ir_was_reached((IrName){home.file, home.name}) ? "each use was inlined or optimised away"
                                                        : "nothing that is kept refers to it";
}

const char *describe_absence(const ElfLink *link, const InputSection *section) {
  if (folded_twin(section))
    return format_string("--icf folded it into %s", describe_contents(folded_twin(section)));
  const char *place = section->is_discarded ? layout_rule_place(link->layout, section) : nullptr;
  if (place)
    return format_string("its section %s is discarded by %s at %s", section->name,
                         layout_rule_text(link->layout, section), place);
  if (section->is_discarded || !link->options->gc_sections)
    return format_string("its section %s is discarded", section->name);
  return format_string("--gc-sections removed its section %s: nothing live refers to it",
                       section->name);
}

void print_why_live(const ElfLink *link) {
  const HomeList homes = homes_matching(link, link->options->report.why_live);
  FOR_EACH (home, &homes) {
    const InputSection *section = home->section;
    const StringList chain = liveness_chain(link, *home);
    printf("%s symbol: %s in %s\n",
           !chain.count ? "dead"
           : section    ? "live"
                        : "inlined",
           display_name(home->name), section ? describe_section(section) : shown_name(home->file));
    FOR_EACH (line, &chain)
      printf(">>> %s\n", *line);
    if (!section)
      printf(">>> LTO removed it: %s\n", describe_removal(*home));
    else if (!section->is_live)
      printf(">>> %s\n", describe_absence(link, section));
  }
  if (!homes.count)
    report_warning("--why-live: no object in the link defines such a symbol; --explain tells more");
}

// LTO drops most of what garbage collection would, before there are sections.
static void print_unused_bitcode(const InputFile *file) {
  StringList names = {};
  for (uint32_t i = 0; i < file->symbol_count; i++)
    if (is_winner(file, i) && ir_was_unreachable(file, i))
      vector_push(&names, file->symbols[i].symbol->name);
  const StringList statics = ir_statics(file);
  FOR_EACH (name, &statics)
    if (!ir_was_reached((IrName){file, *name}))
      vector_push(&names, *name);
  FOR_EACH (name, &names)
    printf("removing unused symbol %s in %s\n", display_name(*name), shown_name(file));
}

void print_unused_sections(const ElfLink *link) {
  if (!link->options->gc_sections)
    return;
  FOR_EACH (file, &link->resolver->files)
    if ((*file)->kind == FILE_BITCODE)
      print_unused_bitcode(*file);
  FOR_EACH (object, &link->objects) {
    for (uint32_t i = 0; *object != link->internal && i < (*object)->section_count; i++) {
      const InputSection *section = (*object)->sections[i];
      if (!section || section->is_live || section->is_discarded || folded_twin(section) ||
          !section->size)
        continue;
      // Sections from LTO, and COMMON ones, share their names.
      const bool needs_label = (*object)->origins || section->kind == SECTION_COMMON;
      const LabelList labels = needs_label ? labels_in(section) : (LabelList){};
      printf("removing unused section %s", describe_section(section));
      if (labels.count)
        printf(", which holds %s", display_name(labels.items[0].name));
      putchar('\n');
    }
  }
}
