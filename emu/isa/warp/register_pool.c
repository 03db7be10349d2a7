#include "emu/isa/warp/register_pool.h"

#include "emu/state/cluster.h"
#include "emu/state/launch.h"
#include "models/kernel.h"

enum { WARPGROUP_WARPS = 4, REGISTER_STEP = 8 };

/* For each thread; or 0 if ptxas drops the instruction, as it does under -G, beside a call, and where the
 * kernel's declaration does not fix the count. */
static uint32_t registers_at_entry(const struct launch *launch)
{
    const struct emu_kernel *kernel = launch->kernel;
    const struct ptx_function *function = kernel->info.function;
    const struct ptx_tuning *tuning = &function->tuning;
    const bool is_fixed = tuning->max_registers || (tuning->min_blocks_per_sm && kernel_thread_bound(tuning));
    if (!is_fixed || function->module->debug || kernel->makes_calls)
        return 0;
    return (uint32_t)align_up(kernel_register_ceiling(launch->device->model, tuning) - (REGISTER_STEP - 1),
                              REGISTER_STEP);
}

/* The most that each thread of the warp could have now. Warps that have exited hold none. */
static uint32_t registers_within_reach(const struct warp *warp, uint32_t at_entry)
{
    const struct block *block = warp->block;
    uint32_t count = (uint32_t)align_up(block->warp_count, WARPGROUP_WARPS) * at_entry;
    EACH_LANE (index, block->live & ~(1u << warp->index))
        count -= block->resized_warps >> index & 1 ? block->registers[index] : at_entry;
    return count;
}

static uint32_t registers_wanted(const struct warp *warp, const struct op *op)
{
    return *row(warp, op->s[0]);
}

const struct op *exec_setmaxnreg(struct warp *warp, const struct op *op)
{
    struct block *block = warp->block;
    if (!block->registers_at_entry)
        block->registers_at_entry = registers_at_entry(warp->launch);
    if (!block->registers_at_entry)
        return op + 1;
    if (registers_wanted(warp, op) > registers_within_reach(warp, block->registers_at_entry)) {
        cluster_note_stall(warp, op, warp->active, 0);
        return warp_yield(warp, op);
    }
    block->registers[warp->index] = (uint16_t)registers_wanted(warp, op);
    block->resized_warps |= 1u << warp->index;
    block->member->cluster->events++;
    return op + 1;
}

void register_pool_describe_wait(struct text *out, const struct warp *warp, const struct op *op)
{
    const uint32_t at_entry = warp->block->registers_at_entry;
    text_printf(out,
                "%u registers a thread, but the other warps leave it %u: the counts of all warps may not "
                "average more than the %u that they start with",
                registers_wanted(warp, op), registers_within_reach(warp, at_entry), at_entry);
}
