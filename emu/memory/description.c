/* A buffer in the words of a finding. */
#include <pthread.h>
#include <string.h>

#include "base/alloc.h"
#include "base/map.h"
#include "emu/memory/address_space.h"
#include "emu/operand.h"

static struct {
    pthread_mutex_t lock;
    struct map copies;
    struct arena arena;
} interned = {.lock = PTHREAD_MUTEX_INITIALIZER};

const char *buffer_refusal(const struct buffer *buffer, bool write, uint64_t keys)
{
    if (buffer_opens_to(buffer, write, keys))
        return NULL;
    if (buffer->is.kind == EMU_MEMORY_CONST_VARIABLE && buffer_opens_to(buffer, false, keys))
        return "kernels cannot write to constant memory";
    if (buffer->is.kind == EMU_MEMORY_REGISTERED)
        return "it was registered with cudaHostRegisterReadOnly";
    if (buffer_opens_to(buffer, false, keys))
        return "the device was given access to it only for reading";
    if (buffer_is_virtual(buffer))
        return "it is mapped, but cuMemSetAccess has not opened it to this device";
    if (buffer->pooled)
        return "only cudaMemPoolSetAccess, or an allocation node's accessDescs, can open it to this device";
    return "it is on another device, and peer access to that one is not enabled";
}

void buffer_describe(const struct buffer *buffer, struct finding_buffer *description)
{
    static const char *const nouns[] = {
        [EMU_MEMORY_DEVICE] = "buffer",
        [EMU_MEMORY_MANAGED] = "managed buffer",
        [EMU_MEMORY_PINNED] = "pinned buffer",
        [EMU_MEMORY_REGISTERED] = "registered buffer",
        [EMU_MEMORY_HEAP] = "device heap block",
        [EMU_MEMORY_GLOBAL_VARIABLE] = "global variable",
        [EMU_MEMORY_MANAGED_VARIABLE] = "managed variable",
        [EMU_MEMORY_CONST_VARIABLE] = "constant variable",
    };
    *description = (struct finding_buffer){
        .noun = buffer_is_virtual(buffer) ? "mapping" : nouns[buffer->is.kind],
        .name = buffer->name,
        .tensor = buffer->tensor,
        .start = buffer->is.start,
        .size = buffer->is.size,
        .freed = !buffer_is_live(buffer) || buffer->suspended,
        .allocated_on_host = buffer->allocated_on_host,
        .freed_on_host = buffer->freed_on_host,
        .allocated_on_device = buffer->allocated_on_device,
        .freed_on_device = buffer->freed_on_device,
    };
}

void emu_describe_tensor(uint64_t address, const struct finding_tensor *tensor)
{
    struct buffer *buffer = buffer_at(address);
    if (buffer && buffer->is.start == address)
        buffer->tensor = tensor;
}

static const void *immortal(const void *bytes, size_t size)
{
    pthread_mutex_lock(&interned.lock);
    void *copy = map_get(&interned.copies, bytes, size);
    if (!copy) {
        copy = arena_copy(&interned.arena, bytes, size);
        map_put(&interned.copies, copy, size, copy);
    }
    pthread_mutex_unlock(&interned.lock);
    return copy;
}

const char *immortal_string(const char *text) { return text ? immortal(text, strlen(text) + 1) : NULL; }

const struct finding_frame *immortal_frame(const struct finding_frame *frame)
{
    struct finding_frame copy;
    memset(&copy, 0, sizeof copy); /* the padding is part of the key */
    copy.function = immortal_string(frame->function);
    copy.file = immortal_string(frame->file);
    copy.line = frame->line;
    copy.column = frame->column;
    copy.in_ptx = frame->in_ptx;
    return immortal(&copy, sizeof copy);
}
