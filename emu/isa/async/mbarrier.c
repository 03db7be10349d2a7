#include "emu/isa/async/mbarrier.h"

#include <inttypes.h>
#include <string.h>

#include "emu/isa/async/operations.h"
#include "emu/isa/scalar/scalar.h"
#include "emu/isa/warp/effect.h"
#include "emu/memory/access.h"
#include "emu/state/cluster.h"
#include "emu/state/fault.h"
#include "emu/state/launch.h"
#include "emu/state/observer.h"

enum {
    MOST_COUNT = (1 << MBARRIER_COUNT_BITS) - 1,
    EXPECTED_AT = MBARRIER_COUNT_BITS,
    BYTES_AT = 2 * MBARRIER_COUNT_BITS,
    BYTES_BITS = MBARRIER_COUNT_BITS + 1,
    MARK_AT = BYTES_AT + BYTES_BITS,
};

/* Two bits. Neither cleared nor fresh shared memory has one of these. */
enum { MARK_LIVE = 1, MARK_ENDED = 3 };

struct mbarrier {
    uint8_t *place;
    int64_t pending, expected, bytes;
    uint64_t phase, mark;
};

static struct mbarrier load(uint8_t *place)
{
    uint64_t bits;
    memcpy(&bits, place, sizeof bits);
    return (struct mbarrier){.place = place,
                             .pending = (int64_t)(bits & MOST_COUNT),
                             .expected = (int64_t)(bits >> EXPECTED_AT & MOST_COUNT),
                             .bytes = (int64_t)extend(bits >> BYTES_AT, BYTES_BITS, true),
                             .phase = bits >> MBARRIER_PHASE_BIT,
                             .mark = bits >> MARK_AT & 3};
}

static uint64_t bits_of(const struct mbarrier *m)
{
    return (uint64_t)m->pending | (uint64_t)m->expected << EXPECTED_AT |
           ((uint64_t)m->bytes & low_bits(BYTES_BITS)) << BYTES_AT | m->mark << MARK_AT |
           m->phase << MBARRIER_PHASE_BIT;
}

/* Ends the phase if nothing is outstanding. False, after a fault, if a count has left its range. */
static bool store(struct warp *warp, const struct op *op, uint32_t lane, struct mbarrier *m)
{
    if (m->pending < 0 || m->expected < 0)
        return fault_illegal(warp, op, lane, FINDING_TRAP, "more arrivals at an mbarrier than it expects");
    if (m->pending > MOST_COUNT || m->bytes > MOST_COUNT || m->bytes < -MOST_COUNT)
        return fault_illegal(warp, op, lane, FINDING_TRAP, "an mbarrier's count is beyond %d", MOST_COUNT);
    if (!m->pending && !m->bytes) {
        m->phase ^= 1;
        m->pending = m->expected;
        observe_phase(SYNC_PHASE_END, warp, op, 1u << lane, m->place);
    }
    memcpy(m->place, &(uint64_t){bits_of(m)}, sizeof(uint64_t));
    warp->block->member->cluster->events++;
    return true;
}

static uint8_t *place_at(struct warp *warp, const struct op *op, uint32_t lane, uint64_t address)
{
    const struct extent extent = {address, sizeof(uint64_t), sizeof(uint64_t), INTENT_ATOMIC, PTX_SHARED};
    return reach_extent(warp, op, lane, &extent);
}

/* Typically one thread destroys a barrier that the others have yet to leave. It goes on working for them. */
static void report_use_after_end(struct warp *warp, const struct op *op, uint32_t lane)
{
    const struct finding finding = {
        .kind = FINDING_UNINITIALIZED,
        .message = "use of an mbarrier that has been invalidated",
        .detail =
            "mbarrier.inval, which cuda::barrier's destructor runs, must come after every thread's last "
            "use: put __syncthreads() before it",
    };
    warp_report(warp, op, 1u << lane, &finding);
}

static bool open_at(struct warp *warp, const struct op *op, uint32_t lane, uint64_t address,
                    struct mbarrier *m)
{
    uint8_t *place = place_at(warp, op, lane, address);
    if (!place)
        return false;
    *m = load(place);
    if (m->mark == MARK_ENDED)
        report_use_after_end(warp, op, lane);
    return m->mark == MARK_LIVE || m->mark == MARK_ENDED ||
           fault_illegal(warp, op, lane, FINDING_UNINITIALIZED, "use of an mbarrier that is not initialised");
}

static bool open_own(struct warp *warp, const struct op *op, uint32_t lane, struct mbarrier *m)
{
    return open_at(warp, op, lane, source_pair(warp, op, MBARRIER_ADDRESS, lane), m);
}

static bool has_copies_in_flight(const struct tracker *tracker)
{
    return tracker->bytes || tracker->arrivals.count;
}

