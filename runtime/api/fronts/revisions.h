/* Which export of libcuda cuGetProcAddress gives for a name. */
#ifndef RUNTIME_API_FRONTS_REVISIONS_H
#define RUNTIME_API_FRONTS_REVISIONS_H

#include <stdbool.h>

/* A row of driver_calls.def, or one of these. */
enum { REVISION_UNKNOWN = -1, REVISION_TOO_NEW = -2 };

int driver_revision_find(const char *name, int version, bool per_thread);

#endif
