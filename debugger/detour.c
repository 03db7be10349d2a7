/* Sends one thread off its path: to another statement, out of a function, or into one. This runs on the
 * debugger's thread, while the engine's waits at the stop. */
#include <fenv.h>
#include <stdlib.h>
#include <string.h>

#include "debugger/location.h"
#include "debugger/scope.h"
#include "debugger/state.h"
#include "report/wording.h"

enum { MOST_STATEMENTS = 1 << 26 };

/* A lane that runs by itself until it is about to start a statement of the goal's. */
struct solo {
    struct lane lane;
    const struct routine *routine;
    uint32_t depth;      /* of its recursive calls */
    bool ends_at_return; /* else at any statement */
    uint64_t statements_left;
    bool has_arrived;
    struct text *problem;
};

static uint32_t depth_of(const struct lane *lane)
{
    return lane->warp->stacks ? lane->warp->stacks[lane->index].depth : 0;
}

static bool is_return(const struct insn *insn)
{
    const struct ptx_statement *statement = statement_of(insn);
    return !statement || (starts_with(statement->opcode, "ret") && !statement->guard);
}

static bool on_statement(void *self, UNUSED struct warp *warp, const struct insn *insn)
{
    struct solo *solo = self;
    solo->has_arrived = insn->routine == solo->routine && depth_of(&solo->lane) == solo->depth &&
                        (!solo->ends_at_return || is_return(insn));
    const struct ptx_statement *statement = statement_of(insn);
    if (!solo->has_arrived && statement &&
        (starts_with(statement->opcode, "exit") || starts_with(statement->opcode, "bar")))
        return !text_fail(solo->problem, "The function waits at a barrier or ends the thread.\n");
    if (!solo->has_arrived && !solo->statements_left--)
        return !text_fail(solo->problem, "The function has not returned after %d statements.\n",
                          MOST_STATEMENTS);
    return solo->has_arrived;
}

static void on_finding(void *self, struct warp *warp, UNUSED const struct op *op, UNUSED uint32_t lanes,
                       const struct finding *finding)
{
    struct solo *solo = self;
    if (warp->state != WARP_FAULTED)
        return;
    struct located_finding located = locate_finding(finding);
    word_finding(solo->problem, &located, false);
    arena_free(&located.arena);
}

/* The op where it has arrived; or NULL, with the reason. The warp's paths are as they were. */
static const struct op *run_solo(struct solo *solo, const struct op *from)
{
    struct warp *warp = solo->lane.warp;
    const struct warp paths = *warp;
    const uint32_t runnable = warp->block->runnable;
    const struct observer *observers = warp->launch->observers;
    warp->launch->observers =
        &(struct observer){.self = solo, .on_statement = on_statement, .on_finding = on_finding};
    warp->block->replaying = true; /* a fault must not fail the launch */
    warp->ready_count = warp->waiting_count = 0;
    warp_add_ready(warp, from, 1u << solo->lane.index);
    solo->statements_left = MOST_STATEMENTS;
    fesetenv(FE_DFL_ENV);
    while (!solo->has_arrived && !solo->problem->length && warp->ready_count)
        block_run_warp(warp);
    if (!solo->has_arrived && !solo->problem->length)
        text_printf(solo->problem, "The function waits for other threads.\n");
    const struct op *end = solo->has_arrived ? warp->ready[0].at : NULL;
    struct lane_stack *stacks = warp->stacks;
    *warp = paths;
    warp->stacks = stacks;
    warp->block->runnable = runnable;
    warp->block->replaying = false;
    warp->launch->observers = observers;
    return end;
}

static bool can_leave_path(struct debug_target *target, const struct thread_view *view, struct text *problem)
{
    if (!view->lane.resident || !target->parked)
        return text_fail(problem, "No kernel is stopped in that thread.\n");
    if (!history_can_branch(&target->history))
        return text_fail(problem,
                         "The past cannot be changed before a block that has begun or ended since.\n");
    return true;
}

/* Jumps and returns */

static const struct op *op_of_statement(const struct emu_kernel *kernel, const struct routine *routine,
                                        bool (*is_wanted)(const struct insn *, uint32_t), uint32_t statement)
{
    for (size_t i = 0; i < routine->blocks.count; i++) {
        const struct basic_block *block = routine->blocks.items[i];
        for (uint32_t k = 0; k < block->insn_count; k++) {
            const struct insn *insn = block->insns[k];
            if (insn->kind != INSN_STATEMENT || !is_wanted(insn, statement))
                continue;
            const struct op *op = kernel->ops + block->first_op;
            while (op->insn != insn)
                op++;
            return op;
        }
    }
    return NULL;
}

