#include "runtime/process/call.h"

#include <string.h>

#include "gdbstub/gdbstub.h"
#include "runtime/process/context.h"
#include "runtime/process/error_log.h"
#include "runtime/process/last_error.h"
#include "runtime/process/process.h"
#include "runtime/process/unchecked_launch_errors.h"
#include "runtime/process/vendor_call.h"
#include "runtime/queue/stream_order.h"

static _Thread_local struct {
    const char *name, *kernel;
    uint32_t flags;
    bool chevrons, chevrons_next;
    bool runs_callbacks;
    bool has_device; /* a call has got as far as the current device */
} thread;

static void name_call(const char *name, uint32_t flags)
{
    thread.name = name + strspn(name, "_");
    thread.flags = flags;
    thread.kernel = NULL;
    thread.chevrons = thread.chevrons_next;
    thread.chevrons_next = false;
}

static cudaError_t begin_driver_call(void)
{
    if (!(thread.flags & CALL_STARTS) && !process_has_started())
        return refuse(cudaErrorInitializationError, "cuInit has not been called, or has failed");
    TRY(process_start());
    if (!(thread.flags & CALL_USES_DEVICE))
        return cudaSuccess;
    struct context *context;
    TRY(context_find(NULL, &context));
    if (!context_is_active(context))
        return refuse(cudaErrorContextIsDestroyed,
                      "the primary context was released or reset, and not retained again");
    return cudaSuccess;
}

static cudaError_t begin_runtime_call(void)
{
    TRY(process_start());
    thread.has_device = true;
    return thread.flags & CALL_USES_DEVICE ? context_bind_runtime() : cudaSuccess;
}

cudaError_t call_begin(const char *name, uint32_t flags)
{
    name_call(name, flags);
    if (process_has_started())
        stream_order_observe(&(struct emu_host_event){.kind = EMU_CALL_BEGINS});
    if (flags & CALL_USES_DEVICE)
        TRY(call_check_thread());
    TRY(call_is_driver() ? begin_driver_call() : begin_runtime_call());
    return flags & CALL_USES_DEVICE ? current_context()->sticky_error : cudaSuccess;
}

/* The two APIs number their errors alike, but the runtime tells more of them apart. */
static cudaError_t as_returned(cudaError_t error)
{
    if (!call_is_driver() || driver_error_name(error))
        return error;
    return error == cudaErrorInvalidDeviceFunction ? cudaErrorInvalidResourceHandle : cudaErrorInvalidValue;
}

static void tell_debugger(cudaError_t result)
{
    if (result != cudaSuccess)
        gdbstub_note_failure(thread.chevrons ? "A launch" : call_name(),
                             call_is_driver() ? driver_error_name(result) : error_name(result),
                             result != cudaErrorNotReady);
    else if (thread.flags & CALL_USES_DEVICE)
        process_follow_work();
}

cudaError_t call_end(cudaError_t result)
{
    result = as_returned(result);
    if (process_has_started() && process()->settings.gdb && !process_is_ending())
        tell_debugger(result);
    if (result != cudaSuccess && result != cudaErrorNotReady && !call_is_driver())
        last_error_set(result);
    thread.kernel = NULL;
    thread.flags = 0;
    thread.chevrons = false;
    if (result != cudaSuccess && !process_is_ending())
        error_log_announce();
    if (process_has_started() && !process_is_ending())
        stream_order_observe(&(struct emu_host_event){.kind = EMU_CALL_ENDS});
    return result;
}

/* NVIDIA's own runtime cannot start without these, so one that was not replaced fails at its first call.
 * Their compilers can do without, also where a library calls them or a package has linked them in. */
static cudaError_t refuse_private_calls(void)
{
    if (!calling_library(LIBRARY_COMPILER) && !calling_library(LIBRARY_FROM_PTX) &&
        !python_package_is_calling())
        call_report(
            FINDING_UNSUPPORTED, FINDING_WARNING,
            "the driver's private calls (cuGetExportTable) are not supported",
            "they are used by NVIDIA's closed libraries, and by a CUDA runtime that could not be replaced");
    return cudaErrorNotSupported;
}

