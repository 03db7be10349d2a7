/* What the probes of asynchronous instructions share. The macros are parts of patterns. */
#ifndef VALIDATION_PROBES_CATALOG_ASYNC_H
#define VALIDATION_PROBES_CATALOG_ASYNC_H

#include "validation/probes/catalog.h"
#include "validation/probes/resource.h"

/* Bounded, so that a wrong guess about the hardware cannot hang the card. */
#define AWAIT_BARRIER                                                                                      \
    "mov.u32 %%t9, 0; again: mbarrier.try_wait.parity.shared.b64 %%q1, [barrier], 0; add.u32 %%t9, %%t9, " \
    "1; "                                                                                                  \
    "setp.lt.and.u32 %%q2, %%t9, 1000, !%%q1; @%%q2 bra again; mov.pred >pred, %%q1;"
#define EXPECT_BYTES                                                                                \
    ".shared .align 8 .b64 barrier; setp.eq.u32 %%q0, %%thread, 0; @%%q0 mbarrier.init.shared.b64 " \
    "[barrier], 1; "                                                                                \
    "fence.proxy.async; bar.sync 0; @%%q0 mbarrier.arrive.expect_tx.shared.b64 %%u0, [barrier], %u; "
#define BY_ONE_THREAD "fence.proxy.async; bar.sync 0; setp.eq.u32 %%q0, %%thread, 0; @%%q0 $"
#define AWAIT_BULK "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"

#define COUNTED ".mbarrier::complete_tx::bytes"

#define CLUSTER_SYNC "barrier.cluster.arrive; barrier.cluster.wait; "

/* A tensor's elements have 32 bits, unless it has an `element_bytes`. */
struct probe_setting tensor_setting(struct catalog *catalog, struct layout layout);

#endif
