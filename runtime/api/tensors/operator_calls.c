/* What the PyTorch hook calls to run an operator on the CPU. */
#include <inttypes.h>
#include <string.h>

#include "emu/operand.h"
#include "runtime/abi/tensors.h"
#include "runtime/graph/capture.h"
#include "runtime/process/call.h"
#include "runtime/routine/routine.h"
#include "runtime/routine/run.h"

const struct finding_tensor *ptxemu_tensor_layout(const char *type, uint32_t element_bytes, uint32_t rank,
                                                  const int64_t *sizes, const int64_t *strides)
{
    struct finding_tensor *layout = must_calloc(1, sizeof *layout + rank * sizeof *layout->axes);
    snprintf(layout->type, sizeof layout->type, "%s", type);
    layout->element_bytes = element_bytes;
    layout->rank = rank;
    for (uint32_t i = 0; i < rank; i++)
        layout->axes[i] = (struct finding_axis){sizes[i], strides[i]};
    return layout;
}

void ptxemu_tensor_describe(const void *address, const struct finding_tensor *layout)
{
    emu_describe_tensor(as_address(address), layout);
}

void ptxemu_tensor_pin_place(void) { host_stack_pin(); }
void ptxemu_tensor_unpin_place(void) { host_stack_unpin(); }

static cudaError_t begin(const char *call, cudaStream_t handle, struct routine_run **run)
{
    struct stream *stream;
    TRY(call_begin(call, CALL_USES_DEVICE));
    TRY(stream_find_for_work(handle, &stream));
    return is_capturing(stream) ? cudaSuccess : routine_take_turn(stream, call, host_stack_capture(), run);
}

cudaError_t ptxemu_operator_begin(const char *call, cudaStream_t stream, struct routine_run **run)
{
    *run = NULL;
    const cudaError_t error = begin(call, stream, run);
    call_end(cudaSuccess); /* the hook raises the error, so it is not left for a later call to find */
    return error;
}

cudaError_t ptxemu_operator_end(struct routine_run *run, bool is_complete)
{
    if (!is_complete)
        run->reads.count = run->writes.count = 0;
    return routine_end_turn(run);
}

static uint64_t bytes_spanned(const struct finding_tensor *layout)
{
    uint64_t elements = 1;
    for (const struct finding_axis *axis = layout->axes; axis < layout->axes + layout->rank; axis++)
        elements += (uint64_t)((axis->size - 1) * axis->stride);
    return elements * layout->element_bytes;
}

void *ptxemu_operator_reach(struct routine_run *run, const char *name, const void *address,
                            const struct finding_tensor *layout, uint32_t access)
{
    const struct emu_operand range = {as_address(address), bytes_spanned(layout), 1, access & ROUTINE_WRITES};
    void *bytes = emu_reach_operand(run->context->emu, &range);
    if (bytes) {
        run_note_tensor(run, name, range.address, layout, access);
        return bytes;
    }
    struct text extent = {0};
    text_printf(&extent, "%s spans %" PRIu64 " bytes", name, range.size);
    const struct emu_operand_words words = {
        .name = name, .call = run->call, .caller = run->caller, .extent = extent.chars};
    run->status = emu_report_operand(run->context->emu, &range, &words);
    text_free(&extent);
    return NULL;
}

bool ptxemu_operator_find_unwritten(const void *address, uint64_t bytes, uint8_t *mask)
{
    return emu_find_unwritten(as_address(address), bytes, mask);
}

void ptxemu_operator_leave_unwritten(struct routine_run *run, const void *address, uint64_t bytes,
                                     const uint8_t *mask)
{
    uint8_t *copy = ptxemu_routine_scratch(run, bytes, 1);
    if (copy)
        ARRAY_PUSH(run->unwritten,
                   (struct unwritten_bytes){as_address(address), bytes, memcpy(copy, mask, bytes)});
}
