#include "emu/sched/block.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "emu/isa/tcgen05/tcgen05.h"
#include "emu/isa/warp/linear.h"
#include "emu/mapping.h"
#include "emu/memory/marks.h"
#include "emu/memory/pages.h"
#include "emu/sched/block_deadlock.h"
#include "emu/sched/scheduler.h"
#include "emu/state/cluster.h"
#include "emu/state/definedness.h"
#include "emu/state/fault.h"
#include "emu/state/lane_stack.h"
#include "emu/state/launch.h"
#include "emu/state/observer.h"
#include "emu/state/seed.h"
#include "models/model.h"

enum {
    KEEP_MEMORY_UP_TO = 32 << 20,
    CYCLES_PER_SAFEPOINT = FUEL_PER_TURN * CYCLES_PER_FUEL,
    FILLED_LOCAL_BYTES = 16 << 10, /* of a thread; the rest is committed only if it is touched */
};

void block_memory_free(struct block_memory *memory)
{
    if (memory->bytes)
        munmap(memory->bytes, memory->size);
    *memory = (struct block_memory){0};
}

static struct block_memory take_memory(struct block_memory *spare, size_t size)
{
    struct block_memory memory = *spare;
    if (spare->size >= size) {
        *spare = (struct block_memory){0};
        return memory;
    }
    void *bytes =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return bytes == MAP_FAILED ? (struct block_memory){0} : (struct block_memory){bytes, size};
}

static void set_up_warp(struct block *block, uint32_t index, struct marks *marks)
{
    const struct emu_kernel *kernel = block->launch->kernel;
    struct warp *warp = block->warps[index];
    memset(warp, 0, offsetof(struct warp, ready));
    warp->block = block;
    warp->launch = block->launch;
    warp->shared = block->shared;
    warp->bounds_caches = (uint8_t *)(block + 1);
    warp->marks = marks;
    warp->index = index;
    warp->active = warp->live = ALL_LANES;
    memset(row(warp, kernel->pool_start[POOL_LOCAL]), EMU_FRESH_BYTE,
           min_u64(kernel->warp_bytes - kernel->pool_start[POOL_LOCAL],
                   (uint64_t)WARP_SIZE * FILLED_LOCAL_BYTES));
    for (size_t i = 0; i < kernel->constants.count; i++) {
        const struct value *value = kernel->constants.items[i];
        fill_row(warp, value->at, value->constant, value->is_predicate ? 1 : ALL_LANES);
    }
    for (const struct op *op = kernel->setup; op;)
        op = run_op(warp, op);
}

struct block *block_create(struct launch *launch, struct block_memory *spare)
{
    const uint32_t warp_count = (launch->block_threads + WARP_SIZE - 1) / WARP_SIZE;
    const size_t header = align_up(sizeof(struct block) + launch->kernel->bounds_cache_bytes, ROW_BYTES);
    const size_t shared = align_up(launch->shared_bytes + READ_SLACK, ROW_BYTES);
    const size_t warp_bytes = launch->kernel->warp_bytes;
    /* One range of marks covers shared memory and the warps, for the sake of their local memory. */
    const size_t marked = shared + warp_count * warp_bytes;
    const size_t mark_bytes = launch->definedness ? sizeof(struct marks) + marked / 4 : 0;
    const struct block_memory memory = take_memory(spare, header + marked + mark_bytes);
    if (!memory.bytes)
        return NULL;
    struct block *block = (struct block *)memory.bytes;
    *block = (struct block){
        .launch = launch, .warp_count = warp_count, .shared = memory.bytes + header, .memory = memory};
    memset(block + 1, 0, launch->kernel->bounds_cache_bytes);
    struct marks *marks = mark_bytes ? (struct marks *)(block->shared + marked) : NULL;
    if (marks)
        *marks = (struct marks){.bias = (uintptr_t)(marks + 1) - (uintptr_t)block->shared / 4,
                                .start = block->shared,
                                .end = block->shared + launch->shared_bytes};
    for (uint32_t i = 0; i < warp_count; i++) {
        block->warps[i] = (struct warp *)(block->shared + shared + i * warp_bytes);
        set_up_warp(block, i, marks);
    }
    return block;
}

void block_destroy(struct block *block, struct block_memory *spare)
{
    for (uint32_t i = 0; i < block->warp_count; i++) {
        struct lane_stack *stacks = block->warps[i]->stacks;
        for (uint32_t lane = 0; stacks && lane < WARP_SIZE; lane++)
            lane_stack_free(&stacks[lane]);
        free(stacks);
    }
    struct block_memory memory = block->memory;
    if (memory.size > spare->size && memory.size <= KEEP_MEMORY_UP_TO) {
        block_memory_free(spare);
        *spare = memory;
    } else {
        block_memory_free(&memory);
    }
}

