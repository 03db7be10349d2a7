#include "tools/host_race/pending.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_DIGESTED_BYTES = 16 << 10, MOST_PENDING = 1024, MOST_FOOTPRINT_BYTES = 256 << 20 };

static const char *const REMEDY = "the host must first wait for that work, with cudaStreamSynchronize, "
                                  "cudaEventSynchronize or cudaDeviceSynchronize";

static void destroy_work(struct pending_work *work)
{
    for (size_t i = 0; i < work->footprints.count; i++)
        footprint_destroy(work->footprints.items[i]);
    free((void *)work->footprints.items);
    free(work);
}

struct footprint *footprint_in(const struct pending_work *work, uint64_t buffer_start)
{
    for (size_t i = 0; i < work->footprints.count; i++)
        if (work->footprints.items[i]->start == buffer_start)
            return work->footprints.items[i];
    return NULL;
}

uint64_t digest_of_source(const struct pending_work *work)
{
    const uint64_t size = min_u64(work->source_size, MOST_DIGESTED_BYTES);
    const struct buffer *buffer = buffer_at(work->source);
    if (!buffer || !buffer_is_live(buffer) || !buffer_holds(buffer, work->source, size))
        return 0;
    return hash_bytes(buffer->is.bytes + (work->source - buffer->is.start), size) | 1;
}

/* The work's access that conflicts with the host's; or NULL. */
static const struct finding_other *conflict_of(const struct pending_work *work,
                                               const struct host_access *access)
{
    if (access->time < work->submitted || access->time > work->watched_until)
        return NULL;
    for (size_t i = 0; i < work->footprints.count; i++) {
        const struct footprint *footprint = work->footprints.items[i];
        const struct finding_other *other = footprint_find(footprint, access->address, true);
        if (!other && access->writes && !access->changes_nothing)
            other = footprint_find(footprint, access->address, false);
        if (other)
            return other;
    }
    return NULL;
}

static bool is_poll_of_work(const struct pending *pending, const struct host_access *access)
{
    for (size_t i = 0; access->repeats && i < pending->work.count; i++)
        if (conflict_of(pending->work.items[i], access))
            return true;
    return false;
}

static void acquit(struct pending *pending, const struct host_access *poll)
{
    /* The loop may read other words too, so all since the last submission goes free. */
    uint64_t since = 0;
    for (size_t i = 0; i < pending->work.count && pending->work.items[i]->submitted < poll->time; i++)
        since = pending->work.items[i]->submitted;
    for (size_t i = 0; i < pending->work.count && pending->work.items[i]->submitted <= since; i++)
        pending->work.items[i]->watched_until = min_u64(pending->work.items[i]->watched_until, since);
}

bool pending_acquit_polls(struct pending *pending)
{
    bool found = false;
    for (size_t i = 0; i < pending->accesses.count; i++) {
        if (is_poll_of_work(pending, &pending->accesses.items[i])) {
            acquit(pending, &pending->accesses.items[i]);
            found = true;
        }
    }
    return found;
}

static void report(const struct pending *pending, const char *action, struct finding finding)
{
    const struct buffer *buffer = buffer_at(finding.address);
    struct finding_buffer description;
    if (buffer)
        buffer_describe(buffer, &description);
    description.freed = false; /* it was not, at the time */
    description.freed_on_host = NULL;
    const bool is_managed =
        buffer && (buffer->is.kind == EMU_MEMORY_MANAGED || buffer->is.kind == EMU_MEMORY_MANAGED_VARIABLE);
    struct text message = {0};
    text_printf(&message, "race on %s memory: %s", is_managed ? "managed" : "pinned", action);
    finding.kind = FINDING_RACE;
    finding.message = message.chars;
    finding.detail = REMEDY;
    finding.space = "global";
    finding.buffer = buffer ? &description : NULL;
    finding_report(pending->log, &finding);
    text_free(&message);
}

static bool report_races(const struct pending *pending, const struct pending_work *work)
{
    const struct host_stack *reported = NULL;
    for (size_t i = 0; i < pending->accesses.count; i++) {
        const struct host_access *access = &pending->accesses.items[i];
        const struct finding_other *other = access->place == reported ? NULL : conflict_of(work, access);
        if (!other)
            continue;
        reported = access->place;
        report(pending, access->writes ? "write by the host" : "read by the host",
               (struct finding){.host = access->place, .address = access->address, .other = other});
    }
    return reported != NULL;
}

/* For where the host's accesses were not seen. Once work has written to any memory of the host's, it may have
 * changed the source itself, or set a flag. */
static void report_changed_source(const struct pending *pending, const struct pending_work *work)
{
    if (!work->source_digest || !work->call || pending->latest_device_write >= work->submitted)
        return;
    const uint64_t digest = digest_of_source(work);
    if (!digest || digest == work->source_digest)
        return;
    struct text action = {0};
    text_printf(&action, "the host changed the source of %s before it waited for the copy", work->call);
    report(pending, action.chars, (struct finding){.host = work->caller, .address = work->source});
    text_free(&action);
}

/* Judging */

void pending_judge_waited_for(struct pending *pending, const struct emu_predecessors *waited_for)
{
    pending_acquit_polls(pending);
    size_t kept = 0;
    for (size_t i = 0; i < pending->work.count; i++) {
        struct pending_work *work = pending->work.items[i];
        if (!work->has_ended || !predecessors_has(waited_for, work->id)) {
            pending->work.items[kept++] = work;
            continue;
        }
        if (!report_races(pending, work))
            report_changed_source(pending, work);
        destroy_work(work);
    }
    pending->work.count = kept;
}

static uint64_t bytes_of_work(const struct pending_work *work)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < work->footprints.count; i++)
        bytes += footprint_bytes(work->footprints.items[i]);
    return bytes;
}

static void limit_work(struct pending *pending)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i + 1 < pending->work.count; i++)
        bytes += bytes_of_work(pending->work.items[i]);
    if (pending->work.count <= MOST_PENDING && bytes <= MOST_FOOTPRINT_BYTES)
        return;
    pending_acquit_polls(pending);
    size_t kept = 0;
    for (size_t i = 0; i < pending->work.count; i++) {
        struct pending_work *work = pending->work.items[i];
        if (!work->has_ended || i >= pending->work.count / 2) {
            pending->work.items[kept++] = work;
            continue;
        }
        report_races(pending, work);
        destroy_work(work);
    }
    pending->work.count = kept;
}

void pending_trim(struct pending *pending)
{
    limit_work(pending);
    size_t first = 0;
    while (first < pending->accesses.count &&
           (!pending->work.count || pending->accesses.items[first].time < pending->work.items[0]->submitted))
        first++;
    pending->accesses.count -= first;
    if (first)
        memmove(pending->accesses.items, pending->accesses.items + first,
                pending->accesses.count * sizeof *pending->accesses.items);
}

void pending_judge_all(struct pending *pending)
{
    pending_acquit_polls(pending);
    for (size_t i = 0; i < pending->work.count; i++)
        report_races(pending, pending->work.items[i]);
    pending->accesses.count = 0;
}
