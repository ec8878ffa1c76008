// The checks that options request: an executable stack, writable code, text relocations and
// readable code. The first three weaken memory protection, and distributions forbid them.
#include "passes/output_checks.h"

#include "passes/passes.h"
#include "synthetic/synthetics.h"
#include "tenon/support/diagnostics.h"

static void check_executable_stack(const ElfLink *link) {
  const Options *options = link->options;
  if (options->check.warn_execstack == EXECSTACK_WARN_NEVER)
    return;
  auto const report = options->check.error_execstack ? report_error : report_warning;
  if (options->layout.stack == STACK_EXECUTABLE &&
      options->check.warn_execstack == EXECSTACK_WARN_ALWAYS)
    report("the stack is executable because of -z execstack");
  if (options->layout.stack != STACK_FROM_INPUTS)
    return;
  FOR_EACH (file, &link->objects)
    if ((*file)->wants_executable_stack)
      report("%s: requires an executable stack, because its .note.GNU-stack section is executable\n"
             ">>> pass -z execstack if that is intended, or -z noexecstack to override it",
             (*file)->input->name);
}

// The first output section in the segment that has the flag, or null.
static const char *find_section_with_flag(const Layout *layout, const Segment *segment,
                                          uint64_t flag) {
  FOR_EACH (item, &layout->sections) {
    const OutputSection *output = *item;
    if (output->flags & SHF_ALLOC && output->flags & flag && output->size &&
        output->address - segment->address < segment->memory_size)
      return output->name;
  }
  return nullptr;
}

static void check_rwx_segments(const ElfLink *link) {
  enum { RWX = PF_R | PF_W | PF_X };
  auto const report = link->options->check.error_rwx_segments ? report_error : report_warning;
  const Layout *layout = link->layout;
  FOR_EACH (segment, &layout->segments) {
    const size_t index = (size_t)(segment - layout->segments.items);
    if (segment->memory_size && segment->type == PT_TLS && segment->flags & PF_X)
      report("segment %zu is a TLS segment with execute permission", index);
    if (!segment->memory_size || segment->type != PT_LOAD || (segment->flags & RWX) != RWX)
      continue;
    const char *code = find_section_with_flag(layout, segment, SHF_EXECINSTR);
    const char *data = find_section_with_flag(layout, segment, SHF_WRITE);
    report("segment %zu is a LOAD segment with RWX permissions\n>>> %s", index,
           code && data ? format_string("%s is executable and %s is writable", code, data)
                        : "its FLAGS in PHDRS, or -N, sets them");
  }
}

static const PointerSite *find_text_relocation(const ElfLink *link, const PointerSiteList *sites) {
  FOR_EACH (site, sites) {
    const InputSection *section = site->section;
    if (section->output && !(section->output->flags & SHF_WRITE) &&
        (sites != &section->file->scan->assigned ||
         moves_with_output(link, placed_referent(section->file, site->relocation->symbol).symbol)))
      return site;
  }
  return nullptr;
}

// Reports the first text relocation of each object.
static void report_text_relocations(const ElfLink *link) {
  bool has_reported = false;
  FOR_EACH (file, &link->objects) {
    const FileScan *scan = (*file)->scan;
    const PointerSite *site = find_text_relocation(link, &scan->symbolic);
    site = site ? site : find_text_relocation(link, &scan->relative);
    site = site ? site : find_text_relocation(link, &scan->assigned);
    if (site)
      add_problem(link, (Problem){.kind = PROBLEM_OTHER,
                                  .is_warning = true,
                                  .section = site->section,
                                  .relocation = site->relocation,
                                  .text = "it is in a read-only section, so the output gets "
                                          "DT_TEXTREL; recompile with -fPIC"});
    has_reported |= site != nullptr;
  }
  if (!has_reported)
    report_warning("a dynamic relocation is in a read-only section, so the output gets DT_TEXTREL");
}

static void check_execute_only(const ElfLink *link) {
  enum { PURECODE_FLAG = 0x20000000 }; // SHF_AARCH64_PURECODE
  auto const report =
      link->options->check.execute_only_report == POLICY_ERROR ? report_error : report_warning;
  FOR_EACH (file, &link->objects)
    FOR_EACH_SECTION (section, *file)
      if (section->is_live && section->size &&
          (section->flags & (SHF_EXECINSTR | PURECODE_FLAG)) == SHF_EXECINSTR)
        report("%s: section %s: -z execute-only-report: it lacks SHF_AARCH64_PURECODE; compile "
               "with -mexecute-only",
               section_origin(section)->name, section->name);
}

void check_output_properties(const ElfLink *link) {
  const CheckOptions *options = &link->options->check;
  check_executable_stack(link);
  if (options->warn_rwx_segments)
    check_rwx_segments(link);
  if (options->warn_textrel && link->synthetics->dynamic_relocations && has_text_relocations(link))
    report_text_relocations(link);
  if (options->execute_only_report != POLICY_IGNORE)
    check_execute_only(link);
}
