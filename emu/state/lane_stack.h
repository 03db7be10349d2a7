/* What one thread needs beyond its fixed frames: the local objects of recursive functions and of alloca,
 * and the registers saved across recursive calls. Most threads never have one. */
#ifndef EMU_STATE_LANE_STACK_H
#define EMU_STATE_LANE_STACK_H

#include "base/alloc.h"
#include "emu/ir/windows.h"

struct lane_stack {
    ARRAY(struct object) objects; /* by rising offset */
    uint8_t *bytes;
    size_t capacity;
    ARRAY(uint32_t) saved;
    uint32_t depth;       /* of recursive calls */
    uint64_t saved_bytes; /* what a card's stack holds for those, apart from the objects */
};

/* The least that a card's stack would hold for the same calls and objects. */
uint64_t lane_stack_used(const struct lane_stack *stack);

/* The new object's local address, or 0 if the local window has no room. */
uint32_t lane_stack_push(struct lane_stack *stack, uint64_t size, uint32_t align,
                         const struct ptx_variable *variable);

/* The live object that a local address came from, or NULL. */
const struct object *lane_stack_object(const struct lane_stack *stack, uint32_t address);

void lane_stack_clear(struct lane_stack *stack);
void lane_stack_free(struct lane_stack *stack);

#endif
