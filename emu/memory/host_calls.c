/* Memory as the host's calls use it: allocation, freeing and copying, each checked. */
#include <inttypes.h>

#include "base/alloc.h"
#include "emu/host_shadow_symbols.h"
#include "emu/mapping.h"
#include "emu/memory/address_space.h"
#include "emu/memory/pieces.h"
#include "emu/memory/storage.h"
#include "emu/quiescence.h"
#include "emu/state/engine.h"
#include "emu/state/observer.h"
#include "models/model.h"
#include "report/spool.h"

#define NEAR_ENOUGH (256ull << 20)

/* What the C library keeps in front of a block from malloc, and reads in free. */
enum { MALLOC_HEADER_BYTES = 16 };

static enum emu_status create(const struct buffer *plan, uint64_t *address)
{
    const struct buffer *buffer = buffer_create(plan);
    if (!buffer)
        return EMU_OUT_OF_MEMORY;
    spool_note_card_use(spool_of_run());
    *address = buffer->is.start;
    return EMU_OK;
}

enum emu_status emu_allocate(struct emu_device *device, enum emu_memory_kind kind, uint64_t size,
                             uint32_t flags, uint64_t *address)
{
    if (kind == EMU_MEMORY_DEVICE && size > device->model->memory_bytes)
        return EMU_OUT_OF_MEMORY;
    const uint64_t charge = kind == EMU_MEMORY_DEVICE ? align_up(size, 512) : 0;
    const struct buffer plan = {.is = {.kind = kind, .size = size, .device = device, .flags = flags},
                                .allocated_on_host = host_stack_capture(),
                                .charge = charge};
    const bool fits = atomic_fetch_add(&device->memory_used, charge) + charge <= device->model->memory_bytes;
    const enum emu_status status = fits ? create(&plan, address) : EMU_OUT_OF_MEMORY;
    if (status != EMU_OK)
        device->memory_used -= charge;
    return status;
}

enum emu_status emu_allocate_pooled(struct emu_device *device, enum emu_memory_kind kind, uint64_t size,
                                    uint32_t flags, uint64_t *address)
{
    const struct buffer plan = {.is = {.kind = kind, .size = size, .device = device, .flags = flags},
                                .allocated_on_host = host_stack_capture(),
                                .pooled = true};
    return create(&plan, address);
}

enum emu_status emu_adopt(struct emu_device *device, void *mapping, uint64_t size, uint32_t flags,
                          uint64_t *address)
{
    struct buffer plan = {.is = {.kind = EMU_MEMORY_DEVICE, .size = size, .device = device, .flags = flags},
                          .allocated_on_host = host_stack_capture()};
    storage_adopt(&plan, mapping);
    return create(&plan, address);
}

enum emu_status emu_register(struct emu_device *device, void *memory, uint64_t size, uint32_t flags)
{
    const uint64_t start = (uintptr_t)memory;
    if (!start || !size || start + size < start)
        return EMU_INVALID_VALUE;
    if (start < DEVICE_SPACE_END && start + size > DEVICE_SPACE_START) {
        const struct buffer *ours = buffer_at(start);
        return ours && ours->is.kind == EMU_MEMORY_PINNED ? EMU_ALREADY_REGISTERED : EMU_INVALID_VALUE;
    }
    const struct buffer plan = {.is = {EMU_MEMORY_REGISTERED, start, size, memory, device, flags},
                                .allocated_on_host = host_stack_capture()};
    return buffer_register(&plan) ? EMU_OK : EMU_ALREADY_REGISTERED;
}

/* Adds the address, and the buffer if there is one, and takes the message. */
static void report(struct emu_engine *engine, struct finding finding, struct text *message, uint64_t address,
                   const struct buffer *buffer)
{
    struct finding_buffer description;
    if (buffer) {
        buffer_describe(buffer, &description);
        if (buffer->has_pieces && buffer_is_live(buffer) && finding.access_size)
            piece_describe(buffer, address, &description);
        finding.buffer = &description;
    }
    finding.message = message->chars;
    finding.space = "global";
    finding.address = address;
    finding_report(engine->settings.log, &finding);
    text_free(message);
}

