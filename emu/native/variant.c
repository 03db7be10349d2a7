#include "emu/native/variant.h"

#include "emu/isa/warp/memory.h"
#include "emu/memory/observed_access.h"
#include "emu/native/layouts.h"

/* A vector handler goes on to the next op by itself, so that op's handler is replaced too, and returns. */
static const struct op *call(struct warp *warp, const struct op *op, uint32_t lanes)
{
    handler *const run = interpreted_handler(warp->launch->kernel, op);
    warp->active = lanes;
    warp->idle = warp->live & ~lanes;
    warp->stop_at = op + 1;
    const struct op *next;
    do
        next = run(warp, op);
    while (next == op); /* it has filled its bounds cache */
    warp->stop_at = NULL;
    return next;
}

static const struct op *next_path(struct warp *warp) { return warp_switch(warp); }

static bool take_paths(struct warp *warp, uint32_t end, const uint32_t *places, uint32_t count,
                       uint32_t *lanes)
{
    const struct op *ops = warp->launch->kernel->ops;
    uint32_t left = warp->ready_count;
    for (uint32_t i = 0; i < count; i++)
        lanes[i] = left && warp->ready[left - 1].at == ops + places[i] ? warp->ready[--left].lanes : 0;
    if (left && warp->ready[left - 1].at < ops + end)
        return false;
    warp->ready_count = left;
    warp->rejoin = left ? warp->ready[left - 1].at : NO_REJOIN;
    return true;
}

static struct checked_access access_at(struct warp *warp, const struct op *op, uint32_t lanes, uint64_t base)
{
    return (struct checked_access){
        warp, op, lanes, intent_of(op->insn), op->insn->access.size, .is_compiled = true, .base = base};
}

static bool observe_run(struct warp *warp, const struct op *op, uint32_t lanes, uint64_t base,
                        uint32_t stride)
{
    struct checked_access access = access_at(warp, op, lanes, base);
    access.stride = stride;
    return observe_checked_access(&access);
}

static bool observe_lanes(struct warp *warp, const struct op *op, uint32_t lanes, uint64_t base,
                          const uint32_t *offsets, uint64_t range)
{
    struct checked_access access = access_at(warp, op, lanes, base);
    access.offsets = offsets;
    access.least = (uint32_t)range;
    access.greatest = (uint32_t)(range >> 32);
    return observe_checked_access(&access);
}

static bool take_shortcut(struct access_shortcut *shortcut, uint32_t lanes, uint32_t size, uint64_t base,
                          const uint32_t *offsets, uint64_t range)
{
    return shortcut &&
           shortcut->take(shortcut, &(struct checked_access){.lanes = lanes,
                                                             .size = size,
                                                             .base = base,
                                                             .offsets = offsets,
                                                             .least = (uint32_t)range,
                                                             .greatest = (uint32_t)(range >> 32)});
}

static const struct native_host host = {layout_of,   call,          warp_add_ready, next_path,  take_paths,
                                        observe_run, observe_lanes, take_shortcut,  note_polled};

static const struct op *enter(struct warp *warp, const struct op *op)
{
    if (op == warp->stop_at)
        return op;
    if (!warp->native_code) {
        warp->native_code = atomic_load_explicit(&variant_for(warp->launch)->code, memory_order_acquire);
        warp->native_host = &host;
    }
    const struct native_code *code = warp->native_code;
    const uint32_t number = code ? (uint32_t)(op - code->ops) : 0;
    if (code && code->functions[number] && !warp->stop_at) {
        const struct op *next = code->functions[number]((uint8_t *)warp, (const uint8_t *)code->ops, number);
        if (warp->block->running != warp) {
            warp->block->resume_at = next;
            return NULL;
        }
        if (next != op)
            return next;
    }
    return interpreted_handler(warp->launch->kernel, op)(warp, op);
}

void variant_install(struct native_variant *variant, const struct native_entry *entries)
{
    const struct emu_kernel *kernel = variant->kernel;
    struct native_code *code = must_calloc(1, sizeof *code + kernel->op_count * sizeof *code->functions);
    code->ops = kernel->ops;
    for (const struct native_entry *entry = entries; entry->number; entry++) {
        if (entry->function)
            code->functions[entry->number] = entry->function;
        ((struct op *)kernel->ops)[entry->number].run = enter;
    }
    variant->code = code;
}
