/* A launch: judged by the card's limits at the call, and handed to the engine in stream order. */
#ifndef RUNTIME_MODULE_LAUNCH_H
#define RUNTIME_MODULE_LAUNCH_H

#include "models/limits.h"
#include "runtime/module/kernel.h"
#include "runtime/stream/stream.h"

enum { CLUSTER_MODE_DEFAULT, CLUSTER_MODE_PORTABLE, CLUSTER_MODE_NON_PORTABLE };

/* A pointer to each, or else all of them laid out as the kernel takes them. */
struct launch_arguments {
    void *const *pointers;
    const void *block;
    size_t block_bytes;
};

struct kernel_launch {
    struct kernel *kernel;
    struct launch_shape shape;
    uint32_t cluster[3]; /* zero unless the launch gives one */
    struct launch_arguments arguments;
    int priority;
    bool is_dependent;                     /* programmatically, on the launch before it */
    int shared_mode, cluster_mode;         /* each overrides the kernel's setting, unless it is 0 */
    const struct host_stack *library_call; /* in a graph, the one that was captured; else NULL */
};

/* From a pointer to each argument, or from a list of keys and values that gives them as one block. */
cudaError_t launch_describe_arguments(void **pointers, void **extra, struct launch_arguments *arguments);
/* The configuration's stream is not read. `priority` holds unless an attribute gives another. */
cudaError_t launch_describe(const cudaLaunchConfig_t *config, const void *function,
                            struct launch_arguments arguments, int priority, struct kernel_launch *launch);
cudaError_t launch_apply_attribute(const cudaLaunchAttribute *attribute, struct kernel_launch *launch);

/* The kernel as the launch's attributes make it. */
cudaError_t launch_view(const struct kernel_launch *launch, struct context *context, bool with_registers,
                        struct kernel_view *view);
cudaError_t launch_check_clusters(const struct kernel_launch *launch, const struct kernel_view *view);
/* Whether the card would accept the launch. */
cudaError_t launch_admit(const struct kernel_launch *launch, struct context *context,
                         struct kernel_view *view);
/* For one that was admitted. `block` has room for the function's parameter_bytes. */
void launch_pack_arguments(const struct ptx_function *function, const struct launch_arguments *arguments,
                           uint8_t *block);

/* For a graph, whose kernels may be of any context. Never waits. */
cudaError_t launch_enqueue(struct stream *stream, struct context *context,
                           const struct kernel_launch *launch);
cudaError_t launch_submit(struct stream *stream, const struct kernel_launch *launch);

#endif
