#include "emu/memory/diagnosis.h"

#include <stdlib.h>
#include <string.h>

#include "emu/host_shadow_symbols.h"
#include "emu/memory/pieces.h"
#include "emu/memory/wrapped_index.h"
#include "emu/state/cluster.h"
#include "emu/state/fault.h"
#include "emu/state/lane_stack.h"
#include "emu/state/launch.h"
#include "report/demangle.h"

/* How far from a buffer an address is still taken for an overrun of it. */
#define CLOSE (1ull << 20)
#define FAR (64ull << 30)

/* What is wrong with an address. */
struct diagnosis {
    enum finding_kind kind;
    enum emu_status status;
    const char *space, *detail;
    struct finding_buffer buffer;
    bool has_buffer;
    struct wrapped_index wrap;
};

static const struct object *nearest_object(const struct warp *warp, uint32_t lane, uint64_t address)
{
    const uint32_t low = (uint32_t)address;
    const struct object_table *table = &warp->launch->windows[(address >> 32) - WINDOW_SHARED];
    const struct object *best =
        address >> 32 == WINDOW_LOCAL && warp->stacks ? lane_stack_object(&warp->stacks[lane], low) : NULL;
    for (const struct object *object = table->objects; object < table->objects + table->count; object++)
        if (!best ||
            distance_to(low, object->start, object->size) < distance_to(low, best->start, best->size))
            best = object;
    return best;
}

void describe_shared_address(struct text *out, const struct warp *warp, uint64_t address)
{
    const uint64_t own = address_without_rank(address);
    const struct object *object = nearest_object(warp, 0, own);
    char *name = object->variable ? demangle_variable(object->variable->name) : NULL;
    if (object->variable)
        text_printf(out, "'%s'", name ? name : object->variable->name);
    else
        text_printf(out, "shared memory");
    text_printf(out, " + %u", (uint32_t)own - object->start);
    free(name);
}

static void diagnose_object(const struct warp *warp, uint32_t lane, uint64_t address, uint32_t size,
                            struct diagnosis *found)
{
    static const char *const spaces[] = {"shared", "local", "param"};
    static const char *const windows[] = {"shared memory window", "local memory window", "argument block"};
    static const char *const variables[] = {"shared variable", "local variable", "kernel parameter"};
    const uint32_t window = (uint32_t)(address >> 32) - WINDOW_SHARED;
    const struct object *object = nearest_object(warp, lane, address);
    const struct ptx_variable *variable = object->variable;
    found->space = spaces[window];
    found->has_buffer = true;
    found->buffer = (struct finding_buffer){.noun = variable        ? variables[window]
                                                    : object->start ? "alloca block"
                                                                    : windows[window],
                                            .name = variable ? variable->name : NULL,
                                            .start = object->start,
                                            .size = object->size};
    if (variable && variable->space == PTX_SHARED &&
        (!variable->definition || is_zero_length_shared(variable))) {
        found->buffer.noun = "dynamic shared array";
        found->detail = "its size is the launch's third argument, which is in bytes";
    } else if (variable && is_depot(variable)) {
        found->buffer.noun = object->size == variable->size ? "stack frame" : variables[window];
        found->buffer.name = NULL;
    } else if (variable && variable->role == PTX_KERNEL_PARAMETER) {
        found->buffer.name = NULL;
        while (variable->function->parameters[found->buffer.argument++] != variable)
            continue;
    }
    if (!object_holds(object, (uint32_t)address, size))
        found->kind = FINDING_OUT_OF_BOUNDS;
    if (is_dynamic_local(address) &&
        distance_to((uint32_t)address, object->start, object->size) > OFFSET_MASK / 2) {
        found->kind = FINDING_USE_AFTER_FREE;
        found->has_buffer = false;
        found->detail = "it seems to point into the frame of a call that has returned";
    }
}

/* The buffer that one of the kernel's arguments points into, if that is `wanted`; or with none wanted, the
 * nearest such to the address. */
static const struct buffer *among_arguments(const struct launch *launch, uint64_t address,
                                            const struct buffer *wanted, uint32_t *argument)
{
    const struct ptx_function *function = launch->kernel->info.function;
    const struct buffer *best = NULL;
    uint64_t least = FAR;
    for (uint32_t i = 0; i < function->parameter_count; i++) {
        const struct ptx_variable *parameter = function->parameters[i];
        for (uint64_t at = align_up(parameter->offset, 8); at + 8 <= parameter->offset + parameter->size;
             at += 8) {
            uint64_t pointer;
            memcpy(&pointer, launch->arguments + at, sizeof pointer);
            const struct buffer *buffer = buffer_at(pointer);
            if (!buffer || (wanted ? buffer != wanted : !is_device_address(pointer)))
                continue;
            /* Overruns are far more often forward. */
            const uint64_t distance = distance_to(address, buffer->is.start, buffer->is.size) *
                                      (address < buffer->is.start ? 8 : 1);
            if (distance < least) {
                least = distance;
                best = buffer;
                *argument = i + 1;
            }
        }
    }
    return best;
}

