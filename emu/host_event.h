/* What the engine's host does between pieces of work, for the tools that hold it to the order of streams. It
 * need say so only if emu_tracks_order. */
#ifndef EMU_HOST_EVENT_H
#define EMU_HOST_EVENT_H

#include "emu/work.h"

enum emu_host_event_kind {
    /* On a thread of the program's, around each of its calls. These may repeat. */
    EMU_CALL_BEGINS,
    EMU_CALL_ENDS,
    /* These have `work`. The end is told only of work with a tool_state, which may never have started. */
    EMU_WORK_SUBMITTED,
    EMU_WORK_ENDS,
    /* The program has waited for the predecessors of `work`. */
    EMU_HOST_HAS_WAITED,
    /* Around stream work whose effects no tool sees, such as a host function or a wait on memory. */
    EMU_OPAQUE_WORK_BEGINS,
    EMU_OPAQUE_WORK_ENDS,
    /* These have the `address` of pooled memory. The last two have `work` too, and the last a caller. */
    EMU_ALLOCATION_SUBMITTED,
    EMU_ALLOCATION_REACHED,
    EMU_FREE_REACHED,
};

/* What is known of the memory that work will touch, before it runs. */
struct emu_work_operands {
    const void *words; /* any pointers that it is given lie among these bytes, at multiples of 8 */
    size_t size;
    uint64_t source, source_size; /* the first row that a copy reads */
};

struct emu_host_event {
    enum emu_host_event_kind kind;
    struct emu_work *work;
    struct emu_work_operands operands; /* of EMU_WORK_SUBMITTED */
    uint64_t address;
    const char *call; /* immortal */
    const struct host_stack *caller;
};

/* The caller may hold the lock of its queues, except at the end of a call and at a free. */
void emu_observe_host(struct emu_engine *engine, const struct emu_host_event *event);

#endif
