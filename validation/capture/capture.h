/* Records one launch. */
#ifndef VALIDATION_CAPTURE_CAPTURE_H
#define VALIDATION_CAPTURE_CAPTURE_H

#include "runtime/abi/driver.h"
#include "validation/format/writer.h"

/* A launch as the program asks for it. */
struct launch_call {
    bool by_runtime;
    const void *kernel; /* its key in the ledger */
    cudaLaunchConfig_t config;
    bool cooperative;
    void **arguments, **extra;
};

static inline cudaLaunchConfig_t runtime_config(const CUlaunchConfig *config)
{
    return (cudaLaunchConfig_t){{config->gridDimX, config->gridDimY, config->gridDimZ},
                                {config->blockDimX, config->blockDimY, config->blockDimZ},
                                config->sharedMemBytes,
                                config->hStream,
                                config->attrs,
                                config->numAttrs};
}

/* An array, or one level of a mipmap, and where the recording has it. */
struct captured_array {
    CUarray array;
    CUDA_ARRAY3D_DESCRIPTOR shape;
    uint64_t address, row_bytes, size;
};

struct capture {
    bool by_runtime;
    struct writer *writer; /* NULL unless the launch is recorded */
    uint64_t number;
    struct recorded_launch launch;
    ARRAY(struct recorded_buffer) buffers;
    ARRAY(struct recorded_image) images;
    ARRAY(struct captured_array) arrays;
    ARRAY(struct recorded_tensor_map) tensor_maps;
    ARRAY(uint64_t) discovered; /* allocations that the ledger has for this launch only */
    bool uses_tensor_maps;
    struct arena arena;
};

/* Takes the ledger's lock. If the launch is chosen: waits for the device, and writes the launch with all the
 * memory that it can reach. */
struct capture capture_begin(const struct launch_call *call);
/* Given what the launch call returned, and returns that: waits for the kernel, writes its result and unlocks.
 */
cudaError_t capture_end(struct capture *capture, cudaError_t error);

/* Whether launches can be recorded now. Not while a stream is captured, when waiting for the device is an
 * error. These need the ledger's lock. */
bool capture_is_possible(void);
void capture_note_stream_capture(bool begins);
/* Notes in the recording that work ran which it lacks. */
void capture_note_gap(const char *name, const char *obstacle);

/* Also gives the runtime's thread a context, for the driver's calls. */
cudaError_t capture_synchronize(bool by_runtime);

#endif
