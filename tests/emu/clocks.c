/* The race check's clocks and sets of work, against plain arrays. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/alloc.h"
#include "emu/state/work_order.h"
#include "tools/race/clock.h"

static uint32_t below(uint64_t *seed, uint32_t bound)
{
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*seed >> 33) % bound;
}

enum { CLOCKS = 6, GROUP = 64, AGENTS = 4 * GROUP };

/* Groups of agents lie far apart, as blocks do. */
static uint64_t number_of(uint32_t agent) { return (uint64_t)(agent / GROUP * 5 + 1) << 33 | agent % GROUP; }

static void advance(uint32_t *times, uint32_t agent, uint32_t time)
{
    times[agent] = (uint32_t)max_u64(times[agent], time);
}

static void clocks_hold_the_greatest_time_of_each_agent(void **state)
{
    (void)state;
    struct clock *clocks[CLOCKS] = {0};
    uint32_t times[CLOCKS][AGENTS] = {0};
    uint64_t seed = 1;
    for (uint32_t step = 0; step < 20000; step++) {
        const uint32_t own = below(&seed, CLOCKS), other = below(&seed, CLOCKS), choice = below(&seed, 10),
                       time = 1 + step / 50 + below(&seed, 4), bits = below(&seed, 7),
                       agent = below(&seed, AGENTS);
        if (choice < 3) {
            clock_advance(&clocks[own], number_of(agent >> bits << bits), bits, time);
            for (uint32_t i = 0; i < 1u << bits; i++)
                advance(times[own], (agent >> bits << bits) + i, time);
        } else if (choice < 6) {
            const uint32_t lanes = (below(&seed, INT32_MAX) << bits) | (choice == 3 ? 0xff00ffff : 0);
            clock_advance_lanes(&clocks[own], number_of(agent / 32 * 32), lanes, time);
            for (uint32_t lane = 0; lane < 32; lane++)
                advance(times[own], agent / 32 * 32 + lane, lanes >> lane & 1 ? time : 0);
        } else if (choice < 9) {
            clock_join(&clocks[own], clocks[other]);
            for (uint32_t i = 0; i < AGENTS; i++)
                advance(times[own], i, times[other][i]);
        } else {
            clock_clear(&clocks[own]);
            memset(times[own], 0, sizeof times[own]);
        }
        for (uint32_t i = 0; i < AGENTS; i++) {
            assert_false(clock_knows(clocks[own], number_of(i), times[own][i]));
            assert_true(!times[own][i] || clock_knows(clocks[own], number_of(i), times[own][i] - 1));
        }
    }
    for (uint32_t i = 0; i < CLOCKS; i++)
        clock_clear(&clocks[i]);
}

static void predecessors_are_exact(void **state)
{
    (void)state;
    enum { STREAMS = 5, PIECES = 3000 };
    struct work_order order = {.lock = PTHREAD_MUTEX_INITIALIZER};
    struct emu_predecessors sets[STREAMS] = {0};
    static struct emu_work_id ids[PIECES];
    static bool members[STREAMS][PIECES];
    uint64_t seed = 1;
    for (uint32_t piece = 0; piece < PIECES; piece++) {
        const uint32_t own = below(&seed, STREAMS);
        const bool follows_all = !below(&seed, 700);
        for (uint32_t other = 0; other < STREAMS; other++) {
            if (other == own || (!follows_all && below(&seed, 200)))
                continue;
            emu_predecessors_join(&sets[own], &sets[other]);
            for (uint32_t i = 0; i < piece; i++)
                members[own][i] |= members[other][i];
        }
        ids[piece] = work_begin(&order, &sets[own]);
        members[own][piece] = true;
        for (uint32_t i = 0; i <= piece; i++)
            assert_int_equal(predecessors_has(&sets[own], ids[i]), members[own][i]);
        assert_in_range(sets[own].latest.count, 1, 4 * STREAMS);
    }
    for (uint32_t i = 0; i < STREAMS; i++)
        emu_predecessors_clear(&sets[i]);
    emu_predecessors_clear(&order.started);
}

/* The host waits for all streams now and then. Work that was submitted before such a wait may start after it.
 */
static void waiting_for_many_streams_leaves_a_small_set(void **state)
{
    (void)state;
    enum { STREAMS = 40, PIECES = 2000, PIECES_PER_WAIT = 200 };
    struct work_order order = {.lock = PTHREAD_MUTEX_INITIALIZER};
    struct emu_predecessors sets[STREAMS] = {0}, host = {0};
    static struct emu_work_id ids[PIECES];
    static bool members[STREAMS][PIECES];
    uint64_t seed = 1;
    for (uint32_t piece = 0, awaited = 0; piece < PIECES; piece++) {
        const uint32_t own = below(&seed, STREAMS);
        if (below(&seed, 3)) {
            emu_predecessors_join(&sets[own], &host);
            memset(members[own], true, awaited);
        }
        ids[piece] = work_begin(&order, &sets[own]);
        members[own][piece] = true;
        for (uint32_t i = 0; i <= piece; i++)
            assert_int_equal(predecessors_has(&sets[own], ids[i]), members[own][i]);
        if (piece % PIECES_PER_WAIT != PIECES_PER_WAIT - 1)
            continue;
        for (uint32_t i = 0; i < STREAMS; i++) {
            emu_predecessors_join(&host, &sets[i]);
            predecessors_compact(&order, &host);
        }
        awaited = piece + 1;
        assert_int_equal(host.latest.count, 1);
    }
    for (uint32_t i = 0; i < STREAMS; i++)
        emu_predecessors_clear(&sets[i]);
    emu_predecessors_clear(&host);
    emu_predecessors_clear(&order.started);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(clocks_hold_the_greatest_time_of_each_agent),
                                       cmocka_unit_test(predecessors_are_exact),
                                       cmocka_unit_test(waiting_for_many_streams_leaves_a_small_set)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
