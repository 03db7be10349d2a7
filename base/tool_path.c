#include "base/tool_path.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"

static bool try_folder(const char *folder, size_t length, const char *below, const char *name,
                       struct text *path)
{
    text_printf(path, "%.*s%s/%s", (int)length, folder, below, name);
    if (length && access(path->chars, X_OK) == 0)
        return true;
    text_free(path);
    return false;
}

bool tool_find(const char *name, struct text *path)
{
    for (const char *rest = getenv("PATH"); rest && *rest;) {
        const size_t length = strcspn(rest, ":");
        if (try_folder(rest, length, "", name, path))
            return true;
        rest += length + (rest[length] == ':');
    }
    const char *const homes[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
    for (size_t i = 0; i < COUNT_OF(homes); i++)
        if (homes[i] && try_folder(homes[i], strlen(homes[i]), "/bin", name, path))
            return true;
    return false;
}
