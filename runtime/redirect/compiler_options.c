#include <stdlib.h>
#include <string.h>

#include "runtime/process/process.h"
#include "runtime/process/vendor_call.h"
#include "runtime/redirect/compilers.h"

/* No compiler knows the card that NVIDIA's libraries take ours for, so they get code for the real one. */
const char *compiler_option_for_card(struct arena *arena, const char *option)
{
    const char *number = option && strstr(option, "arch") ? strrchr(option, '_') : NULL;
    if (!number || strtol(number + 1, NULL, 10) / 10 != LATER_MAJOR || !process_has_started())
        return option;
    return arena_printf(arena, "%.*s_%u", (int)(number - option), option,
                        process()->model->compute_capability);
}
