/* Starting the driver, finding its calls by name, and naming its errors. */
#include "models/identity.h"
#include "runtime/api/driver/calls.h"
#include "runtime/api/fronts/entry_points.h"
#include "runtime/api/fronts/revisions.h"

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

static CUdriverProcAddressQueryResult look_up(const char *name, int version, bool per_thread, void **function)
{
    const int row = driver_revision_find(name, version, per_thread);
    *function = row >= 0 ? (void *)ptxemu_driver[row].function : NULL;
    if (row >= 0)
        return cudaDriverEntryPointSuccess;
    return row == REVISION_TOO_NEW ? cudaDriverEntryPointVersionNotSufficent
                                   : cudaDriverEntryPointSymbolNotFound;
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
