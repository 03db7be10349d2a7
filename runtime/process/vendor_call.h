/* Calls that NVIDIA's libraries make, as opposed to the program's own. */
#ifndef RUNTIME_PROCESS_VENDOR_CALL_H
#define RUNTIME_PROCESS_VENDOR_CALL_H

#include "models/model.h"
#include "runtime/binary/libraries.h"

/* The major compute capability that a library which runs from its PTX is told. It chooses machine code for a
 * card that it knows, and PTX for any later one. */
enum { LATER_MAJOR = 99 };

/* The limits for its kernels. They are a later card's code, and may need more shared memory than an old one
 * has, or clusters. */
const struct gpu_model *model_for_libraries(void);
/* That, inside a call of such a library; else the card. */
const struct gpu_model *model_for_caller(void);

/* The library whose call this thread is in, if it gets that treatment; else NULL. */
const struct vendor_library *calling_library(enum library_treatment treatment);

/* Whether the call comes from a closed library. The first time, one finding says that it cannot run, in place
 * of all that it would trip over. */
bool closed_library_is_calling(void);

/* The file name of the library there, if it is one that the user cannot build again; else NULL. */
const char *prebuilt_library_at(const void *address);

/* Whether this call comes straight from a library of an installed package's own. */
bool python_package_is_calling(void);

#endif
