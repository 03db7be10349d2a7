#include "emu/native/generate.h"

#include <stdlib.h>

#include "emu/memory/bounds_cache.h"
#include "emu/native/generator.h"
#include "emu/native/interface.h"
#include "emu/state/block.h"

/* About a second of planning, and a few minutes of compiling. */
enum { MOST_EFFORT = 400000000, MOST_OPS = 100000 };

/* The headers that generated code starts with. emu/CMakeLists.txt lists them. */
static const char prelude[] = {
#include "native_prelude.inc"
    0};

static void define_constants(struct text *out, const struct generator *g)
{
#define FIELD(name, type, member)           \
    {                                       \
        name, offsetof(struct type, member) \
    }
    const struct {
        const char *name;
        size_t value;
    } constants[] = {
        {"CHUNK_LANES", g->target.chunk_lanes},
        {"FOLLOWS_VALUES", g->target.follows_values},
        {"OP_BYTES", sizeof(struct op)},
        {"BARRIER_BYTES", sizeof(struct barrier)},
        {"FUEL_PER_TURN", FUEL_PER_TURN},
        {"CYCLES_PER_FUEL", CYCLES_PER_FUEL},
        {"REPEATS_OF_A_SPIN", REPEATS_OF_A_SPIN},
        {"WAIT_BARRIER", WAIT_BARRIER},
        {"WARP_RUNNING", WARP_RUNNING},
        {"NO_REJOIN", (uintptr_t)NO_REJOIN},
        FIELD("WARP_ACTIVE", warp, active),
        FIELD("WARP_IDLE", warp, idle),
        FIELD("WARP_LIVE", warp, live),
        FIELD("WARP_INDEX", warp, index),
        FIELD("WARP_FUEL", warp, fuel),
        FIELD("WARP_HOST", warp, native_host),
        FIELD("WARP_MARKS", warp, marks),
        FIELD("WARP_BLOCK", warp, block),
        FIELD("WARP_BOUNDS_CACHES", warp, bounds_caches),
        FIELD("WARP_READY_COUNT", warp, ready_count),
        FIELD("WARP_WAITING_COUNT", warp, waiting_count),
        FIELD("WARP_HAS_MET", warp, has_met),
        FIELD("WARP_STATE", warp, state),
        FIELD("WARP_REJOIN", warp, rejoin),
        FIELD("WARP_ARRIVED", warp, arrived),
        FIELD("WARP_SHADOWED", warp, shadowed),
        FIELD("WARP_REPEATS", warp, repeats),
        FIELD("WARP_READY", warp, ready),
        FIELD("WARP_WAITING", warp, waiting),
        FIELD("PATH_AT", path, at),
        FIELD("PATH_LANES", path, lanes),
        FIELD("PATH_WAIT", path, wait),
        FIELD("BARRIER_WAITING", barrier, waiting),
        FIELD("BARRIER_ARRIVALS", barrier, arrivals),
        FIELD("BARRIER_EXPECTED", barrier, expected),
        FIELD("BLOCK_RUNNABLE", block, runnable),
        FIELD("BLOCK_AWAITING_TURN", block, awaiting_turn),
        FIELD("BLOCK_RUNNING", block, running),
        FIELD("BLOCK_CYCLES", block, cycles),
        FIELD("BLOCK_BARRIERS", block, barriers),
        FIELD("BLOCK_WARPS", block, warps),
        FIELD("BLOCK_LIVE", block, live),
        FIELD("BLOCK_BUSY_BARRIERS", block, busy_barriers),
        FIELD("BLOCK_IDS", block, id),
        FIELD("BLOCK_TERMS", block, terms),
        FIELD("BLOCK_OUTSIDE_EVENTS", block, outside_events),
        FIELD("BLOCK_ACCESS_LOCK", block, access_lock),
        FIELD("CACHE_ORIGIN", bounds_cache, origin),
        FIELD("CACHE_ADDRESS", bounds_cache, address),
        FIELD("CACHE_KEY", bounds_cache, key),
        FIELD("CACHE_MARKS", bounds_cache, marks),
        FIELD("CACHE_LAST_SEEN", bounds_cache, last_seen),
        FIELD("CACHE_SHORTCUT", bounds_cache, shortcut),
        FIELD("CACHE_LAYOUT", bounds_cache, layout),
        FIELD("CACHE_SAMPLE", bounds_cache, sample),
        FIELD("CACHE_LOWEST", bounds_cache, lowest),
        FIELD("CACHE_STEPS", bounds_cache, steps),
        FIELD("CACHE_RUN_STEPS", bounds_cache, run_steps),
        FIELD("CACHE_SCALE", bounds_cache, scale),
        FIELD("CACHE_HIGH", bounds_cache, high),
        FIELD("CACHE_IS_OUTSIDE", bounds_cache, is_outside),
    };
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        text_printf(out, "#define %s %#zx\n", constants[i].name, constants[i].value);
}

/* All that they need has come before, so their includes are left out. */
static void append_prelude(struct text *out)
{
    for (const char *line = prelude, *end; (end = strchr(line, '\n')); line = end + 1)
        if (!starts_with(line, "#include"))
            text_append(out, line, (size_t)(end + 1 - line));
}

static bool write_routines(struct generator *g, struct text *entries)
{
    const struct emu_kernel *kernel = g->plan.kernel;
    count_accesses(g);
    plan_invariant_shapes(&g->plan);
    for (size_t i = 0; i < kernel->routines.count; i++) {
        if (!kernel->routines.items[i]->blocks.count)
            continue;
        if (!plan_flow(&g->plan, kernel->routines.items[i]) || !plan_shapes(&g->plan))
            return false;
        find_serial_stretches(g);
        write_regions(g, entries);
    }
    return true;
}

bool native_generate(struct text *out, const struct emu_kernel *kernel, struct native_target target)
{
    struct text functions = {0}, entries = {0};
    struct generator g = {.target = target,
                          .plan = {.kernel = kernel,
                                   .whole_warps = target.whole_warps,
                                   .chunk_lanes = target.chunk_lanes,
                                   .effort_left = MOST_EFFORT},
                          .out = &functions};
    const bool is_written = kernel->op_count <= MOST_OPS && write_routines(&g, &entries);
    if (is_written) {
        define_constants(out, &g);
        append_prelude(out);
        text_printf(out, "\n%s%s\nconst struct native_entry " NATIVE_ENTRIES "[] = {\n",
                    text_string(&g.helpers), functions.chars);
        for (size_t i = 0; i < g.stops.count; i++)
            text_printf(out, "{%u},\n", g.stops.items[i]);
        text_printf(out, "%s{0}};\n", entries.chars);
    }
    plan_free(&g.plan);
    text_free(&g.helpers);
    map_free(&g.helper_names);
    text_free(&functions);
    text_free(&entries);
    free(g.stops.items);
    free(g.shared.items);
    free((void *)g.owed.items);
    return is_written;
}
