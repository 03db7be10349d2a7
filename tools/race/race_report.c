/* Words a race: both accesses, and what would order them. */
#include <inttypes.h>

#include "emu/api/tool.h"
#include "tools/race/filters.h"
#include "tools/race/race_state.h"
#include "tools/race/replicas.h"

enum { MOST_FRAMES = 128 };

#define STREAM_REMEDY                                                                                      \
    "their streams are in no order: use one stream, an event (cudaStreamWaitEvent), a graph's edge, or a " \
    "synchronising call between the two"

#define FILTER_REMEDY                                                                                     \
    "the plain read may give an old value, which is harmless only if it just spares the atomic: let the " \
    "atomic's result decide, and read through a volatile pointer"

static const char *name_of_access(const struct site *site)
{
    const struct site_kind *is = &site->is;
    if (is->agent != AGENT_THREAD)
        return is->intent == INTENT_READ ? "asynchronous read" : "asynchronous write";
    if (is->intent == INTENT_ATOMIC && !is->scope)
        return is->is_recorded ? "initialisation of an mbarrier" : "use of an mbarrier";
    return is->intent == INTENT_READ ? "read" : is->intent == INTENT_WRITE ? "write" : "atomic update";
}

/* What a finding borrows. */
struct other_access {
    struct finding_other other;
    struct finding_frame frames[MOST_FRAMES];
    char words[96];
};

static void describe_prior(struct other_access *out, const struct prior_access *prior)
{
    struct finding_other *other = &out->other;
    if (!prior->launch) {
        snprintf(out->words, sizeof out->words, "%s by %s", prior->writes ? "write" : "read",
                 prior->copy.call);
        *other = (struct finding_other){.access = out->words, .host = prior->copy.submitted};
        return;
    }
    const struct site *site = prior->site;
    *other = (struct finding_other){.access = name_of_access(site),
                                    .kernel = prior->launch->sites->kernel->info.function->name,
                                    .frames = out->frames,
                                    .host = prior->launch->library_call,
                                    .thread_is_unknown = !prior->range};
    for (size_t i = 0; i < site->depth && other->frame_count < MOST_FRAMES; i++)
        other->frame_count +=
            statement_frames(site->calls[i]->routine->function, site->calls[i]->statement,
                             out->frames + other->frame_count, MOST_FRAMES - other->frame_count);
    if (prior->range) {
        split_index(prior->range->index, prior->launch->grid, other->block);
        split_index(prior->thread, prior->launch->block, other->thread);
    }
}

/* What would order the two */

/* A race within kernels, as it is worded. */
struct race_wording {
    const struct race_cluster *cluster;
    const struct block_order *block;
    const struct located_access *access;
    const struct site_kind *own;
    const struct race *race;
    uint32_t thread;
};

static const char *remedy_for_agent(enum agent_kind agent)
{
    switch (agent) {
    case AGENT_SIGNALLING_COPY:
        return "the copy may still be under way: wait for the phase of the mbarrier that it signals";
    case AGENT_COPY:
        return "the copy may still be under way: its own thread must wait for it (cp.async.wait_group, or an "
               "mbarrier), and then meet any other thread at a barrier";
    case AGENT_WARPGROUP_PRODUCT:
        return "the product may still be reading its tile, and no barrier ends that: its warpgroup must "
               "commit "
               "it and pass wgmma.wait_group before it lets the tile be written";
    case AGENT_THREAD_PRODUCT:
        return "the instruction may still be reading its tile: wait for the phase of the mbarrier that a "
               "later "
               "tcgen05.commit by its thread signals";
    default:
        return "the copy may still be under way: its own thread must commit it and wait for its group "
               "(cp.async.bulk.wait_group), and then meet any other thread at a barrier";
    }
}

static bool holds(const struct race_wording *w, enum slot slot)
{
    const struct prior_access *prior = &w->race->prior;
    return order_holds(w->block, w->thread, slot, agent_of_prior(prior), prior->epoch);
}

static const char *remedy_for_missing_acquire(const struct race_wording *w)
{
    if (w->race->kind == RACE_UNORDERED && w->race->is_warning)
        return "the counter was updated after a fence, but no fence follows reading it: cards tolerate that "
               "while these words are in no cache, but the memory model asks for __threadfence() after the "
               "atomic too";
    for (uint32_t level = 0; level < LEVELS; level++)
        if (holds(w, SLOT_READ + level))
            return "a flag that releases it has been read, but not acquired: after reading the flag, put a "
                   "fence whose scope includes both threads, such as __threadfence()";
    return NULL;
}

