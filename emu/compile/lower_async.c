/* Clusters, mbarriers and asynchronous copies. */
#include "emu/compile/effects.h"
#include "emu/isa/async/copy.h"
#include "emu/isa/async/mbarrier.h"
#include "emu/isa/async/tensor.h"
#include "emu/state/cluster.h"

static struct value *with_constant(struct lowering *l, enum ptx_opcode opcode, struct value *word,
                                   uint32_t bits)
{
    return compute_word(l, opcode, opcode == OP_min || opcode == OP_shr ? PTX_U32 : PTX_B32, word,
                        literal(l, bits), NULL);
}

struct value *without_rank(struct lowering *l, struct value *address)
{
    return with_constant(l, OP_and, address, ~RANK_AND_REMOTE_BITS);
}

static struct value *with_rank(struct lowering *l, struct value *address, struct value *rank)
{
    return compute_word(l, OP_or, PTX_B32, with_constant(l, OP_or, without_rank(l, address), REMOTE_BIT),
                        with_constant(l, OP_shl, rank, RANK_SHIFT), NULL);
}

static struct value *own_rank(struct lowering *l)
{
    return read_operand(l, &(struct ptx_operand){.kind = PTX_OPERAND_SPECIAL, .name = "%cluster_ctarank"},
                        PTX_U32)
        .at[0];
}

/* Of the block that a shared address is in. */
static struct value *rank_of(struct lowering *l, struct value *address)
{
    struct value *has_rank =
        compare(l, PTX_U32, PTX_GREATER, with_constant(l, OP_and, address, REMOTE_BIT), literal(l, 0));
    return compute_word(l, OP_selp, PTX_B32, with_constant(l, OP_shr, address, RANK_SHIFT), own_rank(l),
                        has_rank);
}

struct value *is_in_own_block(struct lowering *l, struct value *address)
{
    struct value *rank = rank_of(l, address);
    return compare(l, PTX_U32, PTX_EQUAL, rank, own_rank(l));
}

struct value *with_explicit_rank(struct lowering *l, struct value *address)
{
    return with_rank(l, address, rank_of(l, address));
}

struct value *without_own_rank(struct lowering *l, struct value *address)
{
    struct value *is_own = is_in_own_block(l, address);
    return compute_word(l, OP_selp, PTX_B32, without_rank(l, address), address, is_own);
}

void lower_mapa(struct lowering *l)
{
    struct words address = source(l, 1);
    address.at[0] =
        with_rank(l, address.at[0], with_constant(l, OP_min, source(l, 2).at[0], MOST_CLUSTER_BLOCKS - 1));
    assign(l, operand_at(l, 0), address, l->checked.instruction.type);
}

void lower_getctarank(struct lowering *l)
{
    assign(l, operand_at(l, 0), one_word(rank_of(l, source(l, 1).at[0])), PTX_U32);
}

/* An address in the space that the statement names. */
static struct sources address_first(struct lowering *l, uint32_t operand)
{
    struct sources sources = {0};
    add_pair(&sources, generic_address(l, operand_at(l, operand), l->checked.instruction.modifiers.space));
    return sources;
}

void lower_cluster_arrive(struct lowering *l) { add_effect(l, &(struct sources){0}, 0); }
void lower_cluster_wait(struct lowering *l) { add_effect(l, &(struct sources){0}, 0)->kind = INSN_WAIT; }

static void add_counting_effect(struct lowering *l, struct value *count)
{
    struct sources sources = address_first(l, 0);
    add_word(&sources, count);
    add_effect(l, &sources, 0);
}

void lower_mbarrier_init(struct lowering *l) { add_counting_effect(l, source(l, 1).at[0]); }
void lower_mbarrier_inval(struct lowering *l) { add_counting_effect(l, literal(l, 0)); }

void lower_cp_async_arrive(struct lowering *l)
{
    add_counting_effect(l, literal(l, !l->checked.keywords.mbarrier.no_increment));
}

