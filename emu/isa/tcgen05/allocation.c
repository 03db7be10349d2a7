/* Each block has all 512 columns to itself, as if it were alone on its multiprocessor. */
#include "emu/isa/tcgen05/access.h"
#include "emu/isa/warp/effect.h"
#include "emu/memory/access.h"
#include "emu/state/cluster.h"
#include "emu/state/engine.h"
#include "emu/state/fault.h"
#include "emu/state/launch.h"

static struct tensor_allocator *own_allocator(const struct warp *warp)
{
    return &tensor_memory_in(warp, warp->block->member->rank)->allocator;
}

static uint32_t units_of(uint32_t column, uint32_t count)
{
    return ((1u << count / UNIT_COLUMNS) - 1) << column / UNIT_COLUMNS;
}

static bool check_request(const struct issuer *by, uint32_t count)
{
    if (!require_whole_warp(by->warp, by->op) || !check_pair(by))
        return false;
    return (count >= UNIT_COLUMNS && count <= TENSOR_COLUMNS && !(count & (count - 1))) ||
           refuse_issue(by, FINDING_TRAP, "an invalid number of columns of tensor memory",
                        "%u is not 32, 64, 128, 256 or 512", count);
}

static bool waits_for_peer(const struct warp *warp)
{
    return own_allocator(warp)->meeting_warps >> warp->index & 1;
}

/* Whether the other block of the pair has come as far, if the instruction is for a pair. */
static bool has_met_peer(struct warp *warp, const struct op *op)
{
    struct tensor_allocator *own = own_allocator(warp);
    if (op->insn->plan.tcgen05->keywords.cta_group != 2)
        return true;
    if (!waits_for_peer(warp)) {
        own->meeting_warps |= 1u << warp->index;
        own->meetings++;
        warp->block->member->cluster->events++;
    }
    if (tensor_memory_in(warp, warp->block->member->rank ^ 1)->allocator.meetings < own->meetings)
        return false;
    own->meeting_warps &= ~(1u << warp->index);
    return true;
}

static const struct op *try_again(struct warp *warp, const struct op *op)
{
    cluster_note_stall(warp, op, warp->active, 0);
    return warp_yield(warp, op);
}

/* TENSOR_COLUMNS if there is no room. */
static uint32_t find_room(const struct tensor_allocator *allocator, uint32_t count)
{
    uint32_t column = 0;
    while (column < TENSOR_COLUMNS && (allocator->allocated & units_of(column, count)))
        column += count;
    return column;
}

static void grant(struct warp *warp, const struct op *op, uint32_t column, uint32_t count)
{
    struct tensor_memory *memory = warp->block->member->tensor_memory;
    struct tensor_allocator *allocator = &memory->allocator;
    if (allocator->latest_count && count > allocator->latest_count)
        warp_report(
            warp, op, 1,
            &(struct finding){.kind = FINDING_TRAP,
                              .severity = FINDING_WARNING,
                              .message = "an allocation of tensor memory is larger than the block's last",
                              .detail = "the PTX manual forbids that; allocate the larger one first"});
    allocator->latest_count = count;
    allocator->allocated |= units_of(column, count);
    allocator->freed &= ~allocator->allocated;
    EACH_LANE (unit, units_of(column, count))
        allocator->of_unit[unit] = (struct tensor_allocation){column, count, warp, op->insn};
    for (uint32_t lane = 0; lane < TENSOR_LANES; lane++)
        memset(&memory->cells[lane][column], EMU_FRESH_BYTE, count * sizeof(uint32_t));
    const bool is_checked = warp->launch->device->engine->settings.checks & EMU_CHECK_INIT;
    fill_shadows(warp, &(struct tensor_cells){warp->block->member->rank, 0, TENSOR_LANES, column, count},
                 (struct cell_shadow){.bits = is_checked ? UINT32_MAX : 0});
}

