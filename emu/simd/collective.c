/* Shuffles, votes, matches and reductions whose members are all on the running path. */
#include "emu/isa/warp/collective.h"
#include "emu/simd/simd.h"
#include "emu/state/launch.h"

INLINE uint32_t lanes_holding(const struct warp *warp, uint32_t at, uint32_t word)
{
    u32v same[CHUNKS];
    EACH_CHUNK (i)
        same[i] = (u32v)(chunks(warp, at)[i] == word);
    return lanes_set(same);
}

INLINE bool is_one_group(struct warp *warp, const struct op *op)
{
    if (!op->names_all_lanes || warp->idle)
        return false;
    return warp->has_met = true;
}

/* Whether each mask is given by just the live lanes that it names. Observers hear of smaller groups from the
 * plain handler. */
INLINE bool members_are_here(struct warp *warp, const struct op *op)
{
    if (is_one_group(warp, op))
        return true;
    if (warp->launch->observers)
        return false;
    for (uint32_t rest = warp->active, members; rest; rest &= ~members) {
        members = row(warp, op->s[SOURCE_MEMBERS])[first_lane(rest)];
        if ((lanes_holding(warp, op->s[SOURCE_MEMBERS], members) & warp->active) != (members & warp->live))
            return false;
    }
    return true;
}

/* An index is below 32. */
INLINE u32v pick_lane(const u32v from[CHUNKS], u32v index)
{
#ifdef VECTOR_AVX2
    return choose(index << 27, choose(index << 28, permute(from[3], index), permute(from[2], index)),
                  choose(index << 28, permute(from[1], index), permute(from[0], index)));
#else
#define PICKED(k) ((const uint32_t *)from)[index[k]]
    return (u32v){BY_LANE(PICKED)};
#endif
}

INLINE const struct op *shuffle(struct warp *warp, const struct op *op, enum ptx_mode mode)
{
    if (!members_are_here(warp, op))
        return exec_collective(warp, op);
    u32v offered[CHUNKS], result[CHUNKS], in_range[CHUNKS], absent = {0};
    EACH_CHUNK (i)
        offered[i] = only_in(warp->active, i, chunks(warp, op->s[SOURCE_A])[i]);
    EACH_CHUNK (i) {
        const u32v lane = lane_numbers(i), distance = chunks(warp, op->s[SOURCE_B])[i] & 31,
                   bounds = chunks(warp, op->s[SOURCE_C])[i];
        const u32v segment = bounds >> 8 & 31;
        const i32v limit = (i32v)((lane & segment) | (bounds & 31 & ~segment));
        const u32v wanted = mode == PTX_SHUFFLE_UP     ? lane - distance
                            : mode == PTX_SHUFFLE_DOWN ? lane + distance
                            : mode == PTX_SHUFFLE_BFLY ? lane ^ distance
                                                       : (lane & segment) | (distance & ~segment);
        in_range[i] = (u32v)(mode == PTX_SHUFFLE_UP ? (i32v)wanted >= limit : (i32v)wanted <= limit);
        const u32v from = choose(in_range[i], wanted, lane);
        if (warp->active != ALL_LANES)
            absent |= only_in(warp->active, i, splat(~warp->active) >> (from & 31) & 1);
        result[i] = pick_lane(offered, from & 31);
    }
    if (warp->marks && !all_zero(absent))
        return exec_collective(warp, op);
    commit(warp, op, op->d[RESULT_VALUE], result);
    set_predicate(warp, op->d[RESULT_PREDICATE], lanes_set(in_range), warp->active);
    return run_next(warp, op);
}

HANDLER(shuffle_up) { return shuffle(warp, op, PTX_SHUFFLE_UP); }
HANDLER(shuffle_down) { return shuffle(warp, op, PTX_SHUFFLE_DOWN); }
HANDLER(shuffle_butterfly) { return shuffle(warp, op, PTX_SHUFFLE_BFLY); }
HANDLER(shuffle_index) { return shuffle(warp, op, PTX_SHUFFLE_IDX); }

/* For a uniform distance and bounds, and a whole warp: a chunk's lanes come from one chunk, or from two in
 * turn. */
INLINE const struct op *shuffle_evenly(struct warp *warp, const struct op *op, enum ptx_mode mode,
                                       handler *otherwise)
{
    if (warp->active != ALL_LANES)
        return otherwise(warp, op);
    warp->has_met = true;
    const uint32_t distance = row(warp, op->s[SOURCE_B])[0] & 31, bounds = row(warp, op->s[SOURCE_C])[0];
    const uint32_t segment = bounds >> 8 & 31, step = mode == PTX_SHUFFLE_UP ? -distance : distance;
    const u32v *offered = chunks(warp, op->s[SOURCE_A]);
    u32v result[CHUNKS], in_range[CHUNKS];
    EACH_CHUNK (i) {
        const u32v lane = lane_numbers(i);
        const i32v limit = (i32v)((lane & segment) | (bounds & 31 & ~segment));
        u32v wanted, found;
        if (mode == PTX_SHUFFLE_BFLY) {
            wanted = lane ^ step;
            found = permute(offered[i ^ step / CHUNK_LANES], wanted);
        } else {
            const uint32_t first = i + step / CHUNK_LANES;
            wanted = lane + step;
            found = choose(CHUNK_LANES - 1 - (lane_numbers(0) + step % CHUNK_LANES),
                           permute(offered[(first + 1) % CHUNKS], wanted),
                           permute(offered[first % CHUNKS], wanted));
        }
        in_range[i] = (u32v)(mode == PTX_SHUFFLE_UP ? (i32v)wanted >= limit : (i32v)wanted <= limit);
        result[i] = choose(in_range[i], found, offered[i]);
    }
    write_row(warp, op->d[RESULT_VALUE], result, 0);
    *row(warp, op->d[RESULT_PREDICATE]) = lanes_set(in_range);
    return run_next(warp, op);
}

