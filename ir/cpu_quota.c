// A CPU quota does not change the affinity mask, so a container sees all cores of its host. More
// workers than the quota only add memory use, because the kernel throttles them.
//
// Each line of /proc/self/cgroup is ID:CONTROLLERS:PATH, with no controllers for cgroup v2. The
// quota of every ancestor applies too. A container may mount its own cgroup as the root, in which
// case PATH does not exist and the search finds the quota at the root.

#include "cpu_quota.h"
#include "tenon/support/memory.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

// Returns 0 if the file is absent, or has "max" or -1 at `field_index`.
static uint64_t read_field(const char *directory, const char *name, unsigned field_index) {
  char line[64] = "", *next = line;
  FILE *file = fopen(format_string("%s/%s", directory, name), "re");
  if (!file)
    return 0;
  long long value = 0;
  if (fgets(line, sizeof line, file))
    for (unsigned i = 0; i <= field_index; i++)
      value = strtoll(next, &next, 10);
  fclose(file);
  return (uint64_t)MAX(value, 0);
}

static unsigned read_hierarchy_quota(char *path, bool is_version_2) {
  uint64_t core_count = UINT_MAX;
  for (char *end = strchrnul(path, '\n'); end; end = strrchr(path, '/')) {
    *end = '\0';
    const char *directory = format_string("/sys/fs/cgroup%s%s", is_version_2 ? "" : "/cpu", path);
    const uint64_t quota = read_field(directory, is_version_2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
    const uint64_t period = is_version_2 ? read_field(directory, "cpu.max", 1)
                                         : read_field(directory, "cpu.cfs_period_us", 0);
    if (quota && period)
      core_count = MIN(core_count, (quota + period - 1) / period);
  }
  return (unsigned)core_count;
}

unsigned read_cpu_quota() {
  unsigned core_count = UINT_MAX;
  FILE *file = fopen("/proc/self/cgroup", "re");
  if (!file)
    return core_count;
  for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
    char *path = line;
    strsep(&path, ":");
    const char *controllers = strsep(&path, ":");
    if (!path || (*controllers && !strstr(format_string(",%s,", controllers), ",cpu,")))
      continue;
    const unsigned quota = read_hierarchy_quota(path, !*controllers);
    core_count = MIN(core_count, quota);
  }
  fclose(file);
  return core_count;
}
