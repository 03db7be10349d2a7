/* All that the PyTorch hook sees of the runtime. python/ptxemu_hooks/torch/runtime.py repeats the prototypes.
 *
 * An operator is a routine (routine.h) that the calling thread computes when its turn in the stream comes.
 * The program cannot count on that wait, so for the race check an operator is as asynchronous as a kernel. */
#ifndef RUNTIME_ABI_TENSORS_H
#define RUNTIME_ABI_TENSORS_H

#include "runtime/abi/routine.h"

/* PyTorch's MempoolId_t. */
struct tensor_pool_id {
    uint64_t halves[2];
};

struct tensor_statistic {
    int64_t current, peak, allocated, freed;
};

struct tensor_statistics {
    struct tensor_statistic allocations, requested_bytes;
    struct tensor_statistic rounded_bytes; /* as PyTorch's own allocator counts them */
    uint64_t byte_limit;                   /* 0 for none */
};

#pragma GCC visibility push(default)

/* The allocator, in the form of a CUDAPluggableAllocator. Each tensor is a buffer. Only a lack of memory
 * makes it fail, with a NULL that the hook turns into an exception. An error in a free would abort. */

void *ptxemu_tensor_allocate(size_t bytes, int device, cudaStream_t stream);
/* Takes effect when the work submitted so far is done, in whichever stream. */
void ptxemu_tensor_free(void *pointer, size_t bytes, int device, cudaStream_t stream);
/* Graphs go on using what is allocated or freed while a pool is open, so that lasts until each opening has
 * had its release. */
void ptxemu_tensor_open_pool(int device, struct tensor_pool_id id);
void ptxemu_tensor_close_pool(int device, struct tensor_pool_id id);
void ptxemu_tensor_release_pool(int device, struct tensor_pool_id id);
/* The caller may reset peaks and totals, and set the limit. NULL if there is no such device. */
struct tensor_statistics *ptxemu_tensor_statistics(int device);

/* Descriptions */

/* Copies its arguments, and lasts for ever. No stride is negative. */
const struct finding_tensor *ptxemu_tensor_layout(const char *type, uint32_t element_bytes, uint32_t rank,
                                                  const int64_t *sizes, const int64_t *strides);
/* For findings about the buffer that starts here. */
void ptxemu_tensor_describe(const void *address, const struct finding_tensor *layout);
/* Between these, whatever this thread does is placed at its present Python line. They nest, and the first
 * needs the interpreter's lock. */
void ptxemu_tensor_pin_place(void);
void ptxemu_tensor_unpin_place(void);

/* Operators */

/* Waits for its turn. If the stream is capturing there is no run, and the caller is to submit a routine. */
cudaError_t ptxemu_operator_begin(const char *call, cudaStream_t stream, struct routine_run **run);
/* One that is not complete has accessed nothing. */
cudaError_t ptxemu_operator_end(struct routine_run *run, bool is_complete);

/* These also serve the `compute` of a routine. Their tensors have elements, and names are immortal. */

/* Where the host has the tensor; or NULL, after a finding. `access` is routine_access bits, or 0 for none. */
void *ptxemu_operator_reach(struct routine_run *run, const char *name, const void *address,
                            const struct finding_tensor *layout, uint32_t access);
/* Whether any of the bytes has never been written. Unless `mask` is NULL, it gets a 1 for each such byte. */
bool ptxemu_operator_find_unwritten(const void *address, uint64_t bytes, uint8_t *mask);
/* When the run ends, the bytes that are not 0 in the mask count as unwritten. */
void ptxemu_operator_leave_unwritten(struct routine_run *run, const void *address, uint64_t bytes,
                                     const uint8_t *mask);

#pragma GCC visibility pop

#endif
