// Reading files. Every file read is remembered, for --dependency-file and --reproduce.
#pragma once

#include "tenon/support/vector.h"

typedef struct {
  const char *path;
  Bytes bytes;
  uint64_t device, inode;
} MappedFile;

typedef VECTOR(const MappedFile *) MappedFileList;

// Maps a file for the rest of the link. Returns null with errno set on failure. Thread-safe.
const MappedFile *map_file(const char *path);
// Maps `size` bytes of a file that is not an input, or copies them if there are at most
// `max_copied_size` or too many files are mapped. Returns false with errno set on failure.
bool load_regular_file(int descriptor, size_t size, size_t max_copied_size, Bytes *bytes);
// Makes map_file and file_exists look at redirect(path) in place of each path.
void redirect_input_paths(const char *(*redirect)(const char *path));
// The path that map_file opens for `path`.
const char *resolve_input_path(const char *path);
// Every file mapped so far, once each, sorted by path.
MappedFileList mapped_files();

bool file_exists(const char *path);
// Like mkdir -p. A failure shows when the directory is used.
void create_directories(const char *path);
const char *file_name_of(const char *path);
// `path` as seen from the folder that holds `neighbour`.
const char *path_beside(const char *neighbour, const char *path);

// A NUL-terminated copy without any byte-order mark, whose lines end in "\n". UTF-16 and binary
// data are fatal errors.
char *decode_text(const char *path, Bytes bytes);
// Maps and decodes. `purpose` names the file's role in the fatal error if it cannot be read.
char *read_text_file(const char *path, const char *purpose);
// The lines of a list file, trimmed, without blank lines and # comments.
StringList read_list_file(const char *path, const char *purpose);