struct wrap_search {
    uint64_t address, size;
    ARRAY(struct wrapped_index) found;
};

static void try_wrap(void *self, const struct buffer *buffer)
{
    struct wrap_search *search = self;
    const struct wrapped_index wrap = find_wrapped_index(buffer, search->address, search->size);
    if (wrap.buffer)
        ARRAY_PUSH(search->found, wrap);
}

/* Of the buffers that a wrapped index would explain the address for, one that is an argument comes first. */
static struct wrapped_index search_for_wrap(const struct launch *launch, uint64_t address, uint64_t size)
{
    struct wrap_search search = {address, size, {0}};
    buffer_visit_live(try_wrap, &search);
    struct wrapped_index best = {0};
    uint32_t argument = 0;
    for (size_t i = 0; i < search.found.count && !argument; i++) {
        const struct wrapped_index *wrap = &search.found.items[i];
        if (among_arguments(launch, wrap->buffer->is.start, wrap->buffer, &argument) || !i)
            best = *wrap;
    }
    free(search.found.items);
    return best;
}

static void diagnose_global(const struct warp *warp, uint64_t address, uint32_t size, enum intent intent,
                            struct diagnosis *found)
{
    uint32_t argument = 0;
    const struct buffer *buffer = buffer_near(address, CLOSE);
    if (!buffer) {
        found->wrap = search_for_wrap(warp->launch, address, size);
        buffer = found->wrap.buffer;
    }
    const struct buffer *passed =
        is_device_address(address) || buffer
            ? among_arguments(warp->launch, buffer ? buffer->is.start : address, buffer, &argument)
            : NULL;
    buffer = buffer ? buffer : passed ? passed : buffer_near(address, FAR / 64);
    found->space = buffer && buffer->is.kind == EMU_MEMORY_CONST_VARIABLE ? "const" : "global";
    if (!buffer) {
        found->detail = address < CLOSE              ? "this is a null pointer, or an offset from one"
                        : is_device_address(address) ? NULL
                        : address >> 47
                            ? "this is no address at all: the pointer may be uninitialised"
                            : emu_explain_shadow_symbol(
                                  address, "this looks like a host pointer; a kernel can reach only "
                                           "device, managed, pinned and registered memory");
        return;
    }
    found->has_buffer = true;
    buffer_describe(buffer, &found->buffer);
    found->buffer.argument = argument;
    if (found->buffer.freed && distance_to(address, buffer->is.start, buffer->is.size) <= CLOSE)
        found->kind = FINDING_USE_AFTER_FREE;
    else if (!buffer_holds(buffer, address, size))
        found->kind = FINDING_OUT_OF_BOUNDS;
    else if (!pieces_allow(buffer, address, size))
        found->kind = piece_describe(buffer, address, &found->buffer);
    else
        found->detail = buffer_refusal(buffer, intent != INTENT_READ, warp->launch->keys);
}

static const char *why_space_is_wrong(uint64_t address, enum intent intent)
{
    if (address >> 32 == WINDOW_PARAM && intent != INTENT_READ)
        return "a kernel cannot write to its parameters";
    return address >> 32 == WINDOW_LOCAL && intent == INTENT_ATOMIC
               ? "atomics work on global and shared memory, not on a thread's own variables"
               : "the instruction names another state space than the one this address is in";
}

/* What becomes of a finding: warp_fault or warp_carry_on. */
typedef const struct op *consequence(struct warp *warp, const struct op *op, uint32_t lanes,
                                     enum emu_status status, const struct finding *finding);

static const struct op *explain_absent_block(struct warp *warp, const struct op *op, uint32_t lanes,
                                             uint64_t address, consequence *follow)
{
    const uint32_t rank = (uint32_t)address >> RANK_SHIFT, size = warp->block->member->cluster->size;
    char detail[128];
    if (rank < size)
        snprintf(detail, sizeof detail, "rank %u has exited; cluster.sync() keeps it until others are done",
                 rank);
    else
        snprintf(detail, sizeof detail, "the address is in rank %u, but the cluster's size is %u", rank,
                 size);
    const struct finding finding = {.kind = FINDING_INVALID_ADDRESS,
                                    .message = "access to the shared memory of a block that is not there",
                                    .detail = detail};
    return follow(warp, op, lanes, EMU_LAUNCH_FAILURE, &finding);
}

