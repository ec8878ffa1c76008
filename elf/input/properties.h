// Reading an input's program properties and build attributes.
#pragma once

#include "tenon/sections.h"

// Names that older C libraries' <elf.h> lacks.
constexpr uint32_t PROPERTY_AARCH64_FEATURE_PAUTH = 0xc0000001;
constexpr uint32_t FEATURE_GCS = 1 << 2;

// The public subsections of .ARM.attributes. A tag of the first is the number of a feature bit.
constexpr char FEATURE_SUBSECTION[] = "aeabi_feature_and_bits";
constexpr char PAUTH_SUBSECTION[] = "aeabi_pauthabi";
enum { ATTRIBUTES_FORMAT_VERSION = 'A', TAG_PAUTH_PLATFORM = 1, TAG_PAUTH_SCHEMA = 2 };

// Reads .note.gnu.property or .ARM.attributes. Reports malformed or unsupported contents.
void read_object_properties(ObjectFile *file, const SectionHeader *header);
uint32_t get_object_features(const ObjectFile *file);
// The feature bits of a shared library.
uint32_t read_library_features(const InputFile *file);
