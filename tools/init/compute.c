/* Which bits of a pure instruction's result are undefined.
 *
 * Most rules ask the instruction itself. It is evaluated at each *corner*: with the undefined bits of each
 * operand at one extreme or the other. That is exact for logic, shifts, fields and orderings, and it finds
 * by itself that `x & 0`, `x * 0` or a selection of the other side hides x. */
#include <math.h>

#include "tools/init/state.h"

enum { MOST_OPERANDS = 4 };

enum rule {
    RULE_MOVE,     /* each bit of the result is one of an operand's, or a constant */
    RULE_LOGIC,    /* each depends on one bit of each operand */
    RULE_SUM,      /* each depends on the same bits, and on a carry */
    RULE_PRODUCT,  /* each depends on all that are no higher */
    RULE_EQUALITY, /* one defined bit that differs decides it */
    RULE_ORDER,    /* it is defined if the corners agree */
    RULE_OPAQUE,   /* it is defined only if its operands are: zero times a NaN is no zero */
};

struct rule_for {
    enum rule rule;
    uint8_t controls; /* a bit for each operand that says where others' bits go */
};

/* One lane's. */
struct operand_shadows {
    uint32_t count;
    uint64_t values[MOST_OPERANDS], undefined[MOST_OPERANDS];
    uint32_t origins[MOST_OPERANDS];
};

struct result_shadow {
    uint64_t bits;
    uint32_t origin;
};

static bool involves_floats(const struct ptx_instruction *ptx)
{
    return ptx_type_class(ptx->type) == PTX_FLOAT || ptx_type_class(ptx->second_type) == PTX_FLOAT;
}

static struct rule_for rule_for(const struct insn *insn)
{
    const struct ptx_instruction *ptx = &insn->ptx;
    const uint32_t relations = ptx->modifiers.relations;
    if (ptx->opcode == OP_mov || ptx->opcode == OP_selp)
        return (struct rule_for){.rule = RULE_MOVE};
    if (involves_floats(ptx))
        return (struct rule_for){.rule = RULE_OPAQUE};
    if (insn->kind == INSN_CARRY || ptx_has(ptx, M_SAT))
        return (struct rule_for){.rule = RULE_ORDER};
    switch (ptx->opcode) {
    case OP_and:
    case OP_or:
    case OP_cvt_int: return (struct rule_for){.rule = RULE_MOVE};
    case OP_shl:
    case OP_shl_wide:
    case OP_shr:
    case OP_szext: return (struct rule_for){RULE_MOVE, 2};
    case OP_shf_l:
    case OP_shf_r:
    case OP_prmt: return (struct rule_for){RULE_MOVE, 4};
    case OP_bfe: return (struct rule_for){RULE_MOVE, 2 | 4};
    case OP_bfi: return (struct rule_for){RULE_MOVE, 4 | 8};
    case OP_xor:
    case OP_not:
    case OP_brev:
    case OP_lop3: return (struct rule_for){.rule = RULE_LOGIC};
    case OP_add:
    case OP_sub:
    case OP_neg:
    case OP_add_cc:
    case OP_addc:
    case OP_sub_cc:
    case OP_subc: return (struct rule_for){.rule = RULE_SUM};
    case OP_mul_lo:
    case OP_mul_wide:
    case OP_mad_lo:
    case OP_mad_wide: return (struct rule_for){.rule = RULE_PRODUCT};
    case OP_div:
    case OP_rem: return (struct rule_for){.rule = RULE_OPAQUE};
    case OP_setp:
        return (struct rule_for){.rule = relations == PTX_EQUAL || relations == (PTX_LESS | PTX_GREATER)
                                             ? RULE_EQUALITY
                                             : RULE_ORDER};
    default: return (struct rule_for){.rule = RULE_ORDER};
    }
}

static enum ptx_type operand_type(const struct ptx_instruction *ptx)
{
    return ptx->second_type ? ptx->second_type : ptx->type;
}

/* A narrow register has unspecified upper bits. */
static uint64_t bits_in_use(const struct insn *insn, enum rule rule, uint32_t operand)
{
    const enum ptx_type type = operand_type(&insn->ptx);
    if (rule == RULE_MOVE || (insn->ptx.opcode == OP_mad_wide && operand == 2))
        return UINT64_MAX;
    return ptx_type_class(type) == PTX_FLOAT ? 2 * sign_bit(format_of(type)) - 1
                                             : low_bits(ptx_type_bits(type));
}

