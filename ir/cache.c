// An entry is a sequence of results, led by a checksum of them and of its key. It appears by
// renaming and never changes, so concurrent links need no lock. Its time stamp is its last use.

#include "cache.h"
#include "tenon/support/diagnostics.h"
#include "tenon/support/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define ENTRY_PREFIX "tenon-"
#define UNFINISHED_SUFFIX ".XXXXXX"
enum { KEY_DIGITS = 32 };

Key key_of(Bytes bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data, bytes.size);
  return (Key){hash.low64, hash.high64};
}

void key_add(Key *key, Bytes bytes) {
  const Key pair[] = {*key, key_of(bytes)};
  *key = key_of(BYTES_OF(pair));
}

static const char *entry_path(const Cache *cache, Key key) {
  return format_string("%s/" ENTRY_PREFIX "%016" PRIx64 "%016" PRIx64, cache->directory, key.high,
                       key.low);
}

static Key checksum(Key key, const Result *results, size_t count) {
  for (size_t i = 0; i < count; i++) {
    key.low += results[i].kind;
    key_add(&key, results[i].bytes);
  }
  return key;
}

void cache_open(Cache *cache) {
  if (!cache->directory)
    return;
  create_directories(cache->directory);
  if (access(format_string("%s/", cache->directory), R_OK | X_OK) != 0) {
    report_warning("cannot use %s as the LTO cache: %m", cache->directory);
    cache->directory = nullptr;
  }
}

ResultList cache_load(const Cache *cache, Key key) {
  const int descriptor =
      cache->directory ? open(entry_path(cache, key), O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
  if (descriptor < 0)
    return (ResultList){};
  futimens(descriptor, nullptr);
  const ResultList entry = read_results(descriptor);
  if (!entry.count || entry.items[0].bytes.size != sizeof(Key))
    return (ResultList){};
  const ResultList results = {entry.items + 1, entry.count - 1, 0};
  const Key sum = checksum(key, results.items, results.count);
  return memcmp(&sum, entry.items[0].bytes.data, sizeof sum) == 0 ? results : (ResultList){};
}

void cache_store(const Cache *cache, Key key, ResultList results) {
  if (!cache->directory)
    return;
  const char *path = entry_path(cache, key);
  // mkstemp would ignore the umask and the directory's default ACL.
  const char *unfinished = format_string("%s.%06" PRIx32, path, arc4random() >> 8);
  const int descriptor = open(unfinished, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
  if (descriptor < 0)
    return;
  const Key sum = checksum(key, results.items, results.count);
  bool is_written = write_result(descriptor, RESULT_KEY, BYTES_OF(sum));
  FOR_EACH (result, &results)
    is_written = is_written && write_result(descriptor, result->kind, result->bytes);
  if (close(descriptor) != 0 || !is_written || rename(unfinished, path) != 0)
    unlink(unfinished);
}

typedef struct {
  const char *name;
  uint64_t size;
  struct timespec last_use;
} Entry;

static bool is_entry_name(const char *name) {
  if (!starts_with(name, ENTRY_PREFIX))
    return false;
  const char *digits = name + strlen(ENTRY_PREFIX);
  if (strspn(digits, "0123456789abcdef") != KEY_DIGITS)
    return false;
  const char *rest = digits + KEY_DIGITS;
  return !*rest || (*rest == '.' && strlen(rest) == strlen(UNFINISHED_SUFFIX));
}

static int newest_first(const void *left, const void *right) {
  const struct timespec *a = &((const Entry *)left)->last_use,
                        *b = &((const Entry *)right)->last_use;
  return a->tv_sec != b->tv_sec ? COMPARE(b->tv_sec, a->tv_sec) : COMPARE(b->tv_nsec, a->tv_nsec);
}

void cache_prune(const Cache *cache) {
  DIR *folder = cache->directory ? opendir(cache->directory) : nullptr;
  if (!folder)
    return;
  const int descriptor = dirfd(folder);
  VECTOR(Entry) entries = {};
  for (const struct dirent *file; descriptor >= 0 && (file = readdir(folder));) {
    struct stat status;
    if (is_entry_name(file->d_name) &&
        fstatat(descriptor, file->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISREG(status.st_mode))
      vector_push(&entries, (Entry){copy_string(file->d_name, strlen(file->d_name)),
                                    (uint64_t)status.st_size, status.st_mtim});
  }
  vector_sort(&entries, newest_first);
  uint64_t total = 0;
  FOR_EACH (entry, &entries)
    if ((total += entry->size) > cache->size_limit)
      unlinkat(descriptor, entry->name, 0);
  vector_free(&entries);
  closedir(folder);
}
