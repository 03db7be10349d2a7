/* Accesses to a fixed place in local memory, which are most of what a -G build does. The optimiser turns them
 * into copies, unless the init check is on. Then they are copies here, with a look at the row's marks. */
#include "emu/native/generator.h"
#include "emu/state/address.h"

static uint64_t fixed_address(const struct insn *insn)
{
    const uint64_t base =
        (uint64_t)insn->sources[SOURCE_HIGH]->constant << 32 | insn->sources[SOURCE_LOW]->constant;
    return access_address(&insn->access, base, 0);
}

bool is_fixed_local(const struct generator *g, const struct insn *insn)
{
    const enum ptx_space space = insn->ptx.modifiers.space;
    if (!g->target.follows_values || insn->kind == INSN_ATOMIC || is_strong(insn) ||
        insn->access.addressing == ADDRESS_INDEXED || insn->sources[SOURCE_LOW]->kind != VALUE_CONSTANT ||
        insn->sources[SOURCE_HIGH]->kind != VALUE_CONSTANT ||
        (space != PTX_LOCAL && space != PTX_GENERIC && space != PTX_PARAM))
        return false;
    const uint64_t address = fixed_address(insn);
    return address >> 32 == WINDOW_LOCAL && address % insn->access.size == 0 &&
           table_holds(&g->plan.kernel->windows[WINDOW_LOCAL - WINDOW_SHARED], (uint32_t)address,
                       insn->access.size);
}

void write_fixed_local(struct generator *g, const struct insn *insn)
{
    const uint32_t offset = fixed_address(insn) & OFFSET_MASK, size = insn->access.size,
                   words = (size + 3) / 4;
    const uint32_t first = g->plan.kernel->pool_start[POOL_LOCAL] + offset / 4 * ROW_BYTES;
    const uint32_t shift = offset % 4 * 8, field = (size < 4 ? (1u << 8 * size) - 1 : UINT32_MAX) << shift;
    const uint32_t mark = ((1u << min_u64(size, 4)) - 1) << offset % 4;
    if (insn->kind == INSN_LOAD) {
        emit_side_exit(g, "!rows_are_defined(warp, %u, %u, active, %u)", first, words, mark);
        for (uint32_t k = 0; k < words; k++)
            define(g, k,
                   (struct held){.vector = new_vector(g, "(ROW(%u)[#] & %#xu) >> %u", first + k * ROW_BYTES,
                                                      field, shift)});
        return;
    }
    emit(g, "define_rows(warp, %u, %u, active, %u);\n", first, words, mark);
    for (uint32_t k = 0, at = first; k < words; k++, at += ROW_BYTES) {
        const struct name data = vector_of(g, insn->sources[SOURCE_DATA + k]);
        const struct name word =
            new_vector(g, "where(splat(%#xu), %s << %u, ROW(%u)[#])", field, data.text, shift, at);
        if (g->segment->is_converged)
            emit_chunks(g, "ROW(%u)[#] = %s;\n", at, word.text);
        else
            emit_chunks(g, "ROW(%u)[#] = in_lanes(active, #, %s, ROW(%u)[#]);\n", at, word.text, at);
    }
}
