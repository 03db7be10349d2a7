/* Few programs are linked with the driver. Most find its calls by dlsym or cuGetProcAddress, and must find
 * our hooks there. */
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "runtime/api/fronts/revisions.h"
#include "runtime/binary/libraries.h"
#include "runtime/redirect/loaded_object.h"
#include "validation/capture/hook.h"

static const char *const symbols[] = {
#define CHECKED(symbol, ...) #symbol,
#define DIRECT(result, symbol, ...) #symbol,
#define ABSENT CHECKED
#include "runtime/abi/driver_calls.def"
};

static void *library;
static struct map replaced; /* the driver's own functions, by symbol */

static void open_driver(void)
{
    struct loaded_object driver;
    library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library || !object_holding(dlsym(library, "cuInit"), &driver))
        return;
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        const void *hook = hook_named(symbols[i]);
        void *own = hook ? dlsym(library, symbols[i]) : NULL;
        if (own) {
            map_put(&replaced, symbols[i], strlen(symbols[i]), own);
            object_replace_export(&driver, symbols[i], hook);
        }
    }
}

__attribute__((constructor)) static void open_driver_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_driver);
}

void *driver_function(const char *name)
{
    open_driver_once();
    void *own = map_get(&replaced, name, strlen(name));
    return own || !library ? own : dlsym(library, name);
}

/* NVIDIA's libraries keep the driver's own functions. The runtime's calls have hooks already, and it would
 * take the ledger's lock while it holds its own. */
static void give_hook(const char *name, void **function, int version, bool per_thread, const void *caller)
{
    Dl_info file;
    if (dladdr(caller, &file) &&
        (strstr(file.dli_fname, "libcudart.so") || vendor_library_at(file.dli_fname)))
        return;
    const int row = *function ? driver_revision_find(name, version, per_thread) : REVISION_UNKNOWN;
    void *hook = row >= 0 && driver_function(symbols[row]) ? hook_named(symbols[row]) : NULL;
    if (hook)
        *function = hook;
}

static int runtime_version(void)
{
    int version = 0;
    CUDA(cudaRuntimeGetVersion, int *)(&version);
    return version;
}

/* clang-format off */
#define FINDS(call, parameters, arguments, version, per_thread_by_default) \
    HOOK(cudaError_t, call, const char *name, void **function, UNPACK parameters) \
    { \
        const cudaError_t error = VENDOR(call)(name, function, UNPACK arguments); \
        if (error == cudaSuccess) \
            give_hook(name, function, version, \
                      flags ? flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : (per_thread_by_default), \
                      __builtin_return_address(0)); \
        return error; \
    }
FINDS(cuGetProcAddress, (int version, uint64_t flags), (version, flags), version, false)
FINDS(cuGetProcAddress_v2, (int version, uint64_t flags, void *status), (version, flags, status), version, false)
FINDS(cudaGetDriverEntryPoint, (uint64_t flags, void *status), (flags, status), runtime_version(), false)
FINDS(cudaGetDriverEntryPoint_ptsz, (uint64_t flags, void *status), (flags, status), runtime_version(), true)
FINDS(cudaGetDriverEntryPointByVersion, (int version, uint64_t flags, void *status), (version, flags, status), version, false)
FINDS(cudaGetDriverEntryPointByVersion_ptsz, (int version, uint64_t flags, void *status), (version, flags, status), version, true)
/* clang-format on */
