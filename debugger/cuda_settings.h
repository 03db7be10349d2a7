/* cuda-gdb's `set cuda` commands, which gdb and the console both offer. */
#ifndef DEBUGGER_CUDA_SETTINGS_H
#define DEBUGGER_CUDA_SETTINGS_H

#include "debugger/target.h"

/* A zeroed value stops nowhere. */
struct cuda_settings {
    uint32_t launch_stops, host_stops;
};

/* Takes "cuda NAME VALUE". False, with the choices in `out`, if there is no such setting. */
bool cuda_settings_set(struct cuda_settings *settings, const char *line, struct text *out);

static inline void cuda_settings_apply(const struct cuda_settings *settings, struct debug_request *request)
{
    request->launch_stops = settings->launch_stops;
    request->host_stops = settings->host_stops;
}

#endif
