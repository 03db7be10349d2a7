#include "emu/operand.h"

#include <inttypes.h>

#include "emu/host_shadow_symbols.h"
#include "emu/memory/address_space.h"
#include "emu/state/engine.h"
#include "emu/state/observer.h"

#define NEAR_ENOUGH (256ull << 20)

/* The buffer in which the operand ends, or the first on the way that it may not pass. Only virtual mappings
 * that touch continue each other. */
static const struct buffer *last_buffer(const struct buffer *buffer, const struct emu_operand *operand,
                                        uint64_t keys)
{
    while (buffer_is_virtual(buffer) && buffer_opens_to(buffer, operand->write, keys)) {
        const uint64_t end = buffer->is.start + buffer->is.size;
        const struct buffer *next = buffer_in_table(end);
        if (operand->size <= end - operand->address || !next || !buffer_is_live(next) ||
            next->is.start != end)
            break;
        buffer = next;
    }
    return buffer;
}

static bool ends_within(const struct buffer *buffer, const struct emu_operand *operand)
{
    return operand->size <= buffer->is.start + buffer->is.size - operand->address;
}

uint8_t *emu_reach_operand(const struct emu_device *device, const struct emu_operand *operand)
{
    const struct buffer *buffer = buffer_at(operand->address);
    if (!buffer || !buffer_holds(buffer, operand->address, 1) || operand->address % operand->align)
        return NULL;
    const struct buffer *last = last_buffer(buffer, operand, device->reachable);
    if (!buffer_opens_to(last, operand->write, device->reachable) || !ends_within(last, operand))
        return NULL;
    return buffer->is.bytes + (operand->address - buffer->is.start);
}

bool emu_is_pageable(uint64_t address) { return !is_device_address(address) && !buffer_at(address); }

static void explain_stray_pointer(struct text *detail, uint64_t address,
                                  const struct emu_operand_words *words)
{
    const char *advice = words->host_pointer_advice;
    enum { NULL_PAGES = 1 << 20, ADDRESS_BITS = 47 };
    if (address < NULL_PAGES)
        text_printf(detail, "\nthis is a null pointer, or an offset from one");
    else if (address >> ADDRESS_BITS)
        text_printf(detail, "\nthis is no address at all: the pointer may be uninitialised");
    else if (words->may_be_pageable)
        text_printf(detail, "\npart of this host memory is unmapped or protected");
    else if (!is_device_address(address))
        text_printf(detail, "\n%s%s%s",
                    emu_explain_shadow_symbol(address,
                                              "this looks like a host pointer; the call can reach only "
                                              "device, managed, pinned and registered memory"),
                    advice ? "\n" : "", advice ? advice : "");
}

/* `buffer` starts as the nearest, and becomes the one at fault. */
static enum finding_kind diagnose(const struct emu_device *device, const struct emu_operand *operand,
                                  const struct buffer **buffer, struct text *detail)
{
    if (!buffer_is_live(*buffer))
        return FINDING_USE_AFTER_FREE;
    if (!buffer_holds(*buffer, operand->address, 1))
        return FINDING_OUT_OF_BOUNDS;
    *buffer = last_buffer(*buffer, operand, device->reachable);
    const char *refusal = buffer_refusal(*buffer, operand->write, device->reachable);
    if (refusal) {
        text_printf(detail, "\n%s", refusal);
        return FINDING_INVALID_ADDRESS;
    }
    if (operand->address % operand->align == 0)
        return FINDING_OUT_OF_BOUNDS;
    text_printf(detail, "\nthe address must be a multiple of %" PRIu64, operand->align);
    return FINDING_MISALIGNED;
}

enum emu_status emu_report_operand(const struct emu_device *device, const struct emu_operand *operand,
                                   const struct emu_operand_words *words)
{
    const uint64_t address = operand->address;
    const struct buffer *buffer = buffer_at(address);
    if (is_device_address(address) && (!buffer || !buffer_holds(buffer, address, 1)))
        buffer = buffer_near(address, NEAR_ENOUGH);
    struct finding finding = {.kind = FINDING_INVALID_ADDRESS,
                              .host = words->caller,
                              .space = "global",
                              .address = address,
                              .access_size = operand->size == EMU_BOUNDLESS ? 0 : operand->size};
    struct finding_buffer description;
    struct text message = {0}, detail = {0};
    text_printf(&detail, "%s", words->extent);
    if (buffer) {
        finding.kind = diagnose(device, operand, &buffer, &detail);
        buffer_describe(buffer, &description);
        finding.buffer = &description;
    } else {
        explain_stray_pointer(&detail, address, words);
    }
    text_printf(&message, "%s %s of '%s' by %s",
                finding.kind == FINDING_INVALID_ADDRESS ? "invalid" : finding_kind_name(finding.kind),
                operand->write ? "write" : "read", words->name, words->call);
    finding.message = message.chars;
    finding.detail = detail.chars;
    finding_report(device->engine->settings.log, &finding);
    text_free(&message);
    text_free(&detail);
    return finding.kind == FINDING_MISALIGNED ? EMU_MISALIGNED_ADDRESS : EMU_ILLEGAL_ADDRESS;
}

void emu_note_fault(struct emu_device *device, enum emu_status status)
{
    device->last_loss = status;
    device->losses++;
    device->engine->has_faulted = true;
}

bool emu_observes_host_operations(const struct emu_engine *engine)
{
    for (const struct observer *each = engine->observers; each; each = each->next)
        if (each->on_host_operation || each->after_host_operation)
            return true;
    return false;
}
