// Predicts where GNU ld creates its empty IFUNC tables, which affect the placement of orphans.
//
// It adds them to the first object with a relocation that could refer to an IFUNC: one of the types
// below, against any global symbol.
#include "ifunc_tables.h"
#include "passes/passes.h"

static bool may_refer_to_ifunc(uint32_t type) {
  switch (type) {
  case R_AARCH64_ABS64:
  case R_AARCH64_ADD_ABS_LO12_NC:
  case R_AARCH64_ADR_GOT_PAGE:
  case R_AARCH64_ADR_PREL_PG_HI21:
  case R_AARCH64_CALL26:
  case R_AARCH64_GOT_LD_PREL19:
  case R_AARCH64_JUMP26:
  case R_AARCH64_LD64_GOTOFF_LO15:
  case R_AARCH64_LD64_GOTPAGE_LO15:
  case R_AARCH64_LD64_GOT_LO12_NC:
  case R_AARCH64_MOVW_GOTOFF_G0_NC:
  case R_AARCH64_MOVW_GOTOFF_G1:
    return true;
  default:
    return false;
  }
}

// GNU ld scans relocations after garbage collection, but before it applies /DISCARD/.
static bool has_ifunc_candidate(const InputSection *section) {
  if (!(section->flags & SHF_ALLOC) || !(section->is_live || section->is_discarded))
    return false;
  for (uint32_t i = 0; i < section->relocation_count; i++)
    if (section->relocations[i].symbol >= section->file->first_global &&
        may_refer_to_ifunc(section->relocations[i].type))
      return true;
  return false;
}

const InputFile *find_ifunc_table_owner(InputFileList files) {
  const InputFile *owner = nullptr;
  FOR_EACH (file, &files) {
    const bool is_lowered = (*file)->kind == FILE_LOWERED;
    if (!is_lowered && ((*file)->kind != FILE_OBJECT || owner))
      continue;
    FOR_EACH_SECTION (section, (*file)->object)
      if ((!owner || file_order(section_origin(section)) < file_order(owner)) &&
          has_ifunc_candidate(section))
        owner = section_origin(section);
  }
  return owner;
}
