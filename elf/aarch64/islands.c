// Chooses where islands go, and keeps their code.
//
// Code is divided into runs, each followed by its island. A run holds sections of one script rule
// only. Scripts copy, overlay and free code rule by rule (`__ram_start = .; *(.ram) __ram_end =
// .;`), so code must never depend on an island outside its own rule.
#include "aarch64/islands.h"

#include "aarch64/branches.h"
#include "aarch64/instructions.h"
#include "tenon/support/map.h"

enum {
  RUN_SIZE = BRANCH_REACH / 4 * 3, // the rest of the reach is for the island itself
  BATCH_SIZE = 1024,
  EXACT_ROUNDS = 6, // after these, islands grow by more than they need, to end the loop
  // An island opens with a branch over itself, since a section may run on into the next (.init).
  HEADER_SIZE = INSTRUCTION_SIZE,
};

struct Island {
  InputSection *neighbour;
  uint64_t run_size;
  bool is_before;        // the neighbour; otherwise after it
  InputSection *section; // null until it is first needed
  VECTOR(uint32_t) code;
};

typedef struct {
  const InputSection *first;
  Island *after;
  Island *before; // only for one section that is longer than a run
} Run;

typedef struct {
  const OutputSection *output;
  VECTOR(Run) runs;
} OutputRuns;

struct Islands {
  const ElfLink *link;
  const char *section_name;
  Map runs_by_output;
  VECTOR(Island *) all;
  unsigned round;
};

CodeBatchList batch_code(const Layout *layout) {
  CodeBatchList batches = {};
  FOR_EACH (output, &layout->sections) {
    const InputSectionList *members = &(*output)->members;
    if (!is_code((*output)->flags) || (*output)->type == SHT_NOBITS)
      continue;
    for (size_t i = 0; i < members->count; i += BATCH_SIZE)
      vector_push(&batches, (CodeBatch){members->items + i, MIN(BATCH_SIZE, members->count - i)});
  }
  return batches;
}

size_t find_member(InputSection *const *members, size_t count, uint64_t offset) {
  // A walk from page to page wants one of the first few, and each probe is a cache miss.
  size_t reach = 16;
  while (reach < count && members[reach]->offset <= offset)
    reach *= 4;
  count = MIN(count, reach);
  size_t low = 0;
  while (count > 1) {
    const size_t half = count / 2;
    if (members[low + half]->offset <= offset)
      low += half;
    count -= half;
  }
  return low;
}

static Island *add_island(Islands *islands, InputSection *neighbour, uint64_t run_size,
                          bool is_before) {
  Island *island = NEW(Island);
  island->neighbour = neighbour;
  island->run_size = run_size;
  island->is_before = is_before;
  vector_push(&islands->all, island);
  return island;
}

static bool continues_run(const InputSection *first, const InputSection *section) {
  return is_code(section->flags) && section->rule == first->rule &&
         section->offset + section->size - first->offset <= RUN_SIZE;
}

static void divide_into_runs(Islands *islands, const OutputSection *output) {
  OutputRuns *runs = NEW(OutputRuns);
  runs->output = output;
  *map_slot(&islands->runs_by_output, (const void *)&runs->output, sizeof(void *)) = runs;
  InputSection *const *members = output->members.items;
  for (size_t i = 0; i < output->members.count; i++) {
    InputSection *first = members[i];
    if (!is_code(first->flags))
      continue;
    while (i + 1 < output->members.count && continues_run(first, members[i + 1]))
      i++;
    const uint64_t size = members[i]->offset + members[i]->size - first->offset;
    Island *before = size > RUN_SIZE ? add_island(islands, first, size, true) : nullptr;
    vector_push(&runs->runs, (Run){first, add_island(islands, members[i], size, false), before});
  }
}

Islands *islands_create(const ElfLink *link, const char *section_name) {
  Islands *islands = NEW(Islands);
  islands->link = link;
  islands->section_name = section_name;
  FOR_EACH (output, &link->layout->sections)
    if (is_code((*output)->flags))
      divide_into_runs(islands, *output);
  return islands;
}

