// Mapping input files, and reading those that are text.

#include "internal.h"
#include "tenon/support/cleanup.h"
#include "tenon/support/diagnostics.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

// A small file costs less to copy than to map and unmap, and a process has few mappings to spend.
enum { MAX_COPIED_SIZE = 32 << 10, MAX_STREAM_SIZE = 1 << 30 };
// Half of the default vm.max_map_count. Further files are copied whatever their size.
enum { MAX_FILE_MAPPINGS = 32 << 10 };

// A list that only grows at its head, so a signal handler can walk it.
typedef struct Mapping {
  MappedFile file;
  const struct Mapping *next;
} Mapping;

static _Atomic(const Mapping *) mappings;

static const char *(*redirect_path)(const char *path);

void redirect_input_paths(const char *(*redirect)(const char *path)) { redirect_path = redirect; }

const char *resolve_input_path(const char *path) {
  return redirect_path ? redirect_path(path) : path;
}

static void print_from_handler(const char *text) {
  if (write(STDERR_FILENO, text, strlen(text)) < 0)
    _exit(1);
}

// Touching a mapping past the end of its file raises SIGBUS.
static void handle_bus_error(int number, siginfo_t *details, void *) {
  static atomic_flag is_reported = ATOMIC_FLAG_INIT;
  for (const Mapping *mapping = mappings; mapping; mapping = mapping->next) {
    const Bytes bytes = mapping->file.bytes;
    if ((uintptr_t)details->si_addr - (uintptr_t)bytes.data >= bytes.size)
      continue;
    while (atomic_flag_test_and_set(&is_reported))
      pause();
    print_from_handler("ld.tenon: error: ");
    print_from_handler(mapping->file.path);
    print_from_handler(": the file shrank or became unreadable during the link\n");
    run_cleanups();
    _exit(1);
  }
  run_cleanups();
  signal(number, SIG_DFL);
  raise(number);
}

static void watch_for_shrinking_files() {
  const struct sigaction action = {.sa_sigaction = handle_bus_error, .sa_flags = SA_SIGINFO};
  sigaction(SIGBUS, &action, nullptr);
}

// Pipes and devices cannot be mapped.
static bool read_stream(int descriptor, Bytes *bytes) {
  ByteBuffer buffer = {};
  for (;;) {
    vector_reserve(&buffer, 1 << 16);
    const ssize_t got =
        read(descriptor, buffer.items + buffer.count, buffer.capacity - buffer.count);
    if (got <= 0) {
      *bytes = (Bytes){buffer.items, buffer.count};
      return got == 0;
    }
    buffer.count += (size_t)got;
    if (buffer.count >= MAX_STREAM_SIZE) {
      vector_free(&buffer);
      errno = EFBIG;
      return false;
    }
  }
}

bool load_regular_file(int descriptor, size_t size, size_t max_copied_size, Bytes *bytes) {
  static atomic_size_t mapping_count;
  if (size > max_copied_size && mapping_count++ < MAX_FILE_MAPPINGS) {
    *bytes = (Bytes){mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0), size};
    return bytes->data != MAP_FAILED;
  }
  uint8_t *copy = NEW_ARRAY(uint8_t, size);
  *bytes = (Bytes){copy, 0};
  while (bytes->size < size) {
    const ssize_t read_size =
        pread(descriptor, copy + bytes->size, size - bytes->size, (off_t)bytes->size);
    if (read_size <= 0)
      return read_size == 0;
    bytes->size += (size_t)read_size;
  }
  return true;
}

static bool load(int descriptor, MappedFile *file) {
  struct stat status;
  if (fstat(descriptor, &status) != 0)
    return false;
  if (S_ISREG(status.st_mode)) {
    file->device = status.st_dev;
    file->inode = status.st_ino;
  }
  if (!S_ISREG(status.st_mode) || status.st_size == 0)
    return read_stream(descriptor, &file->bytes);
  return load_regular_file(descriptor, (size_t)status.st_size, MAX_COPIED_SIZE, &file->bytes);
}

