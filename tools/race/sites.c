#include "tools/race/sites.h"

#include <stdlib.h>
#include <string.h>

#include "tools/race/accumulators.h"

enum { MOST_SITES = 1 << SITE_BITS, MOST_SITES_WITH_PLACES = MOST_SITES - 1024 };

/* A fixed site is in the bucket of its instruction's number. The others are hashed to those after them. */
struct sites *sites_create(const struct emu_kernel *kernel)
{
    struct sites *sites = must_calloc(1, sizeof *sites);
    sites->kernel = kernel;
    sites->bucket_count = 2 * kernel->numbered_insns + 1;
    sites->buckets = (const struct site *_Atomic *)must_calloc(sites->bucket_count, sizeof *sites->buckets);
    pthread_mutex_init(&sites->lock, NULL);
    flow_analyse(&sites->flow, kernel);
    return sites;
}

void sites_destroy(struct sites *sites)
{
    flow_free(&sites->flow);
    free((void *)sites->buckets);
    pthread_mutex_destroy(&sites->lock);
    map_free(&sites->placeless);
    arena_free(&sites->arena);
    free(sites);
}

static enum agent_kind agent_of(const struct located_access *access)
{
    if (is_mbarrier_access(access))
        return AGENT_THREAD;
    switch (access->op->insn->ptx.opcode) {
    case OP_cp_async: return AGENT_COPY;
    case OP_bulk_store:
    case OP_tensor_store: return access->intent == INTENT_READ ? AGENT_BULK_READ : AGENT_BULK_WRITE;
    case OP_st_async:
    case OP_try_cancel:
    case OP_bulk_load:
    case OP_bulk_share:
    case OP_tensor_load: return AGENT_SIGNALLING_COPY;
    case OP_wgmma: return AGENT_WARPGROUP_PRODUCT;
    case OP_tcgen05_mma:
    case OP_tcgen05_cp: return AGENT_THREAD_PRODUCT;
    default: return AGENT_THREAD;
    }
}

static void describe_load_or_store(struct site_kind *is, const struct insn *insn, uint32_t roles)
{
    const bool atomic = insn->kind == INSN_ATOMIC;
    const enum ptx_operation operation = insn->ptx.modifiers.operation;
    is->scope = is_strong(insn) ? scope_of(insn) : PTX_NO_SCOPE;
    is->is_volatile = insn->ptx.modifiers.order == PTX_VOLATILE;
    is->swaps = atomic && operation == PTX_CAS;
    is->reads_flag = roles & ROLE_FLAG;
    is->is_poll = roles & ROLE_POLL;
    is->is_update = roles & ROLE_UPDATE;
    is->may_be_signal =
        is->scope == PTX_SYS || (atomic ? operation == PTX_CAS || operation == PTX_EXCH : is_strong(insn));
    is->is_plain_load = insn->kind == INSN_LOAD && !is_strong(insn);
    is->is_noncoherent = ptx_has(&insn->ptx, M_NC);
    is->is_ordinary_store = insn->kind != INSN_LOAD;
}

static void describe_effect(struct site_kind *is, const struct located_access *access)
{
    const struct ptx_instruction *ptx = &access->op->insn->ptx;
    const enum ptx_opcode opcode = ptx->opcode;
    is->is_stmatrix = opcode == OP_stmatrix;
    is->is_ordinary_store = opcode == OP_stmatrix || opcode == OP_wmma_store;
    is->by_warp = is->is_ordinary_store || opcode == OP_ldmatrix || opcode == OP_wmma_load ||
                  opcode == OP_wgmma || opcode == OP_tensormap_copy || opcode == OP_tcgen05_alloc;
    is->uses_async_proxy = is->agent != AGENT_THREAD && is->agent != AGENT_COPY && opcode != OP_st_async;
    /* An mbarrier's uses must follow its initialisation, and never race with each other. */
    if (is_mbarrier_access(access))
        is->is_recorded = opcode == OP_mbarrier_init;
    else if (access->intent != INTENT_READ && (opcode == OP_sured || ptx_has(ptx, M_ARITHMETIC | M_LOGIC)))
        is->scope = PTX_GPU;
}

/* What tells one site from another. */
struct site_key {
    enum intent intent;
    uint32_t mbarrier, depth;
    bool is_fixed;
    const struct insn *calls[MOST_SITE_CALLS];
};

static void give_number(struct sites *sites, struct site *site)
{
    site->number = sites->count++;
    if (site->number % PAGE_SITES == 0)
        sites->numbered[site->number / PAGE_SITES] =
            ARENA_NEW(&sites->arena, const struct site *, PAGE_SITES);
    sites->numbered[site->number / PAGE_SITES][site->number % PAGE_SITES] = site;
}

