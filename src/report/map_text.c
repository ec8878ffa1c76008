// Writes the map in GNU ld's layout. Many tools parse it by its headings and columns, so those are
// kept exactly. Unlike GNU ld's, it also lists local symbols: after LTO most symbols are local.
#include "map.h"
#include "places.h"
#include "tenon/support/diagnostics.h"

#include <inttypes.h>

#define ADDRESS "0x%016" PRIx64

enum { NAME_COLUMNS = 16, MEMBER_COLUMNS = 30, COMMON_COLUMNS = 20 };

// A name too long for its column gets a line of its own.
static void write_column(FILE *stream, const char *indent, const char *name, int columns) {
  const int written = fprintf(stream, "%s%s", indent, name);
  const bool fits = written < columns - 1;
  fprintf(stream, "%s%*s", fits ? "" : "\n", fits ? columns - written : columns, "");
}

static void write_extent(FILE *stream, uint64_t address, uint64_t size) {
  char text[sizeof "0x" + 16];
  snprintf(text, sizeof text, "0x%" PRIx64, size);
  fprintf(stream, ADDRESS " %10s", address, text);
}

static void write_row(FILE *stream, const char *name, uint64_t address, uint64_t size,
                      const char *file) {
  write_column(stream, " ", name, NAME_COLUMNS);
  write_extent(stream, address, size);
  fprintf(stream, " %s\n", file);
}

static void write_value(FILE *stream, uint64_t value, const char *text) {
  fprintf(stream, "%16s" ADDRESS "%16s%s\n", "", value, "", text);
}

static void write_archive_members(FILE *stream, const Resolver *resolver) {
  const char *heading = "Archive member included to satisfy reference by file (symbol)\n\n";
  FOR_EACH (item, &resolver->files) {
    const InputFile *file = *item;
    if (!file->member)
      continue;
    fputs(heading, stream);
    heading = "";
    write_column(stream, "", file->name, MEMBER_COLUMNS);
    if (file->extracted_by)
      fprintf(stream, "%s ", referrer_name(file->extracted_by));
    fprintf(stream, "(%s)\n",
            file->extracted_for ? display_name(file->extracted_for->name) : "--whole-archive");
  }
}

static void write_commons(FILE *stream, const LinkMap *map) {
  const char *heading =
      "\nAllocating common symbols\nCommon symbol       size              file\n\n";
  FOR_EACH (output, &map->link->layout->sections) {
    FOR_EACH (member, &(*output)->members) {
      if ((*member)->kind != SECTION_COMMON)
        continue;
      fputs(heading, stream);
      heading = "";
      write_column(stream, "", display_name((*member)->common_symbol->name), COMMON_COLUMNS);
      fprintf(stream, "0x%-16" PRIx64 "%s\n", (*member)->size, map_file_name(*member));
    }
  }
}

static void write_omissions(FILE *stream, const LinkMap *map) {
  if (map->omissions.count)
    fputs("\nDiscarded input sections\n\n", stream);
  FOR_EACH (omission, &map->omissions)
    write_row(stream, omission->section->name, 0, omission->section->size,
              map_file_name(omission->section));
}

static void write_regions(FILE *stream, const Layout *layout) {
  fputs("\nMemory Configuration\n\n"
        "Name             Origin             Length             Attributes\n",
        stream);
  FOR_EACH (region, &layout->regions)
    fprintf(stream, "%-16s " ADDRESS " " ADDRESS "%s%s\n", (*region)->name, (*region)->origin,
            (*region)->length, (*region)->attributes[0] ? " " : "", (*region)->attributes);
  fprintf(stream, "%-16s " ADDRESS " " ADDRESS "\n", "*default*", UINT64_C(0), UINT64_MAX);
}

static void write_loads(FILE *stream, const Resolver *resolver) {
  const char *previous = "";
  FOR_EACH (file, &resolver->files) {
    if (is_lto_output(*file) || (*file)->kind == FILE_INTERNAL)
      continue;
    if (!strings_equal(previous, (*file)->path))
      fprintf(stream, "LOAD %s\n", (*file)->path);
    previous = (*file)->path;
  }
}

// The script's statements are listed between the parts of the section that is being written.
typedef struct {
  FILE *stream;
  const MapSection *section; // null between sections
  size_t next_part;
} Cursor;