/* Completes the copies that signal it. */
static bool collect_copies(struct warp *warp, const struct op *op, uint32_t lane, struct mbarrier *m)
{
    struct tracker *tracker = tracker_of(warp, m->place);
    if (!has_copies_in_flight(tracker))
        return true;
    m->bytes -= tracker->bytes;
    m->pending -= (int64_t)tracker->arrivals.count;
    tracker->hasty_warps = ALL_LANES;
    tracker_deliver(tracker);
    observe_phase(SYNC_COPIES_LAND, warp, op, 1u << lane, m->place);
    return store(warp, op, lane, m);
}

/* Completes the tensor cores' work up to the next commit on the way to this mbarrier, which arrives at its
 * own. */
static bool land_commit(struct warp *warp, const struct op *op, uint32_t lane, const uint8_t *toward)
{
    struct mbarrier m = load(complete_next_commit(warp, toward));
    if (m.mark != MARK_LIVE && m.mark != MARK_ENDED)
        return true;
    if (!m.pending && !collect_copies(warp, op, lane, &m))
        return false;
    m.pending--;
    tracker_of(warp, m.place)->hasty_warps = ALL_LANES;
    return store(warp, op, lane, &m);
}

static bool land_all_commits(struct warp *warp, const struct op *op, uint32_t lane, const uint8_t *place)
{
    while (is_committed_to(warp, place))
        if (!land_commit(warp, op, lane, place))
            return false;
    return true;
}

/* Completes what its current phase waits for. */
static bool collect(struct warp *warp, const struct op *op, uint32_t lane, struct mbarrier *m)
{
    const uint64_t phase = m->phase;
    if (!collect_copies(warp, op, lane, m))
        return false;
    for (; m->phase == phase && m->pending && is_committed_to(warp, m->place); *m = load(m->place))
        if (!land_commit(warp, op, lane, m->place))
            return false;
    return true;
}

struct tracker *mbarrier_tracker(struct warp *warp, const struct op *op, uint32_t lane, uint64_t address)
{
    struct mbarrier m;
    return open_at(warp, op, lane, address, &m) ? tracker_of(warp, m.place) : NULL;
}

const struct op *exec_mbarrier_init(struct warp *warp, const struct op *op)
{
    EACH_LANE (lane, warp->active) {
        const uint32_t count = source_row(warp, op, MBARRIER_COUNT)[lane];
        struct mbarrier m = {.place = place_at(warp, op, lane, source_pair(warp, op, MBARRIER_ADDRESS, lane)),
                             .pending = count,
                             .expected = count,
                             .mark = MARK_LIVE};
        if (!m.place || !land_all_commits(warp, op, lane, m.place))
            return NULL;
        if (!count || count > MOST_COUNT)
            return fault_illegal(warp, op, lane, FINDING_TRAP, "an mbarrier for %u arrivals, not 1 to %d",
                                 count, MOST_COUNT);
        struct tracker *tracker = tracker_of(warp, m.place);
        tracker->hasty_warps = 0;
        tracker_deliver(tracker);
        store(warp, op, lane, &m);
    }
    return op + 1;
}

const struct op *exec_mbarrier_inval(struct warp *warp, const struct op *op)
{
    EACH_LANE (lane, warp->active) {
        uint8_t *place = place_at(warp, op, lane, source_pair(warp, op, MBARRIER_ADDRESS, lane));
        if (!place || !land_all_commits(warp, op, lane, place))
            return NULL;
        struct mbarrier m = load(place);
        if (m.mark != MARK_LIVE)
            continue;
        m.mark = MARK_ENDED;
        if (!collect(warp, op, lane, &m))
            return NULL;
        memcpy(place, &(uint64_t){bits_of(&m)}, sizeof(uint64_t));
    }
    return op + 1;
}

/* The running lanes from this one on, for as long as they name its mbarrier and their counts fit in `room`.
 */
static uint32_t lanes_alike(const struct warp *warp, const struct op *op, uint32_t first, int64_t room)
{
    uint32_t lanes = 1u << first;
    EACH_LANE (lane, warp->active >> first << first) {
        room -= source_row(warp, op, MBARRIER_COUNT)[lane];
        if (room < 0 ||
            source_pair(warp, op, MBARRIER_ADDRESS, lane) != source_pair(warp, op, MBARRIER_ADDRESS, first))
            break;
        lanes |= 1u << lane;
    }
    return lanes;
}

