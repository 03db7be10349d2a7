/* An INSN_LINEAR, alone or fused with the instruction that follows. */
#include "emu/simd/span.h"

const struct op *VARIANT(linear)(struct warp *warp, const struct op *op)
{
    u32v result[CHUNKS];
    EACH_CHUNK (i)
        result[i] = chunks(warp, op->s[SOURCE_BY_THREAD])[i] + warp->block->terms[op->linear.term];
    commit(warp, op, op->d[0], result);
    return run_next(warp, op);
}

enum { SOURCE_BOUND = LINEAR_SOURCES };

/* Where all lanes are on one side of the bound. */
HANDLER(linear_and_comparison)
{
    const uint32_t *summary = row(warp, op->s[SOURCE_SUMMARY]);
    const uint64_t least = summary[SUMMARY_LEAST] + warp->block->terms[op->linear.term],
                   greatest = least + summary[SUMMARY_SPREAD], bound = row(warp, op->s[SOURCE_BOUND])[0];
    const uint32_t relation = greatest < bound    ? PTX_LESS
                              : least > bound     ? PTX_GREATER
                              : least == greatest ? PTX_EQUAL
                                                  : 0;
    /* Signed and unsigned numbers agree up to INT32_MAX. */
    if (!LIKELY(relation && (greatest | bound) <= INT32_MAX))
        return VARIANT(linear)(warp, op);
    set_predicate(warp, op[1].d[0], op->linear.relations & relation ? ALL_LANES : 0, warp->active);
    return run_next(warp, op + 1);
}

void VARIANT(vectorize_linear)(struct op *op)
{
    const struct insn *insn = op->insn, *user = insn->linear.fused;
    if (op->linear.term == MOST_BLOCK_TERMS)
        return;
    op->run = VARIANT(linear);
    if (user && user->kind == INSN_COMPUTE) {
        op->run = linear_and_comparison;
        op->s[SOURCE_BOUND] = insn->linear.bound->at;
        op->linear.relations = insn->linear.relations;
    } else if (user && access_handlers_of(user)) {
        op->run = access_handlers_of(user)->with_linear[size_class_of(user)];
    }
}