static const char *remedy_for_kind(const struct race_wording *w)
{
    switch (w->race->kind) {
    case RACE_LOST_UPDATE:
        return "volatile does not make a load and a store one step, so another thread's update can be lost "
               "between them: use an atomic such as atomicAdd, or a lock with fences";
    case RACE_PAYLOAD:
        return "volatile does not order this word with the flag that announces it, so the old value may be "
               "read: put __threadfence() both before the flag is set and after it is read";
    case RACE_NONCOHERENT:
        return "this load goes through a cache that does not see the kernel's own writes, whatever the "
               "barriers: use __ldg and const __restrict__ only for memory that the kernel never writes";
    case RACE_PROXY:
        return "this instruction reaches memory through the async proxy, which barriers do not order after "
               "ordinary stores: put fence.proxy.async after the stores, before the barrier";
    case RACE_TILE_BORDER:
        return "a block loads this word without waiting for the flag of the block before, which stores it: "
               "that is harmless only if the store leaves it as it was, as in a compaction that has dropped "
               "nothing yet";
    default: return NULL;
    }
}

static const char *remedy_between_launches(const struct race_launch *launch, const struct prior_access *prior)
{
    if (prior->launch == launch->prerequisite)
        return "this launch may start before the one ahead of it in its stream has ended: call "
               "cudaGridDependencySynchronize() (griddepcontrol.wait) before the access";
    if (launch->inherited && prior->launch->work == launch->record->work)
        return "a kernel launched by a thread follows only what happened before that launch, and earlier "
               "work in its stream: put __syncthreads() before the launch, or use one stream or "
               "cudaStreamTailLaunch";
    return STREAM_REMEDY;
}

static void add_line_of(struct text *out, const struct insn *insn)
{
    struct finding_frame frames[MOST_FRAMES];
    const size_t count = statement_frames(insn->routine->function, insn->statement, frames, MOST_FRAMES);
    text_printf(out, "%u", finding_user_frame(frames, count)->line);
}

static void word_mispaired_barriers(struct text *out, const struct block_order *block)
{
    text_printf(out, "warps of this block have met at different barriers, on lines ");
    add_line_of(out, block->mispaired[0]);
    text_printf(out, " and ");
    add_line_of(out, block->mispaired[1]);
    text_printf(out, ", so they are out of step: have every warp pass the same barriers equally often");
}

static const char *remedy_between_threads(const struct race_wording *w, enum ptx_scope scope)
{
    const struct prior_access *prior = &w->race->prior;
    if (!w->own->scope != !prior->site->is.scope && !is_mbarrier_access(w->access))
        return "only one of the two is atomic or volatile: make both so, or put a barrier or a launch "
               "between them";
    if (scope == PTX_CTA && prior->thread / WARP_SIZE == w->access->warp->index)
        return prior->site->is.by_warp
                   ? "each lane stores its own part of a fragment, and may not have done so yet: put "
                     "__syncwarp() between the two"
                   : "the lanes of a warp need not run in step: put __syncwarp() between the two, or use "
                     "atomics";
    if (scope == PTX_CTA)
        return "put __syncthreads() between the two, or use atomics";
    if (scope == PTX_CLUSTER)
        return "put cluster.sync() between the two, or use atomics";
    return "blocks run in any order: use atomics, two launches, or a flag with __threadfence() both before "
           "it is set and after it is read";
}

/* NULL if the barriers are there, but mispaired. */
static const char *remedy(const struct race_wording *w)
{
    const struct prior_access *prior = &w->race->prior;
    const struct race_launch *launch = w->cluster->launch;
    if (!prior->launch)
        return STREAM_REMEDY;
    const enum ptx_scope scope = scope_between(w->cluster, w->block, prior);
    const bool is_volatile = w->race->kind == RACE_LOST_UPDATE || w->race->kind == RACE_PAYLOAD;
    if (w->race->kind != RACE_UNORDERED && !(is_volatile && w->race->is_warning))
        return remedy_for_kind(w);
    if (!is_volatile && w->own->scope && prior->site->is.scope && scope > PTX_CTA)
        return scope == PTX_SYS
                   ? "an atomic protects against another device only with system scope: use that for both"
                   : "an atomic protects only against threads within its scope: use device scope for both";
    if (prior->launch != launch->record)
        return remedy_between_launches(launch, prior);
    const char *missing_acquire = remedy_for_missing_acquire(w);
    if (missing_acquire)
        return missing_acquire;
    if (prior->site->is.agent != AGENT_THREAD)
        return remedy_for_agent(prior->site->is.agent);
    const bool between_warps = scope == PTX_CTA && prior->thread / WARP_SIZE != w->access->warp->index;
    return between_warps && w->block->mispaired[0] ? NULL : remedy_between_threads(w, scope);
}

/* Findings */

static const struct copy_note *copy_of(const struct prior_access *prior)
{
    return prior->launch ? NULL : &prior->copy;
}

/* A copy or memset that a library makes during that call, perhaps in a stream of its own choice. Its kernels
 * and routines do count, since a loop may make one call in several streams. `copy` may be NULL. */
