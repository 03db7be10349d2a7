/* The init and numeric checks. They follow values that nothing wrote, and infinities and NaNs that finite
 * values gave, through registers and memory, and report those that come to matter. */
#ifndef TOOLS_INIT_INIT_H
#define TOOLS_INIT_INIT_H

#include "emu/api/tool.h"

tool_factory init_check_create;

#endif
