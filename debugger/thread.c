/* Where a thread is, and its calls. */
#include <string.h>

#include "debugger/state.h"
#include "debugger/types.h"
#include "emu/api/debug.h"

static bool holds_thread(const struct resident *resident, struct debug_thread thread)
{
    return resident && resident->launch == thread.launch && resident->block->index == thread.block &&
           thread.index < resident->block->launch->block_threads;
}

struct lane find_lane(const struct debug_target *target, struct debug_thread thread)
{
    struct resident *resident = target->run.resident;
    for (size_t i = 0; !holds_thread(resident, thread); i++) {
        if (i == target->residents.count)
            return (struct lane){0};
        resident = target->residents.items[i];
    }
    return (struct lane){resident, resident->block->warps[thread.index / WARP_SIZE],
                         thread.index % WARP_SIZE};
}

struct debug_thread name_lane(const struct resident *resident, const struct warp *warp, uint32_t lane)
{
    return (struct debug_thread){resident->launch, resident->block->index, warp->index * WARP_SIZE + lane};
}

struct debug_thread some_thread(const struct debug_target *target)
{
    if (find_lane(target, target->run.request.thread).resident)
        return target->run.request.thread;
    const struct resident *oldest = target->residents.count ? target->residents.items[0] : NULL;
    return oldest ? name_lane(oldest, oldest->block->warps[0], 0) : (struct debug_thread){0};
}

static const struct path *path_holding(const struct path *paths, uint32_t count, uint32_t lane)
{
    for (uint32_t i = 0; i < count; i++)
        if (paths[i].lanes >> lane & 1)
            return &paths[i];
    return NULL;
}

static enum debug_status status_of(const struct warp *warp, const struct path *path)
{
    switch (path->wait) {
    case WAIT_BARRIER: return DEBUG_AT_BARRIER;
    case WAIT_COLLECTIVE: return DEBUG_AT_COLLECTIVE;
    case WAIT_TURN: return DEBUG_SPINNING;
    default: break;
    }
    if (path->at == warp->launch->kernel->entry && path->lanes == warp->live)
        return DEBUG_NEW;
    return warp->state == WARP_SPINNING ? DEBUG_SPINNING : DEBUG_READY;
}

/* Fills in the state. The instruction is NULL for a thread that has ended. */
static const struct insn *locate_lane(const struct debug_target *target, struct thread_view *view)
{
    const struct warp *warp = view->lane.warp;
    const uint32_t lane = view->lane.index;
    const struct path *path = path_holding(warp->ready, warp->ready_count, lane);
    path = path ? path : path_holding(warp->waiting, warp->waiting_count, lane);
    if (!(warp->live >> lane & 1)) {
        view->state = (struct debug_thread_state){.status = DEBUG_ENDED, .lanes = ~warp->live};
        return NULL;
    }
    if (!path) {
        view->state = (struct debug_thread_state){.status = DEBUG_READY, .lanes = warp->active};
        return target->run.statement;
    }
    view->state = (struct debug_thread_state){.status = status_of(warp, path), .lanes = path->lanes};
    if (path->wait == WAIT_BARRIER)
        view->state.barrier = row(warp, path->at->s[SOURCE_BARRIER])[lane];
    else if (warp->state == WARP_FAULTED)
        view->state.status = DEBUG_FAULTED;
    return path->at->insn;
}

static void add_frame(struct debug_target *target, const struct insn *insn, uint64_t offset,
                      const uint32_t *saved)
{
    const struct debug_function *function = function_of(target, target->view.lane.warp, insn);
    const uint64_t pc = function->start + STATEMENT_BYTES * (uint64_t)insn->statement + offset;
    ARRAY_PUSH(target->view.frames, (struct frame){{.pc = pc}, function, insn, saved});
}

static void add_callers(struct debug_target *target, const struct insn *insn)
{
    const struct warp *warp = target->view.lane.warp;
    const uint32_t lane = target->view.lane.index;
    const struct lane_stack *stack = warp->stacks ? &warp->stacks[lane] : NULL;
    size_t below = stack ? stack->saved.count : 0;
    for (const uint32_t *saved = NULL; insn->routine->link;) {
        insn = warp->launch->kernel->ops[saved ? *saved : row(warp, insn->routine->link->at)[lane]].insn;
        saved = NULL;
        if (stack && insn->call->recursive) {
            below -= insn->call->saved_count;
            saved = &stack->saved.items[below];
        }
        add_frame(target, insn, STATEMENT_BYTES, saved);
    }
}