static const struct op *explain(struct warp *warp, const struct op *op, uint32_t lanes,
                                const struct extent *extent, consequence *follow)
{
    static const char *const verbs[] = {"read", "write", "atomic access"};
    const bool remote = goes_through_cluster(warp, extent->address);
    if (remote && !block_named(warp, extent->address))
        return explain_absent_block(warp, op, lanes, extent->address, follow);
    const uint64_t address = remote ? address_without_rank(extent->address) : extent->address;
    const uint32_t size = (uint32_t)extent->size;
    const enum intent intent = extent->intent;
    const enum ptx_space space = extent->space;
    struct diagnosis found = {.kind = FINDING_INVALID_ADDRESS, .status = EMU_ILLEGAL_ADDRESS};
    const bool in_window = is_object_window((uint32_t)(address >> 32));
    if (in_window)
        diagnose_object(warp, first_lane(lanes), address, size, &found);
    else
        diagnose_global(warp, address, size, intent, &found);

    /* A wild or stale pointer is the bug even when it is misaligned too. */
    const uint64_t shown = in_window ? (uint32_t)address : address;
    const bool starts_inside =
        found.has_buffer && !found.buffer.freed && shown - found.buffer.start < found.buffer.size;
    char alignment[64];
    if (starts_inside && !space_is_right(address, intent, space)) {
        found.kind = FINDING_INVALID_ADDRESS;
        found.status = EMU_INVALID_ADDRESS_SPACE;
        found.detail = why_space_is_wrong(address, intent);
    } else if (starts_inside && (address & (extent->align - 1))) {
        found.kind = FINDING_MISALIGNED;
        found.status = EMU_MISALIGNED_ADDRESS;
        snprintf(alignment, sizeof alignment, "the address must be a multiple of %u", extent->align);
        found.detail = alignment;
    }
    struct text wrap = {0};
    if (found.wrap.buffer)
        describe_wrapped_index(&wrap, &found.wrap);
    char message[96];
    snprintf(message, sizeof message, "%s %s%s%s of %u byte%s",
             found.kind == FINDING_INVALID_ADDRESS ? "invalid" : finding_kind_name(found.kind),
             strcmp(found.space, "global") != 0 ? found.space : "",
             strcmp(found.space, "global") != 0 ? " " : "", verbs[intent], size, size == 1 ? "" : "s");
    const struct finding finding = {.kind = found.kind,
                                    .message = message,
                                    .detail = wrap.chars ? wrap.chars : found.detail,
                                    .space = found.space,
                                    .address = shown,
                                    .access_size = size,
                                    .buffer = found.has_buffer ? &found.buffer : NULL};
    const struct op *next = follow(warp, op, lanes, found.status, &finding);
    text_free(&wrap);
    return next;
}

const struct op *fault_extent(struct warp *warp, const struct op *op, uint32_t lanes,
                              const struct extent *extent)
{
    return explain(warp, op, lanes, extent, warp_fault);
}

bool refuse_extent(struct warp *warp, const struct op *op, uint32_t lanes, const struct extent *extent)
{
    const bool keep_going = warp->launch->device->engine->settings.keep_going;
    return explain(warp, op, lanes, extent, keep_going ? warp_carry_on : warp_fault) != NULL;
}

const struct op *fault_access(struct warp *warp, const struct op *op, uint32_t lanes, uint64_t address,
                              uint32_t size, enum intent intent, enum ptx_space space)
{
    return fault_extent(warp, op, lanes, &(struct extent){address, size, size, intent, space});
}

void describe_access(const struct warp *warp, uint32_t lane, const struct extent *extent,
                     struct finding *finding, struct finding_buffer *buffer)
{
    const uint32_t size = (uint32_t)extent->size;
    const uint64_t address = extent->address;
    struct diagnosis found = {0};
    finding->address = goes_through_cluster(warp, address) ? address_without_rank(address) : address;
    if (is_object_window((uint32_t)(address >> 32))) {
        diagnose_object(warp, lane, finding->address, size, &found);
        finding->address = (uint32_t)finding->address;
    } else {
        diagnose_global(warp, address, size, extent->intent, &found);
    }
    finding->space = found.space;
    finding->access_size = size;
    *buffer = found.buffer;
    finding->buffer = found.has_buffer ? buffer : NULL;
}

void report_access(struct warp *warp, const struct op *op, uint32_t lanes, const struct extent *extent,
                   struct finding finding)
{
    struct finding_buffer buffer;
    describe_access(warp, first_lane(lanes), extent, &finding, &buffer);
    warp_report(warp, op, lanes, &finding);
}
