// cores.c: how many cores the process may use.
#include "kernels/cores.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernels/pool.h"

static int fewer(int a, int b) { return a < b ? a : b; }

// Reads the first two numbers of a file. One that is missing, or is a word such as "max", gives 0.
static void read_numbers(const char *folder, const char *name, long long numbers[2]) {
    char path[PATH_MAX], line[64];
    numbers[0] = numbers[1] = 0;
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path) return;
    FILE *file = fopen(path, "re");
    if (!file) return;
    if (fgets(line, sizeof line, file)) {
        char *rest;
        numbers[0] = strtoll(line, &rest, 10);
        numbers[1] = strtoll(rest, NULL, 10);
    }
    (void)fclose(file);
}

static int folder_cores(const char *folder) {
    long long quota[2], period[2];
    read_numbers(folder, "cpu.max", quota);
    period[0] = quota[1];
    if (quota[0] <= 0) {
        read_numbers(folder, "cpu.cfs_quota_us", quota);
        read_numbers(folder, "cpu.cfs_period_us", period);
    }
    if (quota[0] <= 0 || period[0] <= 0) return INT_MAX;
    long long cores = (quota[0] - 1) / period[0] + 1;
    return cores < INT_MAX ? (int)cores : INT_MAX;
}

// Walks up from `group`, cutting it short on the way. A container often sees only the top.
static int group_cores(const char *root, const char *controllers, char *group) {
    int cores = INT_MAX;
    for (;;) {
        char folder[PATH_MAX];
        int length = snprintf(folder, sizeof folder, "%s/%s%s", root, controllers, group);
        if (length < (int)sizeof folder) cores = fewer(cores, folder_cores(folder));
        char *slash = strrchr(group, '/');
        if (!slash) return cores;
        *slash = '\0';
    }
}

int cgroup_cores(const char *membership, const char *root) {
    FILE *file = fopen(membership, "re");
    if (!file) return INT_MAX;
    int cores = INT_MAX;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) { // number:controllers:group
        char *rest = line;
        (void)strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        char *group = strsep(&rest, "\n");
        if (group && (!*controllers || strstr(controllers, "cpu")))
            cores = fewer(cores, group_cores(root, controllers, group));
    }
    (void)fclose(file);
    return cores;
}

static int affinity_cores(void) {
#ifdef CPU_COUNT
    cpu_set_t set;
    if (sched_getaffinity(0, sizeof set, &set) == 0) return CPU_COUNT(&set);
#endif
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (int)online : 1;
}

int pool_default_threads(void) {
    return fewer(affinity_cores(), cgroup_cores("/proc/self/cgroup", "/sys/fs/cgroup"));
}