Island *island_near(const Islands *islands, const InputSection *section, uint64_t offset) {
  const OutputRuns *runs =
      map_find(&islands->runs_by_output, (const void *)&section->output, sizeof(void *));
  if (!runs || !runs->runs.count || !is_code(section->flags))
    return nullptr;
  const Run *run = runs->runs.items;
  for (size_t count = runs->runs.count; count > 1; count -= count / 2)
    if (run[count / 2].first->offset <= section->offset)
      run += count / 2;
  // Code in front of a section moves its start, so that island is the last resort.
  const uint64_t to_end = section->size - offset;
  return run->before && to_end > RUN_SIZE && to_end > offset ? run->before : run->after;
}

Island *find_closest_island(const Islands *islands, uint64_t address) {
  Island *closest = nullptr;
  uint64_t least_distance = UINT64_MAX;
  FOR_EACH (island, &islands->all) {
    const uint64_t start = section_address((*island)->neighbour);
    const uint64_t distance = MAX(start, address) - MIN(start, address);
    if (distance < least_distance) {
      least_distance = distance;
      closest = *island;
    }
  }
  return closest;
}

uint64_t island_next_address(const Island *island) {
  const InputSection *neighbour = island->neighbour;
  const uint64_t start =
      island->section ? section_address(island->section)
                      : section_address(neighbour) + (island->is_before ? 0 : neighbour->size);
  return align_up(start, INSTRUCTION_SIZE) + HEADER_SIZE + island->code.count * INSTRUCTION_SIZE;
}

void island_emit(Island *island, uint32_t instruction) { vector_push(&island->code, instruction); }

void islands_begin_round(Islands *islands) {
  islands->round++;
  FOR_EACH (island, &islands->all)
    (*island)->code.count = 0;
}

static void write_island(const void *context, const InputSection *section, uint8_t *buffer) {
  const Island *island = context;
  write32(buffer, encode_branch(0, section->size));
  for (size_t i = 0; i < island->code.count; i++)
    write32(buffer + HEADER_SIZE + i * INSTRUCTION_SIZE, island->code.items[i]);
}

bool islands_end_round(Islands *islands, bool keep_page_offsets) {
  VECTOR(Insertion) insertions = {};
  const bool is_hurried = islands->round > EXACT_ROUNDS;
  bool has_grown = false;
  FOR_EACH (item, &islands->all) {
    Island *island = *item;
    uint64_t size = HEADER_SIZE + island->code.count * INSTRUCTION_SIZE;
    if (!island->code.count || (island->section && size <= island->section->size))
      continue;
    if (!island->section) {
      island->section =
          create_code_section(islands->link, islands->section_name,
                              (SectionWriter){.write = write_island, .context = island});
      island->section->alignment_log2 = 2;
      island->section->rule = island->neighbour->rule;
      vector_push(&insertions, (Insertion){island->neighbour, island->section, island->is_before});
    }
    if (is_hurried)
      size *= 2;
    // A page is worth the rounds that it saves only after much code. Scripts often limit a short
    // run to one page.
    if (keep_page_offsets && (is_hurried || island->run_size >= 1 << 20))
      size = align_up(size, ADRP_PAGE_SIZE);
    island->section->size = size;
    has_grown = true;
  }
  if (insertions.count)
    layout_insert(islands->link->layout, insertions.items, insertions.count);
  vector_free(&insertions);
  return has_grown;
}

void islands_add_mapping_symbols(const Islands *islands) {
  FOR_EACH (island, &islands->all)
    if ((*island)->section)
      add_synthetic_local(islands->link, "$x", STT_NOTYPE, (*island)->section, 0, 0);
}

void island_add_symbol(const ElfLink *link, const Island *island, const char *name,
                       uint64_t address, uint64_t size) {
  add_synthetic_local(link, name, STT_FUNC, island->section,
                      address - section_address(island->section), size);
}
