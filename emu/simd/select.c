/* Sends each op to the file that may have a vector handler for it. */
#include "emu/isa/warp/special.h"
#include "emu/memory/observed_access.h"
#include "emu/simd/span.h"
#include "emu/state/block.h"

WORD_HANDLER(block_id, splat(warp->block->id[op->axis]))

static void vectorize_special(struct op *op)
{
    const struct insn *insn = op->insn;
    if (insn->special.id == SPECIAL_CTAID && insn->result_count == 1 && !insn->results[0]->is_predicate) {
        op->run = block_id;
        op->axis = insn->special.word;
    }
}

static void vectorize_access(struct op *op)
{
    const struct insn *insn = op->insn;
    const struct access_handlers *handlers = access_handlers_of(insn);
    if (handlers)
        op->run = handlers->by_form[address_form_of(insn)][size_class_of(insn)];
    else if (insn->access.addressing == ADDRESS_NARROW &&
             insn->sources[SOURCE_HIGH]->constant == WINDOW_LOCAL)
        op->run = VARIANT(access_local);
}

static vectorizer *vectorizer_of(const struct insn *insn)
{
    static vectorizer *const by_kind[INSN_KIND_COUNT] = {
        [INSN_SPECIAL] = vectorize_special,
        [INSN_LINEAR] = VARIANT(vectorize_linear),
        [INSN_LOAD] = vectorize_access,
        [INSN_STORE] = vectorize_access,
        [INSN_ATOMIC] = VARIANT(vectorize_atomic),
        [INSN_COLLECTIVE] = VARIANT(vectorize_collective),
        [INSN_BARRIER] = VARIANT(vectorize_barrier),
    };
    static vectorizer *const by_opcode[PTX_OPCODE_COUNT] = {
        [OP_add_cc] = VARIANT(vectorize_carry),        [OP_addc] = VARIANT(vectorize_carry),
        [OP_sub_cc] = VARIANT(vectorize_carry),        [OP_subc] = VARIANT(vectorize_carry),
        [OP_mad_cc] = VARIANT(vectorize_carry),        [OP_madc] = VARIANT(vectorize_carry),
        [OP_cp_async] = VARIANT(vectorize_cp_async),   [OP_ldmatrix] = VARIANT(vectorize_ldmatrix),
        [OP_wmma_load] = VARIANT(vectorize_wmma_move), [OP_wmma_store] = VARIANT(vectorize_wmma_move),
        [OP_mma] = VARIANT(vectorize_product),         [OP_mma_quad] = VARIANT(vectorize_product),
        [OP_mma_f64] = VARIANT(vectorize_product),     [OP_wgmma] = VARIANT(vectorize_product),
        [OP_tcgen05_mma] = VARIANT(vectorize_product), [OP_tex] = VARIANT(vectorize_tex),
    };
    const struct ptx_instruction *ptx = &insn->ptx;
    if (by_opcode[ptx->opcode])
        return by_opcode[ptx->opcode];
    if (insn->kind != INSN_COMPUTE)
        return by_kind[insn->kind];
    const bool is_floating =
        ptx_type_class(ptx->type) == PTX_FLOAT || ptx_type_class(ptx->second_type) == PTX_FLOAT;
    return is_floating ? VARIANT(vectorize_floating) : VARIANT(vectorize_integer);
}

void VARIANT(vectorize)(struct op *op)
{
    vectorizer *vectorize =
        op->run == exec_observe_access ? VARIANT(vectorize_access_event) : vectorizer_of(op->insn);
    if (vectorize)
        vectorize(op);
}
