/* The rules for two accesses to one byte: whether they are in order, and whether they need to be. */
#include "tools/race/check.h"

static uint64_t offset_of_byte(const struct access_check *c, uint64_t word, uint32_t byte)
{
    return word * WORD_BYTES + byte + (uint64_t)c->start;
}

static bool in_own_block(const struct access_check *c, const struct prior_access *prior)
{
    return prior->range->block == c->block->range.block;
}

static bool in_own_warp(const struct access_check *c, const struct prior_access *prior)
{
    return in_own_block(c, prior) && prior->thread / WARP_SIZE == c->access->warp->index;
}

static void describe(const struct access_check *c, record earlier, uint32_t byte, struct prior_access *prior)
{
    describe_record(prior, range_at(&c->launch->races->history, epoch_of(earlier)), earlier, byte);
}

static bool holds(const struct access_check *c, enum slot slot, const struct prior_access *prior)
{
    return prior->launch && prior->range &&
           order_holds(c->block, own_thread(c), slot, agent_of_prior(prior), prior->epoch);
}

/* Order */

/* What a prerequisite does before it lets its dependents start is done by then, but for stores that it has
 * not fenced. */
static bool needs_wait(const struct prior_access *prior)
{
    return prior->site->is.may_follow_trigger || (prior->writes && !prior->launch->has_released);
}

enum launch_order { LAUNCH_UNORDERED, LAUNCH_PRECEDES, LAUNCH_PRECEDES_WAIT };

static enum launch_order order_of_launch(const struct access_check *c, const struct prior_access *prior)
{
    const struct race_launch *launch = c->launch;
    if (prior->launch == launch->record)
        return LAUNCH_UNORDERED;
    if (prior->launch->id.number <= launch->races->history.assumed_until)
        return LAUNCH_PRECEDES;
    if (prior->launch == launch->prerequisite && needs_wait(prior))
        return LAUNCH_PRECEDES_WAIT;
    return work_follows(&launch->work, prior->launch->id) ? LAUNCH_PRECEDES : LAUNCH_UNORDERED;
}

/* The sites of a launch that is assumed to precede may have gone with its module. */
static bool is_out_of_the_question(const struct access_check *c, record earlier)
{
    const struct race_history *history = &c->launch->races->history;
    if (epoch_of(earlier) < c->relevant_from)
        return true;
    const struct launch_record *launch = range_at(history, epoch_of(earlier))->launch;
    return launch != c->launch->record && launch->id.number <= history->assumed_until;
}

static bool launch_precedes_lane(const struct access_check *c, const struct prior_access *prior)
{
    const enum launch_order order = order_of_launch(c, prior);
    return order == LAUNCH_PRECEDES_WAIT
               ? order_holds(c->block, own_thread(c), SLOT_KNOWN, PREREQUISITE_AGENT, 0)
               : order == LAUNCH_PRECEDES;
}

static bool clocks_order_before_warp(const struct access_check *c, const struct prior_access *prior)
{
    const uint32_t warp = c->access->warp->index;
    const enum launch_order order = order_of_launch(c, prior);
    if (order != LAUNCH_UNORDERED)
        return order == LAUNCH_PRECEDES || order_warp_knows(c->block, warp, PREREQUISITE_AGENT, 0, 0);
    const enum agent_kind kind = prior->site->is.agent;
    if (kind == AGENT_THREAD && in_own_block(c, prior) &&
        (prior->epoch < c->block->synced_at || (in_own_warp(c, prior) && prior->epoch < c->warp->synced_at)))
        return true;
    const uint32_t bits = kind == AGENT_SIGNALLING_COPY || kind == AGENT_WARPGROUP_PRODUCT ? 0 : LANE_BITS;
    const uint64_t first = agent_of_prior(prior) >> bits << bits;
    return order_warp_knows(c->block, warp, first, bits, prior->epoch) ||
           clock_knows_all(c->launch->inherited, first, bits, prior->epoch);
}

