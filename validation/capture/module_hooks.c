/* The calls that bring modules, and name their kernels and variables. */
#include <dlfcn.h>

#include "runtime/binary/libraries.h"
#include "validation/capture/hook.h"

/* nvcc's registration */

HOOK(void **, __cudaRegisterFatBinary, void *wrapper)
{
    void **handle = VENDOR(__cudaRegisterFatBinary)(wrapper);
    LOCKED(ledger_add_module((void *)handle, MODULE_REGISTERED)->image = wrapper);
    return handle;
}

HOOK(void, __cudaRegisterFunction, void *handle, const char *stub, char *function, const char *name,
     int thread_limit, void *thread, void *block, void *block_size, void *grid_size, int *warp_size)
{
    VENDOR(__cudaRegisterFunction)
    (handle, stub, function, name, thread_limit, thread, block, block_size, grid_size, warp_size);
    LOCKED(ledger_add_kernel(handle, stub, name));
}

#define REGISTERS_VARIABLE(call, is_managed)                                                                 \
    HOOK(void, call, void *handle, void *symbol, char *address, const char *name, int external, size_t size, \
         int constant, int global)                                                                           \
    {                                                                                                        \
        VENDOR(call)(handle, symbol, address, name, external, size, constant, global);                       \
        LOCKED(ledger_add_variable(handle, (struct host_variable){name, symbol, is_managed}));               \
    }
REGISTERS_VARIABLE(__cudaRegisterVar, false)
REGISTERS_VARIABLE(__cudaRegisterManagedVar, true)

/* Loading */

static void copy_image(struct host_module *module, const char *name, const void *image, size_t size)
{
    module->binary = binary_open_image(name, image, size, &module->problem);
    if (module->binary)
        binary_keep_bytes(module->binary);
}

static void add_image(void *handle, enum module_kind kind, const void *image)
{
    struct host_module *module = ledger_add_module(handle, kind);
    Dl_info file;
    if (dladdr(image, &file) && is_prebuilt_library(file.dli_fname))
        module->image = image; /* large, and seldom wanted */
    else
        copy_image(module, "the module", image, BINARY_UNKNOWN_SIZE);
}

static void add_file(void *handle, enum module_kind kind, const char *path)
{
    struct host_module *module = ledger_add_module(handle, kind);
    struct mapped_file file;
    const char *problem = mapped_file_open(&file, path);
    if (problem)
        text_printf(&module->problem, "%s: %s", path, problem);
    else
        copy_image(module, path, file.bytes, file.size);
    mapped_file_close(&file);
}

static void add_enumerated(void *handle, void *const *kernels, unsigned room, const char *count_call,
                           const char *name_call)
{
    unsigned count = 0;
    VENDOR_AS(CUresult(unsigned *, void *), count_call)(&count, handle);
    for (unsigned i = 0; i < min_u64(count, room); i++) {
        const char *name = NULL;
        if (VENDOR_AS(CUresult(const char **, void *), name_call)(&name, kernels[i]) == cudaSuccess)
            ledger_add_kernel(handle, kernels[i], name);
    }
}

/* clang-format off */
#define LOADS_LIBRARY(call, add) \
    AFTER(call, (void **library, const char *source, void *jit_options, void *jit_values, unsigned jit_count, \
                 void *options, void *values, unsigned count), \
          (library, source, jit_options, jit_values, jit_count, options, values, count), \
          add(*library, MODULE_LIBRARY, source))
#define LIBRARY_CALLS(api) \
    LOADS_LIBRARY(api##LibraryLoadData, add_image) \
    LOADS_LIBRARY(api##LibraryLoadFromFile, add_file) \
    AFTER(api##LibraryUnload, (void *library), (library), ledger_unload_module(library)) \
    AFTER(api##LibraryGetKernel, (void **kernel, void *library, const char *name), (kernel, library, name), \
          ledger_add_kernel(library, *kernel, name)) \
    AFTER(api##LibraryEnumerateKernels, (void **kernels, unsigned room, void *library), (kernels, room, library), \
          add_enumerated(library, kernels, room, "cuLibraryGetKernelCount", "cuKernelGetName"))
LIBRARY_CALLS(cuda)
LIBRARY_CALLS(cu)

AFTER(cuModuleLoad, (void **module, const char *path), (module, path), add_file(*module, MODULE_LOADED, path))
AFTER(cuModuleLoadData, (void **module, const void *image), (module, image), add_image(*module, MODULE_LOADED, image))
AFTER(cuModuleLoadFatBinary, (void **module, const void *image), (module, image),
      add_image(*module, MODULE_LOADED, image))
AFTER(cuModuleLoadDataEx, (void **module, const void *image, unsigned count, void *options, void *values),
      (module, image, count, options, values), add_image(*module, MODULE_LOADED, image))
AFTER(cuModuleUnload, (void *module), (module), ledger_unload_module(module))
AFTER(cuLibraryGetModule, (void **module, void *library), (module, library), ledger_alias_module(*module, library))
AFTER(cuModuleGetFunction, (void **function, void *module, const char *name), (function, module, name),
      ledger_add_kernel(module, *function, name))
AFTER(cuModuleEnumerateFunctions, (void **functions, unsigned room, void *module), (functions, room, module),
      add_enumerated(module, functions, room, "cuModuleGetFunctionCount", "cuFuncGetName"))

#define NAMES_KERNEL_AGAIN(call) \
    AFTER(call, (void **alias, const void *kernel), (alias, kernel), ledger_alias_kernel(*alias, kernel))
NAMES_KERNEL_AGAIN(__cudaGetKernel)
NAMES_KERNEL_AGAIN(cudaGetKernel)
NAMES_KERNEL_AGAIN(cudaGetFuncBySymbol)
NAMES_KERNEL_AGAIN(cuKernelGetFunction)
/* clang-format on */
