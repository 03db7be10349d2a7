#include "emu/sched/endless_loop.h"

#include <stdlib.h>
#include <string.h>

#include "emu/isa/async/mbarrier.h"
#include "emu/isa/device_runtime/builtins.h"
#include "emu/isa/scalar/scalar.h"
#include "emu/isa/warp/special.h"
#include "emu/memory/diagnosis.h"
#include "emu/quiescence.h"
#include "emu/state/launch.h"
#include "report/toolkit.h"

enum { MOST_NODES = 2048, MOST_STEPS = 1 << 18, MOST_ACCESS_WORDS = 8 };
#define NO_CALLER UINT32_MAX

/* A word of a register or of local memory; or a predicate, in bit 0. */
struct abstract_word {
    uint32_t bits, known;
};

static const struct abstract_word unknown = {0, 0};

/* The words that the thread may have changed, by slot. Those past the end have their present values. */
typedef ARRAY(struct abstract_word) word_list;

/* A place in the code, with all the states in which the thread can come to it merged. */
struct flow_node {
    const struct basic_block *block;
    uint32_t position; /* in the block */
    uint32_t caller;   /* an index in `calls`; NO_CALLER within the calls that are under way already */
    bool changed;
    word_list words;
};

struct calling_context {
    const struct insn *insn;
    uint32_t caller;
};

/* A word's place, as `at` in struct value. */
struct slot_owner {
    uint32_t at;
    struct abstract_word present;
};

/* The search for one thread. Its storage serves the next. */
struct thread_search {
    struct loop_proof *proof;
    const struct warp *warp;
    uint32_t lane, steps;
    uint32_t *slots; /* by `at` / 4: one more than its slot, or 0 */
    ARRAY(struct slot_owner) owners;
    ARRAY(struct calling_context) calls;
    ARRAY(struct flow_node) nodes;
    size_t node_count;      /* of those, in use */
    word_list words;        /* at the instruction being followed */
    uint32_t waits_reached; /* a bit for each `enum wait` that it could end for others */
};

/* Words */

static struct abstract_word known(uint32_t bits) { return (struct abstract_word){bits, UINT32_MAX}; }
static bool is_known(struct abstract_word word) { return word.known == UINT32_MAX; }

static struct abstract_word present_word(const struct thread_search *s, uint32_t at, bool is_predicate)
{
    return known(is_predicate ? predicate(s->warp, at) >> s->lane & 1 : row(s->warp, at)[s->lane]);
}

static void fill_slots(const struct thread_search *s, word_list *words)
{
    while (words->count < s->owners.count) {
        const struct abstract_word present = s->owners.items[words->count].present;
        ARRAY_PUSH(*words, present);
    }
}

static struct abstract_word get_at(const struct thread_search *s, uint32_t at, bool is_predicate)
{
    const uint32_t slot = s->slots[at / 4];
    return slot ? s->words.items[slot - 1] : present_word(s, at, is_predicate);
}

static void set_at(struct thread_search *s, uint32_t at, bool is_predicate, struct abstract_word word)
{
    if (!s->slots[at / 4]) {
        ARRAY_PUSH(s->owners, (struct slot_owner){at, present_word(s, at, is_predicate)});
        s->slots[at / 4] = (uint32_t)s->owners.count;
        fill_slots(s, &s->words);
    }
    s->words.items[s->slots[at / 4] - 1] = word;
}

static struct abstract_word get(const struct thread_search *s, const struct value *value)
{
    return get_at(s, value->at, value->is_predicate);
}

static void set(struct thread_search *s, const struct value *value, struct abstract_word word)
{
    word.bits &= value->is_predicate ? 1 : UINT32_MAX;
    set_at(s, value->at, value->is_predicate, word);
}

static void forget_results(struct thread_search *s, const struct insn *insn)
{
    for (uint32_t i = 0; i < insn->result_count; i++)
        set(s, insn->results[i], unknown);
}

/* False if either half is unknown. */
static bool get_pair(const struct thread_search *s, struct value *const *halves, uint64_t *pair)
{
    const struct abstract_word low = get(s, halves[0]), high = get(s, halves[1]);
    *pair = (uint64_t)high.bits << 32 | low.bits;
    return is_known(low) && is_known(high);
}

/* Nodes */

static void copy_words(word_list *to, const word_list *from)
{
    to->count = 0;
    for (size_t i = 0; i < from->count; i++)
        ARRAY_PUSH(*to, from->items[i]);
}

