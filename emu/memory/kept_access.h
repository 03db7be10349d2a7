/* The place of an access, kept so that a later finding can name it as the other one. */
#ifndef EMU_MEMORY_KEPT_ACCESS_H
#define EMU_MEMORY_KEPT_ACCESS_H

#include "emu/state/observer.h"

/* Each gives one block from malloc, which may outlive the kernel's module. */
struct finding_other *keep_kernel_access(const struct located_access *access);
struct finding_other *keep_host_operation(const struct emu_host_operation *operation, bool writes);

#endif
