#include "report/tensor.h"

/* The axis with the greatest stride below `limit` that tells elements apart; or -1. */
static int64_t next_axis(const struct finding_tensor *tensor, int64_t limit)
{
    int64_t found = -1;
    for (uint32_t i = 0; i < tensor->rank; i++) {
        const struct finding_axis axis = tensor->axes[i];
        if (axis.size > 1 && axis.stride > 0 && axis.stride < limit &&
            (found < 0 || axis.stride > tensor->axes[found].stride))
            found = i;
    }
    return found;
}

static int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0); }

bool tensor_index_at(const struct finding_tensor *tensor, int64_t byte_offset, int64_t *index)
{
    if (tensor->rank == 0)
        return false;
    for (uint32_t i = 0; i < tensor->rank; i++)
        index[i] = 0;
    int64_t rest = floor_divide(byte_offset, tensor->element_bytes);
    const int64_t outermost = next_axis(tensor, INT64_MAX);
    if (outermost < 0) {
        index[0] = rest;
        return true;
    }
    for (int64_t axis = outermost; axis >= 0; axis = next_axis(tensor, tensor->axes[axis].stride)) {
        index[axis] = floor_divide(rest, tensor->axes[axis].stride);
        rest -= index[axis] * tensor->axes[axis].stride;
    }
    return rest == 0;
}
