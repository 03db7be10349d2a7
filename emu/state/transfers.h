/* The asynchronous copies that a cluster has in flight. emu/isa/async/transfer.h works on them. */
#ifndef EMU_STATE_TRANSFERS_H
#define EMU_STATE_TRANSFERS_H

#include <stdbool.h>

#include "base/alloc.h"

enum transfer_kind { TRANSFER_COPY, TRANSFER_ROUND_TO_TF32, TRANSFER_PACK_6_BITS, TRANSFER_REDUCE };

struct async_transfer {
    uint8_t *to;
    const uint8_t *from; /* NULL: the data is `held` */
    uint8_t held[16];
    uint32_t size, taken; /* the bytes beyond those taken are filled */
    uint32_t group;
    uint16_t fill;
    uint8_t kind, operation, type; /* the last two for a reduction */
};

/* In the order of issue. */
struct transfer_queue {
    ARRAY(struct async_transfer) pending;
    uint64_t delivered; /* ever */
    uint32_t groups;    /* committed */
};

/* An arrival that falls due once a queue has delivered this many. */
struct arrival {
    struct transfer_queue *queue;
    uint64_t after;
};

/* What one mbarrier is owed. */
struct tracker {
    uint8_t *mbarrier;
    struct transfer_queue queue;
    uint32_t bytes;
    ARRAY(struct arrival) arrivals;
    uint32_t hasty_warps; /* that have not had to wait since asynchronous work last signalled it */
};

enum { MOST_OPERATION_WORDS = 20 };

struct multiplication;

/* What a thread has given the tensor cores: a tcgen05.mma, cp or shift, or one arrival of a tcgen05.commit.
 */
struct tensor_operation {
    void (*carry_out)(const struct tensor_operation *); /* NULL for a commit */
    uint8_t *mbarrier;                                  /* of a commit */
    struct warp *warp;
    uint32_t lane;
    const struct insn *insn;
    void (*multiply)(struct multiplication *);
    uint32_t sources[MOST_OPERATION_WORDS];
};

enum transfer_queue_kind { QUEUE_PLAIN, QUEUE_BULK, QUEUE_KINDS };

/* Those of a cluster. A zeroed value is empty. */
struct transfers {
    struct transfer_queue *queues; /* QUEUE_KINDS for each thread */
    size_t queue_count;
    ARRAY(struct tracker) trackers;
    ARRAY(struct tensor_operation) operations; /* in the order of issue */
    bool used;
};

#endif