static void merge_into(const struct thread_search *s, struct flow_node *node)
{
    fill_slots(s, &node->words);
    for (size_t i = 0; i < s->words.count; i++) {
        struct abstract_word *word = &node->words.items[i];
        const uint32_t agreed =
            word->known & s->words.items[i].known & ~(word->bits ^ s->words.items[i].bits);
        node->changed |= agreed != word->known;
        word->known = agreed;
    }
}

/* The thread can come to this place with the current words. False if the search has grown too large. */
static bool reach(struct thread_search *s, const struct basic_block *block, uint32_t position,
                  uint32_t caller)
{
    for (struct flow_node *node = s->nodes.items; node < s->nodes.items + s->node_count; node++) {
        if (node->block == block && node->position == position && node->caller == caller) {
            merge_into(s, node);
            return true;
        }
    }
    if (s->node_count == s->nodes.count)
        ARRAY_PUSH(s->nodes, (struct flow_node){0});
    struct flow_node *node = &s->nodes.items[s->node_count++];
    *node = (struct flow_node){block, position, caller, .changed = true, .words = node->words};
    copy_words(&node->words, &s->words);
    return s->node_count < MOST_NODES;
}

static uint32_t position_of(const struct insn *insn)
{
    uint32_t position = 0;
    while (insn->block->insns[position] != insn)
        position++;
    return position;
}

/* Arithmetic */

/* Gives the result where one known operand settles it, as in `false && x`. */
static bool short_circuit(struct thread_search *s, const struct insn *insn)
{
    const enum ptx_opcode opcode = insn->ptx.opcode;
    if (insn->kind != INSN_COMPUTE || insn->result_count != 1)
        return false;
    if (opcode == OP_selp && insn->source_count == 3 && is_known(get(s, insn->sources[2]))) {
        set(s, insn->results[0], get(s, insn->sources[!get(s, insn->sources[2]).bits]));
        return true;
    }
    if ((opcode != OP_and && opcode != OP_or) || !insn->results[0]->is_predicate)
        return false;
    for (uint32_t i = 0; i < insn->source_count; i++) {
        const struct abstract_word operand = get(s, insn->sources[i]);
        if (is_known(operand) && operand.bits == (opcode == OP_or)) {
            set(s, insn->results[0], operand);
            return true;
        }
    }
    return false;
}

static void compute(struct thread_search *s, const struct insn *insn)
{
    uint64_t x[4] = {0};
    bool all_known = insn->ptx.modifiers.round == PTX_NEAREST_EVEN;
    for (uint32_t operand = 0, i = 0; i < insn->source_count; operand++, i++) {
        if (insn->wide_operands >> operand & 1) {
            all_known &= get_pair(s, &insn->sources[i++], &x[operand]);
        } else {
            x[operand] = get(s, insn->sources[i]).bits;
            all_known &= is_known(get(s, insn->sources[i]));
        }
    }
    if (!all_known) {
        if (!short_circuit(s, insn))
            forget_results(s, insn);
        return;
    }
    const uint64_t result = lane_function_of(insn)(&insn->ptx, (struct operands){x[0], x[1], x[2], x[3]});
    for (uint32_t i = 0; i < insn->result_count; i++)
        set(s, insn->results[i], known((uint32_t)(result >> 32 * i)));
}

static void read_special(struct thread_search *s, const struct insn *insn)
{
    uint32_t thread[3];
    thread_id(s->warp, s->lane, thread);
    forget_results(s, insn);
    if (insn->special.id == SPECIAL_TID)
        set(s, insn->results[0], known(thread[insn->special.word]));
    if (insn->special.id == SPECIAL_CTAID)
        set(s, insn->results[0], known(s->warp->block->id[insn->special.word]));
}

/* Memory */

/* As lane_address. False if it is unknown. */
static bool get_address(const struct thread_search *s, const struct insn *insn, uint64_t *address)
{
    uint64_t base;
    const bool narrow = insn->access.addressing == ADDRESS_NARROW;
    const struct abstract_word index = narrow ? known(0) : get(s, insn->sources[SOURCE_INDEX]);
    if (!get_pair(s, &insn->sources[SOURCE_LOW], &base) || !is_known(index))
        return false;
    *address = access_address(&insn->access, base, index.bits);
    return true;
}

/* One word of an access, or all of a smaller one. */
struct access_piece {
    uint64_t address;
    uint8_t *bytes;
    uint32_t size;
};

static uint32_t mask_of(struct access_piece piece) { return UINT32_MAX >> (32 - 8 * piece.size); }
static bool is_local(struct access_piece piece) { return piece.address >> 32 == WINDOW_LOCAL; }
static uintptr_t host_word_of(struct access_piece piece) { return (uintptr_t)piece.bytes & ~(uintptr_t)3; }

