/* How the files of hooks define a call of the runtime or the driver, which they pass on to the vendor's. */
#ifndef VALIDATION_CAPTURE_HOOK_H
#define VALIDATION_CAPTURE_HOOK_H

#include "runtime/api/fronts/entry_points.h"
#include "validation/capture/ledger.h"
#include "validation/capture/vendor.h"

#define HOOK(result, name, ...)        \
    EXPORTED result name(__VA_ARGS__); \
    result name(__VA_ARGS__)
#define VENDOR(name) VENDOR_AS(name, #name)
#define LOCKED(statement) (ledger_lock(), (statement), ledger_unlock())

/* Defines the hook, and its twin for the per-thread default stream. */
#define WITH_TWIN(define, name, ...) define(name, __VA_ARGS__) define(name##_ptsz, __VA_ARGS__)

/* Acts once the vendor's call has succeeded. */
#define AFTER(call, parameters, arguments, action)        \
    HOOK(cudaError_t, call, UNPACK parameters)            \
    {                                                     \
        ledger_lock();                                    \
        const cudaError_t error = VENDOR(call) arguments; \
        if (error == cudaSuccess)                         \
            (action);                                     \
        ledger_unlock();                                  \
        return error;                                     \
    }
#define UNPACK(...) __VA_ARGS__

#endif
