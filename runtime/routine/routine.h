/* Runs routines in stream order: the math libraries' on one thread of ours, PyTorch's on the caller's. */
#ifndef RUNTIME_ROUTINE_ROUTINE_H
#define RUNTIME_ROUTINE_ROUTINE_H

#include "runtime/abi/routine.h"
#include "runtime/stream/stream.h"

/* Copies the job. Its findings are placed at `caller`. */
cudaError_t routine_enqueue(struct stream *stream, struct context *context,
                            const struct math_routine *routine, const struct host_stack *caller);

/* Waits until the stream's earlier work is done, and holds up its later work until routine_end_turn, which
 * frees the run. Both return the context's error; after one from the first there is no run. */
cudaError_t routine_take_turn(struct stream *stream, const char *call, const struct host_stack *caller,
                              struct routine_run **run);
cudaError_t routine_end_turn(struct routine_run *run);
/* Whether this thread is between those two, and so must not wait for work. */
bool routine_has_turn(void);

#endif
