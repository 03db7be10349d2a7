/* Part of the race check: the host's own code against work that it has submitted and not waited for. */
#ifndef TOOLS_HOST_RACE_HOST_RACE_H
#define TOOLS_HOST_RACE_HOST_RACE_H

#include "emu/api/tool.h"

tool_factory host_race_check_create;

#endif
