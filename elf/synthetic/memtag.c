// With the Memory Tagging Extension, each 16-byte granule of memory has a tag, which a pointer must
// repeat in its top byte. By the MemtagABI (memtagabielf64), the loader gives a random tag to each
// variable that .memtag.globals.dynamic lists, and puts it in the pointers that it relocates.
//
// An object names the variables that it accesses only through such pointers, in the relocations of
// its SHT_AARCH64_MEMTAG_GLOBALS_STATIC sections. A global variable is tagged only if every object
// that defines or uses it does so: other code may build its address in, without the tag.

#include "synthetic/memtag.h"
#include "input/image.h"
#include "passes/passes.h"
#include "tenon/elf_relocations.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/leb128.h"

#include <inttypes.h>

enum { GRANULE_SIZE = 16, INLINE_SIZE_BITS = 3 };
enum { NOTE_TYPE_ANDROID_MEMTAG = 4, NOTE_FLAG_HEAP = 4, NOTE_FLAG_STACK = 8 };

typedef struct {
  Symbol *symbol;
  uint64_t size, address;
  bool has_untagged_use;
} TaggedGlobal;

typedef struct TaggedGlobals {
  Map by_symbol;
  VECTOR(TaggedGlobal *) list;
  ByteBuffer descriptors;
} TaggedGlobals;

static TaggedGlobal *find_global(const TaggedGlobals *globals, const Symbol *symbol) {
  return map_find(&globals->by_symbol, (const void *)&symbol, sizeof(Symbol *));
}

static void add_global(TaggedGlobals *globals, const ObjectFile *file, uint32_t index) {
  Symbol *symbol = get_symbol_or_proxy(file, index);
  if (find_global(globals, symbol))
    return;
  TaggedGlobal *global = NEW(TaggedGlobal);
  *global = (TaggedGlobal){.symbol = symbol,
                           .size = index < file->first_global ? file->symbols[index].size
                                                              : elf_symbol_size(symbol)};
  *map_slot(&globals->by_symbol, (const void *)&global->symbol, sizeof(Symbol *)) = global;
  vector_push(&globals->list, global);
}

// Returns a flag for each symbol index: whether the file asks for a tag. null if it asks for none.
static bool *read_tag_requests(TaggedGlobals *globals, const ObjectFile *file) {
  if (!file->has_tagged_globals)
    return nullptr;
  bool *is_requested = NEW_ARRAY(bool, file->symbol_count);
  for (uint32_t i = 1; i < file->header_count; i++) {
    const SectionHeader *header = &file->headers[i];
    if (!is_relocation_section(header) ||
        file->headers[header->info].type != SECTION_TYPE_AARCH64_MEMTAG_GLOBALS_STATIC)
      continue;
    const RelocationTable table = elf_read_relocations(file, header);
    for (size_t j = 0; j < table.count; j++) {
      const uint32_t index = table.items[j].symbol;
      if (index >= file->symbol_count)
        report_fatal("%s: section %s: symbol %u does not exist", file->input->name,
                     file->section_names + header->name, index);
      is_requested[index] = true;
      add_global(globals, file, index);
    }
  }
  return is_requested;
}

static TaggedGlobals *find_tagged_globals(const ElfLink *link) {
  TaggedGlobals *globals = NEW(TaggedGlobals);
  const bool **requests = NEW_ARRAY(const bool *, link->objects.count);
  for (size_t i = 0; i < link->objects.count; i++)
    requests[i] = read_tag_requests(globals, link->objects.items[i]);
  for (size_t i = 0; globals->list.count && i < link->objects.count; i++) {
    const ObjectFile *file = link->objects.items[i];
    for (uint32_t index = file->first_global; index < file->symbol_count; index++) {
      TaggedGlobal *global = requests[i] && requests[i][index]
                                 ? nullptr
                                 : find_global(globals, referent_of(file, index).symbol);
      if (global)
        global->has_untagged_use = true;
    }
  }
  return globals;
}

// The next link cannot tell the objects apart, so -r drops the requests that one of them lacks.
static void drop_partial_requests(const TaggedGlobals *globals, InputSection *section) {
  Relocation *kept = NEW_ARRAY(Relocation, section->relocation_count);
  uint32_t count = 0;
  for (uint32_t i = 0; i < section->relocation_count; i++) {
    const TaggedGlobal *global =
        find_global(globals, referent_of(section->file, section->relocations[i].symbol).symbol);
    if (!global || !global->has_untagged_use)
      kept[count++] = section->relocations[i];
  }
  section->relocations = kept;
  section->relocation_count = count;
}

static void merge_tag_requests(const ElfLink *link) {
  const TaggedGlobals *globals = find_tagged_globals(link);
  FOR_EACH (file, &link->objects)
    if ((*file)->has_tagged_globals)
      FOR_EACH_SECTION (section, *file)
        if (section->type == SECTION_TYPE_AARCH64_MEMTAG_GLOBALS_STATIC)
          drop_partial_requests(globals, section);
}

