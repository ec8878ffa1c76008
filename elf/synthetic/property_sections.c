// Combines the objects' properties. The output has a feature (BTI, PAC, GCS) only if all of its
// code does, and one signing schema for pointers (the PAuth ABI core information). The loader reads
// them from .note.gnu.property; a relocatable output also has them as build attributes.

#include "synthetic/property_sections.h"
#include "input/image.h"
#include "input/properties.h"
#include "synthetic/synthetics.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/leb128.h"

#include <inttypes.h>

typedef struct {
  Policy policy;
  const char *message;
  Map reported_names; // the partitions of LTO's code share one file's name
} MarkingCheck;

static void report_unmarked(MarkingCheck *check, InputFile *file) {
  if (check->policy == POLICY_IGNORE)
    return;
  void **slot = map_string_slot(&check->reported_names, file->name);
  if (!*slot)
    (check->policy == POLICY_ERROR ? report_error : report_warning)(
        "%s: the file%s %s", file->name,
        file->kind == FILE_LOWERED ? ", or bitcode that LTO merged with it," : "", check->message);
  *slot = file;
}

// Raw data has no code to mark, and neither have LTO's objects of data alone.
static bool needs_marking(const ObjectFile *file) {
  if (!is_lto_output(file->input))
    return !file->input->is_binary && !file->input->is_symbols_only;
  for (uint32_t i = 1; i < file->header_count; i++)
    if (file->headers[i].flags & SHF_EXECINSTR && file->headers[i].size)
      return true;
  return false;
}

static uint32_t combine_features(const ElfLink *link) {
  const TargetOptions *options = &link->options->target;
  MarkingCheck bti = {.policy = options->bti_report,
                      .message =
                          "is not marked as using BTI; compile it with -mbranch-protection=bti"};
  MarkingCheck gcs = {
      .policy = options->gcs_report,
      .message = "is not marked as supporting GCS; compile it with -mbranch-protection=gcs"};
  uint32_t common = UINT32_MAX, any = 0;
  FOR_EACH (file, &link->objects) {
    const uint32_t features = get_object_features(*file);
    any |= features;
    if (!needs_marking(*file))
      continue;
    common &= features;
    if (!(features & GNU_PROPERTY_AARCH64_FEATURE_1_BTI))
      report_unmarked(&bti, (*file)->input);
    if (!(features & FEATURE_GCS))
      report_unmarked(&gcs, (*file)->input);
  }
  const uint32_t forced = (options->force_bti ? GNU_PROPERTY_AARCH64_FEATURE_1_BTI : 0) |
                          (options->pac_plt ? GNU_PROPERTY_AARCH64_FEATURE_1_PAC : 0) |
                          (options->gcs == GCS_ALWAYS ? FEATURE_GCS : 0);
  return (common & any & ~(options->gcs == GCS_NEVER ? FEATURE_GCS : 0)) | forced;
}

static void check_library_gcs(const ElfLink *link) {
  MarkingCheck check = {
      .policy = link->options->target.gcs_report_dynamic,
      .message =
          "is not marked as supporting GCS, so the loader may disable GCS or reject the program"};
  if (check.policy != POLICY_IGNORE)
    FOR_EACH (library, &link->libraries)
      if (!(read_library_features(*library) & FEATURE_GCS))
        report_unmarked(&check, *library);
}

static const char *format_pauth(const ObjectFile *file) {
  return format_string("%s has platform 0x%" PRIx64 ", version 0x%" PRIx64, file->input->name,
                       file->properties.pauth_platform, file->properties.pauth_version);
}

