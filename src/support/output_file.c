// Output goes to a temporary file beside its path, which is renamed into place once complete.
// That also leaves a running copy of the old program undisturbed. Where the file system allows, the
// temporary file has no name until then, so that not even SIGKILL leaves it behind.

#include "tenon/support/output_file.h"
#include "internal.h"
#include "tenon/support/cleanup.h"
#include "tenon/support/diagnostics.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct OutputFile {
  const char *path;
  _Atomic(char *) temporary_path; // while it has such a name
  int descriptor;                 // -1 once committed
  bool is_device;                 // or a pipe: it cannot be replaced
  bool is_executable;
  FILE *stream;
  pid_t owner;
  OutputFile *next;
};

static const char own_descriptors[] = "/proc/self/fd";
static _Atomic(OutputFile *) output_files;

static void remove_temporary_files() {
  for (OutputFile *file = output_files; file; file = file->next) {
    const char *path = file->temporary_path;
    if (path && file->owner == getpid())
      unlink(path);
  }
}

[[noreturn]] static void fail(const char *path) { report_fatal("cannot write %s: %m", path); }

// Creates the temporary file under a new name, or gives one to the file that is open.
static void name_temporary(OutputFile *file, mode_t mode) {
  sigset_t all, saved;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &saved);
  const char *source =
      file->descriptor < 0 ? nullptr : format_string("%s/%d", own_descriptors, file->descriptor);
  // mkstemp cannot apply the umask, so the name is made here.
  for (unsigned attempt = 0; !file->temporary_path; attempt++) {
    const char *name = format_string(".tenon-%d-%u.tmp", file->owner, attempt);
    char *path = (char *)path_beside(file->path, name);
    if (source ? linkat(AT_FDCWD, source, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0
               : (file->descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL, mode)) >= 0)
      file->temporary_path = path;
    else if (errno != EEXIST)
      fail(file->path);
  }
  pthread_sigmask(SIG_SETMASK, &saved, nullptr);
}

// Refuses a path that must not be written. Returns whether it is a device or a pipe.
static bool inspect_path(const char *path) {
  if (strings_equal(path, "-"))
    return true;
  struct stat status;
  if (stat(path, &status) != 0)
    return false;
  const MappedFile *input = find_mapped_file(status.st_dev, status.st_ino);
  if (input)
    report_fatal("the output %s is also an input (%s); choose another name", path, input->path);
  if (S_ISDIR(status.st_mode))
    report_fatal("cannot write %s: it is a directory", path);
  return !S_ISREG(status.st_mode) || starts_with(path, "/dev/std") ||
         starts_with(path, "/dev/fd/") || starts_with(path, "/proc/");
}

void output_check_path(const char *path) {
  if (!inspect_path(path) && eaccess(path_beside(path, "."), W_OK) != 0)
    fail(path);
}

OutputFile *output_create(const char *path, bool is_executable) {
  if (!output_files || output_files->owner != getpid())
    register_cleanup(remove_temporary_files);
  OutputFile *file = NEW(OutputFile);
  file->path = path;
  file->owner = getpid();
  file->is_device = inspect_path(path);
  file->is_executable = is_executable;
  for (const OutputFile *other = output_files; other; other = other->next)
    if (!file->is_device && other->descriptor >= 0 && strings_equal(other->path, path))
      report_fatal("two outputs are both named %s", path);
  file->next = output_files;
  output_files = file;

  const mode_t mode = is_executable ? 0777 : 0666;
  if (file->is_device) {
    // The bytes wait in memory until the commit.
    if ((file->descriptor = memfd_create("output", 0)) < 0)
      fail(path);
    return file;
  }
  file->descriptor = access(own_descriptors, X_OK) == 0
                         ? open(path_beside(path, "."), O_WRONLY | O_TMPFILE, mode)
                         : -1;
  if (file->descriptor < 0)
    name_temporary(file, mode);
  return file;
}

void output_resize(OutputFile *file, uint64_t size) {
  // Reserved blocks make writes cheaper, and spare ext4 a flush at the rename.
  if (size && fallocate(file->descriptor, 0, 0, (off_t)size) != 0 &&
      (errno != EOPNOTSUPP || ftruncate(file->descriptor, (off_t)size) != 0))
    fail(file->path);
}

void output_write_at(OutputFile *file, uint64_t offset, const void *data, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t written =
        pwrite(file->descriptor, (const char *)data + done, size - done, (off_t)(offset + done));
    if (written < 0 && errno == EFAULT)
      report_fatal("cannot write %s: an input file shrank during the link", file->path);
    if (written < 0)
      fail(file->path);
    done += (size_t)written;
  }
}

FILE *output_stream(OutputFile *file) {
  if (!file->stream && !(file->stream = fdopen(file->descriptor, "w")))
    fail(file->path);
  return file->stream;
}

static bool is_standard_stream(const struct stat *status) {
  struct stat stream;
  for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++)
    if (fstat(descriptor, &stream) == 0 && stream.st_dev == status->st_dev &&
        stream.st_ino == status->st_ino)
      return true;
  return false;
}

// A path such as /dev/fd/3 may name a regular file. Its contents are replaced, unless a report goes
// to the log that standard output or standard error also writes to.
static FILE *open_device(const OutputFile *file) {
  FILE *device = fopen(file->path, "ae");
  struct stat status;
  if (!device || fstat(fileno(device), &status) != 0)
    fail(file->path);
  if (!S_ISREG(status.st_mode) || (file->stream && is_standard_stream(&status)))
    return device;
  if (ftruncate(fileno(device), 0) != 0)
    fail(file->path);
  // Whoever may read it may execute it. This fails harmlessly on another user's file.
  if (file->is_executable)
    fchmod(fileno(device), status.st_mode | (status.st_mode & 0444) >> 2);
  return device;
}

static void copy_to_device(const OutputFile *file) {
  FILE *device = strings_equal(file->path, "-") ? stdout : open_device(file);
  char buffer[1 << 16];
  off_t offset = 0;
  for (ssize_t got; (got = pread(file->descriptor, buffer, sizeof buffer, offset)) > 0;
       offset += got)
    fwrite(buffer, 1, (size_t)got, device);
  if (ferror(device) || (device == stdout ? fflush(device) : fclose(device)) != 0)
    fail(file->path);
}

void output_commit(OutputFile *file) {
  if (file->stream && (fflush(file->stream) != 0 || ferror(file->stream)))
    fail(file->path);
  if (file->is_device)
    copy_to_device(file);
  else if (!file->temporary_path)
    name_temporary(file, 0);
  if ((file->stream ? fclose(file->stream) : close(file->descriptor)) != 0)
    fail(file->path);
  if (file->temporary_path && rename(file->temporary_path, file->path) != 0)
    fail(file->path);
  file->temporary_path = nullptr;
  file->descriptor = -1;
}

void write_whole_file(const char *path, Bytes bytes) {
  OutputFile *file = output_create(path, false);
  output_write_at(file, 0, bytes.data, bytes.size);
  output_commit(file);
}
