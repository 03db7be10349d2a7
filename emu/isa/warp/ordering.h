/* wgmma.commit_group, wgmma.wait_group and griddepcontrol. */
#ifndef EMU_ISA_WARP_ORDERING_H
#define EMU_ISA_WARP_ORDERING_H

#include "emu/state/warp.h"

handler exec_ordering; /* its source, if any, is a constant: how many groups may be left */

#endif
