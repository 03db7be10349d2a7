/* For a tool that listens to `on_tensor_access`. */
#ifndef EMU_API_TENSOR_MEMORY_H
#define EMU_API_TENSOR_MEMORY_H

#include "emu/isa/tcgen05/plan.h"
#include "emu/state/tensor_memory.h"

#endif
