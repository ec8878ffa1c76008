// How full the script's memory regions are: the overflow error and --print-memory-usage.
#include "map.h"
#include "message.h"
#include "names.h"
#include "places.h"
#include "results.h"
#include "tenon/support/diagnostics.h"

#include <inttypes.h>

enum { MAX_OCCUPANTS_SHOWN = 8, MAX_SECTIONS_SHOWN = 12 };

typedef struct {
  uint64_t size;
  const char *name; // of the symbol; null for a part that has none
  const MapPart *part;
  const OutputSection *section;
} Occupant;

// Keeps the largest in order; of equals, the first.
static void rank(Occupant *largest, Occupant occupant) {
  for (size_t i = 0; i < MAX_OCCUPANTS_SHOWN; i++) {
    if (occupant.size > largest[i].size) {
      memmove(&largest[i + 1], &largest[i], (MAX_OCCUPANTS_SHOWN - 1 - i) * sizeof *largest);
      largest[i] = occupant;
      return;
    }
  }
}

static void rank_contents(Occupant *largest, const MapSection *section) {
  FOR_EACH (part, &section->parts) {
    uint64_t named = 0;
    const MapSymbol *previous = nullptr;
    FOR_EACH (symbol, &part->symbols) {
      const bool is_alias = previous && symbol->address - previous->address < previous->size;
      if (is_alias)
        continue;
      rank(largest, (Occupant){symbol->size, symbol->name, part, section->output});
      named += symbol->size;
      previous = symbol;
    }
    // Strings, assembly and a script's stack take room too.
    if (!named)
      rank(largest, (Occupant){part->size, nullptr, part, section->output});
  }
}

static const char *describe_occupant(const Occupant *occupant) {
  const MapPart *part = occupant->part;
  if (part->kind == PART_PADDING)
    return "padding or reserved space";
  // Assembly's labels have no sizes.
  const char *name = occupant->name        ? occupant->name
                     : part->symbols.count ? part->symbols.items[0].name
                                           : part->name;
  return format_string("%s from %s", brief_name(name, PLACE_NAME_LIMIT),
                       part->origin ? shown_name(part->origin) : part->file);
}

static bool takes_room_in(const MapSection *section, const MemoryRegion *region) {
  const OutputSection *output = section->output;
  const bool has_image = output->type != SHT_NOBITS;
  return output->size && (output->flags & SHF_ALLOC) && (has_image || !(output->flags & SHF_TLS)) &&
         (section->region == region || (section->load_region == region && has_image));
}

static void report_overflow(const LinkMap *map, const RegionOverflow *overflow) {
  const MemoryRegion *region = overflow->region;
  Message message = {};
  message_add(&message, "region %s overflowed by %s: section %s does not fit", region->name,
              describe_size(overflow->excess), overflow->section->name);
  message_add(&message, "the region has %s, for these sections:", describe_size(region->length));
  Occupant largest[MAX_OCCUPANTS_SHOWN] = {};
  size_t count = 0;
  uint64_t total = 0;
  uint64_t unlisted = 0;
  FOR_EACH (section, &map->sections) {
    if (!takes_room_in(section, region))
      continue;
    const OutputSection *output = section->output;
    if (count++ < MAX_SECTIONS_SHOWN)
      message_add(&message, "%10" PRIu64 "  %s%s", output->size, output->name,
                  section->region == region ? "" : " (its load image)");
    else
      unlisted += output->size;
    total += output->size;
    rank_contents(largest, section);
  }
  if (unlisted)
    message_add(&message, "%10" PRIu64 "  %zu more", unlisted, count - MAX_SECTIONS_SHOWN);
  if (total < region->used)
    message_add(&message, "%10" PRIu64 "  gaps between them", region->used - total);
  message_add(&message, "the largest contents are:");
  for (size_t i = 0; i < MAX_OCCUPANTS_SHOWN && largest[i].size; i++)
    message_add(&message, "%10" PRIu64 "  %s, in %s", largest[i].size,
                describe_occupant(&largest[i]), largest[i].section->name);
  message_report(&message);
}

void report_layout(const ElfLink *link) {
  const ReportOptions *options = &link->options->report;
  if (options->map_path || options->explain.count)
    script_statements(link);
  if (!link->layout->overflows.count)
    return;
  const LinkMap map = build_map(link);
  FOR_EACH (overflow, &link->layout->overflows)
    report_overflow(&map, overflow);
}

// The largest unit that divides the size, as GNU ld prints it.
static void print_amount(uint64_t size) {
  static const char *const units[] = {"B", "KB", "MB", "GB"};
  size_t unit = 0;
  for (; size && size % 1024 == 0 && unit + 1 < COUNT_OF(units); unit++)
    size /= 1024;
  printf("%*" PRIu64 " %s", unit ? 10 : 11, size, units[unit]);
}

void print_memory_usage(const Layout *layout) {
  puts("Memory region         Used Size  Region Size  %age Used");
  FOR_EACH (item, &layout->regions) {
    const MemoryRegion *region = *item;
    printf("%16s: ", region->name);
    print_amount(region->used);
    print_amount(region->length);
    if (region->length)
      printf("    %6.2f%%", 100.0 * (double)region->used / (double)region->length);
    putchar('\n');
  }
}
