/* Asking NVIDIA's assembler, where it is installed, what a kernel would use. */
#ifndef RUNTIME_BINARY_PTXAS_H
#define RUNTIME_BINARY_PTXAS_H

#include <pthread.h>

#include "base/map.h"
#include "runtime/binary/binary.h"
#include "runtime/binary/fatbin.h"

/* Remembers failures too, which the cache on disk does not. */
struct ptxas_cache {
    pthread_mutex_t lock;
    struct map logs;
    struct arena arena;
};

void ptxas_cache_init(struct ptxas_cache *cache);
void ptxas_cache_free(struct ptxas_cache *cache);

/* False if options that a fatbin or a cubin records keep ptxas from fusing a multiply and an add. */
bool ptxas_options_contract(struct byte_range options);

struct ptxas_request {
    const struct ptx_function *kernel;
    uint32_t target;
    struct byte_range options; /* as nvcc recorded them; only those that bear on registers are passed on */
    enum usage_scope scope;
};

/* Returns why there are no figures, which lives as long as the cache; or NULL. `linked` is false when the
 * figures leave out the functions that the kernel calls. */
const char *ptxas_usage(struct ptxas_cache *cache, const struct ptxas_request *request,
                        struct kernel_usage *usage, bool *linked);

/* The stack frame of a function that the kernel calls; 0 if ptxas gives none. */
uint32_t ptxas_frame_bytes(struct ptxas_cache *cache, const struct ptxas_request *request,
                           const struct ptx_function *function);

/* Whether ptxas is installed and refuses some line of the module. */
bool ptxas_finds_error(const struct ptx_module *module, const struct gpu_model *card);
/* The same, for a call to a function that the module lacks. */
bool ptxas_finds_unresolved_function(const struct ptx_module *module, const struct gpu_model *card);

#endif
