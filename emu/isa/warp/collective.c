#include "emu/isa/warp/collective.h"

#include <string.h>

#include "emu/isa/scalar/scalar.h"
#include "emu/state/definedness.h"
#include "emu/state/fault.h"
#include "emu/state/launch.h"
#include "emu/state/observer.h"

/* The lanes that take part, which may be at different instructions of the same kind. */
struct exchange {
    const struct ptx_instruction *ptx;
    uint32_t lanes;
    uint32_t members[WARP_SIZE], a[WARP_SIZE], b[WARP_SIZE], c[WARP_SIZE];
    uint32_t values[WARP_SIZE], truth;
    uint8_t from[WARP_SIZE]; /* the lane that each one's shuffle reads */
};

static uint32_t group_of(const struct exchange *x, uint32_t lane)
{
    return (x->members[lane] | 1u << lane) & x->lanes;
}

static void shuffle(struct exchange *x)
{
    EACH_LANE (lane, x->lanes) {
        const uint32_t distance = x->b[lane] & 31, segment = x->c[lane] >> 8 & 31;
        const int32_t limit = (int32_t)((lane & segment) | (x->c[lane] & 31 & ~segment));
        int32_t from;
        switch (x->ptx->modifiers.mode) {
        case PTX_SHUFFLE_UP: from = (int32_t)lane - (int32_t)distance; break;
        case PTX_SHUFFLE_DOWN: from = (int32_t)(lane + distance); break;
        case PTX_SHUFFLE_BFLY: from = (int32_t)(lane ^ distance); break;
        default: from = (int32_t)((lane & segment) | (distance & ~segment));
        }
        const bool in_range = x->ptx->modifiers.mode == PTX_SHUFFLE_UP ? from >= limit : from <= limit;
        from = in_range ? from : (int32_t)lane;
        x->from[lane] = (uint8_t)from;
        /* What an absent lane gives is undefined; reductions fetch and discard it all the time. */
        x->values[lane] = x->lanes >> from & 1 ? x->a[from] : 0;
        x->truth |= (uint32_t)in_range << lane;
    }
}

static void vote(struct exchange *x)
{
    uint32_t true_lanes = 0;
    EACH_LANE (lane, x->lanes)
        true_lanes |= x->a[lane] << lane;
    EACH_LANE (lane, x->lanes) {
        const uint32_t group = group_of(x, lane), ballot = true_lanes & group;
        const enum ptx_mode mode = x->ptx->modifiers.mode;
        const bool result =
            mode == PTX_ANY ? ballot != 0 : ballot == group || (mode == PTX_UNIFORM && !ballot);
        x->values[lane] = ballot;
        x->truth |= (uint32_t)result << lane;
    }
}

static void match(struct exchange *x)
{
    EACH_LANE (lane, x->lanes) {
        uint32_t equal = 0;
        for (uint32_t other = 0; other < WARP_SIZE; other++)
            equal |= (uint32_t)(x->a[other] == x->a[lane] && x->b[other] == x->b[lane]) << other;
        const uint32_t group = group_of(x, lane);
        const bool all = (equal & group) == group;
        x->values[lane] = x->ptx->modifiers.mode == PTX_ALL && !all ? 0 : equal & group;
        x->truth |= (uint32_t)all << lane;
    }
}

static void reduce(struct exchange *x)
{
    uint32_t known_group = 0;
    uint64_t total = 0;
    EACH_LANE (lane, x->lanes) {
        const uint32_t group = group_of(x, lane);
        if (group != known_group) {
            /* Even a lone float goes through .abs, and has its NaN made canonical. */
            const bool floats = x->ptx->type == PTX_F32;
            total = x->a[first_lane(group)];
            EACH_LANE (other, floats ? group : group & (group - 1))
                total = floats
                            ? extreme_of_floats(&x->ptx->modifiers, total, x->a[other])
                            : combine_integers(x->ptx->modifiers.operation, x->ptx->type, total, x->a[other]);
        }
        known_group = group;
        x->values[lane] = (uint32_t)total;
    }
}

static void elect(struct exchange *x)
{
    EACH_LANE (lane, x->lanes) {
        x->values[lane] = first_lane(group_of(x, lane));
        x->truth |= (uint32_t)(x->values[lane] == lane) << lane;
    }
}

static void read_column(const struct warp *warp, const struct value *value, uint32_t lanes,
                        uint32_t column[WARP_SIZE])
{
    const uint32_t *from = row(warp, value->at);
    if (lanes == ALL_LANES && !value->is_predicate)
        memcpy(column, from, ROW_BYTES);
    else
        EACH_LANE (lane, lanes)
            column[lane] = value->is_predicate ? *from >> lane & 1 : from[lane];
}