void lower_mbarrier_pending(struct lowering *l)
{
    struct value *pending = extract_bits(l, source(l, 1).at[0], 0, MBARRIER_COUNT_BITS, false);
    assign(l, operand_at(l, 0), one_word(pending), PTX_U32);
}

void lower_mbarrier_update(struct lowering *l)
{
    const struct ptx_keywords *keywords = &l->checked.keywords;
    const bool arrives = l->checked.instruction.opcode == OP_mbarrier_arrive;
    const uint32_t address_operand = arrives ? 1 : 0, amount_operand = address_operand + 1;
    struct value *zero = literal(l, 0), *bytes = zero, *arrivals = literal(l, arrives);
    if (keywords->mbarrier.expects_bytes)
        bytes = source(l, amount_operand).at[0];
    else if (keywords->mbarrier.completes_bytes)
        bytes = compute_word(l, OP_sub, PTX_U32, zero, source(l, amount_operand).at[0], NULL);
    else if (amount_operand < l->statement->operand_count)
        arrivals = source(l, amount_operand).at[0];
    struct sources sources = address_first(l, address_operand);
    add_word(&sources, arrivals);
    add_word(&sources, keywords->mbarrier.drops ? arrivals : zero);
    add_word(&sources, bytes);
    const struct insn *insn = add_effect(l, &sources, 2);
    if (arrives)
        assign_vector(l, operand_at(l, 0), insn->results, PTX_B64, 1);
}

void lower_mbarrier_test(struct lowering *l)
{
    struct sources sources = address_first(l, 1);
    const struct words given = source(l, 2);
    add_word(&sources, l->checked.keywords.mbarrier.parity
                           ? given.at[0]
                           : with_constant(l, OP_shr, given.at[1], MBARRIER_PHASE_BIT - 32));
    struct insn *insn = add_effect(l, &sources, 1);
    insn->results[0]->is_predicate = true;
    assign_vector(l, operand_at(l, 0), insn->results, PTX_PRED, 1);
}

/* The sources up to COPY_MORE, with the two ends filled in. */
static struct sources copy_sources(struct lowering *l, struct words to, struct words from)
{
    struct sources sources = {0};
    add_pair(&sources, to);
    add_pair(&sources, from);
    while (sources.count < COPY_MORE)
        add_word(&sources, literal(l, 0));
    return sources;
}

static void set_mbarrier(struct lowering *l, struct sources *sources, uint32_t operand, enum ptx_space space)
{
    const struct words address = generic_address(l, operand_at(l, operand), space);
    sources->at[COPY_MBARRIER] = address.at[0];
    sources->at[COPY_MBARRIER + 1] = address.at[1];
    const uint32_t blocks = operand + 1 + is_im2col(l->checked.keywords.copy.mode);
    if (l->checked.keywords.copy.multicast && blocks < l->statement->operand_count)
        sources->at[COPY_BLOCKS] = checked_source(l, operand_at(l, blocks), PTX_B16).at[0];
}

static struct copy_plan plan_copy(struct lowering *l, enum ptx_space to, enum ptx_space from)
{
    const struct ptx_keywords *keywords = &l->checked.keywords;
    return (struct copy_plan){to, from, keywords->copy.multicast, keywords->copy.has_byte_mask,
                              keywords->cta_group == 2};
}

static void add_copy(struct lowering *l, const struct sources *sources, enum ptx_space to,
                     enum ptx_space from)
{
    const struct copy_plan plan = plan_copy(l, to, from);
    add_effect(l, sources, 0)->plan.copy = KEPT(l, plan);
}

static struct value *bytes_to_take(struct lowering *l, struct value *size)
{
    if (l->statement->operand_count - l->checked.keywords.copy.has_cache_hint <= 3)
        return size;
    const struct ptx_operand *operand = operand_at(l, 3);
    if (operand->kind == PTX_OPERAND_REGISTER &&
        l->routine->function->registers[operand->index].type == PTX_PRED)
        return compute_word(l, OP_selp, PTX_B32, literal(l, 0), size,
                            checked_source(l, operand, PTX_PRED).at[0]);
    return checked_source(l, operand, PTX_U32).at[0];
}

