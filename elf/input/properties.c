// An object says which protection features all its code supports (BTI, PAC, GCS) and how it signs
// pointers (PAuth) in either of two forms: program properties in .note.gnu.property, or the newer
// build attributes in .ARM.attributes.

#include "input/properties.h"
#include "input/image.h"
#include "input/shared_file.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/leb128.h"

#include <inttypes.h>

// The functions that return a string return what is wrong with the input, or null.

static Bytes skip_bytes(Bytes bytes, uint64_t count) {
  count = MIN(count, bytes.size);
  return (Bytes){bytes.data + count, bytes.size - count};
}

static const char *add_pauth(TargetProperties *properties, uint64_t platform, uint64_t version) {
  if (properties->has_pauth &&
      (properties->pauth_platform != platform || properties->pauth_version != version))
    return "the file has two different values of PAuth ABI core information";
  properties->has_pauth = true;
  properties->pauth_platform = platform;
  properties->pauth_version = version;
  return nullptr;
}

// A property is a type, a size, and data padded to 8 bytes.
static const char *read_property_list(Bytes list, TargetProperties *properties) {
  while (list.size) {
    if (list.size < 8 || read32(list.data + 4) > list.size - 8)
      return "a property extends past the end of its note";
    const uint32_t type = read32(list.data), size = read32(list.data + 4);
    const char *error = nullptr;
    if (type == GNU_PROPERTY_AARCH64_FEATURE_1_AND && size < 4)
      error = "GNU_PROPERTY_AARCH64_FEATURE_1_AND is shorter than 4 bytes";
    else if (type == GNU_PROPERTY_AARCH64_FEATURE_1_AND)
      properties->features |= read32(list.data + 8);
    else if (type == PROPERTY_AARCH64_FEATURE_PAUTH)
      error = size == 16 ? add_pauth(properties, read64(list.data + 8), read64(list.data + 16))
                         : "GNU_PROPERTY_AARCH64_FEATURE_PAUTH is not 16 bytes long";
    if (error)
      return error;
    list = skip_bytes(list, 8 + align_up(size, 8));
  }
  return nullptr;
}

// A note is three words (name size, data size, type), the name, and the data.
static const char *read_property_notes(Bytes notes, TargetProperties *properties) {
  while (notes.size >= sizeof(Elf64_Nhdr)) {
    const uint32_t name_size = read32(notes.data), size = read32(notes.data + 4);
    const uint64_t start = align_up(sizeof(Elf64_Nhdr) + name_size, 8);
    if (size && !range_fits(start, size, notes.size))
      return "a note extends past the end of the section";
    if (size && read32(notes.data + 8) == NT_GNU_PROPERTY_TYPE_0 && name_size == sizeof "GNU" &&
        memcmp(notes.data + sizeof(Elf64_Nhdr), "GNU", name_size) == 0) {
      const char *error = read_property_list((Bytes){notes.data + start, size}, properties);
      if (error)
        return error;
    }
    notes = skip_bytes(notes, align_up(start + size, 8));
  }
  return nullptr;
}

static const char *read_feature_attributes(ObjectFile *file, Bytes pairs) {
  uint32_t features = 0;
  for (uint64_t tag, value; pairs.size;) {
    if (!consume_uleb128(&pairs, &tag) || !consume_uleb128(&pairs, &value))
      return "an attribute is truncated";
    if (tag < 32 && value == 1)
      features |= UINT32_C(1) << tag;
  }
  file->attribute_features =
      file->has_feature_attributes ? file->attribute_features & features : features;
  file->has_feature_attributes = true;
  return nullptr;
}