cudaError_t call_missing(const char *name, uint32_t flags)
{
    name_call(name, flags);
    return call_end(strstr(name, "GetExportTable") ? refuse_private_calls() : refuse_unsupported(name));
}

const char *call_name(void) { return thread.name ? thread.name : "a graph"; }
bool call_is_per_thread(void) { return thread.flags & CALL_PER_THREAD; }
bool call_is_driver(void) { return thread.flags & CALL_DRIVER; }
void call_concerns_kernel(const char *name) { thread.kernel = name; }
void call_expect_chevrons(void) { thread.chevrons_next = true; }
void call_mark_callback_thread(void) { thread.runs_callbacks = true; }

cudaError_t call_check_thread(void)
{
    if (thread.runs_callbacks)
        return refuse(cudaErrorNotPermitted, "a stream callback or host function may not call CUDA");
    return cudaSuccess;
}

cudaError_t last_error_peek(void)
{
    const cudaError_t error = last_error_get();
    if (error == cudaSuccess)
        return thread.has_device ? current_context()->sticky_error : cudaSuccess;
    unchecked_launch_errors_clear();
    return error;
}

cudaError_t last_error_take(void)
{
    const cudaError_t error = last_error_peek();
    last_error_set(cudaSuccess);
    return error;
}

static const struct error_row {
    cudaError_t error;
    const char *name, *text;
} error_rows[] = {
#define ERROR_CODE(name, value, text) {name, #name, text},
#include "runtime/abi/errors.def"
};

static const struct error_row *find_error(cudaError_t error)
{
    for (size_t i = 0; i < COUNT_OF(error_rows); i++)
        if (error_rows[i].error == error)
            return &error_rows[i];
    return NULL;
}

const char *error_name(cudaError_t error)
{
    const struct error_row *row = find_error(error);
    return row ? row->name : NULL;
}

const char *error_phrase(cudaError_t error)
{
    const struct error_row *row = find_error(error);
    return row ? row->text : NULL;
}