const struct op *exec_mbarrier_update(struct warp *warp, const struct op *op)
{
    uint32_t untold = warp->launch->observers ? warp->active : 0;
    EACH_LANE (lane, warp->active) {
        const uint32_t count = source_row(warp, op, MBARRIER_COUNT)[lane];
        struct mbarrier m;
        /* An arrival that does not fit belongs to the next phase, so the program knows this one is over. */
        if (!open_own(warp, op, lane, &m) || (count > m.pending && !collect(warp, op, lane, &m)))
            return NULL;
        if (count && (untold >> lane & 1)) {
            const uint32_t lanes = lanes_alike(warp, op, lane, m.pending);
            observe_phase(SYNC_PHASE_ARRIVE, warp, op, lanes, m.place);
            untold &= ~lanes;
        }
        const uint64_t token = bits_of(&m);
        m.bytes += (int32_t)source_row(warp, op, MBARRIER_BYTES)[lane];
        m.expected -= source_row(warp, op, MBARRIER_DROPPED)[lane];
        m.pending -= count;
        if (!store(warp, op, lane, &m))
            return NULL;
        result_row(warp, op, 0)[lane] = (uint32_t)token;
        result_row(warp, op, 1)[lane] = (uint32_t)(token >> 32);
    }
    return op + 1;
}

/* Asynchronous work takes long enough on a card for every waiting warp to see each phase, and programs rely
 * on that. So before a warp ends a further phase, one of its tests fails, which gives the others a turn. */
static bool must_wait_once(struct warp *warp, uint8_t *place)
{
    struct tracker *tracker = tracker_of(warp, place);
    if (!(tracker->hasty_warps >> warp->index & 1) || count_lanes(warp->block->live) == 1)
        return false;
    tracker->hasty_warps &= ~(1u << warp->index);
    warp->block->member->cluster->events++;
    return true;
}

const struct op *exec_mbarrier_test(struct warp *warp, const struct op *op)
{
    uint32_t complete = 0, told = 0;
    uint64_t opened = 0, awaited = 0;
    struct mbarrier m = {0};
    bool collected = false;
    EACH_LANE (lane, warp->active) {
        const uint64_t address = source_pair(warp, op, MBARRIER_ADDRESS, lane);
        const uint32_t parity = source_row(warp, op, MBARRIER_PARITY)[lane] & 1;
        if (!m.place || address != opened) {
            if (complete != told)
                observe_phase(SYNC_PHASE_PASS, warp, op, complete & ~told, m.place);
            told = complete;
            if (!open_at(warp, op, lane, opened = address, &m))
                return NULL;
            collected = false;
        }
        if (m.phase == parity && !collected &&
            !(collected = must_wait_once(warp, m.place) || collect(warp, op, lane, &m)))
            return NULL;
        if (m.phase != parity)
            complete |= 1u << lane;
        else if (!awaited)
            awaited = address;
    }
    if (complete != told)
        observe_phase(SYNC_PHASE_PASS, warp, op, complete & ~told, m.place);
    set_predicate(warp, op->d[0], complete, warp->active);
    if (complete != warp->active)
        cluster_note_stall(warp, op, warp->active & ~complete, awaited);
    return op + 1;
}

const struct op *exec_mbarrier_track(struct warp *warp, const struct op *op)
{
    uint32_t untold = warp->launch->observers ? warp->active : 0;
    EACH_LANE (lane, warp->active) {
        struct mbarrier m;
        if (!open_own(warp, op, lane, &m))
            return NULL;
        m.pending += source_row(warp, op, MBARRIER_COUNT)[lane];
        if (!store(warp, op, lane, &m))
            return NULL;
        struct transfer_queue *queue = transfers_of(warp, lane, QUEUE_PLAIN);
        struct tracker *tracker = tracker_of(warp, m.place);
        ARRAY_PUSH(tracker->arrivals, (struct arrival){queue, queue->delivered + queue->pending.count});
        if (untold >> lane & 1) {
            const uint32_t lanes = lanes_alike(warp, op, lane, INT64_MAX);
            observe_phase(SYNC_COPIES_TRACKED, warp, op, lanes, m.place);
            untold &= ~lanes;
        }
    }
    return op + 1;
}

bool mbarrier_is_quiescent(const struct warp *warp, uint64_t address, uint32_t *phase)
{
    uint8_t *place = locate(warp, 0, address, sizeof(uint64_t), INTENT_READ, PTX_SHARED).bytes;
    if (!place)
        return false;
    const struct mbarrier m = load(place);
    *phase = (uint32_t)m.phase;
    return (m.mark == MARK_LIVE || m.mark == MARK_ENDED) && !has_copies_in_flight(tracker_of(warp, place)) &&
           !is_committed_to(warp, place);
}

void mbarrier_describe_wait(struct text *out, const struct warp *warp, uint64_t address)
{
    uint8_t *place = locate(warp, 0, address, sizeof(uint64_t), INTENT_READ, PTX_SHARED).bytes;
    if (!place)
        return;
    const struct mbarrier m = load(place);
    describe_shared_address(out, warp, address);
    text_printf(
        out, ", an mbarrier whose phase of parity %" PRIu64 " lacks %" PRId64 " of %" PRId64 " arrivals and ",
        m.phase, m.pending, m.expected);
    if (m.bytes < 0)
        text_printf(out, "has %" PRId64 " bytes more than it expects", -m.bytes);
    else
        text_printf(out, "%" PRId64 " bytes", m.bytes);
}
