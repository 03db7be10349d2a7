/* The instructions that issue asynchronous copies, and that wait for groups of them. */
#ifndef EMU_ISA_ASYNC_COPY_H
#define EMU_ISA_ASYNC_COPY_H

#include "emu/isa/async/transfer.h"

/* The sources of every copy; those that it has no use for are zero. Addresses are generic. */
enum {
    COPY_TO,
    COPY_FROM = 2, /* a tensor map stands for the end that is in global memory */
    COPY_MBARRIER = 4,
    COPY_SIZE = 6,
    COPY_BLOCKS, /* a bit for each rank that a multicast goes to */
    COPY_MORE, /* cp.async: the bytes to take; st.async: the data; a tensor: the coordinates; else a byte mask
                */
};

struct copy_plan {
    enum ptx_space to, from; /* a copy to shared memory signals an mbarrier; one from it joins a group */
    bool multicast, has_byte_mask;
    bool paired; /* a multicast signals, in each pair, the block that has the parity of the mbarrier's */
};

handler exec_cp_async, exec_st_async, exec_bulk_copy, exec_tensor_copy, exec_st_bulk, exec_try_cancel;

/* The words of what clusterlaunchcontrol.try_cancel answers: the index of a block, then this. */
enum { RESPONSE_IS_CANCELED = 3, RESPONSE_WORDS };

/* The sources are the kind of queue, and for a wait how many groups may remain. */
handler exec_commit_group, exec_wait_group;

/* One of the places that a bulk or tensor copy goes to. */
struct delivery {
    struct warp *warp;
    const struct op *op;
    uint32_t lane;
    uint64_t to, from;
    struct transfer_queue *queue;
    struct async_transfer pattern; /* has the instruction's reduction, if any */
    uint32_t bytes;                /* for the mbarrier */
};

/* Calls `issue`, which returns false after a fault, for each lane and each block that it copies to. */
const struct op *for_each_delivery(struct warp *warp, const struct op *op, bool (*issue)(struct delivery *));

#endif
