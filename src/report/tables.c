// Lists that other programs read, each in the layout that they know: --trace, -y and --cref as
// GNU ld writes them, --why-extract as lld does, and --dependency-file for make and ninja.
#include "places.h"
#include "reproduce.h"
#include "results.h"
#include "tenon/support/diagnostics.h"

enum { SYMBOL_COLUMNS = 50 };

static const char *describe_use(const InputFile *file, const FileSymbol *entry) {
  static const char *const uses[] = {[USE_UNDEFINED] = "reference to",
                                     [USE_WEAK_UNDEFINED] = "weak reference to",
                                     [USE_WEAK] = "weak definition of",
                                     [USE_COMMON] = "common definition of",
                                     [USE_STRONG] = "definition of"};
  const bool is_shared = file->kind == FILE_SHARED && entry->use > USE_WEAK_UNDEFINED;
  return is_shared ? "shared definition of" : uses[entry->use];
}

void print_trace(const Resolver *resolver) {
  const ReportOptions *options = &resolver->options->report;
  SymbolList traced = {};
  FOR_EACH (name, &options->trace_symbols)
    vector_push(&traced, symbol_table_find(resolver->table, *name));
  FOR_EACH (item, &resolver->files) {
    const InputFile *file = *item;
    if (file->kind == FILE_INTERNAL || is_lto_output(file))
      continue;
    if (options->trace)
      puts(file->name);
    for (uint32_t i = 0; traced.count && i < file->symbol_count; i++) {
      const FileSymbol *entry = &file->symbols[i];
      bool is_traced = false;
      FOR_EACH (symbol, &traced)
        is_traced |= *symbol == entry->symbol;
      if (is_traced)
        printf("%s: %s %s\n", file->name, describe_use(file, entry), entry->symbol->name);
    }
  }
  vector_free(&traced);
}

static void write_cross_reference(FILE *stream, const char *name, MentionList mentions) {
  const Mention winner = winning_mention(mentions);
  if (winner.file) {
    fprintf(stream, "%-*s %s\n", SYMBOL_COLUMNS - 1, name, winner.file->name);
    name = "";
  }
  const InputFile *previous = nullptr;
  FOR_EACH (mention, &mentions) {
    if (mention->file == winner.file || mention->file == previous)
      continue;
    fprintf(stream, "%-*s %s\n", SYMBOL_COLUMNS - 1, name, mention->file->name);
    name = "";
    previous = mention->file;
  }
}

void write_cross_references(FILE *stream, const Resolver *resolver) {
  SymbolList symbols = symbol_table_list(resolver->table);
  vector_sort(&symbols, compare_symbol_names);
  fprintf(stream, "\nCross Reference Table\n\n%-*sFile\n", SYMBOL_COLUMNS, "Symbol");
  FOR_EACH (symbol, &symbols) {
    const MentionList mentions = mentions_of(resolver, *symbol);
    // What only shared libraries mention would bury the program's own symbols.
    bool is_used = false;
    FOR_EACH (mention, &mentions)
      is_used |= mention->file->kind != FILE_SHARED;
    if (is_used)
      write_cross_reference(stream, display_name((*symbol)->name), mentions);
  }
}

void write_extractions(FILE *stream, const Resolver *resolver) {
  fputs("reference\textracted\tsymbol\n", stream);
  FOR_EACH (item, &resolver->files) {
    const InputFile *file = *item;
    if (!file->extracted_for)
      continue;
    const char *cause = file->extracted_by ? referrer_name(file->extracted_by)
                                           : requirement_of(resolver, file->extracted_for);
    fprintf(stream, "%s\t%s\t%s\n", cause ? cause : "<linker>", file->name,
            display_name(file->extracted_for->name));
  }
}

static void write_make_word(FILE *stream, const char *path) {
  if (strchr(path, '\n'))
    report_fatal("--dependency-file: make cannot read a path that has a line break: %s", path);
  size_t backslashes = 0;
  for (; *path; path++) {
    // The backslashes before an escaped character must be escaped themselves.
    if (strchr(" \t#:", *path))
      for (size_t i = 0; i <= backslashes; i++)
        fputc('\\', stream);
    if (*path == '$')
      fputc('$', stream);
    fputc(*path, stream);
    backslashes = *path == '\\' ? backslashes + 1 : 0;
  }
}

void write_dependencies(FILE *stream, const ElfLink *link) {
  const MappedFileList files = files_read_by_link();
  write_make_word(stream, link->output_path);
  fputc(':', stream);
  FOR_EACH (file, &files) {
    fputs(" \\\n  ", stream);
    write_make_word(stream, (*file)->path);
  }
  fputc('\n', stream);
  // With an empty rule for each, make goes on when an input has been deleted.
  FOR_EACH (file, &files) {
    fputc('\n', stream);
    write_make_word(stream, (*file)->path);
    fputs(":\n", stream);
  }
}
