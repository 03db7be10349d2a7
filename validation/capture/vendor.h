/* The CUDA runtime and driver that do the work: NVIDIA's, or ours when the emulator stands in. */
#ifndef VALIDATION_CAPTURE_VENDOR_H
#define VALIDATION_CAPTURE_VENDOR_H

#include <stdbool.h>

#include "runtime/abi/driver.h"

/* What the tables of entry_points.c hold in place of functions, which are known only at run time. */
struct runtime_call {
    uint32_t abi;
    const char *name;
};

/* A process gets one version, 12 or 13. False if that one cannot be had. */
bool vendor_open(uint32_t abi);
bool vendor_is_open(void);
/* Of the runtime or the driver, as its name says. NULL if there is none. */
void *vendor_function(const char *name);
/* The driver's own, even where its hook has taken its place. */
void *driver_function(const char *name);
/* Our function of that name, or NULL. */
void *hook_named(const char *name);

/* Calls the vendor's function, which has the same type as `prototype`. */
#define VENDOR_AS(prototype, name) ((__typeof__(prototype) *)vendor_function(name))
/* The same by the types of its parameters, for one that returns an error code. */
#define CUDA(name, ...) VENDOR_AS(cudaError_t(__VA_ARGS__), #name)

void capture_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
