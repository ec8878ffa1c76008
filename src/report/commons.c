// The warnings about COMMON symbols that met other definitions.
#include "message.h"
#include "places.h"
#include "tenon/report.h"
#include "tenon/support/diagnostics.h"

#include <inttypes.h>

static void add_extent(Message *message, Mention mention, Extent extent) {
  const char *alignment =
      extent.alignment ? format_string(", aligned to %" PRIu64, extent.alignment) : "";
  message_add(message, "%s in %s%s%s%s",
              mentioned(mention)->use == USE_COMMON ? "COMMON" : "defined",
              describe_mention(mention), extent.size ? ": " : "",
              extent.size ? describe_size(extent.size) : "", alignment);
}

// A COMMON that is merged with another always fits. One that gives way to a definition may not.
static void check_common(const Resolver *resolver, Mention common) {
  const Symbol *symbol = mentioned(common)->symbol;
  if (is_winner(common.file, common.index) || !symbol->file)
    return;
  const Mention winner = is_lto_output(symbol->file)
                             ? winning_mention(mentions_of(resolver, symbol))
                             : (Mention){symbol->file, symbol->file_index};
  if (!winner.file || mentioned(winner)->use < USE_COMMON)
    return;
  const bool is_merged = mentioned(winner)->use == USE_COMMON;
  const bool warns_of_all = resolver->options->resolve.warn_common;
  if (is_merged && !warns_of_all)
    return;

  const Extent wanted = resolver_extent(resolver, common.file, common.index);
  const Extent given = resolver_extent(resolver, winner.file, winner.index);
  const char *name = display_name(symbol->name);
  Message message = {.is_warning = true};
  if (is_merged)
    message_add(&message, "multiple common of %s", name);
  else if (given.size && given.size < wanted.size)
    message_add(&message, "common %s is overridden by a smaller definition", name);
  else if (given.alignment && given.alignment < wanted.alignment)
    message_add(&message, "common %s is overridden by a less aligned definition", name);
  else if (warns_of_all)
    message_add(&message, "common %s is overridden by a definition", name);
  else
    return;
  add_extent(&message, common, wanted);
  add_extent(&message, winner, given);
  message_report(&message);
}

void report_commons(const ElfLink *link) {
  FOR_EACH (file, &link->resolver->files_with_commons)
    for (uint32_t i = 0; !is_lto_output(*file) && i < (*file)->symbol_count; i++)
      if ((*file)->symbols[i].use == USE_COMMON)
        check_common(link->resolver, (Mention){*file, i});
}
