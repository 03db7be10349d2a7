#include "emu/native/module_cache.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/cache.h"
#include "base/map.h"
#include "base/mapped_file.h"
#include "emu/native/hidden_process.h"

enum {
    MOST_BYTES = 256 << 20,
    BYTES_AFTER_TRIMMING = MOST_BYTES / 4 * 3,
    DISK_BLOCK_BYTES = 4096,
    TIMES_BETWEEN_TRIMMING = 64,
    ABANDONED_AFTER_SECONDS = 24 * 3600
};

/* Each takes several of the mappings that a process may have. */
enum { MOST_LOADED = 4096 };

/* Follows the shared object in its file. The loader would run a damaged one, or die of a short one. */
struct seal {
    uint64_t key, digest;
};

static bool is_users_alone(const char *path, mode_t forbidden)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & forbidden);
}

/* Whoever can write to its parent could put another folder in its place. */
static bool is_private(const char *cache)
{
    struct text parent = {0};
    text_append(&parent, cache, (size_t)(strrchr(cache, '/') - cache));
    const bool are_both = is_users_alone(cache, S_IRWXG | S_IRWXO) && is_users_alone(parent.chars, S_IWOTH);
    text_free(&parent);
    return are_both;
}

static struct text path_of(const char *cache, uint64_t key, const char *suffix)
{
    struct text path = {0};
    text_printf(&path, "%s/%016" PRIx64 ".%s", cache, key, suffix);
    return path;
}

static bool is_sealed(const char *path, uint64_t key)
{
    struct mapped_file file = {0};
    struct stat status;
    bool is_whole = lstat(path, &status) == 0 && S_ISREG(status.st_mode) && !mapped_file_open(&file, path) &&
                    file.size > sizeof(struct seal);
    if (is_whole) {
        const size_t size = file.size - sizeof(struct seal);
        is_whole = !memcmp(file.bytes + size, &(struct seal){key, hash_bytes(file.bytes, size)},
                           sizeof(struct seal));
    }
    mapped_file_close(&file);
    return is_whole;
}

const struct native_entry *module_cache_load(const char *cache, uint64_t key)
{
    static _Atomic uint32_t loaded;
    struct text path = path_of(cache, key, "so");
    void *module = dlopen(path.chars, RTLD_NOW | RTLD_NOLOAD);
    if (!module && loaded < MOST_LOADED && is_private(cache) && is_sealed(path.chars, key) &&
        (module = dlopen(path.chars, RTLD_NOW))) {
        loaded++;
        utimensat(AT_FDCWD, path.chars, NULL, 0);
    }
    text_free(&path);
    return module ? dlsym(module, NATIVE_ENTRIES) : NULL;
}

struct cached_file {
    time_t used;
    uint64_t size;
    char *name;
};

static int by_use(const void *left, const void *right)
{
    const struct cached_file *a = left, *b = right;
    return (a->used > b->used) - (a->used < b->used);
}

/* A build's folder is left behind only if every process of its run is killed at once. */
static void remove_if_abandoned(const char *cache, const char *name, const struct stat *status)
{
    struct text path = {0};
    text_printf(&path, "%s/%s", cache, name);
    if (time(NULL) - status->st_mtime > ABANDONED_AFTER_SECONDS)
        remove_flat_folder(path.chars);
    text_free(&path);
}

static void trim(const char *cache)
{
    DIR *folder = opendir(cache);
    if (!folder)
        return;
    ARRAY(struct cached_file) files = {0};
    uint64_t total = 0;
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] == '.' ||
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (S_ISDIR(status.st_mode)) {
            remove_if_abandoned(cache, entry->d_name, &status);
            continue;
        }
        const uint64_t size = align_up((uint64_t)status.st_size, DISK_BLOCK_BYTES);
        ARRAY_PUSH(files, (struct cached_file){status.st_mtime, size, must_strdup(entry->d_name)});
        total += size;
    }
    const bool is_too_large = total > MOST_BYTES;
    if (is_too_large)
        qsort(files.items, files.count, sizeof *files.items, by_use);
    for (size_t i = 0; i < files.count; i++) {
        if (is_too_large && total > BYTES_AFTER_TRIMMING) {
            unlinkat(dirfd(folder), files.items[i].name, 0);
            total -= files.items[i].size;
        }
        free(files.items[i].name);
    }
    free(files.items);
    closedir(folder);
}

bool module_cache_store(const char *cache, uint64_t key, const char *bytes, size_t size)
{
    struct text path = path_of(cache, key, "so"), time = path_of(cache, key, "time"), sealed = {0};
    text_append(&sealed, bytes, size);
    text_append(&sealed, (const char *)&(struct seal){key, hash_bytes(bytes, size)}, sizeof(struct seal));
    trim(cache);
    const bool is_stored = cache_store(path.chars, sealed.chars, sealed.length);
    unlink(time.chars);
    text_free(&time);
    text_free(&sealed);
    text_free(&path);
    return is_stored;
}

uint64_t module_cache_interpreted_ns(const char *cache, uint64_t key)
{
    struct text path = path_of(cache, key, "time");
    struct mapped_file file = {0};
    uint64_t ns = 0;
    if (is_private(cache) && !mapped_file_open(&file, path.chars) && file.size == sizeof ns)
        memcpy(&ns, file.bytes, sizeof ns);
    mapped_file_close(&file);
    text_free(&path);
    return ns;
}

void module_cache_set_interpreted_ns(const char *cache, uint64_t key, uint64_t ns)
{
    if (!cache_make_folder(cache) || !is_private(cache))
        return;
    struct text path = path_of(cache, key, "time");
    if (key % TIMES_BETWEEN_TRIMMING == 0)
        trim(cache);
    cache_store(path.chars, (const char *)&ns, sizeof ns);
    text_free(&path);
}

bool module_cache_open_workspace(const char *cache, struct text *path)
{
    text_printf(path, "%s/build-XXXXXX", cache);
    if (cache_make_folder(cache) && is_private(cache) && mkdtemp(path->chars))
        return true;
    text_free(path);
    return false;
}
