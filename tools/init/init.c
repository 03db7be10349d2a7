#include "tools/init/init.h"

#include <stdlib.h>

#include "tools/init/state.h"

struct program_facts {
    const struct emu_program *program; /* the key */
    struct code_facts facts;
};

static void on_program(void *self, struct emu_program *program, enum program_event event)
{
    struct init_check *check = self;
    pthread_mutex_lock(&check->lock);
    struct program_facts *known = map_get(&check->programs, (const void *)&program, sizeof(void *));
    if (known && event == PROGRAM_UNLOADING) {
        map_remove(&check->programs, (const void *)&program, sizeof(void *));
        map_free(&known->facts.origins);
        map_free(&known->facts.regions);
        map_free(&known->facts.lifetimes);
        arena_free(&known->facts.arena);
        free(known);
    }
    pthread_mutex_unlock(&check->lock);
}

static struct code_facts *facts_of(struct init_check *check, const struct emu_program *program)
{
    struct program_facts *known = map_get(&check->programs, (const void *)&program, sizeof(void *));
    if (!known) {
        known = must_calloc(1, sizeof *known);
        known->program = program;
        map_put(&check->programs, (const void *)&known->program, sizeof(void *), known);
    }
    return &known->facts;
}

/* Most warps never need one. */
struct warp_shadow *shadow_of_warp(struct warp *warp)
{
    if (warp->shadow)
        return warp->shadow;
    struct launch *launch = warp->launch;
    struct init_check *check = (struct init_check *)launch->definedness;
    struct warp_shadow *s = must_calloc(1, sizeof *s);
    s->warp = warp;
    s->check = check;
    pthread_mutex_lock(&check->lock);
    s->facts = facts_of(check, launch->kernel->program);
    s->next = launch->tool_state[check->observer.slot];
    launch->tool_state[check->observer.slot] = s;
    pthread_mutex_unlock(&check->lock);
    return warp->shadow = s;
}

static void on_launch_end(void *self, struct launch *launch)
{
    const struct init_check *check = self;
    for (struct warp_shadow *s = launch->tool_state[check->observer.slot], *next; s; s = next) {
        next = s->next;
        for (size_t i = 0; i < s->rows.count; i++)
            free(s->rows.items[i]);
        free((void *)s->rows.items);
        free((void *)s->row_at);
        free(s->saved.items);
        free(s->block_details);
        free(s);
    }
}

static void follow_print(const struct lane_extent *read)
{
    struct warp_shadow *s = shadow_of_warp(read->warp);
    const struct extent *extent = read->extent;
    const struct piece piece = {read->lane, (uint32_t)extent->size, extent->address, read->bytes,
                                marks_at(read->warp, extent->address)};
    const struct shadow shadow = read_piece(s, &(struct reader){read->op, .size = extent->size}, &piece);
    if (is_undefined(shadow))
        report_use(s, read->op, 1u << read->lane, shadow, "the output of printf");
}

static void destroy(void *self)
{
    struct init_check *check = self;
    pthread_mutex_destroy(&check->lock);
    pthread_mutex_destroy(&check->atomics_lock);
    free((void *)check->origins.items);
    map_free(&check->programs);
    arena_free(&check->arena);
    free(check);
}

struct observer *init_check_create(const struct emu_engine *engine)
{
    const uint32_t checks = engine->settings.checks;
    if (!(checks & (EMU_CHECK_INIT | EMU_CHECK_NUMERIC)))
        return NULL;
    struct init_check *check = must_calloc(1, sizeof *check);
    *check = (struct init_check){.hooks = {run_shadowed, follow_exchange, reach_followed, copy_shadows,
                                           follow_print, read_word_for_tensors, shadow_of_tensor_sum},
                                 .observer = {.self = check,
                                              .on_launch_end = on_launch_end,
                                              .on_program = on_program,
                                              .on_host_range = follow_host_range,
                                              .on_host_operation = follow_host_operation,
                                              .destroy = destroy,
                                              .definedness = &check->hooks},
                                 .engine = engine,
                                 .checks_init = checks & EMU_CHECK_INIT,
                                 .checks_numbers = checks & EMU_CHECK_NUMERIC,
                                 .atomics_lock = PTHREAD_MUTEX_INITIALIZER,
                                 .lock = PTHREAD_MUTEX_INITIALIZER};
    return &check->observer;
}
