#include "emu/isa/warp/memory.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "emu/isa/scalar/scalar.h"
#include "emu/memory/access.h"
#include "emu/memory/marked_memory.h"
#include "emu/quiescence.h"
#include "emu/state/block.h"
#include "emu/state/fault.h"
#include "emu/state/lane_stack.h"
#include "emu/state/launch.h"
#include "emu/state/observer.h"
#include "emu/state/seed.h"
#include "ptx_parser/float_format.h"

enum { MOST_WORDS = 8 };

typedef uint32_t word_quad __attribute__((vector_size(16), may_alias));

/* Up to 16 bytes move in one piece, as on a card: look-back scans publish a flag and a value that way. */
static void copy_whole(void *to, const void *from, uint32_t size)
{
    switch (size) {
    case 1:
        __atomic_store_n((uint8_t *)to, __atomic_load_n((const uint8_t *)from, __ATOMIC_RELAXED),
                         __ATOMIC_RELAXED);
        break;
    case 2:
        __atomic_store_n((uint16_t *)to, __atomic_load_n((const uint16_t *)from, __ATOMIC_RELAXED),
                         __ATOMIC_RELAXED);
        break;
    case 4:
        __atomic_store_n((uint32_t *)to, __atomic_load_n((const uint32_t *)from, __ATOMIC_RELAXED),
                         __ATOMIC_RELAXED);
        break;
    case 8:
        __atomic_store_n((uint64_t *)to, __atomic_load_n((const uint64_t *)from, __ATOMIC_RELAXED),
                         __ATOMIC_RELAXED);
        break;
    default:
        for (uint32_t i = 0; i < size / 16; i++)
            ((volatile word_quad *)to)[i] = ((const volatile word_quad *)from)[i];
    }
}

/* One lane's data, at every width that it is handled in. */
union data {
    unsigned __int128 whole;
    word_quad quads[MOST_WORDS / 4];
    uint64_t pairs[MOST_WORDS / 2];
    uint32_t words[MOST_WORDS];
    uint16_t halves[2 * MOST_WORDS];
    uint8_t bytes[4 * MOST_WORDS];
};

static union data read_location(struct location from, uint32_t size)
{
    union data data = {0};
    if (from.word_stride == 4 || size <= 4)
        copy_whole(&data, from.bytes, size);
    else
        for (uint32_t i = 0; i < size / 4; i++)
            memcpy(&data.words[i], from.bytes + (size_t)i * from.word_stride, 4);
    return data;
}

static void write_location(struct location to, const union data *data, uint32_t size)
{
    if (to.word_stride == 4 || size <= 4)
        copy_whole(to.bytes, data, size);
    else
        for (uint32_t i = 0; i < size / 4; i++)
            memcpy(to.bytes + (size_t)i * to.word_stride, &data->words[i], 4);
}

static union data read_sources(const struct warp *warp, const struct insn *insn, uint32_t lane,
                               uint32_t operand)
{
    union data data = {0};
    const uint32_t words = (insn->access.size + 3) / 4, first = SOURCE_DATA + operand * words;
    for (uint32_t i = 0; i < words && first + i < insn->source_count; i++)
        data.words[i] = row(warp, insn->sources[first + i]->at)[lane];
    return data;
}

static void write_results(struct warp *warp, const struct insn *insn, uint32_t lane, const union data *data)
{
    for (uint32_t i = 0; i < insn->result_count; i++)
        row(warp, insn->results[i]->at)[lane] = data->words[i];
}

/* A lock would not do: it must be atomic against the plain stores of other workers too. */
#ifdef __x86_64__
__attribute__((target("cx16"), noinline))
#endif
static bool
compare_exchange_128(uint8_t *bytes, union data *expected, const union data *desired)
{
    const unsigned __int128 assumed = expected->whole;
    expected->whole = __sync_val_compare_and_swap((unsigned __int128 *)bytes, assumed, desired->whole);
    return expected->whole == assumed;
}

/* x86 moves 16 aligned bytes in one piece. Arm promises that only of an exchange. */
static bool may_tear(const struct warp *warp, const struct insn *insn, uint32_t lane)
{
#ifdef __x86_64__
    const bool quads_are_whole = true;
#else
    const bool quads_are_whole = false;
#endif
    return !quads_are_whole && insn->access.size == 16 && is_strong(insn) &&
           !is_object_window((uint32_t)(lane_address(warp, insn, lane) >> 32));
}

void note_polled(struct warp *warp, const struct op *op, uint32_t lanes, uint64_t address,
                 const uint32_t *results)
{
    warp->active = lanes;
    warp->block->outside_events +=
        !is_object_window((uint32_t)(address >> 32)) && !emu_sees_every_write(address);
    warp_note_poll(warp, op,
                   (uint32_t)address + results[first_lane(lanes)] * 0x85ebca6bu +
                       results[last_lane(lanes)] * 0xc2b2ae35u);
}

