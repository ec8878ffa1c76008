// The traits, type and flags of an output section. They come from its members, from its type in
// the script, from its data commands and, while it has no members, from its name.
#include "execute_only.h"
#include "state.h"

enum { WRITABLE = SHF_ALLOC | SHF_WRITE };

// The ELF specification and GNU tools give these names a meaning, also before ".suffix".
typedef struct {
  const char *name;
  uint32_t type, flags;
} SpecialName;

static const SpecialName SPECIAL_NAMES[] = {
    {".bss", SHT_NOBITS, WRITABLE},
    {".data", SHT_PROGBITS, WRITABLE},
    {".fini_array", SHT_FINI_ARRAY, WRITABLE},
    {".init_array", SHT_INIT_ARRAY, WRITABLE},
    {".noinit", SHT_NOBITS, WRITABLE},
    {".note", SHT_NOTE, 0},
    {".persistent", SHT_PROGBITS, WRITABLE},
    {".preinit_array", SHT_PREINIT_ARRAY, WRITABLE},
    {".rodata", SHT_PROGBITS, SHF_ALLOC},
    {".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR},
};

static SpecialName meaning_of_name(const char *name) {
  for (size_t i = 0; i < COUNT_OF(SPECIAL_NAMES); i++) {
    const char *special = SPECIAL_NAMES[i].name;
    if (name[0] && name[1] == special[1] && starts_with(name, special) &&
        (!name[strlen(special)] || name[strlen(special)] == '.'))
      return SPECIAL_NAMES[i];
  }
  return (SpecialName){};
}

static bool is_array_type(uint32_t type) {
  return type == SHT_INIT_ARRAY || type == SHT_FINI_ARRAY || type == SHT_PREINIT_ARRAY;
}

static bool is_debug_name(const char *name) {
  return starts_with(name, ".debug") || starts_with(name, ".zdebug") ||
         starts_with(name, ".stab") || starts_with(name, ".line");
}

unsigned traits_of_input(const InputSection *section) {
  unsigned traits = section->type == SHT_NOBITS ? 0 : TRAIT_CONTENTS;
  if (section->flags & SHF_ALLOC)
    traits |= traits ? TRAIT_ALLOCATED | TRAIT_LOADED : TRAIT_ALLOCATED;
  else if (is_debug_name(section->name))
    traits |= TRAIT_DEBUG;
  if (!(section->flags & SHF_WRITE))
    traits |= TRAIT_READ_ONLY;
  if (section->flags & SHF_EXECINSTR)
    traits |= TRAIT_CODE;
  else if (traits & TRAIT_LOADED)
    traits |= TRAIT_DATA;
  if (section->flags & SHF_TLS)
    traits |= TRAIT_THREAD_LOCAL;
  return traits;
}

void derive_traits(OutputRule *output) {
  const OutputDescription *description = output->description;
  const MemberSummary *summary = &output->summary;
  unsigned traits = summary->any_traits & ~(unsigned)TRAIT_READ_ONLY;
  // Without members, GNU ld makes a section read-only only if it opens with a data command.
  if (summary->count
          ? description->is_read_only || !(summary->any_flags & SHF_WRITE)
          : output->opens_with_data || (description->is_read_only && description->has_data))
    traits |= TRAIT_READ_ONLY;
  if (description->has_data)
    traits |= TRAIT_CONTENTS | TRAIT_ALLOCATED | TRAIT_LOADED;
  if (description->is_noload)
    traits &= ~(unsigned)(TRAIT_CONTENTS | TRAIT_LOADED);
  if (description->is_unallocated)
    traits &= ~(unsigned)(TRAIT_ALLOCATED | TRAIT_LOADED);
  output->traits = traits;
}

// The section takes its first member's type, unless the script has made the two unlike.
void note_first_member(OutputRule *output, const InputSection *member, bool follows_data) {
  const OutputDescription *description = output->description;
  const unsigned traits = traits_of_input(member);
  const bool is_alike = !description->is_noload && member->kind != SECTION_COMMON &&
                        !(description->is_unallocated && (traits & TRAIT_ALLOCATED)) &&
                        !(description->is_read_only && !(traits & TRAIT_READ_ONLY)) &&
                        !(follows_data && !(traits & TRAIT_LOADED));
  const uint32_t named = meaning_of_name(output->section.name).type;
  output->nominal_type = is_array_type(named) ? named : is_alike ? member->type : SHT_NULL;
}

void read_body(const LayoutState *state, OutputRule *output) {
  bool has_member = false;
  bool has_data = false;
  bool is_blank = true;
  output->nominal_type = meaning_of_name(output->section.name).type;
  FOR_EACH_STATEMENT(statement, output) {
    const Run *run = run_of(state, statement);
    if (run && run->count && !has_member) {
      note_first_member(output, run->first, has_data);
      has_member = true;
    }
    has_data |= statement->kind == STATEMENT_DATA;
    is_blank &= run && !run->count;
  }
  if (!is_blank)
    derive_traits(output);
}

static uint32_t type_of(const OutputRule *output) {
  const MemberSummary *summary = &output->summary;
  const uint32_t nominal = output->nominal_type;
  if (!has_traits(output, TRAIT_CONTENTS))
    return has_traits(output, TRAIT_ALLOCATED) || nominal == SHT_NOBITS ? SHT_NOBITS : SHT_PROGBITS;
  if (output->given_type != SHT_NULL)
    return output->given_type;
  if (nominal == SHT_NOTE || (is_array_type(nominal) && meaning_of_name(output->section.name).type))
    return nominal;
  return summary->type == SHT_NULL || summary->type == SHT_NOBITS ? SHT_PROGBITS : summary->type;
}

static uint64_t flags_of(const LayoutState *state, const OutputRule *output) {
  const MemberSummary *summary = &output->summary;
  uint64_t flags = summary->all_flags & (SHF_LINK_ORDER | SHF_INFO_LINK | SECTION_FLAG_PURECODE);
  const uint32_t merging = SHF_MERGE | SHF_STRINGS;
  if (summary->entry_size && !output->description->has_data &&
      !((summary->all_flags ^ summary->any_flags) & merging))
    flags |= summary->all_flags & merging;
  if (is_relocatable(state->options))
    flags |= (summary->any_flags & SHF_MASKOS) | (summary->all_flags & SHF_EXCLUDE);
  if (!summary->count)
    flags |= meaning_of_name(output->section.name).flags;
  else if (keeps_own_output(state, output->section.members.items[0]))
    flags |= SHF_GROUP;
  return flags | (has_traits(output, TRAIT_ALLOCATED) ? SHF_ALLOC : 0) |
         (has_traits(output, TRAIT_READ_ONLY) ? 0 : SHF_WRITE) |
         (has_traits(output, TRAIT_CODE) ? SHF_EXECINSTR : 0) |
         (has_traits(output, TRAIT_THREAD_LOCAL) ? SHF_TLS : 0);
}

void publish_attributes(LayoutState *state, OutputRule *output) {
  OutputSection *section = &output->section;
  section->start.type = section->type = type_of(output);
  section->flags = flags_of(state, output);
  section->start.flags = (uint32_t)section->flags & ~(uint32_t)(SHF_MERGE | SHF_LINK_ORDER);
}
