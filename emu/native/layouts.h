/* The layouts of interface.h. Programs have few, so one table serves the whole process. */
#ifndef EMU_NATIVE_LAYOUTS_H
#define EMU_NATIVE_LAYOUTS_H

#include "emu/native/interface.h"

/* Of an access whose running lanes are allowed, and are `steps` from some origin. It lasts for good. NULL if
 * the table is full. */
const struct lane_layout *layout_of(const uint32_t *steps, struct layout_key key);

#endif
