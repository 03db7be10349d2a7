#include "base/memory_room.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/alloc.h"

/* The number after `key` at the start of a line of the file. */
static uint64_t number_in(const char *folder, const char *name, const char *key, uint64_t otherwise)
{
    char line[PATH_MAX + 64];
    snprintf(line, sizeof line, "%s/%s", folder, name);
    FILE *file = fopen(line, "re");
    if (!file)
        return otherwise;
    uint64_t number = otherwise;
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, key, strlen(key)) != 0)
            continue;
        char *end;
        const uint64_t parsed = strtoull(line + strlen(key), &end, 10);
        if (end != line + strlen(key))
            number = strstr(end, "kB") ? parsed * 1024 : parsed;
        break;
    }
    fclose(file);
    return number;
}

static uint64_t left_of(uint64_t limit, uint64_t used) { return limit - min_u64(limit, used); }

/* Where each version of control groups keeps its figures. */
struct group_files {
    const char *mark; /* in /proc/self/cgroup, before the group's path */
    const char *root, *limit, *usage, *cache;
};

/* Of a group and those that contain it. A container sees its own group at the root. */
static uint64_t room_in_group(const struct group_files *files, const char *path)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%.*s", files->root, (int)strcspn(path, "\n"), path);
    uint64_t room = UINT64_MAX;
    for (; strlen(folder) >= strlen(files->root); *strrchr(folder, '/') = '\0') {
        const uint64_t limit = number_in(folder, files->limit, "", UINT64_MAX);
        if (limit == UINT64_MAX)
            continue;
        const uint64_t cache = number_in(folder, "memory.stat", files->cache, 0);
        room = min_u64(room, left_of(limit, left_of(number_in(folder, files->usage, "", 0), cache)));
    }
    return room;
}

static uint64_t room_in_groups(void)
{
    static const struct group_files versions[] = {
        {"0::", "/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file "},
        {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes",
         "total_inactive_file "}};
    uint64_t room = UINT64_MAX;
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups)
        return room;
    for (char line[PATH_MAX / 2]; fgets(line, sizeof line, groups);)
        for (const struct group_files *files = versions; files < versions + COUNT_OF(versions); files++)
            if (strstr(line, files->mark))
                room = min_u64(room, room_in_group(files, strstr(line, files->mark) + strlen(files->mark)));
    fclose(groups);
    return room;
}

static uint64_t room_under(int resource, const char *usage)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return UINT64_MAX;
    return left_of(limit.rlim_cur, number_in("/proc/self", "status", usage, 0));
}

struct memory_room memory_room_now(void)
{
    return (struct memory_room){
        .physical = min_u64(number_in("/proc", "meminfo", "MemAvailable:", UINT64_MAX), room_in_groups()),
        .mappable = min_u64(room_under(RLIMIT_AS, "VmSize:"), room_under(RLIMIT_DATA, "VmData:")),
        .resident = number_in("/proc/self", "status", "VmRSS:", 0)};
}
