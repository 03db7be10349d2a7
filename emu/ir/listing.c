#include "emu/ir/listing.h"

#include <inttypes.h>

#include "base/map.h"

struct lister {
    struct text *out;
    struct map numbers; /* by the address of a value */
    uint32_t register_count, invariant_count;
    struct arena arena;
};

static uint32_t number_of(struct lister *lister, const struct value *value, uint32_t *count)
{
    uint32_t *number = map_get(&lister->numbers, &value, sizeof(void *));
    if (!number) {
        number = ARENA_NEW(&lister->arena, uint32_t, 1);
        *number = (*count)++;
        map_put(&lister->numbers, arena_copy(&lister->arena, &value, sizeof(void *)), sizeof(void *), number);
    }
    return *number;
}

static void list_value(struct lister *lister, const struct value *value)
{
    struct text *out = lister->out;
    const char *sort = value->is_predicate ? "p" : "";
    switch (value->kind) {
    case VALUE_REGISTER:
        text_printf(out, "%%%s%u", sort, number_of(lister, value, &lister->register_count));
        break;
    case VALUE_INVARIANT:
        text_printf(out, "$%s%u", sort, number_of(lister, value, &lister->invariant_count));
        break;
    case VALUE_FIXED:
        text_printf(out, "%s[%u]", value->pool == POOL_LOCAL ? "local" : "transfer", value->slot);
        break;
    case VALUE_CONSTANT:
        if (value->is_predicate)
            text_printf(out, "%s", value->constant ? "true" : "false");
        else
            text_printf(out, value->constant < 1024 ? "%u" : "%#x", value->constant);
    }
}

static void list_values(struct lister *lister, const char *before, struct value *const *values,
                        uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        text_printf(lister->out, "%s", i ? ", " : before);
        list_value(lister, values[i]);
    }
}

static void list_name(struct text *out, const struct insn *insn)
{
    static const char *const kinds[INSN_KIND_COUNT] = {
        [INSN_SPECIAL] = "special",
        [INSN_LINEAR] = "linear",
        [INSN_SUMMARY] = "summary",
        [INSN_ARGUMENT] = "argument",
        [INSN_BUILTIN] = "builtin",
        [INSN_STATEMENT] = "statement",
        [INSN_CALL] = "call",
        [INSN_JUMP] = "jump",
        [INSN_BRANCH] = "branch",
        [INSN_SWITCH] = "switch",
        [INSN_EXIT_IF] = "exit_if",
        [INSN_EXIT] = "exit",
        [INSN_RETURN] = "return",
        [INSN_TRAP] = "trap",
        [INSN_UNSUPPORTED] = "unsupported",
        [INSN_UNDEFINED] = "undefined_if",
    };
    const struct ptx_instruction *ptx = &insn->ptx;
    if (kinds[insn->kind]) {
        text_printf(out, "%s", kinds[insn->kind]);
        return;
    }
    text_printf(out, "%s%s", insn->kind == INSN_CARRY ? "carry of " : "", ptx_opcode_name(ptx->opcode));
    ptx_print_modifiers(out, &ptx->modifiers);
    if (ptx->type)
        text_printf(out, ".%s", ptx_type_name(ptx->type));
    if (ptx->second_type)
        text_printf(out, ".%s", ptx_type_name(ptx->second_type));
}

static void list_access(struct lister *lister, const struct insn *insn)
{
    const struct access *access = &insn->access;
    list_values(lister, access->addressing == ADDRESS_NARROW ? " narrow[" : " [", insn->sources,
                SOURCE_INDEX);
    if (access->addressing == ADDRESS_INDEXED) {
        list_values(lister, access->signed_index ? " + signed " : " + ", &insn->sources[SOURCE_INDEX], 1);
        text_printf(lister->out, " * %u", access->scale);
    }
    if (access->offset)
        text_printf(lister->out, " + %" PRId64, (int64_t)access->offset);
    text_printf(lister->out, "]");
    list_values(lister, ", ", insn->sources + SOURCE_DATA, insn->source_count - SOURCE_DATA);
}

static void list_payload(struct text *out, const struct insn *insn)
{
    switch (insn->kind) {
    case INSN_SPECIAL: text_printf(out, " #%u.%u", insn->special.id, insn->special.word); break;
    case INSN_ARGUMENT: text_printf(out, " at %u", insn->argument.offset); break;
    case INSN_LINEAR: text_printf(out, "%s", insn->linear.fused ? " fused with next" : ""); break;
    case INSN_EXIT_IF: text_printf(out, " is %s", insn->exit_when ? "true" : "false"); break;
    case INSN_UNDEFINED: text_printf(out, " is %s", insn->undefined_when ? "true" : "false"); break;
    case INSN_CALL:
        text_printf(out, " %s", insn->call->callee ? insn->call->callee->function->name : "indirect");
        break;
    default: break;
    }
}

static void list_insn(struct lister *lister, const struct insn *insn)
{
    const struct ptx_statement *statement = statement_of(insn);
    if (statement)
        text_printf(lister->out, "\n    %u: ", statement->span.line);
    else
        text_printf(lister->out, "\n    end: ");
    list_values(lister, "", insn->results, insn->result_count);
    text_printf(lister->out, "%s", insn->result_count ? " = " : "");
    list_name(lister->out, insn);
    if (is_access(insn))
        list_access(lister, insn);
    else
        list_values(lister, " ", insn->sources, insn->source_count);
    list_payload(lister->out, insn);
}

void list_routine(struct text *out, const struct routine *routine)
{
    struct lister lister = {.out = out};
    text_printf(out, "%s:\n", routine->function->name);
    for (size_t i = 0; i < routine->blocks.count; i++) {
        const struct basic_block *block = routine->blocks.items[i];
        text_printf(out, "b%u:", block->number);
        for (uint32_t k = 0; k < block->insn_count; k++)
            list_insn(&lister, block->insns[k]);
        for (uint32_t k = 0; k < block->successor_count; k++)
            text_printf(out, "%s b%u", k ? "," : " ->", block->successors[k]->number);
        text_printf(out, "\n");
    }
    map_free(&lister.numbers);
    arena_free(&lister.arena);
}
