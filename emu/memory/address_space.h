/* The buffers of global memory, and the table that finds them. One per process, as addresses are. */
#ifndef EMU_MEMORY_ADDRESS_SPACE_H
#define EMU_MEMORY_ADDRESS_SPACE_H

#include <stdatomic.h>

#include "emu/ir/windows.h"
#include "emu/mapping.h"
#include "emu/memory/marks.h"

/* The key of memory that every device may touch. */
#define KEY_ANY_DEVICE (1ull << 63)
/* The key of memory that is live, though no device may touch it. */
#define KEY_NO_DEVICE (1ull << 62)

enum storage_origin {
    STORAGE_BORROWED, /* stays its owner's */
    STORAGE_ALLOCATED,
    STORAGE_MAPPED,
    STORAGE_ALIAS,  /* a second mapping of what the host has at the buffer's own address */
    STORAGE_VIEWS,  /* of the pattern */
    STORAGE_SHARED, /* with other processes */
};

/* Records are never unmapped, so kernels read them without a lock. */
struct buffer {
    _Atomic uint64_t keys[2]; /* to read and to write: a device's key, or 0 for none; both 0 once freed */
    struct emu_buffer is;
    const char *name;
    const struct finding_tensor *tensor; /* immortal, or NULL */
    const struct host_stack *allocated_on_host, *freed_on_host;
    const struct finding_frame *allocated_on_device, *freed_on_device;
    void *storage;
    uint64_t storage_size;
    enum storage_origin origin;
    bool filled;             /* with the pattern, at the start */
    uint64_t charge;         /* to its device's memory */
    struct marks marks;      /* zeroed if every byte counts as having a value */
    struct buffer *next;     /* among the freed, oldest first */
    bool pooled;             /* from emu_allocate_pooled */
    _Atomic bool suspended;  /* see emu_suspend */
    _Atomic bool has_pieces; /* see emu/pieces.h */
    uint32_t expected;       /* see emu_expect */
};

/* A table has an entry for each granule of addresses. The last part of the space has granules so small, and a
 * table of its own, that it holds all the heap blocks that the rest has no room for. */
enum { GRANULE_SHIFT = 20, PACKED_GRANULE_SHIFT = 9 };
#define PACKED_START (DEVICE_SPACE_END - (256ull << 30))
#define GRANULE_COUNT ((PACKED_START - DEVICE_SPACE_START) >> GRANULE_SHIFT)
#define PACKED_GRANULE_COUNT ((DEVICE_SPACE_END - PACKED_START) >> PACKED_GRANULE_SHIFT)

extern struct buffer *_Atomic *granule_table;
extern struct buffer *_Atomic *_Atomic packed_granule_table; /* NULL until it is needed */

/* The buffer, live or freed, in whose granules the address lies. Registered memory is not found. */
static inline struct buffer *buffer_in_table(uint64_t address)
{
    const uint64_t granule = (address - DEVICE_SPACE_START) >> GRANULE_SHIFT;
    if (__builtin_expect(granule < GRANULE_COUNT, true))
        return atomic_load_explicit(&granule_table[granule], memory_order_acquire);
    const uint64_t packed = (address - PACKED_START) >> PACKED_GRANULE_SHIFT;
    return packed < PACKED_GRANULE_COUNT && packed_granule_table ? packed_granule_table[packed] : NULL;
}

static inline bool buffer_opens_to(const struct buffer *buffer, bool write, uint64_t keys)
{
    return atomic_load_explicit(&buffer->keys[write], memory_order_acquire) & keys;
}

/* One of NVIDIA's libraries allocated it for its own use. `buffer` may be NULL. */
static inline bool buffer_belongs_to_library(const struct buffer *buffer)
{
    return buffer && host_stack_library(buffer->allocated_on_host);
}

static inline bool buffer_is_live(const struct buffer *buffer)
{
    return buffer_opens_to(buffer, false, UINT64_MAX);
}

static inline bool buffer_holds(const struct buffer *buffer, uint64_t address, uint64_t size)
{
    const uint64_t offset = address - buffer->is.start;
    return offset <= buffer->is.size && size <= buffer->is.size - offset;
}

static inline bool is_device_address(uint64_t address)
{
    return address >= DEVICE_SPACE_START && address < DEVICE_SPACE_END;
}

static inline bool buffer_is_virtual(const struct buffer *buffer)
{
    return buffer->is.start >= EMU_VIRTUAL_START && buffer->is.start < EMU_VIRTUAL_END;
}

/* The engine does not use the host's mapping of it, so a tool may protect that. */
static inline bool buffer_has_alias(const struct buffer *buffer) { return buffer->origin == STORAGE_ALIAS; }

/* Whether its bytes can change with no kernel or call of this process writing to it. */
static inline bool buffer_has_other_writers(const struct buffer *buffer)
{
    return buffer->origin == STORAGE_SHARED || buffer->origin == STORAGE_BORROWED;
}

bool address_space_init(void);

/* Gives an address to a new buffer of plan->is.kind, size and device, and storage unless it has adopted some.
 * NULL if there is none. */
struct buffer *buffer_create(const struct buffer *plan);
/* For plan->is.start too. NULL if it overlaps registered memory. */
struct buffer *buffer_register(const struct buffer *plan);
/* False if it was freed already. */
bool buffer_destroy(struct buffer *buffer, const struct host_stack *on_host,
                    const struct finding_frame *on_device);
void buffer_destroy_all(const struct emu_device *device);

/* `visit` must not create, destroy or look up a buffer. */
void buffer_visit_live(void (*visit)(void *self, const struct buffer *buffer), void *self);

/* As buffer_in_table, and finds registered memory too. */
struct buffer *buffer_at(uint64_t address);
/* The nearest buffer, live or freed, no further than `reach`. */
struct buffer *buffer_near(uint64_t address, uint64_t reach);

/* description.c: a buffer in the words of a finding. */

/* Why a device with these keys may not read, or write, a live buffer; or NULL if it may. */
const char *buffer_refusal(const struct buffer *buffer, bool write, uint64_t keys);
void buffer_describe(const struct buffer *buffer, struct finding_buffer *description);

/* Copies that last as long as the process, for records that outlive their module. */
const char *immortal_string(const char *text);
const struct finding_frame *immortal_frame(const struct finding_frame *frame);

#endif
