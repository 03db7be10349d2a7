/* Allocating and freeing, with the waits and limits of a card. */
#ifndef RUNTIME_MEMORY_MEMORY_H
#define RUNTIME_MEMORY_MEMORY_H

#include "runtime/stream/stream.h"

/* A buffer's flags: the program's own in the low bits, then the number of its pool, then where it came from.
 */
enum {
    MEMORY_POOL_SHIFT = 8,
    MEMORY_IS_IMPORTED = 1 << 28,
    MEMORY_IS_VIRTUAL = 1 << 29,
    MEMORY_OF_GRAPH = 1 << 30
};

/* It ends with the context. No bytes give a null pointer. */
cudaError_t memory_allocate(struct context *context, enum emu_memory_kind kind, uint64_t size, uint32_t flags,
                            void **pointer);
cudaError_t memory_register(struct context *context, void *memory, uint64_t size, uint32_t flags);

/* `kinds` is as for emu_free. Waits first for all the work that could be using the memory. */
cudaError_t memory_free(void *pointer, uint32_t kinds);
/* At once. */
cudaError_t memory_release(uint64_t address, uint32_t kinds, const char *call,
                           const struct host_stack *caller);
/* Frees device memory, or a pool's, when the stream gets here. */
cudaError_t memory_free_in_order(struct stream *stream, void *pointer);

/* For the race check, a pool's new memory exists only once the stream gets here. */
void memory_begin_in_order(struct stream *stream, void *pointer);
/* Tell the race check that a stream has reached the allocation or the free of pooled memory. */
void memory_observe_allocation(struct emu_work *work, uint64_t address);
void memory_observe_free(struct emu_work *work, uint64_t address, const char *call,
                         const struct host_stack *caller);
/* For cudaFree of such memory. */
void memory_wait_before_pooled_free(uint64_t address);

static inline bool is_managed(const struct emu_buffer *buffer)
{
    return buffer->kind == EMU_MEMORY_MANAGED || buffer->kind == EMU_MEMORY_MANAGED_VARIABLE;
}

static inline bool is_page_locked(const struct emu_buffer *buffer)
{
    return buffer->kind == EMU_MEMORY_PINNED || buffer->kind == EMU_MEMORY_REGISTERED;
}

#endif
