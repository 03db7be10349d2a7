/* A finding is placed where a value went wrong, but reported only when that comes to matter, perhaps in a
 * later kernel. So it is worded at once and kept, one for each place in the code and each allocation. */
#include <inttypes.h>
#include <stdio.h>

#include "report/epoch.h"
#include "tools/init/state.h"

/* Beyond the first limit, allocations from one place share a finding whatever their sizes. */
enum { MOST_SIZED_ORIGINS = 1 << 14, MOST_ORIGINS = UINT32_MAX / ORIGIN_FLAGS, MOST_CALLS = 32 };

struct origin {
    struct finding finding;
    uint32_t reported_until; /* the first epoch in which it would be news */
};

struct origin_key {
    const struct insn *insn;
    uint64_t calls;    /* a hash of those that lead to it */
    const void *cause; /* an allocation's place, a variable or a message */
    uint64_t size, epoch;
};

static struct origin_key key_of(const struct warp_shadow *s, const struct op *op, uint32_t lanes,
                                const void *cause)
{
    const struct insn *calls[MOST_CALLS];
    const size_t count = container_of_insn(op->insn)->link
                             ? lane_call_stack(s->warp, first_lane(lanes), op->insn, calls, MOST_CALLS)
                             : 0;
    const uint64_t library_call = (uintptr_t)s->warp->launch->request.library_call;
    return (struct origin_key){op->insn,
                               hash_bytes((const void *)calls, count * sizeof(void *)) ^ library_call, cause,
                               .epoch = finding_epoch()};
}

/* These two need the lock. */

static bool find_origin(const struct warp_shadow *s, const struct origin_key *key, uint32_t *origin)
{
    const uintptr_t number = (uintptr_t)map_get(&s->facts->origins, key, sizeof *key);
    *origin =
        number && !s->check->origins.items[number - 1]->reported_until ? (uint32_t)number * ORIGIN_FLAGS : 0;
    return number || s->check->origins.count == MOST_ORIGINS;
}

static uint32_t add_origin(const struct warp_shadow *s, const struct origin_key *key, uint32_t lanes,
                           const struct finding *finding)
{
    struct init_check *check = s->check;
    struct origin *origin = ARENA_NEW(&check->arena, struct origin, 1);
    origin->finding = warp_describe(&check->arena, s->warp, key->insn, lanes, finding);
    ARRAY_PUSH(check->origins, origin);
    map_put(&s->facts->origins, arena_copy(&s->facts->arena, key, sizeof *key), sizeof *key,
            (void *)(uintptr_t)check->origins.count);
    return (uint32_t)check->origins.count * ORIGIN_FLAGS;
}

uint32_t origin_in_code(struct warp_shadow *s, const struct op *op, uint32_t lanes,
                        const struct finding *finding)
{
    /* What a library does with its own registers is not its user's concern. */
    if (s->warp->launch->request.library_call)
        return 0;
    const struct origin_key key = key_of(s, op, lanes, finding->message);
    uint32_t origin;
    pthread_mutex_lock(&s->check->lock);
    if (!find_origin(s, &key, &origin))
        origin = add_origin(s, &key, lanes, finding);
    pthread_mutex_unlock(&s->check->lock);
    return origin;
}

static const char *why_unwritten(const struct buffer *buffer, uint64_t address)
{
    if (!buffer)
        return address >> 32 == WINDOW_SHARED ? "no thread of its block has written it yet"
                                              : "this thread has not written it yet";
    return buffer->is.kind == EMU_MEMORY_MANAGED
               ? "managed memory is not cleared, and neither the host nor a kernel has given it a value"
               : "no kernel, copy or memset has given it a value";
}

static uint32_t add_read(struct warp_shadow *s, const struct origin_key *key, uint32_t lanes,
                         const struct extent *extent, const struct buffer *buffer)
{
    char message[64];
    snprintf(message, sizeof message, "%s of %" PRIu64 " uninitialised byte%s",
             key->insn->kind == INSN_ATOMIC ? "atomic update" : "read", extent->size, plural(extent->size));
    struct finding finding = {
        .kind = FINDING_UNINITIALIZED, .message = message, .detail = why_unwritten(buffer, extent->address)};
    struct finding_buffer description;
    describe_access(s->warp, first_lane(lanes), extent, &finding, &description);
    uint32_t origin;
    pthread_mutex_lock(&s->check->lock);
    if (!find_origin(s, key, &origin))
        origin = add_origin(s, key, lanes, &finding);
    pthread_mutex_unlock(&s->check->lock);
    return origin;
}