bool precedes_whole_warp(struct access_check *c, record earlier)
{
    const record key = earlier & ~(RECORD_LANE | RECORD_BYTES | RECORD_SPLIT | RECORD_SETTLED);
    record *remembered = &c->warp->predecessors[(key * 0x9e3779b97f4a7c15u >> 32) % REMEMBERED_PREDECESSORS];
    if ((thread_of(earlier, 0) ^ thread_of(earlier, WORD_BYTES - 1)) >= WARP_SIZE)
        return false;
    if (*remembered != key && !is_out_of_the_question(c, earlier)) {
        struct prior_access prior;
        describe(c, earlier, 0, &prior);
        if (!clocks_order_before_warp(c, &prior))
            return false;
        *remembered = key;
        c->warp->remembers = c->block->has_views = true;
    }
    c->precedes_warp = earlier;
    return true;
}

bool footprint_is_unordered(struct access_check *c, record reader, struct prior_access *prior)
{
    if (is_out_of_the_question(c, reader))
        return false;
    describe(c, reader, 0, prior);
    /* The threads of a footprint are not known, and the launching thread may have followed them. */
    const bool is_ancestor = c->launch->inherited && prior->launch->work == c->launch->record->work;
    return prior->launch != c->launch->record && !is_ancestor && !launch_precedes_lane(c, prior);
}

/* Whether another lane of this very instruction made the record, at that offset. */
static bool is_simultaneous(const struct access_check *c, const struct prior_access *prior, uint64_t offset)
{
    const uint32_t lane = prior->thread % WARP_SIZE;
    return prior->site == c->site && prior->epoch == epoch_of(c->first) && in_own_warp(c, prior) &&
           lane != c->lane && (c->access->lanes >> lane & 1) &&
           offset - offset_of_lane(c->access, lane) < c->access->size;
}

/* The lane that held a word which stmatrix stored, given the lane that held the address of its row. */
static bool stored_own_fragment(const struct access_check *c, const struct prior_access *prior,
                                uint64_t offset)
{
    enum { ROWS = 8, ROW_WORDS = 4 };
    return prior->site->is.is_stmatrix &&
           c->lane == prior->thread % ROWS * ROW_WORDS + offset / WORD_BYTES % ROW_WORDS;
}

static bool precedes_in_warp(const struct access_check *c, const struct prior_access *prior, uint64_t offset)
{
    const struct site_kind *other = &prior->site->is;
    if (prior->epoch < c->warp->synced_at || c->site->is.by_warp)
        return true;
    if (c->launch->launch->lockstep && !is_simultaneous(c, prior, offset))
        return true;
    /* Lanes meet before a matrix is stored, but not after. */
    if (other->by_warp)
        return !other->is_ordinary_store || stored_own_fragment(c, prior, offset);
    return prior->thread == own_thread(c);
}

static bool precedes_in_block(const struct access_check *c, const struct prior_access *prior, uint64_t offset)
{
    if (!in_own_block(c, prior))
        return false;
    if (prior->site->is.agent == AGENT_COPY)
        return prior->thread == own_thread(c) && prior->epoch < c->warp->copies_awaited;
    return prior->site->is.agent == AGENT_THREAD &&
           (prior->epoch < c->block->synced_at ||
            (in_own_warp(c, prior) && precedes_in_warp(c, prior, offset)));
}

/* Whether a byte of the record is in no order with this lane's access. If so, describes it in *prior. */
static bool is_unordered(struct access_check *c, record earlier, uint64_t word, uint32_t byte,
                         struct prior_access *prior)
{
    if (earlier == c->precedes_lane ||
        surely_precedes(&c->bounds, earlier, record_of_lane(c->first, c->lane)) ||
        is_out_of_the_question(c, earlier))
        return false;
    describe(c, earlier, byte, prior);
    if (!launch_precedes_lane(c, prior) && !precedes_in_block(c, prior, offset_of_byte(c, word, byte)) &&
        !holds(c, SLOT_KNOWN, prior) &&
        !clock_knows(c->launch->inherited, agent_of_prior(prior), prior->epoch))
        return true;
    c->precedes_lane = (earlier & RECORD_SPLIT) || prior->site->is.is_stmatrix ? 0 : earlier;
    return false;
}

