#include "report/toolkit.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "report/demangle.h"

static bool matches_any(const char *const *patterns, const char *text)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, text, 0) == 0)
            return true;
    return false;
}

/* Recognises a toolkit in any place, provided that it is on this machine. */
static bool lies_under_toolkit_headers(const char *path)
{
    bool found = false;
    for (const char *at = path; !found && (at = strstr(at, "include/")); at++) {
        struct text marker = {0};
        text_printf(&marker, "%.*sinclude/crt/host_defines.h", (int)(at - path), path);
        found = access(marker.chars, F_OK) == 0;
        text_free(&marker);
    }
    return found;
}

bool is_framework_source(const char *path)
{
    static const char *const patterns[] = {"*/ptxemu_hooks/*", "*-packages/torch/*",
                                           /* What torch.compile and torch.fx generate */
                                           "*/torchinductor*/[a-z0-9][a-z0-9]/*.py", "<eval_with_key>*",
                                           NULL};
    return matches_any(patterns, path);
}

bool is_toolkit_source(const char *path)
{
    static const char *const patterns[] = {
        /* The system and its compilers */
        "/usr/include/*", "*/sysroot/usr/include/*", "*/include/c++/*", "*/lib/gcc/*", "*/lib/clang/*",
        /* NVIDIA's installers and Debian's package; conda; pip */
        "/usr/local/cuda*/include/*", "/opt/cuda*/include/*", "/opt/nvidia/*/include/*", "/usr/lib/cuda/*",
        "/usr/lib/nvidia-cuda-toolkit/*", "*/targets/*-linux/include/*", "*-packages/nvidia/*",
        /* CCCL, which projects also keep copies of */
        "*/include/cccl/*", "*/include/thrust/*", "*/include/cub/*", "*/include/cuda/std/*",
        "*/include/cuda/__*", "*/thrust/thrust/*", "*/cub/cub/*", "*/libcudacxx/include/*",
        /* Python's own modules, and installed packages */
        "*/lib/python3*/[!ds]*", "<frozen *", "*-packages/*.py", "*-packages/cupy*/*", "*-packages/pycuda/*",
        /* nvcc's launch stubs */
        "*.cudafe1.stub.c", NULL};
    return matches_any(patterns, path) || is_framework_source(path) || lies_under_toolkit_headers(path);
}

bool is_toolkit_function(const char *name)
{
    /* "cudaMalloc<float>(...)", but not a user's "cudaInit()". */
    static const char *const patterns[] = {"cuda[A-Z]*<*>(*",
                                           "cudaMallocHost(*",
                                           "cudaMallocAsync(*",
                                           "cudaEventCreate(*",
                                           "__cuda*",
                                           "__device_stub_*",
                                           "__wrapper__device_stub_*",
                                           "thrust::*",
                                           "cub::*",
                                           "cuda::*",
                                           "std::*",
                                           "__gnu_cxx::*",
                                           NULL};
    char *plain = demangle_briefly(name);
    const bool found = matches_any(patterns, plain);
    free(plain);
    return found;
}

bool is_system_library(const char *path)
{
    static const char *const patterns[] = {"/lib*/*.so*",     "/usr/lib*/*.so*", "/usr/local/cuda*/*.so*",
                                           "*/lib-dynload/*", "*/libffi*.so*",   "*/libpython3*",
                                           "*/bin/python3*",  "*-packages/*",    NULL};
    return matches_any(patterns, path);
}
