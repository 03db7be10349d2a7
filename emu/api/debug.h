/* The engine as a debugger sees it: all that a tool sees, where variables are, and running one warp. */
#ifndef EMU_API_DEBUG_H
#define EMU_API_DEBUG_H

#include "emu/api/tool.h"
#include "emu/compile/compiler.h"
#include "emu/isa/async/transfer.h"
#include "emu/memory/diagnosis.h"
#include "emu/memory/marks.h"
#include "emu/sched/cluster.h"
#include "emu/state/lane_stack.h"
#include "emu/state/tensor_memory.h"

#endif
