/* Atomics on words and pairs of words. */
#include "emu/native/access_site.h"
#include "emu/simd/atomic_kinds.h"

bool is_compiled_atomic(const struct insn *insn)
{
    /* The interpreter's poll would find such a result where the address was. */
    for (uint32_t i = 0; i < SOURCE_DATA; i++)
        if (writes_to(insn, insn->sources[i]))
            return false;
    return update_of(&insn->ptx) != UPDATE_OTHER;
}

void write_atomic(struct generator *g, const struct access_site *site)
{
    const struct insn *insn = site->insn;
    const enum update update = update_of(&insn->ptx);
    const struct name words = rows_of(g, &site->word, 1), highs = rows_of_highs(g, site),
                      operands = rows_of(g, &insn->sources[SOURCE_DATA], insn->source_count - SOURCE_DATA);
    if (site->form == FORM_SHARED && update == UPDATE_ADD && site->words == 1 && !insn->result_count) {
        emit_side_exit(g, "!%s(%s, %s, %s)", helper_for(g, site, "ADD").text, site->arguments.text,
                       words.text, operands.text);
        return;
    }
    const struct name olds = name_printf("(spare + %u * CHUNKS)", g->spare_rows),
                      poll = is_poll(insn) ? name_printf("OP(%u)", g->step->end_op - 1) : name_printf("0");
    const struct name helper = define_helper(g, "ATOMIC", name_printf("%s, %u", site->kind.text, update));
    emit_side_exit(g, "!%s(%s, %s, %s, %s, %s, %s)", helper.text, site->arguments.text, words.text,
                   highs.text, operands.text, olds.text, poll.text);
    define_loaded(g, olds);
}
