#include "tools/race/sites.h"

#include <stdlib.h>
#include <string.h>

#include "emu/api/tool.h"

enum { INTENTS = INTENT_ATOMIC + 1, MOST_SITES = 1 << SITE_BITS, MOST_SITES_WITH_CALLS = MOST_SITES / 4 * 3 };

static size_t size_of(const struct site_identity *identity)
{
    return offsetof(struct site_identity, calls) + identity->depth * sizeof(struct insn *);
}

struct sites *sites_create(const struct emu_kernel *kernel)
{
    struct sites *sites = must_calloc(1, sizeof *sites);
    sites->kernel = kernel;
    return sites;
}

void sites_destroy(struct sites *sites)
{
    free((void *)sites->numbered.items);
    free((void *)sites->latest.items);
    map_free(&sites->known);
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
    case OP_bulk_load:
    case OP_bulk_share:
    case OP_tensor_load: return AGENT_SIGNALLING_COPY;
    default: return AGENT_THREAD;
    }
}

static void describe_load_or_store(struct site *site, const struct insn *insn)
{
    const bool atomic = insn->kind == INSN_ATOMIC;
    const enum ptx_operation operation = insn->ptx.modifiers.operation;
    site->scope = is_strong(insn) ? scope_of(insn) : PTX_NO_SCOPE;
    site->is_volatile = insn->ptx.modifiers.order == PTX_VOLATILE;
    site->swaps = atomic && operation == PTX_CAS;
    site->may_be_signal =
        site->scope == PTX_SYS || (atomic ? operation == PTX_CAS || operation == PTX_EXCH : is_strong(insn));
    site->is_plain_load = insn->kind == INSN_LOAD && !is_strong(insn);
}

static void describe_effect(struct site *site, const struct located_access *access)
{
    const struct ptx_instruction *ptx = &access->op->insn->ptx;
    const enum ptx_opcode opcode = ptx->opcode;
    site->by_warp = opcode == OP_ldmatrix || opcode == OP_stmatrix || opcode == OP_wmma_load ||
                    opcode == OP_wmma_store || opcode == OP_wgmma || opcode == OP_tensormap_copy;
    /* An mbarrier's uses must follow its initialisation, and never race with each other. The reads of a wgmma
     * are not recorded, because one thread may wait for them on behalf of its whole warpgroup. */
    if (is_mbarrier_access(access))
        site->is_recorded = opcode == OP_mbarrier_init;
    else if (opcode == OP_wgmma)
        site->is_recorded = false;
    else if (access->intent != INTENT_READ && (opcode == OP_sured || ptx_has(ptx, M_ARITHMETIC | M_LOGIC)))
        site->scope = PTX_GPU;
}

static const struct site *add_site(struct sites *sites, const struct located_access *access,
                                   const struct site_identity *identity)
{
    if (sites->numbered.count == MOST_SITES)
        return NULL;
    struct site *site = ARENA_NEW(&sites->arena, struct site, 1);
    *site = (struct site){
        .number = (uint32_t)sites->numbered.count, .agent = agent_of(access), .is_recorded = true};
    memcpy(&site->is, identity, size_of(identity));
    if (is_access(access->op->insn))
        describe_load_or_store(site, access->op->insn);
    else
        describe_effect(site, access);
    ARRAY_PUSH(sites->numbered, site);
    map_put(&sites->known, &site->is, size_of(identity), site);
    return site;
}

/* Lanes that came through different calls run together inside a function. */
static size_t calls_in_common(const struct located_access *access, const struct insn *const *calls,
                              size_t depth)
{
    for (size_t i = 0; i + 1 < depth && calls[i]->routine->link; i++) {
        const uint32_t *links = row(access->warp, calls[i]->routine->link->at);
        const uint32_t link = links[first_lane(access->lanes)];
        EACH_LANE (lane, access->lanes)
            if (links[lane] != link)
                return i + 1;
    }
    return depth;
}

static const struct site *find_site(struct sites *sites, const struct located_access *access,
                                    uint32_t mbarrier, const struct site *likely)
{
    struct site_identity identity;
    identity.intent = access->intent;
    identity.mbarrier = agent_of(access) == AGENT_SIGNALLING_COPY ? mbarrier : 0;
    const size_t depth = lane_call_stack(access->warp, first_lane(access->lanes), access->op->insn,
                                         identity.calls, MOST_SITE_CALLS);
    identity.depth = calls_in_common(access, identity.calls, depth);
    if (likely && !memcmp(&likely->is, &identity, size_of(&identity)))
        return likely;
    const struct site *site = map_get(&sites->known, &identity, size_of(&identity));
    if (!site && sites->numbered.count >= MOST_SITES_WITH_CALLS) {
        identity.depth = 1;
        site = map_get(&sites->known, &identity, size_of(&identity));
    }
    return site ? site : add_site(sites, access, &identity);
}

const struct site *site_of(struct sites *sites, const struct located_access *access, uint32_t mbarrier)
{
    const size_t place = (size_t)access->op->insn->number * INTENTS + access->intent;
    while (sites->latest.count <= place)
        ARRAY_PUSH(sites->latest, NULL);
    const struct site **latest = &sites->latest.items[place];
    if (!*latest || access->op->insn->routine->link || (*latest)->agent == AGENT_SIGNALLING_COPY)
        *latest = find_site(sites, access, mbarrier, *latest);
    return *latest;
}