static void advise_on_release(struct text *out, const struct buffer *buffer)
{
    static const char *const releasers[] = {
        [EMU_MEMORY_DEVICE] = "cudaFree",
        [EMU_MEMORY_MANAGED] = "cudaFree",
        [EMU_MEMORY_PINNED] = "cudaFreeHost",
        [EMU_MEMORY_REGISTERED] = "cudaHostUnregister",
        [EMU_MEMORY_HEAP] = "free or delete in a kernel",
    };
    if (buffer->is.kind < COUNT_OF(releasers))
        text_printf(out, "releasing this memory takes %s", releasers[buffer->is.kind]);
    else
        text_printf(out, "a variable is never released");
}

enum emu_status emu_free(struct emu_engine *engine, uint64_t address, uint32_t kinds, const char *call,
                         const struct host_stack *caller)
{
    struct buffer *buffer = buffer_near(address, 0);
    const bool at_start = buffer && buffer->is.start == address;
    const bool right_call = buffer && (kinds >> buffer->is.kind & 1);
    if (at_start && right_call) {
        struct emu_device *device = buffer->is.device;
        const uint64_t charge = buffer->charge;
        if (buffer_destroy(buffer, caller, NULL)) {
            device->memory_used -= charge;
            return EMU_OK;
        }
    }
    const char *problem = !buffer                   ? "an address that was never allocated"
                          : !buffer_is_live(buffer) ? "memory that is already freed (a double free)"
                          : !at_start               ? "an address that is not the start of its buffer"
                                                    : "a kind of memory that another call must free";
    struct text message = {0}, detail = {0};
    text_printf(&message, "%s of %s", call, problem);
    /* With no kinds, the caller knows more of where the memory came from than its kind tells. */
    if (at_start && !right_call && kinds && buffer_is_live(buffer))
        advise_on_release(&detail, buffer);
    const struct finding finding = {.kind = FINDING_INVALID_FREE, .host = caller, .detail = detail.chars};
    report(engine, finding, &message, address, buffer);
    text_free(&detail);
    return EMU_INVALID_VALUE;
}

void emu_name_buffer(uint64_t address, const char *name)
{
    struct buffer *buffer = buffer_at(address);
    buffer->name = immortal_string(name);
    buffer->allocated_on_host = NULL;
}

bool emu_find_buffer(uint64_t address, struct emu_buffer *found)
{
    const struct buffer *buffer = buffer_at(address);
    if (!buffer || !buffer_is_live(buffer) || !buffer_holds(buffer, address, 1))
        return false;
    *found = buffer->is;
    return true;
}

bool emu_sees_every_write(uint64_t address)
{
    if (emu_host_has_gone())
        return true;
    const struct buffer *buffer = buffer_in_table(address);
    return buffer && !buffer_has_other_writers(buffer) &&
           (buffer->is.kind == EMU_MEMORY_DEVICE || buffer->is.kind == EMU_MEMORY_HEAP ||
            buffer->is.kind == EMU_MEMORY_GLOBAL_VARIABLE);
}

static uint8_t *refuse_range(struct emu_engine *engine, const struct emu_range *range, enum finding_kind kind,
                             const struct buffer *buffer, const char *detail)
{
    const char *adjective = kind == FINDING_OUT_OF_BOUNDS    ? "out-of-bounds"
                            : kind == FINDING_USE_AFTER_FREE ? "use-after-free"
                                                             : "invalid";
    struct text message = {0};
    text_printf(&message, "%s %s of %" PRIu64 " byte%s by %s", adjective, range->write ? "write" : "read",
                range->size, plural(range->size), range->call);
    const struct finding finding = {
        .kind = kind, .host = host_stack_capture(), .access_size = range->size, .detail = detail};
    report(engine, finding, &message, range->address, buffer);
    return NULL;
}

/* The host may copy to constant memory, and with any device's rights. */
static const char *refusal_to_host(const struct buffer *buffer, bool write)
{
    return buffer->is.kind == EMU_MEMORY_DEVICE && !buffer->suspended
               ? buffer_refusal(buffer, write, ~KEY_NO_DEVICE)
               : NULL;
}

/* Virtual mappings that touch are contiguous on the host too, so a range can run through several. This gives
 * the last that it reaches, or the first that refuses it. */
