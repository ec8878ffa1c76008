// --gc-sections: keeps the sections that relocations reach from the roots.
//
// Threads walk breadth first from a share of the frontier each. A walk that has gone on for a while
// hands what it has left to the next round, so that one deep root does not occupy one thread.
//
// As in GNU ld, the walk takes no notice of /DISCARD/: a discarded section that is a root, or that
// a root reaches, keeps what it refers to. Zephyr keeps its interrupt handlers that way.

#include "passes/dependents.h"
#include "passes/eh_frame.h"
#include "passes/merge.h"
#include "passes/passes.h"
#include "passes/prefetch.h"
#include "script/syntax.h"
#include "tenon/support/map.h"
#include "tenon/support/parallel.h"

enum { SECTIONS_PER_WALK = 2048, WALKS_PER_THREAD = 8 };

typedef struct LivenessLog {
  Map reasons; // by the section's address
} LivenessLog;

// The sections of one name, which a reference to its __start_ or __stop_ symbol keeps.
typedef struct {
  InputSectionList sections;
  atomic_bool is_marked;
} Namesakes;

typedef struct {
  const ElfLink *link;
  const Map *namesakes;          // by the name of either symbol
  atomic_bool *needs_final_pass; // see finish_file
  InputSectionList queue;
  size_t done;
  char padding[64]; // keeps neighbours out of each other's cache line
} Walk;

static void record_liveness(LivenessLog *log, InputSection *section, Liveness cause) {
  InputSection **key = NEW(InputSection *);
  *key = section;
  Liveness *copy = NEW(Liveness);
  *copy = cause;
  *map_slot(&log->reasons, (const void *)key, sizeof(void *)) = copy;
}

Liveness elf_why_live(const ElfLink *link, const InputSection *section) {
  const Liveness *cause =
      link->liveness ? map_find(&link->liveness->reasons, (const void *)&section, sizeof(void *))
                     : nullptr;
  return cause ? *cause : (Liveness){};
}

static inline void mark(Walk *walk, InputSection *section, Liveness cause) {
  // Two threads may both pass this test. The section is then walked twice, which does no harm.
  if (atomic_load_explicit(&section->is_live, memory_order_relaxed) || !section->file)
    return;
  if (section->is_discarded) {
    if (section->flags & SHF_LINK_ORDER)
      return;
    *walk->needs_final_pass = true;
  }
  atomic_store_explicit(&section->is_live, true, memory_order_relaxed);
  if (walk->link->liveness)
    record_liveness(walk->link->liveness, section, cause);
  // Queueing an .eh_frame section would prefetch its relocations, which the walk does not follow.
  if (section->kind != SECTION_EH_FRAME || section->has_dependents)
    vector_push(&walk->queue, section);
}

static void mark_whole(Walk *walk, InputSection *section, Liveness cause) {
  if (section->kind == SECTION_MERGEABLE)
    mark_all_pieces(section);
  mark(walk, section, cause);
}

static void mark_enclosed(Walk *walk, const Symbol *bound, Liveness cause) {
  Namesakes *namesakes = map_find_string(walk->namesakes, bound->name);
  if (!atomic_exchange(&namesakes->is_marked, true))
    FOR_EACH (section, &namesakes->sections)
      mark_whole(walk, *section, cause);
}

static void follow_relocations(Walk *walk, const InputSection *section,
                               const Relocation *relocations, size_t count,
                               const InputSection *referrer) {
  const ObjectFile *file = section->file;
  for (const Relocation *next = relocations; next != relocations + count; next++) {
    if (next->symbol >= file->symbol_count)
      continue; // the scan reports it
    const Referent referent = referent_of(file, next->symbol);
    if (!referent.section) {
      if (referent.symbol && referent.symbol->is_section_bound)
        mark_enclosed(walk, referent.symbol, (Liveness){.referrer = referrer});
      continue;
    }
    if (referent.section->kind == SECTION_MERGEABLE)
      mark_piece(referent.section,
                 referent.value + (referent.type == STT_SECTION ? (uint64_t)next->addend : 0));
    mark(walk, referent.section, (Liveness){.referrer = referrer});
  }
}

