// The link, one call a pass. Passes run one after another; their loops are parallel.

#include "link.h"
#include "gcc_lto.h"
#include "inputs.h"
#include "lto.h"
#include "tenon/elf_passes.h"
#include "tenon/report.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/timing.h"

typedef struct {
  ElfLink *link;
  ReportStage stage;
} Progress;

// Reports are wanted most when the link fails.
static void write_reports(void *context) {
  const Progress *progress = context;
  report_results(progress->link, progress->stage);
  report_reproduce(progress->link);
  const char *trace_path = progress->link->options->report.time_trace_path;
  if (trace_path)
    timing_write(*trace_path ? trace_path
                             : format_string("%s.time-trace", progress->link->output_path));
}

static void finish_reports(Progress *progress) {
  exit_on_errors();
  set_failure_handler(nullptr, nullptr);
  write_reports(progress);
  exit_on_errors();
}

static void require(Resolver *resolver, StringList names, const char *reason) {
  FOR_EACH (name, &names)
    resolver_require(resolver, symbol_table_intern(resolver->table, *name), reason);
}

static void declare_symbols(ElfLink *link) {
  const Options *options = link->options;
  const char *entry = options->entry ? options->entry : script_settings(link->script)->entry;
  if (!entry && options->output_kind <= OUTPUT_PIE)
    entry = "_start";
  if (entry) {
    link->entry = symbol_table_intern(link->resolver->table, entry);
    resolver_require(link->resolver, link->entry, "the entry point");
  }
  require(link->resolver, options->resolve.undefined, "-u");
  require(link->resolver, options->resolve.require_defined, "--require-defined");
  script_declare_symbols(link->script, link->resolver);
}

static Symbol *require_if_defined(Resolver *resolver, const char *name, const char *reason) {
  Symbol *symbol = name ? symbol_table_find(resolver->table, name) : nullptr;
  if (!symbol || !is_defined_here(symbol))
    return nullptr;
  resolver_require(resolver, symbol, reason);
  return symbol;
}

static void resolve_symbols(ElfLink *link, Inputs *inputs) {
  declare_symbols(link);
  resolve_inputs(inputs);
  // PROVIDE comes before the look back at earlier archives, as GNU ld does not look back.
  script_provide_symbols(link->script, link->resolver);
  do
    resolver_settle(link->resolver);
  while (script_provide_symbols(link->script, link->resolver));
  // A library needs no entry point, but may have one, as the loader does.
  if (!link->entry && link->options->output_kind == OUTPUT_SHARED)
    link->entry = require_if_defined(link->resolver, "_start", "the entry point");
  require_if_defined(link->resolver, link->options->dynamic.init, "-init");
  require_if_defined(link->resolver, link->options->dynamic.fini, "-fini");
}

static bool has_bitcode(const Resolver *resolver) {
  FOR_EACH (file, &resolver->files)
    if ((*file)->kind == FILE_BITCODE)
      return true;
  return false;
}

static const char *output_path(const Options *options, const Script *script) {
  const char *path =
      options->output_path ? options->output_path : script_settings(script)->output_path;
  return path ? path : "a.out";
}

void run_link(const Options *options) {
  Script *script = script_create(options);
  Inputs *inputs = inputs_create(options, script);
  Resolver *resolver = resolver_create(options, inputs_reader(inputs));
  ElfLink *link = elf_create(options, resolver, script);
  Progress progress = {link, STAGE_OPENED};
  link->output_path = output_path(options, script);
  set_failure_handler(write_reports, &progress);

  TIMED("open inputs", open_inputs(inputs, link));
  link->output_path = output_path(options, script);
  TIMED("resolve", resolve_symbols(link, inputs));
  progress.stage = STAGE_RESOLVED;
  report_clashes(link);
  exit_on_errors();
  GccLto *gcc_lto = start_gcc_lto(link);
  if (has_bitcode(resolver)) {
    output_check_path(link->output_path);
    elf_decide_exports(link);
    TIMED("link-time optimisation", run_lto(link));
  } else if (options->lto.emit != EMIT_NOTHING) {
    report_error("no input is bitcode, so there is no IR or assembly to write");
  }
  if (options->lto.emit == EMIT_NOTHING)
    finish_gcc_lto(gcc_lto);
  report_clashes(link);
  report_commons(link);
  if (options->lto.emit != EMIT_NOTHING) {
    finish_reports(&progress);
    return;
  }
  TIMED("decide exports", elf_finish_exports(link));
  report_required_symbols(link);
  exit_on_errors();

  // Every symbol's definition is final, but for those that the linker itself makes.
  link->layout = layout_create(options, script, resolver);
  TIMED("create sections", elf_create_sections(link));
  exit_on_errors();
  TIMED("collect garbage", elf_collect_garbage(link));
  progress.stage = STAGE_COLLECTED;
  elf_define_linker_symbols(link);
  TIMED("fold sections", elf_fold_sections(link));
  TIMED("scan relocations", elf_scan_relocations(link));
  elf_check_library_references(link);
  report_problems(link);
  exit_on_errors();
  TIMED("create synthetic sections", elf_create_synthetic_sections(link));
  TIMED("place sections", elf_place_sections(link));
  TIMED("merge sections", elf_merge_sections(link));
  TIMED("settle addresses", elf_settle_addresses(link));

  // Every address is final.
  progress.stage = STAGE_PLACED;
  report_layout(link);
  report_problems(link);
  exit_on_errors();
  OutputFile *output = output_create(link->output_path, !is_relocatable(options));
  TIMED("write", elf_write(link, output));
  report_problems(link);
  finish_reports(&progress);
  if (!options->no_fork)
    defer_teardown(link->output_path);
  output_commit(output);
}
