/* Finds the values that are uniform or affine in the lane, and the segments where lanes may be parked. Each
 * depends on the other: a branch on a varying value parks lanes, and a value that changes while parked lanes
 * hold it varies. Compiled code checks the shapes as it is entered, so nothing else is assumed of a warp. */
#include "emu/isa/warp/linear.h"
#include "emu/isa/warp/special.h"
#include "emu/native/forms.h"
#include "emu/native/plan.h"

static const struct shape uniform = {0};

struct shape shape_of(struct plan *plan, const struct value *value)
{
    struct facts *facts = facts_of(plan, value);
    if (!facts->has_shape[plan->scope])
        facts->shapes[plan->scope] = VARYING;
    facts->has_shape[plan->scope] = true;
    return facts->shapes[plan->scope];
}

struct shape likely_shape_in_chunk(struct plan *plan, const struct value *value)
{
    const struct facts *facts = facts_of(plan, value);
    return facts->has_shape[IN_CHUNK] ? facts->shapes[IN_CHUNK] : VARYING;
}

static uint32_t lanes_in_scope(const struct plan *plan)
{
    return plan->scope == IN_WARP ? WARP_SIZE : plan->chunk_lanes;
}

static uint32_t trailing_zeros(struct shape shape)
{
    return ~shape.zeros ? (uint32_t)__builtin_ctz(~shape.zeros) : 32;
}
static uint32_t low_bits(uint32_t count) { return count < 32 ? (1u << count) - 1 : UINT32_MAX; }

/* The bits that hold the lane's number, if the base is clear there; else 0. */
static uint32_t lane_field(const struct plan *plan, struct shape shape)
{
    const uint32_t field = shape.stride * (lanes_in_scope(plan) - 1);
    const bool fits = !(shape.stride & (shape.stride - 1)) && shape.stride <= UINT32_MAX / WARP_SIZE;
    return !shape.varies && fits && (shape.zeros & field) == field ? field : 0;
}

static struct shape sum(struct shape a, struct shape b)
{
    const uint32_t common = a.zeros & b.zeros;
    const bool may_carry = (a.zeros | b.zeros) != UINT32_MAX;
    const struct shape total = {a.varies || b.varies, a.stride + b.stride, common};
    return (struct shape){total.varies, total.stride, may_carry ? low_bits(trailing_zeros(total)) : common};
}

static struct shape scaled(struct shape a, uint32_t factor)
{
    const uint32_t shift = factor ? (uint32_t)__builtin_ctz(factor) : 32;
    const bool only_shifts = factor && !(factor & (factor - 1));
    return (struct shape){a.varies, a.stride * factor,
                          only_shifts ? ~(~a.zeros << shift) : low_bits(trailing_zeros(a) + shift)};
}

static struct shape product(struct plan *plan, const struct value *a, const struct value *b)
{
    const struct shape x = shape_of(plan, a), y = shape_of(plan, b);
    if (a->kind == VALUE_CONSTANT || b->kind == VALUE_CONSTANT)
        return b->kind == VALUE_CONSTANT ? scaled(x, b->constant) : scaled(y, a->constant);
    return (struct shape){!is_uniform(x) || !is_uniform(y), 0,
                          low_bits(trailing_zeros(x) + trailing_zeros(y))};
}

static struct shape shifted_right(const struct plan *plan, struct shape a, uint32_t count, bool is_signed)
{
    const uint32_t field = lane_field(plan, a);
    const uint32_t zeros = is_signed ? (uint32_t)((int32_t)a.zeros >> count) : ~(~a.zeros >> count);
    if (!is_uniform(a) && (!field || (is_signed && field >> 31)))
        return VARYING;
    if (!(field >> count))
        return (struct shape){.zeros = zeros};
    return (struct shape){(field & low_bits(count)) != 0, a.stride >> count, zeros};
}

/* Of the low word, into which bits come from a uniform high one. */
static struct shape shifted_pair(const struct plan *plan, struct shape low, uint32_t count)
{
    struct shape shape = shifted_right(plan, low, count, false);
    shape.zeros &= UINT32_MAX >> count;
    return shape;
}

/* Of and, or or xor, with `a` the operand that is not uniform if either is. */
static struct shape combined(struct plan *plan, enum ptx_opcode opcode, const struct value *a,
                             const struct value *b)
{
    const struct shape x = shape_of(plan, a), y = shape_of(plan, b);
    const uint32_t field = lane_field(plan, x),
                   zeros = opcode == OP_and ? x.zeros | y.zeros : x.zeros & y.zeros;
    if (!is_uniform(y) || (!is_uniform(x) && !field))
        return VARYING;
    if ((y.zeros & field) == field)
        return (struct shape){false, opcode == OP_and ? 0 : x.stride, zeros};
    const bool keeps_field = opcode == OP_and && b->kind == VALUE_CONSTANT && (b->constant & field) == field;
    return (struct shape){!keeps_field, x.stride, zeros};
}