const char *driver_error_name(cudaError_t error)
{
    static const struct error_row rows[] = {
#define DRIVER_ERROR(name, value) {(cudaError_t)(value), #name, NULL},
#include "runtime/abi/driver_errors.def"
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (rows[i].error == error)
            return rows[i].name;
    return NULL;
}

cudaError_t error_from_status(enum emu_status status)
{
    switch (status) {
    case EMU_OK: return cudaSuccess;
    case EMU_OUT_OF_MEMORY: return cudaErrorMemoryAllocation;
    case EMU_INVALID_VALUE: return cudaErrorInvalidValue;
    case EMU_ALREADY_REGISTERED: return cudaErrorHostMemoryAlreadyRegistered;
    case EMU_INVALID_PTX: return cudaErrorInvalidPtx;
    case EMU_UNSUPPORTED: return cudaErrorNotSupported;
    case EMU_ILLEGAL_ADDRESS: return cudaErrorIllegalAddress;
    case EMU_MISALIGNED_ADDRESS: return cudaErrorMisalignedAddress;
    case EMU_INVALID_ADDRESS_SPACE: return cudaErrorInvalidAddressSpace;
    case EMU_ILLEGAL_INSTRUCTION: return cudaErrorIllegalInstruction;
    case EMU_INVALID_PC: return cudaErrorInvalidPc;
    case EMU_STACK_OVERFLOW: return cudaErrorHardwareStackError;
    case EMU_ASSERT: return cudaErrorAssert;
    case EMU_TENSOR_MEMORY_LEAK: return cudaErrorTensorMemoryLeak;
    case EMU_LAUNCH_FAILURE: return cudaErrorLaunchFailure;
    }
    return cudaErrorUnknown;
}

void call_report(enum finding_kind kind, enum finding_severity severity, const char *message,
                 const char *detail)
{
    if (!process_is_ending())
        error_log_add(message);
    if (closed_library_is_calling())
        return;
    const struct finding finding = {
        .kind = kind,
        .severity = severity,
        .message = message,
        .detail = detail,
        .kernel = thread.kernel,
        .host = host_stack_capture(),
    };
    finding_report(process_log(), &finding);
}

static cudaError_t warn_of_refusal(cudaError_t error, enum finding_kind kind, const char *message,
                                   const char *detail)
{
    call_report(kind, FINDING_WARNING, message, detail);
    if (thread.chevrons)
        unchecked_launch_errors_add(kind, thread.kernel, error, message);
    return error;
}

/* A library tries what a device may lack, and gets by without, so of its failures only those of a kernel are
 * reported, and these. They come from what its caller gave it, or from when it was called. */
static bool is_callers_fault(cudaError_t error)
{
    return error == cudaErrorInvalidResourceHandle || error == cudaErrorContextIsDestroyed ||
           error == cudaErrorMemoryAllocation || error == cudaErrorNotPermitted ||
           (error >= cudaErrorStreamCaptureUnsupported && error <= cudaErrorStreamCaptureWrongThread);
}

static void report_refusal(cudaError_t error, const char *reason)
{
    const char *name = call_is_driver() ? driver_error_name(as_returned(error)) : error_name(error);
    const bool in_library = calling_library(LIBRARY_FROM_PTX);
    struct text message = {0};
    if (in_library && is_callers_fault(error)) {
        /* Alike for all of the library's calls that it makes fail, so that they are one finding. */
        text_printf(&message, "%s (%s)", name, reason);
        thread.kernel = NULL;
        call_report(FINDING_API_ERROR, FINDING_WARNING, message.chars, NULL);
    } else if (!in_library || thread.kernel) {
        text_printf(&message, "%s failed with %s: %s", thread.chevrons ? "a launch" : call_name(), name,
                    reason);
        warn_of_refusal(error, FINDING_API_ERROR, message.chars, NULL);
    }
    text_free(&message);
}

cudaError_t refuse(cudaError_t error, const char *format, ...)
{
    struct text reason = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&reason, format, arguments);
    va_end(arguments);
    report_refusal(error, text_string(&reason));
    text_free(&reason);
    return error;
}

cudaError_t refuse_unsupported(const char *feature)
{
    struct text message = {0};
    text_printf(&message, "%s is not supported", feature);
    call_report(FINDING_UNSUPPORTED, FINDING_ERROR, text_string(&message), NULL);
    text_free(&message);
    return cudaErrorNotSupported;
}

cudaError_t refuse_for_limit(cudaError_t error, const char *message, const char *detail)
{
    return warn_of_refusal(error, FINDING_LAUNCH_LIMIT, message, detail);
}

cudaError_t heed_verdict(const struct limit_verdict *verdict)
{
    const cudaError_t error =
        (cudaError_t)(call_is_driver() ? verdict->driver_error : verdict->runtime_error);
    if (error != cudaSuccess)
        return refuse_for_limit(error, verdict->message, verdict->detail);
    if (verdict->limit != LIMIT_NONE)
        call_report(FINDING_LAUNCH_LIMIT, FINDING_WARNING, verdict->message, verdict->detail);
    return cudaSuccess;
}

cudaError_t check_flags(uint64_t flags, uint64_t known)
{
    return flags & ~known ? refuse(cudaErrorInvalidValue, "unknown flags 0x%zx", (size_t)(flags & ~known))
                          : cudaSuccess;
}

cudaError_t check_choice(const char *noun, uint32_t choice, uint32_t last)
{
    return choice > last ? refuse(cudaErrorInvalidValue, "there is no %s %d", noun, (int)choice)
                         : cudaSuccess;
}