// -r leaves .eh_frame whole, without letting it keep the functions that it describes.
static void follow_whole_eh_frame(Walk *walk, const InputSection *section) {
  for (uint32_t i = 0; i < section->relocation_count; i++) {
    const Relocation *relocation = &section->relocations[i];
    const Referent referent = referent_of(section->file, relocation->symbol);
    if (referent.symbol || !referent.section || !(referent.section->flags & SHF_EXECINSTR))
      follow_relocations(walk, section, relocation, 1, section);
  }
}

static bool is_whole_eh_frame(const Options *options, const InputSection *section) {
  return is_relocatable(options) && strings_equal(section->name, ".eh_frame");
}

// A user's rule may put an unallocated section into the image, so it is collected like any other.
static bool is_collected_metadata(const ElfLink *link, const InputSection *section) {
  return section->rule && link->script->rules.items[section->rule]->is_from_user &&
         !section->is_discarded && !is_debug_section(section->name);
}

// Debug information refers to every function, and an FDE lives with its function instead.
static bool keeps_relocation_targets(const ElfLink *link, const InputSection *section) {
  if (section->flags & SHF_ALLOC)
    return section->kind != SECTION_EH_FRAME &&
           !(section->is_discarded && strings_equal(section->name, ".eh_frame"));
  return section->type == SHT_NOTE || section->flags & SHF_GNU_RETAIN ||
         (section->is_kept && !section->is_in_group) || is_collected_metadata(link, section);
}

static void follow_section(Walk *walk, const InputSection *section) {
  if (is_whole_eh_frame(walk->link->options, section) && !section->is_discarded)
    follow_whole_eh_frame(walk, section);
  else if (section->relocation_count && keeps_relocation_targets(walk->link, section))
    follow_relocations(walk, section, section->relocations, section->relocation_count, section);
  if (!section->has_dependents)
    return;
  FOR_EACH_DEPENDENT (dependent, section) {
    const EhRecord *fde = dependent->record;
    if (!fde) {
      mark(walk, dependent->section, (Liveness){.referrer = section});
      continue;
    }
    // An FDE's first relocation is to the function itself.
    const EhRecord *cie = fde_cie(dependent->section, fde);
    const Relocation *relocations = dependent->section->relocations;
    follow_relocations(walk, dependent->section, relocations + fde->first_relocation + 1,
                       fde->relocation_count - 1, section);
    follow_relocations(walk, dependent->section, relocations + cie->first_relocation,
                       cie->relocation_count, section);
  }
}

static void mark_symbol(Walk *walk, Symbol *symbol, const char *reason) {
  symbol = resolver_file_definition(walk->link->resolver, symbol);
  if (symbol->is_section_bound)
    mark_enclosed(walk, symbol, (Liveness){.reason = reason});
  if (!symbol->section)
    return;
  if (symbol->section->kind == SECTION_MERGEABLE)
    mark_piece(symbol->section, symbol->value);
  mark(walk, symbol->section, (Liveness){.reason = reason});
}

static bool is_run_by_name(const char *name) {
  return name[0] == '.' && name[1] != 't' &&
         (strings_equal(name, ".init") || strings_equal(name, ".fini") ||
          strings_equal(name, ".jcr") || starts_with(name, ".ctors") ||
          starts_with(name, ".dtors") || starts_with(name, ".init_array") ||
          starts_with(name, ".fini_array"));
}

static bool is_run_at_start_or_exit(const InputSection *section) {
  return section->type == SHT_INIT_ARRAY || section->type == SHT_FINI_ARRAY ||
         section->type == SHT_PREINIT_ARRAY || is_run_by_name(section->name);
}

