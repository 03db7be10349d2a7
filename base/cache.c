#include "base/cache.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool cache_folder(struct text *path)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (cache && cache[0] == '/')
        text_printf(path, "%s/ptxemu", cache);
    else if (home && home[0] == '/')
        text_printf(path, "%s/.cache/ptxemu", home);
    else
        return false;
    return true;
}

static void make_parents(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

bool cache_make_folder(const char *path)
{
    struct text inside = {0};
    text_printf(&inside, "%s/", path);
    make_parents(inside.chars);
    const bool writable = access(inside.chars, W_OK) == 0;
    text_free(&inside);
    return writable;
}

static bool write_and_close(int descriptor, const char *bytes, size_t size)
{
    FILE *file = fdopen(descriptor, "w");
    if (!file) {
        close(descriptor);
        return false;
    }
    const bool written = size == 0 || fwrite(bytes, 1, size, file) == size;
    return fclose(file) == 0 && written;
}

bool cache_store(const char *path, const char *bytes, size_t size)
{
    struct text draft = {0};
    text_printf(&draft, "%s.XXXXXX", path);
    make_parents(draft.chars);
    const int file = mkostemp(draft.chars, O_CLOEXEC);
    const bool stored = file >= 0 && write_and_close(file, bytes, size) && rename(draft.chars, path) == 0;
    if (file >= 0 && !stored)
        unlink(draft.chars);
    text_free(&draft);
    return stored;
}