bool find_unordered_byte(struct access_check *c, record earlier, uint64_t word, uint32_t bytes,
                         struct prior_access *prior)
{
    EACH_LANE (byte, bytes & earlier) {
        if (is_unordered(c, earlier, word, byte, prior))
            return true;
        if (!(earlier & RECORD_SPLIT))
            break;
    }
    return false;
}

/* Accesses that need no order */

/* The reader of a flag would follow what its writer did before, if both had fences. */
static void note_flag_seen(struct access_check *c, const struct prior_access *write)
{
    const uint32_t bits = in_own_block(c, write) ? LANE_BITS : THREAD_BITS;
    const uint64_t writer = agent_of_prior(write);
    if (order_holds(c->block, own_thread(c), SLOT_SEEN, writer, write->epoch - 1))
        return;
    struct clock *seen = NULL;
    clock_advance(&seen, writer >> bits << bits, bits, write->epoch);
    const struct warp *warp = c->access->warp;
    order_learn(&(struct lane_group){c->block, warp->index,
                                     c->access->uniform ? c->access->lanes : 1u << c->lane, warp->live},
                SLOT_SEEN, seen);
    clock_clear(&seen);
}

static const struct announcement *announced_by(const struct access_check *c, uint32_t block_index)
{
    static const struct announcement none;
    return c->launch->announced && block_index < MOST_ANNOUNCERS ? &c->launch->announced[block_index] : &none;
}

/* A compaction in place overwrites what earlier blocks have loaded, once their flags say so. It needs no
 * fence: a barrier has completed the load, and the store is not made until the poll ends. */
static bool follows_announced_load(const struct access_check *c, const struct prior_access *load)
{
    return c->block->has_polled && !load->writes && load->site->is.agent == AGENT_THREAD &&
           load->launch == c->launch->record && load->range->index < c->block->range.index &&
           load->epoch < announced_by(c, load->range->index)->synced_at;
}

/* Its blocks may also load the last item of the tile before, ahead of their poll. If nothing has been dropped
 * so far, the block of that tile stores it again, unchanged, after it has set its flag. */
static bool is_at_border_of_tiles(struct access_check *c, const struct prior_access *prior)
{
    const bool writes = c->access->intent != INTENT_READ;
    if (prior->launch != c->launch->record || prior->writes == writes ||
        (prior->writes && !c->access->uniform))
        return false;
    const uint32_t own = c->block->range.index, other = prior->range->index;
    const uint32_t flagged_at = announced_by(c, writes ? own : other)->flagged_at;
    if (!flagged_at || flagged_at >= (writes ? c->block->now : prior->epoch))
        return false;
    return writes ? other == own + 1 && stores_what_is_there(c) : own == other + 1 && !c->block->has_polled;
}

bool may_overlap(struct access_check *c, const struct prior_access *prior, record earlier)
{
    const struct site_kind *own = &c->site->is, *other = &prior->site->is;
    /* A loop around compare-and-swap begins with a plain read, and checks what that gave. */
    if ((own->is_plain_load && other->swaps) || (own->swaps && other->is_plain_load))
        return true;
    /* CUTLASS follows some mbarrier.init with only a relaxed arrival at the cluster's barrier. */
    if (is_mbarrier_access(c->access) && !own->is_recorded && other->intent == INTENT_ATOMIC && !other->scope)
        return holds(c, SLOT_SEEN, prior);
    if (!own->scope || !other->scope)
        return other->scope ? earlier & RECORD_SETTLED : follows_announced_load(c, prior);
    if (c->access->space == PTX_SHARED && own->is_volatile && other->is_volatile && in_own_warp(c, prior))
        return false;
    const enum ptx_scope needed = scope_between(c->cluster, c->block, prior);
    if (own->scope < needed || other->scope < needed)
        return false;
    /* Clocks do not pass between launches, so a strong write after another launch's release counts as a
     * signal. */
    if (prior->launch != c->launch->record && prior->launch->has_released && prior->writes)
        history_assume_ordered(&c->launch->races->history, prior->launch->id.number);
    if (own->reads_flag && prior->writes && c->launch->sites->flow.has_volatile_payloads)
        note_flag_seen(c, prior);
    return true;
}

