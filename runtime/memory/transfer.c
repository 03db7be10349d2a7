#include "runtime/memory/transfer.h"
#include "emu/operand.h"

#include <stdlib.h>
#include <string.h>

#include "emu/mapping.h"
#include "runtime/memory/host_frees.h"
#include "runtime/memory/memory.h"
#include "runtime/process/call.h"
#include "runtime/process/host_memory.h"
#include "runtime/process/peer.h"
#include "runtime/process/process.h"
#include "runtime/queue/stream_order.h"

/* A card's staging buffers are finite too. A copy that finds no room in them waits for its turn. */
enum { MOST_STAGED_BYTES = 256 << 20 };
static _Atomic uint64_t staged_in_all;

enum residence { PAGEABLE, PAGE_LOCKED, MANAGED, ON_DEVICE };

/* The call that asked for a transfer. Its place is known only when races are checked. */
struct transfer_origin {
    const char *call;
    const struct host_stack *caller;
};

struct transfer_operation {
    struct operation operation;
    struct context *context;
    struct transfer transfer;
    struct transfer_origin origin;
    uint64_t staged_bytes;
    uint8_t staged[]; /* pageable bytes, which the program may change as soon as the call returns */
};

static struct transfer_origin this_call(void)
{
    const bool is_watched = emu_observes_host_operations(process()->engine);
    return (struct transfer_origin){call_name(), is_watched ? host_stack_capture() : NULL};
}

/* From the first byte to the last. An overflow gives a size that no memory has. */
static uint64_t span_of(const struct region *region, struct cudaExtent extent)
{
    uint64_t slices, rows, span;
    if (__builtin_mul_overflow(extent.depth - 1, region->slice_pitch, &slices) ||
        __builtin_mul_overflow(extent.height - 1, region->row_pitch, &rows) ||
        __builtin_add_overflow(slices, rows, &span) || __builtin_add_overflow(span, extent.width, &span))
        return UINT64_MAX;
    return span;
}

static uint8_t *resolve(const struct region *region, struct cudaExtent extent, bool write, const char *call)
{
    const struct emu_range range = {
        region->address, span_of(region, extent), write, region->side, call, .is_for_operation = true};
    return emu_resolve_range(process()->engine, &range);
}

/* Carrying one out */

static size_t row_offset(const struct region *region, size_t y, size_t z)
{
    return z * region->slice_pitch + y * region->row_pitch;
}

static void fill_row(const struct transfer *transfer, uint8_t *row)
{
    if (transfer->value_bytes == 1) {
        memset(row, (uint8_t)transfer->value, transfer->extent.width);
        return;
    }
    for (size_t x = 0; x < transfer->extent.width; x += transfer->value_bytes)
        memcpy(row + x, &transfer->value, transfer->value_bytes);
}

static void move_rows(const struct transfer *transfer, uint8_t *to, const uint8_t *from)
{
    const struct cudaExtent extent = transfer->extent;
    for (size_t z = 0; z < extent.depth; z++) {
        for (size_t y = 0; y < extent.height; y++) {
            uint8_t *row = to + row_offset(&transfer->to, y, z);
            if (from)
                memmove(row, from + row_offset(&transfer->from, y, z), extent.width);
            else
                fill_row(transfer, row);
        }
    }
}

static bool row_is_unchanged(const struct transfer *transfer, const uint8_t *row, const uint8_t *from)
{
    const size_t width = transfer->extent.width, step = transfer->value_bytes;
    if (from)
        return !memcmp(row, from, width);
    return !memcmp(row, &transfer->value, step) && !memcmp(row, row + step, width - step);
}

static bool changes_nothing(const struct transfer *transfer, const uint8_t *to, const uint8_t *from)
{
    for (size_t z = 0; z < transfer->extent.depth; z++)
        for (size_t y = 0; y < transfer->extent.height; y++)
            if (!row_is_unchanged(transfer, to + row_offset(&transfer->to, y, z),
                                  from ? from + row_offset(&transfer->from, y, z) : NULL))
                return false;
    return true;
}