static bool share_number(struct sites *sites, struct site *site)
{
    struct site *placeless = map_get(&sites->placeless, &site->is, sizeof site->is);
    if (!placeless && sites->count == MOST_SITES)
        return false;
    if (!placeless) {
        placeless = arena_copy(&sites->arena, site, sizeof *site);
        placeless->depth = 0;
        give_number(sites, placeless);
        map_put(&sites->placeless, &placeless->is, sizeof placeless->is, placeless);
    }
    site->number = placeless->number;
    return true;
}

static struct site *new_site(struct sites *sites, const struct located_access *access,
                             const struct site_key *key)
{
    const struct insn *insn = access->op->insn;
    struct site *site = arena_alloc(&sites->arena, sizeof *site + key->depth * sizeof(struct insn *));
    *site = (struct site){.is = {key->intent, agent_of(access), key->mbarrier, .is_recorded = true},
                          .is_fixed = key->is_fixed,
                          .depth = key->depth};
    memcpy((void *)site->calls, (const void *)key->calls, key->depth * sizeof(struct insn *));
    site->is.may_follow_trigger = sites->flow.roles[insn->number] & ROLE_AFTER_TRIGGER;
    if (is_access(insn))
        describe_load_or_store(&site->is, insn, sites->flow.roles[insn->number]);
    else
        describe_effect(&site->is, access);
    if (insn->ptx.opcode == OP_wgmma)
        site->early_use = find_early_use(insn);
    if (sites->count < MOST_SITES_WITH_PLACES)
        give_number(sites, site);
    else if (!share_number(sites, site))
        return NULL;
    return site;
}

/* Lanes that came through different calls run together inside a function. */
static size_t calls_in_common(const struct located_access *access, const struct insn *const *calls,
                              size_t depth)
{
    for (size_t i = 0; i + 1 < depth; i++) {
        for (const struct inlining *step = calls[i]->inlined; step; step = step->within)
            i++;
        if (i + 1 >= depth)
            break;
        const uint32_t *links = row(access->warp, calls[i]->routine->link->at);
        const uint32_t link = links[first_lane(access->lanes)];
        EACH_LANE (lane, access->lanes)
            if (links[lane] != link)
                return i + 1;
    }
    return depth;
}

static const struct site *find_in_bucket(const struct site *site, const struct site_key *key)
{
    for (; site; site = site->next)
        if (site->is.intent == key->intent &&
            (key->is_fixed ||
             (site->is.mbarrier == key->mbarrier && site->depth == key->depth &&
              !memcmp((const void *)site->calls, (const void *)key->calls, key->depth * sizeof(void *)))))
            break;
    return site;
}

static uint32_t bucket_of(const struct sites *sites, const struct site_key *key)
{
    const uint32_t numbered = sites->bucket_count / 2;
    if (key->is_fixed)
        return key->calls[0]->number;
    uint64_t hash = key->mbarrier;
    for (uint32_t i = 0; i < key->depth; i++)
        hash = (hash + (uintptr_t)key->calls[i]) * 0x9e3779b97f4a7c15u;
    return numbered + (uint32_t)((hash >> 32) * (numbered + 1) >> 32);
}

const struct site *site_find(struct sites *sites, const struct located_access *access, uint32_t mbarrier)
{
    const struct insn *insn = access->op->insn;
    const bool signals = agent_of(access) == AGENT_SIGNALLING_COPY;
    struct site_key key;
    key.intent = access->intent;
    key.mbarrier = signals ? mbarrier : 0;
    key.is_fixed = !signals && !is_in_callee(insn);
    const size_t depth =
        lane_call_stack(access->warp, first_lane(access->lanes), insn, key.calls, MOST_SITE_CALLS);
    key.depth = (uint32_t)(key.is_fixed ? depth : calls_in_common(access, key.calls, depth));
    const struct site *_Atomic *bucket = &sites->buckets[bucket_of(sites, &key)];
    const struct site *found = find_in_bucket(atomic_load_explicit(bucket, memory_order_acquire), &key);
    if (found)
        return found;
    pthread_mutex_lock(&sites->lock);
    struct site *site = NULL;
    if (!(found = find_in_bucket(*bucket, &key)) && (found = site = new_site(sites, access, &key))) {
        site->next = *bucket;
        *bucket = site;
    }
    pthread_mutex_unlock(&sites->lock);
    return found;
}