static uint32_t lowest_bits(uint32_t count) { return count >= 32 ? UINT32_MAX : (1u << count) - 1; }

static inline void start_warp(struct warp *warp, const struct op *entry, uint32_t lanes)
{
    warp->live = lanes;
    warp->ready[0] = (struct path){entry, lanes, WAIT_NONE};
    warp->ready_count = 1;
    warp->waiting_count = warp->repeats = warp->looping_turns = 0;
    warp->arrived = warp->shadowed = false;
    if (warp->stacks)
        for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
            lane_stack_clear(&warp->stacks[lane]);
}

/* What lies between shared variables counts as written, so that it does not hold `defined_end` back. */
static void clear_marks(const struct block *block, struct marks *marks)
{
    const struct launch *launch = block->launch;
    enum { GREATEST_ALIGNMENT = 1024 };
    const struct object_table *variables = &launch->windows[0];
    const uint32_t reserved =
        (uint32_t)min_u64(launch->device->model->reserved_shared_bytes, launch->shared_bytes);
    marks->defined_end = marks->start + reserved / 4 * 4;
    memset((void *)mark_of(marks, marks->start), MARK_DEFINED, reserved / 4);
    memset((void *)mark_of(marks, marks->defined_end), 0, (launch->shared_bytes + 3) / 4 - reserved / 4);
    for (uint32_t tag = 2; tag < variables->count; tag++) {
        const struct object *before = &variables->objects[tag - 1];
        const uint32_t from = (before->start & OFFSET_MASK) + before->size,
                       to = variables->objects[tag].start & OFFSET_MASK;
        if (from < to && to - from < GREATEST_ALIGNMENT && to <= launch->shared_bytes)
            marks_set(marks, marks->start + from, to - from);
    }
    const uint32_t local = launch->kernel->pool_start[POOL_LOCAL], size = launch->kernel->warp_bytes - local;
    for (uint32_t i = 0; size && i < block->warp_count; i++) {
        uint8_t *first = (uint8_t *)mark_of(marks, (const uint8_t *)row(block->warps[i], local));
        if (size <= WARP_SIZE * FILLED_LOCAL_BYTES)
            memset(first, 0, size / 4);
        else
            pages_zero(first, size / 4, PAGES_PRIVATE);
    }
}

/* A new block's storage is as for index 0. */
static void move_to_index(struct block *block, uint64_t index)
{
    const struct emu_kernel *kernel = block->launch->kernel;
    const uint32_t *grid = block->launch->request.grid;
    const bool is_next_in_row = index == block->index + 1 && block->id[0] + 1 < grid[0];
    block->index = index;
    if (is_next_in_row)
        block->id[0]++;
    else
        split_index(index, grid, block->id);
    for (uint32_t i = 0; i < kernel->term_count; i++) {
        const struct op *op = &kernel->ops[kernel->term_ops[i]];
        block->terms[i] = is_next_in_row ? block->terms[i] + *row(block->warps[0], op->s[SOURCE_FACTORS])
                                         : block_term(block->warps[0], op);
    }
}

void block_start(struct block *block, uint64_t index)
{
    const struct launch *launch = block->launch;
    move_to_index(block, index);
    block->live = block->runnable = lowest_bits(block->warp_count);
    block->cycles = 0;
    seed_block(block);
    if (launch->shared_bytes > launch->device->model->reserved_shared_bytes)
        memset(block->shared, EMU_FRESH_BYTE, launch->shared_bytes);
    if (launch->definedness)
        clear_marks(block, block->warps[0]->marks);
    EACH_LANE (id, block->busy_barriers)
        block->barriers[id] = (struct barrier){0};
    block->busy_barriers = block->resized_warps = 0;
    const struct op *entry = launch->kernel->entry;
    const uint32_t last = block->warp_count - 1;
    for (uint32_t i = 0; i < last; i++)
        start_warp(block->warps[i], entry, ALL_LANES);
    start_warp(block->warps[last], entry, lowest_bits(launch->block_threads - last * WARP_SIZE));
    if (launch->observers)
        observe_block(block, BLOCK_BEGINS);
}

static uint32_t choose_warp(struct block *block, uint32_t warps)
{
    if (is_seeded(block))
        for (uint32_t skip = seeded_choice(block, count_lanes(warps)); skip; skip--)
            warps &= warps - 1;
    return first_lane(warps);
}

