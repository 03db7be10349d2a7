#include "emu/isa/async/operations.h"

#include <string.h>

#include "emu/ir/kernel.h"
#include "emu/isa/warp/effect.h"
#include "emu/state/cluster.h"
#include "emu/state/launch.h"
#include "emu/state/observer.h"

/* A program that never waits must not use up the host's memory. */
enum { MOST_PENDING = 1 << 12 };

static struct transfers *transfers_around(const struct warp *warp)
{
    return &warp->block->member->cluster->transfers;
}

struct tensor_operation operation_of(struct warp *warp, const struct op *op, uint32_t lane)
{
    struct tensor_operation operation = {.warp = warp, .lane = lane, .insn = op->insn};
    for (uint32_t i = 0; i < op->insn->source_count; i++)
        operation.sources[i] = source_row(warp, op, i)[lane];
    return operation;
}

/* Operations with the same number share tensor cores. */
static uint32_t queue_of(const struct tensor_operation *operation)
{
    return operation->warp->block->member->rank >> operation->warp->launch->kernel->info.uses_pairs;
}

/* Carries out and removes the operations of a queue before `end`. Its commits stay. */
static void carry_out_before(struct transfers *transfers, uint32_t queue, size_t end)
{
    size_t kept = 0;
    for (size_t i = 0; i < transfers->operations.count; i++) {
        const struct tensor_operation *operation = &transfers->operations.items[i];
        if (i < end && operation->carry_out && queue_of(operation) == queue)
            operation->carry_out(operation);
        else
            transfers->operations.items[kept++] = *operation;
    }
    transfers->operations.count = kept;
}

void add_operation(const struct tensor_operation *operation)
{
    struct transfers *transfers = transfers_around(operation->warp);
    if (transfers->operations.count % MOST_PENDING == MOST_PENDING - 1)
        carry_out_before(transfers, queue_of(operation), transfers->operations.count);
    ARRAY_PUSH(transfers->operations, *operation);
    transfers->used = true;
}

static const struct tensor_operation *first_commit_to(const struct transfers *transfers,
                                                      const uint8_t *mbarrier)
{
    for (size_t i = 0; i < transfers->operations.count; i++)
        if (transfers->operations.items[i].mbarrier == mbarrier)
            return &transfers->operations.items[i];
    return NULL;
}

bool is_committed_to(const struct warp *warp, const uint8_t *mbarrier)
{
    return first_commit_to(transfers_around(warp), mbarrier) != NULL;
}

static size_t first_commit_in(const struct transfers *transfers, uint32_t queue)
{
    const struct tensor_operation *operation = transfers->operations.items;
    while (operation->carry_out || queue_of(operation) != queue)
        operation++;
    return (size_t)(operation - transfers->operations.items);
}

uint8_t *complete_next_commit(const struct warp *warp, const uint8_t *mbarrier)
{
    struct transfers *transfers = transfers_around(warp);
    const uint32_t queue = queue_of(first_commit_to(transfers, mbarrier));
    carry_out_before(transfers, queue, first_commit_in(transfers, queue));
    const size_t index = first_commit_in(transfers, queue);
    struct tensor_operation *place = &transfers->operations.items[index];
    uint8_t *signalled = place->mbarrier;
    observe_sync(&(struct warp_sync){SYNC_PRODUCTS_LAND, place->warp, place->insn, 1u << place->lane,
                                     .mbarrier = signalled});
    memmove(place, place + 1, (--transfers->operations.count - index) * sizeof *place);
    return signalled;
}

const struct tensor_operation *find_uncommitted(const struct cluster *cluster)
{
    uint32_t committers[MOST_CLUSTER_BLOCKS][MAX_WARPS] = {0};
    for (size_t i = cluster->transfers.operations.count; i--;) {
        const struct tensor_operation *operation = &cluster->transfers.operations.items[i];
        uint32_t *lanes = &committers[operation->warp->block->member->rank][operation->warp->index];
        if (!operation->carry_out)
            *lanes |= 1u << operation->lane;
        else if (!(*lanes >> operation->lane & 1))
            return operation;
    }
    return NULL;
}
