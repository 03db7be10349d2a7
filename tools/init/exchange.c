/* Shuffles, votes, matches and reductions across a warp. */
#include "tools/init/state.h"

struct exchange_shadows {
    const struct warp_exchange *is;
    const struct op *ops[WARP_SIZE];
    struct shadow offered[WARP_SIZE];  /* of what is shuffled, voted or compared */
    struct shadow controls[WARP_SIZE]; /* of a shuffle's lane and bounds */
    uint32_t undefined, absent; /* lanes that offer something undefined; that read one that is not there */
    struct shadow values[WARP_SIZE], truths[WARP_SIZE];
};

static void read_path(struct warp_shadow *s, const struct path *path, struct exchange_shadows *x)
{
    const struct insn *insn = path->at->insn;
    const bool shuffles = insn->ptx.opcode == OP_shfl;
    const uint32_t offered = shuffles ? 1 : insn->source_count - SOURCE_A;
    EACH_LANE (lane, path->lanes) {
        x->ops[lane] = path->at;
        x->offered[lane] = merged_shadow_of(s, &insn->sources[SOURCE_A], offered, lane);
        x->undefined |= (uint32_t)is_undefined(x->offered[lane]) << lane;
        if (shuffles) {
            x->controls[lane] =
                as_read(s, path->at, 1u << lane, merged_shadow_of(s, &insn->sources[SOURCE_B], 2, lane));
            x->absent |= (~x->is->lanes >> x->is->from[lane] & 1) << lane;
        }
    }
}

static struct shadow from_absent_lane(struct warp_shadow *s, const struct exchange_shadows *x)
{
    static const struct finding finding = {.kind = FINDING_UNINITIALIZED,
                                           .message = "a shuffle reads a lane that does not take part",
                                           .detail = "that lane has exited, is elsewhere, or is beyond the "
                                                     "end of the block, so the value is undefined"};
    const uint32_t origin =
        s->check->checks_init ? origin_in_code(s, x->ops[first_lane(x->absent)], x->absent, &finding) : 0;
    return computed_from((struct shadow){origin != 0, origin});
}

static void follow_shuffle(struct warp_shadow *s, struct exchange_shadows *x)
{
    const struct shadow absent = x->absent ? from_absent_lane(s, x) : (struct shadow){0};
    EACH_LANE (lane, x->is->lanes) {
        x->truths[lane] = computed_from(x->controls[lane]);
        x->values[lane] = x->truths[lane].bits    ? x->truths[lane]
                          : x->absent >> lane & 1 ? absent
                                                  : x->offered[x->is->from[lane]];
    }
}

/* Whether one lane with a defined vote settles it for the group. */
static bool is_settled(const struct exchange_shadows *x, enum ptx_mode mode, uint32_t group)
{
    bool seen[2] = {false, false};
    EACH_LANE (lane, group & ~x->undefined)
        seen[x->is->a[lane] & 1] = true;
    return mode == PTX_ANY ? seen[true] : mode == PTX_ALL ? seen[false] : seen[true] && seen[false];
}

static void follow_group(struct warp_shadow *s, struct exchange_shadows *x, uint32_t lane)
{
    const struct ptx_instruction *ptx = &x->ops[lane]->insn->ptx;
    const uint32_t group = (x->is->members[lane] | 1u << lane) & x->is->lanes,
                   undefined = group & x->undefined;
    if (!undefined)
        return;
    const uint32_t culprit = undefined >> lane & 1 ? lane : first_lane(undefined);
    x->offered[culprit] = as_read(s, x->ops[culprit], undefined >> culprit << culprit, x->offered[culprit]);
    const struct shadow all = computed_from(x->offered[culprit]);
    const bool votes = ptx->opcode == OP_vote;
    const bool has_bit_for_each =
        votes || (ptx->opcode == OP_match && ptx->modifiers.mode == PTX_ANY && culprit != lane);
    x->values[lane] = (struct shadow){all.bits & (has_bit_for_each ? undefined : UINT32_MAX), all.origin};
    if (!votes || !is_settled(x, ptx->modifiers.mode, group))
        x->truths[lane] = all;
}

static bool is_all_defined(const struct warp_shadow *s, const struct warp_exchange *exchange)
{
    const struct insn *insn = exchange->paths->at->insn;
    uint32_t shadowed = 0;
    for (uint32_t i = 0; i < insn->source_count; i++)
        shadowed |= shadowed_lanes(s, insn->sources[i]);
    return exchange->path_count == 1 && exchange->lanes == ALL_LANES && !shadowed;
}

void follow_exchange(const struct warp_exchange *exchange)
{
    struct warp_shadow *s = shadow_of_warp(exchange->warp);
    if (is_all_defined(s, exchange)) {
        clear_shadows(s, exchange->paths->at->insn->results, 2, ALL_LANES);
        return;
    }
    struct exchange_shadows x = {.is = exchange};
    for (uint32_t i = 0; i < exchange->path_count; i++)
        read_path(s, &exchange->paths[i], &x);
    if (exchange->paths->at->insn->ptx.opcode == OP_shfl)
        follow_shuffle(s, &x);
    else
        EACH_LANE (lane, x.undefined ? exchange->lanes : 0)
            follow_group(s, &x, lane);
    EACH_LANE (lane, exchange->lanes) {
        struct value *const *results = x.ops[lane]->insn->results;
        set_shadow(s, results[RESULT_VALUE], lane, x.values[lane]);
        set_shadow(s, results[RESULT_PREDICATE], lane, x.truths[lane]);
    }
}
