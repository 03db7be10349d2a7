/* Decides when a kernel is hot. */
#include "emu/native/native.h"

#include <stdlib.h>

#include "emu/native/builder.h"
#include "emu/state/observer.h"

/* A kernel is looked for in the cache once it has run for longer than writing its C would take. */
enum { LEAST_NS = 500000, NS_PER_OP = 2000 };

static struct native_builder *builder_of(const struct emu_kernel *kernel)
{
    return kernel->program->device->engine->native;
}

/* The debugger and the profiler need every statement or access as the interpreter shows it. */
static bool is_watched_closely(const struct emu_engine *engine)
{
    const struct observer *each = engine->observers;
    while (each && !each->on_statement && !each->on_access && !each->take_turn)
        each = each->next;
    return each != NULL;
}

void native_attach(struct emu_kernel *kernel)
{
    if (!builder_of(kernel) || kernel->status != EMU_OK ||
        is_watched_closely(kernel->program->device->engine))
        return;
    kernel->native = must_calloc(1, sizeof *kernel->native);
    for (size_t i = 0; i < COUNT_OF(kernel->native->variants); i++)
        kernel->native->variants[i] = (struct native_variant){
            .kernel = kernel, .whole_warps = i, .due_ns = LEAST_NS + (uint64_t)NS_PER_OP * kernel->op_count};
}

void native_detach(struct emu_kernel *kernel)
{
    for (size_t i = 0; kernel->native && i < COUNT_OF(kernel->native->variants); i++) {
        builder_withdraw(builder_of(kernel), &kernel->native->variants[i]);
        free(kernel->native->variants[i].code);
    }
    free(kernel->native);
}

static void submit(struct native_variant *variant, const struct launch *launch)
{
    if (atomic_exchange(&variant->due_ns, NEVER_DUE) != NEVER_DUE)
        builder_submit(builder_of(variant->kernel), variant, launch->definedness != NULL);
}

void native_prepare(struct launch *launch)
{
    if (!launch->age_when_counted)
        native_count_time(launch);
    if (!launch->kernel->native || launch->device->engine->settings.native != EMU_NATIVE_ALWAYS)
        return;
    submit(variant_for(launch), launch);
    builder_wait(builder_of(launch->kernel), variant_for(launch));
}

void native_count_time(struct launch *launch)
{
    if (!launch->kernel->native || variant_for(launch)->is_settled)
        return;
    struct native_variant *variant = variant_for(launch);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const int64_t age =
        (now.tv_sec - launch->started.tv_sec) * 1000000000 + now.tv_nsec - launch->started.tv_nsec;
    /* The first call only starts the count, since the launch may have waited for others. */
    const int64_t before = atomic_exchange(&launch->age_when_counted, age);
    if (!before || before >= age)
        return;
    variant->interpreted_ns += (uint64_t)(age - before);
    if (variant->interpreted_ns >= variant->due_ns)
        submit(variant, launch);
}