static const char *root_reason(const ElfLink *link, const InputSection *section) {
  if (section->is_kept)
    return section->flags & SHF_ALLOC || !section->is_in_group ? "KEEP in the script"
                                                               : "it takes no memory";
  if (section->flags & SHF_GNU_RETAIN)
    return "the retain attribute";
  if (linked_section(section))
    return nullptr;
  // In a final link that is for the script to say, with KEEP.
  if (is_relocatable(link->options) && is_run_at_start_or_exit(section))
    return "it runs at start-up or exit";
  if (section->is_in_group)
    return nullptr;
  if (section->type == SHT_NOTE)
    return "it is a note";
  return section->flags & SHF_ALLOC || section->is_discarded || is_collected_metadata(link, section)
             ? nullptr
             : "it takes no memory";
}

// Such a section, like .comment, stays if any of its file's code or data does.
static bool lives_with_file(const ElfLink *link, const InputSection *section) {
  return !(section->flags & (SHF_ALLOC | SHF_LINK_ORDER)) && !section->is_in_group &&
         !section->relocation_count && is_collected_metadata(link, section);
}

// Takes the marks off discarded sections, and keeps the sections that live with their file.
static void finish_file(ElfLink *link, ObjectFile *file) {
  // One of LTO's objects may hold only a part of a source file.
  bool is_file_live = is_lto_output(file->input);
  FOR_EACH_SECTION (section, file) {
    is_file_live |= section->is_live && section->flags & SHF_ALLOC && section->type != SHT_NOTE;
    if (section->is_discarded)
      section->is_live = false;
  }
  if (is_file_live)
    FOR_EACH_SECTION (section, file)
      if (lives_with_file(link, section))
        section->is_live = true;
}

// Marks only the file's own sections, so no other thread's clearing can undo it.
static void mark_file_roots(void *context, size_t index) {
  Walk *walk = (Walk *)context + index;
  const ElfLink *link = walk->link;
  const Options *options = link->options;
  const ObjectFile *file = link->objects.items[index];
  FOR_EACH_SECTION (section, file) {
    atomic_store_explicit(&section->is_live, false, memory_order_relaxed);
    const char *reason = root_reason(link, section);
    if (reason)
      mark_whole(walk, section, (Liveness){.reason = reason});
    else if (lives_with_file(link, section))
      *walk->needs_final_pass = true;
    if (is_whole_eh_frame(options, section) && !section->is_discarded) {
      check_relocations(section);
      mark_whole(walk, section, (Liveness){.reason = "it is unwind information"});
    }
  }

  const InputFile *input = file->input;
  if (!link->is_dynamic && !options->gc_keep_exported)
    return;
  for (uint32_t i = 0; i < input->symbol_count; i++) {
    Symbol *symbol = input->symbols[i].symbol;
    if (is_winner(input, i) && (symbol->is_exported || (options->gc_keep_exported &&
                                                        symbol->visibility == VISIBILITY_DEFAULT)))
      mark_symbol(walk, symbol, "the symbol is exported");
  }
}

static void continue_walk(void *context, size_t index) {
  Walk *walk = (Walk *)context + index;
  for (size_t ready = 0; walk->done < MIN(walk->queue.count, SECTIONS_PER_WALK); walk->done++) {
    if (walk->done == ready)
      ready +=
          prefetch_sections(walk->queue.items + ready, walk->queue.count - ready, FOR_COLLECTING);
    follow_section(walk, walk->queue.items[walk->done]);
  }
}

static void gather(InputSectionList *frontier, Walk *walks, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (walks[i].queue.count)
      vector_append(frontier, walks[i].queue.items + walks[i].done,
                    walks[i].queue.count - walks[i].done);
    walks[i].queue.count = walks[i].done = 0;
  }
}