/* An operand that is not finite counts only if none is undefined. */
static void read_operands(const struct warp_shadow *s, const struct insn *insn, enum rule rule, uint32_t lane,
                          struct operand_shadows *x)
{
    const bool any_undefined = is_undefined(merged_shadow_of(s, insn->sources, insn->source_count, lane));
    *x = (struct operand_shadows){0};
    for (uint32_t source = 0; source < insn->source_count; x->count++) {
        const uint32_t words = 1 + (insn->wide_operands >> x->count & 1);
        const uint64_t used = bits_in_use(insn, rule, x->count);
        struct shadow merged = {0};
        for (uint32_t word = 0; word < words; word++, source++) {
            const struct value *value = insn->sources[source];
            const uint32_t bits = value->is_predicate ? predicate(s->warp, value->at) >> lane & 1
                                                      : row(s->warp, value->at)[lane];
            struct shadow shadow = shadow_of(s, value, lane);
            shadow.bits &= is_undefined(shadow) == any_undefined ? (uint32_t)(used >> 32 * word) : 0;
            x->values[x->count] |= (uint64_t)bits << 32 * word;
            x->undefined[x->count] |= (uint64_t)shadow.bits << 32 * word;
            merged = merge_shadows(merged, shadow);
        }
        x->origins[x->count] = merged.origin;
    }
}

/* A bit for each operand that has any undefined bits. */
static uint32_t undefined_operands(const struct operand_shadows *x)
{
    uint32_t operands = 0;
    for (uint32_t i = 0; i < x->count; i++)
        operands |= (uint32_t)(x->undefined[i] != 0) << i;
    return operands;
}

static uint32_t origin_among(const struct operand_shadows *x, uint32_t operands)
{
    struct shadow merged = {0};
    EACH_LANE (i, operands)
        merged = merge_shadows(merged, (struct shadow){1, x->origins[i]});
    return merged.origin;
}

static uint64_t result_bits(const struct insn *insn)
{
    return insn->results[0]->is_predicate ? 1 : low_bits(32ull * insn->result_count);
}

/* The operands in `raised` are as great as they can be, and the others as small. */
static uint64_t at_corner(const struct insn *insn, const struct operand_shadows *x, uint32_t raised,
                          uint64_t sign)
{
    uint64_t given[MOST_OPERANDS];
    for (uint32_t i = 0; i < MOST_OPERANDS; i++)
        given[i] = (x->values[i] & ~x->undefined[i]) | (x->undefined[i] & (raised >> i & 1 ? ~sign : sign));
    return lane_function_of(insn)(&insn->ptx, (struct operands){given[0], given[1], given[2], given[3]}) &
           result_bits(insn);
}

/* The bits of the result that differ among the corners. `deciding` gets the operands that make them. */
static uint64_t differences(const struct insn *insn, const struct operand_shadows *x, uint64_t sign,
                            uint32_t *deciding)
{
    const uint32_t undefined = undefined_operands(x);
    const uint64_t lowest = at_corner(insn, x, 0, sign);
    uint64_t bits = 0;
    *deciding = 0;
    for (uint32_t raised = undefined & -undefined; raised; raised = (raised - undefined) & undefined) {
        const uint64_t differing = at_corner(insn, x, raised, sign) ^ lowest;
        *deciding |= differing & ~bits ? raised : 0;
        bits |= differing;
    }
    return bits;
}

/* Packing and unpacking move whole bytes. Any other shift is arithmetic, such as a doubling. */
static bool only_copies(const struct insn *insn, const struct operand_shadows *x, uint32_t deciding)
{
    switch (insn->ptx.opcode) {
    case OP_shl:
    case OP_shl_wide:
    case OP_shr: return x->values[1] % 8 == 0;
    case OP_shf_l:
    case OP_shf_r: return x->values[2] % 8 == 0;
    case OP_bfe: return x->values[1] % 8 == 0;
    case OP_selp: return !(deciding & 4);
    default: return true;
    }
}

