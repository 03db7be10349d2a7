/* Compiles a .cu file with the user's nvcc. */
#ifndef CLI_COMMON_COMPILE_H
#define CLI_COMMON_COMPILE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

bool is_cuda_source(const char *path);

/* Runs "nvcc FLAGS SOURCE -o OUTPUT", for the newest architecture that nvcc knows and that a card of this
 * compute capability (90 for 9.0) can run; failing that, or given 0, for nvcc's default. `flags` ends with
 * NULL. nvcc's messages go to stderr. Complains and returns false on failure. */
bool compile_cuda(const char *source, const char *output, uint32_t compute_capability,
                  const char *const *flags);

/* A whole program, for running or for debugging, in `folder`. Its path, or NULL. */
const char *compile_program(struct arena *arena, const char *source, const char *folder,
                            uint32_t compute_capability, bool for_debugging);

#endif