/* One event for each mask, since lanes with different masks do not meet. */
static void observe_each_mask(struct warp *warp, const struct insn *insn, const struct exchange *x)
{
    for (uint32_t rest = x->lanes, lanes; rest; rest &= ~lanes) {
        const uint32_t members = x->members[first_lane(rest)];
        lanes = (members & x->lanes) | 1u << first_lane(rest);
        observe_sync(&(struct warp_sync){SYNC_WARP, warp, insn, lanes, .members = members});
    }
}

static void execute_paths(struct warp *warp, const struct path *paths, uint32_t count)
{
    struct exchange x = {.ptx = &paths->at->insn->ptx};
    for (const struct path *path = paths; path < paths + count; path++) {
        uint32_t *const columns[] = {
            [SOURCE_MEMBERS] = x.members, [SOURCE_A] = x.a, [SOURCE_B] = x.b, [SOURCE_C] = x.c};
        for (uint32_t i = 0; i < path->at->insn->source_count; i++)
            read_column(warp, path->at->insn->sources[i], path->lanes, columns[i]);
        x.lanes |= path->lanes;
    }
    switch (x.ptx->opcode) {
    case OP_shfl: shuffle(&x); break;
    case OP_vote: vote(&x); break;
    case OP_match: match(&x); break;
    case OP_redux: reduce(&x); break;
    case OP_elect: elect(&x); break;
    default: break;
    }
    if (warp->shadowed && paths->at->insn->result_count)
        warp->launch->definedness->exchange(
            &(struct warp_exchange){warp, paths, count, x.lanes, x.members, x.a, x.from});
    for (const struct path *path = paths; path < paths + count && path->at->insn->result_count; path++) {
        EACH_LANE (lane, path->lanes)
            row(warp, path->at->d[RESULT_VALUE])[lane] = x.values[lane];
        set_predicate(warp, path->at->d[RESULT_PREDICATE], x.truth, path->lanes);
    }
    if (warp->launch->observers)
        observe_each_mask(warp, paths->at->insn, &x);
}

static bool same_kind(const struct ptx_instruction *a, const struct ptx_instruction *b)
{
    return a->opcode == b->opcode && a->type == b->type && a->modifiers.mode == b->modifiers.mode &&
           a->modifiers.operation == b->modifiers.operation;
}

/* The waiting lanes that are at the same kind of collective as one of them, with the same mask. */
struct rendezvous {
    struct path paths[WARP_SIZE];
    uint32_t count, lanes, members;
};

static void find_rendezvous(const struct warp *warp, const struct op *op, uint32_t lane,
                            struct rendezvous *rendezvous)
{
    rendezvous->count = rendezvous->lanes = 0;
    rendezvous->members = row(warp, op->s[SOURCE_MEMBERS])[lane];
    for (const struct path *path = warp->waiting; path < warp->waiting + warp->waiting_count; path++) {
        if (path->wait != WAIT_COLLECTIVE || !same_kind(&path->at->insn->ptx, &op->insn->ptx))
            continue;
        uint32_t lanes = 0;
        EACH_LANE (other, path->lanes)
            lanes |= (uint32_t)(row(warp, path->at->s[SOURCE_MEMBERS])[other] == rendezvous->members)
                     << other;
        if (lanes)
            rendezvous->paths[rendezvous->count++] = (struct path){path->at, lanes, WAIT_COLLECTIVE};
        rendezvous->lanes |= lanes;
    }
}

static void complete_rendezvous(struct warp *warp, const struct rendezvous *rendezvous)
{
    execute_paths(warp, rendezvous->paths, rendezvous->count);
    warp_release(warp, rendezvous->lanes);
}

/* The first path that waits at a collective and has lanes outside `seen`. */
static const struct path *next_waiter(const struct warp *warp, uint32_t seen)
{
    for (const struct path *path = warp->waiting; path < warp->waiting + warp->waiting_count; path++)
        if (path->wait == WAIT_COLLECTIVE && (path->lanes & ~seen))
            return path;
    return NULL;
}

void collective_settle(struct warp *warp)
{
    struct rendezvous rendezvous;
    uint32_t seen = 0;
    for (const struct path *path; (path = next_waiter(warp, seen)); seen |= rendezvous.lanes) {
        find_rendezvous(warp, path->at, first_lane(path->lanes & ~seen), &rendezvous);
        if (!(rendezvous.members & warp->live & ~rendezvous.lanes))
            complete_rendezvous(warp, &rendezvous);
    }
}