static Walk *create_walks(const Walk *model, size_t count) {
  Walk *walks = NEW_ARRAY(Walk, count);
  for (size_t i = 0; i < count; i++)
    walks[i] = (Walk){.link = model->link,
                      .namesakes = model->namesakes,
                      .needs_final_pass = model->needs_final_pass};
  return walks;
}

static void walk_in_parallel(Walk *all) {
  InputSectionList *frontier = &all->queue;
  const size_t limit = (size_t)parallel_thread_count() * WALKS_PER_THREAD;
  Walk *walks = create_walks(all, limit);
  while (frontier->count) {
    const size_t taken = MIN(frontier->count, limit * SECTIONS_PER_WALK / 2);
    const size_t count = MIN(taken, limit);
    frontier->count -= taken;
    for (size_t i = 0; i < count; i++)
      vector_append(&walks[i].queue, frontier->items + frontier->count + taken * i / count,
                    taken * (i + 1) / count - taken * i / count);
    parallel_for(count, continue_walk, walks);
    gather(frontier, walks, count);
  }
}

static Namesakes *watch_bounds(const ElfLink *link, Map *by_symbol, SymbolList *exported,
                               const char *name) {
  static const char *const prefixes[] = {"__start_", "__stop_"};
  Namesakes *namesakes = NEW(Namesakes);
  for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
    Symbol *bound =
        symbol_table_find(link->resolver->table, format_string("%s%s", prefixes[i], name));
    // Code that names a script's own __start_ symbol expects the section there just as much.
    if (bound && (!is_defined_here(bound) || bound->state == SYMBOL_ASSIGNED)) {
      bound->is_section_bound = true;
      *map_string_slot(by_symbol, bound->name) = namesakes;
      if (bound->is_in_shared)
        vector_push(exported, bound);
    }
  }
  return namesakes;
}

static Map find_namesakes(const ElfLink *link, SymbolList *exported) {
  Map by_section = {}, by_symbol = {};
  FOR_EACH (file, &link->objects) {
    FOR_EACH (section, &(*file)->named_sections) {
      const char *name = (*section)->name;
      // Older glibc relies on this rule, whatever -z start-stop-gc says.
      if (linked_section(*section) ||
          (link->options->start_stop_gc && !starts_with(name, "__libc_")))
        continue;
      Namesakes **slot = (Namesakes **)map_string_slot(&by_section, name);
      if (!*slot)
        *slot = watch_bounds(link, &by_symbol, exported, name);
      vector_push(&(*slot)->sections, *section);
    }
  }
  return by_symbol;
}

void elf_collect_garbage(ElfLink *link) {
  const Options *options = link->options;
  if (!options->gc_sections)
    return;
  // For reports the walk is serial: each chain is the shortest, and repeatable.
  const bool explains = options->report.explain.count || options->report.why_live.count;
  const size_t count = link->objects.count;
  SymbolList exported_bounds = {};
  const Map namesakes = find_namesakes(link, &exported_bounds);
  atomic_bool needs_final_pass = false;
  Walk all = {.link = link, .namesakes = &namesakes, .needs_final_pass = &needs_final_pass};
  Walk *roots = create_walks(&all, count);
  if (explains) {
    link->liveness = NEW(LivenessLog);
    for_each_object(link, check_live_relocations);
    for (size_t i = 0; i < count; i++)
      mark_file_roots(roots, i);
  } else {
    parallel_for(count, mark_file_roots, roots);
  }
  FOR_EACH (requirement, &link->resolver->requirements)
    mark_symbol(&all, requirement->symbol, requirement->reason);
  FOR_EACH (bound, &exported_bounds)
    mark_symbol(&all, *bound, "a shared library refers to its bounds");
  gather(&all.queue, roots, count);
  if (explains)
    for (size_t i = 0; i < all.queue.count; i++)
      follow_section(&all, all.queue.items[i]);
  else
    walk_in_parallel(&all);
  if (needs_final_pass)
    for_each_object(link, finish_file);
}
