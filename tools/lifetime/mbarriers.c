#include "tools/lifetime/mbarriers.h"

#include <stdlib.h>

enum { MBARRIER_BYTES = 8 };

/* A block's. Its mbarriers mostly lie together, so the ends spare nearly every store a closer look. */
struct live_mbarriers {
    uint64_t lowest, end;
    bool is_live[]; /* for each 8 bytes of shared memory */
};

static void note_life(struct block *block, uint32_t slot, uint64_t offset, bool is_live)
{
    struct live_mbarriers *live = block->tool_state[slot];
    if (!live) {
        live = block->tool_state[slot] =
            must_calloc(1, sizeof *live + block->launch->shared_bytes / MBARRIER_BYTES + 1);
        live->lowest = offset;
    }
    live->is_live[offset / MBARRIER_BYTES] = is_live;
    live->lowest = min_u64(live->lowest, offset);
    live->end = max_u64(live->end, offset + MBARRIER_BYTES);
}

static bool covers_one(const struct live_mbarriers *live, uint64_t offset, uint64_t size)
{
    for (uint64_t word = offset / MBARRIER_BYTES; word * MBARRIER_BYTES < offset + size; word++)
        if (live->is_live[word])
            return true;
    return false;
}

bool mbarriers_check_write(const struct located_access *access, uint32_t slot)
{
    struct block *block = access->warp->block->member->cluster->members[access->rank].block;
    const enum ptx_opcode opcode = access->op->insn->ptx.opcode;
    if (opcode == OP_mbarrier_init || opcode == OP_mbarrier_inval)
        note_life(block, slot, offset_of_lane(access, first_lane(access->lanes)), opcode == OP_mbarrier_init);
    const struct live_mbarriers *live = block->tool_state[slot];
    if (!live || access->end <= access->origin + live->lowest ||
        access->lowest >= access->origin + live->end || is_mbarrier_access(access))
        return true;
    uint32_t lanes = 0;
    EACH_LANE (lane, access->lanes)
        lanes |= (uint32_t)covers_one(live, offset_of_lane(access, lane), access->size) << lane;
    if (!lanes || was_reported(access->op->insn, FINDING_INVALID_ADDRESS))
        return true;
    if (access->is_compiled)
        return false;
    report_located(access, lanes,
                   (struct finding){.kind = FINDING_INVALID_ADDRESS,
                                    .message = "write onto a live mbarrier",
                                    .detail = "its 8 bytes may hold other data only after mbarrier.inval"});
    return true;
}

void mbarriers_forget(struct block *block, uint32_t slot)
{
    free(block->tool_state[slot]);
    block->tool_state[slot] = NULL;
}