/* A whole round of these can take seconds, so each ends at a safepoint. */
static void end_full_turn(struct block *block)
{
    block->cycles += (uint64_t)FUEL_PER_TURN * CYCLES_PER_FUEL;
    scheduler_safepoint(block->launch);
}

/* Also runs what is left of a later warp's turn, if compiled code has begun that. Gives the warp that ran
 * last. */
static inline struct warp *run_to_end_of_turn(struct block *block, struct warp *warp, const struct op *op)
{
    if (__builtin_expect(warp->shadowed, false))
        op = warp->launch->definedness->run(warp, op);
    for (;;) {
        while (op)
            op = run_op(warp, op);
        if (block->running != warp) {
            warp = block->running;
            op = block->resume_at;
        } else if (__builtin_expect(warp->side_exit != NULL, false)) {
            op = warp->launch->definedness->run(warp, warp->side_exit);
        } else {
            return warp;
        }
    }
}

/* pass_turn, in emu/native/prelude/turns.h, does the same between two turns. */
static inline void run_warp(struct block *block, struct warp *warp)
{
    block->running = warp;
    warp->state = WARP_RUNNING;
    /* A spin that was noticed before a barrier still yields after it. */
    warp->fuel = warp->repeats < REPEATS_OF_A_SPIN ? FUEL_PER_TURN : 0;
    warp = run_to_end_of_turn(block, warp, warp_switch(warp));
    if (warp->state == WARP_PAUSED)
        return;
    if (warp->fuel > 0)
        block->cycles += (uint64_t)(FUEL_PER_TURN - warp->fuel) * CYCLES_PER_FUEL;
    else if (warp->state == WARP_YIELDED)
        end_full_turn(block);
    if (!warp->ready_count || warp->state == WARP_FAULTED)
        block->runnable &= ~(1u << warp->index);
}

void block_run_warp(struct warp *warp) { run_warp(warp->block, warp); }

enum { SOME_SPUN = 1, SOME_PROGRESSED = 2 };

/* Gives each runnable warp one turn. */
static uint32_t run_round(struct block *block)
{
    const struct observer *driver = block->launch->observers;
    while (driver && !driver->take_turn)
        driver = driver->next;
    uint32_t outcome = 0;
    for (block->awaiting_turn = block->runnable; block->awaiting_turn;
         block->awaiting_turn &= block->runnable) {
        const uint32_t index = choose_warp(block, block->awaiting_turn);
        struct warp *warp = block->warps[index];
        block->awaiting_turn &= ~(1u << index);
        if (driver) {
            outcome |= driver->take_turn(driver->self, warp) ? SOME_SPUN : SOME_PROGRESSED;
            continue;
        }
        run_warp(block, warp);
        outcome |= (block->running->state == WARP_SPINNING ? SOME_SPUN : SOME_PROGRESSED) |
                   (block->running != warp ? SOME_PROGRESSED : 0);
    }
    return outcome;
}

enum block_state block_run(struct block *block)
{
    /* Warps that spin for one another are best served by staying; those that spin for another block, or go
     * round a barrier while they do, must let it run. */
    enum { ROUNDS_WITH_SPINNING = 16, ROUNDS_AFTER_FAULT = 8, MOST_ROUNDS = 1 << 20 };
    struct launch *launch = block->launch;
    uint32_t spinning_rounds = 0, late_rounds = 0;
    uint64_t next_safepoint = block->cycles + CYCLES_PER_SAFEPOINT;
    for (uint32_t round = 0; block->live; round++) {
        const uint64_t failed = atomic_load_explicit(&launch->failed_block, memory_order_relaxed);
        if (failed < block->index ||
            (failed == block->index && (!block->runnable || late_rounds++ == ROUNDS_AFTER_FAULT)))
            break;
        if (!block->runnable) {
            resolve_block_deadlock(block);
            observe_stall(block);
            continue;
        }
        const uint32_t outcome = run_round(block);
        if (block->cycles >= next_safepoint) {
            next_safepoint = block->cycles + CYCLES_PER_SAFEPOINT;
            scheduler_safepoint(launch);
        }
        if (outcome == SOME_SPUN || ((outcome & SOME_SPUN) && ++spinning_rounds == ROUNDS_WITH_SPINNING) ||
            round == MOST_ROUNDS) {
            /* What it waits for may have died with another launch. */
            if (launch->device->losses != launch->losses_before)
                fault_without_thread(launch, launch->device->last_loss, NULL);
            if (launch_has_failed(launch))
                break;
            return BLOCK_SPINNING;
        }
    }
    if (block->member->tensor_memory)
        fault_if_tensor_memory_leaks(block);
    if (launch->observers)
        observe_block(block, BLOCK_ENDS);
    return BLOCK_FINISHED;
}
