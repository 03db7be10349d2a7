/* What the check learns from a kernel's code before it runs, by following values from their uses back to
 * their sources. */
#ifndef TOOLS_RACE_FLOW_H
#define TOOLS_RACE_FLOW_H

#include "emu/api/tool.h"

enum access_role {
    ROLE_FLAG = 1,          /* a strong read that may decide a branch */
    ROLE_POLL = 2,          /* one that does so in a loop */
    ROLE_UPDATE = 4,        /* a volatile store of something that was computed from a volatile load */
    ROLE_AFTER_TRIGGER = 8, /* may run after griddepcontrol.launch_dependents */
};

struct kernel_flow {
    uint8_t *roles; /* by the instruction's number */
    /* Its stores to global memory go through the pointers at these offsets of its arguments, unless a flag
     * says otherwise. That is a forecast: from a store that proves it wrong, reads are recorded in full. */
    ARRAY(uint32_t) stored_arguments;
    bool stores_to_variables, stores_anywhere;
    bool signals;               /* it has a fence, or a strong access other than a relaxed atomic update */
    bool may_poll;              /* any strong load counts, since under -G its value goes through the stack */
    bool has_volatile_payloads; /* volatile stores, and volatile loads that are not polls */
    bool fences_proxy, fences_global_proxy;
    bool fences_tensors_before, fences_tensors_after; /* with tcgen05.fence */
};

void flow_analyse(struct kernel_flow *flow, const struct emu_kernel *kernel);
void flow_free(struct kernel_flow *flow);

/* Whether the launch is expected to leave the buffer as it is. */
bool flow_only_reads(const struct kernel_flow *flow, const struct launch *launch,
                     const struct buffer *buffer);

/* Whether it is in a function that was not inlined into the kernel. */
static inline bool is_in_callee(const struct insn *insn)
{
    return (insn->inlined ? insn->inlined->call : insn)->routine->link != NULL;
}

/* Whether a fence or an access is a PTX_RELEASE or a PTX_ACQUIRE. */
static inline bool orders_as(const struct insn *insn, enum ptx_order half)
{
    const enum ptx_order order = insn->ptx.modifiers.order;
    if (insn->kind == INSN_FENCE && order == PTX_ORDER_WEAK)
        return true;
    return order == half || order >= PTX_ACQ_REL;
}

#endif
