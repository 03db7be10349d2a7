/* Turns strided operands into the blocks of rows that tools take, and into as few as it can. */
#include <stdlib.h>

#include "emu/operand.h"
#include "runtime/process/process.h"
#include "runtime/routine/run.h"

struct byte_axis {
    uint64_t count, stride;
};

static int compare_strides(const void *left, const void *right)
{
    const struct byte_axis *a = left, *b = right;
    return (a->stride > b->stride) - (a->stride < b->stride);
}

/* Makes the rows repeat along one more axis, if they can still be in order of address and not overlap. */
static bool extend(struct emu_rows *rows, struct byte_axis axis)
{
    const bool is_whole = !rows->band.slope;
    if (axis.count == 1 || axis.stride == 0)
        return true;
    if (rows->depth > 1) {
        const bool continues = axis.stride == rows->depth * rows->slice_pitch;
        rows->depth *= continues ? axis.count : 1;
        return continues;
    }
    if (is_whole && rows->height == 1 && axis.stride <= rows->width) {
        rows->width += (axis.count - 1) * axis.stride;
    } else if (is_whole && rows->height == 1) {
        rows->height = axis.count;
        rows->row_pitch = axis.stride;
    } else if (is_whole && axis.stride == rows->height * rows->row_pitch) {
        rows->height *= axis.count;
    } else if (axis.stride >= (rows->height - 1) * rows->row_pitch + rows->width) {
        rows->depth = axis.count;
        rows->slice_pitch = axis.stride;
    } else {
        return false;
    }
    return true;
}

static void note_rows(struct routine_run *run, uint32_t access, struct emu_rows rows,
                      const struct byte_axis *axes, size_t axis_count)
{
    if (axis_count == 0) {
        if (access & ROUTINE_WRITES)
            ARRAY_PUSH(run->writes, rows);
        if (!(access & ROUTINE_READS))
            rows.name = NULL;
        if (access != ROUTINE_WRITES)
            ARRAY_PUSH(run->reads, rows);
        return;
    }
    const uint64_t copies = extend(&rows, axes[0]) ? 1 : axes[0].count;
    for (uint64_t i = 0; i < copies; i++, rows.address += axes[0].stride)
        note_rows(run, access, rows, axes + 1, axis_count - 1);
}

void run_note_items(struct routine_run *run, const struct routine_operand *operand, uint64_t lowest,
                    uint64_t count, uint64_t distance)
{
    const int64_t size = operand->element_bytes;
    struct emu_rows rows = {.address = lowest,
                            .width = size,
                            .height = 1,
                            .depth = 1,
                            .name = operand->name,
                            .element_bytes = size};
    struct byte_axis axes[ROUTINE_AXES + 1] = {{count, distance}};
    size_t axis_count = 1;
    for (const struct routine_axis *axis = operand->axes; axis < operand->axes + operand->axis_count; axis++)
        axes[axis_count++] = (struct byte_axis){axis->count.value, (uint64_t)axis->stride.value * size};
    const struct routine_band *band = &operand->band;
    if (band->slope) {
        rows.width *= axes[1].count;
        rows.height = axes[2].count;
        rows.row_pitch = axes[2].stride;
        rows.band = (struct emu_band){band->first * size, band->end * size, band->slope * size};
        axis_count = 1;
    }
    qsort(axes, axis_count, sizeof *axes, compare_strides);
    note_rows(run, operand->access, rows, axes, axis_count);
}

void run_note_tensor(struct routine_run *run, const char *name, uint64_t address,
                     const struct finding_tensor *layout, uint32_t access)
{
    if (!access || !emu_observes_host_operations(process()->engine))
        return;
    const uint64_t size = layout->element_bytes;
    const struct emu_rows rows = {
        .address = address, .width = size, .height = 1, .depth = 1, .name = name, .element_bytes = size};
    struct byte_axis *axes = must_calloc(layout->rank + 1, sizeof *axes);
    for (uint32_t i = 0; i < layout->rank; i++)
        axes[i] = (struct byte_axis){layout->axes[i].size, (uint64_t)layout->axes[i].stride * size};
    qsort(axes, layout->rank, sizeof *axes, compare_strides);
    note_rows(run, access, rows, axes, layout->rank);
    free(axes);
}