static bool is_own_transfer(const struct copy_note *copy, const struct host_stack *library_call)
{
    return copy && !copy->rows.element_bytes && host_stacks_share_library_call(copy->submitted, library_call);
}

void report_race(const struct race_cluster *cluster, const struct located_access *access,
                 const struct site *site, const struct race *race)
{
    /* A library answers for what the threads of one of its kernels do to each other. */
    const struct launch_record *launch = cluster->record;
    if (launch->library_call && (race->prior.launch == launch || buffer_belongs_to_library(access->buffer)))
        return;
    if (is_own_transfer(copy_of(&race->prior), launch->library_call) ||
        is_race_of_replicas(cluster, access, site, &race->prior))
        return;
    struct other_access other;
    describe_prior(&other, &race->prior);
    struct text message = {0};
    text_printf(&message, "race on %s memory: %s", access->buffer ? "global" : "shared",
                name_of_access(site));
    if (!is_mbarrier_access(access))
        text_printf(&message, " of %" PRIu64 " byte%s", access->size, access->size == 1 ? "" : "s");
    const struct race_wording wording = {cluster, &cluster->blocks[access->warp->block->member->rank].order,
                                         access,  &site->is,
                                         race,    access->warp->index * WARP_SIZE + first_lane(race->lanes)};
    const bool is_filter = race->kind == RACE_UNORDERED && race->prior.launch == launch &&
                           are_filter_and_atomic(site, race->prior.site);
    const char *detail = is_filter ? FILTER_REMEDY : remedy(&wording);
    struct text mispaired = {0};
    if (!detail)
        word_mispaired_barriers(&mispaired, wording.block);
    report_located(
        access, race->lanes,
        (struct finding){.kind = FINDING_RACE,
                         .severity = race->is_warning || is_filter ? FINDING_WARNING : FINDING_ERROR,
                         .message = message.chars,
                         .detail = detail ? detail : mispaired.chars,
                         .other = &other.other});
    text_free(&mispaired);
    text_free(&message);
}

void report_early_use(const struct race_cluster *cluster, const struct located_access *access,
                      const struct insn *use)
{
    if (cluster->record->library_call)
        return;
    struct finding_frame frames[MOST_FRAMES];
    const struct finding_other other = {
        .access = "use of its result",
        .kernel = cluster->sites->kernel->info.function->name,
        .frames = frames,
        .frame_count = statement_frames(use->routine->function, use->statement, frames, MOST_FRAMES),
        .thread_is_unknown = true};
    warp_report(access->warp, access->op, access->warp->active,
                &(struct finding){
                    .kind = FINDING_RACE,
                    .message = "race on registers: asynchronous write of a product",
                    .detail = "the product may still be under way when its result is used: put "
                              "wgmma.commit_group and a wgmma.wait_group that covers it between the two",
                    .other = &other});
}

void report_racing_copy(struct races *races, const struct copy_note *copy, const struct buffer *buffer,
                        uint64_t address, const struct prior_access *prior)
{
    struct other_access other;
    describe_prior(&other, prior);
    if (buffer_belongs_to_library(buffer) || is_own_transfer(copy, other.other.host) ||
        is_own_transfer(copy_of(prior), copy->submitted))
        return;
    struct finding_buffer description;
    buffer_describe(buffer, &description);
    struct text message = {0};
    text_printf(&message, "race on global memory: %s ", copy->writes ? "write" : "read");
    if (copy->rows.name)
        text_printf(&message, "of '%s' ", copy->rows.name);
    text_printf(&message, "by %s", copy->call);
    const struct finding finding = {.kind = FINDING_RACE,
                                    .message = message.chars,
                                    .detail = STREAM_REMEDY,
                                    .host = copy->submitted,
                                    .space = "global",
                                    .address = address,
                                    .buffer = &description,
                                    .other = &other.other};
    finding_report(races->log, &finding);
    text_free(&message);
}

void report_unchecked(const struct races *races, const struct launch *launch, const char *reason)
{
    const struct finding finding = {.kind = FINDING_INCOMPLETE,
                                    .severity = FINDING_WARNING,
                                    .message = "the race check is incomplete",
                                    .kernel = launch ? launch->kernel->info.function->name : NULL,
                                    .detail = reason};
    finding_report(races->log, &finding);
}

void report_lack_of_room(const struct races *races, const struct launch *launch)
{
    report_unchecked(
        races, launch,
        "the host is short of memory, so some accesses were not remembered; use a smaller input");
}

void report_if_forgotten(const struct races *races, const struct current_work *work)
{
    if (history_may_have_forgotten(work))
        report_unchecked(races, work->launch,
                         "it is in no order with launches that were forgotten after millions of blocks; "
                         "synchronise the streams more often, or use a smaller input");
}
