// Reads a call graph whose edges are weighted by call counts, from --call-graph-ordering-file or
// else from the .llvm.call-graph-profile sections that Clang writes under -fprofile-use.
#include "passes/call_graph.h"

#include "input/image.h"
#include "passes/cdsort.h"
#include "passes/hfsort.h"
#include "tenon/elf_relocations.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/files.h"
#include "tenon/support/map.h"
#include "tenon/support/parallel.h"

#include <ctype.h>
#include <errno.h>

typedef struct {
  InputSection *caller, *callee;
  double count;
} Call;
typedef VECTOR(Call) CallList;

// Returns null if the section must not move. The parts of .init and .fini fall through into one
// another, and __start_ symbols make an array of the sections whose name is a C identifier.
static InputSection *get_movable_section(InputSection *section) {
  if (!section || section->kind != SECTION_REGULAR)
    return nullptr;
  section = section->folded_into ? section->folded_into : section;
  return section->is_live && section->flags & SHF_EXECINSTR && !section->is_kept &&
                 section->name[0] == '.' && !strings_equal(section->name, ".init") &&
                 !strings_equal(section->name, ".fini")
             ? section
             : nullptr;
}

// Only sections that one script rule matches can become adjacent.
static void add_call(CallList *calls, InputSection *caller, InputSection *callee, uint64_t count) {
  caller = get_movable_section(caller);
  callee = get_movable_section(callee);
  if (count && caller && callee && caller->rule == callee->rule)
    vector_push(calls, (Call){caller, callee, (double)count});
}

typedef struct {
  ObjectFileList files;
  CallList *calls; // by file
} ProfileReader;

// The section is an array of 64-bit counts, each with relocations for its caller and its callee.
static void read_profile_section(void *context, size_t index) {
  const ProfileReader *reader = context;
  const ObjectFile *file = reader->files.items[index];
  const SectionHeader *header = &file->headers[file->call_graph_profile];
  const Bytes counts = section_bytes(file->input->bytes, header);
  RelocationTable table = {};
  for (uint32_t i = 1; i < file->header_count; i++)
    if (is_relocation_section(&file->headers[i]) &&
        file->headers[i].info == file->call_graph_profile)
      table = elf_read_relocations(file, &file->headers[i]);
  bool is_valid = !table.is_malformed && (!table.count || table.count == counts.size / 8 * 2);
  for (uint32_t i = 0; i < table.count; i++)
    is_valid &= table.items[i].symbol < file->symbol_count;
  if (!is_valid) {
    report_error("%s: section %s: each count needs two relocations against valid symbols",
                 file->input->name, file->section_names + header->name);
    return;
  }
  for (size_t i = 0; i < table.count; i += 2)
    add_call(&reader->calls[index], referent_of(file, table.items[i].symbol).section,
             referent_of(file, table.items[i + 1].symbol).section, read64(counts.data + i / 2 * 8));
}

static CallList read_profile_sections(const ElfLink *link) {
  ProfileReader reader = {};
  FOR_EACH (file, &link->objects)
    if ((*file)->call_graph_profile)
      vector_push(&reader.files, *file);
  CallList calls = {};
  if (!reader.files.count)
    return calls;
  reader.calls = NEW_ARRAY(CallList, reader.files.count);
  parallel_for(reader.files.count, read_profile_section, &reader);
  for (size_t i = 0; i < reader.files.count; i++) {
    vector_append(&calls, reader.calls[i].items, reader.calls[i].count);
    vector_free(&reader.calls[i]);
  }
  return calls;
}

// Maps the names of local functions, which include those that LTO internalized, to their sections.
static Map index_local_functions(const ElfLink *link) {
  Map sections = {};
  FOR_EACH (item, &link->objects) {
    const ObjectFile *file = *item;
    for (uint32_t i = 1; i < (file->origins ? file->symbol_count : file->first_global); i++) {
      const Referent target = referent_of(file, i);
      if (!target.section || !(target.section->flags & SHF_EXECINSTR))
        continue;
      void **entry = map_string_slot(&sections, target.symbol ? target.symbol->name
                                                              : elf_symbol_name(file, i));
      *entry = *entry ? *entry : target.section;
    }
  }
  return sections;
}

static InputSection *find_function(const ElfLink *link, const Map *locals, const char *name) {
  const Symbol *symbol = symbol_table_find(link->resolver->table, name);
  InputSection *section =
      symbol && symbol->section ? symbol->section : map_find_string(locals, name);
  if (!section && !symbol && link->options->layout.warn_symbol_ordering)
    report_warning("%s: cannot order %s, since no input defines it",
                   link->options->layout.call_graph_ordering_file, display_name(name));
  return section;
}

static CallList read_ordering_file(const ElfLink *link, const char *path) {
  static const char separators[] = " \t";
  const Map locals = index_local_functions(link);
  const StringList lines = read_list_file(path, "call graph ordering file");
  CallList calls = {};
  FOR_EACH (line, &lines) {
    char *rest;
    const char *caller = strtok_r(copy_string(*line, strlen(*line)), separators, &rest);
    const char *callee = strtok_r(nullptr, separators, &rest);
    const char *number = strtok_r(nullptr, separators, &rest);
    char *end = nullptr;
    errno = 0;
    const uint64_t count =
        number && isdigit((unsigned char)*number) ? strtoull(number, &end, 10) : 0;
    if (!end || *end || errno || strtok_r(nullptr, separators, &rest)) {
      report_error("%s: expected 'CALLER CALLEE COUNT', not '%s'", path, *line);
      continue;
    }
    InputSection *caller_section = find_function(link, &locals, caller);
    add_call(&calls, caller_section, find_function(link, &locals, callee), count);
  }
  return calls;
}

// The index that `key` has in the map. A new key gets `next_index`.
static uint32_t intern_index(Map *indices, const void *key, size_t key_size, size_t next_index) {
  void **entry = map_slot(indices, key, key_size);
  if (!*entry)
    *(uint32_t *)(*entry = NEW(uint32_t)) = (uint32_t)next_index;
  return *(const uint32_t *)*entry;
}

static uint32_t add_node(CallGraph *graph, Map *indices, InputSection *const *section) {
  const uint32_t index =
      intern_index(indices, (const void *)section, sizeof *section, graph->sections.count);
  if (index == graph->sections.count)
    vector_push(&graph->sections, *section);
  return index;
}

static CallGraph build_graph(CallList calls) {
  CallGraph graph = {};
  Map node_indices = {}, edge_indices = {};
  FOR_EACH (call, &calls) {
    const uint32_t caller = add_node(&graph, &node_indices, &call->caller);
    const uint32_t callee = add_node(&graph, &node_indices, &call->callee);
    const uint32_t index =
        intern_index(&edge_indices, call, offsetof(Call, count), graph.edges.count);
    if (index == graph.edges.count)
      vector_push(&graph.edges, (CallEdge){caller, callee, 0});
    graph.edges.items[index].count += call->count;
  }
  return graph;
}

InputSectionList order_by_call_graph(const ElfLink *link) {
  const LayoutOptions *options = &link->options->layout;
  if (options->call_graph_sort == CALL_GRAPH_NONE || is_relocatable(link->options))
    return (InputSectionList){};
  const char *path = options->call_graph_ordering_file;
  const CallGraph graph =
      build_graph(path ? read_ordering_file(link, path) : read_profile_sections(link));
  return (options->call_graph_sort == CALL_GRAPH_HFSORT ? order_by_hfsort
                                                        : order_by_cdsort)(&graph);
}
