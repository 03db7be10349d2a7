#include "emu/memory/kept_access.h"

#include <string.h>

#include "emu/memory/address_space.h"
#include "emu/state/fault.h"
#include "emu/state/launch.h"

struct kept_access {
    struct finding_other other;
    struct finding_frame frames[];
};

struct finding_other *keep_kernel_access(const struct located_access *access)
{
    static const char *const verbs[] = {"read", "write", "atomic access"};
    const struct warp *warp = access->warp;
    const uint32_t lane = first_lane(access->lanes);
    struct finding_frame frames[MOST_LANE_FRAMES];
    const size_t count = lane_frames(warp, lane, access->op->insn, frames);
    struct kept_access *kept = must_calloc(1, sizeof *kept + count * sizeof *frames);
    for (size_t i = 0; i < count; i++) {
        kept->frames[i] = frames[i];
        kept->frames[i].function = immortal_string(frames[i].function);
        kept->frames[i].file = immortal_string(frames[i].file);
    }
    kept->other = (struct finding_other){.access = verbs[access->intent],
                                         .kernel = immortal_string(warp->launch->kernel->info.function->name),
                                         .frames = kept->frames,
                                         .frame_count = count,
                                         .host = warp->launch->request.library_call};
    memcpy(kept->other.block, warp->block->id, sizeof kept->other.block);
    thread_id(warp, lane, kept->other.thread);
    return &kept->other;
}

struct finding_other *keep_host_operation(const struct emu_host_operation *operation, bool writes)
{
    struct text words = {0};
    text_printf(&words, "%s by %s", writes ? "write" : "read", operation->call);
    struct finding_other *other = must_calloc(1, sizeof *other);
    *other = (struct finding_other){.access = immortal_string(words.chars), .host = operation->caller};
    text_free(&words);
    return other;
}