static struct result_shadow of_product(const struct insn *insn, const struct operand_shadows *x)
{
    uint32_t deciding;
    uint64_t bits = differences(insn, x, 0, &deciding) | x->undefined[2];
    bool copies = !x->undefined[2];
    for (uint32_t i = 0; i < 2; i++) {
        const uint64_t other = x->values[!i] & bits_in_use(insn, RULE_PRODUCT, !i);
        const bool shifts = !x->undefined[!i] && !(other & (other - 1));
        const uint64_t may_be_set = other | x->undefined[!i];
        const uint64_t lowest = (x->undefined[i] & -x->undefined[i]) * (may_be_set & -may_be_set);
        bits |= shifts ? x->undefined[i] * other : -lowest;
        copies &= !x->undefined[i] || (shifts && other > 1 && __builtin_ctzll(other) % 8 == 0);
    }
    return (struct result_shadow){bits, origin_among(x, deciding ? deciding : undefined_operands(x)) |
                                            (copies ? 0 : ORIGIN_COMPUTED)};
}

/* A loop around a compare-and-swap of a whole word compares two copies of the bytes next to its own. */
static bool equality_is_defined(const struct insn *insn, const struct operand_shadows *x)
{
    const uint64_t used = bits_in_use(insn, RULE_EQUALITY, 0),
                   differing = (x->values[0] ^ x->values[1]) & used;
    const bool same_copies = x->undefined[0] == x->undefined[1] && x->undefined[0] != used && !differing &&
                             !((x->origins[0] | x->origins[1]) & ORIGIN_COMPUTED);
    return same_copies || (differing & ~(x->undefined[0] | x->undefined[1]));
}

static bool corners_agree(const struct insn *insn, const struct operand_shadows *x)
{
    const enum ptx_type type = operand_type(&insn->ptx);
    const uint64_t sign = is_signed(type) && insn->kind != INSN_CARRY ? 1ull << (ptx_type_bits(type) - 1) : 0;
    const struct operands actual = {x->values[0], x->values[1], x->values[2], x->values[3]};
    uint32_t deciding;
    return !differences(insn, x, sign, &deciding) &&
           at_corner(insn, x, 0, sign) == (lane_function_of(insn)(&insn->ptx, actual) & result_bits(insn));
}

static struct result_shadow of_undefined(const struct insn *insn, struct rule_for rule,
                                         const struct operand_shadows *x)
{
    const uint32_t undefined = undefined_operands(x);
    const struct result_shadow all = {UINT64_MAX, origin_among(x, undefined) | ORIGIN_COMPUTED}, none = {0};
    if (undefined & rule.controls)
        return all;
    uint32_t deciding;
    switch (rule.rule) {
    case RULE_MOVE:
    case RULE_LOGIC: {
        const uint64_t bits = differences(insn, x, 0, &deciding);
        const bool copies = rule.rule == RULE_MOVE && only_copies(insn, x, deciding);
        return (struct result_shadow){bits, origin_among(x, deciding) | (copies ? 0 : ORIGIN_COMPUTED)};
    }
    case RULE_SUM:
        return (struct result_shadow){differences(insn, x, 0, &deciding) | x->undefined[0] | x->undefined[1],
                                      all.origin};
    case RULE_PRODUCT: return of_product(insn, x);
    case RULE_EQUALITY: return equality_is_defined(insn, x) ? none : all;
    case RULE_ORDER: return corners_agree(insn, x) ? none : all;
    default: return all;
    }
}

/* An infinity in a register was put there by the input or on purpose, and so was a mask of minus infinity.
 * The math library makes its infinities and NaNs by arithmetic on a constant one. */
static bool operands_were_finite(const struct insn *insn, const struct operand_shadows *x, uint64_t result)
{
    const enum ptx_type type = operand_type(&insn->ptx);
    if (ptx_type_class(type) != PTX_FLOAT)
        return true;
    const double given = float_decode(format_of(insn->ptx.type), result);
    for (uint32_t i = 0, source = 0; i < x->count; source += 1 + (insn->wide_operands >> i++ & 1)) {
        const double value = float_decode(format_of(type), x->values[i] & bits_in_use(insn, RULE_OPAQUE, i));
        const bool is_tool =
            insn->sources[source]->kind == VALUE_CONSTANT && isinf(value) && given != -INFINITY;
        if (!isfinite(value) && !is_tool)
            return false;
    }
    return true;
}