/* Of the low word of integer arithmetic. */
static struct shape arithmetic_shape(struct plan *plan, const struct insn *insn)
{
    struct value *const *sources = insn->sources;
    const uint32_t second = 1 + (insn->wide_operands & 1);
    const struct value *a = sources[0], *b = second < insn->source_count ? sources[second] : a;
    const struct shape x = shape_of(plan, a);
    const bool is_shift = b->kind == VALUE_CONSTANT && b->constant < 32, is_word = !insn->wide_operands;
    switch (insn->ptx.opcode) {
    case OP_mov: return x;
    case OP_add: return sum(x, shape_of(plan, b));
    case OP_sub: return sum(x, scaled(shape_of(plan, b), UINT32_MAX));
    case OP_mul_lo:
    case OP_mul_wide: return product(plan, a, b);
    case OP_mad_lo:
    case OP_mad_wide:
        return sum(product(plan, a, b), shape_of(plan, sources[insn->wide_operands & 1 ? 4 : 2]));
    case OP_shl:
    case OP_shl_wide: return is_shift ? scaled(x, 1u << b->constant) : VARYING;
    case OP_shr:
        if (is_word || !is_shift)
            return is_shift ? shifted_right(plan, x, b->constant, insn->ptx.type == PTX_S32) : VARYING;
        return is_uniform(shape_of(plan, sources[1])) ? shifted_pair(plan, x, b->constant) : VARYING;
    case OP_and:
    case OP_or:
    case OP_xor:
        return is_uniform(x) ? combined(plan, insn->ptx.opcode, b, a)
                             : combined(plan, insn->ptx.opcode, a, b);
    default: return VARYING;
    }
}

static bool sources_are_uniform(struct plan *plan, const struct insn *insn, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (!is_uniform(shape_of(plan, insn->sources[i])))
            return false;
    return true;
}

static bool is_integer_arithmetic(const struct insn *insn)
{
    return insn->kind == INSN_COMPUTE && !insn->ptx.modifiers.classes && !insn->results[0]->is_predicate &&
           ptx_type_in(insn->ptx.type, T_INT32 | T_INT64 | T(B32) | T(B64));
}

static bool rises_gently(struct shape shape, uint32_t steepest)
{
    return !shape.varies && shape.stride <= steepest;
}

static bool extends_sign(const struct insn *insn)
{
    return insn->ptx.opcode == OP_shr && insn->ptx.type == PTX_S32 &&
           insn->sources[1]->kind == VALUE_CONSTANT && insn->sources[1]->constant == 31;
}

/* So small that a stride times a factor fits a word. */
enum { STEEPEST = 1 << 12, GREATEST_FACTOR = 1 << 16 };

static bool has_small_factors(struct plan *plan, const struct insn *insn)
{
    const enum ptx_opcode opcode = insn->ptx.opcode;
    const bool shifts = opcode == OP_shl || opcode == OP_shl_wide;
    const uint32_t words = 1 + (insn->wide_operands & 1);
    const struct value *factor = insn->sources[words];
    if (opcode == OP_add || opcode == OP_sub || (!shifts && sources_are_uniform(plan, insn, 2 * words)))
        return true;
    if (factor->kind != VALUE_CONSTANT ||
        (shifts ? factor->constant >= 32 || 1u << factor->constant > GREATEST_FACTOR
                : factor->constant > GREATEST_FACTOR))
        return false;
    return shifts || words == 1 || (insn->sources[3]->kind == VALUE_CONSTANT && !insn->sources[3]->constant);
}

bool assumes_no_wrap(struct plan *plan, const struct insn *insn)
{
    if (!is_integer_arithmetic(insn) || sources_are_uniform(plan, insn, insn->source_count))
        return false;
    if (extends_sign(insn))
        return rises_gently(shape_of(plan, insn->sources[0]), STEEPEST) &&
               arithmetic_shape(plan, insn).varies;
    if (insn->result_count != 2 || insn->ptx.opcode == OP_shr || insn->ptx.opcode == OP_mov ||
        !rises_gently(arithmetic_shape(plan, insn), STEEPEST) || !has_small_factors(plan, insn))
        return false;
    for (uint32_t operand = 0, i = 0; i < insn->source_count; operand++) {
        if (!rises_gently(shape_of(plan, insn->sources[i++]), STEEPEST))
            return false;
        if ((insn->wide_operands >> operand & 1) && !is_uniform(shape_of(plan, insn->sources[i++])))
            return false;
    }
    const struct native_form *form = native_form_of(insn, false);
    return form && form->scalar; /* a handler would make no check */
}