static struct emu_rows rows_of(const struct region *region, struct cudaExtent extent)
{
    return (struct emu_rows){region->address,   extent.width,        extent.height, extent.depth,
                             region->row_pitch, region->slice_pitch, .name = NULL};
}

static void perform_observed(const struct transfer *transfer, struct transfer_origin origin,
                             struct emu_work *work, uint8_t *to, const uint8_t *from)
{
    const struct emu_rows read = rows_of(&transfer->from, transfer->extent),
                          written = rows_of(&transfer->to, transfer->extent);
    const struct emu_host_operation operation = {.reads = &read,
                                                 .writes = &written,
                                                 .read_count = !transfer->is_fill,
                                                 .write_count = 1,
                                                 .is_copy = !transfer->is_fill,
                                                 .changes_nothing =
                                                     work && changes_nothing(transfer, to, from),
                                                 .call = origin.call,
                                                 .caller = origin.caller,
                                                 .work = work};
    emu_observe_host_operation(process()->engine, &operation);
    const struct cudaExtent extent = transfer->extent;
    const uint64_t size = extent.width * extent.height * extent.depth;
    if (transfer->is_fill && transfer->value == 0 && size == span_of(&transfer->to, extent)) {
        emu_zero(transfer->to.address, to, size);
    } else {
        emu_prepare_overwrite(transfer->to.address, size, transfer->from.address);
        move_rows(transfer, to, from);
    }
    emu_observe_host_results(process()->engine, &operation);
}

/* Resolves both sides afresh: either may have been freed since the call. */
static void perform(const struct transfer *transfer, struct transfer_origin origin, struct emu_work *work)
{
    emu_memory_hold();
    uint8_t *to = resolve(&transfer->to, transfer->extent, true, origin.call);
    const uint8_t *from =
        transfer->is_fill ? NULL : resolve(&transfer->from, transfer->extent, false, origin.call);
    if (to && (from || transfer->is_fill))
        perform_observed(transfer, origin, work, to, from);
    emu_memory_release();
}

static bool run_transfer(struct operation *operation)
{
    const struct transfer_operation *self = (struct transfer_operation *)operation;
    if (!context_has_faulted(self->context))
        perform(&self->transfer, self->origin, operation->work);
    if (self->staged_bytes)
        staged_in_all -= self->staged_bytes;
    return true;
}

/* Does the transfer on the calling thread. `promised`: CUDA would block here too, so the program may rely on
 * the order. */
static cudaError_t perform_in_turn(struct stream *stream, const struct transfer *transfer, bool promised)
{
    struct context *context = stream->context;
    struct operation *turn = queue_take_turn(stream->queue);
    if (!promised)
        turn->role = OPERATION_CHECKED;
    if (!context_has_faulted(context))
        perform(transfer, this_call(), turn->work);
    operation_finish(turn);
    return context_collect(context);
}

/* So that freeing the memory of another device waits for this copy. */
static void note_owner(struct context *context, const struct region *region)
{
    struct emu_buffer buffer;
    if (process()->settings.devices > 1 && emu_find_buffer(region->address, &buffer))
        context->copies_with |= device_bit(device_of(&buffer));
}

/* False if there is no room to stage the source. */
static bool enqueue(struct stream *stream, const struct transfer *transfer, bool stage)
{
    const struct cudaExtent extent = transfer->extent;
    const uint64_t staged_bytes = stage ? extent.width * extent.height * extent.depth : 0;
    const bool fits = !stage || staged_in_all + staged_bytes <= MOST_STAGED_BYTES;
    struct transfer_operation *operation = fits ? malloc(sizeof *operation + staged_bytes) : NULL;
    if (!operation)
        return false;
    *operation = (struct transfer_operation){{.start = run_transfer, .role = OPERATION_CHECKED},
                                             stream->context,
                                             *transfer,
                                             this_call(),
                                             staged_bytes};
    if (stage) {
        staged_in_all += staged_bytes;
        const struct region packed = {as_address(operation->staged), extent.width,
                                      extent.width * extent.height, EMU_HOST_SIDE, false};
        const struct transfer staging = {.to = packed, .from = transfer->from, .extent = extent};
        move_rows(&staging, operation->staged, as_pointer(transfer->from.address));
        operation->transfer.from = packed;
    }
    operation->operation.operands = (struct emu_work_operands){
        &operation->transfer, sizeof *transfer, operation->transfer.from.address, extent.width};
    note_owner(stream->context, &transfer->to);
    note_owner(stream->context, &transfer->from);
    queue_submit(stream->queue, &operation->operation);
    return true;
}