/* An ended thread is shown in the kernel's last statement, with its registers as it left them. */
static void add_last_frame(struct debug_target *target)
{
    const struct insn *entry = target->view.lane.warp->launch->kernel->entry->insn;
    add_frame(target, entry, 0, NULL);
    struct frame *frame = target->view.frames.items;
    frame->is.pc =
        max_u64(frame->function->end - 2 * STATEMENT_BYTES, frame->function->start) + MID_STATEMENT;
}

/* A failed assertion, say, belongs on the line that made it, not in the library routine that reports it. */
static void hide_library_frames(struct thread_view *view)
{
    struct frame *frames = view->frames.items;
    size_t hidden = 0;
    while (frames[hidden].function->opaque)
        hidden++;
    view->frames.count -= hidden;
    memmove(frames, frames + hidden, view->frames.count * sizeof *frames);
    frames->is.pc -= hidden ? STATEMENT_BYTES : 0;
}

static void add_frames(struct debug_target *target)
{
    struct thread_view *view = &target->view;
    const struct insn *insn = locate_lane(target, view);
    const bool pinned =
        view->lane.warp == target->pinned.warp && target->pinned.lanes >> view->lane.index & 1;
    if (insn) {
        const bool at_start = pinned || insn->kind == INSN_STATEMENT;
        insn = pinned && target->pinned.insn->routine == insn->routine ? target->pinned.insn : insn;
        add_frame(target, insn, at_start ? 0 : MID_STATEMENT, NULL);
        add_callers(target, insn);
        if (pinned && view->state.status == DEBUG_FAULTED)
            hide_library_frames(view);
    } else {
        add_last_frame(target);
    }
    uint64_t sp = DEBUG_STACK_TOP;
    for (size_t i = view->frames.count; i--;)
        view->frames.items[i].is.sp = sp -= view->frames.items[i].function->frame_bytes;
}

const struct thread_view *view_of(struct debug_target *target, struct debug_thread thread)
{
    struct thread_view *view = &target->view;
    if (view->valid && is_same_thread(view->thread, thread))
        return view;
    view->valid = true;
    view->thread = thread;
    view->lane = find_lane(target, thread);
    view->state = (struct debug_thread_state){.status = DEBUG_GONE};
    view->frames.count = 0;
    if (view->lane.resident)
        add_frames(target);
    return view;
}

static bool returns_half(const struct debug_image *image, const struct ptx_operand *callee)
{
    for (size_t i = 0; callee->kind == PTX_OPERAND_FUNCTION && i < image->functions.count; i++) {
        const struct debug_function *function = &image->functions.items[i];
        if (function->ptx != callee->function->definition || !function->entry)
            continue;
        struct arena arena = {0};
        const struct debug_type *type = type_of_entry(&arena, function->entry);
        const bool is_half = type->kind == TYPE_FLOAT && type->size == 2;
        arena_free(&arena);
        return is_half;
    }
    return false;
}

/* nvcc returns every structure as an array of bytes. */
static bool follows_call_for_structure(const struct frame *frame)
{
    const uint32_t index = statement_at(frame->function, frame->is.pc);
    const struct ptx_statement *previous = index ? &frame->function->ptx->statements[index - 1] : NULL;
    struct call_shape call;
    return previous && is_call(previous) && read_call(previous, &call) && call.result_count &&
           call.results->kind == PTX_OPERAND_VARIABLE && call.results->variable->type == PTX_B8 &&
           !returns_half(frame->function->image, call.target);
}

struct debug_thread_state debug_thread_state(struct debug_target *target, struct debug_thread thread)
{
    const struct thread_view *view = view_of(target, thread);
    struct debug_thread_state state = view->state;
    if (view->frames.count && follows_call_for_structure(view->frames.items))
        state.result = DEBUG_RESULT;
    else
        debug_read(target, thread, DEBUG_RESULT, &state.result, sizeof state.result);
    return state;
}

bool debug_frame(struct debug_target *target, struct debug_thread thread, size_t level,
                 struct debug_frame *frame)
{
    const struct thread_view *view = view_of(target, thread);
    if (level < view->frames.count)
        *frame = view->frames.items[level].is;
    return level < view->frames.count;
}