static TargetProperties combine_pauth(const ElfLink *link) {
  const ObjectFile *first = nullptr;
  FOR_EACH (file, &link->objects)
    if (!first && (*file)->properties.has_pauth)
      first = *file;
  if (!first)
    return (TargetProperties){};
  MarkingCheck check = {
      .policy = link->options->target.pauth_report,
      .message = format_string("has no PAuth ABI core information\n>>> %s", format_pauth(first))};
  FOR_EACH (file, &link->objects) {
    const TargetProperties *properties = &(*file)->properties;
    if (!properties->has_pauth && needs_marking(*file))
      report_unmarked(&check, (*file)->input);
    else if (properties->has_pauth &&
             (properties->pauth_platform != first->properties.pauth_platform ||
              properties->pauth_version != first->properties.pauth_version))
      report_error("incompatible PAuth ABI core information\n>>> %s\n>>> %s\n>>> compile both with "
                   "the same -fptrauth options",
                   format_pauth(first), format_pauth(*file));
  }
  return first->properties;
}

static void add_property_note(const ElfLink *link, const TargetProperties *properties) {
  const uint32_t features[] = {GNU_PROPERTY_AARCH64_FEATURE_1_AND, 4, properties->features, 0};
  const uint64_t pauth[] = {PROPERTY_AARCH64_FEATURE_PAUTH | UINT64_C(16) << 32,
                            properties->pauth_platform, properties->pauth_version};
  ByteBuffer list = {};
  if (properties->features)
    vector_append(&list, (const uint8_t *)features, sizeof features);
  if (properties->has_pauth)
    vector_append(&list, (const uint8_t *)pauth, sizeof pauth);
  if (list.count)
    link->synthetics->property = add_note(link, ".note.gnu.property", "GNU", NT_GNU_PROPERTY_TYPE_0,
                                          8, (Bytes){list.items, list.count});
  vector_free(&list);
}

// `pairs` has a tag and a value in turn.
static void append_subsection(ByteBuffer *buffer, const char *name, bool is_optional,
                              const uint64_t *pairs, size_t count) {
  const size_t start = buffer->count;
  const uint8_t length[4] = {}, header[] = {is_optional, 0};
  vector_append(buffer, length, sizeof length);
  vector_append(buffer, name, strlen(name) + 1);
  vector_append(buffer, header, sizeof header);
  for (size_t i = 0; i < count; i++)
    append_uleb128(buffer, pairs[i]);
  write32(buffer->items + start, (uint32_t)(buffer->count - start));
}

static void add_build_attributes(const ElfLink *link, const TargetProperties *properties) {
  ByteBuffer buffer = {};
  vector_push(&buffer, ATTRIBUTES_FORMAT_VERSION);
  uint64_t features[2 * 32];
  size_t count = 0;
  for (uint32_t tag = 0; tag < 32; tag++) {
    if (properties->features >> tag & 1) {
      features[count++] = tag;
      features[count++] = 1;
    }
  }
  if (count)
    append_subsection(&buffer, FEATURE_SUBSECTION, true, features, count);
  const bool is_incompatible = !properties->pauth_platform && !properties->pauth_version;
  const uint64_t pauth[] = {TAG_PAUTH_PLATFORM, properties->pauth_platform, TAG_PAUTH_SCHEMA,
                            is_incompatible ? 1 : properties->pauth_version};
  if (properties->has_pauth)
    append_subsection(&buffer, PAUTH_SUBSECTION, false, pauth, COUNT_OF(pauth));
  if (buffer.count > 1)
    add_section(link, (SectionRecipe){.name = ".ARM.attributes",
                                      .type = SECTION_TYPE_AARCH64_ATTRIBUTES,
                                      .size = buffer.count,
                                      .data = buffer.items});
}

static bool has_build_attributes(const ElfLink *link) {
  FOR_EACH (file, &link->objects)
    if ((*file)->has_build_attributes)
      return true;
  return false;
}

void create_property_sections(const ElfLink *link) {
  TargetProperties properties = combine_pauth(link);
  properties.features = link->synthetics->features = combine_features(link);
  if (properties.features & FEATURE_GCS)
    check_library_gcs(link);
  add_property_note(link, &properties);
  if (is_relocatable(link->options) && has_build_attributes(link))
    add_build_attributes(link, &properties);
}