static bool has_number(const struct insn *insn, uint32_t statement) { return insn->statement == statement; }
static bool is_any_return(const struct insn *insn, UNUSED uint32_t statement) { return is_return(insn); }

static void move_lane(struct debug_target *target, struct lane lane, const struct op *to)
{
    struct warp *warp = lane.warp;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < warp->ready_count; i++) {
        if (warp->ready[i].lanes >> lane.index & 1) /* the stop stands for the lanes that stay */
            lane.resident->reported[warp->index] |= warp->ready[i].lanes;
        if (warp->ready[i].lanes &= ~(1u << lane.index))
            warp->ready[kept++] = warp->ready[i];
    }
    warp->ready_count = kept;
    warp_add_ready(warp, to, 1u << lane.index);
    lane.resident->reported[warp->index] &= ~(1u << lane.index);
    target->view.valid = false;
    history_restart(&target->history);
}

/* The rows of a function's result. NULL if it has none, or keeps it elsewhere. */
static struct value *const *result_words(const struct emu_kernel *kernel, const struct ptx_function *function)
{
    const struct placement *placement =
        function->result_count ? placement_in(kernel, *function->results) : NULL;
    return placement ? placement->words : NULL;
}

static void move_result(struct lane lane, const struct ptx_function *function, struct debug_bytes bytes,
                        bool write)
{
    struct value *const *words = result_words(lane.warp->launch->kernel, function);
    const size_t size = words ? min_u64(bytes.size, (*function->results)->size) : 0;
    for (size_t at = 0; at < size; at += 4) {
        uint32_t *word = words[at / 4] ? &row(lane.warp, words[at / 4]->at)[lane.index] : &(uint32_t){0};
        memcpy(write ? (void *)word : bytes.start + at, write ? (void *)(bytes.start + at) : word,
               min_u64(size - at, 4));
    }
}

/* Through the function's own epilogue. */
static bool return_once(struct debug_target *target, const struct thread_view *view,
                        struct debug_bytes result, struct text *problem)
{
    const struct lane lane = view->lane;
    const struct frame *callee = view->frames.items, *caller = callee + 1;
    const struct op *epilogue =
        op_of_statement(lane.warp->launch->kernel, callee->insn->routine, is_any_return, 0);
    if (!epilogue)
        return text_fail(problem, "That function never returns.\n");
    move_result(lane, callee->function->ptx, result, true);
    struct solo solo = {lane, caller->insn->routine, depth_of(&lane) - caller->insn->call->recursive,
                        .problem = problem};
    const struct op *end = run_solo(&solo, epilogue);
    if (end)
        move_lane(target, lane, end);
    return end;
}

/* 0 unless the variable is in a register there. */
static uint64_t register_at(const location_list *list, uint64_t pc, uint64_t sp)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct debug_location *at = &list->items[i];
        if (at->start <= pc && pc < at->end && at->kind == LOCATION_MEMORY && at->in_frame && !at->indirect)
            return sp + at->base;
    }
    return 0;
}

/* nvcc moves a variable to a new register at each assignment, and a jump skips those moves. */
static void carry_variables(struct debug_target *target, struct debug_thread thread, uint64_t to)
{
    struct debug_scope scope;
    entry_list variables = {0};
    scope_at(target, thread, 0, &scope);
    scope_variables(&scope, &variables);
    for (size_t i = 0; i < variables.count; i++) {
        location_list list = {0};
        uint64_t value;
        read_locations(scope.function->image, scope.function, variables.items[i], &list);
        const uint64_t from = register_at(&list, scope.pc, scope.sp), next = register_at(&list, to, scope.sp);
        if (from && next && debug_read(target, thread, from, &value, sizeof value))
            debug_write(target, thread, next, &value, sizeof value);
        free(list.items);
    }
    free((void *)variables.items);
}

