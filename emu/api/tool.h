/* The engine as a tool sees it: the events of observer.h, and the state that they point to. */
#ifndef EMU_API_TOOL_H
#define EMU_API_TOOL_H

#include "emu/ir/kernel.h"
#include "emu/memory/access.h"
#include "emu/memory/kept_access.h"
#include "emu/memory/marked_memory.h"
#include "emu/memory/observed_access.h"
#include "emu/sched/step.h"
#include "emu/state/child_launches.h"
#include "emu/state/cluster.h"
#include "emu/state/fault.h"
#include "emu/state/lane_stack.h"
#include "emu/state/launch.h"
#include "emu/state/observer.h"
#include "emu/state/work_order.h"

/* Whether the program's host code can touch it too. */
static inline bool host_reaches(const struct buffer *buffer)
{
    const enum emu_memory_kind kind = buffer->is.kind;
    return kind == EMU_MEMORY_PINNED || kind == EMU_MEMORY_MANAGED || kind == EMU_MEMORY_MANAGED_VARIABLE ||
           kind == EMU_MEMORY_REGISTERED;
}

/* Makes a tool's observer, or gives NULL if the engine's settings do not ask for that tool. */
typedef struct observer *tool_factory(const struct emu_engine *engine);

#endif
