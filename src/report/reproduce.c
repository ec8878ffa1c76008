// --reproduce packs a link into a tar archive, and --reproduced-in runs it from there.
//
// Paths also hide in scripts, thin archives and the default search list, and scripts match file
// names, so rewriting the command line would not repeat the link. The arguments therefore stay as
// they were, and the replay looks each path up below root/ in place of the real file system.
#include "reproduce.h"

#include "tenon/report.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/map.h"
#include "tenon/support/output_file.h"

#include <archive.h>
#include <archive_entry.h>
#include <pthread.h>
#include <unistd.h>

#define ROOT "root"
#define FILE_MODE (AE_IFREG | 0644)
#define FOLDER_MODE (AE_IFDIR | 0755)

static MappedFileList response_files;
static const char *original_directory;
static const char *replay_directory;

MappedFileList files_read_by_link() {
  MappedFileList files = mapped_files();
  size_t kept = 0;
  FOR_EACH (file, &files) {
    bool is_response = false;
    FOR_EACH (response, &response_files)
      is_response |= *response == *file;
    if (!is_response)
      files.items[kept++] = *file;
  }
  files.count = kept;
  return files;
}

static const char *current_directory() {
  const char *directory = getcwd(nullptr, 0);
  if (!directory)
    report_fatal("cannot find the current folder: %m");
  return directory;
}

// Where the archive keeps a file. ".." is resolved in the text, so it never leaves the root.
static const char *packed_path(const char *path) {
  char *rest = format_string("%s/%s", path[0] == '/' ? "" : original_directory, path);
  char *packed = NEW_ARRAY(char, strlen(rest) + sizeof ROOT + 1);
  char *const start = stpcpy(packed, ROOT);
  char *end = start;
  while (rest) {
    const char *component = strsep(&rest, "/");
    if (strings_equal(component, "..")) {
      end = end == start ? start : strrchr(start, '/');
      *end = '\0';
    } else if (component[0] && !strings_equal(component, ".")) {
      end = stpcpy(stpcpy(end, "/"), component);
    }
  }
  return packed;
}

static const char *replayed_path(const char *path) {
  return format_string("%s/%s", replay_directory, packed_path(path));
}

// LLVM opens the files of .incbin and profiles by itself, and it runs only in child processes.
static void enter_original_directory() {
  if (chdir(replayed_path(".")) != 0)
    report_fatal("--reproduced-in: cannot enter %s: %m", packed_path("."));
}

static void write_here(const char **path) {
  if (*path)
    *path = file_name_of(*path);
}

void report_prepare_replay(Options *options) {
  ReportOptions *report = &options->report;
  if (report->dependency_file || report->reproduce_path)
    response_files = mapped_files();
  if (!report->reproduced_in)
    return;
  if (access(ROOT "/", X_OK) != 0)
    report_fatal("--reproduced-in: there is no folder named " ROOT
                 " here; run this where the archive's response.txt is");
  original_directory = report->reproduced_in;
  replay_directory = current_directory();
  redirect_input_paths(replayed_path);
  pthread_atfork(nullptr, nullptr, enter_original_directory);
  // The folders that the original link wrote to are not this machine's.
  write_here(&options->output_path);
  options->output_path = options->output_path ? options->output_path : "a.out";
  write_here(&report->map_path);
  if (report->map_path && !*report->map_path) // it named a directory
    report->map_path = ".";
  write_here(&report->why_extract_path);
  write_here(&report->dependency_file);
  write_here(&report->time_trace_path);
  report->reproduce_path = nullptr;
  options->lto.cache_directory = nullptr;
}

static void append_argument(ByteBuffer *text, const char *argument) {
  const bool needs_quotes = !argument[0] || strpbrk(argument, " \t\n\r\v\f\"'\\#");
  if (needs_quotes)
    vector_push(text, '"');
  for (; *argument; argument++) {
    if (*argument == '"' || *argument == '\\')
      vector_push(text, '\\');
    vector_push(text, (uint8_t)*argument);
  }
  if (needs_quotes)
    vector_push(text, '"');
  vector_push(text, '\n');
}

static Bytes response_text(const Options *options) {
  ByteBuffer text = {};
  append_argument(&text, format_string("--reproduced-in=%s", original_directory));
  FOR_EACH (argument, &options->arguments)
    append_argument(&text, *argument);
  // GCC's driver passes its own path and options to the plugin in the environment.
  for (char **variable = environ; options->gcc_plugin.path && *variable; variable++)
    if (starts_with(*variable, "COLLECT_") || starts_with(*variable, "COMPILER_PATH="))
      append_argument(&text, format_string("--plugin-env=%s", *variable));
  return (Bytes){text.items, text.count};
}

typedef struct {
  struct archive *archive;
  const char *path, *folder;
} Packer;

static void check(const Packer *packer, bool is_done) {
  if (!is_done)
    report_fatal("cannot write %s: %s", packer->path, archive_error_string(packer->archive));
}

// Entries have no owner or time, so the same link gives the same archive.
static void pack(const Packer *packer, const char *name, unsigned mode, Bytes bytes) {
  struct archive_entry *entry = archive_entry_new();
  archive_entry_copy_pathname(entry, format_string("%s/%s", packer->folder, name));
  archive_entry_set_mode(entry, mode);
  archive_entry_set_size(entry, (la_int64_t)bytes.size);
  check(packer, archive_write_header(packer->archive, entry) == ARCHIVE_OK);
  for (size_t done = 0; done < bytes.size;) {
    const la_ssize_t count =
        archive_write_data(packer->archive, bytes.data + done, bytes.size - done);
    check(packer, count > 0);
    done += (size_t)count;
  }
  archive_entry_free(entry);
}

static void pack_inputs(const Packer *packer) {
  const MappedFileList files = files_read_by_link();
  Map packed = {};
  FOR_EACH (item, &files) {
    const MappedFile *file = *item;
    const char *name = packed_path(file->path);
    void **slot = map_string_slot(&packed, name);
    const MappedFile *other = *slot;
    if (!other) {
      *slot = (void *)file;
      pack(packer, name, FILE_MODE, file->bytes);
    } else if (other->device != file->device || other->inode != file->inode) {
      report_warning("--reproduce: a symbolic link makes %s and %s different files, but the "
                     "archive holds only the first",
                     other->path, file->path);
    }
  }
}

void report_reproduce(const ElfLink *link) {
  const char *path = link->options->report.reproduce_path;
  if (!path)
    return;
  original_directory = current_directory();
  const char *name = file_name_of(path);
  const char *suffix = strrchr(name, '.');
  const size_t stem = suffix ? (size_t)(suffix - name) : strlen(name);
  const Packer packer = {archive_write_new(), path,
                         stem > strspn(name, ".-") ? copy_string(name, stem) : "reproduce"};

  OutputFile *file = output_create(path, false);
  check(&packer, archive_write_set_format_gnutar(packer.archive) == ARCHIVE_OK &&
                     archive_write_open_FILE(packer.archive, output_stream(file)) == ARCHIVE_OK);
  static const char version[] = "Tenon " TENON_VERSION "\n";
  pack(&packer, "response.txt", FILE_MODE, response_text(link->options));
  pack(&packer, "version.txt", FILE_MODE, (Bytes){(const uint8_t *)version, strlen(version)});
  pack(&packer, packed_path("."), FOLDER_MODE, (Bytes){});
  pack_inputs(&packer);
  check(&packer, archive_write_close(packer.archive) == ARCHIVE_OK);
  archive_write_free(packer.archive);
  output_commit(file);
}
