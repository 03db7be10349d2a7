/* The part of CUDA's driver API that the probes use, from whichever libcuda.so.1 the loader finds. */
#ifndef VALIDATION_PROBES_DRIVER_H
#define VALIDATION_PROBES_DRIVER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CU_SUCCESS = 0,
    CU_NOT_SUPPORTED = 801,
    CU_CAPABILITY_MAJOR = 75,
    CU_CAPABILITY_MINOR = 76,
    CU_MEMORY_HOST = 1,
    CU_MEMORY_ARRAY = 3,
    CU_RESOURCE_MIPMAP = 1,
    CU_JIT_ERRORS = 5,
    CU_JIT_ERRORS_SIZE = 6,
};

/* CUDA_ARRAY3D_DESCRIPTOR */
struct cu_array_shape {
    size_t width, height, depth;
    uint32_t format, channels, flags;
};

struct cu_copy_end {
    size_t x_bytes, y, z, level;
    uint32_t memory_type;
    void *host;
    uint64_t device;
    void *array, *reserved;
    size_t pitch, height;
};

/* CUDA_MEMCPY3D */
struct cu_copy {
    struct cu_copy_end from, to;
    size_t width_bytes, height, depth;
};

/* CUDA_RESOURCE_DESC, for an array */
struct cu_resource {
    uint32_t type;
    void *array;
    uint32_t unused[30], flags;
};

/* CUDA_TEXTURE_DESC */
struct cu_sampling {
    uint32_t address[3], filter, flags, anisotropy, level_filter;
    float level_bias, least_level, greatest_level, border[4];
    uint32_t reserved[12];
};

/* name, whether no probe can do without it, parameters. Each returns a CUresult. */
#define DRIVER_CALLS(X)                                                                                    \
    X(cuInit, true, unsigned)                                                                              \
    X(cuDriverGetVersion, true, int *)                                                                     \
    X(cuGetErrorName, true, int, const char **)                                                            \
    X(cuDeviceGet, true, int *, int)                                                                       \
    X(cuDeviceGetName, true, char *, int, int)                                                             \
    X(cuDeviceGetAttribute, true, int *, int, int)                                                         \
    X(cuDevicePrimaryCtxRetain, true, void **, int)                                                        \
    X(cuCtxSetCurrent, true, void *)                                                                       \
    X(cuCtxSynchronize, true, void)                                                                        \
    X(cuModuleLoadDataEx, true, void **, const void *, unsigned, int *, void **)                           \
    X(cuModuleUnload, true, void *)                                                                        \
    X(cuModuleGetFunction, true, void **, void *, const char *)                                            \
    X(cuMemAlloc_v2, true, uint64_t *, size_t)                                                             \
    X(cuMemFree_v2, true, uint64_t)                                                                        \
    X(cuMemcpyHtoD_v2, true, uint64_t, const void *, size_t)                                               \
    X(cuMemcpyDtoH_v2, true, void *, uint64_t, size_t)                                                     \
    X(cuLaunchKernel, true, void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,  \
      void *, void **, void **)                                                                            \
    X(cuArray3DCreate_v2, false, void **, const struct cu_array_shape *)                                   \
    X(cuArrayDestroy, false, void *)                                                                       \
    X(cuMipmappedArrayCreate, false, void **, const struct cu_array_shape *, unsigned)                     \
    X(cuMipmappedArrayGetLevel, false, void **, void *, unsigned)                                          \
    X(cuMipmappedArrayDestroy, false, void *)                                                              \
    X(cuMemcpy3D_v2, false, const struct cu_copy *)                                                        \
    X(cuTexObjectCreate, false, uint64_t *, const struct cu_resource *, const struct cu_sampling *,        \
      const void *)                                                                                        \
    X(cuTexObjectDestroy, false, uint64_t)                                                                 \
    X(cuSurfObjectCreate, false, uint64_t *, const struct cu_resource *)                                   \
    X(cuSurfObjectDestroy, false, uint64_t)                                                                \
    X(cuTensorMapEncodeIm2col, false, void *, int, uint32_t, uint64_t, const uint64_t *, const uint64_t *, \
      const int *, const int *, uint32_t, uint32_t, const uint32_t *, int, int, int, int)                  \
    X(cuTensorMapEncodeIm2colWide, false, void *, int, uint32_t, uint64_t, const uint64_t *,               \
      const uint64_t *, int, int, uint32_t, uint32_t, const uint32_t *, int, int, int, int, int)           \
    X(cuTensorMapEncodeTiled, false, void *, int, uint32_t, uint64_t, const uint64_t *, const uint64_t *,  \
      const uint32_t *, const uint32_t *, int, int, int, int)

struct driver {
    void *library;
    int device;
#define X(name, essential, ...) int (*name)(__VA_ARGS__);
    DRIVER_CALLS(X)
#undef X
};

/* For a call that a driver may lack. */
#define DRIVER_TRY(driver, name, ...) ((driver)->name ? (driver)->name(__VA_ARGS__) : CU_NOT_SUPPORTED)

/* Finds the library and the first card, without making a context. */
bool driver_find_card(struct driver *driver, char *problem, size_t size);
/* The same, and makes the card's primary context current. */
bool driver_open(struct driver *driver, char *problem, size_t size);

const char *driver_error_name(const struct driver *driver, int error);

#endif
