/* Checks a routine's operands, and says in the terms of the call what is wrong with one. */
#include <inttypes.h>
#include <string.h>

#include "emu/operand.h"
#include "runtime/process/host_memory.h"
#include "runtime/process/process.h"
#include "runtime/routine/run.h"

static bool is_empty(const struct routine_operand *operand)
{
    for (uint32_t i = 0; i < operand->axis_count; i++)
        if (operand->axes[i].count.value <= 0)
            return true;
    return false;
}

/* From its first byte to its last. */
static uint64_t bytes_spanned(const struct routine_operand *operand)
{
    uint64_t span = 1, reach;
    for (const struct routine_axis *axis = operand->axes; axis < operand->axes + operand->axis_count; axis++)
        if (__builtin_mul_overflow(axis->count.value - 1, axis->stride.value, &reach) ||
            __builtin_add_overflow(span, reach, &span))
            return EMU_BOUNDLESS;
    return __builtin_mul_overflow(span, operand->element_bytes, &span) ? EMU_BOUNDLESS : span;
}

/* Words */

static void add_number(struct text *out, struct routine_number number, bool by_name)
{
    if (by_name && number.name)
        text_printf(out, "%s", number.name);
    else
        text_printf(out, "%" PRId64, number.value);
}

/* "(k - 1) * lda + m" */
static void add_sum(struct text *out, const struct routine_operand *operand, bool by_name)
{
    for (uint32_t i = operand->axis_count; i--;) {
        const struct routine_axis *axis = &operand->axes[i];
        if (i == 0 && axis->stride.value == 1 && !axis->stride.name) {
            add_number(out, axis->count, by_name);
            return;
        }
        text_printf(out, "(");
        add_number(out, axis->count, by_name);
        text_printf(out, " - 1) * ");
        add_number(out, axis->stride, by_name);
        text_printf(out, " + ");
    }
    text_printf(out, "1");
}

static void add_extent(struct text *out, const struct routine_operand *operand)
{
    struct text steps[3] = {0};
    add_sum(&steps[0], operand, true);
    add_sum(&steps[1], operand, false);
    const uint64_t bytes = bytes_spanned(operand);
    if (bytes == EMU_BOUNDLESS)
        text_printf(&steps[2], "over 2^60");
    else
        text_printf(&steps[2], "%" PRIu64, bytes / operand->element_bytes);
    text_printf(out, " spans %s", steps[0].chars);
    for (size_t i = 1; i < COUNT_OF(steps); i++)
        if (strcmp(steps[i].chars, steps[i - 1].chars) != 0)
            text_printf(out, " = %s", steps[i].chars);
    text_printf(out, " element%s of %u bytes", bytes == operand->element_bytes ? "" : "s",
                operand->element_bytes);
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        text_free(&steps[i]);
}

static void add_item(struct text *out, const struct routine_operand *operand, uint64_t index)
{
    const struct routine_number stride = operand->item_stride;
    if (operand->is_pointer_array) {
        text_printf(out, "%s[%" PRIu64 "]", operand->name, operand->first_item + index);
    } else if (index) {
        text_printf(out, "item %" PRIu64 " of the batch starts at %s + %" PRIu64 " * ", index, operand->name,
                    index);
        add_number(out, stride, true);
        if (stride.name)
            text_printf(out, ", where %s = %" PRId64 ",", stride.name, stride.value);
        text_printf(out, " and");
    } else {
        text_printf(out, "%s", operand->name);
    }
}

/* Checking */

static bool is_in_pageable_memory(const struct routine_operand *operand)
{
    return operand->may_be_anywhere && operand->address && emu_is_pageable(as_address(operand->address));
}

/* Whose rights apply. */
static const struct emu_device *accessor_of(const struct routine_run *run,
                                            const struct routine_operand *operand, uint64_t address)
{
    struct emu_buffer buffer;
    const bool is_on_a_device =
        operand->may_be_anywhere && emu_find_buffer(address, &buffer) && buffer.device;
    return is_on_a_device ? buffer.device : run->context->emu;
}

static void *reach_item(struct routine_run *run, const struct routine_operand *operand, uint64_t index,
                        uint64_t address)
{
    const struct emu_operand range = {address, bytes_spanned(operand), operand->element_bytes,
                                      operand->access & ROUTINE_WRITES};
    const struct emu_device *accessor = accessor_of(run, operand, address);
    const bool is_pageable = is_in_pageable_memory(operand);
    if (is_pageable && host_memory_is_usable(address, range.size, range.write))
        return as_pointer(address);
    void *bytes = emu_reach_operand(accessor, &range);
    if (bytes)
        return bytes;
    struct text extent = {0};
    add_item(&extent, operand, index);
    add_extent(&extent, operand);
    const struct emu_operand_words words = {
        operand->name, run->call, run->caller, extent.chars, operand->host_pointer_advice, is_pageable};
    run->status = emu_report_operand(accessor, &range, &words);
    text_free(&extent);
    return NULL;
}

static const uint64_t *reach_pointers(struct routine_run *run, const struct routine_operand *array,
                                      uint64_t count)
{
    const struct routine_operand pointers = {
        .name = array->name,
        .address = array->address,
        .element_bytes = sizeof(uint64_t),
        .access = ROUTINE_READS,
        .axis_count = 1,
        .axes = {{{(int64_t)(array->first_item + count), NULL}, {1, NULL}}},
        .host_pointer_advice = "an array of pointers must itself be in device memory",
    };
    void *const *reached = ptxemu_routine_reach(run, &pointers, 1);
    return reached ? (const uint64_t *)reached[0] + array->first_item : NULL;
}

static uint64_t address_of_item(const struct routine_operand *operand, const uint64_t *pointers,
                                uint64_t index)
{
    if (pointers)
        return pointers[index];
    return as_address(operand->address) +
           index * (uint64_t)operand->item_stride.value * operand->element_bytes;
}

/* Items that are evenly spaced in one buffer make one note, however they were given. */
static void note_items(struct routine_run *run, const struct routine_operand *operand,
                       const uint64_t *pointers, uint64_t count)
{
    for (uint64_t first = 0, end; first < count; first = end) {
        const uint64_t start = address_of_item(operand, pointers, first);
        struct emu_buffer buffer = {0};
        emu_find_buffer(start, &buffer);
        uint64_t last = start, step = 0;
        for (end = first + 1; end < count; end++) {
            const uint64_t next = address_of_item(operand, pointers, end);
            if (next - buffer.start >= buffer.size || (end > first + 1 && next - last != step))
                break;
            step = next - last;
            last = next;
        }
        run_note_items(run, operand, min_u64(start, last), end - first, last < start ? -step : step);
    }
}

void *const *ptxemu_routine_reach(struct routine_run *run, const struct routine_operand *operand,
                                  uint64_t count)
{
    const bool has_elements = !is_empty(operand);
    const uint64_t *pointers = NULL;
    if (has_elements && operand->is_pointer_array && !(pointers = reach_pointers(run, operand, count)))
        return NULL;
    void **items = (void **)ptxemu_routine_scratch(run, count, sizeof *items);
    for (uint64_t i = 0; items && i < count; i++) {
        items[i] = has_elements ? reach_item(run, operand, i, address_of_item(operand, pointers, i)) : NULL;
        if (has_elements && !items[i])
            return NULL;
    }
    if (!items || !has_elements || is_in_pageable_memory(operand))
        return items;
    if (emu_observes_host_operations(process()->engine))
        note_items(run, operand, pointers, count);
    return items;
}
