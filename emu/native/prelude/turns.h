/* The ends of a warp's turn: its exit, and a barrier that other warps have yet to reach. Going on with the
 * next warp here costs a fraction of what the scheduler would. These are for a warp whose live lanes all run.
 */

#define IN_BLOCK(type, field) FIELD(type, block, BLOCK_##field)

/* As exec_exit. False, with nothing done, if the interpreter must. */
INLINE bool exit_warp(uint8_t *warp)
{
    uint8_t *const block = BLOCK;
    if (UNLIKELY(IN_BLOCK(uint32_t, BUSY_BARRIERS)))
        return false;
    IN_BLOCK(uint32_t, LIVE) &= ~(1u << WORD(WARP_INDEX));
    WORD(WARP_ACTIVE) = WORD(WARP_IDLE) = WORD(WARP_LIVE) = 0;
    return true;
}

/* Likewise, as sync_threads. */
INLINE bool wait_at_barrier(uint8_t *warp, const struct op *op, uint32_t number)
{
    uint8_t *const block = BLOCK, *const barrier = block + BLOCK_BARRIERS + number * BARRIER_BYTES;
    const uint32_t waiting = FIELD(uint32_t, barrier, BARRIER_WAITING) | 1u << WORD(WARP_INDEX);
    if (waiting == IN_BLOCK(uint32_t, LIVE) || UNLIKELY(FIELD(uint32_t, barrier, BARRIER_EXPECTED)))
        return false;
    FIELD(const struct op *, warp, WARP_WAITING + PATH_AT) = op;
    WORD(WARP_WAITING + PATH_LANES) = WORD(WARP_LIVE);
    WORD(WARP_WAITING + PATH_WAIT) = WAIT_BARRIER;
    WORD(WARP_WAITING_COUNT) = 1;
    WORD(WARP_ACTIVE) = WORD(WARP_IDLE) = 0;
    FIELD(bool, warp, WARP_ARRIVED) = true;
    FIELD(uint32_t, barrier, BARRIER_ARRIVALS)++;
    FIELD(uint32_t, barrier, BARRIER_WAITING) = waiting;
    IN_BLOCK(uint32_t, BUSY_BARRIERS) |= 1u << number;
    return true;
}

/* As the end of run_warp, and its start for the round's next warp, which this gives. NULL, with nothing done,
 * if there is none or it is in no plain state. */
INLINE uint8_t *pass_turn(uint8_t *ended)
{
    uint8_t *const block = FIELD(uint8_t *, ended, WARP_BLOCK);
    const uint32_t runnable = IN_BLOCK(uint32_t, RUNNABLE) & ~(1u << FIELD(uint32_t, ended, WARP_INDEX)),
                   awaiting = IN_BLOCK(uint32_t, AWAITING_TURN) & runnable;
    if (!awaiting)
        return 0;
    uint8_t *const warp = FIELD(uint8_t *, block, BLOCK_WARPS + sizeof warp * first_lane(awaiting));
    const int32_t fuel = FIELD(int32_t, ended, WARP_FUEL);
    if (UNLIKELY(WORD(WARP_READY_COUNT) != 1) || UNLIKELY(FIELD(bool, warp, WARP_SHADOWED)) ||
        UNLIKELY(WORD(WARP_REPEATS) >= REPEATS_OF_A_SPIN))
        return 0;
    if (fuel > 0 && fuel != FUEL_PER_TURN)
        IN_BLOCK(uint64_t, CYCLES) += (uint64_t)(FUEL_PER_TURN - fuel) * CYCLES_PER_FUEL;
    IN_BLOCK(uint32_t, RUNNABLE) = runnable;
    IN_BLOCK(uint32_t, AWAITING_TURN) = awaiting & (awaiting - 1);
    IN_BLOCK(uint8_t *, RUNNING) = warp;
    HOST(warp) = HOST(ended);
    WORD(WARP_STATE) = WARP_RUNNING;
    WORD(WARP_FUEL) = FUEL_PER_TURN;
    WORD(WARP_READY_COUNT) = 0;
    FIELD(uintptr_t, warp, WARP_REJOIN) = NO_REJOIN;
    set_active(warp, WORD(WARP_READY + PATH_LANES));
    return warp;
}

/* At the label `turn_ended`. */
#define TAKE_NEXT_TURN()                                                                                    \
    do {                                                                                                    \
        if (!(warp = pass_turn(warp)))                                                                      \
            return 0;                                                                                       \
        active = WORD(WARP_ACTIVE);                                                                         \
        others = 0;                                                                                         \
        number = (uint32_t)((size_t)(FIELD(const uint8_t *, warp, WARP_READY + PATH_AT) - ops) / OP_BYTES); \
        goto dispatch;                                                                                      \
    } while (0)
