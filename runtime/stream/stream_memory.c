#include "runtime/stream/stream_memory.h"

#include <inttypes.h>
#include <stdlib.h>

#include "emu/quiescence.h"
#include "runtime/process/call.h"
#include "runtime/process/process.h"
#include "runtime/stream/poll.h"

enum { MOST_IN_A_BATCH = 255 };

struct word_operation {
    struct poll poll; /* a write uses only its operation */
    struct context *context;
    struct emu_range word;
    uint64_t value;
    unsigned condition;
    uint64_t last_seen;
    const struct host_stack *place;
};

static bool is_wait(CUstreamBatchMemOpType type)
{
    return type == CU_STREAM_MEM_OP_WAIT_VALUE_32 || type == CU_STREAM_MEM_OP_WAIT_VALUE_64;
}

static bool is_write(CUstreamBatchMemOpType type)
{
    return type == CU_STREAM_MEM_OP_WRITE_VALUE_32 || type == CU_STREAM_MEM_OP_WRITE_VALUE_64;
}

static struct emu_range word_of(const CUstreamBatchMemOpParams *given)
{
    const bool wide = given->operation >= CU_STREAM_MEM_OP_WAIT_VALUE_64;
    return (struct emu_range){as_address(given->word.address), wide ? sizeof(uint64_t) : sizeof(uint32_t),
                              is_write(given->operation), EMU_DEVICE_SIDE, .call = call_name()};
}

static cudaError_t check_one(const CUstreamBatchMemOpParams *given)
{
    const CUstreamBatchMemOpType type = given->operation;
    if (type == CU_STREAM_MEM_OP_BARRIER)
        return cudaSuccess;
    if (type == CU_STREAM_MEM_OP_FLUSH_REMOTE_WRITES ||
        (is_wait(type) && given->word.flags & CU_STREAM_WAIT_VALUE_FLUSH))
        return refuse(cudaErrorNotSupported, "the device cannot flush remote writes");
    if (!is_wait(type) && !is_write(type))
        return refuse(cudaErrorInvalidValue, "there is no operation %d", (int)type);
    TRY(check_flags(given->word.flags,
                    is_wait(type) ? CU_STREAM_WAIT_VALUE_NOR : CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER));
    const struct emu_range word = word_of(given);
    if (word.address % word.size)
        return refuse(cudaErrorInvalidValue, "the address must be a multiple of %zu", (size_t)word.size);
    return emu_resolve_range(process()->engine, &word) ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t stream_memory_check(const CUDA_BATCH_MEM_OP_NODE_PARAMS *batch)
{
    NEED(batch);
    TRY(check_flags(batch->flags, 0));
    if (batch->count > MOST_IN_A_BATCH)
        return refuse(cudaErrorInvalidValue, "a batch has at most %d operations, not %u", MOST_IN_A_BATCH,
                      batch->count);
    for (unsigned i = 0; i < batch->count; i++) {
        NEED(batch->paramArray);
        TRY(check_one(&batch->paramArray[i]));
    }
    return cudaSuccess;
}

/* The memory must be held. NULL if the context has faulted, or the word has been freed since the call. */
static void *reach(const struct word_operation *self)
{
    return context_has_faulted(self->context) ? NULL : emu_resolve_range(process()->engine, &self->word);
}

static bool run_write(struct operation *operation)
{
    const struct word_operation *self = (struct word_operation *)operation;
    emu_memory_hold();
    void *word = reach(self);
    if (word && self->word.size == sizeof(uint64_t))
        atomic_store((_Atomic uint64_t *)word, self->value);
    else if (word)
        atomic_store((_Atomic uint32_t *)word, (uint32_t)self->value);
    emu_memory_release();
    return true;
}

static bool meets_condition(struct word_operation *self, void *word)
{
    /* With both in the top bits, one comparison serves either size. */
    const unsigned unused_bits = 64 - 8 * (unsigned)self->word.size;
    self->last_seen =
        unused_bits ? atomic_load((_Atomic uint32_t *)word) : atomic_load((_Atomic uint64_t *)word);
    const uint64_t found = self->last_seen << unused_bits, value = self->value << unused_bits;
    switch (self->condition) {
    case CU_STREAM_WAIT_VALUE_GEQ: return (int64_t)(found - value) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ: return found == value;
    case CU_STREAM_WAIT_VALUE_AND: return (found & value) != 0;
    default: return ~(found | value) >> unused_bits != 0;
    }
}

static bool wait_is_over(struct poll *poll)
{
    struct word_operation *self = (struct word_operation *)poll;
    emu_memory_hold();
    void *word = reach(self);
    const bool over = !word || meets_condition(self, word);
    emu_memory_release();
    return over;
}

static void report_endless_wait(struct poll *poll)
{
    static const char *const wanted[] = {
        [CU_STREAM_WAIT_VALUE_GEQ] = "be at least",
        [CU_STREAM_WAIT_VALUE_EQ] = "equal",
        [CU_STREAM_WAIT_VALUE_AND] = "share a bit with",
        [CU_STREAM_WAIT_VALUE_NOR] = "share a clear bit with",
    };
    const struct word_operation *self = (struct word_operation *)poll;
    struct text detail = {0};
    text_printf(&detail, "the word at 0x%" PRIx64 " holds 0x%" PRIx64 ", and must %s 0x%" PRIx64 "\n%s",
                self->word.address, self->last_seen, wanted[self->condition], self->value,
                poll->host_can_end
                    ? "the work after it was not run"
                    : "no work that could change it can start, and the host is waiting for the device");
    const struct finding finding = {
        .kind = poll->host_can_end ? FINDING_INCOMPLETE : FINDING_DEADLOCK,
        .message = poll->host_can_end ? "the program ended while a stream was waiting for a value"
                                      : "deadlock: a stream waits for a value that can never come",
        .detail = text_string(&detail),
        .host = self->place,
    };
    finding_report(process_log(), &finding);
    text_free(&detail);
    context_note_status(self->context, EMU_LAUNCH_FAILURE);
}

static cudaError_t submit_one(struct stream *stream, const CUstreamBatchMemOpParams *given)
{
    struct word_operation *operation = must_calloc(1, sizeof *operation);
    operation->context = stream->context;
    operation->word = word_of(given);
    operation->value =
        operation->word.size == sizeof(uint64_t) ? given->word.value : (uint32_t)given->word.value;
    if (is_write(given->operation)) {
        operation->poll.operation.start = run_write;
        queue_submit(stream->queue, &operation->poll.operation);
        return cudaSuccess;
    }
    operation->condition = given->word.flags;
    operation->place = host_stack_capture();
    operation->poll.is_over = wait_is_over;
    operation->poll.give_up = report_endless_wait;
    operation->poll.host_can_end = !emu_sees_every_write(operation->word.address);
    const cudaError_t error = poll_submit(stream, &operation->poll);
    if (error != cudaSuccess)
        free(operation);
    return error;
}

/* Every write here is a barrier already. */
cudaError_t stream_memory_submit(struct stream *stream, const CUDA_BATCH_MEM_OP_NODE_PARAMS *batch)
{
    TRY(stream_memory_check(batch));
    for (unsigned i = 0; i < batch->count; i++)
        if (batch->paramArray[i].operation != CU_STREAM_MEM_OP_BARRIER)
            TRY(submit_one(stream, &batch->paramArray[i]));
    return cudaSuccess;
}
