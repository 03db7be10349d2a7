/* The device code of a program as the compiler packed it, and what a given card would take from it. */
#ifndef RUNTIME_BINARY_BINARY_H
#define RUNTIME_BINARY_BINARY_H

#include "base/alloc.h"
#include "models/kernel.h"

/* What registers as one module: one translation unit, or all those that were linked with -rdc.
 * Opening one only reads headers. Its bytes are borrowed. Every call is safe from any thread. */
struct binary;

/* The argument of __cudaRegisterFatBinary. NULL, with a line in `errors`, if it is damaged. */
struct binary *binary_open_wrapper(const void *wrapper, struct text *errors);

#define BINARY_UNKNOWN_SIZE SIZE_MAX

/* A fatbin, a cubin or PTX text. With BINARY_UNKNOWN_SIZE its own headers are trusted, as by
 * cuModuleLoadData, and it may also be a wrapper. `name` is for messages, and is copied. */
struct binary *binary_open_image(const char *name, const void *image, size_t size, struct text *errors);
/* Copies what it needs of the bytes, so that they may go. Not safe beside other calls. */
void binary_keep_bytes(struct binary *binary);
/* It is part of a library that the user cannot build again, so PTX for a later card may stand in for machine
 * code, and no message suggests a flag. `library` is borrowed. Not safe beside other calls. */
void binary_mark_prebuilt(struct binary *binary, const char *library);
/* Likewise, for one of NVIDIA's that runs from its PTX. It takes the card for a later one than any it knows.
 */
void binary_mark_vendors(struct binary *binary, const char *library);
/* The most that any one of its translation units has. */
size_t binary_cubin_count(const struct binary *binary);
void binary_close(struct binary *binary);

struct ptx_source {
    char *name; /* "scale.cu.ptx", for ptx_parse */
    char *text; /* NUL-terminated */
    size_t length;
    /* The machine code that the card would run, if that was made from other PTX. It is the binary's. */
    const struct cubin *replaces;
    bool is_lazy; /* for ptx_parse_lazily; false as selected */
};

/* To be parsed one by one and linked. */
typedef ARRAY(struct ptx_source) ptx_sources;
void ptx_sources_free(ptx_sources *sources);

enum binary_status {
    BINARY_OK,
    BINARY_NOT_FOR_CARD, /* the card would fail too: cudaErrorNoKernelImageForDevice, a launch-limit */
    BINARY_NO_PTX,       /* the card would run machine code, which we cannot: unsupported */
    BINARY_DAMAGED,      /* cudaErrorInvalidKernelImage */
};

/* Unpacks the PTX that the card would compile, or that its machine code was made from. Failing that it takes
 * other PTX that the card could run, and with `allow_newer` PTX for a later card.
 *
 * `why` gets a message on its first line and the remedy on the rest, without a last newline: on failure, and
 * with BINARY_OK if the user should know that other PTX stands in for the card's machine code. No sources
 * and BINARY_OK means a module without device code. */
enum binary_status binary_select_ptx(const struct binary *binary, const struct gpu_model *model,
                                     bool allow_newer, ptx_sources *sources, struct text *why);

/* What only machine code can say about a kernel. */
struct kernel_usage {
    struct register_count registers;
    uint32_t stack_bytes; /* per thread, spills included; known when registers.target is not 0 */
    bool spills_known;
    uint32_t spill_store_bytes, spill_load_bytes;
    const char *why_estimated; /* lives as long as the binary; may be NULL */
};

enum usage_scope {
    USAGE_ONE_KERNEL,  /* assemble as little as possible */
    USAGE_WHOLE_MODULE /* all its kernels will be asked about, and their spills are wanted */
};

/* From the cubin that the card would run, else from ptxas, else estimated. ptxas can take seconds the first
 * time, so see launch_needs_registers, and keep the result. `binary` may be NULL. */
struct kernel_usage binary_kernel_usage(struct binary *binary, const struct gpu_model *model,
                                        const struct ptx_function *kernel, uint32_t live_words,
                                        enum usage_scope scope);

/* The stack frame that ptxas gives a function which the kernel calls; 0 if it cannot be asked. */
uint32_t binary_frame_bytes(struct binary *binary, const struct gpu_model *model,
                            const struct ptx_function *kernel, const struct ptx_function *function);

/* The size of a kernel's arguments, as any cubin records it. False if none has the kernel. */
bool binary_parameter_bytes(const struct binary *binary, const char *kernel, uint32_t *bytes);

/* A kernel as a cubin records it. */
struct cubin_kernel {
    const char *name;
    struct kernel_needs needs; /* local_bytes is the whole stack, spills included */
    bool does_work;            /* it is known to be more than an exit */
};

typedef ARRAY(const struct cubin_kernel *) machine_kernels;

/* Appends the kernels of the cubins that the card would run. They live as long as the binary. */
void binary_machine_kernels(const struct binary *binary, const struct gpu_model *model,
                            machine_kernels *kernels);

#endif
