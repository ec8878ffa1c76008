// The settings that hold when no option says otherwise, and those that follow from several options
// together. They are GNU ld's for AArch64 Linux.
#include "option_table.h"

#include "tenon/support/files.h"

#include <elf.h>
#include <unistd.h>

enum { DEFAULT_MAX_PAGE_SIZE = 65536, DEFAULT_COMMON_PAGE_SIZE = 4096, DEFAULT_ERROR_LIMIT = 20 };

void set_default_options(OptionParser *parser) {
  parser->color = COLOR_AUTO;
  parser->diagnostics = (DiagnosticSettings){.demangle = true, .error_limit = DEFAULT_ERROR_LIMIT};
  parser->options = (Options){
      .sysroot = "",
      .resolve = {.fortran_common = true, .dependent_libraries = true},
      .lto = {.cache_directory = getenv("TENON_CACHE_DIR")},
      .layout = {.check_sections = true, .warn_symbol_ordering = true},
      .dynamic = {.allow_undefined_version = true,
                  .new_dtags = true,
                  .gnu_hash = true,
                  .sysv_hash = true,
                  .apply_dynamic_relocations = true,
                  .allow_text_relocations = true,
                  .copy_relocations = true,
                  .start_stop_visibility = STV_PROTECTED,
                  .init = "_init",
                  .fini = "_fini"},
      .report = {.print_map_discarded = true},
      .check = {.warn_execstack = EXECSTACK_WARN_OBJECTS},
      .target = {.gcs_report = POLICY_UNSET, .gcs_report_dynamic = POLICY_UNSET},
  };
}

void apply_diagnostic_options(OptionParser *parser) {
  const char *no_color = getenv("NO_COLOR");
  const char *terminal = getenv("TERM");
  parser->diagnostics.use_color =
      parser->color == COLOR_ALWAYS ||
      (parser->color == COLOR_AUTO && !(no_color && *no_color) && terminal &&
       !strings_equal(terminal, "dumb") && isatty(STDERR_FILENO));
  diagnostics_configure(parser->diagnostics);
}

static void refuse_together(bool are_both_given, const char *first, const char *second) {
  if (are_both_given)
    report_error("%s and %s cannot be used together", first, second);
}

static void settle_output_kind(OptionParser *parser) {
  Options *options = &parser->options;
  if (parser->wants_pie)
    options->output_kind = OUTPUT_PIE;
  if (parser->wants_shared)
    options->output_kind = OUTPUT_SHARED;
  else if (options->dynamic.filters.count || options->dynamic.auxiliaries.count)
    report_error("-F and -f need -shared");
  if (!parser->wants_relocatable) {
    refuse_together(options->emit_relocations && options->strip == STRIP_ALL, "--emit-relocs",
                    "--strip-all");
    return;
  }

  refuse_together(parser->wants_shared, "-r", "-shared");
  refuse_together(parser->wants_pie, "-r", "-pie");
  refuse_together(options->gdb_index, "-r", "--gdb-index");
  refuse_together(options->debug_names, "-r", "--debug-names");
  refuse_together(options->icf != ICF_NONE, "-r", "--icf");
  options->output_kind = OUTPUT_RELOCATABLE;
  // Compiler drivers pass these with -r too, where they belong to the final link.
  options->eh_frame_header = options->target.fix_843419 = options->layout.relro = false;
  options->dynamic.export_dynamic = options->target.fix_835769 = false;
  // The next link needs the global symbols.
  if (options->strip == STRIP_ALL) {
    options->strip = STRIP_DEBUG;
    if (options->discard == DISCARD_DEFAULT)
      options->discard = DISCARD_ALL;
  }
}

static bool is_chosen(Choice choice, bool by_default) {
  return choice == CHOICE_UNSET ? by_default : choice == CHOICE_YES;
}

static bool is_static_throughout(const OptionParser *parser) {
  FOR_EACH (input, &parser->options.inputs)
    if (!input->state.is_static && (input->kind == INPUT_FILE || input->kind == INPUT_LIBRARY))
      return false;
  return parser->state.is_static;
}

static void settle_dynamic_linking(OptionParser *parser) {
  const Options *options = &parser->options;
  DynamicOptions *dynamic = &parser->options.dynamic;
  const bool is_program = !parser->wants_shared && !parser->wants_relocatable;
  if (!is_program)
    dynamic->interpreter = nullptr;
  else if (!dynamic->interpreter && !parser->no_interpreter && !is_static_throughout(parser))
    dynamic->interpreter = "/lib/ld-linux-aarch64.so.1";
  dynamic->dynamic_undefined_weak =
      is_chosen(parser->dynamic_undefined_weak, parser->wants_shared || dynamic->interpreter);

  const Policy severity =
      parser->warn_unresolved || options->noinhibit_exec ? POLICY_WARN : POLICY_ERROR;
  if (!is_relocatable(options) && is_chosen(parser->check_objects, is_program))
    dynamic->undefined_in_objects = severity;
  if (!is_relocatable(options) && is_chosen(parser->check_libraries, is_program))
    dynamic->undefined_in_libraries = severity;
  if (dynamic->flags_1 & DF_1_ORIGIN)
    dynamic->flags |= DF_ORIGIN;
}

// A size that was given stands, and the other gives way to it.
static void settle_pages(LayoutOptions *layout) {
  if (!layout->max_page_size)
    layout->max_page_size = MAX(layout->common_page_size, DEFAULT_MAX_PAGE_SIZE);
  if (!layout->common_page_size)
    layout->common_page_size = MIN(layout->max_page_size, DEFAULT_COMMON_PAGE_SIZE);
  if (layout->common_page_size > layout->max_page_size)
    report_error("-z common-page-size is larger than -z max-page-size");
  if (layout->paging != PAGING_DEMAND)
    layout->relro = layout->separate_code = layout->separate_loadable_segments = false;
}

static void settle_paths(Options *options) {
  size_t length = strlen(options->sysroot);
  while (length && options->sysroot[length - 1] == '/')
    length--;
  options->has_sysroot_separator = options->sysroot[length] == '/';
  options->sysroot = copy_string(options->sysroot, length);
  if (options->lto.cache_directory && !*options->lto.cache_directory)
    options->lto.cache_directory = nullptr;
  if (options->output_path && !*options->output_path)
    report_error("-o: the name is empty");
}

static void finalize_gcs_reports(TargetOptions *target) {
  if (target->gcs_report_dynamic == POLICY_UNSET)
    target->gcs_report_dynamic =
        target->gcs_report == POLICY_UNSET ? POLICY_IGNORE : MIN(target->gcs_report, POLICY_WARN);
  if (target->gcs_report == POLICY_UNSET)
    target->gcs_report = target->gcs == GCS_ALWAYS ? POLICY_WARN : POLICY_IGNORE;
}

void settle_options(OptionParser *parser) {
  finalize_gcs_reports(&parser->options.target);
  parser->options.layout.relro = is_chosen(parser->relro, true);
  parser->options.layout.is_relro_requested = parser->relro == CHOICE_YES;
  settle_output_kind(parser);
  settle_dynamic_linking(parser);
  parser->options.layout.separate_code |= parser->read_only_segment == CHOICE_YES;
  refuse_together(parser->options.layout.execute_only && parser->read_only_segment == CHOICE_NO,
                  "--execute-only", "--no-rosegment");
  settle_pages(&parser->options.layout);
  settle_paths(&parser->options);
  CheckOptions *check = &parser->options.check;
  check->warn_rwx_segments = is_chosen(parser->warn_rwx_segments, check->error_rwx_segments);
}