/* Local memory lies in rows of the register file. */
static uint32_t row_of(const struct thread_search *s, struct access_piece piece)
{
    return (uint32_t)(host_word_of(piece) - (uintptr_t)s->warp) - 4 * s->lane;
}

static struct abstract_word load_piece(struct thread_search *s, struct access_piece piece)
{
    const uint32_t mask = mask_of(piece), shift = piece.address % 4 * 8;
    if (is_local(piece)) {
        const struct abstract_word word = get_at(s, row_of(s, piece), false);
        return (struct abstract_word){word.bits >> shift & mask, word.known >> shift | ~mask};
    }
    const uintptr_t key = host_word_of(piece);
    const bool is_global = !is_object_window((uint32_t)(piece.address >> 32));
    const bool host_may_write =
        is_global && piece.address >> 32 != WINDOW_CONST && !emu_sees_every_write(piece.address);
    if (host_may_write || map_get(&s->proof->written, &key, sizeof key))
        return unknown;
    s->proof->reads_global |= is_global;
    uint32_t bits = 0;
    for (uint32_t i = 0; i < piece.size; i++)
        bits |= (uint32_t)__atomic_load_n(&piece.bytes[i], __ATOMIC_RELAXED) << 8 * i;
    return known(bits);
}

static bool are_equal(struct abstract_word a, struct abstract_word b, uint32_t mask)
{
    return (a.known & b.known & ~(a.bits ^ b.bits) & mask) == mask;
}

/* False if others could see a change. */
static bool store_piece(struct thread_search *s, struct access_piece piece, struct abstract_word value)
{
    if (is_local(piece)) {
        const uint32_t shift = piece.address % 4 * 8, mask = mask_of(piece) << shift;
        const struct abstract_word old = get_at(s, row_of(s, piece), false);
        set_at(s, row_of(s, piece), false,
               (struct abstract_word){(old.bits & ~mask) | (value.bits << shift & mask),
                                      (old.known & ~mask) | (value.known << shift & mask)});
        return true;
    }
    if (are_equal(load_piece(s, piece), value, mask_of(piece)))
        return true;
    const uintptr_t key = host_word_of(piece);
    if (s->proof->allows_writes && !map_get(&s->proof->written, &key, sizeof key))
        map_put(&s->proof->written, arena_copy(&s->proof->arena, &key, sizeof key), sizeof key, piece.bytes);
    return s->proof->allows_writes;
}

/* Whether an atomic leaves these old words as they are, as one that polls or fails to take a lock does. */
static bool atomic_changes_nothing(const struct thread_search *s, const struct insn *insn,
                                   const struct abstract_word *old, uint32_t count, uint32_t mask)
{
    bool all_equal = true, all_zero = true, any_differs = false;
    for (uint32_t i = 0; i < count && SOURCE_DATA + i < insn->source_count; i++) {
        const struct abstract_word operand = get(s, insn->sources[SOURCE_DATA + i]);
        all_equal &= are_equal(operand, old[i], mask);
        all_zero &= are_equal(operand, known(0), mask);
        any_differs |= operand.known & old[i].known & (operand.bits ^ old[i].bits) & mask;
    }
    switch (insn->ptx.modifiers.operation) {
    case PTX_CAS: return any_differs;
    case PTX_EXCH: return all_equal;
    case PTX_OR: return all_zero || all_equal;
    case PTX_ADD: return all_zero && ptx_type_class(insn->ptx.type) != PTX_FLOAT;
    default: return false;
    }
}

/* False if it could fault, or others could see a change. */
static bool access_memory(struct thread_search *s, const struct insn *insn)
{
    uint64_t address;
    if (!get_address(s, insn, &address) || is_dynamic_local(address))
        return false;
    const uint32_t size = insn->access.size, count = (size + 3) / 4;
    /* This store is only imagined, and must not count as one. */
    const uint64_t outside_events = s->warp->block->outside_events;
    const struct location at =
        locate(s->warp, s->lane, address, size, intent_of(insn), insn->ptx.modifiers.space);
    s->warp->block->outside_events = outside_events;
    if (!at.bytes)
        return false;
    struct access_piece pieces[MOST_ACCESS_WORDS] = {0};
    struct abstract_word old[MOST_ACCESS_WORDS] = {0};
    for (size_t i = 0; i < count; i++) {
        pieces[i] =
            (struct access_piece){address + 4 * i, at.bytes + i * at.word_stride, (uint32_t)min_u64(size, 4)};
        old[i] = insn->kind == INSN_STORE ? unknown : load_piece(s, pieces[i]);
    }
    const bool writes =
        insn->kind == INSN_STORE ||
        (insn->kind == INSN_ATOMIC && !atomic_changes_nothing(s, insn, old, count, mask_of(pieces[0])));
    for (uint32_t i = 0; writes && i < count; i++)
        if (!store_piece(s, pieces[i],
                         insn->kind == INSN_STORE ? get(s, insn->sources[SOURCE_DATA + i]) : unknown))
            return false;
    for (uint32_t i = 0; i < insn->result_count; i++)
        set(s, insn->results[i], old[i]);
    return true;
}