HANDLER(shuffle_up_evenly) { return shuffle_evenly(warp, op, PTX_SHUFFLE_UP, shuffle_up); }
HANDLER(shuffle_down_evenly) { return shuffle_evenly(warp, op, PTX_SHUFFLE_DOWN, shuffle_down); }
HANDLER(shuffle_butterfly_evenly) { return shuffle_evenly(warp, op, PTX_SHUFFLE_BFLY, shuffle_butterfly); }

HANDLER(match_any)
{
    if (!members_are_here(warp, op))
        return exec_collective(warp, op);
    const uint32_t low = op->s[SOURCE_A], high = op->insn->source_count > SOURCE_B ? op->s[SOURCE_B] : low;
    u32v result[CHUNKS] = {0};
    for (uint32_t rest = warp->active, equal; rest; rest &= ~equal) {
        const uint32_t lane = first_lane(rest);
        equal =
            lanes_holding(warp, low, row(warp, low)[lane]) & lanes_holding(warp, high, row(warp, high)[lane]);
        EACH_CHUNK (i)
            result[i] = choose(spread(equal, i), splat(equal & warp->active), result[i]);
    }
    EACH_CHUNK (i)
        result[i] &= chunks(warp, op->s[SOURCE_MEMBERS])[i];
    commit(warp, op, op->d[RESULT_VALUE], result);
    return run_next(warp, op);
}

INLINE u32v combine(const struct ptx_instruction *ptx, u32v a, u32v b)
{
    const u32v least = ptx->type == PTX_S32 ? min_signed(a, b) : min_unsigned(a, b);
    switch (ptx->modifiers.operation) {
    case PTX_MIN: return least;
    case PTX_MAX: return a ^ b ^ least;
    case PTX_AND: return a & b;
    case PTX_OR: return a | b;
    case PTX_XOR: return a ^ b;
    default: return a + b;
    }
}

HANDLER(reduce)
{
    if (warp->active != ALL_LANES || !is_one_group(warp, op))
        return exec_collective(warp, op);
    const struct ptx_instruction *ptx = &op->insn->ptx;
    const u32v *terms = chunks(warp, op->s[SOURCE_A]);
    u32v total = terms[0];
    for (uint32_t i = 1; i < CHUNKS; i++)
        total = combine(ptx, total, terms[i]);
    for (uint32_t distance = CHUNK_LANES / 2; distance; distance /= 2)
        total = combine(ptx, total, permute(total, lane_numbers(0) ^ distance));
    EACH_CHUNK (i)
        chunks(warp, op->d[RESULT_VALUE])[i] = total;
    return run_next(warp, op);
}

HANDLER(ballot)
{
    if (!members_are_here(warp, op))
        return exec_collective(warp, op);
    u32v result[CHUNKS];
    EACH_CHUNK (i)
        result[i] =
            chunks(warp, op->s[SOURCE_MEMBERS])[i] & (warp->active & predicate(warp, op->s[SOURCE_A]));
    commit(warp, op, op->d[RESULT_VALUE], result);
    return run_next(warp, op);
}

HANDLER(vote)
{
    if (!members_are_here(warp, op))
        return exec_collective(warp, op);
    u32v all[CHUNKS], none[CHUNKS];
    EACH_CHUNK (i) {
        const u32v group = chunks(warp, op->s[SOURCE_MEMBERS])[i] & warp->active;
        all[i] = (u32v)((group & ~predicate(warp, op->s[SOURCE_A])) == 0);
        none[i] = (u32v)((group & predicate(warp, op->s[SOURCE_A])) == 0);
    }
    const enum ptx_mode mode = op->insn->ptx.modifiers.mode;
    set_predicate(warp, op->d[RESULT_PREDICATE],
                  mode == PTX_ANY ? ~lanes_set(none)
                                  : lanes_set(all) | (mode == PTX_UNIFORM ? lanes_set(none) : 0),
                  warp->active);
    return run_next(warp, op);
}

HANDLER(sync_warp) { return members_are_here(warp, op) ? run_next(warp, op) : exec_collective(warp, op); }

static handler *shuffle_for(const struct op *op)
{
    struct value *const *sources = op->insn->sources;
    const bool even = op->names_all_lanes && sources[SOURCE_B]->uniform && sources[SOURCE_C]->uniform;
    switch (op->insn->ptx.modifiers.mode) {
    case PTX_SHUFFLE_UP: return even ? shuffle_up_evenly : shuffle_up;
    case PTX_SHUFFLE_DOWN: return even ? shuffle_down_evenly : shuffle_down;
    case PTX_SHUFFLE_BFLY: return even ? shuffle_butterfly_evenly : shuffle_butterfly;
    default: return shuffle_index;
    }
}

void VARIANT(vectorize_collective)(struct op *op)
{
    const struct ptx_instruction *ptx = &op->insn->ptx;
    const struct value *members = op->insn->sources[SOURCE_MEMBERS];
    op->names_all_lanes = members->kind == VALUE_CONSTANT && members->constant == ALL_LANES;
    switch (ptx->opcode) {
    case OP_shfl: op->run = shuffle_for(op); break;
    case OP_vote: op->run = ptx->modifiers.mode == PTX_BALLOT ? ballot : vote; break;
    case OP_match: op->run = ptx->modifiers.mode == PTX_ANY ? match_any : op->run; break;
    case OP_redux: op->run = ptx->type == PTX_F32 ? op->run : reduce; break;
    case OP_bar_warp: op->run = sync_warp; break;
    default: break;
    }
}
