#include "validation/replay/trials.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ptx_parser/float_format.h"

enum { TRIALS = 8 };

/* The ISA's bounds, rounded up to powers of two. Every row that fits a statement applies. */
static const struct error_bound {
    const char *opcode;
    enum ptx_type type;
    int exponent;
    bool is_absolute;
} bounds[] = {
    {"", PTX_F32, -22, false},
    {"sin.", PTX_F32, -20, true},
    {"cos.", PTX_F32, -20, true},
    {"lg2.", PTX_F32, -22, true},
    {"tanh.", PTX_F32, -11, false},
    {"", PTX_F64, -52, false},
    {"rcp.approx.ftz", PTX_F64, -20, false},
    {"rsqrt.approx.ftz", PTX_F64, -20, false},
    {"", PTX_F16, -10, false},
    {"", PTX_BF16, -7, false},
};

struct approximation {
    const struct ptx_function *function;
    const struct ptx_statement *statement;
    enum ptx_type type;
};

static int compare_places(const void *left, const void *right)
{
    const struct approximation *a = left, *b = right;
    return compare_u64(a->statement->span.offset, b->statement->span.offset);
}

static uint64_t bits_of(enum ptx_type type, enum ptx_type element, double value)
{
    const uint64_t bits = float_encode(format_of(element), value, PTX_NEAREST_EVEN, false);
    return type == element ? bits : bits << ptx_type_bits(element) | bits;
}

/* Up or down, by a hash of the result. It stays on the statement's line. */
static void write_error(const struct approximation *approximation, const struct error_bound *bound,
                        uint64_t trial, struct text *out)
{
    const struct ptx_function *function = approximation->function;
    const struct ptx_statement *statement = approximation->statement;
    const char *result = function->registers[statement->operands[0].index].name;
    const uint32_t bits = ptx_type_bits(approximation->type);
    const double centre = bound->is_absolute ? 0 : 1, error = ldexp(1, bound->exponent);
    text_printf(out, " { .reg .b%u %%error; .reg .pred %%error_is_up; mov.b%u %%error, %s; ", bits, bits,
                result);
    text_printf(out, "mul.lo.u%u %%error, %%error, %" PRIu64 "; setp.lt.s%u %%error_is_up, %%error, 0; ",
                bits, hash_bytes(&trial, sizeof trial) >> (64 - bits) | 1, bits);
    text_printf(out, "selp.b%u %%error, %" PRIu64 ", %" PRIu64 ", %%error_is_up; ", bits,
                bits_of(approximation->type, bound->type, centre + error),
                bits_of(approximation->type, bound->type, centre - error));
    if (statement->guard)
        text_printf(out, "@%s%s ", statement->guard->negated ? "!" : "",
                    function->registers[statement->guard->index].name);
    text_printf(out, "%s.%s %s, %s, %%error; }", bound->is_absolute ? "add" : "mul",
                ptx_type_name(approximation->type), result, result);
}

typedef ARRAY(struct approximation) approximations;

static void find_approximations(const struct ptx_function *function, approximations *found)
{
    for (uint32_t i = 0; i < function->statement_count; i++) {
        const struct ptx_statement *statement = &function->statements[i];
        const char *type = strrchr(statement->opcode, '.');
        if ((strstr(statement->opcode, ".approx") || strstr(statement->opcode, ".full")) &&
            statement->operand_count && statement->operands->kind == PTX_OPERAND_REGISTER)
            ARRAY_PUSH(*found, (struct approximation){function, statement,
                                                      ptx_type_named(type + 1, strlen(type + 1))});
    }
}

/* NULL if it cannot be parsed. */
static struct ptx_module *with_errors(const struct ptx_module *module, uint64_t trial, struct text *error)
{
    approximations found = {0};
    for (uint32_t i = 0; i < module->function_count; i++)
        find_approximations(module->functions[i], &found);
    if (found.count)
        qsort(found.items, found.count, sizeof *found.items, compare_places);
    struct text ptx = {0};
    uint32_t copied = 0;
    for (size_t i = 0; i < found.count; i++) {
        const struct approximation *each = &found.items[i];
        const uint32_t end = each->statement->span.offset + each->statement->span.length;
        text_append(&ptx, module->text + copied, end - copied);
        copied = end;
        const enum ptx_type element = each->type == PTX_F16X2    ? PTX_F16
                                      : each->type == PTX_BF16X2 ? PTX_BF16
                                                                 : each->type;
        for (const struct error_bound *bound = bounds; bound < bounds + COUNT_OF(bounds); bound++)
            if (bound->type == element && starts_with(each->statement->opcode, bound->opcode))
                write_error(each, bound, trial, &ptx);
    }
    text_append(&ptx, module->text + copied, module->text_length - copied);
    struct ptx_module *changed = ptx_parse(module->name, ptx.chars, ptx.length, error);
    text_free(&ptx);
    free(found.items);
    return changed;
}

static bool units_with_errors(const linked_units *units, uint64_t trial, linked_units *changed,
                              struct text *error)
{
    for (size_t i = 0; i < units->count; i++) {
        struct ptx_module *module = with_errors(units->items[i], trial, error);
        if (!module)
            return false;
        ARRAY_PUSH(*changed, module);
    }
    return ptx_link(changed->items, changed->count, error);
}

bool trials_run(const struct store_tracker *tracker, struct finding_log *log, struct variation *variation,
                struct text *error)
{
    const struct replay_run *tracked = tracker->run;
    bool ran = true;
    for (uint64_t seed = 1; ran && seed <= TRIALS; seed++) {
        linked_units units = {0};
        struct emu_engine *engine =
            emu_engine_create(&(struct emu_settings){.workers = 1, .seed = seed, .log = log});
        struct replay_run trial = {tracked->recording,
                                   tracked->launch,
                                   &units,
                                   tracked->model,
                                   engine,
                                   emu_device_create(engine, tracked->model),
                                   .keep_neighbours = tracked->keep_neighbours};
        ran = units_with_errors(tracked->units, seed, &units, error) && run_prepare(&trial, error) &&
              run_execute(&trial, error);
        if (ran)
            variation_add(variation, tracker, &trial);
        run_release(&trial);
        emu_device_destroy(trial.device);
        emu_engine_destroy(engine);
        units_free(&units);
    }
    return ran;
}
