// cores.h: what a control group allows, for pool_default_threads().
#ifndef KERNELS_CORES_H
#define KERNELS_CORES_H

// The tightest CPU quota, in cores rounded up, on the groups named in the file `membership`
// (/proc/self/cgroup) and on their ancestors, which are mounted under `root` (/sys/fs/cgroup).
// Knows versions 1 and 2. INT_MAX if there is none or it cannot be read.
int cgroup_cores(const char *membership, const char *root);

#endif
