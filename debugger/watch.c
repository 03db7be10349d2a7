/* Watchpoints in kernels, and the history's view of the same accesses. */
#include "debugger/state.h"

static bool in_frames(uint64_t address) { return address >= DEBUG_STACK_BOTTOM && address < DEBUG_STACK_TOP; }
static bool is_shared(uint64_t address) { return address >> 32 == WINDOW_SHARED; }

bool debug_make_watchpoint(struct debug_target *target, struct debug_thread thread, uint64_t address,
                           uint64_t size, uint32_t accesses, struct debug_watchpoint *watchpoint)
{
    /* The host may be resumed before the request that holds it arrives, and its copies must then wait. */
    target->has_watchpoints = true;
    const struct warp *warp = find_lane(target, thread).warp;
    *watchpoint = (struct debug_watchpoint){.address = address, .size = size, .accesses = accesses};
    if (warp && is_shared(address))
        watchpoint->kernel = warp->launch->kernel->info.function->name;
    else if (in_frames(address) || is_object_window((uint32_t)(address >> 32)))
        watchpoint->owner = thread;
    const bool is_tensor_memory = address >= DEBUG_TENSOR_MEMORY && address < DEBUG_RESULT;
    return !is_tensor_memory && (!in_frames(address) || accesses == DEBUG_WRITE);
}

/* The statement that made the access has begun. */
static void note_hit(struct debug_target *target, size_t point, struct debug_thread thread)
{
    stops_note(target, target->history.time - 1,
               (struct debug_stop){.reason = DEBUG_WATCHPOINT, .thread = thread, .point = point});
}

/* Registers have no accesses to observe, so a change is noticed after the statement that made it. */

static uint64_t digest_of_frame(struct debug_target *target, const struct debug_watchpoint *watchpoint)
{
    uint8_t bytes[256] = {0};
    target->view.valid = false;
    const size_t size = min_u64(watchpoint->size, sizeof bytes);
    debug_read(target, watchpoint->owner, watchpoint->address, bytes, size);
    return hash_bytes(bytes, size);
}

void watch_begin(struct debug_target *target)
{
    target->digests.count = 0;
    target->run.effect_lanes = 0;
    for (size_t i = 0; i < target->watchpoints.count; i++) {
        const struct debug_watchpoint *watchpoint = &target->watchpoints.items[i];
        ARRAY_PUSH(target->digests,
                   (struct watch_digests){
                       {in_frames(watchpoint->address) ? digest_of_frame(target, watchpoint) : 0}});
    }
}

static void check_frame(struct debug_target *target, size_t point, const struct warp *warp)
{
    const struct debug_watchpoint *watchpoint = &target->watchpoints.items[point];
    if (find_lane(target, watchpoint->owner).warp != warp)
        return;
    const uint64_t digest = digest_of_frame(target, watchpoint);
    if (digest != *target->digests.items[point].by_rank)
        note_hit(target, point, watchpoint->owner);
    *target->digests.items[point].by_rank = digest;
}

/* An asynchronous copy lands in the statement that waits for it. So what such statements write is noticed by
 * comparing too: in global memory, or in each block of the cluster. */

static bool concerns(const struct debug_watchpoint *watchpoint, const struct warp *warp)
{
    return !watchpoint->kernel || watchpoint->kernel == warp->launch->kernel->info.function->name;
}

static uint64_t digest_of_memory(const struct debug_watchpoint *watchpoint, const struct block *block)
{
    struct emu_buffer buffer = {.start = watchpoint->address & ~(uint64_t)OFFSET_MASK,
                                .size = block->launch->shared_bytes,
                                .bytes = block->shared};
    if (!is_shared(watchpoint->address) && !emu_find_buffer(watchpoint->address, &buffer))
        return 0;
    const uint64_t offset = min_u64(watchpoint->address - buffer.start, buffer.size);
    return hash_bytes(buffer.bytes + offset, min_u64(watchpoint->size, buffer.size - offset));
}

static void compare_memory(struct debug_target *target, size_t point, const struct warp *warp,
                           bool notes_hits)
{
    const struct debug_watchpoint *watchpoint = &target->watchpoints.items[point];
    const struct cluster *cluster = warp->block->member->cluster;
    if (!(watchpoint->accesses & DEBUG_WRITE) || watchpoint->owner.launch || !concerns(watchpoint, warp))
        return;
    for (uint32_t rank = 0; rank < (is_shared(watchpoint->address) ? cluster->size : 1); rank++) {
        const struct block *block =
            is_shared(watchpoint->address) ? cluster->members[rank].block : warp->block;
        const struct resident *resident = resident_of(target, block);
        const uint64_t digest = digest_of_memory(watchpoint, block);
        if (notes_hits && resident && digest != target->digests.items[point].by_rank[rank])
            note_hit(target, point,
                     block == warp->block ? stops_choose_thread(target, warp, target->run.effect_lanes)
                                          : name_lane(resident, block->warps[0], 0));
        target->digests.items[point].by_rank[rank] = digest;
    }
}

