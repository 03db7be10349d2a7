/* The map of device addresses.
 *
 * They lie in a part of the host's address space that Linux leaves unused, so host code that follows one
 * faults. Only managed and pinned memory is really mapped there. */
#ifndef EMU_IR_WINDOWS_H
#define EMU_IR_WINDOWS_H

#include "ptx_parser/module.h"

#define DEVICE_SPACE_START 0x300000000000u
#define DEVICE_SPACE_END 0x500000000000u

/* A window is 4 GiB. The generic address of a shared, local or parameter address has the window's number
 * for its upper half, so cvta costs nothing. */
enum window {
    WINDOW_SHARED = DEVICE_SPACE_START >> 32,
    WINDOW_LOCAL,
    WINDOW_PARAM,
    WINDOW_FUNCTION,
    WINDOW_CONST, /* holds ordinary buffers, which 32-bit constant addresses can reach */
    WINDOW_END
};

enum { OBJECT_WINDOWS = WINDOW_PARAM - WINDOW_SHARED + 1 };

static inline uint64_t window_start(enum window window) { return (uint64_t)window << 32; }
static inline bool is_object_window(uint32_t high) { return high - WINDOW_SHARED < OBJECT_WINDOWS; }

/* A shared, local or parameter address is tag << TAG_SHIFT | offset. The offset is where a card would put
 * the variable, which swizzles and descriptors rely on; the tag says which variable the address came from,
 * through any arithmetic, call or trip to memory, and so gives its bounds. Tag 0 is the whole window. */
enum {
    TAG_SHIFT = 19,
    OFFSET_MASK = (1 << TAG_SHIFT) - 1,
    SHARED_TAGS = 1 << 9,
    STATIC_TAGS = 1 << 12,
    DYNAMIC_TAG = STATIC_TAGS, /* set on the local objects of lane_stack.h */
};

struct object {
    uint32_t start, size;
    const struct ptx_variable *variable; /* NULL for a whole window and for alloca */
};

/* Whether it is the array that a compiler merged a function's local variables into. */
bool is_depot(const struct ptx_variable *variable);

/* Whether it is what LLVM makes of a shared array of no elements, as MLIR declares dynamic shared memory: one
 * untyped byte. A card puts the launch's dynamic memory behind it, and the program indexes into that. */
bool is_zero_length_shared(const struct ptx_variable *variable);

/* Indexed by tag. */
struct object_table {
    struct object *objects;
    uint32_t count;
};

static inline bool object_holds(const struct object *object, uint32_t address, uint64_t size)
{
    return (uint64_t)(address - object->start) + size <= object->size;
}

static inline bool table_holds(const struct object_table *table, uint32_t address, uint64_t size)
{
    const uint32_t tag = address >> TAG_SHIFT;
    return tag < table->count && object_holds(&table->objects[tag], address, size);
}

/* Vector handlers may read this far past the end of any storage of ours, and discard what they find. */
enum { READ_SLACK = 128 };

/* How many bytes lie between an address and a range. */
static inline uint64_t distance_to(uint64_t address, uint64_t start, uint64_t size)
{
    return address < start ? start - address : address - start > size ? address - start - size : 0;
}

#endif