/* Checking one */

static cudaError_t report_bad_pointer(const struct region *region, struct cudaExtent extent, bool write,
                                      const char *problem)
{
    struct text message = {0}, detail = {0};
    text_printf(&message, "invalid %s of %zu bytes by %s", write ? "write" : "read",
                (size_t)span_of(region, extent), call_name());
    text_printf(&detail, "the %s starts at 0x%zx, and %s", write ? "destination" : "source",
                (size_t)region->address, problem);
    call_report(FINDING_INVALID_ADDRESS, FINDING_ERROR, text_string(&message), text_string(&detail));
    text_free(&message);
    text_free(&detail);
    return cudaErrorInvalidValue;
}

static cudaError_t check_region(const struct region *region, struct cudaExtent extent, bool write,
                                enum residence *residence)
{
    if (!resolve(region, extent, write, call_name()))
        return cudaErrorInvalidValue;
    struct emu_buffer buffer;
    if (!emu_find_buffer(region->address, &buffer)) {
        *residence = PAGEABLE;
        if (!host_memory_is_usable(region->address, span_of(region, extent), write))
            return report_bad_pointer(region, extent, write,
                                      write ? "is not all host memory that may be written"
                                            : "is not all host memory that may be read");
    } else if (buffer.kind == EMU_MEMORY_HEAP) {
        return report_bad_pointer(region, extent, write,
                                  "is from malloc or new in a kernel, which only kernels can use");
    } else if (is_page_locked(&buffer)) {
        *residence = PAGE_LOCKED;
    } else {
        *residence = is_managed(&buffer) ? MANAGED : ON_DEVICE;
    }
    return cudaSuccess;
}

/* A call waits or not by the memory that it touches, as the runtime's manual lays down. */
static bool must_wait(const struct transfer *transfer, enum residence to, enum residence from)
{
    if (!transfer->asynchronous)
        return to != ON_DEVICE || from != ON_DEVICE;
    return to == PAGEABLE || (to == PAGE_LOCKED && from <= PAGE_LOCKED);
}

static bool is_empty(const struct transfer *transfer)
{
    return transfer->extent.width == 0 || transfer->extent.height == 0 || transfer->extent.depth == 0;
}

/* Both sides' rows are in rising order, so one pass over them finds any that overlap. */
static bool ends_overlap(const struct transfer *transfer)
{
    const struct emu_rows to = rows_of(&transfer->to, transfer->extent),
                          from = rows_of(&transfer->from, transfer->extent);
    if (to.address + span_of(&transfer->to, transfer->extent) <= from.address ||
        from.address + span_of(&transfer->from, transfer->extent) <= to.address)
        return false;
    for (uint64_t i = 0, k = 0; i < emu_row_count(&to) && k < emu_row_count(&from);) {
        const uint64_t written = emu_row_start(&to, i), read = emu_row_start(&from, k);
        if (written + to.width <= read)
            i++;
        else if (read + from.width <= written)
            k++;
        else if (written == read && i == k) /* copied onto itself, which changes nothing in any order */
            i++, k++;
        else
            return true;
    }
    return false;
}

/* A card does not refuse such a copy, so it is carried out, as by memmove for each row. */
static void report_overlap(const struct transfer *transfer)
{
    const uint64_t to = transfer->to.address, from = transfer->from.address;
    struct text message = {0}, detail = {0};
    text_printf(&message, "the source and destination of %s overlap", call_name());
    text_printf(
        &detail,
        "the destination starts %zu bytes %s the source; a card copies the parts in any order, so copy "
        "through another buffer",
        (size_t)(to < from ? from - to : to - from), to < from ? "before" : "after");
    call_report(FINDING_RACE, FINDING_ERROR, text_string(&message), text_string(&detail));
    text_free(&message);
    text_free(&detail);
}