static bool lacks_only_acquire(const struct access_check *c, const struct prior_access *prior)
{
    for (uint32_t level = 0; level < LEVELS; level++)
        if (holds(c, SLOT_READ + level, prior))
            return true;
    return false;
}

static bool is_tolerated(const struct access_check *c, const struct prior_access *prior, enum race_kind kind)
{
    switch (kind) {
    case RACE_UNORDERED: return holds(c, SLOT_TICKETED, prior);
    case RACE_TILE_BORDER: return true;
    case RACE_LOST_UPDATE:
    case RACE_PAYLOAD: return lacks_only_acquire(c, prior);
    case RACE_PROXY: return c->access->intent != INTENT_READ;
    default: return false;
    }
}

void note_race(struct access_check *c, const struct prior_access *prior, enum race_kind kind)
{
    if (was_reported(c->access->op->insn, FINDING_RACE))
        return;
    if (c->access->is_compiled) {
        c->stop = STOP_FOR_REGISTERS;
        return;
    }
    if ((kind == RACE_UNORDERED || kind == RACE_NONCOHERENT) && is_at_border_of_tiles(c, prior))
        kind = RACE_TILE_BORDER;
    struct race *race = &c->race;
    const bool is_warning = is_tolerated(c, prior, kind);
    if (!race->lanes || (is_warning != race->is_warning ? race->is_warning : kind < race->kind))
        *race = (struct race){0, kind, is_warning, *prior};
    if (race->kind == kind && race->is_warning == is_warning)
        race->lanes |= 1u << c->lane;
}

/* Volatile accesses */

void check_volatile_read(struct access_check *c, const struct prior_access *write)
{
    if (!c->site->is.is_poll && write->site->is.is_volatile && !holds(c, SLOT_TICKETED, write) &&
        (holds(c, SLOT_SEEN, write) || lacks_only_acquire(c, write)))
        note_race(c, write, RACE_PAYLOAD);
}

static bool is_own_volatile_read(const struct access_check *c, record read)
{
    if ((read & RECORD_WRITES) || read < c->bounds.begun || thread_of(read, 0) != own_thread(c) ||
        is_out_of_the_question(c, read))
        return false;
    struct prior_access prior;
    describe(c, read, 0, &prior);
    return in_own_block(c, &prior) && prior.site->is.is_volatile && !prior.site->is.is_poll;
}

/* A thread that has polled a word may have been waiting for its turn to change it. */
void check_volatile_store(struct access_check *c, const struct prior_access *write, uint64_t word, bool equal)
{
    const uintptr_t place = (uintptr_t)c->access->bytes + offset_of_lane(c->access, c->lane);
    const bool has_polled = place >= c->warp->polled_from && place < c->warp->polled_to;
    if ((!equal || c->site->is.is_update) && !has_polled && !holds(c, SLOT_TICKETED, write) &&
        (is_own_volatile_read(c, c->cells.planes[PLANE_READ][word]) ||
         is_own_volatile_read(c, c->cells.planes[PLANE_SPARE][word])))
        note_race(c, write, RACE_LOST_UPDATE);
}

/* Caches and proxies */

static bool lacks_proxy_fence(const struct access_check *c, const struct prior_access *write)
{
    const struct kernel_flow *flow = &c->launch->sites->flow;
    if (!write->site->is.is_ordinary_store)
        return false;
    /* NVIDIA's first tutorial for tcgen05 does without any fence. */
    if (c->site->is.agent == AGENT_THREAD_PRODUCT && !flow->fences_proxy && !flow->fences_tensors_before &&
        !flow->fences_tensors_after)
        return false;
    if (!c->access->buffer)
        return in_own_block(c, write) && write->epoch >= c->block->shared_fenced_at;
    return in_own_block(c, write) ? write->epoch >= c->block->global_fenced_at : !flow->fences_global_proxy;
}

