/* Order that passes through memory: fences, and the release and acquire patterns of the PTX memory model. */
#ifndef TOOLS_RACE_FLAGS_H
#define TOOLS_RACE_FLAGS_H

#include "tools/race/order.h"

/* What has been released to each word, within one block, cluster or grid. A zeroed value is empty. */
struct flags {
    struct map by_address;
    ARRAY(struct flag *) all;
};

void flags_clear(struct flags *flags);

void flags_pass_fence(const struct lane_group *group, const struct insn *fence);

/* Whether flags_note_access would read a row. */
static inline bool flags_need_operand(const struct insn *insn)
{
    return insn->kind == INSN_ATOMIC && insn->ptx.modifiers.operation == PTX_ADD && insn->result_count &&
           insn->sources[SOURCE_DATA]->kind != VALUE_CONSTANT;
}

/* For a strong load, store or atomic. A level that it cannot reach has NULL. */
void flags_note_access(struct flags *const levels[LEVELS], const struct lane_group *group,
                       const struct located_access *access);

#endif