static bool test_mbarrier(struct thread_search *s, const struct insn *insn)
{
    uint64_t address;
    const struct abstract_word parity = get(s, insn->sources[MBARRIER_PARITY]);
    uint32_t phase;
    if (!get_pair(s, &insn->sources[MBARRIER_ADDRESS], &address) ||
        !mbarrier_is_quiescent(s->warp, address, &phase))
        return false;
    set(s, insn->results[0], parity.known & 1 ? known(phase != (parity.bits & 1)) : unknown);
    return true;
}

/* Control */

static bool enter_call(struct thread_search *s, const struct insn *insn, uint32_t caller)
{
    if (!insn->call->callee || insn->call->recursive)
        return false;
    uint32_t index = 0;
    while (index < s->calls.count &&
           (s->calls.items[index].insn != insn || s->calls.items[index].caller != caller))
        index++;
    if (index == s->calls.count)
        ARRAY_PUSH(s->calls, (struct calling_context){insn, caller});
    return reach(s, insn->call->callee->blocks.items[0], 0, index);
}

static bool leave_call(struct thread_search *s, const struct insn *insn, uint32_t caller)
{
    struct calling_context site = {.caller = NO_CALLER};
    if (caller == NO_CALLER)
        site.insn = s->warp->launch->kernel->ops[row(s->warp, insn->sources[0]->at)[s->lane]].insn;
    else
        site = s->calls.items[caller];
    return !site.insn->call->recursive && reach(s, site.insn->block, position_of(site.insn) + 1, site.caller);
}

static bool branch(struct thread_search *s, const struct insn *insn, uint32_t caller)
{
    struct basic_block *const *next = insn->block->successors;
    const struct abstract_word condition = get(s, insn->sources[0]);
    if (insn->kind == INSN_BRANCH && !is_known(condition))
        return reach(s, next[0], 0, caller) && reach(s, next[1], 0, caller);
    if (!is_known(condition))
        return false;
    if (insn->kind == INSN_EXIT_IF)
        return condition.bits != insn->exit_when && reach(s, next[0], 0, caller);
    const uint32_t index = insn->kind == INSN_BRANCH ? !condition.bits : condition.bits;
    return index < insn->block->successor_count && reach(s, next[index], 0, caller);
}

/* The toolkit's headers assert on values that are unknown here, such as the length of a sleep. Those
 * assertions are taken to hold, while one of the user's may be the way that the loop is meant to end. */
static bool is_toolkit_assertion(const struct thread_search *s, const struct insn *insn)
{
    enum { FILE_ARGUMENT = 2 };
    uint64_t file;
    if (insn->builtin.signature->id != BUILTIN_ASSERT || !get_pair(s, &insn->sources[FILE_ARGUMENT], &file))
        return false;
    const struct buffer *buffer = buffer_in_table(file);
    if (!buffer || !buffer_is_live(buffer) || !buffer_holds(buffer, file, 1))
        return false;
    const char *name = (const char *)buffer->is.bytes + (file - buffer->is.start);
    return memchr(name, 0, buffer->is.start + buffer->is.size - file) && is_toolkit_source(name);
}

/* For an instruction after which the thread goes on to the next. False if it has an effect. */
static bool step(struct thread_search *s, const struct insn *insn)
{
    switch (insn->kind) {
    case INSN_COMPUTE:
    case INSN_CARRY: compute(s, insn); return true;
    case INSN_SPECIAL: read_special(s, insn); return true;
    case INSN_LOAD:
    case INSN_STORE:
    case INSN_ATOMIC: return access_memory(s, insn);
    case INSN_EFFECT: return insn->ptx.opcode == OP_mbarrier_test && test_mbarrier(s, insn);
    case INSN_BARRIER: s->waits_reached |= 1u << WAIT_BARRIER | 1u << WAIT_COLLECTIVE; break;
    case INSN_COLLECTIVE: s->waits_reached |= 1u << WAIT_COLLECTIVE; break;
    case INSN_FENCE:
    case INSN_SLEEP:
    case INSN_UNDEFINED:
    case INSN_STATEMENT: break;
    default:
        if (!is_pure(insn))
            return false;
    }
    forget_results(s, insn);
    return true;
}