static struct buffer *last_mapping_reached(struct buffer *buffer, const struct emu_range *range)
{
    while (buffer_is_virtual(buffer) && !refusal_to_host(buffer, range->write)) {
        const uint64_t end = buffer->is.start + buffer->is.size;
        struct buffer *next = buffer_in_table(end);
        if (range->size <= end - range->address || !next || !buffer_is_live(next) || next->is.start != end)
            break;
        buffer = next;
    }
    return buffer;
}

uint8_t *emu_resolve_range(struct emu_engine *engine, const struct emu_range *range)
{
    const uint64_t address = range->address;
    struct buffer *buffer = buffer_at(address);
    if (!is_device_address(address)) {
        if (range->side == EMU_DEVICE_SIDE && buffer && !buffer_holds(buffer, address, range->size))
            return refuse_range(engine, range, FINDING_OUT_OF_BOUNDS, buffer, NULL);
        if (!address)
            return refuse_range(engine, range, FINDING_INVALID_ADDRESS, NULL, "the pointer is null");
        if (range->side == EMU_DEVICE_SIDE && !buffer)
            return refuse_range(
                engine, range, FINDING_INVALID_ADDRESS, NULL,
                emu_explain_shadow_symbol(address, "the call needs device memory here, and this is a host "
                                                   "address: check the direction and the pointer"));
        return (uint8_t *)(uintptr_t)address;
    }
    if (!buffer || !buffer_holds(buffer, address, 1))
        buffer = buffer_near(address, NEAR_ENOUGH);
    if (!buffer)
        return refuse_range(engine, range, FINDING_INVALID_ADDRESS, NULL, NULL);
    if (!buffer_is_live(buffer))
        return refuse_range(engine, range, FINDING_USE_AFTER_FREE, buffer, NULL);
    if (!buffer_holds(buffer, address, 0))
        return refuse_range(engine, range, FINDING_OUT_OF_BOUNDS, buffer, NULL);
    const struct buffer *last = last_mapping_reached(buffer, range);
    const char *refusal = refusal_to_host(last, range->write);
    if (refusal)
        return refuse_range(engine, range, FINDING_INVALID_ADDRESS, last, refusal);
    if (range->size > last->is.start + last->is.size - address)
        return refuse_range(engine, range, FINDING_OUT_OF_BOUNDS, last, NULL);
    struct finding_buffer piece;
    if (!pieces_allow(buffer, address, range->size) && !covers_heap(address, range->size))
        return refuse_range(engine, range, piece_describe(buffer, address, &piece), buffer, NULL);
    if (range->side == EMU_HOST_SIDE && !is_host_visible(buffer->is.kind))
        return refuse_range(
            engine, range, FINDING_INVALID_ADDRESS, buffer,
            "the call needs host memory here, and this is device memory: check the direction");
    if (!range->is_for_operation)
        NOTIFY(engine->observers, on_host_range, buffer, range);
    return buffer->is.bytes + (address - buffer->is.start);
}

bool emu_report_host_access(struct emu_engine *engine, uint64_t address, bool write,
                            const struct host_stack *where)
{
    if (!is_device_address(address))
        return false;
    const struct buffer *buffer = buffer_near(address, NEAR_ENOUGH);
    struct finding finding = {.kind = FINDING_INVALID_ADDRESS, .host = where};
    struct text message = {0};
    if (buffer && is_host_visible(buffer->is.kind)) {
        const bool live = buffer_is_live(buffer);
        finding.kind = live ? FINDING_OUT_OF_BOUNDS : FINDING_USE_AFTER_FREE;
        text_printf(&message, "%s %s by the host", live ? "out-of-bounds" : "use-after-free",
                    write ? "write" : "read");
    } else {
        text_printf(&message, "host %s through a device pointer", write ? "write" : "read");
        finding.detail =
            "host code cannot reach device memory: copy it with cudaMemcpy, or use cudaMallocManaged";
    }
    struct text advice = {0};
    if (buffer && buffer_is_live(buffer) && !write && address < buffer->is.start &&
        buffer->is.start - address <= MALLOC_HEADER_BYTES) {
        text_printf(&advice, "free and delete read there; if that is the cause, ");
        advise_on_release(&advice, buffer);
        finding.detail = advice.chars;
    }
    report(engine, finding, &message, address, buffer);
    text_free(&advice);
    return true;
}
