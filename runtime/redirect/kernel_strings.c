#include "runtime/redirect/kernel_strings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cache.h"
#include "base/map.h"
#include "base/mapped_file.h"

/* Programs often add a line or two to what they read. */
static bool is_from_file(const char *path, const char *source)
{
    struct mapped_file file;
    const bool same = mapped_file_open(&file, path) == NULL && strncmp(source, file.bytes, file.size) == 0;
    mapped_file_close(&file);
    return same;
}

/* The second is a byte order mark, which must stay first. */
static bool takes_no_directive(const char *source)
{
    return strncmp(source, "#line ", strlen("#line ")) == 0 || source[0] == '\xef';
}

const char *kernel_string_keep(struct arena *arena, const char *name, const char *source)
{
    const char *folder = getenv(CACHE_SOURCES_VARIABLE);
    if (!folder || !source || !*source || takes_no_directive(source) || (name && is_from_file(name, source)))
        return source;
    const size_t length = strlen(source);
    const char *path = arena_printf(arena, "%s/%016" PRIx64 "/%s", folder, hash_bytes(source, length),
                                    name && *basename(name) ? basename(name) : "default_program");
    if (strpbrk(path, "\"\\\n") || (access(path, R_OK) != 0 && !cache_store(path, source, length)))
        return source;
    return arena_printf(arena, "#line 1 \"%s\"\n%s", path, source);
}