static bool can_tag(const TaggedGlobal *global) {
  const Symbol *symbol = global->symbol;
  const InputSection *section = symbol->section;
  if (global->has_untagged_use || !section || !section->is_live || !is_defined_here(symbol) ||
      symbol->state == SYMBOL_ASSIGNED || symbol->type == TYPE_TLS)
    return false;
  if (global->size && global->size % GRANULE_SIZE == 0 && symbol->value % GRANULE_SIZE == 0 &&
      section_alignment(section) >= GRANULE_SIZE)
    return true;
  report_error("%s: the tagged variable %s has %" PRIu64
               " bytes; its size and alignment must be nonzero multiples of %d",
               section_origin(section)->name, display_name(symbol->name), global->size,
               GRANULE_SIZE);
  return false;
}

static void write_descriptors(const void *context, const InputSection *, uint8_t *buffer) {
  const ByteBuffer *descriptors = &((const TaggedGlobals *)context)->descriptors;
  if (descriptors->count)
    memcpy(buffer, descriptors->items, descriptors->count);
}

static void tag_globals(const ElfLink *link) {
  TaggedGlobals *globals = find_tagged_globals(link);
  size_t count = 0;
  FOR_EACH (global, &globals->list) {
    (*global)->symbol->is_tagged = can_tag(*global);
    if ((*global)->symbol->is_tagged)
      globals->list.items[count++] = *global;
  }
  globals->list.count = count;
  if (!count)
    return;
  link->synthetics->tagged_globals = globals;
  link->synthetics->tag_descriptors =
      add_section(link, (SectionRecipe){.name = ".memtag.globals.dynamic",
                                        .type = SECTION_TYPE_AARCH64_MEMTAG_GLOBALS_DYNAMIC,
                                        .flags = SHF_ALLOC,
                                        .alignment = 4,
                                        .write = write_descriptors,
                                        .context = globals});
}

void create_memtag_sections(const ElfLink *link) {
  const Options *options = link->options;
  const TargetOptions *target = &options->target;
  if (is_relocatable(options)) {
    merge_tag_requests(link);
    return;
  }
  if (target->memtag_mode == MEMTAG_NONE)
    return;
  const uint32_t flags = target->memtag_mode | (target->memtag_heap ? NOTE_FLAG_HEAP : 0) |
                         (target->memtag_stack ? NOTE_FLAG_STACK : 0);
  if (target->android_memtag_note)
    add_note(link, ".note.android.memtag", "Android", NOTE_TYPE_ANDROID_MEMTAG, 4,
             (Bytes){(const uint8_t *)&flags, sizeof flags});
  // Only where a loader relocates every pointer can they all get their tags.
  if (options->output_kind == OUTPUT_SHARED ||
      (options->output_kind == OUTPUT_PIE && options->dynamic.interpreter))
    tag_globals(link);
}

static int compare_globals(const void *left, const void *right) {
  const TaggedGlobal *a = *(TaggedGlobal *const *)left, *b = *(TaggedGlobal *const *)right;
  return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(b->size, a->size);
}

// A descriptor is the distance from the end of the variable before, in granules, with a small size
// in its low bits. A larger size, less one, follows as a second number.
bool size_tag_descriptors(const ElfLink *link) {
  TaggedGlobals *globals = link->synthetics->tagged_globals;
  if (!globals)
    return false;
  FOR_EACH (global, &globals->list)
    (*global)->address = elf_symbol_address((*global)->symbol);
  vector_sort(&globals->list, compare_globals);
  globals->descriptors.count = 0;
  uint64_t previous_end = 0;
  FOR_EACH (item, &globals->list) {
    const TaggedGlobal *global = *item;
    if (!global->symbol->section->output || global->address < previous_end) // an alias
      continue;
    const uint64_t distance = (global->address - previous_end) / GRANULE_SIZE << INLINE_SIZE_BITS;
    const uint64_t size = global->size / GRANULE_SIZE;
    const bool is_small = size < 1 << INLINE_SIZE_BITS;
    append_uleb128(&globals->descriptors, distance | (is_small ? size : 0));
    if (!is_small)
      append_uleb128(&globals->descriptors, size - 1);
    previous_end = global->address + global->size;
  }
  InputSection *section = link->synthetics->tag_descriptors;
  const bool has_grown = globals->descriptors.count > section->size;
  section->size = MAX(section->size, globals->descriptors.count);
  return has_grown;
}

uint64_t get_tag_descriptors_size(const ElfLink *link) {
  return link->synthetics->tagged_globals->descriptors.count;
}

uint64_t get_tag_offset(const ElfLink *link, const Symbol *symbol, int64_t addend) {
  if (!symbol || !symbol->is_tagged || symbol->is_preemptible)
    return 0;
  return (uint64_t)addend < find_global(link->synthetics->tagged_globals, symbol)->size
             ? 0
             : -(uint64_t)addend;
}
