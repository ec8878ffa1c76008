// Android's packed form of .rela.dyn.
#pragma once

#include "tenon/sections.h"

enum {
  SECTION_TYPE_ANDROID_RELA = 0x60000002,
  DT_ANDROID_RELA = 0x60000011,
  DT_ANDROID_RELASZ = 0x60000012,
};

// The first `relative_count` relocations are relative, and are sorted here by offset. The others
// keep their order. The caller frees the result.
ByteBuffer encode_android_relocations(Relocation *relocations, size_t relative_count, size_t count);
