/* Starting the driver, finding its calls by name, and naming its errors. */
#include <string.h>

#include "base/alloc.h"
#include "models/identity.h"
#include "runtime/api/driver/calls.h"
#include "runtime/api/fronts/entry_points.h"

CUresult driver_init(unsigned flags) { return check_flags(flags, 0); }

CUresult driver_get_version(int *version)
{
    if (!version)
        return cudaErrorInvalidValue;
    *version = GPU_DRIVER_CUDA_VERSION;
    return cudaSuccess;
}

CUresult driver_get_error_name(CUresult error, const char **name)
{
    if (name)
        *name = driver_error_name(error);
    return name && *name ? cudaSuccess : cudaErrorInvalidValue;
}

CUresult driver_get_error_string(CUresult error, const char **text)
{
    TRY(driver_get_error_name(error, text));
    if (error_phrase(error))
        *text = error_phrase(error);
    return cudaSuccess;
}

/* In the order of ptxemu_driver. */
static const struct revision {
    const char *name;
    int since;
    uint32_t flags;
} revisions[] = {
#define CHECKED(...)
#define DIRECT(...)
#define ABSENT(...)
#define REVISION(name, since, flags) {name, since, flags},
#include "runtime/abi/driver_calls.def"
};

/* The latest revision wins, and then the twin for the per-thread stream. */
static int rank(const struct revision *revision)
{
    return 2 * revision->since + !!(revision->flags & CALL_PER_THREAD);
}

static CUdriverProcAddressQueryResult look_up(const char *name, int version, bool per_thread, void **function)
{
    const struct revision *best = NULL;
    bool known = false;
    for (const struct revision *each = revisions; each < revisions + COUNT_OF(revisions); each++) {
        if (strcmp(each->name, name) != 0 || (each->flags & CALL_PER_THREAD && !per_thread))
            continue;
        known = true;
        if (each->since <= version && (!best || rank(each) > rank(best)))
            best = each;
    }
    *function = best ? (void *)ptxemu_driver[best - revisions].function : NULL;
    if (best)
        return cudaDriverEntryPointSuccess;
    return known ? cudaDriverEntryPointVersionNotSufficent : cudaDriverEntryPointSymbolNotFound;
}

CUresult driver_get_proc_address(const char *name, void **function, int version, uint64_t flags,
                                 CUdriverProcAddressQueryResult *status)
{
    if (!name || !function || flags > CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        return cudaErrorInvalidValue;
    const CUdriverProcAddressQueryResult found =
        look_up(name, version, flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, function);
    if (status)
        *status = found;
    return cudaSuccess;
}

CUresult driver_get_proc_address_11(const char *name, void **function, int version, uint64_t flags)
{
    TRY(driver_get_proc_address(name, function, version, flags, NULL));
    return *function ? cudaSuccess : cudaErrorSymbolNotFound;
}

cudaError_t cuda_get_driver_entry_point(const char *name, void **function, unsigned version,
                                        unsigned long long flags,
                                        enum cudaDriverEntryPointQueryResult *status)
{
    NEED(name);
    NEED(function);
    if (version > GPU_DRIVER_CUDA_VERSION)
        return refuse(cudaErrorInvalidValue, "the driver is of version %d, not %u", GPU_DRIVER_CUDA_VERSION,
                      version);
    if (flags == 0 && call_is_per_thread())
        flags = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    return driver_get_proc_address(name, function, (int)version, flags, status);
}