bool debug_move_thread(struct debug_target *target, struct debug_thread thread, struct debug_frame to,
                       struct debug_bytes result, struct text *problem)
{
    const struct thread_view *view = view_of(target, thread);
    if (!can_leave_path(target, view, problem))
        return false;
    if (view->state.status != DEBUG_READY && view->state.status != DEBUG_NEW)
        return text_fail(problem, "A thread that waits, has faulted or has ended cannot be moved.\n");
    size_t level = 0;
    while (level < view->frames.count && view->frames.items[level].is.sp != to.sp)
        level++;
    const struct frame *frame = level < view->frames.count ? &view->frames.items[level] : NULL;
    if (!frame || debug_function_at(target, to.pc) != frame->function)
        return text_fail(problem, "A thread can jump only within its function.\n");
    const bool jumps = !level || to.pc != frame->is.pc;
    const struct op *op = op_of_statement(view->lane.warp->launch->kernel, frame->insn->routine, has_number,
                                          statement_at(frame->function, to.pc));
    if (jumps && !op)
        return text_fail(problem, "No path leads to that statement, so it has no code.\n");
    for (; level; level--, view = view_of(target, thread))
        if (!return_once(target, view, level == 1 ? result : (struct debug_bytes){0}, problem))
            return false;
    if (jumps) {
        carry_variables(target, thread, to.pc);
        move_lane(target, view->lane, op);
    }
    return true;
}

/* Calls */

static const struct routine *routine_for(const struct emu_kernel *kernel, const struct ptx_function *function)
{
    for (size_t i = 0; i < kernel->routines.count; i++)
        if (kernel->routines.items[i]->function == function && !function->is_kernel)
            return kernel->routines.items[i];
    return NULL;
}

/* Frames are laid out along the call graph, so the callee's may lie where the thread has another now. */
static bool points_past(struct debug_bytes arguments, uint64_t local_offset)
{
    for (size_t at = 0; at + sizeof(uint64_t) <= arguments.size; at += 4) {
        uint64_t address;
        memcpy(&address, arguments.start + at, sizeof address);
        if (address >> 32 == WINDOW_LOCAL && !is_dynamic_local(address) &&
            (address & OFFSET_MASK) >= local_offset)
            return true;
    }
    return false;
}

static bool call_routine(struct lane lane, const struct routine *routine, struct debug_bytes arguments,
                         struct debug_bytes result, struct text *problem)
{
    const struct emu_kernel *kernel = lane.warp->launch->kernel;
    for (uint32_t at = 0, place = kernel->pool_start[POOL_TRANSFER];
         at < arguments.size && place < kernel->pool_start[POOL_TRANSFER + 1]; at += 4, place += ROW_BYTES)
        memcpy(&row(lane.warp, place)[lane.index], arguments.start + at, min_u64(arguments.size - at, 4));
    struct solo solo = {lane, routine, depth_of(&lane), .ends_at_return = true, .problem = problem};
    const bool has_returned = run_solo(&solo, kernel->ops + routine->blocks.items[0]->first_op);
    move_result(lane, routine->function, result, false);
    return has_returned;
}

bool debug_call(struct debug_target *target, struct debug_thread thread,
                const struct debug_function *function, struct debug_bytes arguments,
                struct debug_bytes result, struct text *problem)
{
    const struct thread_view *view = view_of(target, thread);
    if (!can_leave_path(target, view, problem))
        return false;
    const struct lane lane = view->lane;
    const struct emu_kernel *kernel = lane.warp->launch->kernel;
    const struct routine *routine = routine_for(kernel, function->ptx);
    if (!routine)
        return text_fail(problem, "That function is not among those that this kernel could call.\n");
    const uint32_t first_local = routine->first_slot[POOL_LOCAL];
    const bool uses_locals = routine->locals || routine->callees.count;
    if (uses_locals && points_past(arguments, 4ull * first_local))
        return text_fail(problem, "That function would overwrite the local variable that it is given.\n");

    /* All but the callers' local memory is put back. */
    uint8_t *const start = (uint8_t *)lane.warp;
    const size_t locals = kernel->pool_start[POOL_LOCAL];
    const size_t reused = uses_locals ? min_u64(locals + (size_t)first_local * ROW_BYTES, kernel->warp_bytes)
                                      : kernel->warp_bytes;
    uint8_t *before = memcpy(must_realloc(NULL, kernel->warp_bytes, 1), start, kernel->warp_bytes);
    struct lane_stack *stack = warp_stack(lane.warp, lane.index);
    const struct lane_stack counts = *stack;
    const bool has_returned = call_routine(lane, routine, arguments, result, problem);
    memcpy(start + sizeof(struct warp), before + sizeof(struct warp), locals - sizeof(struct warp));
    memcpy(start + reused, before + reused, kernel->warp_bytes - reused);
    free(before);
    stack->objects.count = counts.objects.count;
    stack->saved.count = counts.saved.count;
    stack->depth = counts.depth;
    stack->saved_bytes = counts.saved_bytes;
    history_restart(&target->history);
    return has_returned;
}