const struct op *exec_polled(struct warp *warp, const struct op *op)
{
    note_polled(warp, op, warp->active, lane_address(warp, op->insn, first_lane(warp->active)),
                row(warp, op->d[0]));
    return op + 1;
}

const struct op *exec_load(struct warp *warp, const struct op *op)
{
    const struct insn *insn = op->insn;
    struct location from[WARP_SIZE];
    if (!locate_lanes(warp, op, from) || !read_needs_no_shadow(warp, op, from))
        return NULL;
    EACH_LANE (lane, warp->active) {
        /* Lanes that choose between two arrays come here, so words have a short way. */
        if (insn->access.size == 4 && insn->result_count) {
            copy_whole(&row(warp, insn->results[0]->at)[lane], from[lane].bytes, 4);
            continue;
        }
        union data data = read_location(from[lane], insn->access.size);
        if (may_tear(warp, insn, lane))
            compare_exchange_128(from[lane].bytes, &data, &data);
        write_results(warp, insn, lane, &data);
    }
    atomic_thread_fence(memory_order_acquire);
    return op + 1;
}

const struct op *exec_store(struct warp *warp, const struct op *op)
{
    const struct insn *insn = op->insn;
    struct location to[WARP_SIZE];
    if (!locate_lanes(warp, op, to))
        return NULL;
    define_stored(warp, op, to);
    atomic_thread_fence(memory_order_release);
    uint8_t lanes[WARP_SIZE];
    for (uint32_t count = lanes_in_turn(warp, lanes), i = 0; i < count; i++) {
        const union data data = read_sources(warp, insn, lanes[i], 0);
        if (may_tear(warp, insn, lanes[i]))
            for (union data seen = {0}; !compare_exchange_128(to[lanes[i]].bytes, &seen, &data);)
                continue;
        else
            write_location(to[lanes[i]], &data, insn->access.size);
    }
    return op + 1;
}

/* One element of an atomic's new value. */
static uint64_t update_element(const struct ptx_instruction *in, enum ptx_type type, bool shared,
                               uint64_t old, uint64_t operand)
{
    if (ptx_type_class(type) != PTX_FLOAT)
        return combine_integers(in->modifiers.operation, type, old, operand);
    const enum ptx_operation operation = in->modifiers.operation;
    const struct ptx_instruction arithmetic = {
        .opcode = operation == PTX_MIN   ? OP_fmin
                  : operation == PTX_MAX ? OP_fmax
                                         : OP_fadd,
        .type = (uint8_t)type,
        .modifiers.classes = type == PTX_F32 && !shared ? M_FTZ : 0,
    };
    return (arithmetic.opcode == OP_fadd ? eval_fadd : eval_fmin_fmax)(
        &arithmetic, (struct operands){.a = old, .b = operand});
}

static union data updated(const struct insn *insn, bool shared, const union data *old, const union data *b,
                          const union data *c)
{
    const struct ptx_instruction *in = &insn->ptx;
    if (in->modifiers.operation == PTX_CAS)
        return memcmp(old->bytes, b->bytes, insn->access.size) != 0 ? *old : *c;
    if (in->modifiers.operation == PTX_EXCH)
        return *b;
    const enum ptx_type type = in->type == PTX_F16X2 ? PTX_F16 : in->type == PTX_BF16X2 ? PTX_BF16 : in->type;
    const uint32_t step = ptx_type_bits(type) / 8;
    union data result = {0};
    for (uint32_t at = 0; at < insn->access.size; at += step) {
        uint64_t element = 0, operand = 0;
        memcpy(&element, old->bytes + at, step);
        memcpy(&operand, b->bytes + at, step);
        element = update_element(in, type, shared, element, operand);
        memcpy(result.bytes + at, &element, step);
    }
    return result;
}

