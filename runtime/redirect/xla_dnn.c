#include "runtime/redirect/xla_dnn.h"

#include <string.h>

#include "base/object_path.h"
#include "runtime/process/call.h"

enum { CUDNN_SUCCESS = 0 };

static int (*real_create)(void **handle);
static int (*real_destroy)(void *handle);
static int (*real_set_stream)(void *handle, void *stream);

static bool is_in_xla(const void *caller)
{
    const char *path = object_path_at(caller);
    return path && strcmp(basename(path), "xla_cuda_plugin.so") == 0;
}

/* cuDNN refuses a null handle. */
static int create(void **handle)
{
    if (!is_in_xla(__builtin_return_address(0)))
        return real_create(handle);
    *handle = NULL;
    return CUDNN_SUCCESS;
}

static int destroy(void *handle)
{
    return is_in_xla(__builtin_return_address(0)) ? CUDNN_SUCCESS : real_destroy(handle);
}

/* XLA calls this before each use of the handle, and aborts if it fails. */
static int set_stream(void *handle, void *stream)
{
    if (!is_in_xla(__builtin_return_address(0)))
        return real_set_stream(handle, stream);
    call_report(FINDING_UNSUPPORTED, FINDING_ERROR, "cuDNN cannot run under ptxemu",
                "XLA turns to it for implementation='cudnn', or if a flag allows closed libraries");
    return CUDNN_SUCCESS;
}

void xla_dnn_interpose(const struct loaded_object *object)
{
    if (real_create || !starts_with(basename(object->path), "libcudnn.so"))
        return;
    real_create = object_replace_export(object, "cudnnCreate", create);
    real_destroy = object_replace_export(object, "cudnnDestroy", destroy);
    real_set_stream = object_replace_export(object, "cudnnSetStream", set_stream);
}
