// Writes the map as JSON, in the schema of docs/maps.md, and in the HTML page's shorter form.
// Records are encoded one at a time, since a large link has millions.
#include "map.h"
#include "names.h"
#include "places.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/map.h"

#include <inttypes.h>
#include <jansson.h>

enum { SCHEMA_VERSION = 1, PAGE_NAME_LIMIT = 120 };

typedef struct {
  FILE *stream;
  const LinkMap *map;
  bool is_for_page;
  Map string_numbers; // the page's records name files and sections by an index into `strings`
  json_t *strings;
} Writer;

// Names are bytes, but JSON is Unicode: a name that is not UTF-8 has its high bytes spelt out.
static json_t *text(const char *bytes) {
  json_t *string = bytes ? json_string(bytes) : json_null();
  if (string)
    return string;
  char *spelt = NEW_ARRAY(char, (strlen(bytes) * 4) + 1);
  for (size_t length = 0; *bytes; bytes++) {
    const unsigned char byte = (unsigned char)*bytes;
    length += (size_t)snprintf(spelt + length, 5, byte < 0x80 ? "%c" : "\\x%02x", byte);
  }
  return json_string(spelt);
}

// Addresses exceed the 53 bits that many JSON readers keep of a number.
static json_t *hexadecimal(uint64_t value) { return json_sprintf("0x%" PRIx64, value); }

static json_t *number(uint64_t value) {
  return value > INT64_MAX ? json_real((double)value) : json_integer((json_int_t)value);
}

// Within a script element, "<" could begin its end tag or a comment.
static int write_encoded(const char *buffer, size_t size, void *context) {
  const Writer *writer = context;
  for (size_t i = 0; i < size; i++) {
    if (buffer[i] == '<' && writer->is_for_page)
      fputs("\\u003c", writer->stream);
    else
      putc_unlocked(buffer[i], writer->stream);
  }
  return 0;
}

// JSON_EMBED as `flags` leaves out an object's braces, so that more members can follow.
static void write_record(Writer *writer, const char *before, json_t *record, size_t flags) {
  fputs(before, writer->stream);
  json_dump_callback(record, write_encoded, writer, JSON_COMPACT | flags);
  json_decref(record);
}

static const char *type_name(uint8_t type) {
  return type == TYPE_FUNCTION || type == TYPE_IFUNC ? "function"
         : type == TYPE_OBJECT                       ? "variable"
         : type == TYPE_TLS                          ? "tls"
                                                     : "label";
}

static json_t *encode_part(const MapPart *part) {
  static const char *const kinds[] = {
      [PART_INPUT] = "input", [PART_DATA] = "data", [PART_PADDING] = "padding"};
  json_t *symbols = json_array();
  FOR_EACH (symbol, &part->symbols) {
    const char *demangled = demangle(symbol->name);
    json_array_append_new(
        symbols, json_pack("{so so* so so ss sb}", "name", text(symbol->name), "demangled",
                           demangled == symbol->name ? nullptr : text(demangled), "address",
                           hexadecimal(symbol->address), "size", number(symbol->size), "type",
                           type_name(symbol->type), "global", symbol->is_global));
  }
  return json_pack("{ss so so so so so}", "kind", kinds[part->kind], "name", text(part->name),
                   "file", text(part->file), "address", hexadecimal(part->address), "size",
                   number(part->size), "symbols", symbols);
}

static json_t *string_number(Writer *writer, const char *string) {
  void **slot = map_string_slot(&writer->string_numbers, string);
  if (!*slot) {
    *slot = json_integer((json_int_t)json_array_size(writer->strings));
    json_array_append_new(writer->strings, text(string));
  }
  return json_incref(*slot);
}

// A fifth the size, so that a kernel's page opens at once: [file, name, size], then for each symbol
// its name, offset in the part and size. The parts' addresses follow from their sizes.
static json_t *encode_part_for_page(Writer *writer, const MapPart *part) {
  const bool is_padding = part->kind == PART_PADDING;
  json_t *record =
      json_pack("[o o o]",
                string_number(writer, is_padding     ? "<padding>"
                                      : part->origin ? shown_name(part->origin)
                                                     : part->file),
                string_number(writer, is_padding ? "padding" : part->name), number(part->size));
  FOR_EACH (symbol, &part->symbols) {
    json_array_append_new(record, text(brief_name(symbol->name, PAGE_NAME_LIMIT)));
    json_array_append_new(record, number(symbol->address - part->address));
    json_array_append_new(record, number(symbol->size));
  }
  return record;
}

static json_t *region_name(const MemoryRegion *region) {
  return text(region ? region->name : nullptr);
}

