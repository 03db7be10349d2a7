/* A warp as generated code sees it. The generator defines the offset of each field that is named here, and
 * every function has the variables `warp`, `ops` and `active`. */

#define FIELD(type, base, offset) (*(type *)((base) + (offset)))
#define ROW(at) ((u32v *)(warp + (at)))
#define WORD(at) FIELD(uint32_t, warp, at)
#define HOST(warp) FIELD(const struct native_host *, warp, WARP_HOST)
#define BLOCK FIELD(uint8_t *, warp, WARP_BLOCK)
#define BLOCK_ID(axis) FIELD(uint32_t, BLOCK, BLOCK_IDS + 4 * (axis))
#define OP(number) ((const struct op *)(ops + OP_BYTES * (number)))

/* Has the interpreter go on at an op. */
#define LEAVE_AT(number)   \
    do {                   \
        next = OP(number); \
        goto leave;        \
    } while (0)

/* Runs one op by its handler. */
#define CALL(number)                                                                                        \
    do {                                                                                                    \
        if (UNLIKELY((next = HOST(warp)->call((struct warp *)warp, OP(number), active)) != OP(number + 1))) \
            goto stop;                                                                                      \
    } while (0)

/* Lanes that wait further on in the code become paths of the warp. */
#define PARK(number, lanes) \
    if (lanes)              \
    HOST(warp)->add_ready((struct warp *)warp, OP(number), lanes)

INLINE void set_active(uint8_t *warp, uint32_t lanes)
{
    WORD(WARP_ACTIVE) = lanes;
    WORD(WARP_IDLE) = WORD(WARP_LIVE) & ~lanes;
}

/* What lane 0 would have, if the lanes of a row differ by `stride`. */
INLINE uint32_t base_of(const u32v *row, uint32_t lanes, uint32_t stride)
{
    const uint32_t lane = first_lane(lanes | 1u << 31);
    return ((const uint32_t *)row)[lane] - lane * stride;
}

/* Whether any of the lanes lacks what compiled code assumes. */
INLINE bool is_off_line(const u32v *row, uint32_t lanes, uint32_t base, uint32_t stride, uint32_t zeros)
{
    u32v wrong = {0};
    if (LIKELY(lanes == ALL_LANES)) {
        EACH_CHUNK (i)
            wrong |= row[i] ^ (lane_numbers(i) * stride + base);
    } else {
        EACH_CHUNK (i)
            wrong |= in_lanes(lanes, i, row[i] ^ (lane_numbers(i) * stride + base), splat(0));
    }
    return (lanes && (base & zeros)) || any_bit(wrong);
}

#define LOAD_SCALAR(variable, at, lanes, stride, zeros) \
    variable = base_of(ROW(at), lanes, stride);         \
    wrong |= is_off_line(ROW(at), lanes, variable, stride, zeros)

#define LOAD_PREDICATE(variable, at, lanes)        \
    variable = WORD(at) & (lanes) ? ALL_LANES : 0; \
    wrong |= (WORD(at) ^ variable) & (lanes)

#define REGION(name) static const struct op *name(uint8_t *warp, const uint8_t *ops, uint32_t number)

/* `others` are the live lanes that are in none of its masks. `spare` is for the operands of functions that
 * take rows. */
#define REGION_VARIABLES(spare_rows)                                    \
    uint8_t *const caches = FIELD(uint8_t *, warp, WARP_BOUNDS_CACHES); \
    uint32_t active = WORD(WARP_ACTIVE), others = 0, wrong = 0;         \
    const struct op *next;                                              \
    u32v spare[spare_rows * CHUNKS]