static bool compare_exchange(uint8_t *bytes, union data *expected, const union data *desired, uint32_t size)
{
    switch (size) {
    case 2:
        return __atomic_compare_exchange_n((uint16_t *)bytes, expected->halves, desired->halves[0], false,
                                           __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    case 4:
        return __atomic_compare_exchange_n((uint32_t *)bytes, expected->words, desired->words[0], false,
                                           __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    case 8:
        return __atomic_compare_exchange_n((uint64_t *)bytes, expected->pairs, desired->pairs[0], false,
                                           __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    default: return compare_exchange_128(bytes, expected, desired);
    }
}

static union data slice(const union data *data, uint32_t at, uint32_t size)
{
    union data part = {0};
    memcpy(&part, data->bytes + at, size);
    return part;
}

/* Returns the old value. */
static union data update_atomically(const struct insn *insn, uint8_t *bytes, const union data *b,
                                    const union data *c)
{
    const uint32_t size = insn->access.size;
    /* A vector is atomic only element by element. */
    const uint32_t piece = size < 8 || insn->ptx.type == PTX_B128 ? size : 8;
    union data old = read_location((struct location){bytes, 4}, size);
    for (uint32_t at = 0; at < size; at += piece) {
        union data seen = slice(&old, at, piece), wanted;
        do {
            memcpy(old.bytes + at, &seen, piece);
            const union data new = updated(insn, false, &old, b, c);
            wanted = slice(&new, at, piece);
        } while (!compare_exchange(bytes + at, &seen, &wanted, piece));
    }
    return old;
}

void reduce_into(uint8_t *to, const uint8_t *from, uint32_t size, enum ptx_operation operation,
                 enum ptx_type type)
{
    const struct insn reduction = {.ptx = {.modifiers.operation = (uint8_t)operation, .type = (uint8_t)type},
                                   .access.size = ptx_type_bits(type) / 8};
    for (uint32_t at = 0; at < size; at += reduction.access.size) {
        union data operand = {0};
        memcpy(&operand, from + at, reduction.access.size);
        update_atomically(&reduction, to + at, &operand, &operand);
    }
}

const struct op *exec_atomic(struct warp *warp, const struct op *op)
{
    const struct insn *insn = op->insn;
    struct location at[WARP_SIZE];
    if (!locate_lanes(warp, op, at) || !read_needs_no_shadow(warp, op, at))
        return NULL;
    uint8_t lanes[WARP_SIZE];
    for (uint32_t count = lanes_in_turn(warp, lanes), i = 0; i < count; i++) {
        const uint32_t lane = lanes[i];
        const union data b = read_sources(warp, insn, lane, 0), c = read_sources(warp, insn, lane, 1);
        union data old;
        /* Only this host thread can reach shared and local memory. */
        if (is_object_window((uint32_t)(lane_address(warp, insn, lane) >> 32))) {
            old = read_location(at[lane], insn->access.size);
            const union data new = updated(insn, true, &old, &b, &c);
            write_location(at[lane], &new, insn->access.size);
        } else {
            old = update_atomically(insn, at[lane].bytes, &b, &c);
        }
        write_results(warp, insn, lane, &old);
    }
    return op + 1;
}

const struct op *exec_fence(struct warp *warp, const struct op *op)
{
    /* A block runs on one host thread. */
    if (op->insn->ptx.modifiers.scope > PTX_CTA)
        atomic_thread_fence(memory_order_seq_cst);
    warp->polled = true;
    if (warp->launch->observers)
        observe_sync(
            &(struct warp_sync){.kind = SYNC_FENCE, .warp = warp, .insn = op->insn, .lanes = warp->active});
    return op + 1;
}

const struct op *exec_argument(struct warp *warp, const struct op *op)
{
    uint32_t word = 0;
    memcpy(&word, warp->launch->arguments + op->insn->argument.offset, op->insn->argument.size);
    fill_row(warp, op->d[0], word, warp->active);
    return op + 1;
}

const struct op *fault_stack_overflow(struct warp *warp, const struct op *op, uint32_t lanes, uint64_t bytes)
{
    char detail[192];
    snprintf(detail, sizeof detail,
             "%u recursive calls need at least %" PRIu64 " bytes, and a thread's stack has %" PRIu64
             "; cudaDeviceSetLimit(cudaLimitStackSize, BYTES) raises that",
             warp_stack(warp, first_lane(lanes))->depth, bytes, warp->launch->stack_bytes);
    const struct finding finding = {
        .kind = FINDING_STACK_OVERFLOW, .message = "stack overflow", .detail = detail};
    return warp_fault(warp, op, lanes, EMU_STACK_OVERFLOW, &finding);
}

const struct op *exec_alloca(struct warp *warp, const struct op *op)
{
    uint32_t overflowing = 0;
    uint64_t needed = 0;
    EACH_LANE (lane, warp->active) {
        struct lane_stack *stack = warp_stack(warp, lane);
        const uint64_t size = min_u64(pair(warp, op->s[0], op->s[1], lane), INT64_MAX),
                       total = lane_stack_used(stack) + size;
        const uint32_t address =
            total > warp->launch->stack_bytes
                ? 0
                : lane_stack_push(stack, size, op->insn->alloca.align, op->insn->alloca.variable);
        row(warp, op->d[0])[lane] = address;
        if (!address) {
            needed = overflowing ? needed : total;
            overflowing |= 1u << lane;
        }
    }
    return overflowing ? fault_stack_overflow(warp, op, overflowing, needed) : op + 1;
}

/* The stack pointer is opaque, so it is the number of objects. */
const struct op *exec_stack_save(struct warp *warp, const struct op *op)
{
    EACH_LANE (lane, warp->active)
        row(warp, op->d[0])[lane] = (uint32_t)warp_stack(warp, lane)->objects.count;
    return op + 1;
}

const struct op *exec_stack_restore(struct warp *warp, const struct op *op)
{
    EACH_LANE (lane, warp->active) {
        struct lane_stack *stack = warp_stack(warp, lane);
        stack->objects.count = min_u64(stack->objects.count, row(warp, op->s[0])[lane]);
    }
    return op + 1;
}