void lower_cp_async(struct lowering *l)
{
    const uint32_t size =
        (uint32_t)immediate(l, operand_at(l, 2), l->checked.keywords.copy.bypasses_l1 ? 16 : 4, 16);
    if (size & (size - 1))
        lowering_error(l, operand_at(l, 2)->span, "expected 4, 8 or 16");
    struct sources sources = copy_sources(l, generic_address(l, operand_at(l, 0), PTX_SHARED),
                                          generic_address(l, operand_at(l, 1), PTX_GLOBAL));
    sources.at[COPY_SIZE] = literal(l, size);
    add_word(&sources, bytes_to_take(l, sources.at[COPY_SIZE]));
    add_effect(l, &sources, 0);
}

static struct insn *add_group_effect(struct lowering *l, uint32_t groups_left)
{
    struct sources sources = {0};
    add_word(&sources, literal(l, l->checked.keywords.copy.bulk ? QUEUE_BULK : QUEUE_PLAIN));
    add_word(&sources, literal(l, groups_left));
    return add_effect(l, &sources, 0);
}

void lower_commit_group(struct lowering *l) { add_group_effect(l, 0)->ptx.opcode = OP_cp_async_commit; }

void lower_wait_group(struct lowering *l)
{
    const bool all = l->checked.keywords.copy.waits_for_all;
    if (all)
        lower_commit_group(l);
    add_group_effect(l, all ? 0 : (uint32_t)immediate(l, operand_at(l, 0), 0, INT32_MAX));
}

void lower_st_async(struct lowering *l)
{
    const struct ptx_instruction *ptx = &l->checked.instruction;
    const uint32_t count = ptx->modifiers.vector ? ptx->modifiers.vector : 1,
                   size = count * ptx_type_bits(ptx->type) / 8;
    if (size > sizeof((struct async_transfer){0}.held))
        lowering_error(l, operand_at(l, 1)->span, "expected a vector of at most 128 bits");
    struct sources sources =
        copy_sources(l, generic_address(l, operand_at(l, 0), ptx->modifiers.space), wide_literal(l, 0));
    sources.at[COPY_SIZE] = literal(l, size);
    set_mbarrier(l, &sources, 2, ptx->modifiers.space);
    add_vector(l, &sources, operand_at(l, 1), ptx->type, count);
    add_copy(l, &sources, PTX_SHARED, PTX_REG);
}

void lower_bulk(struct lowering *l)
{
    const enum ptx_opcode opcode = l->checked.instruction.opcode;
    const enum ptx_space to = opcode == OP_bulk_store ? PTX_GLOBAL : PTX_SHARED;
    const enum ptx_space from = opcode == OP_bulk_load ? PTX_GLOBAL : PTX_SHARED;
    struct sources sources =
        copy_sources(l, generic_address(l, operand_at(l, 0), to), generic_address(l, operand_at(l, 1), from));
    sources.at[COPY_SIZE] = source(l, 2).at[0];
    if (to == PTX_SHARED)
        set_mbarrier(l, &sources, 3, PTX_SHARED);
    if (l->checked.keywords.copy.has_byte_mask)
        add_vector(l, &sources, operand_at(l, l->statement->operand_count - 1), PTX_B16, 1);
    add_copy(l, &sources, to, from);
}

void lower_st_bulk(struct lowering *l)
{
    const struct ptx_operand *size = operand_at(l, 1);
    const bool is_long = size->kind == PTX_OPERAND_REGISTER &&
                         ptx_type_bits(l->routine->function->registers[size->index].type) == 64;
    immediate(l, operand_at(l, 2), 0, 0);
    struct sources sources = copy_sources(
        l, generic_address(l, operand_at(l, 0), l->checked.instruction.modifiers.space), wide_literal(l, 0));
    sources.at[COPY_SIZE] = checked_source(l, size, is_long ? PTX_U64 : PTX_U32).at[0];
    add_effect(l, &sources, 0);
}