void check_visibility(struct access_check *c, record write, uint32_t bytes)
{
    if ((write & ~RECORD_ASYNCHRONOUS) < c->bounds.begun || !(write & bytes) ||
        is_out_of_the_question(c, write))
        return;
    struct prior_access prior;
    describe(c, write, first_lane(write & bytes), &prior);
    if (prior.launch != c->launch->record)
        return;
    if (c->site->is.is_noncoherent)
        note_race(c, &prior, RACE_NONCOHERENT);
    else if (lacks_proxy_fence(c, &prior))
        note_race(c, &prior, RACE_PROXY);
}

/* Equal stores */

static uint8_t stored_byte(const struct located_access *access, uint32_t lane, uint64_t offset)
{
    const uint64_t within = offset - offset_of_lane(access, lane);
    const struct value *word = access->op->insn->sources[SOURCE_DATA + within / 4];
    return (uint8_t)(row(access->warp, word->at)[lane] >> within % 4 * 8);
}

/* Whether this lane stores at an offset what `last` left there, or is about to. `last` may be NULL. */
static bool stores_same(struct access_check *c, const struct prior_access *last, uint64_t offset)
{
    const struct located_access *access = c->access;
    if (access->is_compiled) {
        c->stop = STOP_FOR_REGISTERS;
        return false;
    }
    const uint8_t old = last && is_simultaneous(c, last, offset)
                            ? stored_byte(access, last->thread % WARP_SIZE, offset)
                            : __atomic_load_n(&access->bytes[offset], __ATOMIC_RELAXED);
    return old == stored_byte(access, c->lane, offset);
}

bool stores_what_is_there(struct access_check *c)
{
    const struct located_access *access = c->access;
    for (uint64_t i = 0; access->op->insn->kind == INSN_STORE && i < access->size; i++)
        if (!stores_same(c, NULL, offset_of_lane(access, c->lane) + i))
            return false;
    return access->op->insn->kind == INSN_STORE;
}

/* Whether another worker may have recorded that write and not yet made it. If so, the check stops. */
static bool must_await(struct access_check *c, const struct prior_access *write, record earlier)
{
    struct races *races = c->launch->races;
    if (!c->access->buffer || earlier == c->awaited_store ||
        scope_between(c->cluster, c->block, write) <= PTX_CLUSTER)
        return false;
    const uint64_t count = min_u64(races->workers + 1, MOST_PENDING_ACCESSES);
    for (struct pending_access *other = races->pending; other < races->pending + count; other++) {
        if (other->epoch == write->epoch) {
            c->stop = STOP_FOR_STORE;
            c->awaited = other;
            c->awaited_store = earlier;
            return true;
        }
    }
    return false;
}

bool stores_equal_value(struct access_check *c, record earlier, uint64_t word, uint32_t bytes)
{
    struct prior_access prior;
    const bool is_store = c->access->op->insn->kind == INSN_STORE;
    if (!(earlier & RECORD_WRITES) || !(earlier & bytes) || epoch_of(earlier) < c->relevant_from ||
        (!is_store && c->site->is.scope))
        return false;
    const bool unordered = find_unordered_byte(c, earlier, word, bytes, &prior);
    /* What a copy or a matrix will store is not known yet, so two from one instruction count as equal. */
    if (!is_store)
        return unordered && prior.site->number == c->site->number && prior.launch->sites == c->launch->sites;
    if (unordered ? must_await(c, &prior, earlier) : !(earlier & RECORD_SETTLED))
        return false;
    if (earlier == c->awaited_store && c->store_is_unknown)
        return true;
    EACH_LANE (byte, bytes & earlier)
        if (!stores_same(c, unordered ? &prior : NULL, offset_of_byte(c, word, byte)))
            return false;
    return true;
}
