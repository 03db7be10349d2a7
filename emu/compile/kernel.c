#include <fenv.h>
#include <stdlib.h>
#include <string.h>

#include "emu/compile/compile.h"
#include "emu/compile/compiler.h"
#include "emu/ir/listing.h"
#include "emu/memory/address_space.h"
#include "emu/simd/vector.h"
#include "emu/state/engine.h"
#include "emu/state/observer.h"
#include "ptx_parser/source.h"

static void choose_code(struct compiler *compiler, const struct emu_engine *engine)
{
    for (const struct observer *observer = engine->observers; observer; observer = observer->next) {
        compiler->observe_accesses |= observer->on_access != NULL;
        compiler->locate_accesses |= observer->on_located_access != NULL;
        compiler->observe_effects |= observer->on_effect != NULL;
        compiler->observe_statements |= observer->on_statement != NULL;
    }
    if (engine->definedness)
        compiler->value_checks = engine->settings.checks & (EMU_CHECK_INIT | EMU_CHECK_NUMERIC);
    compiler->optimize = engine->settings.path != EMU_PATH_PLAIN && !compiler->observe_statements;
    compiler->vectorize = vectorizer_for(engine->settings.path);
}

enum pass_condition {
    ALWAYS,
    IF_OPTIMIZING,
    IF_UNOBSERVED, /* the tools follow values guard by guard, and frames function by function */
};

struct compiler_pass {
    const char *name;
    void (*run)(struct compiler *compiler, struct routine *routine);
    enum pass_condition condition;
};

/* For one routine after another, callees first. Only those that always run may change a result. */
static const struct compiler_pass early_passes[] = {
    {"lower", lower_routine, ALWAYS},
    {"contract", contract_products, ALWAYS},
    {"split", split_packed, ALWAYS},
    {"select", select_guarded, IF_UNOBSERVED},
    {"inline", inline_calls, IF_UNOBSERVED},
    {"order", order_blocks, ALWAYS},
    {"optimize", optimize_routine, IF_OPTIMIZING},
    {"unwritten", mark_unwritten_registers, ALWAYS},
};

/* For the routines that are left once calls have been inlined. */
static const struct compiler_pass late_passes[] = {
    {"watch", watch_numbers, ALWAYS},
    {"stretches", find_raceless_accesses, IF_UNOBSERVED},
    {"fuse", fuse_instructions, IF_OPTIMIZING},
    {"allocate", allocate_routine, ALWAYS},
};

static bool run_on_routine(struct compiler *compiler, struct routine *routine,
                           const struct compiler_pass *passes, size_t count)
{
    const bool holds[] = {[ALWAYS] = true,
                          [IF_OPTIMIZING] = compiler->optimize,
                          [IF_UNOBSERVED] = compiler->optimize && !compiler->observe_accesses};
    for (const struct compiler_pass *pass = passes; pass < passes + count; pass++) {
        if (holds[pass->condition])
            pass->run(compiler, routine);
        if (compiler->error_function)
            return false;
        if (compiler->listed_pass && !strcmp(compiler->listed_pass, pass->name))
            list_routine(compiler->listing, routine);
    }
    return true;
}

static bool run_passes(struct compiler *compiler)
{
    struct emu_kernel *kernel = compiler->kernel;
    if (!build_call_graph(compiler))
        return false;
    for (size_t i = 0; i < kernel->routines.count; i++) {
        struct routine *routine = kernel->routines.items[i];
        if (!run_on_routine(compiler, routine, early_passes, COUNT_OF(early_passes)))
            return false;
        for (size_t k = 0; k < routine->blocks.count; k++)
            routine->size += routine->blocks.items[k]->insn_count;
    }
    if (compiler->inlined_size)
        drop_uncalled(kernel);
    for (size_t i = 0; i < kernel->routines.count; i++)
        if (kernel->routines.items[i]->blocks.count)
            run_on_routine(compiler, kernel->routines.items[i], late_passes, COUNT_OF(late_passes));
    if (!lay_out_warp(compiler))
        return false;
    emit_kernel(compiler);
    return true;
}

static void report(const struct compiler *compiler, const char *message, const struct ptx_function *function,
                   uint32_t statement)
{
    const struct emu_kernel *kernel = compiler->kernel;
    struct finding_frame frames[16];
    const struct finding finding = {.kind = FINDING_UNSUPPORTED,
                                    .message = message,
                                    .kernel = kernel->info.function->name,
                                    .detail = compiler->error.chars,
                                    .frames = frames,
                                    .frame_count =
                                        statement_frames(function, statement, frames, COUNT_OF(frames))};
    finding_report(kernel->program->device->engine->settings.log, &finding);
}

static void free_compiler(struct compiler *compiler)
{
    ptx_checker_free(&compiler->checker);
    struct map *const maps[] = {&compiler->placements,   &compiler->routines, &compiler->constants,
                                &compiler->invariants,   &compiler->fixed,    &compiler->call_targets,
                                &compiler->member_arrays};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i]);
    for (size_t i = 0; i < OBJECT_WINDOWS; i++)
        free(compiler->objects[i].items);
    free(compiler->variables.items);
    free(compiler->shared_values.items);
    free(compiler->setup.items);
    text_free(&compiler->error);
}

static struct emu_kernel *compile(struct emu_program *program, const struct ptx_function *function,
                                  const char *listed_pass, struct text *listing)
{
    struct emu_kernel *kernel = must_calloc(1, sizeof *kernel);
    kernel->program = program;
    kernel->info = (struct emu_kernel_info){.function = function, .const_bytes = program->const_bytes};
    struct compiler compiler = {
        .kernel = kernel, .arena = &kernel->arena, .listed_pass = listed_pass, .listing = listing};
    choose_code(&compiler, program->device->engine);

    /* Constants are folded on the caller's thread, whose rounding and flags are its own. */
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    if (!run_passes(&compiler)) {
        kernel->status = EMU_INVALID_PTX;
        report(&compiler, "invalid PTX", compiler.error_function, compiler.error_statement);
    }
    fesetenv(&callers);
    if (compiler.observe_statements) {
        kernel->placements = compiler.placements;
        compiler.placements = (struct map){0};
        kernel->polls = true; /* a debugger may make one block wait for another to start */
    }
    free_compiler(&compiler);
    return kernel;
}

struct emu_kernel *kernel_compile(struct emu_program *program, const struct ptx_function *function)
{
    return compile(program, function, NULL, NULL);
}

void kernel_list(struct text *out, struct emu_program *program, const struct ptx_function *function,
                 const char *pass)
{
    kernel_free(compile(program, function, pass, out));
}

void kernel_free(struct emu_kernel *kernel)
{
    for (size_t i = 0; i < kernel->routines.count; i++) {
        free(kernel->routines.items[i]->callees.items);
        free(kernel->routines.items[i]->blocks.items);
        free(kernel->routines.items[i]->values.items);
    }
    free(kernel->routines.items);
    free(kernel->constants.items);
    map_free(&kernel->placements);
    free((void *)kernel->ops);
    arena_free(&kernel->arena);
    free(kernel);
}