static struct shape computed_shape(struct plan *plan, const struct insn *insn, uint32_t result)
{
    const struct shape shape = is_integer_arithmetic(insn) ? arithmetic_shape(plan, insn) : VARYING;
    if (!shape.varies && (!result || insn->ptx.opcode == OP_shr))
        return result ? uniform : shape;
    return sources_are_uniform(plan, insn, insn->source_count) || assumes_no_wrap(plan, insn) ? uniform
                                                                                              : VARYING;
}

static struct shape special_shape(const struct plan *plan, const struct insn *insn)
{
    enum { MOST_THREADS = 1024 };
    const bool is_x = !insn->special.word;
    const bool is_in_one_row = plan->whole_warps || plan->scope == IN_CHUNK;
    const uint32_t lanes = lanes_in_scope(plan);
    switch (insn->special.id) {
    case SPECIAL_TID:
        return is_in_one_row ? (struct shape){false, is_x, ~(MOST_THREADS - (is_x ? lanes : 1))} : VARYING;
    case SPECIAL_NTID: return (struct shape){.zeros = is_in_one_row && is_x ? lanes - 1 : 0};
    case SPECIAL_LANEID: return (struct shape){false, 1, ~(WARP_SIZE - lanes)};
    case SPECIAL_LANEMASK: return VARYING;
    default: return uniform;
    }
}

static struct shape linear_shape(struct plan *plan, const struct insn *insn)
{
    struct shape term = {.zeros = UINT32_MAX};
    for (uint32_t axis = 0; axis < 3; axis++)
        term.zeros &= low_bits(trailing_zeros(shape_of(plan, insn->sources[SOURCE_FACTORS + axis])));
    const struct shape shape = sum(shape_of(plan, insn->sources[SOURCE_BY_THREAD]), term);
    return shape.varies ? VARYING : shape;
}

/* One address of local memory is another word for each lane. */
static bool loads_one_value(struct plan *plan, const struct insn *load)
{
    const enum ptx_space space = load->ptx.modifiers.space;
    return (space == PTX_GLOBAL || space == PTX_SHARED || space == PTX_CONST) && !is_strong(load) &&
           sources_are_uniform(plan, load, SOURCE_DATA);
}

static struct shape collective_shape(struct plan *plan, const struct insn *insn, uint32_t result)
{
    const enum ptx_opcode opcode = insn->ptx.opcode;
    const struct value *bounds = opcode == OP_shfl ? insn->sources[SOURCE_C] : NULL;
    const bool broadcasts = bounds && insn->ptx.modifiers.mode == PTX_SHUFFLE_IDX &&
                            bounds->kind == VALUE_CONSTANT && bounds->constant == WARP_SIZE - 1 &&
                            is_uniform(shape_of(plan, insn->sources[SOURCE_B]));
    const bool agrees = opcode == OP_vote || (opcode == OP_redux && result == RESULT_VALUE) || broadcasts;
    return names_all_lanes(insn) && agrees ? uniform : VARYING;
}

struct shape shape_of_result(struct plan *plan, const struct insn *insn, uint32_t result)
{
    switch (insn->kind) {
    case INSN_COMPUTE:
    case INSN_CARRY: return computed_shape(plan, insn, result);
    case INSN_SPECIAL: return special_shape(plan, insn);
    case INSN_LINEAR: return linear_shape(plan, insn);
    case INSN_ARGUMENT: return uniform;
    case INSN_LOAD: return loads_one_value(plan, insn) ? uniform : VARYING;
    case INSN_COLLECTIVE: return collective_shape(plan, insn, result);
    default: return VARYING;
    }
}

void plan_invariant_shapes(struct plan *plan)
{
    for (enum shape_scope scope = SCOPE_COUNT; scope--;) {
        plan->scope = scope;
        for (const struct op *op = plan->kernel->setup; op->insn; op++)
            for (uint32_t i = 0; i < op->insn->result_count; i++)
                facts_of(plan, op->insn->results[i])->shapes[scope] = shape_of_result(plan, op->insn, i);
    }
}

