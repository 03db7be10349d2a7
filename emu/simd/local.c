/* Local memory, in which word w of a lane is in row w. The optimiser has already turned accesses to a fixed
 * place into copies. */
#include "emu/isa/warp/memory.h"
#include "emu/memory/access.h"
#include "emu/simd/span.h"
#include "emu/state/launch.h"

INLINE uint32_t row_of(const struct warp *warp, uint32_t address)
{
    return warp->launch->kernel->pool_start[POOL_LOCAL] + (address & OFFSET_MASK) / 4 * ROW_BYTES;
}

INLINE bool is_allowed(const struct warp *warp, uint32_t address, uint32_t size)
{
    return !(address & (size - 1)) &&
           table_holds(&warp->launch->windows[WINDOW_LOCAL - WINDOW_SHARED], address, size);
}

static const struct op *run_plain_handler(struct warp *warp, const struct op *op)
{
    const enum insn_kind kind = op->insn->kind;
    return kind == INSN_LOAD    ? exec_load(warp, op)
           : kind == INSN_STORE ? exec_store(warp, op)
                                : exec_atomic(warp, op);
}

INLINE uint32_t mask_of(uint32_t size) { return size < 4 ? (1u << 8 * size) - 1 : UINT32_MAX; }

/* For lanes that have one address. False if a load is to go to the plain handler. */
INLINE bool follow_rows(const struct warp *warp, const struct op *op, uint32_t address)
{
    const uint32_t size = op->insn->access.size;
    const bool loads = op->insn->kind == INSN_LOAD;
    for (uint32_t word = 0; word < (size + 3) / 4; word++) {
        const uint8_t *bytes = (const uint8_t *)row(warp, row_of(warp, address) + word * ROW_BYTES);
        u32v marks = load_unaligned((const void *)mark_of(warp->marks, bytes));
        /* A byte for each running lane, with the bits of the mark that the access covers. */
        const u32v lanes = splat(warp->active) >> 4 * lane_numbers(0) & 15;
        const u32v bits = (lanes * 0x204081 & 0x01010101) * mark_bits(bytes + address % 4, size);
        if (loads && !all_zero(bits & ~marks))
            return false;
        marks |= bits;
        if (!loads)
            memcpy((void *)mark_of(warp->marks, bytes), &marks, sizeof marks);
    }
    return true;
}

INLINE void access_rows(struct warp *warp, const struct op *op, uint32_t address)
{
    const uint32_t size = op->insn->access.size, shift = address % 4 * 8, mask = mask_of(size);
    for (uint32_t word = 0; word < (size + 3) / 4; word++) {
        const uint32_t place = row_of(warp, address) + word * ROW_BYTES;
        const u32v *memory = chunks(warp, place);
        u32v result[CHUNKS];
        if (op->insn->kind == INSN_LOAD) {
            EACH_CHUNK (i)
                result[i] = memory[i] >> shift & mask;
            commit(warp, op, result_row(op, word), result);
        } else {
            EACH_CHUNK (i)
                result[i] = (memory[i] & ~(mask << shift)) |
                            (((const u32v *)data_row(warp, op, word))[i] & mask) << shift;
            write_row(warp, place, result, warp->idle);
        }
    }
}

static __attribute__((noinline)) const struct op *access_lanes(struct warp *warp, const struct op *op)
{
    const struct insn *insn = op->insn;
    const uint32_t size = insn->access.size, mask = mask_of(size);
    uint32_t offsets[WARP_SIZE]; /* a result may take the address's row */
    EACH_LANE (lane, warp->active) {
        const uint64_t address = lane_address(warp, insn, lane);
        if (address >> 32 != WINDOW_LOCAL || !is_allowed(warp, (uint32_t)address, size))
            return run_plain_handler(warp, op);
        offsets[lane] = address & OFFSET_MASK;
    }
    uint32_t *const local = row(warp, row_of(warp, 0));
    for (uint32_t word = 0; warp->marks && word < (size + 3) / 4; word++) {
        EACH_LANE (lane, warp->active) {
            const uint8_t *bytes =
                (uint8_t *)&local[(offsets[lane] / 4 + word) * WARP_SIZE + lane] + offsets[lane] % 4;
            volatile uint8_t *mark = mark_of(warp->marks, bytes);
            if (insn->kind != INSN_LOAD)
                *mark |= mark_bits(bytes, size);
            else if (mark_bits(bytes, size) & ~*mark)
                return exec_load(warp, op);
        }
    }
    for (uint32_t word = 0; word < (size + 3) / 4; word++) {
        uint32_t *reg =
            insn->kind == INSN_LOAD ? row(warp, result_row(op, word)) : (uint32_t *)data_row(warp, op, word);
        EACH_LANE (lane, warp->active) {
            uint32_t *memory = &local[(offsets[lane] / 4 + word) * WARP_SIZE + lane];
            const uint32_t shift = offsets[lane] % 4 * 8;
            if (insn->kind == INSN_LOAD)
                reg[lane] = *memory >> shift & mask;
            else
                *memory = (*memory & ~(mask << shift)) | (reg[lane] & mask) << shift;
        }
    }
    return op + 1;
}

INLINE bool all_lanes_agree(const struct warp *warp, const struct op *op, uint32_t lane)
{
    u32v wrong = {0};
    EACH_CHUNK (i) {
        u32v differences = {0};
        for (uint32_t source = SOURCE_LOW; source <= SOURCE_INDEX; source++)
            differences |= chunks(warp, op->s[source])[i] ^ row(warp, op->s[source])[lane];
        wrong |= warp->active == ALL_LANES ? differences : only_in(warp->active, i, differences);
    }
    return all_zero(wrong);
}

INLINE const struct op *access_at(struct warp *warp, const struct op *op, uint32_t lane, uint32_t address)
{
    if (!all_lanes_agree(warp, op, lane) || !is_allowed(warp, address, op->insn->access.size))
        return access_lanes(warp, op);
    if (warp->marks && !follow_rows(warp, op, address))
        return exec_load(warp, op);
    access_rows(warp, op, address);
    return run_next(warp, op);
}

const struct op *VARIANT(access_local)(struct warp *warp, const struct op *op)
{
    const uint32_t lane = first_lane(warp->active);
    return access_at(warp, op, lane, (uint32_t)lane_address(warp, op->insn, lane));
}

const struct op *VARIANT(refill_bounds_cache)(struct warp *warp, const struct op *op)
{
    const struct insn *insn = op->insn;
    const enum ptx_space space = insn->ptx.modifiers.space;
    const uint32_t lane = first_lane(warp->active);
    const uint64_t address = lane_address(warp, insn, lane);
    if (address >> 32 == WINDOW_LOCAL && insn->kind != INSN_ATOMIC && space != PTX_GLOBAL &&
        space != PTX_CONST)
        return access_at(warp, op, lane, (uint32_t)address);
    struct bounds_cache *bounds_cache = bounds_cache_of(warp, op);
    const enum cache_fill fill = bounds_cache_fill(bounds_cache, warp, insn, lane);
    if (fill != FILL_FOR_ONE_USE)
        return fill == FILL_LASTING ? op : run_plain_handler(warp, op);
    /* Whatever this goes on to run, it returns before a branch could bring it here again. */
    const struct op *next = op->run(warp, op);
    *bounds_cache = (struct bounds_cache){0};
    return next;
}
