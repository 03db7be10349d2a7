// Scenarios for the checkers, which test_checkers.py reads. TWINS(name) is a program with a bug, and the same
// program corrected where it tests `fixed`. A plain SCENARIO(name) is a correct program.
//
// `// KIND: NAME...` marks a line that is reported in those scenarios: for a race, each of the two accesses.
// Inside a scenario, `// SAYS: ...` is part of the explanation, and `// OPTIONS: ...` goes to ptxemu.
// `// WARNS` makes the bug no error, `// NOT WITH: -G` leaves out the debugging build, and `// ONLY WITH: -G` the other.
#pragma once
#include "../runtime/scenario.h"

static bool fixed_on_host;
__constant__ bool fixed_on_device;

#ifdef __CUDA_ARCH__
#define fixed fixed_on_device
#else
#define fixed fixed_on_host
#endif

#define TWINS(name)                                                    \
    static void name##_twin();                                         \
    static void name##_run(bool right)                                 \
    {                                                                  \
        fixed_on_host = right;                                         \
        OK(cudaMemcpyToSymbol(fixed_on_device, &right, sizeof right)); \
        name##_twin();                                                 \
        const cudaError_t error = cudaDeviceSynchronize();             \
        EXPECT(!right || error == cudaSuccess);                        \
    }                                                                  \
    SCENARIO(name) { name##_run(false); }                              \
    SCENARIO(name##_fixed) { name##_run(true); }                       \
    static void name##_twin()

// Zeroed, and in order with every stream.
template <class T = int> T *zeros(size_t count = 1024) { return filled(count, T()); }

template <class T = int> T *fresh(size_t count = 1024)
{
    T *memory;
    OK(cudaMalloc(&memory, count * sizeof(T)));
    return memory;
}

// Zeros that are copied to the host at the end of the statement, and so after any launch in it.
template <class T = int> struct Result {
  T *memory;
  Result(T *given = zeros<T>()) : memory(given) {}
  ~Result() { download(memory, 1024); }
  operator T *() const { return memory; }
};

__device__ inline unsigned in_shared(const void *pointer) { return __cvta_generic_to_shared(pointer); }