const struct op *exec_tcgen05_alloc(struct warp *warp, const struct op *op)
{
    const struct issuer by = {warp, op, 0};
    const uint32_t count = *source_row(warp, op, 2);
    struct tensor_allocator *allocator = own_allocator(warp);
    if (waits_for_peer(warp))
        return has_met_peer(warp, op) ? op + 1 : try_again(warp, op);
    if (!check_request(&by, count))
        return NULL;
    if (allocator->relinquished) {
        refuse_issue(&by, FINDING_TRAP,
                     "tensor memory is allocated by a block that has given up the right to",
                     "put tcgen05.relinquish_alloc_permit after the block's last tcgen05.alloc");
        return NULL;
    }
    const uint32_t column = find_room(allocator, count);
    allocator->awaited_columns = count;
    if (column == TENSOR_COLUMNS)
        return try_again(warp, op);
    const struct extent answer = {source_pair(warp, op, 0, 0), sizeof column, sizeof column, INTENT_WRITE,
                                  PTX_SHARED};
    uint8_t *place = reach_extent(warp, op, 0, &answer);
    if (!place)
        return NULL;
    memcpy(place, &column, sizeof column);
    grant(warp, op, column, count);
    return has_met_peer(warp, op) ? op + 1 : try_again(warp, op);
}

const struct op *exec_tcgen05_dealloc(struct warp *warp, const struct op *op)
{
    const struct issuer by = {warp, op, 0};
    const uint32_t address = *source_row(warp, op, 0), count = *source_row(warp, op, 1);
    struct tensor_allocator *allocator = own_allocator(warp);
    if (!check_request(&by, count))
        return NULL;
    const uint32_t units =
        address % UNIT_COLUMNS || address > TENSOR_COLUMNS - count ? 0 : units_of(address, count);
    if (!units || (units & ~allocator->allocated)) {
        refuse_issue(
            &by, FINDING_INVALID_FREE, "tcgen05.dealloc of tensor memory that is not allocated",
            units && !(units & ~allocator->freed)
                ? "the %u columns at 0x%x are already freed; only one warp of the block may free them"
                : "it names %u columns at 0x%x; give it the address and the count of one tcgen05.alloc",
            count, address);
        return NULL;
    }
    if (!has_met_peer(warp, op))
        return try_again(warp, op);
    observe_cells(&by, &(struct tensor_cells){warp->block->member->rank, 0, TENSOR_LANES, address, count},
                  INTENT_WRITE);
    allocator->allocated &= ~units;
    allocator->freed |= units;
    warp->block->member->cluster->events++;
    return op + 1;
}

const struct op *exec_tcgen05_relinquish(struct warp *warp, const struct op *op)
{
    if (!require_whole_warp(warp, op))
        return NULL;
    own_allocator(warp)->relinquished = true;
    return op + 1;
}

void describe_allocation_wait(struct text *out, const struct warp *warp)
{
    const struct tensor_allocator *allocator = own_allocator(warp);
    if (waits_for_peer(warp))
        text_printf(out,
                    "the other block of its pair: with .cta_group::2, a warp of each must allocate and free");
    else
        text_printf(out,
                    "%u columns of tensor memory, while its block holds %u of the 512: let one warp "
                    "allocate, ask for "
                    "fewer, or free some first",
                    allocator->awaited_columns, count_lanes(allocator->allocated) * UNIT_COLUMNS);
}

void fault_if_tensor_memory_leaks(struct block *block)
{
    const struct tensor_memory *memory = block->member->tensor_memory;
    if (!memory || !memory->allocator.allocated || launch_has_failed(block->launch))
        return;
    const struct tensor_allocation *leaked =
        &memory->allocator.of_unit[first_lane(memory->allocator.allocated)];
    char message[80];
    snprintf(message, sizeof message, "%u columns of tensor memory are never freed",
             count_lanes(memory->allocator.allocated) * UNIT_COLUMNS);
    const struct finding finding = {
        .kind = FINDING_LEAK,
        .message = message,
        .detail = "a card fails the launch; one warp must run tcgen05.dealloc before the block ends"};
    warp_fault(leaked->warp, &(struct op){.insn = leaked->insn}, 1, EMU_TENSOR_MEMORY_LEAK, &finding);
}
