/* For a tool that reads the operands of copy and matrix instructions itself, beyond the events of tool.h. */
#ifndef EMU_API_OPERANDS_H
#define EMU_API_OPERANDS_H

#include "emu/isa/async/copy.h"
#include "emu/isa/matrix/fragment.h"
#include "emu/isa/scalar/scalar.h"
#include "emu/isa/tcgen05/tcgen05.h"
#include "emu/isa/texture/instructions.h"
#include "emu/isa/warp/effect.h"

#endif
