/* Part of the race check: memory whose life begins and ends in stream order, and the life of an mbarrier. */
#ifndef TOOLS_LIFETIME_LIFETIME_H
#define TOOLS_LIFETIME_LIFETIME_H

#include "emu/api/tool.h"

tool_factory lifetime_check_create;

#endif
