/* What cudaGetLastError returns. Each thread has one for each copy of the runtime in the process: libcudart
 * 12, libcudart 13, and the static copy in every program or library that links one. */
#ifndef RUNTIME_PROCESS_LAST_ERROR_H
#define RUNTIME_PROCESS_LAST_ERROR_H

#include "runtime/abi/cudart.h"

/* A shared copy is numbered by its major version. This gives a number to a static one. */
uint32_t runtime_copy_add(void);
/* Every entry point of a copy starts with this. The rest are about the copy that this thread entered last. */
__attribute__((visibility("default"))) void ptxemu_enter_runtime(uint32_t copy);
uint32_t runtime_copy_entered(void);

cudaError_t last_error_get(void);
void last_error_set(cudaError_t error);
/* Those of every copy, in every thread. */
void last_errors_clear(void);

#endif
