// The CPU quota of this process's control group, as `docker run --cpus` or Kubernetes sets it.
#pragma once

// In cores, rounded up. UINT_MAX if there is no quota.
unsigned read_cpu_quota();