const MappedFile *map_file(const char *path) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_for_shrinking_files);
  const int descriptor = open(resolve_input_path(path), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    return nullptr;
  Mapping *mapping = NEW(Mapping);
  mapping->file.path = path;
  const bool is_loaded = load(descriptor, &mapping->file);
  const int cause = errno;
  close(descriptor);
  errno = cause;
  if (!is_loaded)
    return nullptr;
  mapping->next = mappings;
  while (!atomic_compare_exchange_weak(&mappings, &mapping->next, mapping))
    continue;
  return &mapping->file;
}

static int compare_paths(const void *left, const void *right) {
  return strcmp((*(const MappedFile *const *)left)->path,
                (*(const MappedFile *const *)right)->path);
}

MappedFileList mapped_files() {
  MappedFileList all = {}, distinct = {};
  for (const Mapping *mapping = mappings; mapping; mapping = mapping->next)
    vector_push(&all, &mapping->file);
  vector_sort(&all, compare_paths);
  FOR_EACH (file, &all)
    if (file == all.items || !strings_equal(file[-1]->path, file[0]->path))
      vector_push(&distinct, *file);
  vector_free(&all);
  return distinct;
}

const MappedFile *find_mapped_file(uint64_t device, uint64_t inode) {
  for (const Mapping *mapping = mappings; mapping; mapping = mapping->next)
    if (mapping->file.device == device && mapping->file.inode == inode)
      return &mapping->file;
  return nullptr;
}

bool file_exists(const char *path) {
  struct stat status;
  return stat(resolve_input_path(path), &status) == 0 && !S_ISDIR(status.st_mode);
}

void create_directories(const char *path) {
  char *prefix = format_string("%s/", path);
  for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(prefix, ACCESSPERMS);
    *slash = '/';
  }
}

const char *file_name_of(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

const char *path_beside(const char *neighbour, const char *path) {
  if (path[0] == '/')
    return path;
  return format_string("%.*s%s", (int)(file_name_of(neighbour) - neighbour), neighbour, path);
}

char *decode_text(const char *path, Bytes bytes) {
  if (bytes_start_with(bytes, "\xef\xbb\xbf"))
    bytes = (Bytes){bytes.data + 3, bytes.size - 3};
  if (bytes_start_with(bytes, "\xff\xfe") || bytes_start_with(bytes, "\xfe\xff") ||
      (bytes.size >= 4 && !bytes.data[0] != !bytes.data[1] && !bytes.data[0] == !bytes.data[2] &&
       !bytes.data[1] == !bytes.data[3]))
    report_fatal("%s: the file is in UTF-16; save it as UTF-8", path);
  const uint8_t *zero = bytes.size ? memchr(bytes.data, 0, bytes.size) : nullptr;
  if (zero)
    report_fatal("%s: expected text, but byte %td is zero", path, zero - bytes.data);
  char *text = NEW_ARRAY(char, bytes.size + 1), *end = text;
  for (size_t i = 0; i < bytes.size; i++)
    if (bytes.data[i] != '\r')
      *end++ = (char)bytes.data[i];
    else if (i + 1 == bytes.size || bytes.data[i + 1] != '\n')
      *end++ = '\n';
  return text;
}

char *read_text_file(const char *path, const char *purpose) {
  const MappedFile *file = map_file(path);
  if (!file)
    report_fatal("cannot open %s %s: %m", purpose, path);
  return decode_text(path, file->bytes);
}

StringList read_list_file(const char *path, const char *purpose) {
  StringList lines = {};
  char *rest = read_text_file(path, purpose);
  for (char *line; (line = strsep(&rest, "\n"));) {
    line += strspn(line, " \t");
    char *end = strchrnul(line, '#');
    while (end > line && isspace((unsigned char)end[-1]))
      end--;
    *end = '\0';
    if (*line)
      vector_push(&lines, line);
  }
  return lines;
}
