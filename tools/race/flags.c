#include "tools/race/flags.h"

#include <stdlib.h>

#include "emu/api/tool.h"

struct flag {
    uint64_t address;
    uint64_t writer; /* the first agent of the warp that last released to it */
    struct clock *released;
};

void flags_clear(struct flags *flags)
{
    if (!flags->all.count)
        return;
    for (size_t i = 0; i < flags->all.count; i++) {
        clock_clear(&flags->all.items[i]->released);
        free(flags->all.items[i]);
    }
    free((void *)flags->all.items);
    map_free(&flags->by_address);
    *flags = (struct flags){0};
}

static struct flag *find_flag(const struct flags *flags, uint64_t address)
{
    return flags->all.count ? map_get(&flags->by_address, &address, sizeof address) : NULL;
}

static bool reaches(const struct insn *insn, uint32_t level) { return scope_of(insn) >= PTX_CTA + level; }

void flags_pass_fence(const struct lane_group *group, const struct insn *fence)
{
    struct clock *clock = NULL;
    for (uint32_t level = 0; orders_as(fence, PTX_ACQUIRE) && level < LEVELS && reaches(fence, level);
         level++) {
        order_gather(&clock, group, SLOT_READ + level);
        order_learn(group, SLOT_KNOWN, clock);
    }
    if (orders_as(fence, PTX_RELEASE))
        order_gather_predecessors(&clock, group);
    for (uint32_t level = 0; orders_as(fence, PTX_RELEASE) && level < LEVELS && reaches(fence, level);
         level++)
        order_learn(group, SLOT_FENCED + level, clock);
    clock_clear(&clock);
}

/* Lanes that make a strong access to one address. */
struct sync_access {
    struct lane_group group;
    const struct insn *insn;
    uint64_t from, to; /* the host's addresses, which tell one block's shared memory from another's */
    bool takes_ticket;
};

static void write_word(struct flags *flags, const struct sync_access *sync, uint64_t address,
                       struct clock *clock)
{
    const uint64_t writer = first_agent_of(&sync->group, AGENT_THREAD);
    struct flag *flag = find_flag(flags, address);
    /* Atomics, and the releaser's own stores, carry a release on. Any other store ends it. */
    if (flag && sync->insn->kind == INSN_STORE && sync->insn->access.size >= WORD_BYTES &&
        flag->writer != writer)
        clock_clear(&flag->released);
    if (!clock)
        return;
    if (!flag) {
        flag = must_calloc(1, sizeof *flag);
        flag->address = address;
        ARRAY_PUSH(flags->all, flag);
        map_put(&flags->by_address, &flag->address, sizeof flag->address, flag);
    }
    flag->writer = writer;
    clock_join(&flag->released, clock);
}

static void release(struct flags *const levels[LEVELS], const struct sync_access *sync)
{
    struct clock *released = NULL;
    if (orders_as(sync->insn, PTX_RELEASE))
        order_gather_predecessors(&released, &sync->group);
    for (uint32_t level = 0; level < LEVELS; level++) {
        if (!levels[level])
            continue;
        struct clock *clock = NULL;
        clock_join(&clock, reaches(sync->insn, level) ? released : NULL);
        order_gather(&clock, &sync->group, SLOT_FENCED + level);
        for (uint64_t address = sync->from; address < sync->to; address += WORD_BYTES)
            write_word(levels[level], sync, address, clock);
        clock_clear(&clock);
    }
    clock_clear(&released);
}

static void take(const struct sync_access *sync, uint32_t level, struct clock *released)
{
    const bool acquires = orders_as(sync->insn, PTX_ACQUIRE) && reaches(sync->insn, level);
    order_learn(&sync->group, acquires ? SLOT_KNOWN : SLOT_READ + level, released);
    if (!acquires && sync->takes_ticket)
        order_learn(&sync->group, SLOT_TICKETED, released);
}

static void acquire(struct flags *const levels[LEVELS], const struct sync_access *sync)
{
    for (uint32_t level = 0; level < LEVELS; level++) {
        for (uint64_t address = sync->from; levels[level] && address < sync->to; address += WORD_BYTES) {
            const struct flag *flag = find_flag(levels[level], address);
            if (flag)
                take(sync, level, flag->released);
        }
    }
}

/* As in the reduction whose last block to count itself sums the others' results. Adding 0 only reads. */
static bool takes_ticket(const struct located_access *access, uint32_t lane)
{
    const struct insn *insn = access->op->insn;
    const enum ptx_operation operation = insn->ptx.modifiers.operation;
    if (insn->kind != INSN_ATOMIC || operation != PTX_ADD)
        return insn->kind == INSN_ATOMIC && (operation == PTX_INC || operation == PTX_DEC);
    const struct value *term = insn->sources[SOURCE_DATA];
    return flags_need_operand(insn) ? row(access->warp, term->at)[lane]
                                    : term->kind != VALUE_CONSTANT || term->constant;
}

static void for_each_address(struct flags *const levels[LEVELS], const struct lane_group *group,
                             const struct located_access *access,
                             void (*action)(struct flags *const levels[LEVELS],
                                            const struct sync_access *sync))
{
    EACH_LANE (lane, access->uniform ? 1u << first_lane(access->lanes) : access->lanes) {
        const uint64_t address = (uintptr_t)access->bytes + offset_of_lane(access, lane);
        struct sync_access sync = {*group, access->op->insn, address - address % WORD_BYTES,
                                   address + access->size, takes_ticket(access, lane)};
        if (!access->uniform && !access->warp->launch->lockstep)
            sync.group.lanes = 1u << lane;
        action(levels, &sync);
    }
}

static bool has_something_to_release(const struct lane_group *group, const struct insn *insn)
{
    struct clock *fenced = NULL;
    for (uint32_t level = 0; level < LEVELS && !fenced; level++)
        order_gather(&fenced, group, SLOT_FENCED + level);
    const bool has_fenced = fenced != NULL;
    clock_clear(&fenced);
    return has_fenced || orders_as(insn, PTX_RELEASE);
}

static bool has_any_flag(struct flags *const levels[LEVELS])
{
    for (uint32_t level = 0; level < LEVELS; level++)
        if (levels[level] && levels[level]->all.count)
            return true;
    return false;
}

void flags_note_access(struct flags *const levels[LEVELS], const struct lane_group *group,
                       const struct located_access *access)
{
    /* Most atomics are no part of the kernel's synchronisation. */
    if (!has_any_flag(levels) &&
        (access->intent == INTENT_READ || !has_something_to_release(group, access->op->insn)))
        return;
    /* Writes come first, since a lane's atomic may see any other's. A reduction acquires nothing. */
    if (access->intent != INTENT_READ)
        for_each_address(levels, group, access, release);
    if (access->intent != INTENT_WRITE && access->op->insn->ptx.opcode != OP_red)
        for_each_address(levels, group, access, acquire);
}