void lower_try_cancel(struct lowering *l)
{
    const enum ptx_space space = l->checked.instruction.modifiers.space;
    struct sources sources = copy_sources(l, generic_address(l, operand_at(l, 0), space), wide_literal(l, 0));
    set_mbarrier(l, &sources, 1, space);
    add_copy(l, &sources, PTX_SHARED, PTX_REG);
    l->compiler->kernel->polls = true; /* so that workers claim no cluster before they start it */
}

void lower_query_cancel(struct lowering *l)
{
    const struct words response = source(l, 1);
    const uint32_t axis = l->checked.keywords.axis;
    if (l->checked.instruction.type == PTX_PRED)
        assign(l, operand_at(l, 0),
               one_word(compare(l, PTX_U32, PTX_GREATER, response.at[RESPONSE_IS_CANCELED], literal(l, 0))),
               PTX_PRED);
    else
        assign_vector(l, operand_at(l, 0), &response.at[axis ? axis - 1 : 0], PTX_B32,
                      axis ? 1 : RESPONSE_WORDS);
}

void lower_tensor(struct lowering *l)
{
    const bool loading = l->checked.instruction.opcode == OP_tensor_load;
    const struct ptx_operand *tensor = operand_at(l, loading);
    if (tensor->kind != PTX_OPERAND_ADDRESS || tensor->count != 2) {
        lowering_error(l, tensor->span, "expected [tensor map, {coordinates}]");
        return;
    }
    const struct words map = tensor->items->kind == PTX_OPERAND_VARIABLE
                                 ? variable_address(l, tensor->items)
                                 : checked_source(l, tensor->items, PTX_B64),
                       shared = generic_address(l, operand_at(l, !loading), PTX_SHARED);
    struct sources sources = copy_sources(l, loading ? shared : map, loading ? map : shared);
    if (loading)
        set_mbarrier(l, &sources, 2, PTX_SHARED);
    const struct tensor_plan plan = {
        plan_copy(l, loading ? PTX_SHARED : PTX_GLOBAL, loading ? PTX_GLOBAL : PTX_SHARED),
        l->checked.keywords.dimensions, l->checked.keywords.copy.mode};
    add_vector(l, &sources, &tensor->items[1], PTX_S32, plan.mode == TENSOR_FOUR_ROWS ? 5 : plan.rank);
    if (loading && is_im2col(plan.mode))
        add_vector(l, &sources, operand_at(l, 3), PTX_U16, is_wide(plan.mode) ? 2 : plan.rank - 2);
    add_effect(l, &sources, 0)->plan.tensor = KEPT(l, plan);
}

void lower_tensormap_replace(struct lowering *l)
{
    const uint32_t last = l->statement->operand_count - 1;
    struct sources sources = address_first(l, 0);
    add_pair(&sources, resize(l, source(l, last), l->checked.instruction.type, 64));
    add_word(&sources, literal(l, l->checked.keywords.copy.field));
    add_word(
        &sources,
        literal(l, last == 2 ? (uint32_t)immediate(l, operand_at(l, 1), 0, EMU_TENSOR_MOST_RANK - 1) : 0));
    add_effect(l, &sources, 0);
}

void lower_tensormap_copy(struct lowering *l)
{
    immediate(l, operand_at(l, 2), EMU_TENSOR_MAP_BYTES, EMU_TENSOR_MAP_BYTES);
    converge_warp(l);
    const struct sources sources = copy_sources(l, generic_address(l, operand_at(l, 0), PTX_GLOBAL),
                                                generic_address(l, operand_at(l, 1), PTX_SHARED));
    add_effect(l, &sources, 0);
}
