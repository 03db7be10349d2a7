/* The places from which a kernel touches memory: an instruction, and the calls that led to it. Thread-safe.
 */
#ifndef TOOLS_RACE_SITES_H
#define TOOLS_RACE_SITES_H

#include <pthread.h>

#include "tools/race/flow.h"

enum { SITE_BITS = 14, MOST_SITE_CALLS = 24, PAGE_SITES = 128 };

/* Who makes an access: the thread itself, or something that it has set going and must wait for. */
enum agent_kind {
    AGENT_THREAD,
    AGENT_COPY,
    AGENT_BULK_READ,
    AGENT_BULK_WRITE,
    AGENT_SIGNALLING_COPY,
    AGENT_WARPGROUP_PRODUCT, /* of wgmma */
    AGENT_THREAD_PRODUCT,    /* one that a single thread issues, and commits to an mbarrier */
};

/* All that decides whether its accesses race. Compared as bytes. */
struct site_kind {
    enum intent intent;
    enum agent_kind agent;
    uint32_t mbarrier;    /* the number of the one that a copy signals */
    enum ptx_scope scope; /* PTX_NO_SCOPE if the access is weak */
    bool is_volatile, swaps;
    bool reads_flag, is_poll, is_update; /* see enum access_role */
    bool may_be_signal;                  /* the host may be at the other end */
    bool is_plain_load;
    bool is_noncoherent;   /* ld.global.nc */
    bool uses_async_proxy; /* so it sees ordinary stores only after a proxy fence */
    bool is_ordinary_store;
    bool by_warp;     /* all lanes make it together, whichever one is named */
    bool is_recorded; /* else it is only checked against what came before */
    bool is_stmatrix;
    bool may_follow_trigger;
    uint8_t padding[2];
};

struct site {
    const struct site *next; /* in its bucket */
    uint32_t number;
    struct site_kind is;
    const struct insn *early_use; /* see accumulators.h */
    bool is_fixed;                /* the instruction and intent tell it from all others */
    /* Once numbers run short, sites of one kind share a number, which names no place. */
    uint32_t depth;
    const struct insn *calls[]; /* innermost first */
};

struct sites {
    const struct emu_kernel *kernel;
    struct kernel_flow flow;
    const struct site *_Atomic *buckets;
    uint32_t bucket_count;
    const struct site **numbered[(1 << SITE_BITS) / PAGE_SITES];

    pthread_mutex_t lock;
    uint32_t count;
    struct map placeless; /* by kind */
    struct arena arena;
};

struct sites *sites_create(const struct emu_kernel *kernel);
void sites_destroy(struct sites *sites);

/* `mbarrier` counts only for a copy that signals one. NULL if it cannot be numbered. */
const struct site *site_find(struct sites *sites, const struct located_access *access, uint32_t mbarrier);

static inline const struct site *site_of(struct sites *sites, const struct located_access *access,
                                         uint32_t mbarrier)
{
    const struct site *site =
        atomic_load_explicit(&sites->buckets[access->op->insn->number], memory_order_acquire);
    return site && site->is_fixed && site->is.intent == access->intent ? site
                                                                       : site_find(sites, access, mbarrier);
}

/* The number must come from a record. */
static inline const struct site *site_numbered(const struct sites *sites, uint32_t number)
{
    return sites->numbered[number / PAGE_SITES][number % PAGE_SITES];
}

/* Of a strong access or a fence. */
static inline enum ptx_scope scope_of(const struct insn *insn)
{
    const struct ptx_modifiers *modifiers = &insn->ptx.modifiers;
    return modifiers->order == PTX_VOLATILE ? PTX_SYS : modifiers->scope ? modifiers->scope : PTX_GPU;
}

#endif
