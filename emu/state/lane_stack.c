#include "emu/state/lane_stack.h"

#include <stdlib.h>
#include <string.h>

static uint32_t top_of(const struct lane_stack *stack)
{
    if (!stack->objects.count)
        return 0;
    const struct object *last = &stack->objects.items[stack->objects.count - 1];
    return (last->start & OFFSET_MASK) + last->size;
}

uint64_t lane_stack_used(const struct lane_stack *stack) { return top_of(stack) + stack->saved_bytes; }

uint32_t lane_stack_push(struct lane_stack *stack, uint64_t size, uint32_t align,
                         const struct ptx_variable *variable)
{
    const uint64_t offset = align_up(top_of(stack), align);
    if (size > OFFSET_MASK || offset + size > OFFSET_MASK || stack->objects.count > OFFSET_MASK)
        return 0;
    if (offset + size >= stack->capacity) {
        const size_t capacity = 2 * (offset + size) + 64;
        stack->bytes = must_realloc(stack->bytes, capacity, 1);
        memset(stack->bytes + stack->capacity, 0, capacity - stack->capacity);
        stack->capacity = capacity;
    }
    const uint32_t tag = DYNAMIC_TAG | (uint32_t)(stack->objects.count % STATIC_TAGS);
    const struct object object = {tag << TAG_SHIFT | (uint32_t)offset, (uint32_t)size, variable};
    ARRAY_PUSH(stack->objects, object);
    return object.start;
}

const struct object *lane_stack_object(const struct lane_stack *stack, uint32_t address)
{
    /* Rounded, so that an address just below an object at offset 0 still has its tag. */
    const struct object *best = NULL;
    for (uint32_t below = 0; below < 2; below++) {
        for (size_t i = ((address >> TAG_SHIFT) + below) % STATIC_TAGS; i < stack->objects.count;
             i += STATIC_TAGS) {
            const struct object *object = &stack->objects.items[i];
            if (object_holds(object, address, 1))
                return object;
            if (!best || distance_to(address, object->start, object->size) <
                             distance_to(address, best->start, best->size))
                best = object;
        }
    }
    return best;
}

void lane_stack_clear(struct lane_stack *stack)
{
    stack->objects.count = 0;
    stack->saved.count = 0;
    stack->depth = 0;
    stack->saved_bytes = 0;
}

void lane_stack_free(struct lane_stack *stack)
{
    free(stack->objects.items);
    free(stack->bytes);
    free(stack->saved.items);
}