/* No operand is undefined, and the instruction has been run. */
static struct result_shadow of_numbers(struct warp_shadow *s, const struct op *op, uint32_t lane,
                                       struct rule_for rule, const struct operand_shadows *x)
{
    const struct insn *insn = op->insn;
    const uint32_t not_finite = undefined_operands(x), watched = s->watched >> lane << lane;
    const bool is_watched = watched >> lane & 1;
    if (is_watched && !involves_floats(&insn->ptx))
        return (struct result_shadow){UINT64_MAX, born_of_division(s, op, watched).origin};
    if (rule.rule == RULE_MOVE || rule.rule == RULE_LOGIC) {
        uint32_t deciding;
        const uint64_t bits = not_finite & rule.controls ? 0 : differences(insn, x, 0, &deciding);
        return (struct result_shadow){bits, bits ? origin_among(x, deciding) : 0};
    }
    if (insn->results[0]->is_predicate || !ptx_type_in(insn->ptx.type, T_WITH_INFINITY))
        return (struct result_shadow){0};
    const uint64_t bits = low_bits(ptx_type_bits(insn->ptx.type));
    const uint64_t result = pair(s->warp, op->d[0], op->d[insn->result_count - 1], lane) & bits;
    if (is_finite_in(format_of(insn->ptx.type), result))
        return (struct result_shadow){0};
    if (not_finite)
        return (struct result_shadow){bits, origin_among(x, not_finite)};
    const bool is_born = is_watched && operands_were_finite(insn, x, result);
    return (struct result_shadow){
        bits, is_born ? born_not_finite(s, op, watched, insn->ptx.type, result).origin : 0};
}

/* These are most of what is done with the unused tail of a tile. */
static bool copies_whole_words(const struct warp_shadow *s, const struct insn *insn)
{
    if (insn->ptx.opcode == OP_selp)
        return insn->source_count == 3 && !shadowed_among(s, &insn->sources[2], 1);
    return insn->ptx.opcode == OP_mov && insn->source_count == 1;
}

static const struct op *follow_copy_of_word(struct warp_shadow *s, const struct op *op, uint32_t lanes)
{
    const struct insn *insn = op->insn;
    const uint32_t take_second = insn->ptx.opcode == OP_selp ? ~predicate(s->warp, op->s[2]) : 0;
    EACH_LANE (lane, lanes)
        set_shadow(s, insn->results[0], lane, shadow_of(s, insn->sources[take_second >> lane & 1], lane));
    clear_shadows(s, insn->results, 1, s->warp->active & ~lanes);
    return step_op(s->warp, op);
}

const struct op *follow_compute(struct warp_shadow *s, const struct op *op)
{
    const struct insn *insn = op->insn;
    const uint32_t lanes = shadowed_among(s, insn->sources, insn->source_count) | s->watched;
    if (lanes && copies_whole_words(s, insn))
        return follow_copy_of_word(s, op, lanes);
    const struct rule_for rule = lanes ? rule_for(insn) : (struct rule_for){0};
    struct operand_shadows operands[WARP_SIZE];
    EACH_LANE (lane, lanes)
        read_operands(s, insn, rule.rule, lane, &operands[lane]);
    clear_shadows(s, insn->results, insn->result_count, s->warp->active);
    const struct op *next = step_op(s->warp, op);
    EACH_LANE (lane, lanes) {
        const struct operand_shadows *x = &operands[lane];
        const uint32_t undefined = undefined_operands(x);
        const bool is_numeric = !undefined || (origin_among(x, undefined) & ORIGIN_NOT_FINITE);
        struct result_shadow result =
            is_numeric ? of_numbers(s, op, lane, rule, x) : of_undefined(insn, rule, x);
        if (result.bits && result.origin == ORIGIN_COMPUTED) {
            result.origin = as_read(s, op, lanes >> lane << lane, (struct shadow){1, ORIGIN_COMPUTED}).origin;
            result.bits = result.origin ? result.bits : 0;
        }
        for (uint32_t word = 0; word < insn->result_count && (result.origin || !is_numeric); word++)
            set_shadow(s, insn->results[word], lane,
                       (struct shadow){(uint32_t)(result.bits >> 32 * word), result.origin});
    }
    return next;
}
