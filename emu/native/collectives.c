/* Collectives that name every lane. With none of them idle, there is nothing to wait for or to report. */
#include "emu/native/generator.h"

enum treatment treatment_of_collective(const struct insn *insn)
{
    const enum ptx_opcode opcode = insn->ptx.opcode;
    const bool matches_words =
        opcode == OP_match && insn->ptx.modifiers.mode == PTX_ANY && insn->source_count == SOURCE_B;
    return opcode == OP_shfl || opcode == OP_vote || opcode == OP_bar_warp || matches_words ? WRITTEN_GUARDED
                                                                                            : WRITTEN_AS_CALL;
}

static void write_shuffle(struct generator *g, const struct insn *insn)
{
    const enum ptx_mode mode = insn->ptx.modifiers.mode;
    const char *how = mode == PTX_SHUFFLE_UP     ? "SHUFFLE_UP"
                      : mode == PTX_SHUFFLE_DOWN ? "SHUFFLE_DOWN"
                      : mode == PTX_SHUFFLE_BFLY ? "SHUFFLE_BUTTERFLY"
                                                 : "SHUFFLE_INDEX";
    const struct name offered = vector_of(g, insn->sources[SOURCE_A]),
                      b = vector_of(g, insn->sources[SOURCE_B]),
                      bounds = vector_of(g, insn->sources[SOURCE_C]), row = name_printf("rows%u", ++g->names);
    /* A lane that has exited gives 0. With the init check, a warp that has one was sent to the interpreter.
     */
    emit(g, "const u32v %s[] = {", row.text);
    emit_chunks(g, g->target.follows_values ? "%s, " : "in_lanes(active, #, %s, splat(0)), ", offered.text);
    emit(g, "};\n");
    const struct name wanted =
        new_vector(g, "wanted_lane(%s, lane_numbers(#), %s, %s)", how, b.text, bounds.text);
    const struct name in_range =
        new_vector(g, "lane_is_in_range(%s, lane_numbers(#), %s, %s)", how, wanted.text, bounds.text);
    struct held value = {.vector = new_vector(g, "pick_lane(%s, where(%s, %s, lane_numbers(#)))", row.text,
                                              in_range.text, wanted.text)};
    struct held truth = {.vector = in_range};
    if (is_uniform(shape_of_result(&g->plan, insn, RESULT_VALUE))) {
        const struct name index = scalar_of(g, insn->sources[SOURCE_B]);
        value = (struct held){
            .scalar = new_scalar(g, "uint32_t", "pick_lane(%s, splat(%s & 31))[0]", row.text, index.text)};
        truth = (struct held){.scalar = name_printf("ALL_LANES")};
    }
    define(g, RESULT_VALUE, value);
    define(g, RESULT_PREDICATE, truth);
}

static void write_vote(struct generator *g, const struct insn *insn)
{
    const enum ptx_mode mode = insn->ptx.modifiers.mode;
    const struct name ballot =
        new_scalar(g, "uint32_t", "%s & active", scalar_of(g, insn->sources[SOURCE_A]).text);
    const struct name truth = mode == PTX_ANY ? new_scalar(g, "uint32_t", "-(%s != 0)", ballot.text)
                                              : new_scalar(g, "uint32_t", "-(%s == active || (%d && !%s))",
                                                           ballot.text, mode == PTX_UNIFORM, ballot.text);
    define(g, RESULT_VALUE, (struct held){.scalar = ballot});
    define(g, RESULT_PREDICATE, (struct held){.scalar = truth});
}

static void write_match(struct generator *g, const struct insn *insn)
{
    const struct name words = rows_of(g, &insn->sources[SOURCE_A], 1);
    emit(g, "match_words(spare + CHUNKS, %s, active);\n", words.text);
    define(g, RESULT_VALUE, (struct held){.vector = new_vector(g, "spare[CHUNKS + #]")});
    define(g, RESULT_PREDICATE, (struct held){.scalar = name_printf("0")}); /* match.any has none */
}

void write_collective(struct generator *g, const struct insn *insn)
{
    const enum ptx_opcode opcode = insn->ptx.opcode;
    emit_side_exit(g, "%s",
                   opcode == OP_shfl && g->target.follows_values ? "active != ALL_LANES"
                   : g->segment->is_converged                    ? "false"
                                                                 : "active != WORD(WARP_LIVE)");
    emit(g, "FIELD(bool, warp, WARP_HAS_MET) = true;\n");
    if (opcode == OP_shfl)
        write_shuffle(g, insn);
    else if (opcode == OP_vote)
        write_vote(g, insn);
    else if (opcode == OP_match)
        write_match(g, insn);
}