/* Follows the thread from a node to the next ones. False if it may escape. */
static bool follow(struct thread_search *s, const struct basic_block *block, uint32_t position,
                   uint32_t caller)
{
    for (; ++s->steps < MOST_STEPS; position++) {
        const struct insn *insn = block->insns[position];
        switch (insn->kind) {
        case INSN_JUMP: return reach(s, block->successors[0], 0, caller);
        case INSN_BRANCH:
        case INSN_SWITCH:
        case INSN_EXIT_IF: return branch(s, insn, caller);
        case INSN_CALL: return enter_call(s, insn, caller);
        case INSN_RETURN: return leave_call(s, insn, caller);
        case INSN_BUILTIN: return is_toolkit_assertion(s, insn);
        case INSN_WAIT: return insn->ptx.opcode == OP_cluster_wait && cluster_barrier_holds(s->warp, s->lane);
        default:
            if (!step(s, insn))
                return false;
        }
    }
    return false;
}

static bool thread_loops_for_ever(struct thread_search *s, const struct op *at)
{
    for (size_t i = 0; i < s->owners.count; i++)
        s->slots[s->owners.items[i].at / 4] = 0;
    s->owners.count = s->calls.count = s->words.count = s->node_count = s->steps = 0;
    /* The second op of a conditional branch is a plain jump, and the condition may be dead by then. */
    while ((at->insn->kind == INSN_BRANCH || at->insn->kind == INSN_EXIT_IF) && at[-1].insn == at->insn)
        at = at->branch.target;
    reach(s, at->insn->block, position_of(at->insn), NO_CALLER);
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = 0; i < s->node_count; i++) {
            struct flow_node *node = &s->nodes.items[i];
            if (!node->changed)
                continue;
            changed = true;
            node->changed = false;
            copy_words(&s->words, &node->words);
            fill_slots(s, &s->words);
            if (!follow(s, node->block, node->position, node->caller))
                return false;
        }
    }
    return true;
}

/* Searches those of the paths that have one of these waits. */
static bool paths_loop_for_ever(struct thread_search *s, const struct path *paths, uint32_t count,
                                uint32_t waits)
{
    for (const struct path *path = paths; path < paths + count; path++) {
        EACH_LANE (lane, waits >> path->wait & 1 ? path->lanes : 0) {
            s->lane = lane;
            if (!thread_loops_for_ever(s, path->at))
                return false;
        }
    }
    return true;
}

/* Threads at a barrier stay there, unless one that runs can come to a barrier too. */
static bool block_loops_for_ever(struct thread_search *s, const struct block *block)
{
    s->waits_reached = 1u << WAIT_NONE | 1u << WAIT_TURN;
    if (block->live && !block->runnable)
        return false;
    for (uint32_t searched = 0; searched != s->waits_reached;) {
        const uint32_t waits = s->waits_reached & ~searched;
        searched |= waits;
        EACH_LANE (index, block->live) {
            const struct warp *warp = s->warp = block->warps[index];
            if (!paths_loop_for_ever(s, warp->ready, warp->ready_count, waits) ||
                !paths_loop_for_ever(s, warp->waiting, warp->waiting_count, waits))
                return false;
        }
    }
    return true;
}

bool cluster_loops_for_ever(const struct cluster *cluster, struct loop_proof *proof)
{
    struct thread_search s = {.proof = proof,
                              .slots = must_calloc(cluster->launch->kernel->warp_bytes / 4, sizeof *s.slots)};
    bool endless = true, any_live = false;
    for (uint32_t rank = 0; endless && rank < cluster->size; rank++) {
        any_live |= cluster->members[rank].block->live != 0;
        endless = block_loops_for_ever(&s, cluster->members[rank].block);
    }
    for (size_t i = 0; i < s.nodes.count; i++)
        free(s.nodes.items[i].words.items);
    free(s.nodes.items);
    free(s.calls.items);
    free(s.owners.items);
    free(s.words.items);
    free(s.slots);
    return endless && any_live;
}

void loop_proof_free(struct loop_proof *proof)
{
    map_free(&proof->written);
    arena_free(&proof->arena);
}
