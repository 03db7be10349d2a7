/* Allocating and freeing memory, and asking about it. */
#include "emu/mapping.h"
#include "runtime/api/cudart/calls.h"
#include "runtime/api/cudart/shared.h"
#include "runtime/graph/capture.h"
#include "runtime/memory/memory.h"
#include "runtime/module/module.h"
#include "runtime/process/process.h"

static cudaError_t allocate(enum emu_memory_kind kind, size_t size, unsigned flags, void **pointer)
{
    TRY(capture_forbid_unsafe_call());
    return memory_allocate(current_context(), kind, size, flags, pointer);
}

static cudaError_t release(void *pointer, uint32_t kinds)
{
    TRY(pointer ? capture_forbid_unsafe_call() : cudaSuccess);
    return memory_free(pointer, kinds);
}

/* Device memory */

cudaError_t cuda_malloc(void **pointer, size_t size)
{
    NEED(pointer);
    return allocate(EMU_MEMORY_DEVICE, size, 0, pointer);
}

cudaError_t cuda_malloc_pitch(void **pointer, size_t *pitch, size_t width, size_t height)
{
    NEED(pitch);
    const size_t padded = max_u64(width, align_up(width, max_u64(process()->model->texture_alignment, 1)));
    TRY(cuda_malloc(pointer, saturating_product(padded, height)));
    *pitch = padded;
    return cudaSuccess;
}

cudaError_t cuda_malloc_3d(struct cudaPitchedPtr *result, struct cudaExtent extent)
{
    NEED(result);
    *result = (struct cudaPitchedPtr){.xsize = extent.width, .ysize = extent.height};
    return cuda_malloc_pitch(&result->ptr, &result->pitch, extent.width,
                             saturating_product(extent.height, extent.depth));
}

cudaError_t cuda_malloc_managed(void **pointer, size_t size, unsigned flags)
{
    NEED(pointer);
    if (!process()->model->managed_memory)
        return refuse(cudaErrorNotSupported, "the %s has no managed memory", process()->model->name);
    if (flags != cudaMemAttachGlobal && flags != cudaMemAttachHost)
        return refuse(cudaErrorInvalidValue, "the flags must be cudaMemAttachGlobal or cudaMemAttachHost");
    return allocate(EMU_MEMORY_MANAGED, size, flags, pointer);
}

cudaError_t cuda_free(void *pointer)
{
    struct graph_allocation *of_graph = allocation_at(pointer);
    if (of_graph) {
        TRY(capture_forbid_unsafe_call());
        TRY(call_check_thread());
        memory_wait_before_pooled_free(as_address(pointer));
        TRY(context_collect(current_context()));
        return allocation_end_use(of_graph, legacy_stream(current_context()));
    }
    return release(pointer, 1U << EMU_MEMORY_DEVICE | 1U << EMU_MEMORY_MANAGED);
}

cudaError_t cuda_mem_get_info(size_t *free_bytes, size_t *total_bytes)
{
    if (free_bytes)
        *free_bytes = device_free_bytes(current_device());
    if (total_bytes)
        *total_bytes = process()->model->memory_bytes;
    return cudaSuccess;
}

/* Page-locked host memory */

cudaError_t cuda_host_alloc(void **pointer, size_t size, unsigned flags)
{
    NEED(pointer);
    TRY(check_flags(flags, cudaHostAllocPortable | cudaHostAllocMapped | cudaHostAllocWriteCombined));
    return allocate(EMU_MEMORY_PINNED, size, flags, pointer);
}

cudaError_t cuda_free_host(void *pointer) { return release(pointer, 1U << EMU_MEMORY_PINNED); }

cudaError_t cuda_host_register(void *memory, size_t size, unsigned flags)
{
    NEED(memory);
    TRY(check_flags(flags, cudaHostRegisterPortable | cudaHostRegisterMapped | cudaHostRegisterIoMemory |
                               cudaHostRegisterReadOnly));
    if (flags & cudaHostRegisterIoMemory)
        return refuse_unsupported("cudaHostRegisterIoMemory");
    TRY(capture_forbid_unsafe_call());
    return memory_register(current_context(), memory, size, flags);
}

cudaError_t cuda_host_unregister(void *memory)
{
    NEED(memory);
    const cudaError_t error = release(memory, 1U << EMU_MEMORY_REGISTERED);
    return error == cudaErrorInvalidValue ? cudaErrorHostMemoryNotRegistered : error;
}

cudaError_t cuda_host_get_device_pointer(void **pointer, void *memory, unsigned flags)
{
    NEED(pointer);
    TRY(check_flags(flags, 0));
    struct emu_buffer buffer;
    if (!emu_find_buffer(as_address(memory), &buffer) || !(is_page_locked(&buffer) || is_managed(&buffer)))
        return refuse(cudaErrorInvalidValue, "the memory is not from cudaHostAlloc or cudaHostRegister");
    *pointer = memory;
    return cudaSuccess;
}

/* Programs use this to find out whether memory is page-locked, so "no" is not a misuse. */
cudaError_t cuda_host_get_flags(unsigned *flags, void *memory)
{
    NEED(flags);
    struct emu_buffer buffer;
    if (!emu_find_buffer(as_address(memory), &buffer) || !is_page_locked(&buffer))
        return cudaErrorInvalidValue;
    *flags = buffer.flags % (1U << MEMORY_POOL_SHIFT) | cudaHostAllocMapped;
    return cudaSuccess;
}

/* Questions */

cudaError_t cuda_pointer_get_attributes(struct cudaPointerAttributes *attributes, const void *pointer)
{
    NEED(attributes);
    void *same = (void *)pointer;
    struct emu_buffer buffer;
    if (!emu_find_buffer(as_address(pointer), &buffer)) {
        *attributes =
            (struct cudaPointerAttributes){cudaMemoryTypeUnregistered, cudaInvalidDeviceId, NULL, same};
        return cudaSuccess;
    }
    const struct device *owner = device_of(&buffer);
    *attributes = (struct cudaPointerAttributes){cudaMemoryTypeManaged, owner->ordinal, same, same};
    if (is_page_locked(&buffer)) {
        attributes->type = cudaMemoryTypeHost;
    } else if (!is_managed(&buffer)) {
        attributes->type = cudaMemoryTypeDevice;
        attributes->hostPointer = NULL;
        if (emu_access_of(current_context()->emu, buffer.start) == EMU_NO_ACCESS && owner != current_device())
            attributes->devicePointer = NULL;
    }
    return cudaSuccess;
}

cudaError_t cuda_get_symbol_address(void **pointer, const void *symbol)
{
    NEED(pointer);
    struct emu_buffer variable;
    TRY(symbol_find(symbol, current_context(), &variable));
    *pointer = as_pointer(variable.start);
    return cudaSuccess;
}

cudaError_t cuda_get_symbol_size(size_t *size, const void *symbol)
{
    NEED(size);
    struct emu_buffer variable;
    TRY(symbol_find(symbol, current_context(), &variable));
    *size = variable.size;
    return cudaSuccess;
}
