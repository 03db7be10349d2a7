/* From mbarrier.init to mbarrier.inval, only mbarrier instructions may write to those 8 bytes. */
#ifndef TOOLS_LIFETIME_MBARRIERS_H
#define TOOLS_LIFETIME_MBARRIERS_H

#include "emu/api/tool.h"

/* `slot` is that of the blocks' tool_state. Returns as on_located_access does. */
bool mbarriers_check_write(const struct located_access *access, uint32_t slot);
void mbarriers_forget(struct block *block, uint32_t slot);

#endif