void watch_before_effect(struct debug_target *target, const struct warp *warp, uint32_t lanes)
{
    for (size_t i = 0; i < target->watchpoints.count; i++)
        compare_memory(target, i, warp, false);
    target->run.effect_lanes = lanes;
}

void watch_after_statement(struct debug_target *target, const struct warp *warp)
{
    for (size_t i = 0; i < target->watchpoints.count; i++) {
        if (in_frames(target->watchpoints.items[i].address))
            check_frame(target, i, warp);
        else if (target->run.effect_lanes)
            compare_memory(target, i, warp, true);
    }
    target->run.effect_lanes = 0;
}

/* Accesses */

/* Two pointers to one shared byte may carry the tags of different variables. */
static uint64_t without_tag(uint64_t address)
{
    return is_shared(address) ? window_start(WINDOW_SHARED) | (address & OFFSET_MASK) : address;
}

/* Of several lanes that store to one place, the last one wins. */
static uint32_t surviving_lane(const uint64_t *addresses, uint32_t lanes)
{
    uint32_t survivor = first_lane(lanes);
    EACH_LANE (lane, lanes)
        if (addresses[lane] == addresses[survivor])
            survivor = lane;
    return 1u << survivor;
}

static void check_access(struct debug_target *target, const struct warp_access *access, uint64_t size,
                         uint32_t kind)
{
    for (size_t i = 0; i < target->watchpoints.count; i++) {
        struct debug_watchpoint watched = target->watchpoints.items[i];
        if (!(watched.accesses & kind) || !concerns(&watched, access->warp))
            continue;
        watched.address = without_tag(watched.address);
        uint32_t lanes = 0;
        EACH_LANE (lane, access->lanes)
            lanes |= (uint32_t)watchpoint_overlaps(&watched, without_tag(access->addresses[lane]), size)
                     << lane;
        if (lanes && watched.owner.launch) {
            const struct lane owner = find_lane(target, watched.owner);
            lanes &= owner.warp == access->warp ? 1u << owner.index : 0;
        }
        if (lanes)
            note_hit(
                target, i,
                stops_choose_thread(target, access->warp,
                                    kind == DEBUG_WRITE ? surviving_lane(access->addresses, lanes) : lanes));
    }
}

static bool is_recording(const struct debug_target *target)
{
    return !target->detached && !target->history.is_replaying;
}

void watch_on_access(void *self, const struct warp_access *access)
{
    static const uint32_t kinds[] = {
        [INTENT_READ] = DEBUG_READ, [INTENT_WRITE] = DEBUG_WRITE, [INTENT_ATOMIC] = DEBUG_READ | DEBUG_WRITE};
    struct debug_target *target = self;
    const uint32_t kind = kinds[intent_of(access->insn)], size = access->insn->access.size;
    EACH_LANE (lane, kind & DEBUG_WRITE && is_recording(target) ? access->lanes : 0) {
        const uint64_t address = access->addresses[lane];
        uint8_t *bytes = is_object_window((uint32_t)(address >> 32))
                             ? NULL
                             : locate(access->warp, lane, address, size, INTENT_WRITE, PTX_GENERIC).bytes;
        if (bytes)
            history_before_write(&target->history, bytes, size);
    }
    check_access(target, access, size, kind);
}

/* For all but plain loads, stores and atomics. */
bool watch_on_located_access(void *self, const struct located_access *located)
{
    struct debug_target *target = self;
    if (is_access(located->op->insn))
        return true;
    struct warp_access access = {.warp = located->warp, .lanes = located->lanes};
    EACH_LANE (lane, located->lanes) {
        access.addresses[lane] = address_of_lane(located, lane);
        if (located->intent != INTENT_READ && located->space == PTX_GLOBAL && is_recording(target))
            history_before_write(&target->history, located->bytes + offset_of_lane(located, lane),
                                 located->size);
    }
    if (located->intent == INTENT_READ)
        check_access(target, &access, located->size, DEBUG_READ);
    return true;
}