static const char *read_pauth_attributes(ObjectFile *file, Bytes pairs) {
  uint64_t platform = 0, schema = 0;
  for (uint64_t tag, value; pairs.size;) {
    if (!consume_uleb128(&pairs, &tag) || !consume_uleb128(&pairs, &value))
      return "an attribute is truncated";
    if (tag != TAG_PAUTH_PLATFORM && tag != TAG_PAUTH_SCHEMA)
      return format_string("tag %" PRIu64 " of the required subsection %s is not supported", tag,
                           PAUTH_SUBSECTION);
    *(tag == TAG_PAUTH_PLATFORM ? &platform : &schema) = value;
  }
  // (0, 0) means no information, so (0, 1) stands for the property's (0, 0), "incompatible".
  if (!platform && !schema)
    return nullptr;
  return add_pauth(&file->properties, platform, !platform && schema == 1 ? 0 : schema);
}

// After its length, a subsection has a name, a byte that is 0 if it is required, a byte that is 0
// if its values are numbers, and pairs of a tag and a value.
static const char *read_subsection(ObjectFile *file, Bytes bytes) {
  const char *name = (const char *)bytes.data;
  const size_t header_size = strnlen(name, bytes.size) + 3;
  if (header_size > bytes.size)
    return "a subsection's header is truncated";
  const bool is_required = bytes.data[header_size - 2] == 0;
  const bool has_numbers = bytes.data[header_size - 1] == 0;
  const Bytes pairs = skip_bytes(bytes, header_size);
  if (has_numbers && strings_equal(name, FEATURE_SUBSECTION))
    return read_feature_attributes(file, pairs);
  if (has_numbers && strings_equal(name, PAUTH_SUBSECTION))
    return read_pauth_attributes(file, pairs);
  if (is_required && starts_with(name, "aeabi"))
    return format_string("the required subsection %s is not supported", name);
  if (is_required)
    report_warning("%s: ignoring the required private subsection %s of its build attributes",
                   file->input->name, name);
  return nullptr;
}

static const char *read_attributes(ObjectFile *file, Bytes bytes) {
  file->has_build_attributes = true;
  if (bytes.size && bytes.data[0] != ATTRIBUTES_FORMAT_VERSION)
    return "the format version is not 'A'";
  for (bytes = skip_bytes(bytes, 1); bytes.size;) {
    // An older linker's -r concatenates whole sections. A length that starts with the same byte as
    // the format version is followed by a name, which is never empty.
    if (bytes.data[0] == ATTRIBUTES_FORMAT_VERSION && (bytes.size <= 4 || !bytes.data[4])) {
      bytes = skip_bytes(bytes, 1);
      continue;
    }
    const uint32_t size = bytes.size >= 4 ? read32(bytes.data) : 0;
    if (size < 4 || size > bytes.size)
      return "a subsection's length is invalid";
    const char *error = read_subsection(file, (Bytes){bytes.data + 4, size - 4});
    if (error)
      return error;
    bytes = skip_bytes(bytes, size);
  }
  return nullptr;
}

void read_object_properties(ObjectFile *file, const SectionHeader *header) {
  const Bytes bytes = section_bytes(file->input->bytes, header);
  const char *error = header->type == SECTION_TYPE_AARCH64_ATTRIBUTES
                          ? read_attributes(file, bytes)
                          : read_property_notes(bytes, &file->properties);
  if (error)
    report_error("%s: section %s: %s", file->input->name, file->section_names + header->name,
                 error);
}

uint32_t get_object_features(const ObjectFile *file) {
  const uint32_t in_notes = file->properties.features;
  if (!file->has_feature_attributes)
    return in_notes;
  // If the two forms disagree, only what both say holds.
  return in_notes ? in_notes & file->attribute_features : file->attribute_features;
}

uint32_t read_library_features(const InputFile *file) {
  TargetProperties properties = {};
  for (uint32_t i = 1; i < file->shared->header_count; i++) {
    const SectionHeader *header = &file->shared->headers[i];
    if (header->type == SHT_NOTE && header->alignment == 8 &&
        read_property_notes(section_bytes(file->bytes, header), &properties))
      return 0;
  }
  return properties.features;
}