bool collective_abandon_absent(struct warp *warp)
{
    const struct path *path = next_waiter(warp, 0);
    if (!path)
        return false;
    struct rendezvous rendezvous;
    find_rendezvous(warp, path->at, first_lane(path->lanes), &rendezvous);
    char detail[160];
    snprintf(detail, sizeof detail,
             "the mask is 0x%08x, but lanes 0x%08x wait elsewhere or gave another mask", rendezvous.members,
             rendezvous.members & warp->live & ~rendezvous.lanes);
    const struct finding finding = {
        .kind = FINDING_WARP_MASK, .message = "lanes in a warp mask never arrive", .detail = detail};
    warp_report(warp, path->at, path->lanes & rendezvous.lanes, &finding);
    complete_rendezvous(warp, &rendezvous);
    return true;
}

static void report_unnamed_lanes(struct warp *warp, const struct op *op, uint32_t unnamed)
{
    char detail[96];
    snprintf(detail, sizeof detail, "lane %u gave the mask 0x%08x, which leaves it out", first_lane(unnamed),
             row(warp, op->s[SOURCE_MEMBERS])[first_lane(unnamed)]);
    const struct finding finding = {
        .kind = FINDING_WARP_MASK, .message = "a lane is outside its own warp mask", .detail = detail};
    warp_report(warp, op, unnamed, &finding);
}

/* The running lanes that give this mask. */
static uint32_t lanes_giving(const struct warp *warp, const struct op *op, uint32_t members)
{
    const uint32_t *given = row(warp, op->s[SOURCE_MEMBERS]);
    uint32_t lanes = 0;
    for (uint32_t lane = 0; lane < WARP_SIZE; lane++)
        lanes |= (uint32_t)(given[lane] == members) << lane;
    return lanes & warp->active;
}

static bool came_by_same_calls(const struct warp *warp, const struct op *op, uint32_t lane, uint32_t other)
{
    enum { MOST_CALLS = 64 };
    const struct insn *own[MOST_CALLS], *others[MOST_CALLS];
    const size_t depth = lane_call_stack(warp, lane, op->insn, own, MOST_CALLS);
    return depth == lane_call_stack(warp, other, op->insn, others, MOST_CALLS) &&
           !memcmp((const void *)own, (const void *)others, depth * sizeof(struct insn *));
}

static void report_disagreement(struct warp *warp, const struct op *op, uint32_t lanes, uint32_t other)
{
    const uint32_t *given = row(warp, op->s[SOURCE_MEMBERS]);
    char detail[128];
    snprintf(detail, sizeof detail,
             "lane %u gave the mask 0x%08x, but lane %u, which that names, gave 0x%08x", first_lane(lanes),
             given[first_lane(lanes)], other, given[other]);
    const struct finding finding = {
        .kind = FINDING_WARP_MASK, .message = "lanes disagree about a warp mask", .detail = detail};
    warp_report(warp, op, lanes, &finding);
}

/* Reports masks that are wrong. Returns whether a lane has to wait for others. */
static bool check_masks(struct warp *warp, const struct op *op)
{
    const uint32_t *given = row(warp, op->s[SOURCE_MEMBERS]);
    uint32_t named = 0, unnamed = 0;
    EACH_LANE (lane, warp->active) {
        named |= given[lane];
        unnamed |= ~given[lane] & 1u << lane;
    }
    if (unnamed)
        report_unnamed_lanes(warp, op, unnamed);
    for (uint32_t rest = unnamed ? 0 : warp->active, lanes; rest; rest &= ~lanes) {
        lanes = lanes_giving(warp, op, given[first_lane(rest)]);
        const uint32_t others = given[first_lane(rest)] & warp->active & ~lanes;
        /* Lanes from different calls run together inside a function, and may yet meet as they mean to. */
        if (others && !came_by_same_calls(warp, op, first_lane(lanes), first_lane(others)))
            return true;
        if (others)
            report_disagreement(warp, op, lanes, first_lane(others));
    }
    return named & warp->idle;
}

const struct op *exec_collective(struct warp *warp, const struct op *op)
{
    const bool may_read_absent_lane = op->insn->ptx.opcode == OP_shfl && warp->active != ALL_LANES;
    if (may_read_absent_lane && warp->marks && !warp->shadowed)
        return warp_side_exit(warp, op);
    if (!check_masks(warp, op)) {
        execute_paths(warp, &(struct path){op, warp->active, WAIT_NONE}, 1);
        return op + 1;
    }
    warp_wait(warp, op, WAIT_COLLECTIVE);
    collective_settle(warp);
    return warp_switch(warp);
}
