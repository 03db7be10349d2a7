/* The one device state of a process, which every front shares: how it starts, and what happens to it at a
 * fork, a host fault and exit. Nothing exists until the first CUDA call, and nothing is ever freed, because
 * the program's destructors may call us after our own would have run. */
#ifndef RUNTIME_PROCESS_PROCESS_H
#define RUNTIME_PROCESS_PROCESS_H

#include "emu/emu.h"
#include "models/model.h"
#include "options/settings.h"
#include "runtime/abi/cudart.h"

struct process {
    struct settings settings;
    const struct gpu_model *model;
    struct emu_engine *engine;
    struct device *devices; /* settings.devices of them, which counts only the visible ones */
    bool blocking_launches; /* CUDA_LAUNCH_BLOCKING */
    uint32_t queue_scale;   /* CUDA_SCALE_LAUNCH_QUEUES, where it makes them longer */
};

/* Cheap after the first time. */
cudaError_t process_start(void);
bool process_has_started(void);
/* After process_start has succeeded. */
const struct process *process(void);

/* Usable at any time, even before our constructors. */
struct finding_log *process_log(void);
bool process_has_log(void);

/* Waits for all work, but stops at the first sign that some of it waits for the host. */
void process_drain_until_stalled(void);

/* Whether exit has begun, or this is a forked child whose locks may be held by threads that it lacks. */
bool process_is_ending(void);
/* Whether exit is waiting for the work that the program left behind. */
bool process_is_draining(void);
/* Has the one function called as that wait begins. */
void process_before_draining(void (*call)(void));

/* Under a debugger, waits for the work under way, so that a stop in it finds this thread still in
 * the call that made it. Gives up if that work takes seconds, or may be waiting for the host. */
void process_follow_work(void);

#endif
