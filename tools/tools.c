#include "tools/tools.h"

#include "emu/api/tool.h"
#include "tools/host_race/host_race.h"
#include "tools/init/init.h"
#include "tools/leak/leak.h"
#include "tools/lifetime/lifetime.h"
#include "tools/profile/profiler.h"
#include "tools/race/race.h"

/* The last hears of an event first. */
static tool_factory *const factories[] = {
    profiler_create,       leak_check_create, host_race_check_create,
    lifetime_check_create, init_check_create, race_check_create,
};

_Static_assert(COUNT_OF(factories) < MOST_OBSERVERS, "a debugger needs a slot too");

void tools_attach(struct emu_engine *engine)
{
    for (size_t i = 0; i < COUNT_OF(factories); i++) {
        struct observer *observer = factories[i](engine);
        if (observer)
            engine_add_observer(engine, observer);
    }
}