static const MapPart *peek_part(const Cursor *cursor) {
  const bool has_more = cursor->section && cursor->next_part < cursor->section->parts.count;
  return has_more ? &cursor->section->parts.items[cursor->next_part] : nullptr;
}

static void write_part(Cursor *cursor) {
  const MapPart *part = &cursor->section->parts.items[cursor->next_part++];
  if (part->kind == PART_PADDING)
    write_row(cursor->stream, "*fill*", part->address, part->size, "");
  else if (part->kind == PART_DATA)
    write_row(cursor->stream, "", part->address, part->size, part->name);
  else
    write_row(cursor->stream, part->name, part->address, part->size, part->file);
  FOR_EACH (symbol, &part->symbols)
    write_value(cursor->stream, symbol->address, display_name(symbol->name));
}

static void close_section(Cursor *cursor) {
  while (peek_part(cursor))
    write_part(cursor);
  cursor->section = nullptr;
}

static void open_section(Cursor *cursor, const MapSection *section) {
  close_section(cursor);
  *cursor = (Cursor){cursor->stream, section, 0};
  const OutputSection *output = section->output;
  fputc('\n', cursor->stream);
  write_column(cursor->stream, "", output->name, NAME_COLUMNS);
  write_extent(cursor->stream, output->address, output->size);
  if (output->load_address != output->address)
    fprintf(cursor->stream, " load address " ADDRESS, output->load_address);
  fputc('\n', cursor->stream);
}

static bool precedes(const MapPart *part, const LayoutStatement *statement) {
  if (part->member != statement->first_member)
    return part->member < statement->first_member;
  if (part->kind == PART_INPUT)
    return false;
  if (statement->kind == LAYOUT_DATA)
    return part->address <= statement->value;
  return part->kind == PART_PADDING && statement->kind == LAYOUT_ASSIGNMENT && statement->symbol &&
         part->address + part->size == statement->value;
}

// GNU ld leaves out KEEP, so parsers do not expect it.
static void write_rule(FILE *stream, const char *text) {
  const char *end = text + strlen(text);
  if (starts_with(text, "KEEP(") || starts_with(text, "KEEP (")) {
    text = strchr(text, '(') + 1;
    text += strspn(text, " ");
    end = MAX(strrchr(text, ')'), text);
  }
  fprintf(stream, " %.*s\n", (int)(end - text), text);
}

static void write_statement(Cursor *cursor, const LinkMap *map, const LayoutStatement *statement) {
  const MapSection *section = find_map_section(map, statement->section);
  if (!section || statement->kind == LAYOUT_SECTION)
    close_section(cursor);
  while (peek_part(cursor) && precedes(peek_part(cursor), statement))
    write_part(cursor);

  if (statement->kind == LAYOUT_SECTION && section)
    open_section(cursor, section);
  else if (statement->kind == LAYOUT_SECTION)
    fprintf(cursor->stream, "\n%s\n", statement->text);
  else if (statement->kind == LAYOUT_RULE)
    write_rule(cursor->stream, statement->text);
  else if (statement->kind == LAYOUT_ASSIGNMENT && statement->is_unused)
    fprintf(cursor->stream, "%16s%-34s%s\n", "", "[!provide]", statement->text);
  else if (statement->kind == LAYOUT_ASSIGNMENT)
    write_value(cursor->stream, statement->value, statement->text);
}

void write_text_map(FILE *stream, const LinkMap *map) {
  const ElfLink *link = map->link;
  write_archive_members(stream, link->resolver);
  write_commons(stream, map);
  if (link->options->report.print_map_discarded)
    write_omissions(stream, map);
  write_regions(stream, link->layout);
  fputs("\nLinker script and memory map\n\n", stream);
  write_loads(stream, link->resolver);

  Cursor cursor = {.stream = stream};
  bool *is_written = NEW_ARRAY(bool, map->sections.count);
  FOR_EACH (statement, &map->statements) {
    write_statement(&cursor, map, statement);
    if (cursor.section)
      is_written[cursor.section - map->sections.items] = true;
  }
  close_section(&cursor);
  fprintf(stream, "OUTPUT(%s %s)\n", link->output_path,
          map->is_raw_binary ? "binary" : "elf64-littleaarch64");
  for (size_t i = 0; i < map->sections.count; i++)
    if (!is_written[i])
      open_section(&cursor, &map->sections.items[i]);
  close_section(&cursor);
}