uint32_t origin_of_read(struct warp_shadow *s, const struct op *op, uint32_t lanes,
                        const struct extent *extent)
{
    const uint64_t address = extent->address;
    const struct buffer *buffer = is_object_window((uint32_t)(address >> 32)) ? NULL : buffer_at(address);
    if (s->warp->launch->request.library_call && (!buffer || buffer_belongs_to_library(buffer)))
        return 0;
    const void *cause = !buffer                       ? (const void *)(uintptr_t)(address >> TAG_SHIFT)
                        : buffer->allocated_on_host   ? (const void *)buffer->allocated_on_host
                        : buffer->allocated_on_device ? (const void *)buffer->allocated_on_device
                                                      : buffer->name;
    struct origin_key key = key_of(s, op, lanes, cause);
    uint32_t origin;
    pthread_mutex_lock(&s->check->lock);
    key.size = buffer && s->check->origins.count < MOST_SIZED_ORIGINS ? buffer->is.size : 0;
    const bool known = find_origin(s, &key, &origin);
    pthread_mutex_unlock(&s->check->lock);
    return known ? origin : add_read(s, &key, lanes, extent, buffer);
}

struct shadow as_read(struct warp_shadow *s, const struct op *op, uint32_t lanes, struct shadow shadow)
{
    static const struct finding finding = {.kind = FINDING_UNINITIALIZED,
                                           .message = "use of an uninitialised variable",
                                           .detail =
                                               "it is kept in a register, which this thread has not written"};
    if (!is_unread(shadow))
        return shadow;
    if (s->last_reader != op)
        s->last_origin = origin_in_code(s, op, lanes, &finding);
    s->last_reader = op;
    return s->last_origin ? (struct shadow){shadow.bits, s->last_origin | shadow.origin} : (struct shadow){0};
}

uint64_t buffer_of_origin(struct init_check *check, uint32_t origin)
{
    pthread_mutex_lock(&check->lock);
    const struct finding_buffer *buffer = check->origins.items[origin / ORIGIN_FLAGS - 1]->finding.buffer;
    pthread_mutex_unlock(&check->lock);
    return buffer ? buffer->start : 0;
}

/* NULL if it has been reported before. */
static const struct finding *take_finding(struct init_check *check, uint32_t origin)
{
    pthread_mutex_lock(&check->lock);
    struct origin *found = check->origins.items[origin / ORIGIN_FLAGS - 1];
    const bool is_new = found->reported_until <= finding_epoch();
    found->reported_until = finding_epoch() + 1;
    pthread_mutex_unlock(&check->lock);
    return is_new ? &found->finding : NULL;
}

void report_use(struct warp_shadow *s, const struct op *op, uint32_t lanes, struct shadow shadow,
                const char *use)
{
    shadow = as_read(s, op, lanes, shadow);
    const struct finding *kept = shadow.bits ? take_finding(s->check, shadow.origin) : NULL;
    if (!kept)
        return;
    struct arena arena = {0};
    const struct finding place = warp_describe(&arena, s->warp, op->insn, lanes, kept);
    struct finding_other other = {use, place.kernel, place.frames, place.frame_count, .host = place.host};
    memcpy(other.block, place.block, sizeof other.block);
    memcpy(other.thread, place.thread, sizeof other.thread);
    struct finding finding = *kept;
    finding.other = &other;
    finding_report(s->check->engine->settings.log, &finding);
    observe_finding(s->warp, op, lanes, &finding);
    arena_free(&arena);
}

void require_defined(struct warp_shadow *s, const struct op *op, struct value *const *values, uint32_t count,
                     uint32_t lanes, const char *use)
{
    lanes &= shadowed_among(s, values, count);
    uint32_t previous = UINT32_MAX;
    EACH_LANE (lane, lanes) {
        const struct shadow shadow = merged_shadow_of(s, values, count, lane);
        if (is_undefined(shadow) && shadow.origin != previous)
            report_use(s, op, lanes >> lane << lane, shadow, use);
        previous = shadow.origin;
    }
    clear_shadows(s, values, lanes ? count : 0, lanes);
}

void report_use_on_host(struct init_check *check, uint32_t origin, const char *use,
                        const struct host_stack *caller)
{
    const struct finding *kept = take_finding(check, origin);
    if (!kept)
        return;
    struct finding finding = *kept;
    finding.other = &(struct finding_other){use, .host = caller};
    finding_report(check->engine->settings.log, &finding);
}