static void write_section(Writer *writer, const MapSection *section) {
  const OutputSection *output = section->output;
  const uint64_t flags = output->flags;
  json_t *letters =
      json_sprintf("%s%s%s%s", flags & SHF_ALLOC ? "A" : "", flags & SHF_WRITE ? "W" : "",
                   flags & SHF_EXECINSTR ? "X" : "", flags & SHF_TLS ? "T" : "");
  write_record(writer, section == writer->map->sections.items ? "\n{" : ",\n{",
               json_pack("{so so so so so so so so so}", "name", text(output->name), "flags",
                         letters, "address", hexadecimal(output->address), "load_address",
                         hexadecimal(output->load_address), "size", number(output->size),
                         "file_size", number(section->file_size), "alignment",
                         number(output->alignment), "region", region_name(section->region),
                         "load_region", region_name(section->load_region)),
               JSON_EMBED);
  fputs(",\"parts\":[", writer->stream);
  FOR_EACH (part, &section->parts)
    write_record(writer, part == section->parts.items ? "\n" : ",\n",
                 writer->is_for_page ? encode_part_for_page(writer, part) : encode_part(part), 0);
  fputs("]}", writer->stream);
}

static json_t *encode_summary(const LinkMap *map) {
  const ElfLink *link = map->link;
  json_t *file = json_null();
  if (link->output_size)
    file = json_pack("{so so so so}", "size", number(link->output_size), "headers",
                     number(map->header_bytes), "sections", number(map->section_bytes), "padding",
                     number(map->padding_bytes));
  json_t *regions = json_array();
  FOR_EACH (item, &link->layout->regions) {
    const MemoryRegion *region = *item;
    json_array_append_new(regions, json_pack("{so so so so so}", "name", text(region->name),
                                             "attributes", text(region->attributes), "origin",
                                             hexadecimal(region->origin), "length",
                                             number(region->length), "used", number(region->used)));
  }
  json_t *assignments = json_array();
  FOR_EACH (statement, &map->statements)
    if (statement->kind == LAYOUT_ASSIGNMENT && statement->symbol && !statement->is_unused)
      json_array_append_new(
          assignments, json_pack("{so so so}", "name", text(statement->symbol->name), "value",
                                 hexadecimal(statement->value), "place", text(statement->place)));
  return json_pack("{si so so so so}", "version", SCHEMA_VERSION, "output", text(link->output_path),
                   "file", file, "regions", regions, "assignments", assignments);
}

static void write_origins(Writer *writer) {
  fputs(",\n\"omitted\":[", writer->stream);
  FOR_EACH (omission, &writer->map->omissions)
    write_record(writer, omission == writer->map->omissions.items ? "\n" : ",\n",
                 json_pack("{so so so ss}", "name", text(omission->section->name), "file",
                           text(map_file_name(omission->section)), "size",
                           number(omission->section->size), "reason", omission->reason),
                 0);
  fputs("],\n\"extracted\":[", writer->stream);
  const char *separator = "\n";
  FOR_EACH (item, &writer->map->link->resolver->files) {
    const InputFile *file = *item;
    if (!file->extracted_for)
      continue;
    write_record(writer, separator,
                 json_pack("{so so so}", "file", text(file->name), "symbol",
                           text(file->extracted_for->name), "by",
                           text(file->extracted_by ? referrer_name(file->extracted_by) : nullptr)),
                 0);
    separator = ",\n";
  }
  fputc(']', writer->stream);
}

// For the page: [file, why it was extracted].
static json_t *encode_reasons(Writer *writer) {
  const Resolver *resolver = writer->map->link->resolver;
  json_t *reasons = json_array();
  FOR_EACH (file, &resolver->files)
    if ((*file)->extracted_for)
      json_array_append_new(reasons, json_pack("[o o]", string_number(writer, shown_name(*file)),
                                               text(describe_extraction(resolver, *file))));
  return reasons;
}

static void write_document(Writer *writer) {
  write_record(writer, "{", encode_summary(writer->map), JSON_EMBED);
  fputs(",\n\"sections\":[", writer->stream);
  FOR_EACH (section, &writer->map->sections)
    write_section(writer, section);
  fputc(']', writer->stream);
  if (writer->is_for_page) {
    write_record(writer, ",\n\"reasons\":", encode_reasons(writer), 0);
    write_record(writer, ",\n\"strings\":", writer->strings, 0);
  } else {
    write_origins(writer);
  }
  fputs("}\n", writer->stream);
}

void write_json_map(FILE *stream, const LinkMap *map) {
  write_document(&(Writer){.stream = stream, .map = map});
}

void write_page_data(FILE *stream, const LinkMap *map) {
  write_document(
      &(Writer){.stream = stream, .map = map, .is_for_page = true, .strings = json_array()});
}
