// Writes the reports that the options ask for, as far as the link got.
#include "results.h"

#include "map.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/files.h"
#include "tenon/support/output_file.h"

#include <strings.h>
#include <sys/stat.h>

// As in GNU ld, % stands for the output's path, and a folder gets a map named after the output.
static const char *map_path_of(const ElfLink *link) {
  const char *path = link->options->report.map_path;
  const char *percent = strchr(path, '%');
  if (percent)
    path = format_string("%.*s%s%s", (int)(percent - path), path, link->output_path,
                         percent[1] ? percent + 1 : ".map");
  struct stat status;
  if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
    return format_string("%s/%s.map", path, file_name_of(link->output_path));
  return path;
}

static bool has_suffix(const char *path, const char *suffix) {
  const char *dot = strrchr(path, '.');
  return dot && strcasecmp(dot, suffix) == 0;
}

// Returns whether the map has the cross references.
static bool write_map(const ElfLink *link) {
  const char *path = map_path_of(link);
  const LinkMap map = build_map(link);
  OutputFile *file = output_create(path, false);
  FILE *stream = output_stream(file);
  bool has_cross_references = false;
  if (has_suffix(path, ".json")) {
    write_json_map(stream, &map);
  } else if (has_suffix(path, ".html") || has_suffix(path, ".htm")) {
    write_html_map(stream, &map);
  } else {
    write_text_map(stream, &map);
    has_cross_references = link->options->report.cref;
    if (has_cross_references)
      write_cross_references(stream, link->resolver);
  }
  output_commit(file);
  return has_cross_references;
}

void report_results(const ElfLink *link, ReportStage reached) {
  const ReportOptions *options = &link->options->report;
  if (options->trace || options->trace_symbols.count)
    print_trace(link->resolver);
  if (reached < STAGE_RESOLVED) {
    if (options->explain.count)
      puts("--explain: the link failed before any symbol was resolved");
    return;
  }
  if (options->why_extract_path) {
    OutputFile *file = output_create(options->why_extract_path, false);
    write_extractions(output_stream(file), link->resolver);
    output_commit(file);
  }
  if (reached >= STAGE_COLLECTED && options->print_gc_sections)
    print_unused_sections(link);
  if (reached >= STAGE_COLLECTED && options->why_live.count)
    print_why_live(link);
  if (options->explain.count)
    print_explanations(link, reached);

  const bool has_cross_references = reached == STAGE_PLACED && options->map_path && write_map(link);
  if (options->cref && !has_cross_references)
    write_cross_references(stdout, link->resolver);
  if (reached == STAGE_PLACED && options->print_memory_usage)
    print_memory_usage(link->layout);
  if (fflush(stdout) != 0)
    report_fatal("cannot write to standard output: %m");
  if (options->dependency_file && !has_errors()) {
    OutputFile *file = output_create(options->dependency_file, false);
    write_dependencies(output_stream(file), link);
    output_commit(file);
  }
}