static cudaError_t check_ends(const struct transfer *transfer, enum residence *to, enum residence *from)
{
    *to = *from = ON_DEVICE;
    TRY(check_region(&transfer->to, transfer->extent, true, to));
    if (!transfer->is_fill)
        TRY(check_region(&transfer->from, transfer->extent, false, from));
    if (!transfer->is_fill && ends_overlap(transfer))
        report_overlap(transfer);
    const bool device_writes_to_host = *to == PAGE_LOCKED && *from == ON_DEVICE;
    if (device_writes_to_host &&
        emu_access_of(current_context()->emu, transfer->to.address) == EMU_READ_ACCESS)
        return report_bad_pointer(&transfer->to, transfer->extent, true, "is read-only to the device");
    return cudaSuccess;
}

cudaError_t transfer_check(const struct transfer *transfer)
{
    enum residence to, from;
    return is_empty(transfer) ? cudaSuccess : check_ends(transfer, &to, &from);
}

static bool is_pageable(const struct region *region)
{
    return region->address && emu_is_pageable(region->address);
}

void transfer_keep(const struct transfer *transfer)
{
    if (!transfer->is_fill && is_pageable(&transfer->from))
        host_frees_watch(transfer->from.address);
    if (is_pageable(&transfer->to))
        host_frees_watch(transfer->to.address);
}

/* The memory may be another object's by now, so the copy is left out. */
static bool is_reported_as_freed(const struct transfer *transfer, const struct region *region)
{
    const struct host_stack *freed = is_pageable(region) ? host_frees_find(region->address) : NULL;
    if (!freed)
        return false;
    const uint64_t size = span_of(region, transfer->extent);
    const struct finding_buffer buffer = {
        .noun = "host buffer", .start = region->address, .size = size, .freed = true, .freed_on_host = freed};
    const struct finding finding = {.kind = FINDING_USE_AFTER_FREE,
                                    .message = region == &transfer->to
                                                   ? "use-after-free write by a graph's copy"
                                                   : "use-after-free read by a graph's copy",
                                    .detail = "a graph keeps the address of host memory, not its bytes: the "
                                              "memory must live until the last launch has ended",
                                    .host = host_stack_capture(),
                                    .space = "global",
                                    .address = region->address,
                                    .access_size = size,
                                    .buffer = &buffer};
    finding_report(process_log(), &finding);
    return true;
}

cudaError_t transfer_enqueue(struct stream *stream, const struct transfer *transfer)
{
    if (is_reported_as_freed(transfer, &transfer->to) || is_reported_as_freed(transfer, &transfer->from))
        return cudaSuccess;
    TRY(transfer_check(transfer));
    return is_empty(transfer) || enqueue(stream, transfer, false) ? cudaSuccess : cudaErrorMemoryAllocation;
}

/* A copy between devices follows all the work that either has been given, and precedes the rest. */
static bool wait_for_peers(const struct transfer *transfer)
{
    struct emu_buffer to, from;
    if (transfer->asynchronous || transfer->is_fill || !emu_find_buffer(transfer->to.address, &to) ||
        !emu_find_buffer(transfer->from.address, &from) || device_of(&to) == device_of(&from))
        return false;
    queue_wait_for_group(&context_on(device_of(&to))->queues);
    queue_wait_for_group(&context_on(device_of(&from))->queues);
    return true;
}

cudaError_t transfer_submit(struct stream *stream, const struct transfer *transfer)
{
    if (is_empty(transfer))
        return cudaSuccess;
    enum residence to, from;
    TRY(check_ends(transfer, &to, &from));
    const bool needless_staging = from == PAGEABLE && queue_is_idle(stream->queue);
    const bool promised = must_wait(transfer, to, from) || wait_for_peers(transfer);
    if (promised || needless_staging || !enqueue(stream, transfer, from == PAGEABLE))
        return perform_in_turn(stream, transfer, promised);
    return cudaSuccess;
}