/* Makes room in a value's shape for another. Returns whether that changed it. */
static bool widen(const struct plan *plan, struct facts *facts, struct shape other)
{
    struct shape *shape = &facts->shapes[plan->scope];
    const struct shape old = *shape;
    const bool is_first = !facts->has_shape[plan->scope];
    facts->has_shape[plan->scope] = true;
    if (is_first || old.varies) {
        *shape = is_first ? other : old;
        return is_first;
    }
    shape->zeros &= other.zeros;
    /* A counter would lose its upper zeros one round at a time. */
    if (shape->zeros != old.zeros)
        shape->zeros = low_bits(trailing_zeros(*shape));
    if (other.varies || other.stride != old.stride)
        *shape = VARYING;
    return shape->varies || shape->zeros != old.zeros;
}

bool diverges(struct plan *plan, const struct segment *segment)
{
    const struct insn *last = last_step(plan, segment)->insn;
    return (segment->ending == ENDS_BRANCHING || last->kind == INSN_SWITCH) &&
           !is_uniform(shape_of(plan, last->sources[0]));
}

/* Lanes that wait after a loop do so for all of it. */
static bool park(struct plan *plan, uint32_t target, uint32_t from)
{
    struct segment *segments = plan->segments.items;
    if (segments[target].parked_from <= from)
        return false;
    for (uint32_t i = target; i-- > from; plan->effort_left--)
        for (uint32_t k = 0; k < segments[i].successor_count; k++)
            from = (uint32_t)min_u64(from, segments[i].successors[k]);
    segments[target].parked_from = from;
    return true;
}

/* Lanes are parked where others go elsewhere, or where parked ones come first. */
static bool park_successors(struct plan *plan, uint32_t index)
{
    const struct segment *segments = plan->segments.items, *segment = &segments[index];
    const bool is_divergent = diverges(plan, segment);
    uint32_t lowest = index + 1;
    for (uint32_t k = 0; k < segment->successor_count; k++)
        lowest = (uint32_t)min_u64(lowest, segment->successors[k]);
    bool changed = false;
    for (uint32_t k = 0; k < segment->successor_count; k++) {
        const uint32_t target = segment->successors[k];
        bool waits = is_divergent && target > lowest && target > index;
        for (uint32_t between = index + 1; between < target && !waits; between++, plan->effort_left--)
            waits = may_be_parked(&segments[between], index);
        changed |= waits && park(plan, target, is_divergent ? lowest : index + 1);
    }
    return changed;
}

static bool widen_results(struct plan *plan)
{
    enum { EFFORT_PER_STEP = 16 };
    bool changed = false;
    plan->effort_left -= (int64_t)(EFFORT_PER_STEP * plan->steps.count);
    for (size_t at = 0; at < plan->steps.count; at++) {
        const struct insn *insn = plan->steps.items[at].insn;
        for (uint32_t i = 0; i < insn->result_count; i++)
            changed |= widen(plan, facts_of(plan, insn->results[i]), shape_of_result(plan, insn, i));
    }
    return changed;
}

/* One variable cannot hold what the running lanes compute and what parked ones keep. */
static bool widen_what_parked_lanes_hold(struct plan *plan, const struct segment *parked)
{
    bool changed = false;
    if (parked->parked_from == NEVER_PARKED)
        return false;
    for (uint32_t at = plan->segments.items[parked->parked_from].first_step; at < parked->first_step; at++) {
        const struct insn *insn = plan->steps.items[at].insn;
        plan->effort_left--;
        for (uint32_t i = 0; i < insn->result_count; i++)
            if (insn->results[i]->kind == VALUE_REGISTER &&
                set_has(parked->live, facts_of(plan, insn->results[i])))
                changed |= widen(plan, facts_of(plan, insn->results[i]), VARYING);
    }
    return changed;
}

bool plan_shapes(struct plan *plan)
{
    struct segment *segments = plan->segments.items;
    plan->scope = IN_CHUNK;
    while (widen_results(plan) && plan->effort_left > 0)
        continue;
    plan->scope = IN_WARP;
    /* The row of a value that is not yet written may hold anything. */
    for (size_t i = 0; i < plan->in_sets.count; i++)
        if (set_has(segments[0].live, plan->in_sets.items[i]))
            widen(plan, plan->in_sets.items[i], VARYING);
    for (bool changed = true; changed && plan->effort_left > 0;) {
        changed = widen_results(plan);
        for (uint32_t i = 0; i < plan->segments.count && plan->effort_left > 0; i++) {
            changed |= park_successors(plan, i);
            changed |= widen_what_parked_lanes_hold(plan, &segments[i]);
        }
    }
    /* A function may be called by some of a warp's lanes. */
    uint32_t earliest = plan->routine->link ? 0 : NEVER_PARKED;
    for (uint32_t i = (uint32_t)plan->segments.count; i--;) {
        segments[i].is_converged = earliest > i;
        earliest = (uint32_t)min_u64(earliest, segments[i].parked_from);
    }
    return plan->effort_left > 0;
}
