/* libptxemu: runs CUDA kernels on the CPU, and says which thread did what wrong.
 *
 * Create a device, load a module, find a kernel, allocate and copy, launch, and read the findings.
 * Every call has finished its work when it returns. Calls are safe from any thread; those on one device take
 * turns, and different devices share nothing. The library reads no PTXEMU_* variable and prints no finding.
 *
 * Later releases with this soname only add: functions, statuses, options, and members at the end of
 * ptxemu_shape, ptxemu_parameter and ptxemu_finding. */
#ifndef PTXEMU_H
#define PTXEMU_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The library's release, such as "0.1.0". */
const char *ptxemu_version(void);

/* Errors. A call that fails leaves NULL or 0 in its results. */

typedef enum ptxemu_status {
    PTXEMU_OK = 0,
    PTXEMU_INVALID_ARGUMENT = 1,
    PTXEMU_OUT_OF_MEMORY = 2,
    PTXEMU_NOT_FOUND = 3,      /* no such file, kernel or variable; or a name that fits several kernels */
    PTXEMU_INVALID_CODE = 4,   /* damaged, not for this card, or without PTX */
    PTXEMU_UNSUPPORTED = 5,    /* a card could do this, but ptxemu cannot */
    PTXEMU_LAUNCH_REFUSED = 6, /* past a limit of the card or the kernel; nothing ran */
    PTXEMU_KERNEL_FAULT = 7    /* the kernel was ended by an error; the device can still be used */
} ptxemu_status;

/* Why the last call that failed on this thread did so, in one or more lines. Never NULL. */
const char *ptxemu_last_error(void);

/* Devices */

typedef struct ptxemu_device ptxemu_device;

/* `options` is NULL, or a list of "NAME=VALUE" that ends with NULL, such as {"gpu=t4", "check=all", NULL}.
 * The names are those of `ptxemu run`: gpu, check, workers, seed and allow-newer-ptx (0 or 1). */
ptxemu_status ptxemu_device_create(const char *const *options, ptxemu_device **device);

/* With its modules, memory and findings. No other call on it may be under way. NULL is no device. */
void ptxemu_device_destroy(ptxemu_device *device);

/* Memory */

/* A pointer as kernels see it. The host cannot dereference one. */
typedef uint64_t ptxemu_address;

/* The memory is not cleared. A size of 0 gives the address 0, which may be freed. */
ptxemu_status ptxemu_allocate(ptxemu_device *device, size_t size, ptxemu_address *address);
ptxemu_status ptxemu_free(ptxemu_device *device, ptxemu_address address);

/* The device's end of a copy must lie within one allocation or variable. */
ptxemu_status ptxemu_copy_to_device(ptxemu_device *device, ptxemu_address to, const void *from, size_t size);
ptxemu_status ptxemu_copy_from_device(ptxemu_device *device, void *to, ptxemu_address from, size_t size);

/* Modules */

typedef struct ptxemu_module ptxemu_module;
typedef struct ptxemu_kernel ptxemu_kernel;

/* PTX text, a fatbin, or a cubin that was built with -lineinfo. The bytes are copied. */
ptxemu_status ptxemu_module_load(ptxemu_device *device, const void *image, size_t size,
                                 ptxemu_module **module);
ptxemu_status ptxemu_module_load_file(ptxemu_device *device, const char *path, ptxemu_module **module);

/* With its kernels and variables. NULL is no module. */
void ptxemu_module_unload(ptxemu_module *module);

/* By its mangled name, or by enough of its C++ name to tell it from the others: "scale", "sum<float>",
 * "add(int*, int)". Finding a kernel again gives the same handle. */
ptxemu_status ptxemu_module_kernel(ptxemu_module *module, const char *name, ptxemu_kernel **kernel);

typedef enum ptxemu_parameter_form {
    PTXEMU_PARAMETER_POINTER = 0,
    PTXEMU_PARAMETER_NUMBER = 1,
    PTXEMU_PARAMETER_STRUCT = 2,
    /* All that PTX says, where the kernel's name is not mangled: */
    PTXEMU_PARAMETER_INTEGER = 3, /* of either sign; with 8 bytes, perhaps a pointer */
    PTXEMU_PARAMETER_BITS = 4     /* anything of its size */
} ptxemu_parameter_form;

typedef struct ptxemu_parameter {
    const char *spelling; /* "float const*" or ".u64" */
    const char *type;     /* "f32", "i8", ...: of the number, or what it points to or consists of; or "" */
    size_t size;
    ptxemu_parameter_form form;
} ptxemu_parameter;

/* NULL past the last. It lasts as long as the module. */
const ptxemu_parameter *ptxemu_kernel_parameter(ptxemu_kernel *kernel, size_t index);

/* A __device__ or __constant__ variable, by its mangled or its C++ name. `size` may be NULL. */
ptxemu_status ptxemu_module_variable(ptxemu_module *module, const char *name, ptxemu_address *address,
                                     size_t *size);

/* Launches */

/* Members that are left 0 take their defaults: 1 for y and z, and the kernel's own cluster or none. */
typedef struct ptxemu_shape {
    uint32_t size; /* sizeof(ptxemu_shape), which tells a later library what the caller knows of */
    uint32_t grid[3], block[3], cluster[3];
    uint32_t shared_bytes; /* dynamic; as much as the card has, with no need to opt in */
    uint32_t cooperative;  /* 1 if the kernel synchronises its whole grid */
} ptxemu_shape;

/* For a pointer parameter, `value` points to a ptxemu_address. */
typedef struct ptxemu_argument {
    const void *value;
    size_t size;
} ptxemu_argument;

/* Checks the arguments' count and sizes, and the shape against the card; then runs the kernel to its end.
 * What it prints goes to stdout, and its failed assertions to stderr, as on a card. Races and uninitialised
 * reads do not end a kernel: they leave findings, and the status is PTXEMU_OK. */
ptxemu_status ptxemu_launch(ptxemu_kernel *kernel, const ptxemu_shape *shape,
                            const ptxemu_argument *arguments, size_t count);

/* Findings */

/* Strings are "" and numbers 0 where they do not apply. */
typedef struct ptxemu_finding {
    const char *kind;     /* "out-of-bounds", "race", ... */
    const char *severity; /* "error" or "warning" */
    const char *message;  /* one line */
    const char *text;     /* all the lines that `ptxemu run` would print */
    const char *json;     /* an object with all the fields of a finding in the JSON report */
    const char *kernel, *file;
    uint32_t line;
    uint32_t block[3], thread[3]; /* of the first thread that did it */
} ptxemu_finding;

size_t ptxemu_finding_count(ptxemu_device *device);

/* Oldest first; NULL past the last. It lasts until the findings are cleared or the device is destroyed. */
const ptxemu_finding *ptxemu_finding_at(ptxemu_device *device, size_t index);

void ptxemu_findings_clear(ptxemu_device *device);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
