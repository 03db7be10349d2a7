#include "runtime/api/fronts/revisions.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/process/call.h"

static const struct revision {
    const char *name;
    int since;
    uint32_t flags;
} revisions[] = {
#define CHECKED(...)
#define DIRECT(...)
#define ABSENT(...)
#define REVISION(name, since, flags) {name, since, flags},
#include "runtime/abi/driver_calls.def"
};

/* The latest revision wins, and then the twin for the per-thread stream. */
static int rank(const struct revision *revision)
{
    return 2 * revision->since + !!(revision->flags & CALL_PER_THREAD);
}

int driver_revision_find(const char *name, int version, bool per_thread)
{
    const struct revision *best = NULL;
    bool known = false;
    for (const struct revision *each = revisions; each < revisions + COUNT_OF(revisions); each++) {
        if (strcmp(each->name, name) != 0 || (each->flags & CALL_PER_THREAD && !per_thread))
            continue;
        known = true;
        if (each->since <= version && (!best || rank(each) > rank(best)))
            best = each;
    }
    return best ? (int)(best - revisions) : known ? REVISION_TOO_NEW : REVISION_UNKNOWN;
}
