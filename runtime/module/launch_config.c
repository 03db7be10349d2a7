/* From the ways in which calls describe a launch to a struct kernel_launch. */
#include "runtime/abi/driver.h"
#include "runtime/module/kernel_settings.h"
#include "runtime/module/launch.h"
#include "runtime/process/call.h"
#include "runtime/process/process.h"

cudaError_t launch_describe_arguments(void **pointers, void **extra, struct launch_arguments *arguments)
{
    *arguments = (struct launch_arguments){.pointers = pointers};
    const size_t *size = NULL;
    for (; extra && as_address(extra[0]) != CU_LAUNCH_PARAM_END_AS_INT; extra += 2) {
        if (as_address(extra[0]) == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT)
            arguments->block = extra[1];
        else if (as_address(extra[0]) == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT)
            size = extra[1];
        else
            return refuse(cudaErrorInvalidValue, "'extra' has the unknown key %p", extra[0]);
    }
    if (!arguments->block)
        return cudaSuccess;
    if (pointers)
        return refuse(cudaErrorInvalidValue, "the arguments are given both in 'kernelParams' and in 'extra'");
    if (!size)
        return refuse(cudaErrorInvalidValue, "'extra' has a buffer, but no CU_LAUNCH_PARAM_BUFFER_SIZE");
    arguments->block_bytes = *size;
    return cudaSuccess;
}

/* A window changes only what a card's cache keeps. */
static cudaError_t check_window(const struct cudaAccessPolicyWindow *window)
{
    const uint32_t most = process()->model->access_policy_window_bytes;
    if (most && window->num_bytes > most)
        return refuse(cudaErrorInvalidValue,
                      "an access policy window has at most %u bytes on the %s, not %zu", most,
                      process()->model->name, window->num_bytes);
    if (!(window->hitRatio >= 0 && window->hitRatio <= 1))
        return refuse(cudaErrorInvalidValue, "the window's hitRatio must be from 0 to 1");
    TRY(check_choice("hitProp", window->hitProp, cudaAccessPropertyPersisting));
    return check_choice("missProp", window->missProp, cudaAccessPropertyStreaming);
}

/* The values of these are plain ints, which lie where a priority does. The modes are newer than CUDA 13.0. */
enum { ATTRIBUTE_DEVICE_UPDATABLE = 13, ATTRIBUTE_CLUSTER_MODE = 17, ATTRIBUTE_SHARED_MODE = 18 };

static cudaError_t apply_by_number(int id, int value, struct kernel_launch *launch)
{
    switch (id) {
    case ATTRIBUTE_DEVICE_UPDATABLE:
        return value ? refuse_unsupported("a graph node that kernels update") : cudaSuccess;
    case ATTRIBUTE_CLUSTER_MODE:
        launch->cluster_mode = value;
        return check_choice("cluster size mode", (uint32_t)value, CLUSTER_MODE_NON_PORTABLE);
    case ATTRIBUTE_SHARED_MODE:
        launch->shared_mode = value;
        return check_choice("shared memory mode", (uint32_t)value, SHARED_MODE_LAST);
    default: return refuse(cudaErrorInvalidValue, "a launch has no attribute %d", id);
    }
}

cudaError_t launch_apply_attribute(const cudaLaunchAttribute *attribute, struct kernel_launch *launch)
{
    const cudaLaunchAttributeValue *value = &attribute->val;
    switch (attribute->id) {
    case cudaLaunchAttributeCooperative:
        launch->shape.cooperative = value->cooperative != 0;
        return cudaSuccess;
    case cudaLaunchAttributePriority: launch->priority = clamp_priority(value->priority); return cudaSuccess;
    case cudaLaunchAttributeClusterDimension:
        launch->cluster[0] = value->clusterDim.x;
        launch->cluster[1] = value->clusterDim.y;
        launch->cluster[2] = value->clusterDim.z;
        return cudaSuccess;
    case cudaLaunchAttributeAccessPolicyWindow: return check_window(&value->accessPolicyWindow);
    case cudaLaunchAttributeProgrammaticStreamSerialization:
        launch->is_dependent = value->programmaticStreamSerializationAllowed != 0;
        return cudaSuccess;
    /* These permit an overlap, which we do not take up, or only tune a card's speed. */
    case cudaLaunchAttributeIgnore:
    case cudaLaunchAttributeSynchronizationPolicy:
    case cudaLaunchAttributeClusterSchedulingPolicyPreference:
    case cudaLaunchAttributeProgrammaticEvent:
    case cudaLaunchAttributeMemSyncDomainMap:
    case cudaLaunchAttributeMemSyncDomain:
    case cudaLaunchAttributePreferredClusterDimension:
    case cudaLaunchAttributeLaunchCompletionEvent:
    case cudaLaunchAttributePreferredSharedMemoryCarveout:
    case cudaLaunchAttributeNvlinkUtilCentricScheduling: return cudaSuccess;
    }
    return apply_by_number((int)attribute->id, value->priority, launch);
}

cudaError_t launch_describe(const cudaLaunchConfig_t *config, const void *function,
                            struct launch_arguments arguments, int priority, struct kernel_launch *launch)
{
    NEED(config);
    if (config->numAttrs > 0)
        NEED(config->attrs);
    const dim3 grid = config->gridDim, block = config->blockDim;
    *launch = (struct kernel_launch){
        .shape = {{grid.x, grid.y, grid.z}, {block.x, block.y, block.z}, config->dynamicSmemBytes, false},
        .arguments = arguments,
        .priority = priority,
    };
    TRY(kernel_find(function, &launch->kernel));
    for (unsigned i = 0; i < config->numAttrs; i++)
        TRY(launch_apply_attribute(&config->attrs[i], launch));
    return cudaSuccess;
}
