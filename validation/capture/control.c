#include "validation/capture/control.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

struct capture_control *capture_control_map(const char *path)
{
    const int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        return NULL;
    const size_t size = sizeof(struct capture_control);
    errno = posix_fallocate(file, 0, (off_t)size);
    void *control = errno ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return control == MAP_FAILED ? NULL : control;
}
