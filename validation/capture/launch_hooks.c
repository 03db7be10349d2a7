/* The calls that launch a kernel, and those that turn launches into a graph instead. */
#include "validation/capture/capture.h"
#include "validation/capture/hook.h"

/* clang-format off */
#define RECORDED(description, call) \
    struct capture capture = capture_begin(&(struct launch_call){UNPACK description}); \
    return capture_end(&capture, call)

#define RUNTIME_LAUNCH(call, is_cooperative) \
    HOOK(cudaError_t, call, const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared, void *stream) \
    { \
        RECORDED((true, kernel, {grid, block, .dynamicSmemBytes = shared}, is_cooperative, arguments, NULL), \
                 VENDOR(call)(kernel, grid, block, arguments, shared, stream)); \
    }
#define RUNTIME_LAUNCH_BY_CONFIG(call, unused) \
    HOOK(cudaError_t, call, const cudaLaunchConfig_t *config, const void *kernel, void **arguments) \
    { \
        RECORDED((true, config ? kernel : NULL, config ? *config : (cudaLaunchConfig_t){.numAttrs = 0}, false, arguments, NULL), \
                 VENDOR(call)(config, kernel, arguments)); \
    }
WITH_TWIN(RUNTIME_LAUNCH, __cudaLaunchKernel, false)
WITH_TWIN(RUNTIME_LAUNCH, cudaLaunchKernel, false)
WITH_TWIN(RUNTIME_LAUNCH, cudaLaunchCooperativeKernel, true)
WITH_TWIN(RUNTIME_LAUNCH_BY_CONFIG, cudaLaunchKernelExC, )

/* The cooperative call has no `extra`, so whatever is in its place is passed on and not read. */
#define DRIVER_LAUNCH(call, is_cooperative) \
    HOOK(CUresult, call, const void *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, \
         unsigned block_y, unsigned block_z, unsigned shared, void *stream, void **arguments, void **extra) \
    { \
        RECORDED((false, kernel, {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, .dynamicSmemBytes = shared}, \
                  is_cooperative, arguments, (is_cooperative) ? NULL : extra), \
                 VENDOR(call)(kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, arguments, \
                              extra)); \
    }
#define DRIVER_LAUNCH_BY_CONFIG(call, unused) \
    HOOK(CUresult, call, const CUlaunchConfig *config, const void *kernel, void **arguments, void **extra) \
    { \
        RECORDED((false, config ? kernel : NULL, config ? runtime_config(config) : (cudaLaunchConfig_t){.numAttrs = 0}, false, \
                  arguments, extra), \
                 VENDOR(call)(config, kernel, arguments, extra)); \
    }
WITH_TWIN(DRIVER_LAUNCH, cuLaunchKernel, false)
WITH_TWIN(DRIVER_LAUNCH, cuLaunchCooperativeKernel, true)
WITH_TWIN(DRIVER_LAUNCH_BY_CONFIG, cuLaunchKernelEx, )

/* A capture that has been invalidated ends too, though with an error. */
#define ENDS_CAPTURE(call, unused) \
    HOOK(cudaError_t, call, void *stream, void *graph) \
    { \
        const cudaError_t error = VENDOR(call)(stream, graph); \
        if (error != cudaErrorIllegalState && error != cudaErrorStreamCaptureWrongThread) \
            LOCKED(capture_note_stream_capture(false)); \
        return error; \
    }
#define CAPTURE_CALLS(begin, begin_to_graph, end) \
    WITH_TWIN(AFTER, begin, (void *stream, int mode), (stream, mode), capture_note_stream_capture(true)) \
    WITH_TWIN(AFTER, begin_to_graph, \
              (void *stream, void *graph, const void *nodes, const void *edges, size_t count, int mode), \
              (stream, graph, nodes, edges, count, mode), capture_note_stream_capture(true)) \
    WITH_TWIN(ENDS_CAPTURE, end, )
CAPTURE_CALLS(cudaStreamBeginCapture, cudaStreamBeginCaptureToGraph, cudaStreamEndCapture)
CAPTURE_CALLS(cuStreamBeginCapture_v2, cuStreamBeginCaptureToGraph, cuStreamEndCapture)
/* clang-format on */
